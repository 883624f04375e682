"""Section 6.2 of the EyeLM paper: does the entropy of a learner's saccades go with their proficiency?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Corpus
from ..eyelm import EyeLM
from ..featurize.rows import reader_summary, trial_summary
from ..grouping import varies_within
from ..io import numbers, provenance
from ..messages import InputError, collect_notes, listing, note, require_choice, spell, whole_number
from ..mixed import start_r
from ..options import (
    DEFAULT_LM,
    DEVICE,
    EYELM,
    LANGUAGE,
    NATS_IN,
    SEED,
    UNIT,
    Names,
    option,
    option_group,
    parse_options,
    takes_options,
)
from ..prepare import CorpusSource, read_corpus
from .adjustment import correlations
from .fitting import coefficients, fit_model, random_intercepts, scored_by
from .proficiency_report import correlation_plot, pair_plot, summary, trend_plot
from .reader_variables import HOLD_CONSTANT, HeldConstant, reader_column, readers_where
from .study import Study, check_study_folder

TABLES = ("correlations", "models", "by_reader", "by_trial")
FEWEST_LEARNERS = 8
MEAN_SCORE = "mean_score"
_ANALYSIS = "The proficiency analysis"


@option_group
class ProficiencyOptions:
    """Who the native readers are, and which model of native reading scores the learners."""

    native: str | None = option(
        None,
        "The native readers, as in l1=en. They are left out, and a model is trained on them unless one is given.",
        "COLUMN=VALUE",
    )
    hold_constant: Names = HOLD_CONSTANT
    eyelm: str | Path | EyeLM | None = EYELM
    cross_fit: int | None = option(
        None, "Train this many models on the native readers, so that none scores a text that it saw.", "K", kind=int
    )
    lm: str | Path | None = option(DEFAULT_LM, "The language model for a model of the native readers, or none.", "NAME")
    language: str | None = LANGUAGE
    unit: str = UNIT
    seed: int = SEED
    device: str = DEVICE

    def __post_init__(self) -> None:
        require_choice(spell("unit"), self.unit, NATS_IN)
        if self.cross_fit is not None and not self.trains:
            raise InputError(
                f"{spell('cross_fit')} trains models on the native readers, so it needs {spell('native')} and no "
                f"{spell('eyelm')}."
            )

    @property
    def trains(self) -> bool:
        """Whether a model is to be trained on the native readers."""
        return self.native is not None and self.eyelm is None


@takes_options(ProficiencyOptions)
def proficiency(
    corpus: CorpusSource, score: str | Sequence[str], output: str | Path | None = None, **options: Any
) -> Study:
    """Relate learners' scores on a test to the entropy of their saccades under a model of native reading.

    Parameters
    ----------
    corpus : path, DataFrame, dict or Corpus
        Anything with fixations and a readers table that `read_corpus` takes.
    score : str or list of str
        One or more columns of the readers table.
    output : path, optional
        A folder for the tables and figures.

    Returns
    -------
    Study
        With the tables `correlations`, `models`, `by_reader` and `by_trial`.
    """
    parsed = parse_options(options, ProficiencyOptions)
    parsed = replace(parsed, seed=whole_number(spell("seed"), parsed.seed))
    prepared = read_corpus(corpus)
    prepared.require_fixations(_ANALYSIS)
    if parsed.lm != DEFAULT_LM and not parsed.trains:
        note(f"No model is trained, so {spell('lm')} has no effect.")
    check_study_folder(output, "proficiency", TABLES, prepared.files)
    study = _run(prepared, [score] if isinstance(score, str) else list(score), parsed)
    if output is not None:
        study.save(output)
    return study


def _run(corpus: Corpus, score_names: list[str], options: ProficiencyOptions) -> Study:
    with collect_notes() as notes:
        natives = set() if options.native is None else readers_where(corpus, options.native)
        on_text = corpus.require_fixations(_ANALYSIS).dropna(subset="word_index")
        learners = [reader for reader in on_text["reader_id"].unique() if reader not in natives]
        held = HeldConstant.of(corpus, options.hold_constant, learners)
        scores = _test_scores(corpus, score_names, held)
        start_r()
        fixation_scores, model_record = _eyelm_scores(corpus, natives, set(scores.index), options)
        trials = trial_summary(corpus, fixation_scores)
        trials = trials[trials["reader_id"].isin(scores.index)].dropna(subset="mean_entropy")
        tables = analyse(trials, scores, held)

    names = list(scores.columns)
    record = {
        "models": {"eyelm": model_record},
        "unit": options.unit,
        "study": {"scores": names, "native": options.native, "n_native": len(natives), "n_learners": len(scores)},
        "options": {"lm": options.lm, "language": options.language, "seed": options.seed, "hold_constant": held.names},
        "corpus": corpus.record,
        "notes": notes,
        "versions": provenance("torch", "transformers", "scikit-learn"),
    }
    heading = scored_by(model_record)
    if corpus.record.get("simulated"):
        heading = f"Simulated fixations. {heading}"
    figures = {
        "trend": trend_plot(tables["by_reader"], names, options.unit, heading),
        "pairs": pair_plot(tables["by_reader"], names, heading),
        "correlations": correlation_plot(tables["correlations"], heading, held),
    }
    return Study("proficiency", tables, figures, summary(tables, scored_by(model_record), held), record, corpus.files)


def _eyelm_scores(
    corpus: Corpus, natives: set[str], learners: set[str], options: ProficiencyOptions
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """EyeLM's scores of the learners' fixations, and the record of the model that gave them."""
    runtime = Runtime(options.device)
    if options.cross_fit is not None:
        folds = whole_number(spell("cross_fit"), options.cross_fit, 2)
        return EyeLM.cross_fit(
            corpus,
            folds,
            runtime,
            unit=options.unit,
            train_on=natives,
            lm=options.lm,
            language=options.language,
            seed=options.seed,
        )
    model = _model_of_natives(corpus, natives, options) if options.trains else EyeLM.load(options.eyelm)
    scores = model.fixation_scores(corpus, runtime, unit=options.unit, language=options.language, readers=learners)
    return scores, model.record(corpus, options.language)


def _model_of_natives(corpus: Corpus, natives: set[str], options: ProficiencyOptions) -> EyeLM:
    fixations = corpus.require_fixations(_ANALYSIS)
    native_corpus = replace(corpus, fixations=fixations[fixations["reader_id"].isin(natives)])
    model = EyeLM.train(
        native_corpus, device=options.device, lm=options.lm, language=options.language, seed=options.seed
    )
    model.name = f"trained on the native readers with seed {options.seed}"
    return model


def _test_scores(corpus: Corpus, names: list[str], held: HeldConstant) -> pd.DataFrame:
    """The scores of the learners who have fixations and any score. Several scores also give their mean."""
    if not names:
        raise InputError("Name at least one score: a column of the readers table.")
    columns = [reader_column(corpus, name) for name in names]
    scores = pd.DataFrame({column.name: numbers(column, "The readers table") for column in columns})
    scores = scores.reindex(held.readers)
    if len(scores.columns) > 1:
        scores = _with_mean_score(scores)
    for name, values in scores.items():
        if values.count() < FEWEST_LEARNERS or values.nunique() < 2:
            raise InputError(
                f"{values.count()} learners with fixations have a score {name}, with {values.nunique()} distinct "
                f"values. The analysis needs at least {FEWEST_LEARNERS}, who differ. Check the column."
            )
        held.refuse_if_it_explains(values.dropna(), str(name))
        if values.hasnans:
            lacking = values.index[values.isna()]
            note(f"{len(lacking)} of {len(values)} learners ({listing(lacking)}) lack {name}, and are left out for it.")
    return scores.dropna(how="all")


def _with_mean_score(scores: pd.DataFrame) -> pd.DataFrame:
    if len(scores.dropna()) < FEWEST_LEARNERS:
        note(f"There is no {MEAN_SCORE}, since fewer than {FEWEST_LEARNERS} learners have every score.")
        return scores
    spreads = scores.std()
    if spreads.max() > 2 * spreads.min():
        note(f"{MEAN_SCORE} is the mean of the raw scores, so {spreads.idxmax()}, which varies most, dominates it.")
    return scores.assign(**{MEAN_SCORE: scores.mean(axis=1, skipna=False)})


def analyse(trials: pd.DataFrame, scores: pd.DataFrame, held: HeldConstant) -> dict[str, pd.DataFrame]:
    """The study's tables by name, from the learners' trials and their scores by `reader_id`."""
    readers = reader_summary(trials)
    for name in scores:
        if name in readers or name in trials:
            raise InputError(f"A score cannot be called {name}, which is the name of a measure. Rename the column.")
    return {
        "correlations": correlations(trials, scores, held.columns),
        "models": pd.concat([_mixed_models(trials, scores[name], held.columns) for name in scores], ignore_index=True),
        "by_reader": readers.join(scores).reset_index(),
        "by_trial": trials.join(scores, on="reader_id").reset_index(drop=True),
    }


def _mixed_models(trials: pd.DataFrame, score: pd.Series, constant: pd.DataFrame) -> pd.DataFrame:
    """Models of a trial's entropy. A score is the same in all of a reader's trials, so it cannot be the outcome."""
    rows = trials.assign(proficiency=trials["reader_id"].map(score)).dropna(subset="proficiency")
    rows["n_trials"] = rows.groupby("reader_id")["reader_id"].transform("size")
    rows["ms_per_word"] = rows["ms_per_word"].where(rows["ms_per_word"] > 0)
    rows["reader_ms_per_word"] = np.exp(np.log(rows["ms_per_word"]).groupby(rows["reader_id"]).transform("mean"))

    covariates = [f"log({name})" for name in ("n_trials", "ms_per_word") if rows[name].nunique() > 1]
    # Speed can bear on entropy in one way within a reader and in another between readers, so both are held constant.
    if varies_within(rows["ms_per_word"], rows["reader_id"]):
        covariates.append("log(reader_ms_per_word)")
    fixed_terms = {"text": ["proficiency"], "all": ["proficiency", *covariates]}
    if not constant.columns.empty:
        rows = rows.join(constant, on="reader_id")
        held_terms = _independent_columns(rows[list(constant.columns)].drop_duplicates())
        fixed_terms |= {"held_constant": ["proficiency", *held_terms], "all": [*fixed_terms["all"], *held_terms]}
    random_terms = random_intercepts(rows)

    tables = []
    for outcome in ("mean_entropy", "sum_entropy"):
        for adjustment, terms in fixed_terms.items():
            fit = fit_model(outcome, [*terms, *random_terms], rows)
            tables.append(coefficients(fit, score=str(score.name), outcome=outcome, adjusted_for=adjustment))
    return pd.concat(tables)


def _independent_columns(table: pd.DataFrame) -> list[str]:
    """Those that say something new. A site has no term if none of its readers has the score."""
    kept: list[str] = []
    for name in table.columns:
        if np.linalg.matrix_rank(table[[*kept, name]].assign(intercept=1.0).to_numpy()) == len(kept) + 2:
            kept.append(name)
    return kept
