"""The one way to fit: a `MixedModel` goes to R in one request, and its `Estimates` come back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from ..estimates import Estimates
from ..options import as_keywords
from .options import ModelOptions
from .pool import Pool
from .requests import Refusal, Responder


@dataclass(frozen=True)
class FactorialRoles:
    """The columns of an experiment's model: its factors, moderators and numeric covariates, and its readers and items.

    A model that has these was checked against its data already, and R gives it the tests of a factorial design.
    """

    factors: Sequence[str]
    moderators: Sequence[str]
    covariates: Sequence[str]
    groups: Sequence[str]


@dataclass(frozen=True)
class MixedModel:
    """A formula, and all that says how to fit it.

    Attributes
    ----------
    rivals, names
        Further formulas to test against the same smaller one; and if the user gave any, the names of all of them.
    planned
        For each factor of an experiment that has planned comparisons, the weights that each gives to its levels.
    needs_folds
        Whether a comparison gets folds even if the user gave no number of them.
    start
        That of a similar model of an experiment, from which the search takes fewer steps.
    """

    formula: str
    options: ModelOptions
    factorial: FactorialRoles | None = None
    rivals: Sequence[str] = ()
    names: Sequence[str] = ()
    planned: Mapping[str, Sequence[Sequence[float]]] | None = None
    start: Mapping[str, Any] | None = None
    needs_folds: bool = False

    def settings(self) -> dict[str, Any]:
        """The model as R's `make_plan` takes it."""
        absent = self.options.rows.absent
        return {
            **as_keywords(self.options),
            "formula": self.formula,
            "rivals": self.rivals,
            "models": self.names,
            "planned": self.planned,
            "start": self.start,
            "needs_folds": self.needs_folds,
            "factorial": asdict(self.factorial) if self.factorial else None,
            # Python takes these two in many forms, and R takes them from Python in one.
            "missing": [f"{column}={code:.15g}" for column, code in absent.codes()],
            "limits": {column: f"{low:.15g}:{high:.15g}" for column, (low, high) in absent.bounds().items()},
        }


class FitReply(NamedTuple):
    """R's `result` as JSON has it, and the table's own name for each column of the formula."""

    result: dict[str, Any]
    sources: dict[str, str]


def request_fit(
    r: Responder,
    model: MixedModel,
    table: pd.DataFrame,
    known: Sequence[str] | None = None,
    label: str = "The table",
    origins: Mapping[str, Any] | None = None,
    keep: bool = False,
) -> FitReply:
    """Fit a model.

    `known` are the names of all the table's columns, if only some are given, and `origins` says what made them. With
    `keep`, the fitted model stays in that R.
    """
    known = list(table) if known is None else known
    return FitReply(
        **r.ask("fit", table, settings=model.settings(), known=known, label=label, record=origins, keep=keep)
    )


def request_residuals(r: Responder) -> pd.DataFrame:
    """`fitted` and `residual` for each row of the model that this R was told to keep."""
    return pd.DataFrame(r.ask("residuals"), dtype="float64")


def request_per_row(r: Responder) -> pd.DataFrame:
    """`fold` and the held-out gains of the model that this R was told to keep, indexed by the rows' places from 0."""
    reply = r.ask("per_row")
    return pd.DataFrame(reply["columns"], index=np.array(reply["rows"]) - 1)


def as_estimates(result: Mapping[str, Any]) -> Estimates:
    """R's result, checked and typed."""
    return msgspec.convert(result, Estimates)


class FitTask(NamedTuple):
    """A model, for the `rows` of a table that many models share."""

    model: MixedModel
    table: pd.DataFrame
    rows: np.ndarray


def fit_all(pool: Pool, tasks: Sequence[FitTask], label: str) -> list[Estimates | Refusal]:
    """Fit many models side by side. One that R refuses does not stop the others, and gives its refusal."""
    # Generalised models take longest, and so start first.
    order = sorted(range(len(tasks)), key=lambda place: tasks[place].model.options.family == "gaussian")
    outcomes = dict(zip(order, pool.map(_fit_task, [tasks[place] for place in order], label), strict=True))
    return [outcomes[place] for place in range(len(tasks))]


def _fit_task(r: Responder, task: FitTask) -> Estimates | Refusal:
    try:
        return as_estimates(request_fit(r, task.model, task.table.loc[task.rows]).result)
    except Refusal as refusal:
        return refusal


@dataclass(frozen=True)
class RandomTerms:
    """Random terms as R code, and the `columns` that they name."""

    code: str
    columns: Sequence[str] = ()


def read_random_terms(r: Responder, text: str) -> RandomTerms:
    """The terms that a user typed. Anything but random terms is refused."""
    return msgspec.convert(r.ask("random_terms", text=text), RandomTerms)


def r_versions(r: Responder) -> dict[str, str]:
    """The versions of R, lme4 and lmerTest, for a report that has no fitted model to take them from."""
    return dict(r.ask("versions"))
