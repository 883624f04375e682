"""What labs call their columns of readers, items and words. Every command and every format goes by these lists."""

from collections.abc import Iterable

from .io import fold


def _spellings(stems: Iterable[str], endings: Iterable[str]) -> tuple[str, ...]:
    """Each stem alone and with each ending: `item`, `item_nr`, `itemnr`, `item.nr`."""
    suffixes = ["", *(joint + ending for ending in endings for joint in ("_", "", "."))]
    return tuple(stem + suffix for stem in stems for suffix in suffixes)


_OF_IDS = ("id", "nr", "no", "num", "number", "code")

# In each list, an earlier name wins over a later one.
READER_NAMES = (
    "reader_id",
    *_spellings(("subject", "subj", "sub", "participant", "reader", "worker", "ppt", "pp"), _OF_IDS),
    "recording_session_label",
)
# `text_id` comes last, since a text is often one version of an item. Where eyetools had to tell the versions apart,
# the source's own ids are in `text_id_source`.
ITEM_NAMES = (
    *_spellings(("item",), _OF_IDS),
    *(name for name in _spellings(("sentence", "sent", "stimulus", "stim"), _OF_IDS) if name.endswith(_OF_IDS)),
    "text_id_source",
    "text_id",
)
# The columns of an export that give its texts their ids. Saved exclusions name those ids, so this list cannot grow.
TEXT_NAMES = ("text_id", "item_id", "item", "sentence_id", "sentenceid", "sent_id")
POSITION_NAMES = (
    "word_index",
    "word_id_within_trial",
    *_spellings(("word",), ("id", "nr", "no", "num", "number", "pos", "position"))[1:],
    *_spellings(("word",), ("index", "idx"))[2:],
    "position",
    "wnum",
    "wordn",
    "zone",
    "ia_id",
)
REGION_NAMES = _spellings(("region", "roi", "aoi", "reg", "segment"), (*_OF_IDS, "name", "label"))
CONDITION_NAMES = ("condition", "cond")
SPELLING_NAMES = ("word", "ia_label")
FIXATION_NAMES = ("fixation_index", "current_fix_index")
TRIAL_NAMES = ("trial_id", "trial", "trial_index", "trial_number")


def named_as(columns: Iterable[object], usual: Iterable[str]) -> list[str]:
    """The columns that have one of the `usual` names in any case, the best name first.

    >>> named_as(["text_id", "rt", "Item Nr"], ITEM_NAMES)
    ['Item Nr', 'text_id']
    """
    by_folded: dict[str, list[str]] = {}
    for column in map(str, columns):
        by_folded.setdefault(fold(column), []).append(column)
    found = (column for name in usual for column in sorted(by_folded.get(fold(name), ()), key=name.__ne__))
    return list(dict.fromkeys(found))
