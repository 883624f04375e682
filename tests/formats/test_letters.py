"""Interest areas that are single letters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyetools import InputError, read_corpus

LINES = ["I saw seven owls", "at a distance."]
TRIAL = {"RECORDING_SESSION_LABEL": "p1", "TRIAL_INDEX": 1}


def reports(lines, spaces):
    """Both reports, with a fixation 3 pixels into each letter of 10. A space has an area, a gap, or is shared out."""
    areas, expected, position = [], [], 0
    for row, line in enumerate(lines):
        for place, letter in enumerate(line):
            first, last = f" {line}"[place] == " ", f"{line} "[place + 1] == " "
            position += first and letter != " "
            half = 5 * (spaces == "shared")
            box = {"IA_LEFT": 10 * place - half * first, "IA_RIGHT": 10 * place + 10 + half * last}
            box |= {"IA_TOP": 20 * row, "IA_BOTTOM": 20 * row + 20, "x": 10 * place + 3}
            if letter != " " or spaces == "areas":
                areas.append(TRIAL | box | {"IA_ID": len(areas) + 1, "IA_LABEL": letter})
                expected.append((position + (letter == " "), place - max(line.rfind(" ", 0, place + 1), 0) + 0.3))
    areas = pd.DataFrame(areas)
    fixations = areas[list(TRIAL)].assign(
        CURRENT_FIX_INDEX=areas["IA_ID"],
        CURRENT_FIX_DURATION=200,
        CURRENT_FIX_X=areas.pop("x"),
        CURRENT_FIX_Y=areas["IA_TOP"] + 10,
        CURRENT_FIX_INTEREST_AREA_ID=areas["IA_ID"],
        CURRENT_FIX_INTEREST_AREA_LABEL=areas["IA_LABEL"],
    )
    return fixations, areas, expected


@pytest.mark.parametrize("spaces", ["areas", "gaps", "shared"])
@pytest.mark.parametrize("by_pixels", [False, True])
def test_letters_are_joined_into_words_with_exact_landings(spaces, by_pixels):
    fixations, areas, expected = reports(LINES, spaces)
    corpus = read_corpus(fixations.iloc[:, :6] if by_pixels else fixations, words=areas)
    assert corpus.words["word"].tolist() == " ".join(LINES).split()
    assert corpus.words["line"].tolist() == [1, 1, 1, 1, 2, 2, 2]
    np.testing.assert_allclose(corpus.fixations[["word_index", "landing"]].astype(float), expected)


def test_a_fixation_in_the_gap_between_words_is_on_the_next_words_space():
    fixations, areas, _ = reports(LINES, "gaps")
    corpus = read_corpus(fixations.iloc[:2, :6].assign(CURRENT_FIX_X=[3, 54]), words=areas)
    np.testing.assert_allclose(corpus.fixations[["word_index", "landing"]].astype(float), [[1, 0.3], [3, 0.4]])


@pytest.mark.parametrize("spaces", ["areas", "gaps"])
def test_a_fixation_report_alone_is_joined_by_its_texts(spaces):
    fixations, _, expected = reports(LINES[:1], spaces)
    corpus = read_corpus(fixations, words=["Rain fell on all of us.", LINES[0]])
    assert set(corpus.fixations["text_id"]) == {"2"}
    np.testing.assert_allclose(corpus.fixations[["word_index", "landing"]].astype(float), np.floor(expected))


def test_letters_that_show_no_breaks_are_refused():
    fixations, areas, _ = reports(["Owlshuntsmallmice."], "gaps")
    with pytest.raises(InputError, match=r"single letters .* nothing shows where a word ends"):
        read_corpus(fixations, words=areas)


def test_chinese_characters_are_joined_only_if_the_words_are_given():
    fixations, areas, _ = reports(["猫头鹰捕食老鼠"], "gaps")
    assert len(read_corpus(fixations, words=areas).words) == 7
    joined = read_corpus(fixations, words=["猫头鹰 捕食 老鼠"]).fixations
    assert (joined["word_index"].tolist(), joined["landing"].tolist()) == ([1, 1, 1, 2, 2, 3, 3], [0, 1, 2, 0, 1, 0, 1])


@settings(max_examples=6)
@given(st.lists(st.text("abæ.'1", min_size=1, max_size=6), max_size=5), st.sampled_from(["areas", "gaps", "shared"]))
def test_any_words_come_back_from_their_letters(words, spaces):
    lines = ["The seven owls", " ".join([*words, "hunted there."])]
    fixations, areas, expected = reports(lines, spaces)
    corpus = read_corpus(fixations, words=areas)
    assert corpus.words["word"].tolist() == " ".join(lines).split()
    np.testing.assert_allclose(corpus.fixations[["word_index", "landing"]].astype(float), expected)


@pytest.mark.parametrize("words", ["dataviewer/copco_IA_report_P09_utf8bom.txt", "copco/words.csv"])
def test_copcos_letter_reports_agree_with_the_corpus(corpora, words):
    report = corpora / "dataviewer" / "copco_FIX_report_P09_utf8bom.txt"
    ours = read_corpus(report, words=corpora / words, columns={"text_id": "speechid+paragraphid"})
    published = pd.read_csv(corpora / "copco" / "fixations.csv.gz", nrows=60_000).query("reader_id == 'P09'")
    names = ["fixation_index", "word_index", "duration", "landing", "trial_order"]
    found = ours.fixations[ours.fixations["text_id"].isin(published["text_id"])]
    np.testing.assert_array_equal(found[names].astype(float), published[names])
    both = pd.read_csv(corpora / "copco" / "words.csv").merge(ours.words, on=["text_id", "word_index"])
    assert (len(both), both["word_x"].tolist()) == (1161, both["word_y"].tolist())
