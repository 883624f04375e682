"""A fitted model."""

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..io import provenance
from ..record import Record
from ..report import render
from ..report.document import plain
from ..report.methods import model_methods
from . import documents, frames
from .model import FitReply, as_estimates
from .outputs import FitOutputs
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
        reply: FitReply,
        stored_record: dict[str, Any] | None,
        columns: Mapping[str, pd.Series],
        files: Sequence[Path] = (),
        notes: Iterable[str] = (),
    ) -> None:
        """`session` holds the model. `columns` are the values that it was given, and `files` where they came from."""
        self._session = session
        self._files = files
        self._result = {
            **reply.result,
            "versions": provenance() | reply.result["versions"],
            "notes": list(dict.fromkeys([*notes, *reply.result["notes"]])),
            "table": files[0].name if files else None,
            "features": _record_of_model(stored_record, reply.sources, columns),
            "simulated": Record.from_dict(stored_record).simulated,
        }
        estimates = self._estimates = as_estimates(self._result)
        documents.check_names(estimates)
        self._outputs = FitOutputs(estimates, self.to_json, session)

        self.formula = estimates.formula
        self.n_obs = estimates.n_obs
        self.n_dropped = estimates.n_dropped
        self.n_excluded = estimates.n_excluded
        self.log_lik: float = self._result["log_lik"]
        self.aic: float = self._result["aic"]
        self.reml = estimates.reml
        self.singular = estimates.singular
        self.converged = estimates.converged
        self.messages = list(estimates.messages)
        self.notes = list(estimates.notes)
        self.r_squared: dict[str, float | None] = dict(self._result["r_squared"])
        self.comparison: dict[str, Any] | None = deepcopy(self._result.get("comparison"))
        self.held_out: dict[str, Any] | None = deepcopy(self._result.get("held_out"))

    @classmethod
    def from_r(cls, state: Any, record: dict[str, Any] | None = None) -> "Fit":
        """For the R package: `state` is an R environment whose `model` came from `et_lmer()`."""
        session = Session(state)
        reply = FitReply(**session.ask("result"))
        # Only the values of a column that the record knows are checked against it.
        recorded = Record.from_dict(record).columns
        names = [name for name, source in reply.sources.items() if source in recorded]
        columns = {name: pd.Series(session.ask("values", column=name)) for name in names}
        return cls(session, reply, record, columns)

    @property
    def r_state(self) -> Any:
        """The R environment whose `model` is the fitted model."""
        return self._session.state

    @property
    def fixed(self) -> pd.DataFrame:
        """The fixed effects, with 95% intervals. `df` is missing where the test is a z test."""
        return frames.frame(self._estimates, "fixed")

    @property
    def random(self) -> pd.DataFrame:
        """A row for each variance, and for each correlation, between `term` and `with_term`."""
        return frames.frame(self._estimates, "random")

    @property
    def smooths(self) -> pd.DataFrame:
        """Each smooth's effective degrees of freedom, and mgcv's test of it against no effect."""
        return frames.frame(self._estimates, "smooths")

    @property
    def surfaces(self) -> pd.DataFrame:
        """The fitted effect of each smooth of two columns, on a grid, where there are data."""
        return frames.frame(self._estimates, "surfaces")

    @property
    def vif(self) -> pd.DataFrame:
        """Each term's variance inflation factor, generalised where `df` is above 1."""
        return frames.frame(self._estimates, "vif")

    @property
    def means(self) -> pd.DataFrame:
        """The marginal means that `means=` asked for. `response` undoes a log or a link."""
        return frames.frame(self._estimates, "means")

    @property
    def pairs(self) -> pd.DataFrame:
        """The pairwise contrasts of those means."""
        return frames.frame(self._estimates, "pairs")

    @property
    def curves(self) -> pd.DataFrame:
        """The fitted effects of the smooths and of the columns in `curve=`, at evenly spaced values, with 95% bands."""
        return frames.frame(self._estimates, "curves")

    @property
    def curve_tests(self) -> pd.DataFrame:
        """For each column in `curve=`, the test of a curve against a straight line."""
        return frames.frame(self._estimates, "curve_tests")

    def tidy(self) -> pd.DataFrame:
        """Fixed and random effects in one table, as it is saved to CSV."""
        return frames.tidy(self._estimates)

    def residuals(self) -> pd.DataFrame:
        """`fitted` and `residual` (Pearson's, for a generalised or weighted model) of the rows fitted, in order."""
        return self._outputs.residuals()

    def methods(self) -> str:
        """A paragraph for a paper's methods section."""
        return plain(model_methods(self._estimates))

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain lists and dictionaries, as `eyetools lmer --json` prints it."""
        return deepcopy(self._result)

    def to_json(self) -> str:
        """`to_dict()` as JSON."""
        return json.dumps(self._result, indent=2, default=str)

    def plot(self, kind: str = "coefficients") -> "Figure":
        """Draw the model.

        Parameters
        ----------
        kind : {"coefficients", "residuals", "curves", "surfaces"}
            Which figure. The curves are those of the smooths and of `curve=`, and the surfaces those of `te()`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return self._outputs.draw(kind)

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
        self._outputs.save(paths, residual_plot, self._files)

    def __str__(self) -> str:
        return render.as_text(documents.screen_report(self._estimates))

    __repr__ = __str__


def _record_of_model(
    stored: dict[str, Any] | None, sources: Mapping[str, str], columns: Mapping[str, pd.Series]
) -> dict[str, Any] | None:
    """The table's record, with the origins of only the model's columns, checked against their values.

    `sources` gives the table's name for each column. The origins are put under the formula's own spellings.
    """
    if not isinstance(stored, dict):
        return None
    record = Record.from_dict(stored)
    origins = {}
    for name, values in columns.items():
        origin = record.columns.get(sources[name])
        if origin and len(values) > 0:
            origins[name] = origin.checked(values)
    return stored | replace(record, columns=origins).to_dict()
