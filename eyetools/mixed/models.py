"""`lmer` and `compare`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..notes import collect_notes, note
from ..rhost import for_caller
from .bridge import Session
from .fit import Fit
from .transfer import Source, encode

Names = str | Sequence[str] | None


def lmer(
    formula: str,
    data: pd.DataFrame | str | Path,
    *,
    family: str = "gaussian",
    link: str | None = None,
    reml: bool = True,
    where: Names = None,
    factor: Names = None,
    levels: Mapping[str, Sequence[str]] | None = None,
    contrast: Mapping[str, str] | None = None,
    reference: Mapping[str, str] | None = None,
    scale: Names = None,
    center: Names = None,
    against: str | None = None,
    folds: int | None = None,
    fold_by: str = "text_id",
    seed: int = 1,
    means: Names = None,
    adjust: str = "tukey",
    optimizer: str | None = None,
    retry: bool = True,
    encoding: str | None = None,
) -> Fit:
    """Fit an lme4 formula to a data frame or a table's file. Without a random term, R's `lm` or `glm` fits it.

    Rows that fail a condition in `where` (R code, such as `"nfd >= 80"`) are excluded, then rows that lack a variable
    are dropped; both are counted. `factor` names columns of labels, `levels` orders them, `reference` picks the
    baseline and `contrast` is treatment, sum, half (-0.5 and +0.5), successive or helmert. `scale` and `center` use
    the rows fitted. `against` is a smaller formula: both are then fitted by ML to the same rows, and `folds` adds the
    gain on held-out values of `fold_by`. `means` asks for marginal means and their pairwise contrasts, as in
    `"cond"` or `"cond | group"`. docs/mixed-models.md defines every number.
    """
    settings = {
        **{"formula": formula, "family": family, "link": link, "reml": reml, "optimizer": optimizer, "retry": retry},
        **{"where": where, "factor": factor, "levels": levels, "contrast": contrast, "reference": reference},
        **{"scale": scale, "center": center, "means": means, "adjust": adjust},
        **{"against": against, "folds": folds, "fold_by": fold_by, "seed": seed},
    }
    if isinstance(formula, pd.DataFrame):
        raise InputError("The formula comes first, and then the data: lmer(formula, data).")
    source = Source.of(data, encoding)
    with collect_notes() as notes:
        request: dict[str, Any] = {"settings": settings, "known": source.names(), "label": source.label}
        session = Session()
        needed = session.ask("columns", **request)
        table = source.read(needed["columns"], needed["labels"])
        columns, values = encode(table)
        record = source.record()
        session.ask("fit", values, columns=columns, n_rows=len(table), notes=(record or {}).get("notes"), **request)
        fit = Fit(session, record, source.data if isinstance(source.data, Path) else None, notes)
        for text in fit.notes:
            note(text)
    if fit.messages:
        more = f" ({len(fit.messages) - 1} more with the results)" if len(fit.messages) > 1 else ""
        note(f"A warning about {fit.formula}: {fit.messages[0]}{more}")
    return fit


def compare(formula: str, against: str, data: pd.DataFrame | str | Path, **options: Any) -> pd.DataFrame:
    """Test a model against a smaller one, both fitted by ML to the rows that the two can use.

    Takes the options of `lmer`. Returns one row: `chisq`, `df`, `p_value`, `delta_log_lik`, `n_obs`, whether either
    fit is `singular` and both `converged`, and with `folds`, `held_out_gain` in nats a row, its error and p value.
    """
    if not isinstance(against, str):
        raise InputError("`against` must be the formula of the smaller model: compare(formula, against, data).")
    result = lmer(formula, data, against=against, **options).to_dict()
    row = result["comparison"] | {"n_obs": result["n_obs"]}
    row |= {"singular": row["singular"] or result["singular"], "converged": row["converged"] and result["converged"]}
    if held_out := result.get("held_out"):
        row |= {f"held_out_{key}": held_out[key] for key in ("gain", "std_error", "p_value")}
    return for_caller(pd.DataFrame([row]).astype({"chisq": float, "p_value": float}))
