"""`experiment`: from an export or a table of measures to a Results section."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..config import config_text, read_config
from ..io import provenance, replacing_folder
from ..messages import InputError, collect_notes, name_list, note, require_known, spell, whole_number
from ..mixed.describe import cell_means, conditions_of
from ..mixed.labels import Labels
from ..mixed.lmer import select_rows
from ..mixed.workers import Workers, usable_cores
from ..options import option, options_of, pick, takes_options
from ..prepare import read_corpus
from ..prepare.cleaning import Cleaning
from ..record import Record
from ..version import __version__
from . import effects
from .effects import Loss, Model
from .factorial import FACTORS, USUAL_MEASURES, Analysis, Layout, factor_names, labels_of, lay_out, typed
from .observations import read_observations
from .results import Results
from .robustness import check_robustness, cleanings, grid_of, spelt
from .study import check_folder
from .write_up import Findings, write_up

_TABLES = ("effects", "means", "losses", "models", "simplification", "observations")
_SOMETIMES = ("tests.csv", "losses.tex", "models.tex", "random.tex", "tests.tex")
_OF_ROBUSTNESS = tuple(f"robustness{end}" for end in (".csv", "_summary.csv", ".png", ".pdf", "_all.pdf"))
_IN_MEMORY = "(a table in memory: name its file here)"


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
    settings = read_config(config, experiment) if config else {}
    settings |= {name: value for name, value in given.items() if value is not None}
    source, output, cores = (settings.pop(name, None) for name in ("source", "output", "cores"))
    factors = factor_names(settings.pop("factors", None))
    if settings.pop("plan", False) or plan:
        return _plan(source, factors, settings, output)
    if source is None:
        raise InputError(
            f"Name the data to analyse. To write study.toml before there are any, add {spell('plan', True)}."
        )
    check_folder(output, (), ())
    with Workers(usable_cores() if cores is None else whole_number(spell("cores"), cores, 1)) as workers:
        results = analyse(source, factors, settings, workers, output)
    if output is not None:
        results.save(output)
    return results


def _plan(source: Any, factors: list[str], settings: dict[str, Any], output: str | Path | None) -> str:
    analysis, reading = Analysis(**pick(Analysis, settings)), pick(read_corpus, settings)
    Cleaning(**pick(Cleaning, reading))
    measures = name_list(analysis.measures) or list(USUAL_MEASURES)
    analysis = replace(analysis, where=conditions_of(analysis.where, [*factors, *measures, "region", "item"]))
    transforms = {name: USUAL_MEASURES[name] for name in measures if name in USUAL_MEASURES}
    settled = {
        "measures": measures,
        "transform": transforms | analysis.named("transform"),
        "contrast": dict.fromkeys(factors, "half") | analysis.named("contrast"),
        "vary": _spelt_grid(grid_of(analysis, reading)) if analysis.robustness else None,
    }
    text = _study_file(source, factors, reading, analysis, settled)
    if output is not None:
        with replacing_folder(output) as folder:
            (folder / "study.toml").write_text(text, encoding="utf-8")
    return text


def _study_file(
    source: Any, factors: list[str], reading: dict[str, Any], analysis: Analysis, settled: dict[str, Any]
) -> str:
    """Every choice, with the defaults and the guesses spelt out, so that a later version makes the same ones."""
    choices = (
        asdict(analysis) | settled | {"labels": analysis.named("labels"), "covariates": name_list(analysis.covariates)}
    )
    choices = {name: value for name, value in choices.items() if value not in ([], {}, ())}
    choices["lm"] = analysis.lm if analysis.covariates else None
    arguments = {"source": source, "factors": factors} | reading | choices
    for name in ("source", "words", "reader_table", "item_table", "exclude_trials"):
        if not isinstance(arguments.get(name), str | Path | None):
            arguments[name] = _IN_MEMORY
    return (
        f"# Written by eyetools {__version__}. Run it with: eyetools analyze experiment --config study.toml -o DIR\n"
        "# An option that is not named here is off. Paths start at the working folder.\n" + config_text(arguments)
    )


def _spelt_grid(grid: Mapping[str, list[Any]]) -> dict[str, list[str]]:
    return {name: [spelt(value) for value in values] for name, values in grid.items()}


def analyse(
    source: Any, factors: list[str], settings: dict[str, Any], workers: Workers, output: str | Path | None = None
) -> Results:
    """The whole analysis, in R processes that are running already."""
    reading = pick(read_corpus, settings)
    with collect_notes() as notes:
        data = read_observations(source, Analysis(**pick(Analysis, settings)), reading)
        check_folder(output, _TABLES, data.files)
        table = data.table()
        analysis = replace(data.analysis, where=conditions_of(data.analysis.where, list(table)))
        record = Record.from_dict(table.attrs["eyetools"])
        grid = grid_of(analysis, reading, data.has_fixations) if analysis.robustness else {}
        # The rows that are left before any condition, and after each.
        stages = [select_rows(table, analysis.where[:n])[0].to_numpy() for n in range(len(analysis.where) + 1)]
        kept = stages[-1]
        layout = lay_out(table, kept, factors, analysis, workers.ask("random_columns", random=analysis.random))
        labels = Labels(analysis.named("labels"))
        labels.check(effects.names_to_label(layout), layout.factors | {"region": layout.regions})

        # Every version of the table goes to R at once. The first is that of the main analysis.
        with collect_notes(quiet=True):
            others = (data.table(**cleaning) for cleaning in list(cleanings(grid, reading))[1:])
            chosen = [table[kept], *(one[select_rows(one, analysis.where)[0]] for one in others)]
        whole = typed(chosen, layout)
        version = np.repeat(range(len(chosen)), [len(one) for one in chosen])
        placed = whole[["region", *layout.factors]].notna().all(axis=1).to_numpy()
        versions = [whole[placed & (version == number)] for number in range(len(chosen))]
        workers.tell("experiment_table", whole)

        losses = [*data.losses(record, layout.factors), *_selection_losses(table, stages, analysis.where, layout)]
        selections = _selections(table, analysis.where, layout)
        if (outside := ~placed[version == 0]).any():
            losses.append(Loss("no_condition", "", "observations", pd.DataFrame(), outside))
        models = _main_models(versions[0], layout, analysis, workers, losses)
        effects.fit_models(models, layout, workers, "Models")
        observations = _observations(versions[0], models, layout)
        tables = {
            "effects": effects.effects_table(models, layout, analysis, workers),
            "tests": effects.tests_table(models, analysis, workers),
            "means": _means(observations, layout, analysis.pooled),
            "losses": effects.loss_table(losses, layout.factors, workers),
            "models": effects.models_table(models),
            "simplification": effects.steps_table(models),
            "observations": observations,
        }
        robustness = check_robustness(versions, models, grid, layout, analysis, workers) if grid else None
        rows = versions[0].index.to_numpy()
        design = workers.ask("experiment_design", rows=rows, factors=list(layout.factors), groups=layout.groups)
    settled = {
        **{"measures": list(layout.measures), "transform": layout.measures, "contrast": layout.contrasts},
        **{"reader": layout.reader, "item": layout.item or "none", "per": data.per},
        # A comma would part a level in two.
        "levels": {name: some for name, some in layout.factors.items() if not any("," in one for one in some)},
        "vary": _spelt_grid(grid),
    }
    study = _study_file(source, list(layout.factors), reading, analysis, settled)
    versions_used = provenance() | design["versions"]
    findings = Findings(
        tables, models, layout, analysis, record, data.n_rows, data.per if data.has_fixations else None,
        selections, design["within"], versions_used, robustness, notes, study,
    )  # fmt: skip
    saved = {name: one for name, one in tables.items() if name in _TABLES or len(one)}
    saved |= {"robustness": robustness.table, "robustness_summary": robustness.summary} if robustness else {}
    about = {"study": study, "simulated": record.simulated, "notes": notes, "versions": versions_used}
    about["features"] = record.to_dict()
    return Results("results", saved, about, lambda: write_up(findings), data.files, _SOMETIMES + _OF_ROBUSTNESS)


def _selection_losses(table: pd.DataFrame, stages: list[np.ndarray], where: list[str], layout: Layout) -> list[Loss]:
    conditions = table[list(layout.factors)].apply(labels_of)
    steps = zip(where, stages, stages[1:], strict=False)
    return [Loss("where", rule, "observations", conditions[before], ~after[before]) for rule, before, after in steps]


def _selections(table: pd.DataFrame, where: list[str], layout: Layout) -> list[dict[str, Any]]:
    """The same losses as the methods tell them, with selection, missing values and trimming apart."""
    losses = select_rows(table, where, layout.measures)[1]
    for loss in (loss for loss in losses if loss["kind"] == "missing" and len(layout.measures) > 1):
        note(
            f"{spell('where')} removed {loss['n']:,} rows that have no {loss['rule']}, such as skipped words, from "
            "every measure, and so from skipping too. To keep them, write as in is.na(gaze) | gaze < 800."
        )
    return losses


def _main_models(
    rows: pd.DataFrame, layout: Layout, analysis: Analysis, workers: Workers, losses: list[Loss]
) -> list[Model]:
    """A model for each region and measure. What each leaves out is added to `losses`."""
    models = []
    for region, (measure, transform) in product(layout.regions, layout.measures.items()):
        used, lost = effects.usable_rows(rows[rows["region"] == region], measure, layout, analysis.trim_sd, workers)
        models.append(Model(region, measure, transform, used, analysis.random, analysis.simplify))
        losses += lost
    if limit := analysis.trim_sd:
        most = rows.groupby(["region", *layout.trim_by]).size().max()
        if (most - 1) / most**0.5 <= limit:
            note(
                f"No value can lie {limit:g} SDs from the mean of at most {most}, so nothing is trimmed. "
                f"For larger cells, use {spell('trim_by', layout.reader)}."
            )
    return models


def _observations(rows: pd.DataFrame, models: list[Model], layout: Layout) -> pd.DataFrame:
    """The rows analysed, where a measure is missing unless its model had that row."""
    table = rows.copy()
    for measure in layout.measures:
        used = np.concatenate([model.rows for model in models if model.measure == measure])
        table[measure] = table[measure].where(table.index.isin(used))
    return table.reset_index(drop=True)


def _means(observations: pd.DataFrame, layout: Layout, pooled: bool) -> pd.DataFrame:
    """A row for every cell of the design, an empty one too."""
    cells, measures = ["region", *layout.factors], list(layout.measures)
    own, every = (
        cell_means(observations, cells, measures, layout.reader, one).astype(dict.fromkeys(cells, "str"))
        for one in (pooled, True)
    )
    keys = ["region", "measure", *layout.factors]
    grid = pd.DataFrame(product(layout.regions, measures, *layout.factors.values()), columns=keys)
    means = grid.merge(own.assign(pooled_mean=every["mean"]), "left", keys)
    return means.fillna({"n": 0, "n_obs": 0}).astype({"n": int, "n_obs": int})
