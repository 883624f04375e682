"""Does eyelm_p_skipped foresee skips better than a regression that was fitted to the corpus itself?

\b
    ./run python analyses/eyelm_skipping.py "$EYETOOLS_CORPORA" --left-out left-out/ -o docs/figures

Each corpus is scored by the model of train_bundled_eyelm.py --left-out that never saw it. The regressions are tested
on the very rows that they were fitted to, which favours them. The last table checks the columns of fixations.
The regressions know the launch site to the letter wherever a corpus has landing positions. EyeLM knows only the
fixated words, but for the columns "with landings".
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from _eyelm import LANGUAGES, ratio_error, read
from matplotlib.figure import Figure
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import SplineTransformer, scale

import eyetools
from eyetools import Corpus, EyeLM
from eyetools.corpus import Text, trial_keys, with_untimed
from eyetools.eyelm.data import Dataset, Scanpath
from eyetools.eyelm.stimuli import area_widths
from eyetools.messages import collect_notes
from eyetools.style import BLUE, GREEN, GREY, ORANGE, drawing, save_figure

_DRAWN = {
    "regression": "fitted regression",
    "EyeLM": "EyeLM, corpus left out",
    "with landings": "the same, with landings",
}
_N_BINS = 10
_FEWEST_IN_BIN = 30


def launches_of_trial(path: Scanpath, text: Text) -> dict[str, np.ndarray]:
    """For each word, where the eyes were just before they first entered or passed it, or ended the reading.

    `distance` is in letters from there to the word's area. Without a landing position it is from the word's middle.
    """
    widths, words = area_widths(text), np.arange(len(text.words))
    starts, lines = np.cumsum(widths) - widths, np.array(text.lines or [1] * len(words))
    fixated_widths = widths[path.words]
    landings = np.where(np.isnan(path.landings), fixated_widths / 2, path.landings).clip(0, fixated_widths)
    steps = np.searchsorted(np.maximum.accumulate(path.words), words)
    launch_words = np.append(-1, path.words)[steps]
    return {
        "word_index": words + 1,
        "distance": starts - np.append(0, starts[path.words] + landings)[steps],
        "words_away": words - launch_words,
        "is_first_step": steps == 0,
        "is_on_later_line": lines > lines[launch_words.clip(min=0)],
    }


def word_table(corpus: Corpus, model: EyeLM) -> pd.DataFrame:
    """A row for each word of each trial, with whether it was skipped, EyeLM's chance of that, and the launch."""
    data, fixations = Dataset.of(corpus), with_untimed(corpus.require_fixations("Skipping"))
    trials = [launches_of_trial(path, data.texts[path.text_id]) for path in data.paths]
    rows = np.repeat([path.rows[0] for path in data.paths], [len(trial["word_index"]) for trial in trials])
    keys = trial_keys(fixations)
    launches = fixations[keys].iloc[rows]
    for name in trials[0]:
        launches[name] = np.concatenate([trial[name] for trial in trials])
    table = eyetools.features(corpus, "reader-word", "length,frequency,eyelm", eyelm=model, device="cpu")
    needed = [*keys, "word_index", "skipped", "eyelm_p_skipped", "length", "frequency", "is_first_word", "is_last_word"]
    table = table[needed]
    if "landing" in fixations and fixations["landing"].notna().any() and model.config.reacts_to_landings:
        informed = eyetools.features(corpus, "reader-word", "eyelm", eyelm=model, use_landings=True, device="cpu")
        table["with landings"] = informed["eyelm_p_skipped"]
    return table.merge(launches, on=[*keys, "word_index"], validate="one_to_one").dropna()


def logistic(predictors: np.ndarray, outcome: np.ndarray) -> LogisticRegression:
    """A logistic regression, with a penalty too small to matter."""
    return LogisticRegression(C=100, solver="newton-cholesky").fit(predictors, outcome)


def fitted(predictors: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Each row's chance by a logistic regression."""
    predictors = scale(predictors.astype(float))
    return logistic(predictors, outcome).predict_proba(predictors)[:, 1]


def frequency_slopes(words: pd.DataFrame) -> dict[str, float]:
    """The effect of frequency on skipping, in log odds a Zipf unit, without and with EyeLM's chance as a covariate."""
    skipped, predictors = words["skipped"].to_numpy(bool), words[["frequency", "length"]].astype(float)
    adjusted = predictors.assign(log_odds=logit(words["eyelm_p_skipped"]))
    return {
        "frequency": logistic(predictors.to_numpy(), skipped).coef_[0, 0],
        "given EyeLM": logistic(adjusted.to_numpy(), skipped).coef_[0, 0],
    }


def skip_chances(words: pd.DataFrame) -> pd.DataFrame:
    """Each word's chance of a skip by EyeLM and by the regressions."""
    skipped = words["skipped"].to_numpy(bool)
    # Leaps over whole lines would rule a slope on the plain distance, so the regression has its logarithm too.
    log_distance = np.log1p(words["distance"])
    plain = np.column_stack([words["length"], words["frequency"], words["distance"], log_distance])
    curves = SplineTransformer(n_knots=6).fit_transform(
        np.column_stack([np.log1p(words["length"]), words["frequency"], log_distance])
    )
    places = words[["is_first_word", "is_last_word", "is_first_step", "is_on_later_line"]]
    log_odds = logit(words["eyelm_p_skipped"].to_numpy())[:, None]
    chances = {
        "EyeLM": words["eyelm_p_skipped"],
        "regression": fitted(plain, skipped),
        "splines": fitted(np.column_stack([curves, places, log_distance * words["length"]]), skipped),
        "EyeLM refitted": fitted(log_odds, skipped),
    }
    return pd.DataFrame(chances, index=words.index).join(words.filter(["with landings"]))


def log_losses(chances: pd.Series, happened: pd.Series) -> pd.Series:
    """Nats for each row."""
    return -np.log(chances.where(happened.astype(bool), 1 - chances))


def skip_scores(words: pd.DataFrame, chances: pd.DataFrame) -> dict[str, float]:
    """The log losses, EyeLM's gain on the regression with its standard error over readers, and the AUROCs."""
    skipped = words["skipped"].astype(bool)
    losses = chances.apply(log_losses, happened=skipped)
    gains = losses["regression"] - losses["EyeLM"]
    by_reader = gains.groupby(words["reader_id"])
    aurocs = {
        f"AUROC: {name}": roc_auc_score(skipped, chances[name])
        for name in chances.filter(["EyeLM", "with landings", "regression"])
    }
    return {
        "words": len(words),
        "skipped": skipped.mean(),
        "expected": chances["EyeLM"].mean(),
        **losses.mean(),
        "gain": gains.mean(),
        "its SE": ratio_error(by_reader.sum(), by_reader.size()),
        **aurocs,
    }


def fixation_scores(corpus: Corpus, model: EyeLM) -> dict[tuple[str, str], float]:
    """For each kind of saccade and for durations: the observed and the expected mean, and how well the rows agree."""
    table = eyetools.features(corpus, "fixation", "eyelm", eyelm=model, device="cpu")
    saccades = table.dropna(subset=["nscd", "eyelm_p_skip"])
    lengths = saccades["nscd"].astype(int)
    scores = {}
    for kind, happened in (("refixation", lengths == 0), ("skip", lengths > 1), ("regression", lengths < 0)):
        chances = saccades[f"eyelm_p_{kind}"]
        scores[kind, "observed"], scores[kind, "expected"] = happened.mean(), chances.mean()
        scores[kind, "AUROC"] = roc_auc_score(happened, chances)
    timed = table.dropna(subset=["nfd", "eyelm_duration"])
    scores["duration", "observed"], scores["duration", "expected"] = timed[["nfd", "eyelm_duration"]].mean()
    scores["duration", "r"] = timed["nfd"].corr(timed["eyelm_duration"])
    return scores


def calibration(chances: pd.Series, skipped: pd.Series) -> pd.DataFrame:
    """The mean chance and the share of skips, in bins of the chance."""
    bins = (chances * _N_BINS).astype(int).clip(upper=_N_BINS - 1)
    by_bin = pd.DataFrame({"expected": chances, "observed": skipped.astype(float)}).groupby(bins)
    return by_bin.mean().assign(share=by_bin.size() / len(chances))[by_bin.size() >= _FEWEST_IN_BIN]


def calibration_figure(curves: dict[str, dict[str, pd.DataFrame]]) -> Figure:
    """A panel for each corpus, with a curve for each model. A point's area is its share of the words."""
    n_rows = -(-len(curves) // 3)
    with drawing(6.5, 0.5 + 2.1 * n_rows) as figure:
        panels = figure.subplots(n_rows, 3, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, (name, of_models) in zip(panels, curves.items(), strict=False):
            axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle="--")
            for (label, curve), colour in zip(of_models.items(), (ORANGE, BLUE, GREEN), strict=False):
                axes.plot(curve["expected"], curve["observed"], color=colour, linewidth=1, label=label)
                axes.scatter(curve["expected"], curve["observed"], s=150 * curve["share"], color=colour, zorder=3)
            axes.set(title=name, xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        for axes in panels[len(curves) :]:
            axes.set_axis_off()
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
        figure.supxlabel("Predicted chance of a skip", size="medium")
        figure.supylabel("Share of words skipped", size="medium")
    return figure


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--left-out", type=click.Path(exists=True, path_type=Path), help="The folder of left-out models.")
@click.option("--corpus", "names", type=click.Choice(list(LANGUAGES)), multiple=True, help="Only this corpus.")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="A folder for skipping.png.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few trials.")
def main(corpora: Path, left_out: Path | None, names: tuple[str, ...], output: Path | None, quick: bool) -> None:
    if not left_out and not quick:
        raise click.UsageError("The bundled model has seen these corpora. Name models that have not, with --left-out.")
    of_all, of_next, of_fixations, curves = {}, {}, {}, {}
    for name in names or (["hindi"] if quick else LANGUAGES):
        corpus, model = read(corpora, name, quick), EyeLM.load(left_out / name if left_out else None)
        with collect_notes(quiet=True):
            words = word_table(corpus, model)
            of_fixations[name] = fixation_scores(corpus, model)
        chances = skip_chances(words)
        of_all[name] = skip_scores(words, chances)
        drawn = chances.filter(list(_DRAWN)).rename(columns=_DRAWN)
        curves[name] = {label: calibration(drawn[label], words["skipped"]) for label in drawn}
        next_words = words[(words["words_away"] == 1) & ~words["is_first_word"] & ~words["is_last_word"]]
        of_next[name] = skip_scores(next_words, skip_chances(next_words)) | frequency_slopes(next_words)

    tables = {
        "Every word; log losses in nats": of_all,
        "Words whose launch was on the word before, without a text's first and last": of_next,
        "Fixations": of_fixations,
    }
    for title, rows in tables.items():
        print(f"{title}\n{pd.DataFrame(rows).T.round(3).to_string()}\n")
    if output:
        output.mkdir(parents=True, exist_ok=True)
        save_figure(calibration_figure(curves), output / "skipping.png")


if __name__ == "__main__":
    main()
