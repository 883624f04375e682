"""`lmer` and `compare`: a model of the user's own formula."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from ..io import FIGURE_SUFFIXES, check_output, with_added
from ..messages import InputError, collect_notes, note, spell
from ..options import option, parse_options, takes_options
from ..paths import user_path
from ..record import Record
from ..report.saving import Content, save
from .fit import Fit
from .model import MixedModel, request_fit, request_per_row
from .options import FileOptions, ModelOptions
from .session import Session
from .user_table import TableOrPath, UserTable

_MOST_FORMULAS = 50


@takes_options(ModelOptions, FileOptions)
def lmer(formula: str, data: TableOrPath, **options: Any) -> Fit:
    """Fit a mixed model with lme4. Without a random term R's `lm` or `glm` fits it, and with a smooth mgcv.

    Rows that fail a condition are excluded, rows that lack a variable are dropped, and the rest are trimmed. Each loss
    is counted. docs/mixed-models.md defines every number.

    Parameters
    ----------
    formula : str
        An lme4 formula, such as `"log(gaze) ~ surprisal + (1 | reader_id)"`. It may name columns, in any case, common
        functions, and the smooths `s()`, `te()` and `ti()`.
    data : DataFrame or path
        The table.

    Returns
    -------
    Fit
        The model, which prints as tables and can be saved.
    """
    if isinstance(formula, pd.DataFrame):
        raise InputError("The formula comes first, and then the data: lmer(formula, data).")
    model_options, file_options = parse_options(options, ModelOptions, FileOptions)
    return fit_table(MixedModel(formula, model_options), data, file_options)


def fit_table(model: MixedModel, data: TableOrPath, file_options: FileOptions | None = None) -> Fit:
    """Fit a model to a user's table, and tell the user what there is to know of the fit."""
    with collect_notes() as notes:
        source = UserTable.of(data, file_options)
        session = Session()
        known = source.names()
        # Only R can say which columns a formula names, and a large file is read much faster without the others.
        table = source.read(**session.ask("columns", settings=model.settings(), known=known, label=source.label))
        stored = source.stored_record()
        origins = _origins(Record.from_dict(stored), table)
        reply = request_fit(session, model, table, known, source.label, origins, keep=True)
        columns = {name: table[source_name] for name, source_name in reply.sources.items()}
        fit = Fit(session, reply, stored, columns, source.files, notes)
        for text in fit.notes:
            note(text)
    if fit.messages:
        n_more = len(fit.messages) - 1
        more = f" ({n_more} more with the results)" if n_more else ""
        note(f"A warning about {fit.formula}: {fit.messages[0]}{more}")
    return fit


def _origins(record: Record, table: pd.DataFrame) -> dict[str, Any]:
    """What R's warnings go by. A replaced column has no origin, but a rescaled EyeLM score is still in-sample."""
    of_eyelm = {name: origin for name, origin in record.columns.items() if origin.model == "eyelm"}
    origins = record.checked(table).columns | of_eyelm
    return {"columns": {name: asdict(origin) for name, origin in origins.items()}, "models": record.models}


@takes_options(ModelOptions, FileOptions)
def compare(
    formula: str | Sequence[str] | Mapping[str, str],
    against: str,
    data: TableOrPath,
    *,
    plot: str | Path | None = option(None, "Also draw the held-out gains, as .png, .svg or .pdf.", "FILE"),
    per_row: str | Path | None = option(
        None, "Also write the rows compared, with their fold, and gain_NAME for each model.", "FILE"
    ),
    **options: Any,
) -> pd.DataFrame:
    """Test one model or several against a smaller one, all fitted to the rows that all can use.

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
    model_options, file_options = parse_options({**options, "against": against}, ModelOptions, FileOptions)
    first, *rivals = _formulas(formula)
    with collect_notes(quiet=True):
        source = UserTable.of(data, file_options)
    check_output(plot, source.files, FIGURE_SUFFIXES)
    check_output(per_row, source.files)
    if plot is not None and not rivals and model_options.folds is None and per_row is None:
        raise InputError(f"{spell('plot')} draws held-out gains. Add {spell('folds', 10)}.")

    names = list(formula) if isinstance(formula, Mapping) else []
    model = MixedModel(first, model_options, rivals=rivals, names=names, needs_folds=per_row is not None)
    fit = fit_table(model, data, file_options)
    result = fit.to_dict()
    table = pd.DataFrame(result["gains"]).astype({"df": "Int64"}) if rivals else _comparison_row(result)
    table = table.astype({"chisq": float, "p_value": float})
    record = {name: result.get(name) for name in ("held_out", "messages", "notes", "versions", "features")}
    table.attrs["eyetools"] = {**record, "against": against}
    files: dict[Path, Content] = {}
    if plot is not None:
        from .plots import gain_plot  # it loads matplotlib

        files[user_path(plot)] = gain_plot(table)
    if per_row is not None:
        files[user_path(per_row)] = _rows_compared(model, source, Session(fit.r_state))
    save(files)
    return table


def _rows_compared(model: MixedModel, source: UserTable, session: Session) -> pd.DataFrame:
    """The user's own rows, with every column, and their gains."""
    gains = request_per_row(session)
    with collect_notes(quiet=True):  # they were given when the model's columns were read
        needed = session.ask("columns", settings=model.settings(), known=source.names(), label=source.label)
        rows = source.read(None, needed["labels"]).iloc[gains.index]
    return with_added(rows, gains)


def _formulas(given: str | Sequence[str] | Mapping[str, str]) -> list[str]:
    if isinstance(given, Mapping):
        formulas = list(given.values())
    elif isinstance(given, str) or not isinstance(given, Sequence):
        formulas = [given]
    else:
        formulas = list(given)
    if not 1 <= len(formulas) <= _MOST_FORMULAS or not all(isinstance(formula, str) for formula in formulas):
        raise InputError(f"Give from 1 to {_MOST_FORMULAS} formulas, as text: compare(formula, against, data).")
    return formulas


def _comparison_row(result: Mapping[str, Any]) -> pd.DataFrame:
    row = {**result["comparison"], "n_obs": result["n_obs"]}
    row["singular"] = row["singular"] or result["singular"]
    row["converged"] = row["converged"] and result["converged"]
    if "held_out" in result:
        for name in ("gain", "std_error", "p_value"):
            row[f"held_out_{name}"] = result["held_out"][name]
    return pd.DataFrame([row])
