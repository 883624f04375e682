"""Which of popEye's reports a table is, and opening it with its texts' ids."""

import pandas as pd

from ...corpus import constant_within
from ...io import as_text, find_column, ids, whole_numbers
from ..parts import Part
from ..source import Source
from ..table import Table, joined_ids

NAMES = {
    "reader_id": ["subid"],
    "text_id": ["itemid"],
    "trial_id": ["trialid", "trialnum"],
    "fixation_index": ["fixid"],
    "duration": ["dur"],
    "word_index": ["wordnum", "ianum"],
    "word": ["word", "ia"],
    "text": [],
    "landing": ["word.land"],  # in whole letters, with 0 for the space before the word
    "x": ["xn", "xs"],
    "y": ["yn", "ys"],
}


def role_of(part: Part) -> str | None:
    """Which of popEye's reports has these columns, if any."""
    has_trial_keys = part.has("itemid") or part.has("trialid", "trialnum") or part.has("trialid", "cond")
    has_our_columns = part.has("word_index") or "reader_id" in part.header
    is_of_saccades = part.has("sacid")
    if not has_trial_keys or has_our_columns or is_of_saccades:
        return None
    if part.has("fixid"):
        return "fixations" if part.has("subid", "dur") else None
    if part.has("wordnum", "word"):
        return "words"
    return "areas" if part.has("ianum", "ia") else None


def is_report(part: Part) -> bool:
    """Any lab may call its columns `itemid` and `wordnum`, so a table of words needs more of popEye's."""
    role = role_of(part)
    if role is None:
        return False
    if role == "fixations":
        return True
    is_typical = part.has("trialid", "trialnum") or part.has_prefix("firstrun.") or part.has_prefix("firstfix.")
    return part.has("subid") and is_typical


def reports_among(parts: list[Part], role: str) -> list[Part]:
    """popEye has the words twice: with their measures, and as a bare list, which is then not needed."""
    found = [part for part in parts if role_of(part) == role]
    measured = [part for part in found if part.has("dur") or part.has_prefix("firstrun.")]
    return measured or found


def open_report(source: Source, parts: list[Part], role: str) -> Table:
    """A report, with each row's place in the session."""
    source.refuse_rivals(parts, role)
    head = parts[0].head(NAMES)
    text = [*head.all_parts("reader_id", "text_id", "word"), "ia", "trial"]
    table = source.table([part.read(role, text, None) for part in parts], parts, role, NAMES)
    table.require("text_id", "word_index")
    place = find_column(table.frame, "trialid") or find_column(table.frame, "trialnum")
    if place and not table.has("trial_order"):
        table = table.add("trial_order", whole_numbers(table.frame[place], table.label))
    return table


def with_text_ids(tables: list[Table]) -> list[Table]:
    """The condition is part of a text's id if any item has several."""
    keys_by_table = [_item_and_condition(table) for table in tables]
    needs_condition = False
    if all("cond" in keys for keys in keys_by_table):
        all_keys = pd.concat(keys_by_table, ignore_index=True)
        needs_condition = not constant_within(all_keys["cond"], pd.factorize(all_keys["item"])[0])
    with_ids = []
    for table, keys in zip(tables, keys_by_table, strict=True):
        text_ids = joined_ids(keys, table.label) if needs_condition else keys["item"]
        with_ids.append(table.put("text_id", text_ids, keep_source=True))
    return with_ids


def _item_and_condition(table: Table) -> pd.DataFrame:
    """The condition is left out if the user has named the columns of the texts' ids."""
    keys = pd.DataFrame({"item": ids(table.column("text_id"), table.label)})
    condition = find_column(table.frame, "cond")
    if condition and not table.is_chosen("text_id"):
        keys["cond"] = as_text(table.frame[condition]).fillna("NA")
    return keys


def is_by_area(table: Table) -> bool:
    """Whether a report's positions are those of interest areas, and not of words."""
    return table.parts("word_index") == [find_column(table.frame, "ianum")]
