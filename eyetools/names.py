"""What labs call their columns of readers, items and words. Every command and every format goes by these lists."""

from collections.abc import Iterable, Sequence

from .io import fold


def _with_endings(stems: Iterable[str], endings: Sequence[str], alone: bool = False) -> tuple[str, ...]:
    """Each stem with each ending, and `alone` if that is allowed.

    >>> _with_endings(["item"], ["nr"], alone=True)
    ('item', 'item_nr', 'itemnr', 'item.nr')
    """
    names = []
    for stem in stems:
        if alone:
            names.append(stem)
        for ending in endings:
            names += [f"{stem}_{ending}", f"{stem}{ending}", f"{stem}.{ending}"]
    return tuple(names)


_ID_ENDINGS = ("id", "nr", "no", "num", "number", "code")

# In each list, an earlier name wins over a later one.
READER_NAMES = (
    "reader_id",
    *_with_endings(["subject", "subj", "sub", "participant", "reader", "worker", "ppt", "pp"], _ID_ENDINGS, alone=True),
    "recording_session_label",
)
# `text_id` comes last, since a text is often one version of an item. Where eyetools had to tell the versions apart,
# the source's own ids are in `text_id_source`.
ITEM_NAMES = (
    *_with_endings(["item"], _ID_ENDINGS, alone=True),
    *_with_endings(["sentence", "sent", "stimulus", "stim"], _ID_ENDINGS),
    "text_id_source",
    "text_id",
)
# The columns of an export that give its texts their ids. Saved exclusions name those ids, so this list cannot grow.
TEXT_NAMES = ("text_id", "item_id", "item", "sentence_id", "sentenceid", "sent_id")
POSITION_NAMES = (
    "word_index",
    "word_id_within_trial",
    *_with_endings(["word"], ["id", "nr", "no", "num", "number", "pos", "position"]),
    "wordindex",
    "word.index",
    *_with_endings(["word"], ["idx"]),
    "position",
    "wnum",
    "wordn",
    "zone",
    "ia_id",
)
REGION_NAMES = _with_endings(["region", "roi", "aoi", "reg", "segment"], [*_ID_ENDINGS, "name", "label"], alone=True)
CONDITION_NAMES = ("condition", "cond")
SPELLING_NAMES = ("word", "ia_label")
FIXATION_NAMES = ("fixation_index", "current_fix_index")
TRIAL_NAMES = ("trial_id", "trial", "trial_index", "trial_number")


def named_as(columns: Iterable[object], usual: Iterable[str]) -> list[str]:
    """The columns that have one of the `usual` names in any case, the best name first.

    >>> named_as(["text_id", "rt", "Item Nr"], ITEM_NAMES)
    ['Item Nr', 'text_id']
    """
    by_folded_name: dict[str, list[str]] = {}
    for column in map(str, columns):
        by_folded_name.setdefault(fold(column), []).append(column)
    found = []
    for name in usual:
        matches = by_folded_name.get(fold(name), [])
        if name in matches:  # the exact spelling comes first
            found.append(name)
        found += matches
    return list(dict.fromkeys(found))


def best_named(columns: Iterable[object], usual: Iterable[str]) -> str | None:
    """The first of `named_as`, or None."""
    return next(iter(named_as(columns, usual)), None)
