"""Lines on the screen, and layouts that differ between trials."""

import textwrap

import pandas as pd
import pytest

from eyetools import Corpus, InputError, read_corpus
from eyetools.corpus import shown_rows
from eyetools.prepare.lines import fixation_lines, has_lines, in_trial_layout, line_edges, wrap


def two_layouts():
    """Reader a saw `Owls hunt / mice.` and reader b saw `Owls / hunt mice.`"""
    words = pd.DataFrame(
        {"text_id": "1", "word_index": [1, 2, 3], "word": ["Owls", "hunt", "mice."], "line": [1, 1, 2]}
    )
    words["other_layouts"] = ["1 nan nan nan nan", "2 nan nan nan nan", "2 nan nan nan nan"]
    fixations = pd.DataFrame(
        {
            "reader_id": list("aaaabbb"),
            "text_id": "1",
            "fixation_index": [1, 2, 3, 4, 3, 2, 1],
            "word_index": pd.array([2, 3, None, 1, 3, 2, 1], dtype="Int64"),
            "layout_index": [1, 1, 1, 1, 2, 2, 2],
        }
    )
    return Corpus(words, fixations)


def test_each_layout_is_a_text_for_eyelm_and_one_text_for_language_models():
    corpus = two_layouts()
    texts, keys = corpus.layouts()
    assert [texts[key].lines for key in keys] == [(1, 1, 2)] * 4 + [(1, 2, 2)] * 3
    assert {text.without_lines for text in texts.values()} == set(corpus.texts().values())
    assert shown_rows(corpus.shown_words(), corpus.fixations).tolist() == [1, 2, -1, 0, 5, 4, 3]


def test_lines_and_their_changes_follow_each_trials_layout():
    corpus = two_layouts()
    assert fixation_lines(corpus).fillna(9).to_dict("list") == {
        "line": [1, 2, 9, 1, 2, 2, 1],
        "line_change_in": [9, 1, 9, -1, 0, 1, 9],
        "line_change_out": [1, -1, 9, 9, 9, 0, 1],
    }
    table = pd.DataFrame({"reader_id": ["a", "b"]}).merge(corpus.words, how="cross")
    assert in_trial_layout(corpus, table)["line"].tolist() == [1, 1, 2, 1, 2, 2]
    assert line_edges(corpus, table).astype(int).to_dict("list") == {
        "is_line_first": [1, 0, 1, 1, 1, 0],
        "is_line_last": [0, 1, 1, 1, 0, 1],
    }


def test_wrapping_agrees_with_the_standard_library():
    text = "It was the best of times and it was incomprehensibly the worst of them"
    for width in range(1, 40):
        lines = textwrap.wrap(text, width, break_long_words=False)
        assert wrap(text.split(), width) == tuple(n for n, line in enumerate(lines, 1) for _ in line.split())
    assert wrap(["猫头鹰", "捕食", "老鼠"], 5) == (1, 1, 2)


def test_a_width_wraps_only_texts_whose_lines_are_unknown():
    corpus = read_corpus(["Owls hunt at night."], line_width=9)
    assert corpus.words["line"].tolist() == [1, 1, 2, 2]
    assert read_corpus(corpus, line_width=12).words["line"].tolist() == [1, 1, 1, 2]
    with pytest.raises(InputError, match="has its own lines"):
        read_corpus(corpus.words, line_width=12)


@pytest.mark.parametrize("own", [[7, 7, 8, 8], list("abab")], ids=["a number for each text", "text"])
def test_a_column_line_that_means_something_else_stays_the_users(own):
    frame = pd.DataFrame({"item": [1, 1, 2, 2], "word": ["Owls", "hunt.", "Rain", "fell."], "line": own})
    assert not has_lines(read_corpus(frame))
    words = read_corpus(frame, line_width=5).words
    assert (words["line"].tolist(), words["line_eyetools"].tolist()) == (own, [1, 2, 1, 2])


def test_the_words_get_the_lines_that_their_fixations_have():
    def lines(positions):
        fixations = pd.DataFrame({"word_index": positions, "line": [1, 1, 2], "reader_id": "a", "duration": 200})
        return [text.lines for text in read_corpus(fixations, words=["a b c d e"]).layouts()[0].values()]

    assert lines([1, 3, 4]) == [(1, 1, 1, 2, 2)]
    assert lines([1, 2, 4]) == [None]  # word 3 may be on either
