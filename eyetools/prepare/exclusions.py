"""Leaving out trials: by a variable's values, by the readers' means, or by a list."""

import operator
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus, trial_keys
from ..formats.source import TableSource
from ..io import numbers
from ..ledger import Step, row_ranges, rows_as_read
from ..messages import InputError, listing, nearest, note, spell, tell
from ..missing import suspected_codes
from .trial_list import list_label, listed_rows
from .variables import comparable_labels, trial_rows, trial_variable

_READER_RULE = re.compile(r"(?P<column>.*?\S)\s*(?P<sign>[<>]=?)\s*(?P<number>-?(?:\d+\.?\d*|\.\d+))\s*(?P<percent>%)?")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class TrialExclusion(NamedTuple):
    """A step for the record, words that follow "trials" in a message, and a flag for each row that it removes."""

    step: Step
    description: str
    flags: np.ndarray


def trial_numbers(corpus: Corpus) -> pd.Series:
    """The number of the trial of each fixation, or row of measures."""
    rows = trial_rows(corpus)
    return rows.groupby(trial_keys(rows), sort=False).ngroup()


def by_values(corpus: Corpus, trials: pd.Series, column: str, values: list[str]) -> TrialExclusion:
    """The trials in which a variable has one of these values."""
    labels = comparable_labels(trial_variable(corpus, trials, column))
    values = comparable_labels(pd.Series(values, dtype="str")).tolist()
    for value in values:
        if not labels.eq(value).any():
            raise InputError(
                f"{spell('exclude')} names {column} = {value}, which no trial has. "
                f"{nearest(value, labels[labels != ''].unique())} Correct it, or leave it out."
            )
    rule = f"{column} = {' or '.join(values)}"
    step = Step("exclude", rule=rule, settings={"column": column, "values": values})
    return TrialExclusion(step, f"with {rule}", labels.isin(values).to_numpy())


def by_reader_means(corpus: Corpus, trials: pd.Series, typed_rule: str) -> TrialExclusion:
    """The readers whose mean over all their trials meets the rule. Fillers count, as they often have questions."""
    parts = _READER_RULE.fullmatch(typed_rule.strip())
    if not parts:
        example = spell("exclude_readers", "accuracy < 0.75")
        raise InputError(f"{typed_rule!r} is not a column, one of < <= > >=, and a number, as in {example}.")
    column, sign, limit = parts["column"], parts["sign"], float(parts["number"])

    starts_trial = ~trials.duplicated()
    labels = comparable_labels(trial_variable(corpus, trials, column))[starts_trial]
    labels = labels.replace({"TRUE": "1", "FALSE": "0"})
    values = numbers(labels.rename(column), f"{spell('exclude_readers')}, among the trials")
    if values.isna().all():
        raise InputError(f"No trial has a value of {column}, so {typed_rule!r} cannot be applied. Name another column.")
    if parts["percent"] and values.max() <= 1:
        limit /= 100
    _refuse_codes(values, column, limit)

    readers = trial_rows(corpus)["reader_id"]
    # Rounded, so that 3 of 4 is not under 0.75.
    means = values.groupby(readers[starts_trial]).mean().round(12)
    excluded = means.index[_COMPARISONS[sign](means, limit)]
    if means.hasnans:
        note(f"Reader(s) {listing(means.index[means.isna()])} have no {column}, and stay.")
    tell(
        f"The readers' mean {column} runs from {means.min():.3g} to {means.max():.3g}, and is {sign} {limit:g} for "
        f"{listing(excluded, 10) or 'none'}."
    )
    rule = f"{column} {sign} {limit:g}"
    settings = {"readers": excluded.tolist(), "column": column, "sign": sign, "limit": limit, "typed": typed_rule}
    step = Step("exclude_readers", rule=rule, settings=settings)
    return TrialExclusion(step, f"of readers with mean {rule}", readers.isin(excluded).to_numpy())


def _refuse_codes(values: pd.Series, column: str, limit: float) -> None:
    """Refuse a number that seems to stand for a trial without a question, such as -1 among 0s and 1s."""
    codes = list(suspected_codes(values))
    looks_like_accuracy = 0 < limit <= 1 and values.max() <= 1 and values.nunique() <= 3
    if looks_like_accuracy and values.min() < 0:
        codes.append(values.min())
    if codes:
        raise InputError(
            f"{column} holds {listing(sorted(values.dropna().unique()))}. If {codes[0]:g} marks a trial without a "
            "question, it would change the readers' means: leave those cells empty."
        )


def by_list(corpus: Corpus, table: TableSource) -> TrialExclusion:
    """The trials that a table lists."""
    label = list_label(table)
    return TrialExclusion(Step("exclude_trials", rule=label), f"listed in {label}", listed_rows(corpus, table))


def without_trials(corpus: Corpus, trials: pd.Series, exclusions: list[TrialExclusion]) -> Corpus:
    """Apply the exclusions in turn, counting each. Texts that then have no reader go too."""
    rows = trial_rows(corpus)
    original_rows = rows_as_read(corpus.record, len(rows))
    kept = np.ones(len(rows), dtype=bool)
    steps = []
    for step, description, flags in exclusions:
        left = kept & ~flags
        if not left.any():
            raise InputError(
                f"No trial is left without those {description}. {spell(step.step)} names what to leave out."
            )
        trials_before = trials[kept].nunique()
        trials_left = trials[left].nunique()
        readers_removed = rows["reader_id"][kept].nunique() - rows["reader_id"][left].nunique()
        report = f"Excluded {trials_before - trials_left:,} of {trials_before:,} trials {description}"
        if readers_removed:
            report += f", and so {readers_removed} reader(s)"
        tell(f"{report}.")
        counted = replace(
            step,
            trials_removed=trials_before - trials_left,
            trials_left=trials_left,
            readers_removed=readers_removed,
            rows=row_ranges(original_rows[kept & flags]),
        )
        steps.append(counted)
        kept = left

    unread_texts = set(rows["text_id"]) - set(rows["text_id"][kept])
    words = corpus.words[~corpus.words["text_id"].isin(unread_texts)].reset_index(drop=True)
    record = corpus.record_with_steps(steps)
    record["excluded"] = _excluded_ids(corpus, kept)
    rows = rows[kept].reset_index(drop=True)
    if corpus.measures is not None:
        return replace(corpus, words=words, measures=rows, record=record)
    return replace(corpus, words=words, fixations=rows, record=record)


def _excluded_ids(corpus: Corpus, kept: np.ndarray) -> dict[str, list]:
    """For the record: the readers and the texts that are gone by now, and the other trials, as reader and text."""
    ids = trial_rows(corpus)[["reader_id", "text_id"]]
    removed = ids[~kept].drop_duplicates()
    reader_stays = removed["reader_id"].isin(ids["reader_id"][kept].unique())
    text_stays = removed["text_id"].isin(ids["text_id"][kept].unique())
    newly_excluded = {
        "readers": removed["reader_id"][~reader_stays].unique().tolist(),
        "texts": removed["text_id"][~text_stays].unique().tolist(),
        "trials": removed[reader_stays & text_stays].to_numpy().tolist(),
    }
    earlier = corpus.record.get("excluded", {})
    return {kind: [*earlier.get(kind, []), *names] for kind, names in newly_excluded.items()}
