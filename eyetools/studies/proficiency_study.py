"""Section 6.2 of the EyeLM paper: does the entropy of a learner's saccades go with their proficiency?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import require_choice, whole_number
from ..corpus import Corpus
from ..errors import InputError, listing, nearest
from ..eyelm import EyeLM
from ..eyelm.crossfit import cross_fitted_scores
from ..eyelm.probing import fixation_scores, note_language, score_columns
from ..eyelm.recipe import Recipe
from ..eyelm.scanpaths import scanpaths
from ..formats import read_corpus
from ..lm import DEFAULT_LM
from ..notes import collect_notes, note
from ..pipeline.summaries import reader_summary, trial_summary
from ..runtime import Runtime
from ..tables import as_text, find_column, numbers, provenance
from ..wordfeatures.options import NATS_IN
from .adjustment import ADJUSTMENTS, correlations, held_out_prediction
from .proficiency_figures import correlation_plot, pair_plot, trend_plot
from .study import Study, check_folder, coefficients, fit_model, random_intercepts, require_r, warnings_of

TABLES = ("correlations", "models", "prediction", "by_reader", "by_trial")
FEWEST_LEARNERS = 8
MEAN_SCORE = "mean_score"


def proficiency(
    corpus: Any,
    score: str | Sequence[str],
    output: str | Path | None = None,
    *,
    native: str | None = None,
    eyelm: str | Path | EyeLM | None = None,
    cross_fit: int | None = None,
    lm: str | Path | None = DEFAULT_LM,
    language: str | None = None,
    unit: str = "bits",
    seed: int = 0,
    device: str = "auto",
) -> Study:
    """Relate learners' scores, one or more columns of the readers table, to the entropy of their saccades.

    `native`, such as `"l1=en"`, picks the native readers. They are left out of the analysis, and unless `eyelm` is
    given, a model is trained on them (with `lm`, or over `cross_fit` folds of texts). With neither, the bundled
    model scores. With `output`, the tables and figures are saved in that folder.
    """
    corpus, seed = read_corpus(corpus), whole_number("seed", seed)
    fixations, nats = (
        corpus.require_fixations("The proficiency analysis"),
        NATS_IN[require_choice("unit", unit, NATS_IN)],
    )
    if cross_fit is not None and (native is None or eyelm is not None):
        raise InputError("cross_fit trains models on the native readers, so it needs native and no eyelm.")
    check_folder(output, TABLES, corpus.files)
    with collect_notes() as notes:
        natives = readers_where(corpus, native) if native is not None else set()
        scores = _scores(corpus, [score] if isinstance(score, str) else list(score), natives)
        require_r()
        recipe = Recipe(lm=lm, language=language, seed=seed)
        values, model = _score_learners(corpus, scores, natives, eyelm, cross_fit, recipe, Runtime(device))
        trials = trial_summary(corpus, score_columns(values, nats).set_axis(fixations.index))
        frames = analyse(trials[trials["reader_id"].isin(scores.index)].dropna(subset="mean_entropy"), scores, seed)
    record = {
        "models": {"eyelm": model},
        "unit": unit,
        "study": {"scores": list(scores), "native": native, "n_native": len(natives), "n_learners": len(scores)},
        "corpus": corpus.record,
        "notes": notes,
        "versions": provenance("torch", "transformers", "scikit-learn"),
    }
    lead = "Simulated fixations. " if corpus.record.get("simulated") else ""
    figures = {
        "trend": trend_plot(frames["by_reader"], list(scores), unit, lead),
        "pairs": pair_plot(frames["by_reader"], list(scores), lead),
        "correlations": correlation_plot(frames["correlations"], lead),
    }
    study = Study("proficiency", frames, figures, _summary(frames), record, corpus.files)
    if output is not None:
        study.save(output)
    return study


def analyse(trials: pd.DataFrame, scores: pd.DataFrame, seed: int = 0) -> dict[str, pd.DataFrame]:
    """The study's tables, from the learners' trials and their scores by `reader_id`."""
    readers = reader_summary(trials)
    if taken := [name for name in scores if name in readers or name in trials]:
        raise InputError(f"A score cannot be called {taken[0]}, which is the name of a measure. Rename the column.")
    return {
        "correlations": correlations(trials, scores),
        "models": pd.concat([_mixed_models(trials, scores[name]) for name in scores], ignore_index=True),
        "prediction": held_out_prediction(trials, scores, seed),
        "by_reader": readers.join(scores).reset_index(),
        "by_trial": trials.join(scores, on="reader_id").reset_index(drop=True),
    }


def _reader_column(corpus: Corpus, name: str) -> pd.Series:
    if corpus.readers is None:
        raise InputError(
            f"The corpus has no readers table to take {name} from. Add readers.csv, with reader_id and {name}."
        )
    if (column := find_column(corpus.readers, name)) is None:
        raise InputError(f"The readers table has no column {name}. {nearest(name, corpus.readers.columns)}")
    return corpus.readers[column].set_axis(corpus.readers["reader_id"])


def readers_where(corpus: Corpus, condition: str) -> set[str]:
    """The ids of the readers who meet a condition such as `l1=en`."""
    name, equals, value = (part.strip() for part in condition.replace("==", "=").partition("="))
    if not (name and equals and value):
        raise InputError(f"native must be a column of the readers table and its value, as in l1=en, not {condition!r}.")
    column = _reader_column(corpus, name)
    cells = as_text(column).str.strip()
    matches = cells.str.casefold() == value.casefold()
    if pd.api.types.is_numeric_dtype(column):
        matches |= column == pd.to_numeric(value, errors="coerce")
    if not (matches := matches.fillna(False)).any():
        raise InputError(f"No reader has {name} = {value}. {nearest(value, cells.dropna().unique())}")
    return set(column.index[matches])


def _scores(corpus: Corpus, names: list[str], natives: set[str]) -> pd.DataFrame:
    """The scores of the learners who have fixations and any score. Several scores also give their mean."""
    if not names:
        raise InputError("Name at least one score: a column of the readers table.")
    columns = [_reader_column(corpus, name) for name in names]
    scores = pd.DataFrame({column.name: numbers(column, "The readers table") for column in columns})
    read = corpus.require_fixations("The proficiency analysis").dropna(subset="word_index")["reader_id"].unique()
    scores = scores.reindex([reader for reader in read if reader not in natives])
    if scores.shape[1] > 1 and scores.notna().all(axis=1).sum() >= FEWEST_LEARNERS:
        if (spreads := scores.std()).max() > 2 * spreads.min():
            note(f"{MEAN_SCORE} is the mean of the raw scores, so {spreads.idxmax()}, which varies most, dominates it.")
        scores[MEAN_SCORE] = scores.mean(axis=1, skipna=False)
    elif scores.shape[1] > 1:
        note(f"There is no {MEAN_SCORE}, since fewer than {FEWEST_LEARNERS} learners have every score.")
    for name, values in scores.items():
        if values.count() < FEWEST_LEARNERS or values.nunique() < 2:
            raise InputError(
                f"{values.count()} learners with fixations have a score {name}, with {values.nunique()} distinct "
                f"values. The analysis needs at least {FEWEST_LEARNERS}, who differ. Check the column."
            )
        if values.hasnans:
            lacking = values.index[values.isna()]
            note(f"{len(lacking)} of {len(values)} learners ({listing(lacking)}) lack {name}, and are left out for it.")
    return scores.dropna(how="all")


def _score_learners(
    corpus: Corpus,
    scores: pd.DataFrame,
    natives: set[str],
    eyelm: str | Path | EyeLM | None,
    cross_fit: int | None,
    recipe: Recipe,
    runtime: Runtime,
) -> tuple[np.ndarray, dict[str, Any]]:
    if cross_fit is not None:
        return cross_fitted_scores(corpus, whole_number("cross_fit", cross_fit, 2), recipe, runtime, teachers=natives)
    fixations = corpus.require_fixations("The proficiency analysis")
    paths = scanpaths(fixations)
    if natives and eyelm is None:
        model = EyeLM.fit(corpus, [path for path in paths if path.reader_id in natives], recipe, runtime)
        model.name = "of the native readers"
    else:
        model = EyeLM.load(eyelm)
        note_language(model, recipe.language or corpus.record.get("language"))
    learners = [path for path in paths if path.reader_id in scores.index]
    return fixation_scores(model, corpus.texts(), learners, len(fixations), runtime), model.record()


def _mixed_models(trials: pd.DataFrame, score: pd.Series) -> pd.DataFrame:
    """Entropy is the outcome. A score is the same in all of a reader's trials, so it cannot be one."""
    rows = trials.assign(proficiency=trials["reader_id"].map(score)).dropna(subset="proficiency")
    rows["n_trials"] = rows.groupby("reader_id")["reader_id"].transform("size")
    rows["ms_per_word"] = rows["ms_per_word"].where(rows["ms_per_word"] > 0)
    covariates = [f"log({name})" for name in ("n_trials", "ms_per_word") if rows[name].nunique() > 1]
    random = random_intercepts(rows)
    return pd.concat(
        coefficients(
            fit_model(outcome, ["proficiency", *terms, *random], rows),
            score=str(score.name),
            outcome=outcome,
            adjusted_for=adjustment,
        )
        for outcome in ("mean_entropy", "sum_entropy")
        for adjustment, terms in (("text", []), ("all", covariates))
    )


def _summary(frames: dict[str, pd.DataFrame]) -> str:
    found, models = frames["correlations"], frames["models"]
    cells = [
        "" if np.isnan(row.r) else f"{row.r:+.2f} [{row.conf_low:+.2f}, {row.conf_high:+.2f}]"
        for row in found.itertuples()
    ]
    grid = found.assign(cell=cells).pivot_table("cell", ["score", "measure"], "adjusted_for", "first", "", sort=False)
    slopes = models[models["term"] == "proficiency"]
    slopes = slopes[["score", "outcome", "adjusted_for", "estimate", "conf_low", "conf_high", "p_value", "n_obs"]]
    return "\n".join(
        [
            "Correlations over readers, with 95% intervals. `none` is the paper's figure, which it found negative.",
            grid[list(ADJUSTMENTS)].to_string(),
            "",
            "Mixed models of a trial's entropy: the slope of proficiency.",
            slopes.to_string(index=False, float_format="{:.3g}".format),
            *warnings_of(models),
            "",
            "Predicting held-out readers' scores. The gain is in R², over speed and counts.",
            frames["prediction"].to_string(index=False, float_format="{:.3f}".format),
        ]
    )
