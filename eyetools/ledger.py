"""The one account of what an analysis left out: each rule, how much it removed, and the user's reason for it.

The counts in records, in the methods, in losses.csv and in the table of losses all come from these entries of a
`Ledger`:

- a `Step` for what was done to the fixations, trials and readers of a corpus, which its record stores;
- a `MissingCode` for a number that stood for a missing value;
- a `Loss` for rows of a table that a condition, a missing value or trimming removed;
- `Limits` for the values of one measure;
- in an experiment, a `Tally` that counts each of those condition by condition.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .io import fold
from .messages import InputError, listing, spell
from .options import Pairs, option

REASON = option(
    None,
    "Why data were left out, for the methods. RULE is the rule as typed, its column, or its option, as in drop-long.",
    "RULE=TEXT",
    repeat=True,
)
# What the user may call these two rules when giving a reason.
TRIM_NAMES = ("trim_sd", "trim")
MISSING_NAMES = ("missing",)
# An analysis has dozens of steps, and a step can have 100,000 fixations, so p < .05 alone would flag too much.
UNEVEN_P = 0.01
UNEVEN_GAP = 0.01


@dataclass(frozen=True)
class Step:
    """One step that removed or changed rows of the fixations.

    Attributes
    ----------
    step, ms, rule, settings
        Which step it was, with its threshold in ms, its rule, or its other settings.
    rows
        The rows that it removed, as `row_ranges` writes them. They count from 1 in the fixations as first read.
    """

    step: str
    ms: float | None = None
    rule: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    fixations_removed: int | None = None
    fixations_changed: int | None = None
    fixations_left: int | None = None
    trials_removed: int | None = None
    trials_left: int | None = None
    readers_removed: int | None = None
    rows: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The step as it is stored in a corpus's record, under `cleaning`."""
        return {name: value for name, value in asdict(self).items() if value not in (None, {})}


def steps_of(corpus_record: Mapping[str, Any]) -> list[Step]:
    """The steps in a corpus's record. Anyone may have edited it, so an entry that is no step is left out."""
    entries = corpus_record.get("cleaning")
    if not isinstance(entries, list):
        return []
    known = {attribute.name for attribute in fields(Step)}
    steps = []
    for entry in entries:
        if isinstance(entry, Mapping) and "step" in entry:
            step = Step(**{name: value for name, value in entry.items() if name in known})
            steps.append(step if isinstance(step.settings, dict) else replace(step, settings={}))
    return steps


def row_ranges(rows: Iterable[int]) -> str:
    """Row numbers as short text.

    >>> row_ranges([9, 3, 4, 5]), rows_in("3-5,9").tolist()
    ('3-5,9', [3, 4, 5, 9])
    """
    numbers = np.unique(np.fromiter(rows, "int64"))
    if not len(numbers):
        return ""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def rows_in(ranges: str | None) -> np.ndarray:
    """The row numbers that `row_ranges` wrote."""
    runs = [np.empty(0, "int64")]
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges or ""):
        runs.append(np.arange(int(first), int(last or first) + 1))
    return np.concatenate(runs)


def rows_as_read(corpus_record: Mapping[str, Any], n_rows: int) -> np.ndarray:
    """For each of a corpus's `n_rows` fixations, its row from 1 before any step removed some."""
    removed = rows_in(",".join(step.rows or "" for step in steps_of(corpus_record)))
    return np.setdiff1d(np.arange(1, n_rows + len(removed) + 1), removed)[:n_rows]


@dataclass(frozen=True)
class MissingCode:
    """A `value`, such as -999, that was taken as missing `n` times in a column."""

    column: str
    value: float
    n: int

    @classmethod
    def count(cls, values: pd.Series) -> list[Self]:
        """An entry for each different number among those cells of a column that were taken as missing."""
        return [cls(str(values.name), value, n) for value, n in values.value_counts().sort_index().items()]


@dataclass(frozen=True)
class Expression:
    """A condition as R parsed it, or a part of one: a `column`, a `call` with its `arguments`, or else a `value`."""

    column: str | None = None
    call: str | None = None
    arguments: Sequence["Expression"] = ()
    value: bool | int | float | str | None = None

    def columns(self) -> list[str]:
        """Every column that it names."""
        if self.column is not None:
            return [self.column]
        return [name for argument in self.arguments for name in argument.columns()]


@dataclass(frozen=True)
class Loss:
    """One rule that removed `n` rows of a table, `of` those that were left before it.

    Attributes
    ----------
    kind
        `selection` for a condition on a predictor, `missing` for the lack of a value, and `trim` for a condition on the
        outcome or for trimming by SD.
    rule, test
        The condition as R code and as a tree. For `missing`, the rule is the column that had no value.
    sd, by
        For trimming by SD: the limit, and the column or columns within which it applied.
    """

    kind: str
    rule: str | None
    n: int
    of: int
    test: Expression | None = None
    sd: float | None = None
    by: str | Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """What a reason may call it, the most exact name first."""
        if self.kind == "missing":
            return list(MISSING_NAMES)
        if self.sd:
            return list(TRIM_NAMES)
        columns = self.test.columns() if self.test else []
        return [self.rule or "where", *columns, "where", "limits"]


@dataclass(frozen=True)
class Exemption:
    """The `measures` of skipping that kept the rows which failed a condition on one of these `times`."""

    times: Sequence[str]
    measures: Sequence[str]


@dataclass(frozen=True)
class Limits:
    """The lowest and the highest value that a measure may have. Either may be infinite."""

    measure: str
    low: float
    high: float

    @property
    def names(self) -> list[str]:
        """What a reason may call them, the most exact name first."""
        as_typed = ":".join(f"{limit:g}" if math.isfinite(limit) else "" for limit in (self.low, self.high))
        return [f"{self.measure}={as_typed}", self.measure, "limits"]

    @property
    def rule(self) -> str:
        """The values that are left out.

        >>> Limits("gaze", 80, 1200).rule, Limits("gaze", -math.inf, 800).rule
        ('under 80 or over 1200', 'over 800')
        """
        sides = []
        if math.isfinite(self.low):
            sides.append(f"under {self.low:g}")
        if math.isfinite(self.high):
            sides.append(f"over {self.high:g}")
        return " or ".join(sides)


@dataclass(frozen=True, eq=False)
class Tally:
    """One step of an experiment's losses.csv.

    Attributes
    ----------
    unit
        What is counted: trials, fixations or observations.
    conditions, lost
        For each unit that came to this step, its factors as categories, and whether the step removed it.
    region, measure
        Those of the one model that the step applied to, if it did not apply to all.
    names
        What a reason may call it.
    """

    step: str
    rule: str
    unit: str
    conditions: pd.DataFrame
    lost: np.ndarray
    region: str | None = None
    measure: str | None = None
    names: Sequence[str] = ()

    @classmethod
    def together(cls, tallies: Sequence[Self]) -> Self:
        """Steps that followed each other as one, in which each had the units that the one before it left."""
        lost = tallies[0].lost.copy()
        for tally in tallies[1:]:
            lost[~lost] = tally.lost
        return replace(tallies[0], rule="", lost=lost)

    @property
    def n_before(self) -> int:
        """How many units came to this step."""
        return len(self.lost)

    @property
    def n_lost(self) -> int:
        """How many of them it removed."""
        return int(self.lost.sum())

    @cached_property
    def cells(self) -> pd.DataFrame:
        """`n_before` and `n_lost` for each condition. Fillers, and all else that is in no condition, are in no cell."""
        factors = [self.conditions[name] for name in self.conditions]
        if not factors:
            return pd.DataFrame({"n_before": [], "n_lost": []}, dtype=int)
        lost = pd.Series(self.lost, index=self.conditions.index)
        return lost.groupby(factors, observed=True).agg(n_before="size", n_lost="sum").reset_index()

    @cached_property
    def p_value(self) -> float:
        """Pearson's test that the conditions lose the same share. It is NaN if they lost nothing, or everything."""
        from scipy.special import chdtrc  # scipy.stats would add half a second to every experiment

        counts = np.column_stack([self.cells["n_lost"], self.cells["n_before"] - self.cells["n_lost"]])
        if len(counts) < 2 or not counts.sum(axis=0).all():
            return math.nan
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        return float(chdtrc(len(counts) - 1, ((counts - expected) ** 2 / expected).sum()))

    @property
    def is_uneven(self) -> bool:
        """Whether the conditions lost clearly different shares."""
        shares = self.cells["n_lost"] / self.cells["n_before"]
        return bool(self.p_value < UNEVEN_P and shares.max() - shares.min() >= UNEVEN_GAP)


def names_of_step(step: Step) -> list[str]:
    """What a reason may call a step of exclusion or cleaning, the most exact name first."""
    settings = step.settings
    names = [settings.get("typed"), step.rule]
    if "values" in settings:
        values = [",".join(settings["values"]), *settings["values"]]
        names += [f"{settings['column']}={value}" for value in values]
    names.append(settings.get("column"))
    option_name = "merge_short" if step.step == "merge_nearby" else step.step
    if isinstance(step.ms, int | float):
        names.append(f"{option_name}={step.ms:g}")
    names.append(option_name)
    return [str(name) for name in names if name]


@dataclass(frozen=True)
class Ledger:
    """All that was left out, in the order in which a paper tells it. `reasons` are the user's, by rule."""

    steps: Sequence[Step] = ()
    codes: Sequence[MissingCode] = ()
    losses: Sequence[Loss] = ()
    exemption: Exemption | None = None
    limits: Sequence[Limits] = ()
    tallies: Sequence[Tally] = ()
    reasons: Mapping[str, str] = field(default_factory=dict)

    def with_reasons(self, given: Pairs, other_rules: Iterable[Sequence[str]] = ()) -> Self:
        """The ledger with the option `REASON` read. A reason must be for one of its rules, or of `other_rules`.

        >>> ledger = Ledger(steps=[Step("exclude", rule="type = filler")])
        >>> ledger.with_reasons("type=filler=they had no target").reason(["type = filler"])
        'they had no target'
        """
        rules: list[Sequence[str]] = [names_of_step(step) for step in self.steps]
        rules += [loss.names for loss in self.losses]
        rules += [limits.names for limits in self.limits]
        rules += other_rules
        if isinstance(given, Mapping):
            given = [f"{rule}={text}" for rule, text in given.items()]
        entries = [given] if isinstance(given, str) else given or ()
        reasons: dict[str, str] = {}
        for entry in entries:
            reasons |= _read_reason(entry, rules)
        return replace(self, reasons=reasons)

    def reason(self, names: Iterable[str]) -> str:
        """The user's reason for the rule that has these names, or nothing."""
        for name in names:
            if _key(name) in self.reasons:
                return self.reasons[_key(name)]
        return ""

    def tallies_of(self, step: str) -> list[Tally]:
        """The tallies of one kind of step, such as `trim`."""
        return [tally for tally in self.tallies if tally.step == step]

    def table(self, factors: Sequence[str]) -> pd.DataFrame:
        """losses.csv: for each tally, a row of totals with the factors empty, and then a row for each condition."""
        rows = []
        for tally in self.tallies:
            totals = {
                "step": tally.step,
                "rule": tally.rule,
                "unit": tally.unit,
                "region": tally.region,
                "measure": tally.measure,
                "n_before": tally.n_before,
                "n_lost": tally.n_lost,
                "p_value": tally.p_value,
                "uneven": tally.is_uneven,
                "reason": self.reason(tally.names) or None,
            }
            rows.append(totals)
            rows += [{**totals, **cell} for cell in tally.cells.to_dict("records")]
        names = ["step", "rule", "unit", "region", "measure", *factors]
        table = pd.DataFrame(rows, columns=[*names, "n_before", "n_lost", "share", "p_value", "uneven", "reason"])
        table["share"] = table["n_lost"] / table["n_before"].where(table["n_before"] > 0)
        return table.astype(dict.fromkeys([*names, "reason"], "str"))


def _read_reason(entry: str, rules: Sequence[Sequence[str]]) -> dict[str, str]:
    """The text of one RULE=TEXT, under the key of each rule that it is for. Rules may be joined by &."""
    known = {_key(name) for names in rules for name in names}
    # A rule may hold an equals sign too, so the longest rule that fits is meant.
    for sign in reversed(list(re.finditer("=", entry))):
        keys = [_key(part) for part in entry[: sign.start()].split("&")]
        text = entry[sign.end() :].strip()
        # A text such as `4=left` is the rest of a mistyped rule, `subject=4`, and no reason for the rule `subject`.
        is_rest_of_a_rule = re.match(r"[^\s=]*=", text)
        if set(keys) <= known and text and not is_rest_of_a_rule:
            return dict.fromkeys(keys, text.removesuffix("."))
    offered = listing(dict.fromkeys(names[0] for names in rules), 12) or "none"
    raise InputError(
        f"{spell('reason')} takes RULE=TEXT, but {entry[:60]!r} begins with no rule of this analysis. "
        f"Its rules are: {offered}."
    )


def _key(name: str) -> str:
    """A rule's name without what varies in typing it: case, spaces, hyphens and the kind of quotes."""
    return re.sub(r"[-_]", "", fold(name)).replace("'", '"')
