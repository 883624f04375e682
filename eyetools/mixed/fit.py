"""A fitted model."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..io import provenance
from ..record import Record
from . import frames, outputs, report
from .methods import methods_paragraph, reasons_of
from .session import Session

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit:
    """What `lmer` returns. Print it, take its tables, or save it. `to_dict()` holds everything.

    Attributes
    ----------
    formula : str
        The formula that was fitted, after any simplification.
    n_obs, n_excluded, n_dropped : int
        The rows fitted, those excluded by a condition or trimmed, and those that lacked a variable.
    log_lik, aic : float
        Of the REML fit if `reml`, and otherwise of the ML fit.
    reml, singular, converged : bool
        How the model was fitted, and how that went.
    messages, notes : list of str
        The warnings, which cast doubt on the fit, and the notes, which tell what was done.
    r_squared : dict
        `marginal` and `conditional`, or None where there is none.
    comparison, held_out : dict or None
        The likelihood-ratio test of `against`, and the held-out gain of `folds`.
    """

    def __init__(
        self,
        session: Session,
        record: dict[str, Any] | None = None,
        table: Path | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        self._session = session
        self._inputs = [table.absolute(), Path(f"{table}.json").absolute()] if table else []
        result = self._result = session.ask("result")
        result["versions"] = provenance() | result["versions"]
        result["notes"] = list(dict.fromkeys([*notes, *result["notes"]]))
        result["table"] = table.name if table else None
        result["features"] = _borne_out(record, result.pop("sources"), session)
        result["simulated"] = Record.from_dict(record).simulated
        report.check_labels(result)
        reasons_of(result)
        self.formula: str = result["formula"]
        self.n_obs: int = result["n_obs"]
        self.n_dropped: int = result["n_dropped"]
        self.n_excluded: int = result["n_excluded"]
        self.log_lik: float = result["log_lik"]
        self.aic: float = result["aic"]
        self.reml: bool = result["reml"]
        self.singular: bool = result["singular"]
        self.converged: bool = result["converged"]
        self.messages: list[str] = list(result["messages"])
        self.notes: list[str] = list(result["notes"])
        self.r_squared: dict[str, float | None] = dict(result["r_squared"])
        self.comparison: dict[str, Any] | None = deepcopy(result.get("comparison"))
        self.held_out: dict[str, Any] | None = deepcopy(result.get("held_out"))

    @classmethod
    def from_r(cls, state: Any, record: dict[str, Any] | None = None) -> "Fit":
        """For the R package: `state` is an R environment whose `model` came from `et_lmer()`."""
        return cls(Session(state), record)

    @property
    def r_state(self) -> Any:
        """The R environment whose `model` is the lme4 model."""
        return self._session.state

    @property
    def fixed(self) -> pd.DataFrame:
        """The fixed effects, with 95% intervals. `df` is missing where the test is a z test."""
        return frames.frame(self._result, "fixed")

    @property
    def random(self) -> pd.DataFrame:
        """A row for each variance, and for each correlation, between `term` and `with_term`."""
        return frames.frame(self._result, "random")

    @property
    def vif(self) -> pd.DataFrame:
        """Each term's variance inflation factor, generalised where `df` is above 1."""
        return frames.frame(self._result, "vif")

    @property
    def means(self) -> pd.DataFrame:
        """The marginal means that `means=` asked for. `response` undoes a log or a link."""
        return frames.frame(self._result, "means")

    @property
    def pairs(self) -> pd.DataFrame:
        """The pairwise contrasts of those means."""
        return frames.frame(self._result, "pairs")

    @property
    def curves(self) -> pd.DataFrame:
        """The fitted effects that `curve=` asked for, at evenly spaced values of each column, with 95% bands."""
        return frames.frame(self._result, "curves")

    @property
    def curve_tests(self) -> pd.DataFrame:
        """For each of those columns, the likelihood-ratio test of a curve against a straight line."""
        return frames.frame(self._result, "curve_tests")

    def tidy(self) -> pd.DataFrame:
        """Fixed and random effects in one table, as it is saved to CSV."""
        return frames.tidy(self._result)

    def residuals(self) -> pd.DataFrame:
        """`fitted` and `residual` (Pearson's, for a generalised model) of the rows fitted, in their order."""
        return pd.DataFrame(self._session.ask("residuals"), dtype="float64")

    def methods(self) -> str:
        """A paragraph for a paper's methods section."""
        return methods_paragraph(self._result)

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain lists and dictionaries, as `eyetools lmer --json` prints it."""
        return deepcopy(self._result)

    def to_json(self) -> str:
        """`to_dict()` as JSON."""
        return outputs.as_json(self._result)

    def plot(self, kind: str = "coefficients") -> "Figure":
        """Draw the model.

        Parameters
        ----------
        kind : {"coefficients", "residuals", "curves"}
            Which figure. The curves are those that `curve=` asked for.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return outputs.draw(self._result, self._session, kind)

    def save(self, *paths: str | Path, residual_plot: str | Path | None = None) -> None:
        """Write the results. Either every file is written, or none is changed.

        Parameters
        ----------
        *paths : path
            The extension picks the form. csv, tsv, xlsx, parquet: the tidy table. txt, md, tex, json: all the tables.
            html, docx: the report. png, svg, pdf: the figure. rds: the model, for R. R: a script that needs no
            eyetools, with its data beside it. A path without an extension is a folder that gets every form.
        residual_plot : path, optional
            Where to save the residual plots, as png, svg or pdf.
        """
        outputs.save(self._result, self._session, paths, residual_plot, self._inputs)

    def __str__(self) -> str:
        return outputs.as_text(self._result)

    __repr__ = __str__


def _borne_out(stored: dict[str, Any] | None, sources: Any, session: Session) -> dict[str, Any] | None:
    """The record, with the origins of only those of the model's columns that still hold the values computed.

    `sources` gives the table's name for each column. The origins are put under the formula's own spellings.
    """
    if not isinstance(stored, dict):
        return None
    record = Record.from_dict(stored)
    origins = {name: record.columns[source] for name, source in dict(sources).items() if source in record.columns}
    values = {name: pd.Series(np.frombuffer(session.ask("values", column=name))) for name in origins}
    held = {name: one for name, one in origins.items() if len(values[name]) and one.describes(values[name])}
    return stored | replace(record, columns=held).to_dict()
