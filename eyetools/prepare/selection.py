"""What an experiment lays over a corpus: a sheet of items, the trials to leave out, and regions."""

import operator
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus, constant_within, trial_keys
from ..io import as_text, find_column, first_row, look_up, make_room, numbers, read_header, read_table, whole_numbers
from ..messages import InputError, listing, named_values, nearest, note, spell, tell
from ..missing import suspected_codes
from ..names import ITEM_NAMES, READER_NAMES, TRIAL_NAMES, named_as
from ..options import option, option_group
from ..paths import user_path
from ..record import Step, row_ranges, rows_as_read

_POSITION = re.compile(r"(?P<column>.*?[^\s+-])??\s*(?P<number>(?:^|[+-])\s*\d+)?")
_LIMIT = re.compile(r"(?P<column>.*?\S)\s*(?P<sign>[<>]=?)\s*(?P<number>-?(?:\d+\.?\d*|\.\d+))\s*(?P<percent>%)?")
_SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@option_group
class Selection:
    """The trials to leave out, and the regions."""

    exclude: Any = option(
        None, "Trials to leave out, as in type=practice,filler or reader_id=s07.", "COLUMN=VALUES", repeat=True
    )
    exclude_readers: Any = option(
        None, "Readers to leave out, by their mean over all their trials, as in accuracy<0.75.", "RULE", repeat=True
    )
    exclude_trials: Any = option(
        None,
        "A table of single trials to leave out, by reader_id and item, text_id or words, as inspect saves.",
        "FILE",
    )
    regions: Any = option(
        None, "A named span of words, as in critical=start:end or spillover=end+1.", "NAME=FIRST:LAST", repeat=True
    )


def apply_selection(corpus: Corpus, selection: Selection) -> Corpus:
    """Leave out trials, and then name the regions."""
    return _with_regions(_without_trials(corpus, selection), selection.regions)


def with_items(corpus: Corpus, items: pd.DataFrame, label: str) -> Corpus:
    """Give each text's words its row of `items`, matched on every column that the two have in common."""
    shared = [name for name in items if _table_with(corpus, name) is not None]
    if not shared:
        raise InputError(
            f"{label} has no column that the corpus has too. Give it text_id, or variables such as item and "
            "condition, spelt as in the export."
        )
    keyed = items.assign(**{name: _labels(items[name]) for name in shared})
    if (twice := keyed.duplicated(shared)).any():
        raise InputError(
            f"{label}, row {first_row(twice) + 1} has the same {listing(shared)} as an earlier row. "
            "Keep one row for each text, with the columns that tell the versions of an item apart."
        )
    texts = pd.DataFrame({name: _labels(_by_text(corpus, name)) for name in shared}).rename_axis(None)
    unmatched = texts.index[~pd.MultiIndex.from_frame(texts).isin(pd.MultiIndex.from_frame(keyed[shared]))]
    if len(unmatched) == len(texts):
        raise InputError(f"No row of {label} has the {listing(shared)} of any text. Spell their values alike.")
    if len(unmatched):
        note(f"{len(unmatched)} of {len(texts)} texts ({listing(unmatched)}) have no row in {label}.")
    own = make_room(keyed.set_index(shared), ("context", "region", "sentence_index"))
    found = look_up(corpus.words, look_up(texts, own).rename_axis("text_id"))
    return replace(corpus, words=pd.concat([corpus.words, found], axis="columns"))


def _without_trials(corpus: Corpus, selection: Selection) -> Corpus:
    """Remove the trials that are excluded, and the texts that then have no reader."""
    rules: dict[str, list[str]] = {}
    form = f"a column and its values, as in {spell('exclude', {'type': 'filler'})}"
    for name, value in named_values(spell("exclude"), form, selection.exclude):
        rules.setdefault(name, []).extend(part.strip() for part in value.split(","))
    limits = (
        [selection.exclude_readers] if isinstance(selection.exclude_readers, str) else selection.exclude_readers or []
    )
    if not rules and not len(limits) and selection.exclude_trials is None:
        return corpus
    every = _readings(corpus)
    trials = every.groupby(trial_keys(every), sort=False).ngroup()
    exclusions = [_with_values(corpus, trials, name, values) for name, values in rules.items()]
    exclusions += [_of_readers(corpus, trials, str(rule)) for rule in limits]
    exclusions += [] if selection.exclude_trials is None else [listed_trials(corpus, selection.exclude_trials)]
    kept, steps, as_read = np.ones(len(every), dtype=bool), [], rows_as_read(corpus.record, len(every))
    for step, which, flags in exclusions:
        left = kept & ~flags
        if not left.any():
            raise InputError(f"No trial is left without those {which}. {spell(step.step)} names what to leave out.")
        before, after = (trials[rows].nunique() for rows in (kept, left))
        readers = every["reader_id"][kept].nunique() - every["reader_id"][left].nunique()
        gone = f", and so {readers} reader(s)" if readers else ""
        tell(f"Excluded {before - after:,} of {before:,} trials {which}{gone}.")
        counts = {"trials_removed": before - after, "trials_left": after, "readers_removed": readers}
        steps.append(replace(step, **counts, rows=row_ranges(as_read[kept & flags])).to_dict())
        kept = left
    unread = set(every["text_id"]) - set(every["text_id"][kept])
    changes: dict[str, Any] = {
        "words": corpus.words[~corpus.words["text_id"].isin(unread)].reset_index(drop=True),
        "fixations" if corpus.measures is None else "measures": every[kept].reset_index(drop=True),
        "record": corpus.record | {"cleaning": [*corpus.record.get("cleaning", []), *steps]},
    }
    changes["record"]["excluded"] = _excluded_ids(corpus, kept)
    if isinstance(selection.exclude_trials, str | Path):
        changes["files"] = (*corpus.files, user_path(selection.exclude_trials))
    return replace(corpus, **changes)


def _excluded_ids(corpus: Corpus, kept: np.ndarray) -> dict[str, list[Any]]:
    """For the record: the readers and the texts that are gone by now, and the other trials, as reader and text."""
    ids = _readings(corpus)[["reader_id", "text_id"]]
    gone = ids[~kept].drop_duplicates()
    reader_stays, text_stays = (gone[name].isin(ids[name][kept].unique()) for name in ids)
    now = {
        "readers": gone["reader_id"][~reader_stays].unique().tolist(),
        "texts": gone["text_id"][~text_stays].unique().tolist(),
        "trials": gone[reader_stays & text_stays].to_numpy().tolist(),
    }
    earlier = corpus.record.get("excluded", {})
    return {kind: [*earlier.get(kind, []), *names] for kind, names in now.items()}


def _excluded_before(corpus: Corpus, listed: pd.DataFrame, reader_column: str) -> np.ndarray:
    """Whether each listed trial is one that the corpus lost to an exclusion, before it was saved or passed on."""
    excluded = corpus.record.get("excluded", {})

    def labels(ids: Iterable[Any]) -> pd.Series:
        return _labels(pd.Series(list(ids), dtype="str"))

    readers = _labels(listed[reader_column])
    found = readers.isin(labels(excluded.get("readers", [])))
    if text_column := find_column(listed, "text_id"):
        texts, trials = _labels(listed[text_column]), excluded.get("trials", [])
        is_reader = readers.isin(labels(_readings(corpus)["reader_id"].unique()))
        found |= is_reader & texts.isin(labels(excluded.get("texts", [])))
        pairs = set(zip(labels(reader for reader, _ in trials), labels(text for _, text in trials), strict=True))
        found |= np.array([pair in pairs for pair in zip(readers, texts, strict=True)], dtype=bool)
    return found.to_numpy()


def _readings(corpus: Corpus) -> pd.DataFrame:
    return corpus.require_fixations("Excluding trials") if corpus.measures is None else corpus.measures


class Exclusion(NamedTuple):
    """A step, the words that describe its trials, and a flag for each row that it removes."""

    step: Step
    which: str
    flags: np.ndarray


def _with_values(corpus: Corpus, trials: pd.Series, name: str, values: list[str]) -> Exclusion:
    labels = _labels(_of_trials(corpus, trials, name))
    values = _labels(pd.Series(values, dtype="str")).tolist()
    for value in values:
        if not labels.eq(value).any():
            raise InputError(
                f"{spell('exclude')} names {name} = {value}, which no trial has. "
                f"{nearest(value, labels[labels != ''].unique())} Correct it, or leave it out."
            )
    rule = f"{name} = {' or '.join(values)}"
    step = Step("exclude", rule=rule, settings={"column": name, "values": values})
    return Exclusion(step, f"with {rule}", labels.isin(values).to_numpy())


def _of_readers(corpus: Corpus, trials: pd.Series, rule: str) -> Exclusion:
    """The readers whose mean over all their trials meets the rule. Fillers count, as they often have questions."""
    if not (parts := _LIMIT.fullmatch(rule.strip())):
        example = spell("exclude_readers", "accuracy < 0.75")
        raise InputError(f"{rule!r} is not a column, one of < <= > >=, and a number, as in {example}.")
    name, sign, limit = parts["column"], parts["sign"], float(parts["number"])
    readers, firsts = _readings(corpus)["reader_id"], ~trials.duplicated()
    labels = _labels(_of_trials(corpus, trials, name))[firsts].replace({"TRUE": "1", "FALSE": "0"})
    values = numbers(labels.rename(name), f"{spell('exclude_readers')}, among the trials")
    if values.isna().all():
        raise InputError(f"No trial has a value of {name}, so {rule!r} cannot be applied. Name another column.")
    if (values.min() < 0 < limit <= 1 and values.max() <= 1 and values.nunique() <= 3) or suspected_codes(values):
        raise InputError(
            f"{name} holds {listing(sorted(values.dropna().unique()))}. If "
            f"{next(iter(suspected_codes(values)), values.min()):g} marks a trial without a question, it would change "
            "the readers' means: leave those cells empty."
        )
    # Rounded, so that 3 of 4 is not under 0.75.
    means = values.groupby(readers[firsts]).mean().round(12)
    limit /= 100 if parts["percent"] and values.max() <= 1 else 1
    out = means.index[_SIGNS[sign](means, limit)]
    if means.hasnans:
        note(f"Reader(s) {listing(means.index[means.isna()])} have no {name}, and stay.")
    tell(
        f"The readers' mean {name} runs from {means.min():.3g} to {means.max():.3g}, and is {sign} {limit:g} for "
        f"{listing(out, 10) or 'none'}."
    )
    settings = {"readers": out.tolist(), "column": name, "sign": sign, "limit": limit, "typed": rule}
    rule = f"{name} {sign} {limit:g}"
    step = Step("exclude_readers", rule=rule, settings=settings)
    return Exclusion(step, f"of readers with mean {rule}", readers.isin(out).to_numpy())


def listed_trials(corpus: Corpus, listed: Any, as_numbered: bool = False) -> Exclusion:
    """The trials that a table names, such as the one that the page of `inspect` saves.

    eyetools numbers texts that have no id, and the numbers change when a reader is added. So the column `words` has the
    last say. Without it, such a number is checked, unless it is to be taken `as_numbered` now.
    A trial that the corpus lacks is an error, unless its record says that it was excluded.
    """
    label = "the table of trials to exclude" if isinstance(listed, pd.DataFrame) else str(listed)
    if not isinstance(listed, pd.DataFrame):
        path = user_path(label)
        listed = read_table(path, read_header(path))
    every = _readings(corpus)
    if "word" in corpus.words:
        every = every.assign(words=every["text_id"].map(wordings(corpus)))
    own = list(dict.fromkeys([*trial_keys(every), *named_as(every, [*ITEM_NAMES, *TRIAL_NAMES, "words"])]))
    keys = {ours: theirs for ours in own if (theirs := find_column(listed, ours))}
    if not (readers := named_as(listed, READER_NAMES)) or not keys.keys() - {"reader_id"}:
        raise InputError(f"{label} must have the columns {listing(trial_keys(every))}. It has {listing(listed, 10)}.")
    keys["reader_id"] = readers[0]
    aborted = corpus.record.get("aborted_trials", {})
    listed = _without_aborted(listed, readers[0], aborted)
    if "words" in keys and corpus.record.get("made_up_text_ids"):
        keys.pop("text_id", None)
    named = pd.MultiIndex.from_arrays([_labels(listed[theirs]) for theirs in keys.values()])
    ours = pd.MultiIndex.from_arrays([_labels(every[name]) for name in keys])
    is_unknown = ~named.isin(ours) & ~_excluded_before(corpus, listed, readers[0])
    if is_unknown.any() and _could_be_aborted(listed[readers[0]][is_unknown], aborted):
        note(f"{label} lists {is_unknown.sum()} trial(s) that the data lack. They are taken to be aborted ones.")
    elif len(unknown := named[is_unknown]):
        raise InputError(
            f"{label} lists {len(unknown)} trial(s) that the data do not have, such as "
            f"{listing(f'{key} {value[:60]}' for key, value in zip(keys, unknown[0], strict=True))}. "
            "Spell the ids as the corpus does (a spreadsheet may have turned 07 into 7), or remove those rows."
        )
    flags = ours.isin(named)
    if (
        keys.keys() == {"reader_id", "text_id"}
        and corpus.record.get("made_up_text_ids") == "numbers"
        and not as_numbered
    ):
        _check_numbers(every, flags, label, bool(aborted))
    return Exclusion(Step("exclude_trials", rule=label), f"listed in {label}", flags)


def _without_aborted(listed: pd.DataFrame, reader_column: str, aborted: dict[str, list[int]]) -> pd.DataFrame:
    """A row for an aborted trial must not remove the later trial in which its text was shown again."""
    trial_column = find_column(listed, "trial_id")
    if not (aborted and trial_column):
        return listed
    gone = {(reader, str(number)) for reader, own in aborted.items() for number in own}
    trials = zip(as_text(listed[reader_column]), as_text(listed[trial_column]), strict=True)
    return listed[np.array([trial not in gone for trial in trials], dtype=bool)]


def _could_be_aborted(readers: pd.Series, aborted: dict[str, list[int]]) -> bool:
    """Whether each of these readers has as many aborted trials as they have rows here."""
    return all(
        count <= len(aborted.get(str(reader), [])) for reader, count in readers.value_counts(dropna=False).items()
    )


def wordings(corpus: Corpus) -> dict[str, str]:
    """Each text's words as a saved exclusion has them, by text_id. The brackets keep a spreadsheet from running one."""
    return {text_id: f"[{' '.join(text.words)}]" for text_id, text in corpus.texts().items()}


def _check_numbers(every: pd.DataFrame, flags: np.ndarray, label: str, any_aborted: bool) -> None:
    """A made-up number is safe only if its reader's own trials would give the text that number too.

    Aborted trials may have had numbers when the list was made.
    """
    firsts = ~every.duplicated(["reader_id", "text_id"])
    trials = every[firsts]
    alone = as_text(trials.groupby("reader_id").cumcount() + 1)
    if (doubtful := ((alone != trials["text_id"]) | any_aborted) & flags[firsts]).any():
        trial = trials[doubtful].iloc[0]
        raise InputError(
            f"{label} names trials only by numbers that eyetools gave the texts, and those change when a reader is "
            f"added. Text {trial['text_id']} of reader {trial['reader_id']} is now {trial['words'][:60]}. Give this "
            "file to inspect, check the marked trials, and save it again: it then names them by their words."
        )


def _with_regions(corpus: Corpus, regions: Any) -> Corpus:
    """Fill the column `region` from spans such as `target`, `5:7` or `end+1:end+2`, both ends included."""
    form = f"a name and a span of words, as in {spell('regions', {'critical': 'start:end'})}"
    spans = named_values(spell("regions"), form, regions)
    if not spans:
        return corpus
    words = make_room(corpus.words, ["region"])
    index, sizes = words["word_index"], words.groupby("text_id")["word_index"].transform("max")
    names = pd.Series(None, index=words.index, dtype="str")
    for name, span in spans:
        start, _, end = span.partition(":")
        given = spell("regions", {name: span})
        first, last = (_positions(corpus, part, given) for part in (start, end or start))
        if (wrong := (first > last) | (first < 1)).any():
            row = first_row(wrong)
            raise InputError(
                f"{given} is words {first.iloc[row]:g} to {last.iloc[row]:g} of text "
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
            raise InputError(f"{given} holds no word of any text. Check the positions.")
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
    tables = (corpus.words, corpus.readings)
    return next((table for table in tables if table is not None and find_column(table, name)), None)


def _by_text(corpus: Corpus, name: str) -> pd.Series:
    """A column's one value in each text, by `text_id`."""
    if (table := _table_with(corpus, name)) is None:
        known = [one for table in (corpus.words, corpus.readings) if table is not None for one in table]
        raise InputError(f"The corpus has no column {name}. {nearest(name, dict.fromkeys(known))}")
    values = table[find_column(table, name)]
    if not constant_within(values, pd.factorize(table["text_id"])[0]):
        raise InputError(
            f"{name} has several values in one text, so it cannot describe the text. Use another column. For a word "
            f"that differs between trials, take {spell('per', 'reader-word')}, and then choose the rows with "
            f"{spell('where', f'word_index == {name}')}."
        )
    firsts = ~table["text_id"].duplicated()
    return values[firsts].set_axis(table["text_id"][firsts]).reindex(corpus.words["text_id"].unique())


def _of_trials(corpus: Corpus, trials: pd.Series, name: str) -> pd.Series:
    values = _by_row(corpus, name)
    if not constant_within(values, trials.to_numpy()):
        raise InputError(
            f"{name} changes within a trial, so it cannot exclude one. Name a variable of trials or readers. To "
            f"leave out single rows of a table of measures, use {spell('where')}."
        )
    return values


def _by_row(corpus: Corpus, name: str) -> pd.Series:
    rows = _readings(corpus)
    if column := find_column(rows, name):
        return rows[column]
    if corpus.readers is not None and (column := find_column(corpus.readers, name)):
        return look_up(rows, corpus.readers.set_index("reader_id"))[column]
    return rows["text_id"].map(_by_text(corpus, name))


def _labels(values: pd.Series) -> pd.Series:
    """Values as they are spelt, with a missing one empty. Item 2.0, as pandas and spreadsheets save it, is item 2."""
    labels = as_text(values).fillna("").str.strip().replace({"True": "TRUE", "False": "FALSE"})
    return labels.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
