"""DA1 files and their region files. Expected values are worked out by hand, or are sideeye's."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools import features, read_corpus
from eyetools.messages import InputError, collect_notes

# "Owls hunt| small mice| at night." and "Owls hunt| big rats| at night."
CNT = "7 1 3 0 9 20 30\n7 2 3 0 9 18 28\n"
REG = "1 7 4 0 0 9 0 20 0 30 0\n2 7 4 0 0 9 0 18 0 28 0\n"
BY_LINE = "7 1 0 3 0 9 20 30\n7 2 0 3 0 9 18 28\n"
SENTENCES = pd.DataFrame(
    {"item": 7, "condition": [1, 2], "text": ["Owls hunt small mice at night.", "Owls hunt big rats at night."]}
)
# Each fixation's character, line and duration.
PATH = [(2, 0, 200), (8, 0, 110), (9, 0, 220), (19, 0, 130), (6, 0, 140), (20, 0, 250)]


def trial(path=PATH, order=1, condition=1, item=7):
    numbers, time = [order, condition, item, 4000, 6, 0, 0, len(path)], 0
    for character, line, duration in path:
        numbers += [character, line, time, time + duration]
        time += duration + 30
    return " ".join(map(str, numbers)) + "\n"


@pytest.fixture
def study(tmp_path):
    def write(trials=None, regions=CNT):
        (tmp_path / "s01.DA1").write_text(trial() if trials is None else trials, newline="")
        (tmp_path / "regions.cnt").write_text(regions, newline="")
        return tmp_path

    return write


def measures(source, **options):
    return features(source, "reader-region", "none", **options)


def values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize("words", [None, SENTENCES], ids=["regions", "sentences"])
@pytest.mark.parametrize("regions", [CNT, REG, BY_LINE], ids=["cnt", "reg", "lines"])
def test_each_kind_of_region_file_gives_the_same_measures(study, regions, words):
    table = measures(study(regions=regions), words=words)
    assert table["region"].tolist() == [1, 2, 3]
    assert table["gaze"].tolist() == [310, 350, 250]
    assert table["go_past"].tolist() == [310, 490, 250]
    assert table["total_time"].tolist() == [450, 350, 250]
    assert table["first_landing"].tolist() == [2, 0, 0]
    assert values(table["launch_site"]) == [None, 1, 14]
    first = table.iloc[0]
    assert first[["reader_id", "text_id", "item", "condition", "trial_order"]].tolist() == ["s01", "7_1", 7, 1, 1]
    assert first[["field_4", "field_5", "field_6", "field_7"]].tolist() == [4000, 6, 0, 0]


def test_a_folder_has_a_reader_in_each_file_however_it_is_saved(study):
    folder = study()
    (folder / "s02.da1").write_bytes(trial(condition=2).replace(" ", "\t\t ").replace("\n", "\t\r").encode() + b"\x1a")
    (folder / "s03.txt").write_text("\n" + trial() + "\n\n", encoding="utf-16")
    (folder / "s04.da1.gz").write_bytes(gzip.compress(trial().encode()))
    (folder / "notes.txt").write_text("Reader 5 did not come.\n")
    with collect_notes() as notes:
        table = measures(folder)
    assert table.groupby("reader_id")["gaze"].agg(list).to_dict() == {
        "s01": [310, 350, 250],
        "s02": [310, 220, 130],
        "s03": [310, 350, 250],
        "s04": [310, 350, 250],
    }
    assert any("were not read: notes.txt" in text for text in notes)


def test_the_region_file_is_found_only_if_there_is_just_one(study):
    folder = study()
    assert read_corpus(folder / "s01.DA1").record["region_file_kind"] == "cnt"
    (folder / "other.reg").write_text(REG)
    with pytest.raises(InputError, match=r"several beside it: other.reg, regions.cnt. Name it with .*region_file"):
        read_corpus(folder)
    assert read_corpus(folder, region_file=folder / "other.reg").record["region_file_kind"] == "reg"
    with pytest.raises(InputError, match="does not apply to a source of the format text"):
        read_corpus(["Owls hunt."], region_file=folder / "other.reg")


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        (CNT + "8 1 3 0 9 20\n", r"regions.cnt, line 3: the count does not fit the row's 6 numbers.*n \+ 1 boundaries"),
        (REG + "1 8 3 0 0 9 0 20 0 30 0\n", "line 3: the count does not fit.*a character and a line for each"),
        (CNT + REG[:24], "line 3: the count does not fit"),
        ("7 1 3 0 9 20\n7 2 3 0 9 18\n", "line 1: the count of regions does not fit.*end of the last region"),
        ("7 1 3 0 20 9 30\n", "line 1: the boundaries of item 7 in condition 1 are out of order.* 9 comes after.* 20"),
        ("1 7 3 0 0 9 1 20 0\n", "line 1: .*out of order, since character 20 comes after character 9 of line 1"),
        ("7 1 3 -1 9 20 30\n", "line 1 has a negative position"),
        ("7 1 2 0 0 0\n", "line 1: every region of item 7 in condition 1 is empty"),
        (CNT + "\n7 1 3 0 9 20 30\n", "line 4 is a second row for item 7 in condition 1, after line 1"),
        (BY_LINE + "7 1 0 1 0 5\n", "line 3 is a second row for line 0 of item 7"),
        (BY_LINE + "7 1 2 3 0 5 7 9\n", "line 3 is for line 2 of item 7 in condition 1, which has no row for line 1"),
        ("1 7 3 0 9 20 30\n", "regions.cnt, line 1: item and condition seem to be swapped.*Swap its first two"),
        ("7 1 4 0 0 9 0 20 0 30 0\n", "line 1: item and condition seem to be swapped.*has condition, item"),
        ("8 1 3 0 9 20 30\n", "s01.DA1, line 1: .*regions.cnt has no row for item 7 in condition 1, nor for any"),
        ("item cond n\n" + CNT, "regions.cnt, line 1: field 1 is 'item'"),
        ("\n", "regions.cnt is empty"),
    ],
)
def test_a_bad_region_file_is_named_with_its_line(study, regions, message):
    with pytest.raises(InputError, match=message):
        read_corpus(study(regions=regions))


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        (trial() + trial(order=2)[:-9], r"s01.DA1, line 2: field 8 counts 6 fixation\(s\), which need 24 numbers"),
        (trial() + "2 1 7 4000\n", r"line 2 has 4 field\(s\)"),
        (trial([(2, 0, -5)]), "line 1: fixation 1 starts at 0 ms and ends at -5"),
        (trial().replace("4000", "4.5"), "line 1: field 4 is '4.5'"),
        (trial() + trial(), "line 2 repeats trial 1, of item 7 in condition 1, which is in line 1 too"),
        (trial() + trial(item=8), "s01.DA1, line 2: .*regions.cnt has no row for item 8 in condition 1. .*Add the"),
        (trial([]), "No trial in .* has a fixation"),
        (trial([(2, 0, 200), *[(5, 1, 200)] * 3]), "s01.DA1, line 1: a fixation is on line 1 .*ends on line 0"),
    ],
)
def test_a_bad_trial_is_named_with_its_line(study, trials, message):
    with pytest.raises(InputError, match=message):
        read_corpus(study(trials))


def test_fillers_and_empty_trials_are_left_out_with_a_note(study):
    corpus = read_corpus(study(trial() + trial(order=2, condition=99, item=1) + trial([], order=3, condition=2)))
    assert corpus.fixations["text_id"].unique().tolist() == ["7_1"]
    fillers, empty = corpus.record["notes"]
    assert "Left out 1 of 3 trials" in fillers and "condition(s): 99" in fillers and "line 2" in fillers
    assert "1 trial(s) have no fixations" in empty and "line 3" in empty


def test_a_text_that_was_read_twice_is_two_trials(study):
    table = measures(study(trial() + trial([(25, 0, 300)], order=9)))
    assert table["trial_id"].tolist() == ["1"] * 3 + ["9"] * 3
    assert values(table["gaze"]) == [310, 350, 250, None, None, 300]


def test_an_empty_region_keeps_its_number_and_text_before_the_first_has_none(study):
    table = measures(study(regions="7 1 3 5 9 9 30\n"))
    assert table["region"].tolist() == [1, 3]
    assert table["n_characters"].tolist() == [4, 21]
    assert table["total_time"].tolist() == [250, 600]


def test_fixations_beyond_the_last_boundary_count_for_the_last_region_unless_words_lie_there(study):
    folder = study(trial([(2, 0, 200), (12, 0, 210), (25, 0, 220)]), "7 1 2 0 9 20\n")
    table = measures(folder)
    assert table["gaze"].tolist() == [200, 430]
    assert any("1 of 3 fixations lie beyond the end" in text for text in table.attrs["eyetools"]["notes"])
    assert measures(folder, words=SENTENCES)["gaze"].tolist() == [200, 210]


@pytest.mark.parametrize("words", [None, ["", "Owls hunt small\\nmice at night."]], ids=["regions", "sentences"])
def test_a_region_may_run_over_a_line_break(study, words):
    path = [(2, 0, 200), (12, 0, 210), (1, 1, 220), (6, 1, 230), (14, 0, 240)]
    folder = study(trial(path), "1 7 4 0 0 9 0 4 1 14 1\n")
    words = words and pd.DataFrame({"item": [6, 7], "text": words})
    table = measures(folder, words=words)
    assert table["gaze"].tolist() == [200, 430, 230]
    assert table["go_past"].tolist() == [200, 430, 470]
    assert features(folder, "fixation", "none", words=words)["line"].tolist() == [1, 1, 2, 2, 1]


def test_sentences_give_words_and_landing_positions(study, tmp_path):
    marked = SENTENCES.assign(text=["Owls hunt/ small mice/ at night.", "x"], cloze=[0.4, 0.1])
    marked.rename(columns={"condition": "cond"}).to_csv(tmp_path / "sentences.csv", index=False)
    by_word = pd.DataFrame({"item": "007", "word": SENTENCES["text"][0].split(), "cloze": 0.4})
    for options in ({"words": tmp_path / "sentences.csv", "region_marker": "/"}, {"words": by_word}):
        table = features(study() / "s01.DA1", "fixation", "length", **options)
        assert table["word"].tolist() == ["Owls", "hunt", "small", "mice", "hunt", "at"]
        assert table["landing"].tolist() == [2, 4, 0, 4, 2, 0]
        assert table["region"].tolist() == [1, 1, 2, 2, 1, 3]
        assert table["length"].tolist() == [4, 4, 5, 4, 4, 2]
        assert set(table["cloze"]) == {0.4}


def test_the_lines_of_a_text_file_are_the_items(study):
    corpus = read_corpus(study(trial(item=2), "2 1 3 0 9 20 30\n"), words=["Rain fell.", SENTENCES["text"][0]])
    assert corpus.words["region"].tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (SENTENCES.assign(condition=[2, 1]), "line 1 does not fit the sentence of item 7 in condition 1.*within 'at'"),
        (SENTENCES.assign(text="Owls hunt mice."), "region 3, from character 20, has no word"),
        (SENTENCES.assign(item=8), "no sentence for item 7 in condition 1"),
        (SENTENCES.drop(columns="condition"), "row 2 is a second sentence for 7"),
        (SENTENCES.drop(columns="item"), "has no column item"),
    ],
)
def test_sentences_that_do_not_fit_are_refused(study, words, message):
    with pytest.raises(InputError, match=message):
        read_corpus(study(), words=words)


def test_without_sentences_nothing_passes_for_a_word(study, tmp_path):
    read_corpus(study()).save(tmp_path / "saved")
    of_words = {"word", "words", "word_index", "n_words", "region_start", "length", "ms_per_word", "nscd", "nlp"}
    for source in (tmp_path / "s01.DA1", tmp_path / "saved"):
        for per in ("fixation", "region", "reader-region", "trial", "reader"):
            table = features(source, per)
            assert not of_words & set(table) and "░" not in table.to_csv()
        for options in ({"per": "word"}, {"per": "reader-word"}, {"add": "surprisal"}, {"add": "eyelm"}):
            with pytest.raises(InputError, match="needs the words, and the source has only regions"):
                features(source, **options)
        with pytest.raises(InputError, match="EyeLM needs the words"):
            read_corpus(source).layouts()
    pd.testing.assert_frame_equal(measures(tmp_path / "saved"), measures(tmp_path / "s01.DA1"), check_dtype=False)
    assert repr(read_corpus(tmp_path / "saved")) == "<Corpus: 1 text, 3 regions, 1 reader, 1 trial, 6 fixations>"
    assert eyetools.inspect(tmp_path / "saved", tmp_path / "page.html").trials["n_fixations"].tolist() == [6]


def test_without_sentences_regions_are_named_by_their_numbers_and_merged_by_letters(study):
    folder = study(trial([(2, 0, 200), (8, 0, 60), (9, 0, 220), (25, 0, 250)]), "7 1 4 0 9 9 20 30\n")
    table = measures(folder, regions={"critical": "2:3", "spillover": "4"}, merge_short=80, merge_within=1)
    assert table[["region", "gaze"]].to_numpy().tolist() == [["critical", 280], ["spillover", 250]]
    # A region may be a whole clause, so without a distance a fixation is merged only within one letter.
    [step] = read_corpus(folder, merge_short=80).record["cleaning"]
    assert (step["step"], step["settings"]["distance"], step["fixations_removed"]) == ("merge_nearby", 1, 1)
    notes = read_corpus(folder, start_within=1).record["notes"]
    assert any("a whole region counts as one" in text for text in notes)


# The measures of sideeye (github.com/amnda-d/sideeye), under our names.
SIDEEYE = {
    "skip": "skipped",
    "first_fixation_duration": "first_fixation",
    "single_fixation_duration": "single_fixation",
    "first_pass": "gaze",
    "go_past": "go_past",
    "total_time": "total_time",
    "first_pass_regressions_out": "regression_out",
}


def as_sideeye_has_them(table):
    """Its regions count from 0, and its total time is 0 for a region that was never fixated."""
    table = table.assign(region=table["region"] - 1, total_time=table["total_time"].fillna(0))
    return table.set_index(["item", "condition", "region"])[list(SIDEEYE.values())].sort_index().astype("float64")


@pytest.fixture
def sideeye(corpora):
    table = pd.read_csv(corpora / "papers/da1/sample_output.csv", na_values="None")
    table = table.set_index(["item_id", "item_condition", "region_number"])
    return table[list(SIDEEYE)].sort_index().astype("float64")


@pytest.mark.parametrize("kind", ["cnt", "reg", "lines"])
def test_all_seven_measures_are_sideeyes(corpora, sideeye, tmp_path, kind):
    rows = np.loadtxt(corpora / "papers/da1/sample.cnt", dtype=int)
    if kind == "reg":
        pairs = np.stack([rows[:, 3:], 0 * rows[:, 3:]], axis=2).reshape(len(rows), -1)
        rows = np.column_stack([rows[:, 1], rows[:, 0], rows[:, 2] + 1, pairs])
    elif kind == "lines":
        rows = np.insert(rows, 2, 0, axis=1)
    np.savetxt(tmp_path / "regions", rows, "%d")
    table = measures(corpora / "papers/da1/sample1.DA1", region_file=tmp_path / "regions")
    ours = as_sideeye_has_them(table)
    assert ours.index.tolist() == sideeye.index.tolist() and len(ours) == 55
    np.testing.assert_array_equal(ours, sideeye)
    assert table["total_time"].isna().sum() == (sideeye["total_time"] == 0).sum() > 0


def test_a_fixation_off_the_text_ends_a_first_pass_and_counts_in_go_past(study):
    # sideeye ignores such a fixation, and would give 410 for both times, and no single fixation.
    table = measures(study(trial([(-1, -1, 150), (2, 0, 200), (-1, -1, 100), (5, 0, 210), (12, 0, 220)])))
    assert table.loc[0, ["gaze", "single_fixation", "go_past", "total_time"]].tolist() == [200, 200, 510, 410]


def test_robodocs_own_files(corpora):
    folder = corpora / "papers/da1"
    table = measures(folder / "robodoc.DA1", region_file=folder / "robodocDA1.reg")
    assert len(table) == 70 and set(table["condition"]) == {12, 13, 14}
    lines = [line.split() for line in (folder / "robodoc.DA1").read_text().splitlines()]
    fixations = np.concatenate([np.array(line[8:], dtype=int).reshape(-1, 4) for line in lines])
    on_text = fixations[fixations[:, 0] >= 0]
    assert len(fixations) == 218 and table["total_time"].sum() == (on_text[:, 3] - on_text[:, 2]).sum()
    # The first trial's regions start at 0, 9 and 19, and its first fixations are at 5, 11, 18 and 16.
    assert table["gaze"][:2].tolist() == [1999 - 1709, (2300 - 2027) + (2569 - 2322) + (3211 - 2586)]


@pytest.mark.needs_r
def test_the_study_file_gives_sideeyes_measures(corpora, sideeye, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(corpora / "papers/da1")
    config = Path(__file__).parents[2] / "analyses/papers/da1.toml"
    result = cli("analyze", "experiment", "--config", str(config), "-o", str(tmp_path / "results"))
    assert result.exit_code == 0, result.stderr
    np.testing.assert_array_equal(as_sideeye_has_them(pd.read_csv(tmp_path / "results/observations.csv")), sideeye)
