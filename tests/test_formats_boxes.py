import numpy as np
import pandas as pd
import pytest

from eyetools import InputError, read_corpus
from eyetools.notes import collect_notes


def located(words, **pixels):
    fixations = pd.DataFrame(pixels).assign(reader_id="a", text_id="1", duration=200)
    return read_corpus({"words": pd.DataFrame(words).assign(text_id="1"), "fixations": fixations}).fixations


TWO_LINES = {"word": ["Owls", "do", "hunt."], "left": [0, 40, 0], "right": [40, 60, 50]}
TWO_LINES |= {"top": [0, 0, 20], "bottom": [20, 20, 40]}


def test_pixels_give_the_word_and_the_landing_position():
    fixations = located(TWO_LINES, x=[15, 40, 25, 60, np.nan], y=[10, 0, 20, 10, 10])
    assert fixations["word_index"].fillna(0).tolist() == [1, 2, 3, 0, 0]
    np.testing.assert_array_equal(fixations["landing"], [1.5, 0, 2.5, np.nan, np.nan])


def test_a_fixation_in_overlapping_boxes_keeps_one_row():
    with collect_notes() as notes:
        fixations = located({"word": ["Owls", "hunt"], "left": [0, 50], "right": [55, 100]}, x=[52, 80])
    assert fixations["word_index"].tolist() == [1, 2]
    assert any("overlap. 1 fixation(s)" in note for note in notes)


@pytest.mark.parametrize(
    ("words", "pixels", "message"),
    [
        (TWO_LINES, {"x": [15]}, "no column y"),
        (TWO_LINES, {"x": [0.5], "y": [400]}, "No fixation .* lies in a box"),
        (TWO_LINES | {"right": [40, 20, 50]}, {"x": [15], "y": [10]}, "row 2: the word's box"),
        ({"word": ["Owls"]}, {"x": [15], "y": [10]}, "no column left"),
    ],
)
def test_boxes_that_cannot_place_fixations_are_refused(words, pixels, message):
    with pytest.raises(InputError, match=message):
        located(words, **pixels)


def test_pixels_find_the_words_that_data_viewer_found(corpora):
    report, areas = (corpora / "dataviewer" / f"onestop_{name}.csv" for name in ("fixations", "ia"))
    theirs = pd.read_csv(report, na_values=".")
    ours = read_corpus(theirs.drop(columns=theirs.filter(like="INTEREST_AREA")), words=areas).fixations
    np.testing.assert_array_equal(ours["word_index"].astype(float), theirs["CURRENT_FIX_INTEREST_AREA_ID"])
