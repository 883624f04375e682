"""Which of the EyeLM paper's effects on the next fixation replicate, out of sample, on five corpora.

It runs `analyze next-fixation` on trials drawn at random from each corpus, scored by a model that was trained on other
corpora alone. It writes replication.csv and replication.png, and prints the tables of docs/results/studies.md.
"""

from dataclasses import replace
from pathlib import Path

import _eyelm
import click
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import eyetools
from eyetools import Corpus
from eyetools.io import write_table
from eyetools.studies import Study
from eyetools.studies.fixation_effects import CHECKS, confirms
from eyetools.studies.fixation_outcomes import LOGIT, OUTCOMES, PREDICTABILITY, PREDICTORS
from eyetools.studies.fixation_plots import with_strictest_interval
from eyetools.style import BLUE, GREEN, GREY, ORANGE, RED, drawing, save_figure

CORPORA = {
    "UCL": "ucl",
    "devs2": "devs2",
    "two-line": "two-line-sentences",
    "Provo": "provo-scanpaths",
    "CopCo": "copco",
}
COLOURS = {"same": BLUE, "opposite": RED, "positive": GREEN, "negative": GREEN, "fragile": ORANGE, "unclear": GREY}
KEYS = {"the paper’s sign": BLUE, "opposite": RED, "not in the paper": GREEN, "fragile": ORANGE, "unclear": GREY}


def sampled(corpus: Corpus, n_fixations: int) -> Corpus:
    """Whole trials in a random order, until they have that many fixations."""
    fixations = corpus.require_fixations("The study")
    trials = fixations.groupby(["reader_id", "text_id"]).ngroup().to_numpy()
    sizes = np.bincount(trials)
    order = np.random.default_rng(0).permutation(len(sizes))
    n_before = sizes[order].cumsum() - sizes[order]
    kept = fixations[np.isin(trials, order[n_before < n_fixations])].reset_index(drop=True)
    words = corpus.words[corpus.words["text_id"].isin(kept["text_id"])].reset_index(drop=True)
    return replace(corpus, words=words, fixations=kept)


def effects_of(study: Study) -> pd.DataFrame:
    effects = with_strictest_interval(study.tables["effects"], study.tables["checks"])
    scores = study.tables["features"]
    return effects.assign(
        n_readers=scores["reader_id"].nunique(),
        n_texts=scores["text_id"].nunique(),
        logit_correlation=scores[LOGIT].corr(scores[PREDICTABILITY]),
    )


def draw_effect(axes: Axes, rows: pd.DataFrame) -> None:
    """One effect, with a row for each corpus."""
    outcome = OUTCOMES[rows["outcome"].iloc[0]]
    scale = rows["predictor_sd"] if outcome.is_binary else rows["predictor_sd"] / rows["outcome_sd"]
    heights = np.arange(len(rows))
    colours = rows["verdict"].map(COLOURS).tolist()
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(heights, rows["strict_low"] * scale, rows["strict_high"] * scale, colors=colours)
    axes.scatter(rows["strict_estimate"] * scale, heights, c=colours, s=22, zorder=3)
    for name in CHECKS:
        axes.scatter(rows[name] * scale, heights + 0.35, color=GREY, marker="|", s=16, linewidth=0.8)
    axes.set(title=f"{outcome.label} on {PREDICTORS[rows['predictor'].iloc[0]]}", ylim=(len(rows) - 0.3, -0.5))
    axes.set_yticks(heights, rows["corpus"])
    axes.locator_params(axis="x", nbins=5)


def replication_plot(effects: pd.DataFrame) -> Figure:
    shape = effects["outcome"].nunique(), effects["predictor"].nunique()
    with drawing(8, 0.8 + 1.65 * shape[0]) as figure:
        panels = figure.subplots(*shape, sharex="row", sharey=True, squeeze=False).ravel()
        for axes, (_, rows) in zip(panels, effects.groupby(["outcome", "predictor"], sort=False), strict=True):
            draw_effect(axes, rows)
        marks = [panels[0].scatter([], [], color=colour, label=name) for name, colour in KEYS.items()]
        marks.append(panels[0].scatter([], [], color=GREY, marker="|", label="the checks"))
        figure.legend(handles=marks, loc="outside upper center", ncols=len(marks), columnspacing=1, handletextpad=0.2)
        figure.supxlabel(
            "SDs of the outcome, or log odds of a regression, for one SD of the predictor:\n"
            "the strictest model, with its 95% interval",
            size=9,
        )
    return figure


def by_corpus(effects: pd.DataFrame, cells: list[str]) -> pd.DataFrame:
    """A row for each effect, and a column of `cells` for each corpus."""
    labels = [f"{OUTCOMES[row.outcome].label} on {PREDICTORS[row.predictor]}" for row in effects.itertuples()]
    paper = effects["paper_sign"].map({"positive": "+", "negative": "-"}).fillna("")
    long = effects.assign(effect=labels, paper=paper, cell=cells)
    return long.pivot_table("cell", ["effect", "paper"], "corpus", aggfunc="first", sort=False).reset_index()


def verdict_table(effects: pd.DataFrame) -> pd.DataFrame:
    """The slope for one SD, its t or z, and the verdict. A star marks a finding that fails given the saccade in."""
    cells = []
    for row in effects.itertuples():
        is_found = row.verdict not in ("unclear", "fragile")
        is_explained = is_found and not confirms(row.given_saccade, row.given_saccade_p_value, row.estimate)
        verdict = row.verdict + ("\\*" if is_explained else "")
        cells.append(f"{row.estimate * row.predictor_sd:+.3f} ({row.statistic:z.1f}) {verdict}")
    return by_corpus(effects, cells)


def forward_table(effects: pd.DataFrame) -> pd.DataFrame:
    """The slope of the saccade for one SD without the regressions, in brackets if it is not significant."""
    rows = effects[effects["outcome"] == "nscd"]
    cells = []
    for row in rows.itertuples():
        slope = f"{row.without_regressions * row.predictor_sd:+.3f}"
        cells.append(slope if row.without_regressions_p_value < 0.05 else f"({slope})")
    return by_corpus(rows, cells)


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--models", type=Path, help="A folder with each corpus's left-out model. By default, cross-fit.")
@click.option("--fixations", default=30_000, show_default=True, help="How many to draw from each corpus, at most.")
@click.option("--cores", type=int, help="How many mixed models to fit at a time. By default, one a core.")
@click.option("-o", "--output", type=Path, default=Path(), help="The folder to write.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few fixations.")
def main(corpora: Path, models: Path | None, fixations: int, cores: int | None, output: Path, quick: bool) -> None:
    options = {"in_sample": True, "outcomes": "nscd", "predictor": "logit", "cores": 1} if quick else {"cores": cores}
    tables = {}
    for name in ["devs2"] if quick else CORPORA:
        folder = CORPORA[name]
        corpus = sampled(_eyelm.read(corpora, folder), 60 if quick else fixations)
        tables[name] = effects_of(eyetools.next_fixation(corpus, eyelm=models / folder if models else None, **options))
    effects = pd.concat(tables, names=["corpus"]).reset_index("corpus").reset_index(drop=True)
    output.mkdir(parents=True, exist_ok=True)
    write_table(effects, output / "replication.csv")
    save_figure(replication_plot(effects), output / "replication.png")

    for table in (verdict_table(effects), forward_table(effects)):
        click.echo(table.to_markdown(index=False, disable_numparse=True) + "\n")
    facts = effects.groupby("corpus", sort=False)[["n_readers", "n_texts", "logit_correlation"]].first()
    click.echo(facts.to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main()
