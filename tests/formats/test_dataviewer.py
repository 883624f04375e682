import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyetools import InputError, features, read_corpus
from eyetools.measures import word_measures
from eyetools.messages import collect_notes

CASES = Path(__file__).parents[1] / "cases"
ID, LABEL = "CURRENT_FIX_INTEREST_AREA_ID", "CURRENT_FIX_INTEREST_AREA_LABEL"
OWLS, RAIN = ["Owls", "hunt", "small", "mice."], ["Rain", "fell", "on", "us."]


def reports(*trials):
    """Both reports for trials of (reader, words, fixated positions, variables). A character is 10 pixels wide."""
    fixations, areas, counts = [], [], {}
    for reader, words, path, variables in trials:
        counts[reader] = counts.get(reader, 0) + 1
        trial = {"RECORDING_SESSION_LABEL": reader, "TRIAL_INDEX": counts[reader], **variables}
        edges = 100 + 10 * np.cumsum([0, *(len(word) + 1 for word in words)])
        for n, word in enumerate(words):
            box = {"IA_LEFT": edges[n], "IA_RIGHT": edges[n + 1], "IA_TOP": 40, "IA_BOTTOM": 60}
            areas.append({**trial, "IA_ID": n + 1, "IA_LABEL": word, **box, "IA_DWELL_TIME": 0})
        for n, place in enumerate(path, 1):
            area = {ID: place or ".", LABEL: words[place - 1] if place else "."}
            pixels = {"CURRENT_FIX_X": edges[place - 1] + 5 if place else 5, "CURRENT_FIX_Y": 50}
            fixations.append({**trial, "CURRENT_FIX_INDEX": n, "CURRENT_FIX_DURATION": 200 + n, **area, **pixels})
    return pd.DataFrame(fixations, dtype=object), pd.DataFrame(areas, dtype=object)


def export(table, path, encoding="utf-8"):
    rows = [list(table), *table.to_numpy().tolist()]
    path.write_bytes("".join("\t".join(map(str, row)) + "\r\n" for row in rows).encode(encoding))
    return path


@pytest.fixture
def read(tmp_path):
    def read(fixations, areas=None, **options):
        if areas is not None:
            options["words"] = export(areas, tmp_path / "areas.xls")
        return read_corpus(export(fixations, tmp_path / "fixations.xls"), **options)

    return read


def fixated(corpus):
    """The word under each fixation."""
    found = corpus.fixations[["text_id", "word_index"]].merge(corpus.words, how="left", on=["text_id", "word_index"])
    return found["word"].fillna("").tolist()


STUDY = (("p1", OWLS, [1, 0, 4], {}), ("p1", RAIN, [2, 3], {}), ("p2", RAIN, [1], {}), ("p2", OWLS, [3, 2], {}))
SEEN = ["Owls", "", "mice.", "fell", "on", "Rain", "small", "hunt"]


def test_a_folder_of_reports_under_any_names_is_a_corpus(tmp_path, cli):
    fixations, areas = reports(*STUDY)
    export(fixations[:5], tmp_path / "first.xls", "utf-16")
    export(fixations[5:], tmp_path / "second.xls")
    export(areas, tmp_path / "Report 7.txt", "utf-8-sig")
    (tmp_path / "notes.txt").write_text("Calibration was poor, word of honour.\n")
    corpus = read_corpus(tmp_path)
    assert (corpus.record["format"], fixated(corpus), len(corpus.files)) == ("dataviewer", SEEN, 3)
    assert corpus.fixations["text_id"].tolist() == list("11122211")  # by their words, not by the trial
    assert corpus.fixations["landing"].dropna().tolist() == [0.5] * 7
    assert cli("convert", tmp_path, "-o", tmp_path / "out").exit_code == 0
    pd.testing.assert_frame_equal(read_corpus(tmp_path / "out").fixations, corpus.fixations)


@pytest.mark.parametrize(
    ("not_in_fixations", "not_in_areas"),
    [
        ([LABEL], []),
        ([ID, LABEL], []),
        ([ID], ["IA_ID"]),
        (["CURRENT_FIX_INDEX", "CURRENT_FIX_X", "CURRENT_FIX_Y"], ["IA_LEFT", "IA_RIGHT"]),
    ],
)
def test_other_choices_of_columns_give_the_same_words(read, not_in_fixations, not_in_areas):
    fixations, areas = reports(*STUDY)
    assert fixated(read(fixations.drop(columns=not_in_fixations), areas.drop(columns=not_in_areas))) == SEEN


def test_headers_in_another_case_and_numbers_saved_by_pandas_give_the_same_corpus(read):
    fixations, areas = reports(*STUDY)
    expected = read(fixations, areas)
    areas = areas.astype({"TRIAL_INDEX": float, "IA_ID": float}).rename(columns=lambda n: n.title().replace("_", " "))
    corpus = read(fixations.rename(columns=str.lower), areas)
    pd.testing.assert_frame_equal(corpus.fixations, expected.fixations.rename(columns=str.lower))


def test_ids_need_not_be_positions(read):
    fixations, areas = reports(*STUDY)
    areas["IA_ID"] *= 10
    by_place = fixations.rename(columns={ID: "CURRENT_FIX_INTEREST_AREA_INDEX"})
    assert fixated(read(by_place.drop(columns=LABEL), areas)) == SEEN
    fixations[ID] = [place if place == "." else place * 10 for place in fixations[ID]]
    assert fixated(read(fixations.drop(columns=LABEL), areas)) == SEEN


def test_the_experiments_variables_pass_through_from_either_report(read):
    variables = {"item": "07", "Word": "target", "context": "high"}
    fixations, areas = reports(("p1", OWLS, [1, 3], variables), ("p1", RAIN, [2], variables | {"item": "7"}))
    corpus = read(fixations.drop(columns="context"), areas.assign(region=list("aabb") * 2))
    table = word_measures(read_corpus(corpus))
    assert table[
        ["text_id", "item", "Word_source", "context", "TRIAL_INDEX"]
    ].drop_duplicates().to_numpy().tolist() == [
        ["07", "07", "target", "high", 1],
        ["7", "7", "target", "high", 2],
    ]
    assert corpus.words["region"].tolist() == list("aabbaabb")
    for texts in (corpus.texts(), read(areas).texts()):
        assert [text.context for text in texts.values()] == ["", ""]


def test_a_text_read_twice_has_a_trial_id(read):
    assert "trial_id" not in read(*reports(*STUDY)).fixations
    corpus = read(*reports(("p1", OWLS, [1], {}), ("p1", OWLS, [2], {})))
    assert corpus.fixations[["text_id", "trial_id"]].to_numpy().tolist() == [["1", "1"], ["1", "2"]]


def test_a_blank_area_is_reported_and_shifts_nothing(read):
    fixations, areas = reports(("p1", ["We", " ", "left"], [1, 2, 3], {}))
    with collect_notes() as notes:
        corpus = read(fixations.assign(CURRENT_FIX_DURATION=[200, 90, 250]), areas)
    assert corpus.words["word"].tolist() == ["We", "left"]
    assert word_measures(corpus)["total_time"].tolist() == [200, 250]
    assert any("1 blank" in note and "1 fixation(s) on them" in note for note in notes)


def test_a_dot_is_missing_as_a_duration_and_a_word_as_a_label(read):
    fixations, areas = reports(("p1", ["Stop", "."], [2, 1], {}))
    corpus = read(fixations.assign(CURRENT_FIX_DURATION=[210, "."]), areas)
    np.testing.assert_array_equal(corpus.fixations["duration"], [210, np.nan])
    assert fixated(corpus) == [".", "Stop"]


def test_areas_from_0_are_mended_only_where_labels_settle_it(read):
    fixations, areas = reports(*STUDY)
    areas["IA_ID"] -= 1
    with collect_notes() as notes:
        assert fixated(read(fixations, areas)) == SEEN
    assert any("fixations count words from 1 and the words from 0" in note for note in notes)
    with pytest.raises(InputError, match=r"reader p1, trial 1.*no labels tell"):
        read(fixations.drop(columns=LABEL), areas)
    fixations[ID] = [place if place == "." else place - 1 for place in fixations[ID]]
    assert fixated(read(fixations.drop(columns=LABEL), areas)) == SEEN


def test_one_trial_with_shifted_ids_is_mended_with_a_note(read):
    fixations, areas = reports(*STUDY)
    fixations.loc[6:, ID] += 1
    with collect_notes() as notes:
        assert fixated(read(fixations, areas)) == SEEN
    assert any("2 fixation(s) in 1 trial(s)" in note and "reader p2, trial 2" in note for note in notes)


@pytest.mark.parametrize("labels", [["large", "hunt"], ["hunt", "small"]], ids=["another word", "another order"])
def test_labels_of_another_sentence_are_an_error_that_names_the_trial(read, labels):
    fixations, areas = reports(*STUDY)
    fixations.loc[6:, LABEL] = labels
    with pytest.raises(InputError, match=r"row 7 \(reader p2, trial 2, text 1\).*word 3 of that text is 'small'"):
        read(fixations, areas)
    assert fixated(read(fixations, areas, check_labels=False)) == SEEN


@pytest.mark.parametrize(("name", "expected"), [("condition", ["1_a", "1_b"]), ("kind", ["1_v1", "1_v2"])])
def test_two_sentences_under_one_item_number_are_two_texts(read, name, expected):
    corpus = read(*reports(("p1", OWLS, [2], {"item": 1, name: "a"}), ("p2", RAIN, [2], {"item": 1, name: "b"})))
    assert (corpus.fixations["text_id"].tolist(), fixated(corpus)) == (expected, ["hunt", "fell"])
    assert corpus.fixations["item"].tolist() == ["1", "1"]


def test_a_fixation_report_alone_needs_the_skipped_words(read, tmp_path):
    fixations, _ = reports(*STUDY)
    with pytest.raises(InputError, match=r"lacks the words that were skipped.*`words`"):
        read(fixations)
    (tmp_path / "texts.txt").write_text(f"{' '.join(RAIN)}\n{' '.join(OWLS)}\n")
    from_file = read(fixations, words=tmp_path / "texts.txt")
    assert (fixated(from_file), from_file.fixations["text_id"].tolist()) == (SEEN, list("22211122"))
    with pytest.raises(InputError, match=r"reader p1, trial 1.*texts 1, 2 all have"):
        read(fixations, words=["Owls hunt small mice.", "Owls eat big mice.", " ".join(RAIN)])
    with_sentences, _ = reports(*((r, words, path, {"stim": " ".join(words)}) for r, words, path, _ in STUDY))
    from_variable = read(with_sentences)
    assert (fixated(from_variable), len(from_variable.words)) == (SEEN, 8)


def test_reports_that_do_not_belong_together_are_refused(read):
    fixations, areas = reports(*STUDY)
    with pytest.raises(InputError, match="reader p2, trial 2 has no areas"):
        read(fixations, areas[:-4])
    with pytest.raises(InputError, match="reader p1, trial 1 has area 1 twice"):
        read(fixations, pd.concat([areas, areas]))


def test_a_folder_without_reports_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no fixation report and no interest-area report"):
        read_corpus(tmp_path, format="dataviewer")


def test_a_counterbalancing_list_is_not_taken_for_celers_reader(read):
    corpus = read(*reports(("p1", OWLS, [1], {"list": 1, "sentenceid": 3})))
    assert corpus.fixations[["reader_id", "text_id", "list"]].to_numpy().tolist() == [["p1", "3", 1]]


@st.composite
def trials(draw):
    words = draw(st.lists(st.sampled_from(["NA", ".", '"Go', 'now."', "007", "the", "café,"]), min_size=2, max_size=5))
    return draw(st.sampled_from(["1", "01"])), words, draw(st.lists(st.integers(0, len(words)), min_size=1)), {}


@settings(max_examples=8)
@given(st.lists(trials(), min_size=1, max_size=3))
def test_every_fixation_keeps_its_row_reader_and_word(tmp_path_factory, study):
    folder = tmp_path_factory.mktemp("reports")
    fixations, areas = reports(*study)
    corpus = read_corpus(export(fixations, folder / "a.txt"), words=export(areas[::-1], folder / "b.txt"))
    assert fixated(corpus) == [words[place - 1] if place else "" for _, words, path, _ in study for place in path]
    assert corpus.fixations["reader_id"].tolist() == fixations["RECORDING_SESSION_LABEL"].tolist()
    assert len(corpus.texts()) == len({tuple(words) for _, words, _, _ in study})


def test_a_report_with_a_json_file_beside_it_is_read_and_any_other_file_is_named(tmp_path, cli):
    fixations, areas = reports(*STUDY)
    export(fixations[:5], tmp_path / "p1.txt")
    export(fixations[5:], tmp_path / "p2.txt")
    export(areas, tmp_path / "areas.txt")
    (tmp_path / "p2.txt.json").write_text('{"tracker": "EyeLink 1000"}')
    (tmp_path / "p3.dat").write_text("")
    cli("features", tmp_path, "--per", "fixation", "--add", "length", "-o", tmp_path / "table.csv")
    with collect_notes() as notes:
        assert fixated(read_corpus(tmp_path)) == SEEN
    assert any("not read: p2.txt.json, p3.dat, table.csv, table.csv.json" in note for note in notes)


def test_an_area_in_two_boxes_is_one_area():
    corpus = read_corpus(CASES / "area-in-two-boxes")
    assert corpus.words["word"].tolist() == ["The tired nurse", "who had worked late", "went home."]
    assert word_measures(corpus)["gaze"].tolist() == [200, 430, 230]
    assert corpus.fixations["landing"].tolist() == [5, 3, 8 + 4, 4]


@pytest.mark.parametrize("dropped", [[], ["IA_LEFT", "IA_RIGHT", "IA_TOP", "IA_BOTTOM"]], ids=["boxes", "labels"])
def test_an_area_laid_over_words_is_no_word(read, dropped):
    fixations, areas = reports(("p1", OWLS, [1, 3, 4], {}))
    over = areas.iloc[[1]].assign(IA_ID=5, IA_LABEL="hunt small", IA_RIGHT=areas["IA_RIGHT"][2])
    fixations.loc[1, [ID, LABEL]] = 5, "hunt small"
    with collect_notes() as notes:
        corpus = read(fixations, pd.concat([areas, over]).drop(columns=dropped))
    assert (corpus.words["word"].tolist(), fixated(corpus)) == (OWLS, ["Owls", "" if dropped else "small", "mice."])
    assert any("'hunt small', lie over other" in note for note in notes)


def test_two_pages_of_one_trial_keep_all_their_words(read):
    fixations, first = reports(("p1", ["Extraordinary", "owls", "do", "hunt"], [1], {}))
    second = reports(("p1", ["as", "we", "all", "understand."], [], {}))[1].assign(IA_ID=[5, 6, 7, 8])
    assert len(read(fixations, pd.concat([first, second])).words) == 8


def test_each_trial_keeps_its_layout_also_after_converting(read, tmp_path):
    fixations, areas = reports(("p1", OWLS, [2, 3], {}), ("p2", OWLS, [2, 3], {}), ("p3", OWLS, [2, 3], {}))
    areas.loc[6:7, ["IA_LEFT", "IA_RIGHT", "IA_TOP", "IA_BOTTOM"]] += [-110, -110, 20, 20]
    read(fixations, areas).save(tmp_path / "saved")
    table = features(tmp_path / "saved", per="reader-word", add="length")
    assert table["line"].tolist() == [1, 1, 1, 1, 1, 1, 2, 2, 1, 1, 1, 1]
    assert table[["left", "top"]].to_numpy().tolist() == areas[["IA_LEFT", "IA_TOP"]].to_numpy().tolist()


def test_of_two_eyes_one_is_kept(read):
    fixations, areas = reports(*STUDY)
    fixations["CURRENT_FIX_START"] = 300 * fixations["CURRENT_FIX_INDEX"]
    both = pd.concat([fixations.assign(EYE_USED="LEFT", CURRENT_FIX_DURATION=99), fixations.assign(EYE_USED="RIGHT")])
    areas = pd.concat([areas.assign(EYE_USED=eye) for eye in ("LEFT", "RIGHT")])
    with collect_notes() as notes:
        corpus = read(both, areas)
    assert corpus.fixations["duration"].tolist() == fixations["CURRENT_FIX_DURATION"].tolist()
    assert any("both eyes. Kept the right" in note for note in notes)
    assert read(both, areas, eye="left").fixations["duration"].tolist() == [99] * 8
    both["CURRENT_FIX_INDEX"] = range(1, 17)
    with pytest.raises(InputError, match="overlap in time"):
        read(both.drop(columns="EYE_USED"), reports(*STUDY)[1])


@pytest.mark.parametrize("per", ["word", "region"])
def test_the_conditions_reach_a_table_of_words_or_regions(read, per):
    corpus = read(*reports(("p1", OWLS, [1], {"freq": "high"}), ("p1", RAIN, [1], {"freq": "low"})))
    table = features(corpus, per=per, add="length", regions={"all": "1:4"})
    assert table["freq"].drop_duplicates().tolist() == ["high", "low"]


def test_the_order_of_presentation_is_carried_over_and_a_wide_report_warns_of_nothing(read):
    fixations, areas = reports(*STUDY)
    # pandas warns of a frame that is in over 100 pieces.
    wide = pd.concat([fixations, pd.DataFrame(1, fixations.index, [f"NEXT_SAC_{n}" for n in range(110)])], axis=1)
    with warnings.catch_warnings(action="error"):
        table = features(read(wide, areas), per="fixation", add="length")
    assert table["trial_order"].tolist() == [1, 1, 1, 2, 2, 1, 2, 2]
