"""The words table, from plain texts, a table of texts or a table of words."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import EDGES, Text, WordLookup
from ..io import as_text, find_column, first_row, ids, limits, make_room, refuse_ip_hashes, whole_numbers
from ..messages import InputError, nearest, note, spell, tell
from .positions import with_positions
from .prose import refuse_other_than_prose
from .source import Part, Source
from .table import Table, use_column

# Signs that labs mark regions with. `|` and `^` are hardly ever prose; the others count only at a word's edge.
_MARKERS = re.compile(r"([|^¦])|^([/\\*#@~_§\[{])|([/\\*#@~_§])[.,;:?!]?$|\w([#*~])\w")
_MISREAD_UTF8 = "[ÃÂ][\x80-\xbf]|â€."


def open_words(source: Source, parts: list[Part], as_prose: bool = False) -> Table:
    """A table of words or texts. Prose becomes a table of texts, a row for each line that is not blank."""
    source.refuse_rivals(parts, "words")
    part = parts[0]
    if not (as_prose or part.is_prose):
        table = source.open(parts, "words")
        return with_positions(table) if is_by_word(table) else table
    texts, label = part.content, str(part.content) if part.name else "The list of texts"
    if part.name:
        content = source.text(part.content)
        texts = content.split("\n")
        refuse_ip_hashes(content, label)
        if not as_prose:
            part.refuse_export()
            refuse_other_than_prose(content, label, source.options.region_marker)
    frame = pd.DataFrame({"text": pd.Series([text for text in texts if text.strip()], dtype="str")})
    if frame.empty:
        raise InputError(f"{label} has no text. Put one sentence or passage on each line.")
    return Table(frame, label)


def is_by_word(table: Table) -> bool:
    """Whether a row is a word, and not a text."""
    return table.has("word") and not ("text" in table.chosen and "word" not in table.chosen)


def shape_words(table: Table, marker: str | None = None) -> tuple[Table, bool]:
    """A table of words or texts with our columns, and whether the source counted its words from 0."""
    if not is_by_word(table) and not table.has("text"):
        table.require(*(ours for ours in ("word", "text") if ours in table.chosen))
        raise InputError(
            f"{table.label} has no column word or text. {nearest('word', table.frame.columns)} Name yours with "
            f"{use_column('word')} or {use_column('text')}, or use {spell('format', 'text')} if each line is a text. "
            f"If it holds fixations, add the texts with {spell('words')}."
        )
    if not is_by_word(table):
        return _split_texts(table, marker), False
    table, from_zero = _number_words(_name_texts(table.put("word", spelled_words(table))))
    return _adopt_optional(table).adopt("line", *EDGES), from_zero


def _adopt_optional(table: Table) -> Table:
    for ours in filter(table.has, ("context", "region", "sentence_index")):
        table = table.put(ours, table.column(ours), keep_source=not table.is_ours(ours))
    return table


def shared_item_condition(table: Table) -> str | None:
    """The column of conditions, if they share an item number, so that each item in each condition is a text."""
    condition = table.condition_column()
    if condition is None or not table.has("text_id") or table.frame[condition].isna().any():
        return None
    keys = pd.DataFrame({"text": table.column("text_id")})
    if is_by_word(table) and table.has("word_index"):
        keys["index"] = table.column("word_index")
    elif is_by_word(table):
        # Without positions, a change of condition within an item might also mark its critical word.
        if (table.frame[condition].groupby(keys["text"], observed=True).nunique() > 1).any():
            joined = use_column("text_id", f"{table.parts('text_id')[0]}+{condition}")
            raise InputError(
                f"{table.label}: {condition} varies within a text, and there is no word_index to tell whether these "
                f"are two texts. Add word_index, or use {joined}."
            )
        return None
    if not keys.duplicated().any() or keys.assign(condition=table.frame[condition]).duplicated().any():
        return None
    tell(f"{table.label}: conditions share an item number, so text_id is the item and its {condition}, joined by _.")
    return condition


def by_condition(table: Table, condition: str | None) -> Table:
    """The table with its texts named by item and condition, if it has both."""
    if condition and table.has("text_id") and (own := find_column(table.frame, condition)):
        return table.choosing("text_id", "+".join([*table.parts("text_id"), own]))
    return table


def split_text(text: str, marker: str | None) -> list[str]:
    """A text's words. A region's marker is no word of its own, and parts the two words that it stands between.

    >>> split_text("The man | saw it|there|.", "|")
    ['The', 'man', '|saw', 'it', '|there|.']
    """
    if marker:
        signs = _signs(marker)
        text = re.sub(rf"(?<!\S)((?:{signs}\s*)+)(?=\S)", lambda run: "".join(run[1].split()), text)
        text = re.sub(rf"(?<=[\w.,;:?!])((?:{signs})+)(?=\w)", r" \1", text)
        text = re.sub(rf"\s+((?:{signs})+)\s*$", r"\1", text)
    return text.split()


def _signs(marker: str) -> str:
    """A marker as a pattern. A pair of brackets is two signs."""
    return f"[{re.escape(marker)}]" if marker in ("[]", "{}", "<>", "()") else f"(?:{re.escape(marker)})"


def _split_texts(table: Table, marker: str | None) -> Table:
    sources, texts = table.parts("text"), as_text(table.column("text")).fillna("")
    split = [split_text(text, marker) for text in texts]
    lengths = np.array([len(words) for words in split])
    if not lengths.any():
        raise InputError(f"{table.label} has no text: its column {texts.name} is empty.")
    if (empty := lengths == 0).any():
        note(f"{table.label}: skipped {empty.sum():,} row(s) without text, the first being row {first_row(empty) + 1}.")
    if any(len(words) == 1 and len(words[0]) > 8 and not Text(tuple(words)).spaced for words in split):
        note(f"{table.label}: only white space separates words. Put spaces between them, or give a table of words.")
    cells = table.frame[sources].apply(as_text).fillna("").to_numpy().ravel() if len(sources) > 1 else ()
    regions = np.repeat(np.resize(sources, len(cells)), [len(cell.split()) for cell in cells]) if len(cells) else ()
    table = _adopt_optional(_name_whole_texts(table.take(~empty)))
    rows = np.repeat(np.arange(len(table.frame)), lengths[~empty])
    table = replace(
        table.drop(sources * (len(sources) == 1)).take(rows), chosen={}, names={"word_index": (), "word": ()}
    )
    table = table.put("word_index", np.arange(len(rows)) - np.searchsorted(rows, rows) + 1)
    table = table.put("word", pd.array([word for words in split for word in words], dtype="str"))
    # A sheet with a column for each part of the sentence has its regions in those columns.
    if len(regions) and not marker and not table.has("region"):
        table = table.add("region", pd.array(regions, dtype="str"))
    return table


def _name_whole_texts(table: Table) -> Table:
    if table.has("text_id"):
        text_ids = ids(table.column("text_id"), table.label)
        if text_ids.is_unique:
            return table.put_ids("text_id", keep_source=True)
        row, name = first_row(text_ids.duplicated()), "+".join(table.parts("text_id"))
        if table.is_ours("text_id") or "text_id" in table.chosen:
            raise InputError(
                f"{table.label}, row {row + 1}: {name} {text_ids.iloc[row]} occurs twice. Give each text its own id, "
                f"or name the columns that tell them apart, as in {use_column('text_id', f'{name}+condition')}."
            )
        tell(f"{table.label}: {name} does not tell the texts apart, so text_id numbers the rows from 1.")
    return table.naming(text_id=()).put("text_id", as_text(pd.Series(range(1, len(table.frame) + 1))))


def spelled_words(table: Table) -> pd.Series:
    """The column of words as text. None may be missing."""
    words = as_text(table.column("word"))
    if words.isna().any():
        raise InputError(
            f"{table.label}, row {first_row(words.isna()) + 1}: the word is missing. R and pandas turn words such as "
            'NA, null and None into missing values: give the file itself, or read it with na.strings = "" '
            "(keep_default_na=False in pandas)."
        )
    return words.str.strip()


def _name_texts(table: Table) -> Table:
    if table.has("text_id"):
        return table.put_ids("text_id", keep_source=True)
    if table.has("text"):
        return table.put("text_id", as_text(pd.Series(pd.factorize(ids(table.column("text"), table.label))[0] + 1)))
    if table.has("word_index") and table.column("word_index").duplicated().any():
        table.require("text_id")
    note(f"{table.label} has no text_id, so its words are one text. Use {use_column('text_id')} if they are not.")
    return table.put("text_id", pd.array(["1"] * len(table.frame), dtype="str"))


def _number_words(table: Table) -> tuple[Table, bool]:
    if not table.has("word_index"):
        positions = table.frame.groupby("text_id", sort=False).cumcount() + 1
        _refuse_joined_versions(table, positions)
        return table.put("word_index", positions), False
    name, positions = table.parts("word_index")[0], whole_numbers(table.column("word_index"), table.label)
    from_zero = bool(positions.min() == 0)
    _check_positions(table, name, positions, first=0 if from_zero else 1)
    if from_zero:
        tell(f"{table.label}: {name} counts from 0; word_index counts from 1, and the source's column is kept.")
    keep_source = from_zero or not table.is_ours("word_index")
    return table.put("word_index", positions + from_zero, keep_source), from_zero


def _refuse_joined_versions(table: Table, positions: pd.Series) -> None:
    """Numbering by rows must not make one text of an item's two versions: apart in the table, or opening alike."""
    frame, text_ids = table.frame, table.frame["text_id"]
    again = (text_ids != text_ids.shift()) & (positions > 1)
    if not again.any():
        opening = frame["word"] + " " + frame["word"].shift(-1)
        repeats = (opening == opening.groupby(text_ids).transform("first")) & (positions > 2)
        for name in frame.columns.difference(["text_id", "word", "region", "sentence_index"]) if repeats.any() else ():
            values = as_text(frame[name]).fillna("")
            changes = (values != values.shift()) & (positions > 1)
            again |= repeats & changes & (changes.groupby(text_ids).cumsum() == 1)
        again &= 2 * again.sum() > text_ids.nunique()
    if again.any():
        row = first_row(again)
        raise InputError(
            f"{table.label}, row {row + 1}: text {text_ids.iloc[row]} seems to start again. If these are two texts, "
            f"name the columns that tell them apart, as in {use_column('text_id', 'item+condition')}; if not, add "
            "word_index."
        )


def _check_positions(table: Table, name: str, positions: pd.Series, first: int) -> None:
    keys = pd.DataFrame({"text_id": table.frame["text_id"], "word_index": positions})
    if (twice := keys.duplicated()).any():
        row = first_row(twice)
        raise InputError(
            f"{table.label}, row {row + 1}: text {keys['text_id'][row]} has {name} {positions[row]} twice. Keep one "
            "row for each word. If these are two texts, name the columns that tell them apart, as in "
            f"{use_column('text_id', 'item+condition')}."
        )
    lookup = WordLookup(keys)
    expected = lookup.positions()[lookup.order] - 1 + first
    if (wrong := positions.to_numpy()[lookup.order] != expected).any():
        place = first_row(wrong)
        row = lookup.order[place]
        raise InputError(
            f"{table.label}, row {row + 1}: text {keys['text_id'][row]} has {name} {positions[row]} where "
            f"{expected[place]} is due. Each text needs all its words, numbered without gaps, since a word's "
            "features depend on those before it. Add the missing words."
        )


def with_marked_regions(table: Table, marker: str | None) -> Table:
    """The words without the marker, and with their `region`, counted from 1 in each text."""
    if marker is None:
        _note_markers(table)
        return table
    if not isinstance(marker, str) or not re.fullmatch(r"(?:[^\w\s]|_)+", marker):
        raise InputError(f"{spell('region_marker')} takes a sign, such as | or ^, and not {marker!r}.")
    lookup, signs = WordLookup(table.frame), _signs(marker)
    words, texts = table.frame["word"].iloc[lookup.order], lookup.text_of_row[lookup.order]
    marks = words.str.count(signs)
    if not marks.any():
        raise InputError(f"{spell('region_marker', marker)}: no text in {table.label} has that sign.")
    before = words.str.extract(rf"^((?:{signs})*)", expand=False).str.count(signs)
    passed = marks.groupby(texts).cumsum() - marks + before
    if len(signs) != len(f"(?:{re.escape(marker)})"):  # between `]` and `[` lies no region
        regions = passed.groupby(texts).rank(method="dense")
    else:  # an empty region keeps its number, so that regions match between conditions
        regions = passed + 1 - passed[marks.groupby(texts).transform("any")].min()
    sizes = regions.groupby(texts).max().clip(lower=1)
    spread = f"{sizes.min():g} to " * bool(sizes.min() < sizes.max()) + f"{sizes.max():g}"
    tell(f"{table.label}: removed the sign {marker}, which parts each text into {spread} region(s).")
    frame = make_room(table.frame, ["region"])
    bare = frame["word"].str.replace(signs, "", regex=True).str.strip()
    frame = frame.assign(word=bare, region=regions.clip(lower=1).astype("int64"))
    return table.with_frame(frame).with_facts(region_marker=marker)


def _note_markers(table: Table) -> None:
    words = table.frame["word"]
    marked = words[words.str.contains(r"[|^¦/\\*#@~_§\[{]")]
    signs = pd.Series([found and found[found.lastindex or 0] for found in map(_MARKERS.search, marked)], marked.index)
    for sign, texts in table.frame["text_id"].loc[marked.index].groupby(signs):
        if sign in "|^¦" or texts.nunique() >= 0.1 * table.frame["text_id"].nunique():
            marker = {"[": "[]", "{": "{}"}.get(sign, sign)
            note(
                f"{table.label}: {len(texts):,} word(s), such as {words[texts.index[0]]!r}, hold the sign {sign}, and "
                f"are scored with it. If it marks regions, {spell('region_marker', marker)} removes it and makes them."
            )


def check_words(words: pd.DataFrame, label: str) -> None:
    """Refuse what no text has, and a context that changes within a text."""

    def where(flags: pd.Series) -> str:
        word = words.iloc[first_row(flags)]
        return f"{label}: word {word['word_index']} of text {word['text_id']} ({word['word'][:30]!r})"

    if (long := words["word"].str.len() > limits.CHARACTERS_IN_WORD).any():
        raise InputError(
            f"{where(long)} is longer than the limit of {limits.CHARACTERS_IN_WORD} characters. "
            "Check that white space separates the words."
        )
    if (late := words["word_index"] > limits.WORDS_IN_TEXT).any():
        raise InputError(
            f"{where(late)} is past the limit of {limits.WORDS_IN_TEXT:,} words in a text. Split the text."
        )
    if (broken := words["word"].str.contains("[\n\t]")).any():
        raise InputError(f"{where(broken)} holds a line break or a tab. Look for an unpaired quote mark in that row.")
    if (joined := words["word"].str.contains(r"[^\W_]_[^\W_]")).any():
        note(f"{where(joined)} has an underscore, and is scored as spelt. If that stands for a space, put one there.")
    if (spoilt := words["word"].str.contains(f"{_MISREAD_UTF8}|\ufffd|[a-z]\\?[a-z]")).any():
        note(f"{where(spoilt)} seems to have lost a letter to a wrong encoding, and is scored as spelt. Correct it.")
    if "context" in words:
        given = as_text(words["context"]).fillna("").str.strip()
        contexts = pd.DataFrame({"text_id": words["text_id"], "context": given})[given != ""].drop_duplicates()
        if (second := contexts["text_id"].duplicated()).any():
            raise InputError(
                f"{label}: text {contexts['text_id'][second].iloc[0]} has more than one context. That column holds "
                "the text before a text's first word; rename it if it means something else."
            )
