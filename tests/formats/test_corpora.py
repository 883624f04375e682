"""Published corpora. The files for CELER, BSC's fixations and MECO are made up, after their documentation."""

import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest

from eyetools import InputError, features, read_corpus
from eyetools.messages import collect_notes


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line.replace("|", "\t") + "\n" for line in lines), encoding="utf-8")


def columns(table, *names):
    return table[list(names)].astype(object).where(table[list(names)].notna(), None).to_numpy().tolist()


@pytest.fixture
def celer(tmp_path):
    # As in the real corpus, quote marks are plain text, and `sentence` can have one too many.
    trial = '{}|2|1987/w7_1.2-3|"Owls hunt mice.""|1|p.edf'
    variables = "list|trial|sentenceid|sentence|shared_text|DATA_FILE"
    words = ['1|"Owls|0|60|4', "2|hunt|60|110|4", '3|mice."|110|180|4']
    write(
        tmp_path / "data_v2.0" / "sent_ia.tsv",
        f"{variables}|IA_ID|IA_LABEL|IA_LEFT|IA_RIGHT|WORD_LEN",
        *(f"{trial.format(reader)}|{word}" for reader in (1, 3) for word in words),
    )
    area = "CURRENT_FIX_INTEREST_AREA"
    write(
        tmp_path / "data_v2.0" / "sent_fix.tsv",
        f"{variables}|CURRENT_FIX_INDEX|CURRENT_FIX_DURATION|{area}_ID|{area}_LABEL|{area}_LEFT|CURRENT_FIX_X",
        trial.format(1) + "|1|300|2|hunt|60|75",
        trial.format(3) + '|1|200|1|"Owls|0|25',
        trial.format(3) + '|2|40|1|"Owls|NONE|RIGHT',
        trial.format(3) + "|3|90|.|.|.|400",
        trial.format(3) + '|4|220|3|mice."|110|115',
    )
    metadata = ["List|L1|MichiganLG|English AoA", "1|Portuguese|25.0|11", "2|Arabic|40.0|9", "3|English||0"]
    write(tmp_path / "participant_metadata" / "metadata.tsv", *metadata)
    return tmp_path


@pytest.mark.parametrize("place", ["", "data_v2.0", "data_v2.0/sent_fix.tsv"])
def test_celer_comes_with_its_michigan_scores(celer, place):
    corpus = read_corpus(celer / place)
    assert (corpus.record["format"], corpus.record["language"]) == ("celer", "en")
    assert corpus.texts()["1987/w7_1.2-3"].words == ('"Owls', "hunt", 'mice."')
    assert columns(corpus.fixations, "reader_id", "word_index", "landing") == [
        ["1", 2, 1.5],
        ["3", 1, 2.5],
        ["3", 1, None],
        ["3", None, None],
        ["3", 3, 0.5],
    ]
    assert columns(corpus.readers, "reader_id", "MichiganLG") == [["1", 25], ["2", 40], ["3", None]]


def test_the_preset_keeps_celers_native_readers_also_after_converting(celer):
    read_corpus(celer).save(celer / "converted")
    for source in (celer, celer / "converted"):
        fixations = read_corpus(source, clean="eyettention").fixations
        assert columns(fixations, "reader_id", "word_index", "duration") == [["3", 1, 240], ["3", 3, 220]]


def test_the_beijing_corpus_joins_by_position_and_not_by_word_count(tmp_path):
    with pd.ExcelWriter(tmp_path / "BSC.Word.Info.v2.xlsx") as book:
        pd.DataFrame([["n", "noun"]]).to_excel(book, sheet_name="PoS abbr.", header=False, index=False)
        words = pd.DataFrame({"SN": 1, "NW": [1, 2, 3], "WORD": ["猫头鹰", "捕食", "老鼠"], "LEN": [3, 2, 2]})
        words.to_excel(book, sheet_name="word", index=False)
    rows = "id|sn|nw|wn|fl|dur\n7|1|3|1|1.5|200\n7|1|3|2|-0.2|210\n7|1|3|1|0|30\n".replace("|", "\t")
    with zipfile.ZipFile(tmp_path / "BSC.EMD.zip", "w") as archive:
        archive.writestr("BSC.EMD.txt", rows)
    corpus = read_corpus(tmp_path)
    assert (corpus.record["format"], corpus.record["language"]) == ("bsc", "zh")
    shown = columns(corpus.fixations, "reader_id", "fixation_index", "word_index", "landing")
    assert shown == [["7", 1, 1, 1.5], ["7", 2, 2, -0.2], ["7", 3, 1, 0]]
    write(tmp_path / "BSC.EMD" / "BSC.EMD.txt", rows)
    for source in (tmp_path, tmp_path / "BSC.EMD" / "BSC.EMD.txt"):
        assert read_corpus(source, clean="eyettention").fixations["landing"].tolist() == [1.5, 0]


MECO_SCRIPT = """
texts <- list(c("Grief-", "stricken", "owls", "NA", "hunt."), c("Rain", "fell", "on", "the", "caf\\u00e9."))
trial <- function(id, number, shown, path, lang = "du") data.frame(
  uniform_id = id, subid = toupper(id), lang = factor(lang), trialid = number, fixid = seq_along(path),
  dur = 200L + seq_along(path), wordnum = path, word = shown[path], word.land = ifelse(is.na(path), NA, 2))
joint.fix.l2 <- rbind(
  trial("du_4", 1, texts[[1]], c(1, NA, 4, 5))[4:1, ], trial("du_4", 2, texts[[2]], 1:5),
  trial("sp_36", 1, texts[[2]], c(1, 2, 5), "sp"))
joint.data <- do.call(rbind, Map(
  function(id, number, shown) data.frame(uniform_id = id, trialid = number, ianum = 1:5, ia = shown),
  c("du_4", "du_4", "du_5", "sp_36"), c(1, 2, 1, 1), texts[c(1, 2, 1, 2)]))[-2, ]
joint_id <- data.frame(uniform_id = "du_4", lextale = 75)
class(joint_id) <- c("tbl_df", "tbl", "data.frame")
d <- data.frame(trialid = 1:2, text = c("Grief-stricken owls NA hunt.", "Rain fell on the caf\\u00e9."),
  question1 = "?")
dir.create("l2/wave 1/primary data", recursive = TRUE); dir.create("l1")
save(joint.fix.l2, file = "l2/wave 1/primary data/joint_l2_fixation_trimmed_report_2.0.rda")
save(joint.data, file = "l2/wave 1/primary data/joint_data_l2_trimmed_version2.0.rda", compress = "xz")
save(joint_id, file = "l2/wave 1/joint.ind.diff.l2.rda", compress = "bzip2")
save(d, file = "texts.meco.l2.rda")
joint.fix <- rbind(trial("en_1", 1, texts[[2]], 1:5, "en"), trial("du_1", 1, c("Het", "regent."), 1:2))
save(joint.fix, file = "l1/joint_fix_trimmed.rda")
save(joint.fix, d, file = "workspace.RData")
"""


@pytest.fixture(scope="module")
def meco(tmp_path_factory, r_bin):
    """MECO's files, written by R."""
    folder = tmp_path_factory.mktemp("meco")
    subprocess.run([r_bin / "Rscript", "-"], input=MECO_SCRIPT, text=True, cwd=folder, check=True)
    return folder


@pytest.mark.needs_r
@pytest.mark.parametrize("from_texts", [False, True])
def test_meco_is_read_from_rs_files_and_a_misnumbered_text_is_mended(meco, from_texts):
    with collect_notes() as notes:
        corpus = read_corpus(meco / "l2", words=meco / "texts.meco.l2.rda" if from_texts else None)
    assert (corpus.record["format"], corpus.record["language"]) == ("meco", "en")
    assert [" ".join(t.words) for t in corpus.texts().values()] == [
        "Grief- stricken owls NA hunt.",
        "Rain fell on the café.",
    ]
    shown = columns(corpus.fixations, "reader_id", "text_id", "fixation_index", "word_index", "duration")
    assert shown[:3] == [["du_4", "1", 4, 5, 204], ["du_4", "1", 3, 4, 203], ["du_4", "1", 2, None, 202]]
    assert shown[-1] == ["sp_36", "2", 3, 5, 203]
    assert any("words of another text" in note and "sp_36" in note for note in notes)
    assert columns(corpus.readers, "reader_id", "lextale") == [["du_4", 75], ["sp_36", None]]


@pytest.mark.needs_r
def test_mecos_languages_have_their_own_texts(meco):
    corpus = read_corpus(meco / "l1")
    assert {text_id: len(text.words) for text_id, text in corpus.texts().items()} == {"en_1": 5, "du_1": 2}
    assert "language" not in corpus.record


@pytest.mark.needs_r
def test_an_r_workspace_with_two_tables_is_refused(meco):
    with pytest.raises(InputError, match="must hold one data frame, but holds 2"):
        read_corpus(meco / "workspace.RData")


@pytest.fixture(scope="module")
def ucl(corpora):
    return read_corpus(corpora / "ucl")


def test_ucl_keeps_every_fixation_on_its_published_word_and_letter(corpora, ucl):
    assert ucl.summary() == "205 texts, 1,931 words, 43 readers, 8,607 trials, 96,824 fixations"
    published = pd.read_csv(corpora / "ucl" / "eyetracking.fix.txt", sep="\t", keep_default_na=False, na_values="NaN")
    fixations, texts = ucl.fixations, ucl.texts()
    np.testing.assert_array_equal(
        fixations[["word_index", "duration"]].astype(float), published[["word_pos", "fix_duration"]]
    )
    assert fixations["landing"].isna().equals(published["word_pos"].isna())
    on_text = fixations.dropna(subset="word_index")
    # letter_pos counts letters from 1, and a word's area starts at the space before it.
    spaces = [sum(len(w) + 1 for w in texts[t].words[: i - 1]) for t, i in columns(on_text, "text_id", "word_index")]
    np.testing.assert_array_equal(np.floor(on_text["landing"]) + spaces, on_text["letter_pos"])
    np.testing.assert_allclose(39 + 14 * (on_text["landing"] + spaces - 1), on_text["gaze_x"], atol=0.05)
    assert texts["74"].words[0] == "None"


def test_ucls_table_of_reading_times_gives_its_sentences(corpora, ucl):
    table = read_corpus(corpora / "ucl" / "eyetracking.RT.txt")
    assert table.texts() == ucl.texts()
    assert len(table.measures) == 81_109


def test_a_folder_of_onestop_gives_the_paragraphs(tmp_path):
    variables = "participant_id|TRIAL_INDEX|article_batch|article_id|paragraph_id|difficulty_level"
    for screen, word in (("Paragraph", "Owls"), ("Title", "Birds")):
        write(tmp_path / f"ia_{screen}.csv", f"{variables}|IA_ID|IA_LABEL", f"l1|4|2|3|1|Adv|1|{word}")
        fixation = "CURRENT_FIX_INDEX|CURRENT_FIX_DURATION|CURRENT_FIX_INTEREST_AREA_ID"
        write(tmp_path / f"fixations_{screen}.csv", f"{variables}|{fixation}", "l1|4|2|3|1|Adv|1|200|1")
    assert columns(read_corpus(tmp_path).words, "text_id", "word") == [["2_3_1_Adv", "Owls"]]


@pytest.fixture(scope="module")
def onestop(corpora):
    folder = corpora / "dataviewer"
    return read_corpus(folder / "onestop_fixations.csv", words=folder / "onestop_ia.csv")


def test_onestop_names_its_texts_and_keeps_its_variables(corpora, onestop):
    fixations, published = onestop.fixations, pd.read_csv(corpora / "dataviewer" / "onestop_fixations.csv")
    assert onestop.record["format"] == "onestop"
    assert fixations["text_id"].str.replace(r"_v\d$", "", regex=True).equals(published["unique_paragraph_id"])
    variables = ["TRIAL_INDEX", "trial_index", "question", "question_preview"]
    pd.testing.assert_frame_equal(fixations[variables], published[variables])
    assert "gpt2_surprisal" in onestop.words


def test_onestops_readers_keep_their_own_boxes(corpora, onestop, tmp_path):
    onestop.save(tmp_path / "saved")
    ours = features(tmp_path / "saved", per="reader-word", add="none")
    theirs = pd.read_csv(corpora / "dataviewer" / "onestop_ia.csv")
    theirs = theirs.assign(reader_id=theirs["participant_id"], word_index=theirs["IA_ID"] + 1)
    theirs = ours[["reader_id", "TRIAL_INDEX", "word_index"]].merge(theirs)
    np.testing.assert_array_equal(ours[["left", "right", "top"]], theirs[["IA_LEFT", "IA_RIGHT", "IA_TOP"]])
    np.testing.assert_array_equal(ours["line"], ((theirs["IA_BOTTOM"] - 150) / 114).round())


@pytest.mark.parametrize(
    ("name", "text", "position", "first", "size"),
    [
        ("provo/words.csv", "text_id", "word_id", 0, (55, 2745)),
        ("geco/words.csv", "sentence_id", "word_id", 0, (2280, 22_455)),
        ("cmcl2021/training_data.csv", "sentence_id", "word_id", 0, (800, 15_736)),
        ("cmcl2021/test_data.csv", "sentence_id", "word_id", 0, (191, 3554)),
        ("bsc/BSC.Word.Info.v2.xlsx", "SN", "NW", 1, (150, 1685)),
    ],
)
def test_published_tables_of_words_keep_their_ids_and_words(corpora, name, text, position, first, size):
    options = {"dtype": str, "keep_default_na": False}
    path, words = corpora / name, read_corpus(corpora / name).words
    published = pd.read_excel(path, "word", **options) if first else pd.read_csv(path, **options)
    assert (words["text_id"].nunique(), len(words)) == size
    assert words["word"].tolist() == published["WORD" if first else "word"].str.strip().tolist()
    assert words["text_id"].tolist() == words[text].tolist() == published[text].tolist()
    assert (
        words[position].tolist() == (words["word_index"] - 1 + first).tolist() == published[position].map(int).tolist()
    )


def test_celers_real_metadata_is_read(corpora, celer):
    readers = read_corpus(celer, reader_table=corpora / "celer" / "metadata.tsv").readers
    assert (len(readers), readers["MichiganLG"].notna().sum(), readers["MichiganVR"].notna().sum()) == (365, 296, 146)


def meco_rows(reader, words, **columns):
    """A fixation on each of these areas."""
    places = range(1, len(words) + 1)
    rows = {"uniform_id": reader, "subid": "S", "trialid": 1, "fixid": places, "dur": 200, "wordnum": places}
    return pd.DataFrame(rows | {"word": words} | columns)


def test_mecos_repeated_rows_and_missing_ids_are_mended():
    words = ["Owls", "hunt", "mice."]
    rows = pd.concat([meco_rows("du_1", words)] * 2 + [meco_rows(None, words, subid="BP7")])
    with collect_notes() as notes:
        corpus = read_corpus(rows)
    assert corpus.fixations["reader_id"].tolist() == ["du_1"] * 3 + ["BP7"] * 3
    assert "3 row(s) that repeat" in notes[0]
    assert "subid: BP7" in notes[1]


@pytest.mark.parametrize("blank", ["", None, "unfixated"])
def test_mecos_blank_area_shifts_no_word(blank):
    words = ["Grey", "owls", "hunt", "the", "small", "mice."]
    with_blank = [*words[:2], blank, *words[2:]]
    shown = {"a": words, "b": words, "c": with_blank, "d": with_blank}
    rows = pd.concat(meco_rows(reader, areas) for reader, areas in shown.items()).query("word != 'unfixated'")
    with collect_notes() as notes:
        corpus = read_corpus(rows)
    assert corpus.words["word"].tolist() == words
    assert corpus.fixations["word_index"].dropna().tolist() == [1, 2, 3, 4, 5, 6] * 4
    assert any("2 reader(s) had a blank area" in note for note in notes)
