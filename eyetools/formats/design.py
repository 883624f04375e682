"""An experiment's design laid over a corpus: a sheet of items, the trials to leave out, and regions."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import named_values
from ..corpus import Corpus, constant_within, trial_keys
from ..errors import InputError, listing, nearest
from ..notes import note
from ..tables import as_text, find_column, first_row, look_up, make_room, whole_numbers
from .source import Table

_POSITION = re.compile(r"(?P<column>.*?[^\s+-])??\s*(?P<number>(?:^|[+-])\s*\d+)?")


def with_items(corpus: Corpus, items: Table) -> Corpus:
    """Give each text's words its row of `items`, matched on every column that the two have in common."""
    shared = [name for name in items.frame if _table_with(corpus, name) is not None]
    if not shared:
        raise InputError(
            f"{items.label} has no column that the corpus has too. Give it text_id, or variables such as item and "
            "condition, spelt as in the export."
        )
    keyed = items.frame.assign(**{name: _labels(items.frame[name]) for name in shared})
    if (twice := keyed.duplicated(shared)).any():
        raise InputError(
            f"{items.label}, row {first_row(twice) + 1} has the same {listing(shared)} as an earlier row. "
            "Keep one row for each text, with the columns that tell the versions of an item apart."
        )
    texts = pd.DataFrame({name: _labels(_by_text(corpus, name)) for name in shared})
    unmatched = texts.index[~pd.MultiIndex.from_frame(texts).isin(pd.MultiIndex.from_frame(keyed[shared]))]
    if len(unmatched) == len(texts):
        raise InputError(f"No row of {items.label} has the {listing(shared)} of any text. Spell their values alike.")
    if len(unmatched):
        note(f"{len(unmatched)} of {len(texts)} texts ({listing(unmatched)}) have no row in {items.label}.")
    own = make_room(keyed.set_index(shared), ("context", "region", "sentence_index"))
    found = look_up(corpus.words, look_up(texts, own).rename_axis("text_id"))
    return replace(corpus, words=pd.concat([corpus.words, found], axis="columns"))


def without_trials(corpus: Corpus, exclude: Any) -> Corpus:
    """Remove the trials in which a column has one of some values, and the texts that then have no reader."""
    rules: dict[str, list[str]] = {}
    for name, value in named_values("--exclude", "COLUMN=VALUE, as in --exclude type=filler", exclude):
        rules.setdefault(name, []).extend(part.strip() for part in value.split(","))
    if not rules:
        return corpus
    every = corpus.require_fixations("Excluding trials")
    trials, kept, steps = every.groupby(trial_keys(every), sort=False).ngroup(), np.ones(len(every), dtype=bool), []
    for name, values in rules.items():
        labels = _labels(_by_fixation(corpus, name))
        if not constant_within(labels, trials.to_numpy()):
            raise InputError(f"--exclude {name}: it changes within a trial. Name a variable of trials or of readers.")
        for value in (value for value in values if not labels.eq(value).any()):
            note(f"No trial has {name} = {value}. {nearest(value, labels[labels != ''].unique())}")
        left, rule = kept & ~labels.isin(values).to_numpy(), f"{name} = {' or '.join(values)}"
        if not left.any():
            raise InputError(f"No trial is left without those with {rule}. --exclude names what to leave out.")
        before, after = (trials[rows].nunique() for rows in (kept, left))
        readers = every["reader_id"][kept].nunique() - every["reader_id"][left].nunique()
        gone = f", and so {readers} reader(s)" if readers else ""
        note(f"Excluded {before - after:,} of {before:,} trials with {rule}{gone}.")
        counts = {"trials_removed": before - after, "trials_left": after, "readers_removed": readers}
        steps.append({"step": "exclude", "rule": rule, **counts})
        kept = left
    unread = set(every["text_id"]) - set(every["text_id"][kept])
    return replace(
        corpus,
        words=corpus.words[~corpus.words["text_id"].isin(unread)].reset_index(drop=True),
        fixations=every[kept].reset_index(drop=True),
        record=corpus.record | {"cleaning": [*corpus.record.get("cleaning", []), *steps]},
    )


def with_regions(corpus: Corpus, regions: Any) -> Corpus:
    """Fill the column `region` from spans such as `target`, `5:7` or `end+1:end+2`, both ends included."""
    spans = named_values("--region", "NAME=FIRST:LAST, as in --region critical=start:end", regions)
    if not spans:
        return corpus
    words = make_room(corpus.words, ["region"])
    index, sizes = words["word_index"], words.groupby("text_id")["word_index"].transform("max")
    names = pd.Series(None, index=words.index, dtype="str")
    for name, span in spans:
        start, _, end = span.partition(":")
        first, last = (_positions(corpus, part, f"--region {name}={span}") for part in (start, end or start))
        if (wrong := (first > last) | (first < 1)).any():
            row = first_row(wrong)
            raise InputError(
                f"--region {name}={span} is words {first.iloc[row]:g} to {last.iloc[row]:g} of text "
                f"{words['text_id'].iloc[row]}. Count words from 1, and give the first before the last."
            )
        inside = (first <= index) & (index <= last)
        if (taken := inside & names.notna()).any():
            row = first_row(taken)
            raise InputError(
                f"Word {index.iloc[row]} of text {words['text_id'].iloc[row]} is in both {names.iloc[row]} and {name}. "
                "Regions cannot overlap: make a table for each."
            )
        if not inside.any():
            raise InputError(f"--region {name}={span} holds no word of any text. Check the positions.")
        for odd, fate in ((last > sizes, "end within or before"), (first.isna() | last.isna(), "have no position for")):
            if len(texts := words["text_id"][odd].unique()):
                note(f"{len(texts)} text(s) ({listing(texts, 3)}) {fate} the region {name}.")
        names[inside] = name
    return replace(corpus, words=words.assign(region=names), record=corpus.record | {"regions": dict(spans)})


def _positions(corpus: Corpus, text: str, what: str) -> pd.Series:
    """For each word, the position that `text` names in its text: a number, or a column plus or minus one."""
    parts = _POSITION.fullmatch(text.strip())
    if parts is None or not any(parts.groups()):
        raise InputError(f"{what}: {text!r} is no position. Write a number, a column, or one such as target+1.")
    number = int((parts["number"] or "0").replace(" ", ""))
    if not parts["column"]:
        return pd.Series(float(number), index=corpus.words.index)
    by_text = whole_numbers(_by_text(corpus, parts["column"]), f"{what}, among the texts", missing=True)
    return corpus.words["text_id"].map(by_text.astype("float64")) + number


def _table_with(corpus: Corpus, name: str) -> pd.DataFrame | None:
    tables = (corpus.words, corpus.fixations)
    return next((table for table in tables if table is not None and find_column(table, name)), None)


def _by_text(corpus: Corpus, name: str) -> pd.Series:
    """A column's one value in each text, by `text_id`."""
    if (table := _table_with(corpus, name)) is None:
        known = [one for table in (corpus.words, corpus.fixations) if table is not None for one in table]
        raise InputError(f"The corpus has no column {name}. {nearest(name, dict.fromkeys(known))}")
    values = table[find_column(table, name)]
    if not constant_within(values, pd.factorize(table["text_id"])[0]):
        raise InputError(f"{name} has several values in one text, so it cannot describe the text. Use another column.")
    firsts = ~table["text_id"].duplicated()
    return values[firsts].set_axis(table["text_id"][firsts]).reindex(corpus.words["text_id"].unique())


def _by_fixation(corpus: Corpus, name: str) -> pd.Series:
    fixations = corpus.require_fixations("Excluding trials")
    if column := find_column(fixations, name):
        return fixations[column]
    if corpus.readers is not None and (column := find_column(corpus.readers, name)):
        return look_up(fixations, corpus.readers.set_index("reader_id"))[column]
    return fixations["text_id"].map(_by_text(corpus, name))


def _labels(values: pd.Series) -> pd.Series:
    """Values as they are spelt, with truth values as R spells them and a missing one empty."""
    return as_text(values).fillna("").str.strip().replace({"True": "TRUE", "False": "FALSE"})
