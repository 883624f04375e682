"""`lmer` and `compare`, and choosing a table's rows as they do. R checks the options, so they pass through as given."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..design import BETWEEN_ITEMS, BETWEEN_READERS, REPEATED
from ..io import as_text, check_output, read_header, read_table
from ..io.ip_hashes import has_hex_digits, hash_columns
from ..measures import KINDS, our_name
from ..messages import InputError, collect_notes, note, require_known, spell
from ..missing import LIMITS, MISSING, Missing
from ..options import DECIMAL, ENCODING, SHEET, option, options_of, takes_options
from ..paths import user_path
from ..record import Record
from .fit import Fit
from .rules import REASON
from .session import Session

Names = str | Sequence[str] | None
_MOST_FORMULAS = 50
WHERE = option(None, "Keep only the rows that meet this condition, in R code: gaze >= 80.", "CONDITION", repeat=True)


@takes_options()
def lmer(
    formula: str,
    data: pd.DataFrame | str | Path,
    *,
    family: str = option("gaussian", "gaussian, binomial, poisson, gamma or inverse.gaussian.", "NAME"),
    link: str | None = option(None, "The family's link, such as log or identity. By default, as in R.", "NAME"),
    reml: bool = option(True, "Fit a linear mixed model by REML rather than by maximum likelihood."),
    where: Names = WHERE,
    trim_sd: float | None = option(
        None, "Leave out outcomes over this many SDs from their reader's mean, on the formula's scale.", "N", kind=float
    ),
    trim_by: Names = option(None, "The columns within which to trim. By default, the reader.", "COLUMNS", repeat=True),
    missing: Any = MISSING,
    limits: Any = LIMITS,
    reason: Any = REASON,
    between_readers: Names = BETWEEN_READERS,
    between_items: Names = BETWEEN_ITEMS,
    repeated: bool = REPEATED,
    factor: Names = option(None, "Take these columns as labels, not numbers.", "COLUMNS", repeat=True),
    levels: Mapping[str, Sequence[str]] | None = option(
        None, "The order of a factor's levels.", "COLUMN=A,B,C", repeat=True
    ),
    contrast: Mapping[str, str] | None = option(
        None,
        "A factor's coding: treatment (the default), sum, half (centred: -0.5, +0.5), successive or helmert.",
        "COLUMN=CODING",
        repeat=True,
    ),
    reference: Mapping[str, str] | None = option(None, "A factor's baseline.", "COLUMN=LEVEL", repeat=True),
    scale: Names = option(None, "Standardise these columns over the rows fitted.", "COLUMNS", repeat=True),
    center: Names = option(None, "Subtract the mean of the rows fitted from these columns.", "COLUMNS", repeat=True),
    against: str | None = option(None, "Test against this smaller formula. Both are fitted by ML.", "F0"),
    folds: int | None = option(None, "Also measure that gain on held-out items, in this many folds.", "K", kind=int),
    fold_by: str | None = option(None, "The column whose values are held out. By default, the item.", "COLUMN"),
    seed: int = option(1, "The seed of the folds and of their permutation test.", "N"),
    means: Names = option(
        None, "Give marginal means and pairwise contrasts, as in cond or cond | group.", "FACTORS", repeat=True
    ),
    adjust: str = option("tukey", "For those contrasts: tukey, holm, bonferroni, sidak, fdr or none.", "NAME"),
    curve: Names = option(
        None, "Draw these predictors' effects, and test each against a line.", "COLUMNS", repeat=True
    ),
    simplify: bool = option(
        False, "Reduce the random effects, correlations first, until the fit converges and is not singular."
    ),
    optimizer: str | None = option(None, "Use only nloptwrap, bobyqa, Nelder_Mead or nlminbwrap.", "NAME"),
    retry: bool = option(True, "Try the other optimizers if a fit is singular or does not converge."),
    labels: Mapping[str, str] | None = option(
        None, "The text to show in tables and figures for a term, a column or a level.", "TERM=TEXT", repeat=True
    ),
    encoding: str | None = ENCODING,
    decimal: str | None = DECIMAL,
    sheet: str | None = SHEET,
) -> Fit:
    """Fit a mixed model with lme4. Without a random term, R's `lm` or `glm` fits the formula.

    Rows that fail a condition are excluded, rows that lack a variable are dropped, and the rest are trimmed. Each loss
    is counted. docs/mixed-models.md defines every number.

    Parameters
    ----------
    formula : str
        An lme4 formula, such as `"log(gaze) ~ surprisal + (1 | reader_id)"`. It may name columns, in any case, and
        common functions.
    data : DataFrame or path
        The table.

    Returns
    -------
    Fit
        The model, which prints as tables and can be saved.
    """
    settings = {name: value for name, value in locals().items() if name not in ("data", "encoding", "decimal", "sheet")}
    if isinstance(formula, pd.DataFrame):
        raise InputError("The formula comes first, and then the data: lmer(formula, data).")
    return _fit(settings, data, encoding=encoding, decimal=decimal, sheet=sheet)


def _fit(settings: dict[str, Any], data: pd.DataFrame | str | Path, **reading: str | None) -> Fit:
    with collect_notes() as notes:
        source, session = Source.of(data, **reading), Session()
        request: dict[str, Any] = {
            "settings": with_missing_read(settings),
            "known": source.names(),
            "label": source.label,
        }
        table = source.read(**session.ask("columns", **request))
        record = source.record()
        session.ask("fit", table, record=_facts(Record.from_dict(record), table), **request)
        fit = Fit(session, record, source.data if isinstance(source.data, Path) else None, notes)
        for text in fit.notes:
            note(text)
    if fit.messages:
        more = f" ({len(fit.messages) - 1} more with the results)" if len(fit.messages) > 1 else ""
        note(f"A warning about {fit.formula}: {fit.messages[0]}{more}")
    return fit


def with_missing_read(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with `missing` and `limits` checked, and in the one form that R takes from Python."""
    given = Missing(settings.get("missing"), settings.get("limits"))
    limits = {name: f"{low:.15g}:{high:.15g}" for name, (low, high) in given.bounds().items()}
    return settings | {"missing": [f"{name}={code:.15g}" for name, code in given.codes()], "limits": limits}


def _facts(record: Record, table: pd.DataFrame) -> dict[str, Any]:
    """What R's warnings go by. A replaced column has no origin, but a rescaled EyeLM score is still in-sample."""
    of_eyelm = {name: origin for name, origin in record.columns.items() if origin.model == "eyelm"}
    origins = record.checked(table).columns | of_eyelm
    return {"columns": {name: asdict(origin) for name, origin in origins.items()}, "models": record.models}


@takes_options(lmer)
def compare(
    formula: str | Sequence[str] | Mapping[str, str],
    against: str,
    data: pd.DataFrame | str | Path,
    *,
    plot: str | Path | None = option(None, "Also draw the held-out gains, as .png, .svg or .pdf.", "FILE"),
    **options: Any,
) -> pd.DataFrame:
    """Test one model or several against a smaller one, all fitted by ML to the rows that all can use.

    Parameters
    ----------
    formula : str, list of str, or dict of str
        The larger formula, or several, which a dict names. Several are compared on the same `folds`, by default 10.
    against : str
        The smaller formula, the baseline.
    data : DataFrame or path
        The table.

    Returns
    -------
    DataFrame
        For one formula, one row: `chisq`, `df`, `p_value`, `delta_log_lik`, `n_obs`, whether either fit is `singular`
        and both `converged`; and with `folds`, `held_out_gain` in nats a row, its standard error and its p value. For
        several, those columns for each `model` `against` the baseline, and then for each pair of models.
    """
    if not isinstance(against, str):
        raise InputError("`against` must be the formula of the smaller model: compare(formula, against, data).")
    require_known("option", options, options_of(lmer))
    several: Any = list(formula.values()) if isinstance(formula, Mapping) else formula
    formulas = list(several) if isinstance(several, list | tuple) else [several]
    if not 1 <= len(formulas) <= _MOST_FORMULAS or not all(isinstance(one, str) for one in formulas):
        raise InputError(f"Give from 1 to {_MOST_FORMULAS} formulas, as text: compare(formula, against, data).")
    if plot is not None:
        from ..style import FIGURE_SUFFIXES

        check_output(plot, suffixes=FIGURE_SUFFIXES)
        if len(formulas) == 1 and options.get("folds") is None:
            raise InputError(f"{spell('plot')} draws held-out gains. Add {spell('folds', 10)}.")
    reading = {name: options.pop(name, None) for name in ("encoding", "decimal", "sheet")}
    names = list(formula) if isinstance(formula, Mapping) else []
    given = {"formula": formulas[0], "rivals": formulas[1:], "models": names, "against": against}
    result = _fit(options | given, data, **reading).to_dict()
    table = pd.DataFrame(result["gains"]).astype({"df": "Int64"}) if formulas[1:] else _one_comparison(result)
    table = table.astype({"chisq": float, "p_value": float})
    facts = {name: result.get(name) for name in ("held_out", "messages", "notes", "versions", "features")}
    table.attrs["eyetools"] = facts | {"against": against}
    if plot is not None:
        from ..style import save_figure
        from .plots import gain_plot

        save_figure(gain_plot(table), plot)
    return table


def _one_comparison(result: dict[str, Any]) -> pd.DataFrame:
    row = result["comparison"] | {"n_obs": result["n_obs"]}
    row |= {"singular": row["singular"] or result["singular"], "converged": row["converged"] and result["converged"]}
    if held_out := result.get("held_out"):
        row |= {f"held_out_{key}": held_out[key] for key in ("gain", "std_error", "p_value")}
    return pd.DataFrame([row])


def rows_where(table: pd.DataFrame, conditions: Names) -> pd.Series:
    """Which rows meet every condition, by the rules of `lmer`'s `where`. Without a condition, R is not started."""
    return select_rows(table, conditions)[0]


def select_rows(
    table: pd.DataFrame,
    conditions: Names,
    outcomes: Iterable[str] = (),
    label: str = "The table",
    keep_skips: bool = True,
    ignored: Iterable[str] = (),
) -> tuple[pd.Series, list[dict[str, Any]]]:
    """`rows_where`, and the `losses` as a fit has them. A condition on one of the `outcomes` counts as trimming.

    Where there are outcomes, a condition on a reading time spares the rows that have none, such as skipped words.
    Without `keep_skips`, it does so only for the sake of another outcome. Tests of the columns `ignored` are left out.
    """
    if not conditions:
        return pd.Series(True, index=table.index), []
    source = Source(table)
    sources = _sources_of(conditions, source.names(), label)
    needed = source.read(list(dict.fromkeys(sources.values())))
    outcomes = list(outcomes)
    spared = [name for name in needed if outcomes and _is_missing_for_skips(needed[name], name in outcomes)]
    spared = [name for name in spared if keep_skips or outcomes != [name]]
    request = {"where": _listed(conditions), "sources": sources, "outcomes": outcomes, "spared": spared}
    reply = Session().ask("where", needed, label=label, ignored=list(ignored), **request)
    for text in reply["notes"]:
        note(text)
    return pd.Series(np.isin(np.arange(1, len(table) + 1), reply["rows"]), index=table.index), reply["losses"]


def _is_missing_for_skips(values: pd.Series, is_outcome: bool) -> bool:
    if name := our_name(values.name):
        return KINDS[name].family in ("time", "position")
    return is_outcome and values.dtype.kind == "f" and values.nunique() > 2


def where_columns(known: Iterable[str], conditions: Names, label: str = "The table") -> list[str]:
    """Those of a table's columns that some conditions name."""
    return list(dict.fromkeys(_sources_of(conditions, known, label).values())) if conditions else []


def _sources_of(conditions: Names, known: Iterable[str], label: str) -> dict[str, str]:
    return dict(Session().ask("where_columns", where=_listed(conditions), known=list(known), label=label))


def _listed(conditions: Names) -> list[str]:
    return [conditions] if isinstance(conditions, str) else list(conditions or ())


@dataclass(frozen=True)
class Source:
    """A table that the user gave, which if it is a file has not been read yet."""

    data: pd.DataFrame | Path
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    @classmethod
    def of(
        cls, data: object, encoding: str | None = None, decimal: str | None = None, sheet: str | None = None
    ) -> Self:
        """Accept a data frame or a path."""
        if isinstance(data, pd.DataFrame):
            for name, value in {"encoding": encoding, "decimal": decimal, "sheet": sheet}.items():
                if value is not None:
                    note(f"{spell(name)} has no effect, since the table is a data frame and not a file.")
            return cls(data)
        if not isinstance(data, str | Path):
            raise InputError(
                f"The data must be a data frame or the name of a table's file, not a {type(data).__name__}. "
                "Make a table with features() first."
            )
        path = user_path(data)
        if path.is_dir():
            raise InputError(
                f"{path} is a folder, not a table. Make a table first: eyetools features {path} -o table.csv"
            )
        return cls(path, encoding, decimal, sheet)

    @property
    def label(self) -> str:
        """How messages name the table."""
        return str(self.data) if isinstance(self.data, Path) else "The table"

    def names(self) -> list[str]:
        """The names of all its columns."""
        if isinstance(self.data, pd.DataFrame):
            return [str(name) for name in self.data.columns]
        # A file with no header at all gets the reader's own explanation.
        return read_header(self.data, self.encoding, self.sheet, self.decimal) or list(self.read(None))

    def read(self, columns: Collection[str] | None, labels: Collection[str] = ()) -> pd.DataFrame:
        """The named columns, or all. Those in `labels` keep their spelling, and hashes of IP addresses are numbered."""
        table = self._read(columns, labels)
        if not has_hex_digits(table):
            return table
        with collect_notes(quiet=True):
            hashed = hash_columns(table if columns is None else self._read(None, labels))
        for name in table.columns.intersection(hashed):
            numbers = pd.Series(pd.factorize(table[name])[0] + 1, table.index)
            table = table.assign(**{name: as_text(numbers).where(table[name].notna())})
            note(f"{self.label}: {name} holds hashes of IP addresses, so its values are numbered in their order.")
        return table

    def _read(self, columns: Collection[str] | None, labels: Collection[str]) -> pd.DataFrame:
        if isinstance(self.data, pd.DataFrame):
            return self.data.rename(columns=str)[self.names() if columns is None else list(columns)]
        keep = None if columns is None else columns.__contains__
        return read_table(self.data, labels, self.encoding, sheet=self.sheet, decimal=self.decimal, keep=keep)

    def record(self) -> dict[str, Any] | None:
        """What `features` recorded about how the table was made."""
        if isinstance(self.data, pd.DataFrame):
            record = self.data.attrs.get("eyetools")
        elif (beside := Path(f"{self.data}.json")).is_file():
            try:
                record = json.loads(beside.read_bytes())
            except ValueError:
                note(f"{beside} is not valid JSON, so the report cannot say how the table was made.")
                return None
        else:
            return None
        return record if isinstance(record, dict) else None


def read_for_r(path: str, reading: Mapping[str, str], labels: list[str] | None = None) -> pd.DataFrame | list[str]:
    """For `et_lmer()`: a file's column names; or, once it knows which are `labels`, the table with its record."""
    source = Source.of(path, **dict(reading))
    if labels is None:
        return source.names()
    table = source.read(None, labels)
    if (record := source.record()) is not None:
        table.attrs["eyetools"] = record | Record.from_dict(record).to_dict()
    return table
