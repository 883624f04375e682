"""The design of a table, against designs whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold

from eyetools import InputError
from eyetools.design import OCCURRENCE, Ids, deal, design_of, find_reader, item_column, random_terms, word_of


def crossed(**sizes):
    return pd.MultiIndex.from_product(map(range, sizes.values()), names=list(sizes)).to_frame(index=False)


def with_times(table, seed=0):
    return table.assign(rt=np.random.default_rng(seed).normal(300, 50, len(table)))


def structure(table, factors, terms=None, **options):
    design = design_of(table, factors, ["rt"], Ids(**options))
    rows = design.with_distinct_ids(table).astype(dict.fromkeys(factors, "category"))
    return {
        term.role: list(term.slopes)
        for term in random_terms(rows, design, terms or [(name,) for name in factors], factors)
    }


@given(st.sampled_from(["within", "readers", "items"]), st.integers(2, 4), st.integers(0, 99), st.booleans())
def test_a_slope_goes_wherever_the_factor_varies_in_any_row_order_and_with_rows_lost(kind, n_levels, seed, reused):
    table = with_times(crossed(subject=16, item=24), seed)
    level = {"within": table["subject"] + table["item"], "readers": table["subject"], "items": table["item"]}[kind]
    table = table.assign(cond=level % n_levels).sample(frac=0.9, random_state=seed)
    options = {}
    if reused and kind != "within":
        column = "subject" if kind == "readers" else "item"
        table[column] //= n_levels
        with pytest.raises(InputError, match="once for each cond"):
            structure(table, ["cond"])
        options = {f"between_{kind}": "cond"}
    expected = {"reader": [] if kind == "readers" else [("cond",)], "item": [] if kind == "items" else [("cond",)]}
    assert structure(table, ["cond"], **options) == expected


def test_an_interaction_has_a_slope_only_where_both_factors_have():
    table = with_times(crossed(subject=12, item=12))
    table = table.assign(a=(table["subject"] + table["item"]) % 2, group=table["subject"] // 6)
    terms = [("a",), ("group",), ("a", "group")]
    assert structure(table, ["a", "group"], terms) == {"reader": [("a",)], "item": terms}


def test_a_word_is_one_word_in_all_versions_even_where_they_shift_it():
    versions = {"a": "the cat saw the dog", "b": "the big cat saw the dog"}
    rows = [
        (subject, item, cond, f"{item}{cond}", position, word)
        for subject, item in crossed(subject=4, item=2).to_numpy()
        for cond in ["ab"[(subject + item) % 2]]
        for position, word in enumerate(versions[cond].split())
    ]
    table = with_times(pd.DataFrame(rows, columns=["subject", "item", "cond", "text_id", "position", "word"]))
    design = design_of(table, ["cond"], ["rt"], Ids())
    assert design.with_distinct_ids(table).groupby(["item", *design.word]).ngroups == 2 * 6


@pytest.mark.parametrize(("rotated", "n_items"), [(True, 8), (False, 16)])
def test_ids_like_1a_and_1b_are_one_item_only_if_no_reader_has_both(rotated, n_items):
    table = crossed(subject=6, number=8).merge(pd.DataFrame({"cond": ["a", "b"]}), how="cross")
    if rotated:
        table = table[(table["subject"] + table["number"]) % 2 == (table["cond"] == "a")]
    table = with_times(table.assign(item=table.pop("number").astype(str) + table["cond"]))
    assert design_of(table, ["cond"], ["rt"], Ids()).with_distinct_ids(table)["item"].nunique() == n_items


@pytest.mark.parametrize("spelling", ["exp1_{0}_{2}", "{0}{1}", "E{1}I{0}D0"])
def test_an_id_that_names_its_condition_is_a_version_of_an_item(spelling):
    table = crossed(subject=6, number=12)
    codes = (table["subject"] + table["number"]) % 2
    items = [
        spelling.format(number + 1, code + 1, "ab"[code])
        for number, code in zip(table.pop("number"), codes, strict=True)
    ]
    table = with_times(table.assign(item=items, cond=codes))
    assert design_of(table, ["cond"], ["rt"], Ids()).with_distinct_ids(table)["item"].nunique() == 12


@pytest.mark.parametrize("values", [["de", "fi", "ko"], [1, 2, 3, 4]])
def test_a_few_groups_are_not_taken_for_words(values):
    table = crossed(subject=6, item=8).merge(pd.DataFrame({"L1": values}), how="cross")
    table = with_times(table.assign(cond=(table["subject"] + table["item"]) % 2))
    with pytest.raises(InputError, match='between_readers="L1"'):
        design_of(table, ["cond"], ["rt"], Ids())


def test_columns_are_held_against_their_values():
    table = crossed(subject=3, text_id=2, sentence_id=4)
    assert item_column(table) == "text_id"
    assert find_reader(table.assign(participant=table["subject"] + 100)) == "subject"
    with pytest.raises(InputError, match="Both subject and participant"):
        find_reader(table.assign(participant=table["sentence_id"]))


def test_seeded_folds_are_scikit_learns():
    dealt = deal("abcdefghijk", 4, "letters", seed=3)
    for fold, (_, held_out) in enumerate(KFold(4, shuffle=True, random_state=3).split(range(11))):
        assert [list("abcdefghijk").index(name) for name in sorted(dealt) if dealt[name] == fold] == held_out.tolist()


@pytest.mark.parametrize("position", ["word_index", "word_id"])
def test_a_word_that_versions_share_is_one_word_whichever_column_of_positions_is_named(position):
    words = ["Owls", "hunt", "Old", "Owls", "hunt"]
    table = pd.DataFrame({"item": 1, "text_id": [*"aabbb"], "word": words, "word_index": [1, 2, 1, 2, 3]})
    assert word_of(table.assign(word_id=table["word_index"]), "item", position) == ("word", OCCURRENCE)
