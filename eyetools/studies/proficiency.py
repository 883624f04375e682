"""Section 6.2 of the EyeLM paper: does the entropy of a learner's saccades go with their proficiency?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ..compute.runtime import Runtime
from ..corpus import Corpus
from ..design import varies_within
from ..eyelm import EyeLM
from ..featurize.rows import reader_summary, trial_summary
from ..io import as_text, find_column, numbers, provenance
from ..messages import InputError, collect_notes, listing, nearest, note, require_choice, spell, whole_number
from ..options import DEFAULT_LM, DEVICE, EYELM, LANGUAGE, NATS_IN, SEED, UNIT, option, takes_options
from ..prepare import read_corpus
from ..style import BLUE, GREY, drawing
from .adjustment import ADJUSTMENTS, MEASURES, PAPER_MEASURES, correlations, held_out_prediction
from .study import (
    Study,
    check_study_folder,
    coefficients,
    fit_model,
    random_intercepts,
    require_r,
    scored_by,
    warnings_of,
)

TABLES = ("correlations", "models", "prediction", "by_reader", "by_trial")
FEWEST_LEARNERS = 8
MEAN_SCORE = "mean_score"


@takes_options()
def proficiency(
    corpus: Any,
    score: str | Sequence[str],
    output: str | Path | None = None,
    *,
    native: str | None = option(
        None,
        "The native readers, as in l1=en. They are left out, and a model is trained on them unless one is given.",
        "COLUMN=VALUE",
    ),
    eyelm: str | Path | EyeLM | None = EYELM,
    cross_fit: int | None = option(
        None, "Train this many models on the native readers, so that none scores a text that it saw.", "K", kind=int
    ),
    lm: str | Path | None = option(
        DEFAULT_LM, "The language model for a model of the native readers, or none.", "NAME"
    ),
    language: str | None = LANGUAGE,
    unit: str = UNIT,
    seed: int = SEED,
    device: str = DEVICE,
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
        With the tables `correlations`, `models`, `prediction`, `by_reader` and `by_trial`.
    """
    corpus, seed = read_corpus(corpus), whole_number(spell("seed"), seed)
    fixations = corpus.require_fixations("The proficiency analysis")
    require_choice(spell("unit"), unit, NATS_IN)
    if cross_fit is not None and (native is None or eyelm is not None):
        raise InputError(
            f"{spell('cross_fit')} trains models on the native readers, so it needs {spell('native')} and no "
            f"{spell('eyelm')}."
        )
    if lm != DEFAULT_LM and (native is None or eyelm is not None):
        note(f"No model is trained, so {spell('lm')} has no effect.")
    check_study_folder(output, "proficiency", TABLES, corpus.files)
    with collect_notes() as notes:
        natives = readers_where(corpus, native) if native is not None else set()
        scores = _scores(corpus, [score] if isinstance(score, str) else list(score), natives)
        require_r()
        runtime = Runtime(device)
        training: dict[str, Any] = {"lm": lm, "language": language, "seed": seed}
        if cross_fit is not None:
            folds = whole_number(spell("cross_fit"), cross_fit, 2)
            values, about = EyeLM.cross_fit(corpus, folds, runtime, unit=unit, train_on=natives, **training)
        else:
            if natives and eyelm is None:
                theirs = replace(corpus, fixations=fixations[fixations["reader_id"].isin(natives)])
                model = EyeLM.train(theirs, device=device, **training)
                model.name = f"trained on the native readers with seed {seed}"
            else:
                model = EyeLM.load(eyelm)
            values = model.fixation_scores(corpus, runtime, unit=unit, language=language, readers=set(scores.index))
            about = model.record(corpus, language)
        trials = trial_summary(corpus, values)
        frames = analyse(trials[trials["reader_id"].isin(scores.index)].dropna(subset="mean_entropy"), scores, seed)
    record = {
        "models": {"eyelm": about},
        "unit": unit,
        "study": {"scores": list(scores), "native": native, "n_native": len(natives), "n_learners": len(scores)},
        "options": training,
        "corpus": corpus.record,
        "notes": notes,
        "versions": provenance("torch", "transformers", "scikit-learn"),
    }
    lead = f"{'Simulated fixations. ' * bool(corpus.record.get('simulated'))}{scored_by(about)}\n"
    figures = {
        "trend": trend_plot(frames["by_reader"], list(scores), unit, lead),
        "pairs": pair_plot(frames["by_reader"], list(scores), lead),
        "correlations": correlation_plot(frames["correlations"], lead),
    }
    study = Study("proficiency", frames, figures, _summary(frames, scored_by(about)), record, corpus.files)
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
        raise InputError(
            f"{spell('native')} takes a column of the readers and its value, as in l1=en, not {condition!r}."
        )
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


def _mixed_models(trials: pd.DataFrame, score: pd.Series) -> pd.DataFrame:
    """Entropy is the outcome. A score is the same in all of a reader's trials, so it cannot be one."""
    rows = trials.assign(proficiency=trials["reader_id"].map(score)).dropna(subset="proficiency")
    rows["n_trials"] = rows.groupby("reader_id")["reader_id"].transform("size")
    rows["ms_per_word"] = rows["ms_per_word"].where(rows["ms_per_word"] > 0)
    # Speed can bear on entropy in one way within a reader and in another between readers, so both are held constant.
    rows["reader_ms_per_word"] = np.exp(np.log(rows["ms_per_word"]).groupby(rows["reader_id"]).transform("mean"))
    held = [name for name in ("n_trials", "ms_per_word") if rows[name].nunique() > 1]
    if "ms_per_word" in held and varies_within(rows["ms_per_word"], rows["reader_id"]):
        held.append("reader_ms_per_word")
    covariates = [f"log({name})" for name in held]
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


def _summary(frames: dict[str, pd.DataFrame], scored: str) -> str:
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
            f"{scored} The raw correlations depend on the model, so name it when you report them.",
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


def trend_plot(readers: pd.DataFrame, scores: list[str], unit: str, lead: str) -> Figure:
    """The paper's figure 7: entropy against each score, a point for each reader."""
    labels = {"mean_entropy": f"Mean entropy, {unit}", "mean_sum_entropy": f"Summed entropy of a trial, {unit}"}
    with drawing(max(4.5, 3.2 * len(scores)), 5.4) as figure:
        panels = figure.subplots(2, len(scores), squeeze=False, sharex="col", sharey="row")
        for row, (measure, label) in zip(panels, labels.items(), strict=True):
            row[0].set_ylabel(label)
            for axes, score in zip(row, scores, strict=True):
                _scatter_with_line(axes, readers[score], readers[measure])
        for axes, score in zip(panels[-1], scores, strict=True):
            axes.set_xlabel(score)
        figure.suptitle(f"{lead}Readers, unadjusted; line with 95% interval", size=10, wrap=True)
    return figure


def pair_plot(readers: pd.DataFrame, scores: list[str], lead: str) -> Figure:
    """The paper's figure 8: every pair of scores and entropies, with their correlation."""
    names = [*scores, *PAPER_MEASURES]
    with drawing(1.6 * len(names), 1.5 * len(names)) as figure:
        panels = figure.subplots(len(names), len(names))
        for (row, column), axes in np.ndenumerate(panels):
            x, y = readers[names[column]], readers[names[row]]
            if column < row:
                _scatter_with_line(axes, x, y, size=4)
            elif column == row:
                axes.hist(x.dropna(), bins=15, color=GREY)
                axes.set_yticks([])
            else:
                axes.text(0.5, 0.5, f"r = {x.corr(y):+.2f}", ha="center", va="center", size=11)
                axes.axis("off")
            axes.tick_params(labelsize=7, labelbottom=row == len(names) - 1, labelleft=column == 0)
            axes.set(xlabel=names[column] if row == len(names) - 1 else "", ylabel="" if column else names[row])
        figure.suptitle(f"{lead}Readers, unadjusted", size=10)
    return figure


def correlation_plot(correlations: pd.DataFrame, lead: str) -> Figure:
    """Each correlation, raw and under each adjustment."""
    scores = list(dict.fromkeys(correlations["score"]))
    with drawing(3 + 3 * len(scores), 4.6) as figure:
        panels = figure.subplots(1, len(scores), squeeze=False, sharex=True, sharey=True)[0]
        for axes, score in zip(panels, scores, strict=True):
            axes.axvline(0, color=GREY, linewidth=0.8)
            for number, adjustment in enumerate(ADJUSTMENTS):
                chosen = (correlations["score"] == score) & (correlations["adjusted_for"] == adjustment)
                rows = correlations[chosen].set_index("measure").loc[list(MEASURES)]
                errors = [rows["r"] - rows["conf_low"], rows["conf_high"] - rows["r"]]
                heights = np.arange(len(MEASURES)) + 0.14 * (number - 2)
                axes.errorbar(rows["r"], heights, xerr=errors, fmt="o", markersize=4, linewidth=1, label=adjustment)
            axes.set_xlabel(f"Correlation with {score}, 95% interval")
        panels[0].set_yticks(range(len(MEASURES)), MEASURES)
        panels[0].invert_yaxis()
        figure.legend(*panels[0].get_legend_handles_labels(), title="Adjusted for", loc="outside right upper")
        figure.suptitle(lead.strip(), size=10, wrap=True)
    return figure


def _scatter_with_line(axes: Axes, x: pd.Series, y: pd.Series, size: float = 10) -> None:
    known = x.notna() & y.notna()
    xs, ys = x[known].to_numpy(dtype=np.float64), y[known].to_numpy(dtype=np.float64)
    axes.scatter(xs, ys, s=size, color=GREY, alpha=0.6, linewidths=0)
    if len(xs) > 2 and xs.std() > 0:
        line, grid = stats.linregress(xs, ys), np.linspace(xs.min(), xs.max(), 50)
        fitted = line.intercept + line.slope * grid
        margin = stats.t.ppf(0.975, len(xs) - 2) * line.stderr * np.sqrt(xs.var() + (grid - xs.mean()) ** 2)
        axes.plot(grid, fitted, color=BLUE)
        axes.fill_between(grid, fitted - margin, fitted + margin, color=BLUE, alpha=0.2, linewidth=0)
