"""`experiment`: from an export or a table of measures to a Results section."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..cell_means import cell_means
from ..config import read_config
from ..design import within
from ..factorial import Factorial, MeasureFit
from ..formats.source import CorpusSource
from ..io import provenance
from ..ledger import MISSING_NAMES, TRIM_NAMES
from ..messages import InputError, collect_notes, name_list, require_known, spell
from ..mixed.chosen import ONLY_SKIPPING
from ..mixed.model import r_versions
from ..mixed.pool import Pool
from ..options import Names, option, options_of, parse_options, takes_options
from ..paths import user_path
from ..prepare import CorpusOptions, read_corpus
from ..report.labels import Labels
from . import tables
from .bayes import bayes_factors, priors_by_measure, read_priors
from .contrasts import names_to_label
from .divergence import divergence_points, time_measures
from .effects import corrected_effects, corrected_simple_effects, corrected_tests
from .findings import Findings
from .grid import grid_of
from .models import ModelPlan, fit_measures, random_choice, random_texts
from .observations import read_observations
from .options import FACTORS, Analysis, Choices, factor_names
from .plan import Plan, departures, record_of_analysis, write_plan
from .results import Results, check_results_folder
from .robustness import check_robustness
from .samples import Samples, main_trimming
from .write_up import write_up

_TABLES = ("effects", "means", "losses", "models", "simplification", "observations")


@takes_options(Analysis, read_corpus)
def experiment(
    source: CorpusSource | None = None,
    factors: Names = FACTORS,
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
    arguments = {"source": source, "factors": factors, "output": output, "cores": cores, **options}
    given = {name: value for name, value in arguments.items() if value is not None}
    planned = read_config(config, experiment) if config else {}
    earlier = Plan(user_path(config), departures(planned, given, options_of(experiment))) if config else None

    keywords = planned | given
    source = keywords.pop("source", None)
    output = keywords.pop("output", None)
    cores = keywords.pop("cores", None)
    only_plan = keywords.pop("plan", False) or plan
    choices = Choices(factor_names(keywords.pop("factors", None)), *parse_options(keywords, Analysis, CorpusOptions))
    if only_plan:
        return write_plan(source, choices, output, earlier)
    if source is None:
        raise InputError(
            f"Name the data to analyse. To write study.toml before there are any, add {spell('plan', True)}."
        )
    if earlier and earlier.is_in(output) and given.keys() <= {"output", "cores"}:
        earlier = replace(earlier, repeated=True)

    _check_output(output, earlier.inputs if earlier else [])
    with Pool(cores) as pool:
        results = _analyse(source, choices, pool, output, earlier)
    if output is not None:
        results.save(output)
    return results


def _check_output(output: str | Path | None, inputs: Sequence[Path]) -> None:
    check_results_folder(output, "results", [*(f"{name}.csv" for name in _TABLES), "study.toml"], inputs)


def _analyse(
    source: CorpusSource, choices: Choices, pool: Pool, output: str | Path | None, plan: Plan | None
) -> Results:
    with collect_notes() as notes:
        data = read_observations(source, choices)
        inputs = [*data.files, *(plan.inputs if plan else [])]
        _check_output(output, inputs)

        # Which rows, and what part each column plays.
        texts = dict.fromkeys([data.analysis.random, *data.analysis.own_random_terms.values()])
        random_terms = {text: random_choice(pool, text) for text in texts}
        samples = Samples.of(data, choices.factors, [name for terms in random_terms.values() for name in terms.columns])
        analysis, factorial = samples.analysis, samples.factorial
        labels = Labels(analysis.label_texts)
        labels.check(names_to_label(factorial), {**factorial.factors, "region": factorial.regions})
        other_rules = [TRIM_NAMES, MISSING_NAMES] if analysis.trim_sd else [MISSING_NAMES]
        ledger = samples.ledger.with_reasons(analysis.reason, other_rules)
        grid = grid_of(analysis, choices.corpus_options.cleaning, data.has_fixations) if analysis.robustness else None
        random = random_texts(analysis, factorial)
        priors = read_priors(analysis.prior)
        # These two refuse a mistyped measure before any model is fitted.
        priors_by_measure(priors, factorial.measures)
        diverging = time_measures(samples.table, name_list(analysis.divergence), factorial)

        # A model for each region and measure.
        trimming = main_trimming(samples.table, factorial, analysis.trim_sd)
        plans = []
        tallies = list(ledger.tallies)
        for region, measure in product(factorial.regions, factorial.measures):
            sample = samples.of_measure(samples.table, region, measure, trimming)
            terms = random_terms[random[region, measure]]
            plans.append(ModelPlan(sample, factorial.measures[measure], terms, analysis.simplify, analysis.optimizer))
            tallies += sample.tallies
        ledger = replace(ledger, tallies=tallies)
        fits = fit_measures(pool, plans, factorial, "Models")

        robustness = check_robustness(pool, grid, samples, fits, trimming) if grid else None
        fitted = [fit.estimates for fit in fits if fit.estimates]
        versions = provenance() if fitted else provenance() | r_versions(pool)
        for estimates in fitted:
            versions |= estimates.versions

        # What follows from the models, or from their rows.
        observations = _observations(samples.table, fits, factorial)
        correction, simulated, named = analysis.correction, samples.record.simulated, labels.among(factorial.varied)
        effects = corrected_effects(fits, factorial, labels, correction)
        evidence = divergence = None
        if priors:
            evidence = bayes_factors(effects, priors, factorial, named, simulated, samples.table, correction.alpha)
        if diverging:
            divergence = divergence_points(
                observations, diverging, factorial, named, correction, analysis.seed, simulated
            )

    analysed = observations.dropna(subset=list(factorial.measures), how="all")
    settled = replace(choices, analysis=analysis)
    findings = Findings(
        factorial=factorial,
        fits=fits,
        ledger=ledger,
        correction=correction,
        labels=named,
        record=samples.record,
        n_rows=data.n_rows,
        per=data.per if data.has_fixations else None,
        sizes={role: analysed[column].nunique() for role, column in factorial.design.groups.items()},
        within={name: within(samples.table, factorial.design, name) for name in factorial.factors},
        repeated=analysis.repeated,
        computed={computation.text: computation.name for computation in choices.computations},
        inputs=[(computation.name, computation.inputs) for computation in choices.computations],
        replaced=data.replaced,
        trim_sd=analysis.trim_sd,
        random=random,
        simplify=analysis.simplify,
        versions=versions,
        effects=effects,
        tests=corrected_tests(fits, factorial, labels, correction),
        simple_effects=corrected_simple_effects(fits, factorial, labels, correction),
        bayes_factors=evidence,
        divergence=divergence,
        observations=samples.table,
        means=_means(observations, factorial, analysis.pooled),
        pooled=analysis.pooled,
        robustness=robustness,
        departures=plan.departures if plan else [],
        notes=notes,
        study=plan.text() if plan and plan.repeated else record_of_analysis(source, settled, factorial, data.per, grid),
    )
    saved = _tables(findings, observations)
    return Results("results", saved, _record(findings), findings.shown_means, lambda: write_up(findings), inputs)


def _tables(found: Findings, observations: pd.DataFrame) -> dict[str, pd.DataFrame]:
    saved = {"effects": tables.effects_table(found.effects)}
    if found.tests:
        saved["tests"] = tables.tests_table(found.tests)
    if found.simple_effects:
        saved["simple_effects"] = tables.simple_effects_table(found.simple_effects, found.factorial.moderators)
    if found.bayes_factors:
        saved["bayes_factors"] = found.bayes_factors.table
    if found.divergence:
        saved |= found.divergence.tables
    saved["means"] = found.means
    saved["losses"] = found.ledger.table(list(found.factorial.factors))
    saved["models"] = tables.models_table(found.fits)
    saved["simplification"] = tables.simplification_table(found.fits)
    saved["observations"] = observations
    if found.robustness:
        saved["robustness"] = found.robustness.table
        saved["robustness_summary"] = found.robustness.summary
    return saved


def _record(found: Findings) -> dict[str, Any]:
    return {
        "study": found.study,
        "simulated": found.record.simulated,
        "notes": found.notes,
        "versions": found.versions,
        "features": found.record.to_dict(),
        "departures": [asdict(departure) for departure in found.departures],
    }


def _observations(rows: pd.DataFrame, fits: Sequence[MeasureFit], factorial: Factorial) -> pd.DataFrame:
    """The rows analysed, where a measure is missing unless its model had that row."""
    table = rows.drop(columns=ONLY_SKIPPING)
    for measure in factorial.measures:
        used = np.concatenate([fit.rows for fit in fits if fit.measure == measure])
        table[measure] = table[measure].where(table.index.isin(used))
    return table.reset_index(drop=True)


def _means(observations: pd.DataFrame, factorial: Factorial, pooled: bool) -> pd.DataFrame:
    """A row for every cell of the design, an empty one too."""
    cells = ["region", *factorial.factors]
    measures = list(factorial.measures)
    means = cell_means(observations, cells, measures, factorial.design.reader, pooled)
    means["pooled_mean"] = cell_means(observations, cells, measures, factorial.design.reader, pooled=True)["mean"]
    keys = ["region", "measure", *factorial.factors]
    every_cell = pd.DataFrame(product(factorial.regions, measures, *factorial.factors.values()), columns=keys)
    means = every_cell.merge(means.astype(dict.fromkeys(cells, "str")), "left", keys)
    return means.fillna({"n": 0, "n_obs": 0}).astype({"n": int, "n_obs": int})
