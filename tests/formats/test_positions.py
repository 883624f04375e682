from pathlib import Path

import pandas as pd
import pytest

import eyetools
from eyetools import InputError, read_corpus
from eyetools.names import POSITION_NAMES

FILES = Path(__file__).parents[1] / "cases" / "files"
IN_ORDER = ["Two", "narrow", "boats", "sank.", "Snow", "fell", "overnight."]
SHUFFLED = [2, 1, 3, 0, 5, 6, 4]
TEXTS = {"1": "Two narrow boats sank.", "2": "Snow fell overnight."}


def words(rows=range(7), **columns):
    return pd.DataFrame({"item": [1, 1, 1, 1, 2, 2, 2], "word": IN_ORDER, **columns}).iloc[list(rows)]


def spelled(corpus):
    return {text_id: " ".join(text.words) for text_id, text in corpus.texts().items()}


def test_a_lag_follows_the_positions_and_not_the_rows():
    table = eyetools.features(FILES / "words-out-of-order.csv", add="length", lags=1).sort_values(["item", "wordn"])
    assert table["length_lag1"].fillna(0).tolist() == [0, 3, 6, 5, 0, 4, 4]


@pytest.mark.parametrize(
    "name", [*POSITION_NAMES, "word_order", "word_in_sentence", "token_id", "token_index", "ianum", "pos"]
)
def test_every_name_of_positions_orders_the_words(name):
    assert spelled(read_corpus(words(SHUFFLED, **{name.upper(): [1, 2, 3, 4, 1, 2, 3]}))) == TEXTS


def test_positions_may_count_from_0_and_come_again_for_each_condition():
    rows = words(SHUFFLED, wordn=[0, 1, 2, 3, 0, 1, 2], cond=list("aaaabbb")).assign(item=1)
    assert spelled(read_corpus(rows)) == {"1_a": TEXTS["1"], "1_b": TEXTS["2"]}


@pytest.mark.parametrize(
    "columns",
    [
        {"position": [3, 3, 3, 3, 2, 2, 2]},
        {"position": ["left"] * 4 + ["right"] * 3},
        {"position": [0, 4, 11, 17, 0, 5, 10]},
        {"position": [100, 300, 500, 90, 100, 300, 90]},
        {"zone": [1, 2, 2, 3, 1, 2, 3]},
        {"zone": [2, 1, 1, 2, 3, 1, 2]},
        {"word_pos": ["NUM", "ADJ", "NOUN", "VERB", "NOUN", "VERB", "ADV"]},
        {"wordid": [80, 12, 55, 7, 31, 90, 2]},
        {"word_number": [1, 2, 3, 4, 5, 6, 7]},
        {"word_number": [1, 2, 1, 2, 1, 2, 3]},
        {"word_num": [4, 4, 4, 4, 3, 3, 3]},
    ],
    ids=str,
)
def test_a_column_that_only_has_such_a_name_changes_nothing(columns):
    corpus = read_corpus(words(**columns))
    assert spelled(corpus) == TEXTS
    assert corpus.words[list(columns)].to_dict("list") == columns


def test_the_column_that_counts_the_words_wins_over_a_better_name():
    assert spelled(read_corpus(words(SHUFFLED, word_pos=list("nanvnva"), zone=[1, 2, 3, 4, 1, 2, 3]))) == TEXTS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (words(position=[4, 2, 3, 1, 3, 1, 2]), "the rows read as sentences, but position puts"),
        (pd.DataFrame({"item": 1, "word": ["„Es", "sank.“"], "position": [2, 1]}), "the rows read as sentences"),
        (words(SHUFFLED, wordn=[1, 2, 3, 4, 5, 6, 7]), "not in the order of wordn"),
        (words(SHUFFLED, wordn=[1, 2, 2, 4, 1, 2, 3]), "not in the order of wordn"),
        (words(SHUFFLED, position=[0, 4, 11, 17, 0, 5, 10]), "not in the order of position"),
        (words(SHUFFLED, position=range(1, 8), word=list("abcdefg")), "not in the order of position"),
        (words(SHUFFLED, zone=[1, 2, 3, 5, 1, 2, 4], word=list("abcdefg")), "not in the order of zone"),
        (words([0, 2, 1, 3], wordn=[1, 2, 1, 2, 1, 2, 3]), "not in the order of wordn"),
        (words([3, 0, 1, 2], wordn=[1, 2, 1, 3, 1, 2, 3], sent=[1, 1, 2, 2, 1, 1, 1]), "order of sent with wordn"),
        (words(wordn=[1, 2, 3, 4, 1, 2, 3], position=[2, 1, 3, 4, 1, 2, 3]), "different orders.*word_index"),
        (words(wordn=[2, 1, 3, 4, 5, 6, 7], position=[1, 2, 3, 4, 1, 2, 3]), "different orders.*word_index"),
        (words([0, 1, 3, 4, 5, 6], wordn=[1, 2, 3, 4, 1, 2, 3]), "has wordn 4 where 3 is due"),
        (words(SHUFFLED, wordn=[1, 2, None, 4, 1, 2, 3]), "wordn is missing"),
        (words(SHUFFLED, wordn=[1, 2, 3, 4, 1, 2, "nr"], item=[1, 1, 1, 1, 2, 2, 3]), "wordn holds 'nr'"),
    ],
)
def test_positions_that_leave_a_doubt_stop_the_reading(rows, message):
    with pytest.raises(InputError, match=message):
        read_corpus(rows)


@pytest.mark.parametrize(
    ("part", "rows"),
    [
        ("sentence_index", range(7)),
        ("sentence_index", SHUFFLED),
        ("sent", [0, 4, 1, 5, 2, 6, 3]),
        ("Sentence Nr", [4, 5, 6, 0, 1, 2, 3]),
        ("line", SHUFFLED),
    ],
)
def test_a_count_may_start_again_with_each_sentence_or_line(part, rows):
    table = words(rows, item=1, wordn=[1, 2, 3, 4, 1, 2, 3], **{part: [1, 1, 1, 1, 2, 2, 2]})
    assert spelled(read_corpus(table)) == {"1": "Two narrow boats sank. Snow fell overnight."}


def test_columns_that_agree_leave_no_doubt():
    table = words(SHUFFLED, word_number=[1, 2, 3, 4, 1, 2, 3], word_in_sentence=[1, 2, 1, 2, 1, 2, 3], ianum=range(7))
    assert spelled(read_corpus(table)) == TEXTS


def fixations(**columns):
    return pd.DataFrame({"reader_id": "a", "item": 1, "fixation_index": [1, 2], "duration": [200, 300], **columns})


@pytest.mark.parametrize(
    ("of_words", "of_fixations"),
    [("wordn", "wordn"), ("zone", "zone"), ("ianum", "ianum"), ("wordn", "word_index"), ("word_index", "word_nr")],
)
def test_fixations_go_to_the_words_by_the_same_names(of_words, of_fixations):
    source = {"words": words(SHUFFLED, **{of_words: [1, 2, 3, 4, 1, 2, 3]})}
    table = eyetools.features(source | {"fixations": fixations(**{of_fixations: [1, 3]})}, "reader-word", "none")
    assert table.set_index("word")["total_time"].dropna().to_dict() == {"Two": 200, "boats": 300}


@pytest.mark.parametrize(("name", "own"), [("position", {}), ("wordn", {"wordn": [1, 2, 3, 4, 5, 6, 7]})])
def test_a_fixations_column_that_may_count_something_else_is_not_taken_for_its_word(name, own):
    with pytest.raises(InputError, match="word_index"):
        read_corpus({"words": words(**own), "fixations": fixations(**{name: [1, 3]})})


def test_a_stored_corpus_keeps_its_order(tmp_path):
    read_corpus(words(word_index=[1, 2, 3, 4, 1, 2, 3], wordn=[4, 3, 2, 1, 3, 2, 1])).save(tmp_path)
    assert spelled(read_corpus(tmp_path)) == TEXTS
