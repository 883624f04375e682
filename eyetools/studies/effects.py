"""An experiment's models: choosing their rows, having R/experiment.R fit them, and tabulating effects and losses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from ..design import RandomTerm, random_terms
from ..missing import missing_with_outcome
from ..mixed.chosen import ONLY_SKIPPING
from ..mixed.labels import Labels
from ..mixed.rules import Reasons, beyond, names_of_limits
from ..mixed.workers import Workers
from .factorial import Analysis, Layout

INTERCEPT = "(Intercept)"
# An analysis has dozens of steps, and a step can have 100,000 fixations, so p < .05 alone would flag too much.
UNEVEN_P, UNEVEN_GAP = 0.01, 0.01
_LOSS_COLUMNS = ("step", "rule", "unit", "region", "measure", "n_before", "n_lost", "share", "p_value", "uneven")
_NUMBERS = ["estimate", "std_error", "df", "statistic", "p_value", "conf_low", "conf_high"]
TRIM_NAMES = ("trim_sd", "trim")
_TESTS = ["statistic", "df", "df_residual", "p_value"]


@dataclass
class Model:
    """One measure on one region.

    Attributes
    ----------
    rows
        The positions of its observations in the table that R holds.
    random, simplify
        The random terms to start from (`maximal`, `intercepts` or code), and whether to reduce them.
    allowed
        The maximal random terms of its rows.
    result, problems
        What R gave, or None, and the sentences that say why it gave less than was asked for.
    """

    region: str
    measure: str
    transform: str
    rows: np.ndarray
    random: str
    simplify: bool
    allowed: list[RandomTerm] = field(default_factory=list)
    result: dict[str, Any] | None = None
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Loss:
    """One step. `conditions` has the factors of every unit that came to it, and `lost` flags those that it removed.

    `names` are those by which the user can give it a reason.
    """

    step: str
    rule: str
    unit: str
    conditions: pd.DataFrame
    lost: np.ndarray
    region: str | None = None
    measure: str | None = None
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Trimming:
    """Leaving out the values over `sds` standard deviations from the mean of their cell of the columns `by`."""

    sds: float
    by: tuple[str, ...]

    def can_act(self, rows: pd.DataFrame) -> bool:
        """Whether any cell is large enough for a value to lie that far out."""
        most = rows.groupby(["region", *self.by]).size().max()
        return bool((most - 1) / most**0.5 > self.sds)


def usable_rows(
    rows: pd.DataFrame, measure: str, layout: Layout, trimming: Trimming | None, workers: Workers
) -> tuple[np.ndarray, list[Loss]]:
    """Of one region's rows, those that a measure's model and means use, and what was left out on the way."""
    region, losses = next(iter(rows["region"]), None), []
    if measure not in layout.skipping:
        rows = rows[~rows[ONLY_SKIPPING]]

    def leave_out(step: str, rule: str, lost: np.ndarray, *names: str) -> None:
        nonlocal rows
        if lost.any() or step in ("missing", "limits", "trim"):
            losses.append(Loss(step, rule, "observations", rows[list(layout.factors)], lost, region, measure, names))
        rows = rows[~lost]

    leave_out("missing", measure, rows[measure].isna().to_numpy(), "missing")
    if measure in layout.limits:
        low, high = layout.limits[measure]
        outside = ~rows[measure].between(low, high).to_numpy()
        leave_out("limits", beyond(low, high), outside, *names_of_limits(measure, low, high))
    leave_out("not_positive", f"{measure} <= 0", (rows[measure] <= 0).to_numpy() & (layout.measures[measure] == "log"))
    for name in (*layout.design.groups.values(), *layout.covariates, *layout.moderators, *layout.others):
        leave_out("missing_covariate", name, rows[name].isna().to_numpy())
    if trimming and layout.measures[measure] != "binomial" and len(rows):
        task = {"rows": rows.index.to_numpy(), "measure": measure, "by": trimming.by, "sds": trimming.sds}
        far = workers.ask("experiment_outliers", transform=layout.measures[measure], **task)
        leave_out("trim", f"{trimming.sds:g} SD", np.array(far), *TRIM_NAMES)
    return rows.index.to_numpy(), losses


def main_model(
    rows: pd.DataFrame, used: np.ndarray, region: str, measure: str, layout: Layout, analysis: Analysis
) -> Model:
    """The model of one measure, before it is fitted. Of the region's `rows`, it has those that are `used`."""
    model = Model(region, measure, layout.measures[measure], used, analysis.random, analysis.simplify)
    if not len(used):
        model.problems = [f"No row has a usable value of {measure}."]
    for name in (*layout.covariates, *layout.moderators):
        if missing_with_outcome(rows[name], rows[measure]):
            model.problems = [f"Whether {name} has a value depends on {measure}, so it cannot be a predictor of it."]
    if not model.problems:
        model.allowed = random_terms(rows.loc[used], layout.design, layout.terms, list(layout.factors))
    return model


def fit_models(models: Iterable[Model], layout: Layout, workers: Workers, label: str) -> None:
    """Fill in the result and the problems of each model that has no problem yet."""
    design = {name: getattr(layout, name) for name in ("terms", "contrasts", "covariates", "others")}
    design |= {"groups": layout.design.groups, "factors": list(layout.factors), "moderators": list(layout.moderators)}
    models = [model for model in models if len(model.rows) and not model.problems]
    models.sort(key=lambda model: model.transform != "binomial")  # those take longest
    names = ("measure", "transform", "rows", "random", "simplify")
    tasks = [
        design | {name: getattr(model, name) for name in names} | {"allowed": [asdict(one) for one in model.allowed]}
        for model in models
    ]
    for model, reply in zip(models, workers.map("experiment_model", tasks, label), strict=True):
        model.result, model.problems = reply["result"], reply["problems"]


def effects_of(model: Model, layout: Layout, labels: Labels) -> list[dict[str, Any]]:
    """A row for each coefficient. One of an `effect` with several contrasts also has that effect's `overall_p`."""
    if (result := model.result) is None:
        return []
    health = {name: result[name] for name in ("n_obs", "singular", "converged", "formula")}
    overall = {":".join(test["parts"]): test["p_value"] for test in result["tests"]}
    rows = []
    for row in result["fixed"]:
        effect = ":".join(column for column, _ in row["parts"])
        term, label = _names(_parts(row, result), layout, labels)
        named: dict[str, Any] = {"region": model.region, "measure": model.measure, "term": term, "label": label}
        named |= {"effect": effect, "overall_p": overall.get(effect)}
        rows.append(named | {name: row[name] for name in _NUMBERS} | health | {"note": " ".join(model.problems)})
    return rows


def effects_table(models: Sequence[Model], layout: Layout, analysis: Analysis, workers: Workers) -> pd.DataFrame:
    """Every model's coefficients, with their corrected p values."""
    labels = Labels(analysis.named("labels"))
    first = ["region", "measure", "term", "estimate", "std_error", "statistic", "p_value", "p_adjusted", "n_obs"]
    columns = [*first, "singular", "converged", "formula", "label", "df", "conf_low", "conf_high", "note"]
    columns += ["effect", "overall_p"]
    table = pd.DataFrame([row for model in models for row in effects_of(model, layout, labels)], columns=columns)
    table = with_adjusted(table.astype(dict.fromkeys(_NUMBERS, float)), layout, analysis, workers)
    return table.drop(columns=["effect", "overall_p"])


def tests_table(models: Sequence[Model], layout: Layout, analysis: Analysis, workers: Workers) -> pd.DataFrame:
    """The tests of whole terms, for those that have several coefficients."""
    rows = [
        {"region": model.region, "measure": model.measure, "term": ":".join(test["parts"])} | test
        for model in models
        for test in (model.result or {}).get("tests", ())
    ]
    table = pd.DataFrame(rows, columns=["region", "measure", "term", *_TESTS]).astype(dict.fromkeys(_TESTS, float))
    labels = Labels(analysis.named("labels"))
    named = [labels.given.get(row["term"]) or " × ".join(map(labels.column, row["parts"])) for row in rows]
    table = with_adjusted(table.assign(effect=table["term"], overall_p=np.nan), layout, analysis, workers)
    return table.drop(columns=["effect", "overall_p"]).assign(label=named)


def with_adjusted(
    table: pd.DataFrame, layout: Layout, analysis: Analysis, workers: Workers, within: Sequence[str] = ()
) -> pd.DataFrame:
    """Add `p_adjusted`, the `n_tests` that it is corrected for, and whether the region is `exploratory`.

    An intercept tests no hypothesis, and gets no p value.
    """
    exploratory = np.array([layout.is_exploratory(region) for region in table["region"]], dtype=bool)
    table = table.assign(p_adjusted=np.nan, n_tests=0, exploratory=exploratory)
    if table.empty:
        return table
    over_all = analysis.adjust_over == "all"
    families = table.groupby([*within, *(["effect", "exploratory"] if over_all else ["term", "region"])]).ngroup()

    def adjusted(p_values: pd.Series) -> pd.Series:
        tested = pd.DataFrame({"p_value": p_values.astype(float), "family": families})
        return pd.Series(workers.ask("experiment_adjust", tested, method=analysis.adjust), table.index, float)

    p_values = table["p_value"].mask(table["term"] == INTERCEPT)
    table["p_adjusted"] = adjusted(p_values)
    if analysis.adjust == "none":
        return table.assign(n_tests=p_values.notna().astype(int))
    if over_all and table["overall_p"].notna().any():
        # A contrast counts only if its effect does as a whole, or the effect would have two chances to be found.
        effects = table.groupby([*within, "region", "measure", "effect"]).ngroup()
        overall = adjusted(table["overall_p"].mask(effects.duplicated())).groupby(effects).transform("first")
        table["p_adjusted"] = table["p_adjusted"].mask(overall > table["p_adjusted"], overall)
    return table.assign(n_tests=p_values.groupby(families).transform("count"))


def models_table(models: Sequence[Model]) -> pd.DataFrame:
    """A row for every model that was asked for, fitted or not."""
    rows = []
    for model in models:
        result = model.result or {}
        rows.append(
            {"region": model.region, "measure": model.measure, "transform": model.transform}
            | {"fitted": bool(result), "n_obs": len(model.rows)}
            | {name: result.get(name) for name in ("singular", "converged", "optimizer", "formula")}
            | {"start": result.get("simplification", {}).get("start"), "note": " ".join(model.problems)}
            | {"messages": " | ".join(result.get("messages", ()))}
        )
    texts = dict.fromkeys(("optimizer", "formula", "start"), "str")
    return pd.DataFrame(rows).astype(texts | {"singular": "boolean", "converged": "boolean"})


def steps_table(models: Sequence[Model]) -> pd.DataFrame:
    """A row for each step that reduced a model's random terms, with the formula after it."""
    rows = [
        {"region": model.region, "measure": model.measure, "step": number} | step
        for model in models
        if model.result
        for number, step in enumerate(model.result["simplification"]["steps"], 1)
    ]
    return pd.DataFrame(rows, columns=["region", "measure", "step", "removed", "group", "because", "formula"])


def loss_table(
    losses: Sequence[Loss], factors: Mapping[str, list[str]], reasons: Reasons, workers: Workers
) -> pd.DataFrame:
    """For each step, a row of totals with the factors empty, and then a row for each condition that is analysed."""
    totals = pd.DataFrame(
        [(*(getattr(loss, name) for name in _LOSS_COLUMNS[:5]), len(loss.lost), loss.lost.sum()) for loss in losses],
        columns=_LOSS_COLUMNS[:7],
    )
    parts = {number: cells for number, loss in enumerate(losses) if len(cells := _by_condition(loss, factors))}
    totals["p_value"], totals["uneven"] = np.nan, False
    totals["reason"] = [reasons.of_rule(loss.names) or None for loss in losses]
    if parts:
        cells = pd.concat(parts).droplevel(1)
        counts = cells[["n_before", "n_lost"]].assign(step=cells.index)
        totals.loc[list(parts), "p_value"] = np.array(workers.ask("experiment_uneven", counts), dtype=float)
        shares = (cells["n_lost"] / cells["n_before"]).groupby(level=0)
        gaps = (shares.max() - shares.min()).reindex(totals.index)
        totals["uneven"] = (totals["p_value"] < UNEVEN_P) & (gaps >= UNEVEN_GAP)
        totals = pd.concat([totals, cells.join(totals.drop(columns=["n_before", "n_lost"]))]).sort_index(kind="stable")
    table = totals.assign(share=totals["n_lost"] / totals["n_before"].where(totals["n_before"] > 0))
    table = table.reindex(columns=[*_LOSS_COLUMNS[:5], *factors, *_LOSS_COLUMNS[5:], "reason"]).reset_index(drop=True)
    return table.astype(
        dict.fromkeys([*_LOSS_COLUMNS[:5], *factors, "reason"], "str") | {"n_before": int, "n_lost": int}
    )


def _by_condition(loss: Loss, factors: Mapping[str, list[str]]) -> pd.DataFrame:
    """Fillers, and whatever else is in no condition, count only in the totals."""
    keys = [
        values.astype("category").cat.set_categories(factors[str(name)]) for name, values in loss.conditions.items()
    ]
    if not keys:
        return pd.DataFrame()
    lost = pd.Series(loss.lost, index=loss.conditions.index)
    return lost.groupby(keys, observed=True).agg(n_before="size", n_lost="sum").reset_index()


# One factor or covariate of a coefficient: its column, the number of its contrast, and the levels that its model had.
Part = tuple[str, int, list[str]]


def _parts(row: Mapping[str, Any], result: Mapping[str, Any]) -> list[Part]:
    return [(column, number, (result["levels"] or {}).get(column, [])) for column, number in row["parts"]]


def terms_of(model: Model, layout: Layout) -> dict[str, list[Part]]:
    """The parts of each of a model's coefficients, by its term."""
    every = [_parts(row, model.result or {}) for row in (model.result or {}).get("fixed", ())]
    return {_names(parts, layout, Labels())[0]: parts for parts in every}


def compared(part: Part, layout: Layout) -> tuple[str, str] | None:
    """The two levels whose difference a contrast estimates, if it is such a difference."""
    column, number, levels = part
    if not levels or (scheme := layout.contrasts[column]) in ("sum", "helmert"):
        return None
    return levels[number], levels[number - 1 if scheme == "successive" else 0]


def names_to_label(layout: Layout) -> list[str]:
    """The columns and terms that a user can give a label."""
    choices = [[name, *(name + level for level in levels if levels[2:])] for name, levels in layout.factors.items()]
    choices += [[name] for name in layout.moderators]
    crossed = (some for size in range(len(choices)) for some in combinations(choices, size + 1))
    terms = [":".join(parts) for some in crossed for parts in product(*some)]
    return [*layout.measures, *layout.covariates, *layout.design.groups.values(), *terms, INTERCEPT]


def _names(parts: list[Part], layout: Layout, labels: Labels) -> tuple[str, str]:
    """A coefficient's term and its readable label. A factor of two levels gives a term its bare name."""
    terms, texts = [], []
    for column, number, levels in parts:
        term, text = column, labels.column(column)
        if levels:
            shown, scheme = [labels.level(column, level) for level in levels], layout.contrasts[column]
            own, other = (number - 1, "mean") if scheme == "sum" else (number, shown[0])
            other = {"successive": shown[number - 1], "helmert": f"mean of {', '.join(shown[:number])}"}.get(
                scheme, other
            )
            several = len(layout.levels[column]) > 2
            term += levels[own] * several
            text += f" ({shown[own]} {'vs.' if scheme == 'helmert' else '−'} {other})" * (several or len(parts) == 1)
        terms.append(term)
        texts.append(text)
    term = ":".join(terms) or INTERCEPT
    # A factor's own label is only part of its coefficient's.
    given = labels.given.get(term) if term not in layout.levels else None
    return term, given or " × ".join(texts) or "intercept"
