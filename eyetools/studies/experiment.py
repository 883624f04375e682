"""`experiment`: from an export or a table of measures to a Results section."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..config import read_config
from ..design import within
from ..io import labels_of, provenance
from ..messages import InputError, collect_notes, note, require_known, spell, whole_number
from ..mixed.chosen import ONLY_SKIPPING, ChosenRows
from ..mixed.describe import cell_means, conditions_of
from ..mixed.labels import Labels
from ..mixed.lmer import select_rows, where_columns
from ..mixed.rules import Reasons, names_of_limits, names_of_loss, names_of_step
from ..mixed.workers import Workers, usable_cores
from ..options import option, options_of, pick, takes_options
from ..paths import user_path
from ..prepare import read_corpus
from ..record import Record
from . import effects
from .effects import Loss, Model, Trimming
from .factorial import FACTORS, Analysis, Layout, factor_names, lay_out, measures_in, predictors_in, typed
from .observations import read_observations
from .plan import Plan, departures, study_file, write_plan
from .results import Results, check_results_folder
from .robustness import check_robustness, cleanings, grid_of, spelt_grid
from .write_up import Findings, write_up

_TABLES = ("effects", "means", "losses", "models", "simplification", "observations")


@takes_options(Analysis, read_corpus)
def experiment(
    source: Any = None,
    factors: Any = FACTORS,
    *,
    output: str | Path | None = option(None, "The folder to write the results into.", "DIR"),
    config: str | Path | None = option(None, "A study.toml to repeat. An option given here overrides it.", "FILE"),
    plan: bool = option(False, "Read no data, and only write the choices to study.toml, as a preregistration."),
    cores: int | None = option(None, "How many models to fit at a time. By default, one a core.", "N", kind=int),
    **options: Any,
) -> Results | str:
    """Analyse a factorial experiment: a mixed model for every measure on every region, and their write-up.

    Parameters
    ----------
    source : path, DataFrame, dict or Corpus
        Anything with fixations that `read_corpus` takes, or a table of measures.

    Returns
    -------
    Results
        Its `tables` include `effects`, `means` and `losses`, which docs/experiments.md defines. With `plan`, the text
        of study.toml instead.

    Examples
    --------
    >>> print(experiment("export/", "freq,plaus", drop_short=80, plan=True))  # doctest: +ELLIPSIS
    # ...
    source = "export/"
    factors = [
        "freq",
        "plaus",
    ]
    drop-short = 80
    ...
    """
    require_known("option", options, options_of(experiment))
    given = {"source": source, "factors": factors, "output": output, "cores": cores, **options}
    given = {name: value for name, value in given.items() if value is not None}
    planned = read_config(config, experiment) if config else {}
    settings = planned | given
    source, output, cores = (settings.pop(name, None) for name in ("source", "output", "cores"))
    factors = factor_names(settings.pop("factors", None))
    earlier = Plan(user_path(config), departures(planned, given, options_of(experiment))) if config else None
    if settings.pop("plan", False) or plan:
        return write_plan(source, factors, settings, output, earlier)
    if source is None:
        raise InputError(
            f"Name the data to analyse. To write study.toml before there are any, add {spell('plan', True)}."
        )
    if earlier and earlier.is_in(output) and given.keys() <= {"output", "cores"}:
        earlier = replace(earlier, repeated=True)
    _check_output(output, earlier.inputs if earlier else [])
    with Workers(usable_cores() if cores is None else whole_number(spell("cores"), cores, 1)) as workers:
        results = analyse(source, factors, settings, workers, output, earlier)
    if output is not None:
        results.save(output)
    return results


def _check_output(output: str | Path | None, inputs: Iterable[Path]) -> None:
    check_results_folder(output, "results", [*(f"{name}.csv" for name in _TABLES), "study.toml"], inputs)


def analyse(
    source: Any,
    factors: list[str],
    settings: dict[str, Any],
    workers: Workers,
    output: str | Path | None = None,
    plan: Plan | None = None,
) -> Results:
    """The whole analysis, in R processes that are running already."""
    reading = pick(read_corpus, settings)
    with collect_notes() as notes:
        data = read_observations(source, factors, Analysis(**pick(Analysis, settings)), reading)
        inputs = [*data.files, *(plan.inputs if plan else [])]
        _check_output(output, inputs)
        table = data.table()
        analysis = replace(data.analysis, where=conditions_of(data.analysis.where, list(table)))
        record = Record.from_dict(table.attrs["eyetools"])
        chosen = _chosen(table, analysis)
        others = workers.ask("random_columns", random=analysis.random)
        layout = lay_out(chosen.rows, factors, analysis, others, data.position, data.texts)
        layout = replace(layout, skipping=chosen.skipping)
        labels = Labels(analysis.named("labels"))
        labels.check(effects.names_to_label(layout), layout.factors | {"region": layout.regions})
        reasons = Reasons.of(analysis.reason, _rules(record, chosen, layout, analysis))

        # Every version of the table goes to R at once. The first is that of the main analysis.
        grid = grid_of(analysis, reading, data.has_fixations) if analysis.robustness else {}
        with collect_notes(quiet=True):
            cleaned = [_chosen(data.table(**one), analysis).rows for one in list(cleanings(grid, reading))[1:]]
        whole = typed([chosen.rows, *cleaned], layout)
        version = np.repeat(range(1 + len(cleaned)), [len(one) for one in (chosen.rows, *cleaned)])
        placed = whole[["region", *layout.factors]].notna().all(axis=1).to_numpy()
        versions = [whole[placed & (version == number)] for number in range(1 + len(cleaned))]
        workers.tell("experiment_table", whole)

        losses = [*data.losses(record, layout.factors), *_where_losses(chosen, analysis.where, layout)]
        if (outside := ~placed[version == 0]).any():
            losses.append(Loss("no_condition", "", "observations", pd.DataFrame(), outside))
        trimming = _trimming(versions[0], layout, analysis)
        models = _main_models(versions[0], layout, analysis, trimming, workers, losses)
        effects.fit_models(models, layout, workers, "Models")
        observations = _observations(versions[0], models, layout)
        tables = {
            "effects": effects.effects_table(models, layout, analysis, workers),
            "tests": effects.tests_table(models, layout, analysis, workers),
            "means": _means(observations, layout, analysis.pooled),
            "losses": effects.loss_table(losses, layout.factors, reasons, workers),
            "models": effects.models_table(models),
            "simplification": effects.steps_table(models),
            "observations": observations,
        }
        robustness = check_robustness(versions, models, grid, trimming, layout, analysis, workers) if grid else None
        versions_used = provenance() | workers.ask("experiment_versions")
    if plan and plan.repeated:
        study = plan.file.read_text(encoding="utf-8")
    else:
        study = study_file(source, list(layout.factors), reading, analysis, _settled(layout, data.per, grid))
    findings = Findings(
        tables=tables,
        models=models,
        layout=layout,
        analysis=analysis,
        record=record,
        n_rows=data.n_rows,
        per=data.per if data.has_fixations else None,
        selections=chosen.selections,
        codes=chosen.codes,
        reasons=reasons,
        within={name: within(versions[0], layout.design, name) for name in layout.factors},
        versions=versions_used,
        robustness=robustness,
        departures=plan.departures if plan else [],
        notes=notes,
        study=study,
    )
    saved = {name: one for name, one in tables.items() if name in _TABLES or len(one)}
    saved |= {"robustness": robustness.table, "robustness_summary": robustness.summary} if robustness else {}
    about = {"study": study, "simulated": record.simulated, "notes": notes, "versions": versions_used}
    about |= {"features": record.to_dict(), "departures": [asdict(one) for one in findings.departures]}
    return Results("results", saved, about, lambda: write_up(findings), inputs)


def _settled(layout: Layout, per: str | None, grid: Mapping[str, list[Any]]) -> dict[str, Any]:
    """The choices that the data settled, for study.toml."""
    design = layout.design
    return {
        "measures": list(layout.measures),
        "transform": layout.measures,
        "contrast": layout.contrasts,
        "reader": design.reader,
        # Naming the column would say that its ids are the items, and not their versions.
        "item": None if design.item_of else design.item or "none",
        "per": per,
        # A comma would part a level in two.
        "levels": {name: some for name, some in layout.factors.items() if not any("," in one for one in some)},
        "vary": spelt_grid(grid),
    }


def _chosen(table: pd.DataFrame, analysis: Analysis) -> ChosenRows:
    measures, predictors = measures_in(table, analysis), predictors_in(table, analysis)
    return ChosenRows(table, measures, predictors, analysis.where, analysis.absent())


def _where_losses(chosen: ChosenRows, where: list[str], layout: Layout) -> list[Loss]:
    """What each condition removed from each cell of the design."""
    conditions = chosen.table[list(layout.factors)].apply(labels_of)
    before, losses = np.ones(len(conditions), dtype=bool), []
    for number, rule in enumerate(where, 1):
        after = select_rows(chosen.table, where[:number], layout.measures)[0].to_numpy()
        names = [*rule.split("&"), *where_columns(list(chosen.table), [rule]), "where"]
        losses.append(Loss("where", rule, "observations", conditions[before], ~after[before], names=names))
        before = after
    return losses


def _rules(record: Record, chosen: ChosenRows, layout: Layout, analysis: Analysis) -> list[list[str]]:
    """The names of each rule by which data are left out."""
    rules = [*map(names_of_step, record.steps), *map(names_of_loss, chosen.selections)]
    rules += [names_of_limits(name, *limits) for name, limits in layout.limits.items()]
    if analysis.trim_sd:
        rules.append(list(effects.TRIM_NAMES))
    return [*rules, ["missing"]]


def _trimming(rows: pd.DataFrame, layout: Layout, analysis: Analysis) -> Trimming | None:
    if not analysis.trim_sd:
        return None
    trimming = Trimming(analysis.trim_sd, tuple(layout.trim_by))
    if trimming.can_act(rows):
        return trimming
    remedy = f" For larger cells, use {spell('trim_by', layout.design.reader)}." if layout.trim_by[1:] else ""
    note(
        f"No cell is large enough for a value to lie {trimming.sds:g} SDs from its mean, so nothing is trimmed.{remedy}"
    )
    return None


def _main_models(
    rows: pd.DataFrame,
    layout: Layout,
    analysis: Analysis,
    trimming: Trimming | None,
    workers: Workers,
    losses: list[Loss],
) -> list[Model]:
    """A model for each region and measure. What each leaves out is added to `losses`."""
    models = []
    for region, measure in product(layout.regions, layout.measures):
        own = rows[rows["region"] == region]
        used, lost = effects.usable_rows(own, measure, layout, trimming, workers)
        models.append(effects.main_model(own, used, region, measure, layout, analysis))
        losses += lost
    return models


def _observations(rows: pd.DataFrame, models: list[Model], layout: Layout) -> pd.DataFrame:
    """The rows analysed, where a measure is missing unless its model had that row."""
    table = rows.drop(columns=ONLY_SKIPPING)
    for measure in layout.measures:
        used = np.concatenate([model.rows for model in models if model.measure == measure])
        table[measure] = table[measure].where(table.index.isin(used))
    return table.reset_index(drop=True)


def _means(observations: pd.DataFrame, layout: Layout, pooled: bool) -> pd.DataFrame:
    """A row for every cell of the design, an empty one too."""
    cells, measures = ["region", *layout.factors], list(layout.measures)
    own, every = (
        cell_means(observations, cells, measures, layout.design.reader, one).astype(dict.fromkeys(cells, "str"))
        for one in (pooled, True)
    )
    keys = ["region", "measure", *layout.factors]
    grid = pd.DataFrame(product(layout.regions, measures, *layout.factors.values()), columns=keys)
    means = grid.merge(own.assign(pooled_mean=every["mean"]), "left", keys)
    return means.fillna({"n": 0, "n_obs": 0}).astype({"n": int, "n_obs": int})
