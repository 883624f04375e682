"""popEye's interest areas as regions, and the place of the target among them."""

import pandas as pd

from ...io import as_text, find_column, first_row, numbers
from ...messages import note, spell
from ..table import Table

_WORD = ["text_id", "word_index"]
_STEPS_TO_TARGET = {"n-1": 1, "n": 0, "n+1": -1}


def with_areas(words: Table, fixations: Table, fixated: pd.DataFrame) -> Table:
    """Interest areas of several words become regions, and the target's place becomes two columns."""
    column = find_column(fixations.frame, "ianum")
    if column is None:
        return words
    fixated = fixated.assign(area=numbers(fixations.frame[column], fixations.label)).dropna(subset="area")
    areas = words.frame["word_index"].astype("float64")
    if (fixated["area"] != fixated["word_index"]).any():
        areas = _areas_of_words(words, fixated)
        if areas is None:
            return words
        if "region" not in words.frame:
            words = words.add("region", areas.astype("Int64"))
    target = find_column(fixations.frame, "target")
    if target is None:
        return words
    text_ids = words.frame["text_id"]
    places = target_places(fixated["text_id"], fixated["area"], fixations.frame[target].loc[fixated.index])
    if places.empty:
        return words
    span = words.frame["word_index"].where(areas == text_ids.map(places)).groupby(text_ids)
    words = words.add("target_start", span.transform("min").astype("Int64"))
    return words.add("target_end", span.transform("max").astype("Int64"))


def _areas_of_words(words: Table, fixated: pd.DataFrame) -> pd.Series | None:
    """Each word's interest area, as far as the fixations on it and on its neighbours settle it."""
    pairs = fixated[[*_WORD, "area"]].drop_duplicates().astype({"word_index": "int64"})
    if pairs.duplicated(_WORD).any():
        note(f"{words.label}: some interest areas begin within a word, so the areas are not taken as regions.")
        return None
    known = words.frame[_WORD].merge(pairs, how="left", on=_WORD)["area"]
    text_ids = words.frame["text_id"]
    known = known.mask(known.isna() & (words.frame["word_index"] == 1), 1)
    by_text = known.groupby(text_ids)
    before, after = by_text.ffill(), by_text.bfill()
    areas = known.fillna(before.where(before == after))  # between two words of one area
    is_lone_area = by_text.shift(-1) - by_text.shift(1) == 2  # its neighbours' areas leave one number out
    areas = areas.fillna((before + 1).where(is_lone_area))
    unknown = areas.isna()
    if unknown.any():
        first = words.frame.iloc[first_row(unknown)]
        note(
            f"{words.label}: {unknown.sum():,} word(s) that nobody fixated lie at the edge of an interest area, and "
            f"are in no region, such as word {first['word_index']} of text {first['text_id']}. To settle them, name "
            f"the regions with {spell('regions')}."
        )
    return areas


def target_places(text_ids: pd.Series, areas: pd.Series, marks: pd.Series) -> pd.Series:
    """The number of each text's target area, from popEye's marks `n-1`, `n` and `n+1`."""
    places = (areas + as_text(marks).map(_STEPS_TO_TARGET)).groupby(text_ids)
    return places.min().where(places.nunique() == 1).dropna()
