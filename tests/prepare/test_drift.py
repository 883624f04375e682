"""Assigning lines, on made-up readings whose lines are known and on passages that people corrected."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import InputError
from eyetools.ledger import steps_of

LINES, WORDS, WIDTH, SPACING = 5, 10, 80, 60


def page(lines=LINES):
    line, place = np.divmod(np.arange(lines * WORDS), WORDS)
    boxes = {"left": WIDTH * place, "right": WIDTH * (place + 1), "top": SPACING * line, "bottom": SPACING * (line + 1)}
    return pd.DataFrame({"text_id": "1", "word_index": line * WORDS + place + 1, "word": "word", **boxes})


def reading(words=range(LINES * WORDS), offset=0.0, slope=0.0, seed=0):
    """A fixation in the middle of each of these words, counted from 0, with its y moved by so many lines."""
    line, place = np.divmod(np.array(words), WORDS)
    y = line + 0.5 + offset + slope * place / WORDS + np.random.default_rng(seed).normal(0, 0.05, len(line))
    keys = {"reader_id": "1", "text_id": "1", "fixation_index": range(1, len(line) + 1)}
    return pd.DataFrame({**keys, "duration": 200, "x": WIDTH * (place + 0.5), "y": SPACING * y})


def assigned(fixations, words=None, **options):
    source = {"words": page() if words is None else words, "fixations": fixations}
    return eyetools.read_corpus(source, assign_lines=True, **options)


@settings(max_examples=5)
@given(st.floats(-1.2, 1.2), st.floats(-0.7, 0.7), st.integers(0, 99))
def test_an_offset_and_a_slope_move_no_fixation_to_another_word(offset, slope, seed):
    recorded = reading(offset=offset, slope=slope, seed=seed)
    found = assigned(recorded).fixations
    assert found["word_index"].tolist() == list(range(1, 51))
    assert found["line"].tolist() == np.repeat([1, 2, 3, 4, 5], 10).tolist()
    assert found["y"].tolist() == recorded["y"].tolist()


@pytest.mark.parametrize(
    "words",
    [
        [*range(25), 13, 14, *range(25, 50)],  # a look at the line above
        [*range(21), 19, 18, 19, *range(20, 50)],  # back over a line break
        [*range(50), *range(50)],
        list(range(27)),
        [*range(20), *range(30, 50)],
        [0],
    ],
)
def test_readings_that_do_not_run_straight_through(words):
    assert (assigned(reading(words, offset=0.3)).fixations["word_index"] - 1).tolist() == words


def test_right_to_left_one_line_and_boxes_without_a_height():
    recorded, words = reading(offset=0.7), page()
    mirrored = words.assign(word="שלום", left=1000 - words["right"], right=1000 - words["left"])
    flat = words.drop(columns=["top", "bottom"])
    for fixations, boxes in ((recorded.assign(x=1000 - recorded["x"]), mirrored), (recorded, flat)):
        assert assigned(fixations, boxes).fixations["word_index"].tolist() == list(range(1, 51))
    assert assigned(recorded[:10], page(1)).fixations["word_index"].tolist() == list(range(1, 11))


def test_a_stray_is_flagged_and_removed_only_on_request():
    recorded = reading([*range(25), 44, *range(25, 50)])
    recorded.loc[25, ["y", "duration"]] = 700, 50
    found = assigned(recorded).fixations
    assert np.flatnonzero(found["is_stray"]).tolist() == [25]
    assert found["line_confidence"][25] < 0.5 < found["line_confidence"].drop(25).min()
    assert pd.isna(found["word_index"][25])
    assert assigned(recorded, drop_strays=True).fixations["word_index"].tolist() == list(range(1, 51))
    with pytest.raises(InputError, match="assign_lines"):
        eyetools.read_corpus({"words": page(), "fixations": recorded}, drop_strays=True)


def test_the_step_is_recorded_and_can_be_repeated_on_a_saved_corpus(cli, tmp_path):
    recorded = reading(offset=1).assign(word_index=[*range(11, 51), *[None] * 10], line="mine")
    corpus = assigned(recorded.sample(frac=1, random_state=0))
    (step,) = steps_of(corpus.record)
    assert (step.step, step.fixations_changed) == ("assign_lines", 50)
    assert set(corpus.fixations["line"]) == {"mine"}
    corpus.save(tmp_path / "corpus")
    again = eyetools.read_corpus(tmp_path / "corpus", assign_lines=True).fixations
    pd.testing.assert_frame_equal(again, corpus.fixations, check_dtype=False)
    assert "line_confidence" in cli("features", tmp_path / "corpus", "--assign-lines", "--add", "length").stdout


def test_a_constant_y_leaves_the_lines_to_x(capsys):
    assert assigned(reading().assign(y=200)).fixations["word_index"].tolist() == list(range(1, 51))
    assert "rest on x alone" in capsys.readouterr().err


def test_a_fixation_without_y_keeps_its_word():
    recorded = reading().assign(word_index=range(1, 51))
    recorded.loc[7, "y"] = np.nan
    found = assigned(recorded).fixations
    assert found["word_index"].tolist() == list(range(1, 51))
    assert np.flatnonzero(found["line_confidence"].isna()).tolist() == [7]


@pytest.mark.parametrize(
    ("change", "columns", "message"),
    [
        (lambda table: table.drop(columns="y"), [], "needs each fixation's y"),
        (lambda table: table, ["left", "right", "top", "bottom"], "needs the words' boxes"),
        (lambda table: table.assign(y=table["y"] + 5000), [], "same corner"),
        (lambda table: pd.concat(table.assign(reader_id=n, y=300 - table["y"]) for n in "abc"), [], "other edge"),
    ],
)
def test_what_cannot_be_assigned_is_refused(change, columns, message):
    with pytest.raises(InputError, match=message):
        assigned(change(reading().assign(word_index=range(1, 51))), page().drop(columns=columns))


def test_agreement_with_the_correctors_of_carr_et_al(corpora):
    table = eyetools.read_corpus(corpora / "drift-italian", assign_lines=True).fixations
    kept = table["line_gold"].notna()
    right = (table["line"] == table["line_gold"]).fillna(False).astype(float)
    # The best published vote gets 99.6%.
    assert right[kept].mean() > 0.996
    assert right[kept].groupby(table["reader_id"]).mean().min() > 0.95
    assert (~kept)[table["is_stray"]].mean() > 0.7
    assert table["line_confidence"].mean() == pytest.approx(right.mean(), abs=0.04)
