"""A fitted model."""

from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..rhost import for_caller
from ..tables import provenance
from . import frames, outputs, render
from .bridge import Session
from .methods import methods_paragraph, part

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit:
    """What `lmer` returns. Print it, take its tables, or save it. `to_dict()` holds everything."""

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
        result["features"] = record
        result["simulated"] = bool(part(record, "corpus").get("simulated"))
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
        return for_caller(frames.frame(self._result, "fixed"))

    @property
    def random(self) -> pd.DataFrame:
        """A row for each variance, and for each correlation, between `term` and `with_term`."""
        return for_caller(frames.frame(self._result, "random"))

    @property
    def vif(self) -> pd.DataFrame:
        """Each term's variance inflation factor, generalised where `df` is above 1."""
        return for_caller(frames.frame(self._result, "vif"))

    @property
    def means(self) -> pd.DataFrame:
        """The marginal means that `means=` asked for. `response` undoes a log or a link."""
        return for_caller(frames.frame(self._result, "means"))

    @property
    def pairs(self) -> pd.DataFrame:
        """The pairwise contrasts of those means."""
        return for_caller(frames.frame(self._result, "pairs"))

    def tidy(self) -> pd.DataFrame:
        """Fixed and random effects in one table, as it is saved to CSV."""
        return for_caller(frames.tidy(self._result))

    def residuals(self) -> pd.DataFrame:
        """`fitted` and `residual` (Pearson's, for a generalised model) of the rows fitted, in their order."""
        return for_caller(pd.DataFrame(self._session.ask("residuals"), dtype="float64"))

    def methods(self) -> str:
        """A paragraph for a paper's methods section."""
        return methods_paragraph(self._result)

    def to_dict(self) -> dict[str, Any]:
        """Everything, in plain lists and dictionaries, as `eyetools lmer --json` prints it."""
        return deepcopy(self._result)

    def to_json(self) -> str:
        """`to_dict()` as JSON."""
        return render.as_json(self._result)

    def plot(self, kind: str = "coefficients") -> "Figure":
        """A matplotlib figure of the `coefficients` or the `residuals`."""
        return outputs.draw(self._result, self._session, kind)

    def save(self, *paths: str | Path, residual_plot: str | Path | None = None) -> None:
        """Write each path in the form its extension asks for; a path without one is a folder that gets every form.

        csv, tsv, xlsx, parquet: the tidy table. txt, md, tex, json: all the tables. html: the report. png, svg, pdf:
        the coefficient plot. rds: the lme4 model. R: a script that needs no eyetools, with its data beside it.
        """
        outputs.save(self._result, self._session, paths, residual_plot, self._inputs)

    def __str__(self) -> str:
        return render.as_text(self._result)

    __repr__ = __str__
