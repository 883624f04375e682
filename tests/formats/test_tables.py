import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import Corpus, InputError, read_corpus
from eyetools.corpus import Text
from eyetools.formats import FORMATS, Format
from eyetools.formats.assemble import assemble
from eyetools.formats.table import Table
from eyetools.io import limits
from eyetools.messages import collect_notes

CASES = Path(__file__).parents[1] / "cases"
WORDS = "text_id,word_index,word\n1,1,Owls\n1,2,hunt\n1,3,mice.\n2,1,Rain\n2,2,fell.\n"
FIXATIONS = (
    "reader_id,text_id,fixation_index,word_index,duration\n01,1,1,1,200\n01,1,2,,90\n01,1,3,3,250\n1,2,1,2,180\n"
)
READERS = "reader_id,score\n01,50\n1,75\n"


@pytest.fixture
def folder(tmp_path):
    def folder(**files):
        for name, content in ({"words": WORDS, "fixations": FIXATIONS, "readers": READERS} | files).items():
            if content is not None:
                (tmp_path / (name if "." in name else f"{name}.csv")).write_text(content, encoding="utf-8")
        return tmp_path

    return folder


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_corpus(tmp_path / name, **options)

    return read


def spelled(corpus):
    return {text_id: " ".join(text.words) for text_id, text in corpus.texts().items()}


def test_a_text_file_has_a_text_on_each_line(read):
    corpus = read("texts.txt", '\ufeffWell, text,  word\u00a0and\tall.\r\n\r\n  "Rain, too," fell.\r')
    assert spelled(corpus) == {"1": "Well, text, word and all.", "2": '"Rain, too," fell.'}
    assert corpus.words["word_index"].tolist() == [1, 2, 3, 4, 5, 1, 2, 3]
    assert (corpus.record["format"], corpus.record["simulated"], len(corpus.files)) == ("text", False, 1)


def test_words_that_look_like_missing_values_or_numbers_are_words(read):
    words = ["null", "NA", "None", "nan", "007", "1.50", "=1+1"]
    assert read("words.csv", "text_id,word\n" + "".join(f"1,{w}\n" for w in words)).words["word"].tolist() == words


def test_separate_accents_are_composed_for_the_models_and_kept_in_the_table():
    corpus = read_corpus(["cafe\u0301"])
    assert (corpus.words["word"].tolist(), corpus.texts()["1"].words) == (["cafe\u0301"], ("caf\u00e9",))


def test_a_table_of_texts_gives_each_word_the_columns_of_its_text(read):
    corpus = read("items.csv", 'Item,Text,context,cloze\n007,Owls hunt.,It was dark.,0.5\n8,"Rain, too.",,0.25\n')
    assert corpus.texts() == {"007": Text(("Owls", "hunt."), "It was dark."), "8": Text(("Rain,", "too."))}
    assert corpus.words["cloze"].tolist() == [0.5, 0.5, 0.25, 0.25]
    assert corpus.words["Item"].tolist() == ["007", "007", "8", "8"]


def test_a_context_that_looks_like_a_condition_is_not_read_to_a_model(tiny_lm):
    items = pd.DataFrame(
        {"text": ["Owls hunt.", "Rain fell.", "Dogs bark.", "Snow fell."], "context": ["high", "low"] * 2}
    )
    with pytest.raises(InputError, match="If it names a condition, rename"):
        eyetools.features(items, add="surprisal", lm=tiny_lm)
    assert (
        eyetools.features(items, add="surprisal", lm=tiny_lm, columns={"context": "context"})["surprisal"].count() == 8
    )


def test_two_conditions_under_one_item_number_are_two_texts(read, folder):
    expected = {"1_a": "Owls hunt.", "1_b": "Owls sleep."}
    assert spelled(read("items.csv", "item,condition,text\n1,a,Owls hunt.\n1,b,Owls sleep.\n")) == expected
    words = "text_id,condition,word_index,word\n1,a,1,Owls\n1,a,2,hunt.\n1,b,1,Owls\n1,b,2,sleep.\n"
    fixations = "reader_id,text_id,condition,fixation_index,word_index,duration\n1,1,b,1,2,200\n"
    corpus = read_corpus(folder(words=words, fixations=fixations))
    assert (spelled(corpus), corpus.fixations["text_id"].tolist()) == (expected, ["1_b"])


@pytest.mark.parametrize("items", [[1] * 6, [1, 1, 2, 2, 1, 1]], ids=["opening alike", "apart"])
def test_versions_without_positions_are_never_joined_into_one_text(items):
    frame = pd.DataFrame({"item": items, "word": ["The", "owl", "hunts.", "The", "owl", "sleeps."]})
    with pytest.raises(InputError, match="text 1 seems to start again"):
        read_corpus(frame.assign(version=list("aaabbb")))
    assert len(read_corpus(frame.assign(item=1, cloze=range(6))).texts()) == 1


def test_rs_missing_integer_is_missing():
    frame = pd.DataFrame({"word": ["a", "b"], "gaze": np.array([200, -(2**31)], dtype="int32")})
    assert read_corpus(frame).words["gaze"].isna().tolist() == [False, True]


def test_a_source_that_counts_from_0_keeps_its_own_ids(read):
    words = read("words.csv", "sentence_id,word_id,word\n5,1,hunt.\n5,0,Owls\n").words
    assert words.to_dict("list") == {
        "text_id": ["5", "5"],
        "word_index": [2, 1],
        "sentence_id": ["5", "5"],
        "word_id": [1, 0],
        "word": ["hunt.", "Owls"],
    }


def test_a_frame_from_r_keeps_its_own_columns_and_is_not_changed():
    own = {
        "gaze": pd.array([200, None], dtype="Int32"),
        "skipped": pd.array([False, None], dtype="boolean"),
        "level": pd.Categorical(["a", "b"], categories=["b", "a"]),
    }
    frame = pd.DataFrame({"text_id": [16.0, 16.0], "word_index": [2.0, 1.0], "word": pd.Categorical(["b", "a"]), **own})
    frame.index = ["7", "3"]
    before = frame.copy()
    corpus = read_corpus(frame)
    pd.testing.assert_frame_equal(corpus.words[list(own)], pd.DataFrame(own))
    pd.testing.assert_frame_equal(frame, before)
    assert (list(corpus.words), spelled(corpus)) == (list(frame), {"16": "a b"})


def test_a_folder_and_a_dict_of_frames_give_the_same_typed_tables(folder):
    corpus = read_corpus(folder())
    assert corpus.fixations.dtypes.astype(str).tolist() == ["str", "str", "int64", "Int64", "float64"]
    assert corpus.fixations["reader_id"].tolist() == ["01", "01", "01", "1"]
    assert corpus.fixations["word_index"].isna().tolist() == [False, True, False, False]
    frames = {name: pd.read_csv(folder() / f"{name}.csv", dtype={"reader_id": str}) for name in ("words", "fixations")}
    for again in (read_corpus(frames), read_corpus(corpus)):
        pd.testing.assert_frame_equal(again.words, corpus.words)
        pd.testing.assert_frame_equal(again.fixations, corpus.fixations)


def test_any_table_is_read_through_column_names(read):
    content = "subj;item;aoi;dur;sent\ns1;4;2;200;Owls hunt mice.\ns1;4;3;210;Owls hunt mice.\n"
    columns = ["reader_id=subj", "word_index=aoi", "duration=dur", "text=sent"]
    corpus = read("export.txt", content, columns=columns)
    assert spelled(corpus) == {"4": "Owls hunt mice."}
    shown = corpus.fixations[["reader_id", "text_id", "fixation_index", "word_index", "duration"]]
    assert shown.to_numpy().tolist() == [["s1", "4", 1, 2, 200], ["s1", "4", 2, 3, 210]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"words": None}, "not the words that were skipped"),
        ({"words": "text_id,word_index,word\n"}, "no text"),
        ({"words": WORDS.replace(",word\n", ",wrod\n")}, "no column word or text. Did you mean wrod"),
        ({"words": WORDS.replace("1,3,", "1,2,")}, r"words\.csv, row 3: text 1 has word_index 2 twice"),
        ({"words": WORDS.replace("1,3,", "1,4,")}, "row 3: text 1 has word_index 4 where 3 is due"),
        ({"words": WORDS.replace("2,1,Rain\n", "")}, "text 2 has word_index 2 where 1 is due"),
        ({"words": WORDS.replace("1,3,", "1,2.5,")}, "row 3: word_index is 2.5"),
        ({"words": WORDS.replace("1,3,", ",3,")}, "row 3: text_id is missing"),
        ({"words": WORDS.replace("mice.", "m" * 501)}, "limit of 500 characters"),
        ({"fixations": FIXATIONS.replace("duration", "durration")}, "no column duration. Did you mean durration"),
        ({"fixations": FIXATIONS.replace("3,3,", "3,4,")}, r"row 3 \(reader 01, text 1\): word_index is 4, but"),
        ({"fixations": FIXATIONS.replace("3,3,", "3,0,")}, "word_index is 0, but the text has words 1 to 3"),
        ({"fixations": FIXATIONS.replace("1,2,1,2", "1,02,1,2")}, "row 4: text 02 is not in"),
        ({"fixations": FIXATIONS.replace("3,3,", "2,3,")}, "reader 01, text 1 has fixation_index 2 twice.*trial_id"),
        ({"fixations": FIXATIONS.replace("250", "25O")}, "row 3: duration holds '25O'"),
        ({"fixations": FIXATIONS.replace("250", "-1")}, "row 3: duration is -1"),
        ({"fixations": "reader_id,text_id,word_index,duration\n1,1,1,9\n1,2,1,99\n1,1,2,9\n"}, "row 3.*comes up again"),
        ({"readers": READERS.replace("01,", "001,")}, "reader 01 is not in"),
        ({"readers": READERS + "1,80\n"}, "row 3: reader 1 occurs twice"),
        ({"words.tsv": WORDS}, "several files that could be the words"),
        ({"corpus.json": '{"format_version": 2}'}, "newer eyetools"),
        ({"corpus.json": "{"}, "damaged"),
    ],
)
def test_a_faulty_corpus_gets_a_message_that_says_where(folder, files, message):
    with pytest.raises(InputError, match=message):
        read_corpus(folder(**files))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("Owls hunt mice.", {}, r'give it in a list: \["Owls'),
        ("~Owls hunt " * 500, {}, "give it in a list"),
        ("no/such.csv", {}, "no file or folder no/such.csv"),
        ("", {}, "no file or folder"),
        ([" ", ""], {}, "has no text"),
        (["Owls hunt.", None], {}, "Text 2 is None"),
        (7, {}, "not int"),
        ({"word": None}, {}, "words, fixations, readers"),
        (pd.DataFrame({"text_id": 1, "word": ["a", np.nan]}), {}, "row 2: the word is missing"),
        (pd.DataFrame({"text_id": 1, "text": ["a", "b"]}), {}, "row 2: text_id 1 occurs twice"),
        (pd.DataFrame({"word": ["a"], "item": 1}), {"columns": {"text_id": "itme"}}, "no table has a column itme"),
        (["a"], {"columns": ["subject=reader_id"]}, 'Did you mean columns={"reader_id": "subject"}'),
        (pd.DataFrame({"subj": [1], "ms": 200}), {"words": ["a"]}, 'no column duration.*{"duration": "NAME"}'),
        (pd.DataFrame({"subj": [1], "ms": 200}), {"format": "dataviewer"}, "no column RECORDING_SESSION_LABEL"),
        (["a"], {"format": "eyelink"}, "Choose from"),
        (["a"], {"encodng": "utf-8"}, "Did you mean encoding"),
        (["a"], {"drop_short": 80}, "Cleaning needs fixations"),
    ],
)
def test_a_faulty_call_gets_a_message(source, options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(source, **options)


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit of 200,000 words"):
        read_corpus(["a " * (limits.WORDS_IN_TEXT + 1)])


def test_convert_writes_a_folder_that_reads_back_with_its_record(cli, folder, tmp_path):
    source = read_corpus(folder())
    Corpus(source.words, source.fixations, record={"simulated": True, "language": "en"}).save(tmp_path / "a")
    result = cli("convert", tmp_path / "a", "--drop-short", 100, "-o", tmp_path / "b")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "3 simulated fixations" in result.stderr
    corpus = read_corpus(tmp_path / "b")
    assert corpus.fixations["fixation_index"].tolist() == [1, 3, 1]
    assert (corpus.record["simulated"], corpus.record["language"]) == (True, "en")
    assert corpus.record["cleaning"][0]["fixations_removed"] == 1
    assert json.loads((tmp_path / "b" / "corpus.json").read_text())["format_version"] == 1


def test_convert_neither_mixes_two_corpora_nor_deletes_a_table(cli, folder, tmp_path):
    cli("convert", folder(), "-o", tmp_path / "out")
    before = {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    result = cli("convert", tmp_path / "words.csv", "-o", tmp_path / "out")
    assert (result.exit_code, "fixations.csv would be lost" in result.stderr) == (2, True)
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_convert_overwrites_neither_its_input_nor_a_users_tables(cli, folder, tmp_path):
    (folder() / "texts.txt").write_text("Owls hunt.")
    for source, message in (
        (tmp_path / "words.csv", "also an input"),
        (tmp_path / "texts.txt", "no record of writing it"),
    ):
        result = cli("convert", source, "-o", tmp_path)
        assert (result.exit_code, (tmp_path / "words.csv").read_text()) == (2, WORDS)
        assert message in result.stderr


@settings(max_examples=10)
@given(
    st.lists(st.lists(st.text("aN.\",;'0=é", min_size=1, max_size=4), min_size=1, max_size=4), min_size=1, max_size=3)
)
def test_any_texts_survive_saving_and_shuffling(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("corpus")
    expected = {str(number): Text(tuple(words)) for number, words in enumerate(texts, 1)}
    read_corpus([" ".join(words) for words in texts]).save(folder)
    shuffled = read_corpus(folder).words.sample(frac=1, random_state=0)
    corpus = read_corpus(shuffled)
    assert corpus.texts() == expected
    assert corpus.words["word"].tolist() == shuffled["word"].tolist()


@pytest.mark.parametrize(
    ("text", "marker"),
    [
        ("The old man| saw the dog| there.", "|"),
        ("^The old man ^saw the dog ^there.^", "^"),
        ("The old man / saw the dog / there. /", "/"),
        ("The old man#saw the dog#there.", "#"),
        ("The old man [saw the dog] there.", "[]"),
    ],
)
def test_a_marker_makes_regions_and_is_pointed_out_without_the_option(text, marker):
    words = read_corpus([text], region_marker=marker).words
    assert " ".join(words["word"]) == "The old man saw the dog there."
    assert words["region"].tolist() == [1, 1, 1, 2, 2, 2, 3]
    with collect_notes() as notes:
        read_corpus([text])
    assert f'region_marker="{marker}"' in notes[0]


def test_an_empty_region_keeps_its_number_and_a_table_of_words_may_have_markers():
    assert read_corpus(["a| b| c", "a|| c"], region_marker="|").words["region"].tolist() == [1, 2, 3, 1, 3]
    words = read_corpus(pd.DataFrame({"item": 1, "word": ["a", "|", "b|", "c"]}), region_marker="|").words
    assert words[["word_index", "word", "region"]].to_numpy().tolist() == [[1, "a", 1], [2, "b", 2], [3, "c", 3]]
    with collect_notes() as notes:
        read_corpus(["He and/or she pays 1/2."])
    assert notes == []


def test_a_text_may_be_spread_over_columns(read):
    content = "item,start,adverb,verb,a,b\n1,The owl,,hunts.,It was,dark.\n2,Rain,often,falls.,,\n"
    corpus = read("items.csv", content, columns={"text": "start+adverb+verb", "context": "a+b"})
    assert corpus.texts() == {
        "1": Text(("The", "owl", "hunts."), "It was dark."),
        "2": Text(("Rain", "often", "falls.")),
    }
    assert corpus.words["region"].tolist() == ["start", "start", "verb", "start", "adverb", "verb"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"word": "a+b"}}, "name one column"),
        ({"columns": {"word": ["a", "b"]}}, "cannot be used"),
        ({"region_marker": "|"}, "no text .* has that sign"),
        ({"eye": "both"}, "Choose from"),
    ],
)
def test_an_option_is_never_partly_ignored(options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(pd.DataFrame({"item": 1, "word": ["Owls"], "a": "x", "b": "y"}), **options)


@pytest.mark.parametrize(
    "options", [{"columns": {"duration": "a"}}, {"sheet": "2"}, {"eye": "left"}, {"box_spaces": "included"}]
)
def test_an_option_with_nothing_to_act_on_is_named(options):
    with collect_notes() as notes:
        read_corpus(pd.DataFrame({"item": 1, "word": ["Owls"], "a": 1}), **options)
    assert "has no effect" in notes[-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n  {"sentence": "Owls hunt."},\n  {"sentence": "Rain fell."}\n]', "looks like JSON"),
        ("<html>\n<p>Owls hunt.</p>\n</html>", "looks like HTML"),
        ("nr\tstimulus\n1\tOwls hunt.\n2\tRain fell.\n", "looks like a table"),
        ("nr;stimulus\n1;Owls hunt.\n2;Rain fell.\n", "looks like a table"),
        ("subj cond gaze\ns1 a 210\ns2 b 230\n", "looks like a table"),
    ],
)
def test_what_is_not_prose_is_refused_as_what_it_looks_like(read, content, message):
    with pytest.raises(InputError, match=message):
        read("items.txt", content)


def test_the_decimal_mark_and_the_sheet_reach_the_tables(folder, tmp_path):
    fixations = "reader_id\ttext_id\tword_index\tduration\tlanding\n1\t1\t1\t1,250\t3,4\n"
    with pytest.raises(InputError, match=r"ambiguous.*decimal"):
        read_corpus(folder(fixations=fixations))
    assert read_corpus(folder(fixations=fixations.replace("3,4", "3.4")), decimal=".").fixations["duration"][0] == 1250
    with pd.ExcelWriter(tmp_path / "items.xlsx") as book:
        for name in ("Owls", "Rain"):
            pd.DataFrame({"text": [name]}).to_excel(book, sheet_name=name, index=False)
    assert spelled(read_corpus(tmp_path / "items.xlsx", sheet="Rain")) == {"1": "Rain"}


def trials(positions, texts=1, **columns):
    """Fixations on these positions in each of some texts, and the texts."""
    trial = pd.DataFrame({"reader_id": "a", "word_index": positions, "duration": 200} | columns)
    fixations = pd.concat([trial.assign(text_id=text + 1) for text in range(texts)])
    return {"fixations": fixations, "words": ["Grey owls hunt small mice."] * texts}


def test_an_index_of_0_moves_no_fixation_without_proof():
    source = trials([0, 1, 4], texts=10)
    with pytest.raises(InputError, match=r"word_index is 0.*index_zero"):
        read_corpus(source)
    for meaning, expected in (("off-text", [0, 1, 4]), ("first-word", [1, 2, 5])):
        assert read_corpus(source, index_zero=meaning).fixations["word_index"][:3].fillna(0).tolist() == expected
    for labels, expected in (([".", "Grey", "small"], [0, 1, 4]), (["Grey", "owls", "mice."], [1, 2, 5])):
        assert read_corpus(trials([0, 1, 4], word=labels)).fixations["word_index"].fillna(0).tolist() == expected
    with pytest.raises(InputError, match="labels contradict"):
        read_corpus(trials([0, 1, 4], word=labels), index_zero="off-text")


@pytest.mark.parametrize("name", ["session", "Block Nr", "mood"])
def test_two_readings_are_never_taken_for_one(name):
    source = trials([1, 3, 5, 1, 2, 5], **{name: list("aaabbb")})
    with pytest.raises(InputError, match=f"{name} changes within one trial"):
        read_corpus(source)
    assert "2 trials" in read_corpus(source, columns={"trial_id": name}).summary()
    assert "1 trial," in read_corpus(read_corpus(source, columns={"trial_id": "text_id"})).summary()


def test_a_column_that_changes_in_the_course_of_one_reading_is_no_second_reading():
    assert "1 trial," in read_corpus(trials([1, 3, 5, 1, 2, 5], half=list("aabaab"), pupil=range(6))).summary()


@pytest.mark.parametrize("columns", [{"fixation_index": "start"}, None])
def test_times_give_the_order(columns):
    corpus = read_corpus(CASES / "fractional-starts.csv", words=["Owls hunt mice."], columns=columns)
    assert corpus.fixations["fixation_index"].tolist() == [2, 1, 3]


@pytest.mark.parametrize(("durations", "message"), [([2e5, 3e5], "microseconds"), ([0.2, 11], "in seconds")])
def test_durations_in_another_unit_are_refused(durations, message):
    with pytest.raises(InputError, match=message):
        read_corpus(trials([1, 2], duration=durations))


def test_a_row_of_0_ms_is_a_skip():
    table = eyetools.features(trials([1, 2], duration=[0, 200]), "reader-word", "none")
    assert (table["skipped"][:2].tolist(), table["gaze"].count()) == ([True, False], 1)


def test_words_that_come_again_for_each_reader_give_each_a_layout():
    words = pd.DataFrame({"reader_id": list("aabb"), "item": 1, "word": ["Owls", "hunt."] * 2, "line": [1, 1, 1, 2]})
    fixations = pd.DataFrame({"reader_id": ["a", "b"], "item": 1, "word_index": 2, "duration": 200})
    texts, keys = read_corpus({"words": words, "fixations": fixations}).layouts()
    assert [texts[key].lines for key in keys] == [(1, 1), (1, 2)]


def test_a_new_format_is_one_entry(monkeypatch, tmp_path):
    def read(source):
        return assemble(source, Table(pd.DataFrame({"text": [source.text(source.path)[::-1]]}), "it"), None, None)

    entry = Format("mirror", lambda source: source.path.suffix == ".mirror", read)
    monkeypatch.setattr("eyetools.prepare.read.FORMATS", {"mirror": entry, **FORMATS})
    (tmp_path / "a.mirror").write_text("tnuh slwO")
    corpus = read_corpus(tmp_path / "a.mirror")
    assert (spelled(corpus), corpus.record["format"]) == ({"1": "Owls hunt"}, "mirror")


def test_a_column_named_for_the_words_does_not_type_the_table_of_items():
    folder = CASES / "files" / "column-and-item-table"
    corpus = read_corpus(folder / "words.csv", columns={"word": "Value"}, item_table=folder / "ratings.csv")
    assert corpus.words["Value"].tolist() == [4.5, 4.5, 2.25, 2.25]


@pytest.mark.parametrize("ours", ["text", "context"])
def test_a_column_named_for_the_texts_types_neither_the_fixations_nor_the_readers(folder, ours):
    corpus = read_corpus(
        folder(
            words="text_id,text,Value\n1,Owls hunt.,Owls hunt.\n",
            fixations="reader_id;text_id;word_index;duration;Value\n1;1;1;200;0,5\n",
            readers="reader_id;Value\n1;4,5\n",
        ),
        columns={ours: "Value"},
    )
    assert (corpus.fixations["Value"].tolist(), corpus.readers["Value"].tolist()) == ([0.5], [4.5])


def test_a_column_named_for_the_fixations_types_neither_the_words_nor_the_items(folder, tmp_path_factory):
    items = tmp_path_factory.mktemp("items") / "items.csv"
    items.write_text("text_id;who\n1;2,5\n")
    source = folder(
        words="text_id;text;n\n1;Owls hunt.;1,5\n", fixations="who,text_id,n,word_index,duration\n1,1,7,1,90\n"
    )
    words = read_corpus(source, columns={"reader_id": "who", "trial_id": "n"}, item_table=items).words
    assert words[["n", "who"]].iloc[0].tolist() == [1.5, 2.5]


def test_a_column_that_only_the_table_of_items_has_cannot_be_named():
    items = pd.DataFrame({"text_id": [1], "prior": ["It was dark."]})
    with pytest.raises(InputError, match="only the table of items, trials or readers has prior"):
        read_corpus(["Owls hunt."], columns={"context": "prior"}, item_table=items)


def test_a_row_that_stands_for_a_trial_without_fixations_is_no_fixation():
    with collect_notes() as notes:
        table = eyetools.features(CASES / "files" / "placeholder-rows", "trial", "none")
    assert table[["reader_id", "text_id", "n_fixations"]].to_numpy().tolist() == [
        ["a", "1", 2],
        ["b", "1", 1],
        ["b", "2", 2],
    ]
    assert "left out 1 row(s) with no duration, word or position, the first being row 3" in notes[0]


@pytest.mark.parametrize(
    ("row", "kept"),
    [
        ("01,2,,,", False),
        ("01,2,1,NA,.", False),
        ("01,1,,,", False),
        ("01,2,1,NA,0", False),
        ("01,2,0,0,0", False),
        ("01,1,4,,0", False),
        ("01,1,4,2,0", True),
        ("01,2,1,2,", True),
        ("01,2,1,,80", True),
        ("01,1,4,,", True),
    ],
)
def test_a_fixation_may_lack_its_word_or_its_duration(folder, row, kept):
    assert len(read_corpus(folder(fixations=f"{FIXATIONS}{row}\n")).fixations) == 4 + kept


def test_a_stored_corpus_keeps_every_row(folder, tmp_path):
    corpus = read_corpus(folder(fixations=f"{FIXATIONS}01,2,1,2,\n"))
    corpus.fixations.loc[4, "word_index"] = None
    corpus.save(tmp_path / "stored")
    assert len(read_corpus(tmp_path / "stored").fixations) == 5


@pytest.mark.parametrize("with_areas", [True, False])
def test_data_viewers_row_of_dots_is_no_fixation(read, with_areas):
    report = (
        "RECORDING_SESSION_LABEL\tTRIAL_INDEX\tEYE_USED\tCURRENT_FIX_INDEX\tCURRENT_FIX_DURATION\tCURRENT_FIX_X\t"
        "CURRENT_FIX_INTEREST_AREA_ID\tCURRENT_FIX_INTEREST_AREA_LABEL\tsentence\n"
        "a\t1\t.\t.\t.\t.\t.\t.\tRain.\na\t2\tRIGHT\t1\t200\t10\t1\tOwls.\tOwls.\na\t2\tRIGHT\t2\t90\t900\t.\t.\tOwls.\n"
    )
    areas = pd.DataFrame(
        {"RECORDING_SESSION_LABEL": "a", "TRIAL_INDEX": [1, 2], "IA_ID": 1, "IA_LABEL": ["Rain.", "Owls."]}
    )
    corpus = read("fixations.txt", report, words=areas if with_areas else None)
    assert corpus.fixations[["TRIAL_INDEX", "duration"]].to_numpy().tolist() == [[2, 200], [2, 90]]


@pytest.mark.parametrize("row_numbers", [[1, 2, 3, 4], [7, 8, 9, 30], [3, 1, 4, 2]])
def test_the_row_numbers_that_r_calls_x_are_no_pixels(row_numbers):
    words = pd.DataFrame({"text_id": 1, "word": ["Owls", "hunt."], "left": [0, 50], "right": [50, 110]})
    fixations = pd.DataFrame({"reader_id": "a", "fixation_index": range(4), "word_index": [1, 1, 2, 2], "duration": 99})
    read = read_corpus(fixations.assign(X=row_numbers), words=words).fixations
    assert read["X"].tolist() == row_numbers
    assert "x" not in read and "landing" not in read

    pixels = [5, 25, 60, 80]
    for columns in ({"X": pixels}, {"X": row_numbers, "CURRENT_FIX_X": pixels}):
        assert read_corpus(fixations.assign(**columns), words=words).fixations["landing"].tolist() == [0.5, 2.5, 1, 3]
