"""Which of the EyeLM paper's six effects on the next fixation replicate, out of sample, on five corpora.

Each corpus is scored by a model that was trained on the other corpora alone. It writes replication.csv and
replication.png, and prints the table of docs/results/studies.md.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import eyetools
from eyetools.io import write_table
from eyetools.studies.fixation_effects import CHECKS
from eyetools.style import BLUE, GREY, ORANGE, RED, drawing, save_figure

# The folder and the language.
CORPORA = {
    "UCL": ("ucl", "en"),
    "Provo": ("provo-scanpaths", "en"),
    "devs2": ("devs2", "en"),
    "two-line": ("two-line-sentences", "en"),
    "CopCo": ("copco", "da"),
}
COLOURS = {"same": BLUE, "opposite": RED, "fragile": ORANGE, "unclear": GREY}


def effects_of(folder: Path, language: str, model: Path | None, quick: bool) -> pd.DataFrame:
    corpus = eyetools.read_corpus(folder)
    if quick:
        corpus = replace(corpus, fixations=corpus.require_fixations("The study").head(60).drop(columns="landing"))
    study = eyetools.next_fixation(corpus, eyelm=model, language=language, in_sample=quick)
    return study.tables["effects"]


def draw_effect(axes: Axes, rows: pd.DataFrame) -> None:
    """One effect, with a row for each corpus."""
    scale = rows["predictor_sd"] / rows["outcome_sd"]
    heights = np.arange(len(rows))
    colours = rows["verdict_paper_model"].map(COLOURS).tolist()
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(heights, rows["conf_low"] * scale, rows["conf_high"] * scale, colors=colours)
    axes.scatter(rows["estimate"] * scale, heights, c=colours, s=26, zorder=3)
    for name in CHECKS:
        axes.scatter(rows[name] * scale, heights + 0.25, color=GREY, marker="|", s=24, linewidth=1)
    first = rows.iloc[0]
    effect = f"{first['outcome'].upper()} on {first['predictor'].removeprefix('eyelm_')}"
    axes.set(title=f"{effect}\n(paper: {first['paper_sign']})", ylim=(len(rows) - 0.4, -0.5))
    axes.set_yticks(heights, rows["corpus"])
    axes.locator_params(axis="x", nbins=4)


def replication_plot(effects: pd.DataFrame) -> Figure:
    with drawing(9, 6) as figure:
        panels = figure.subplots(2, effects["outcome"].nunique(), sharey=True, squeeze=False).T.ravel()
        for axes, (_, rows) in zip(panels, effects.groupby(["outcome", "predictor"], sort=False), strict=True):
            draw_effect(axes, rows)
        marks = [panels[0].scatter([], [], color=colour, label=name) for name, colour in COLOURS.items()]
        marks.append(panels[0].scatter([], [], color=GREY, marker="|", label="the three checks"))
        figure.legend(handles=marks, loc="outside upper center", ncols=len(marks))
        figure.supxlabel("SDs of the outcome for one SD of the predictor, with the 95% interval", size=9)
    return figure


def markdown_table(effects: pd.DataFrame) -> str:
    cells = [f"{row.estimate:+.3f} {row.verdict_paper_model}" for row in effects.itertuples()]
    table = effects.assign(cell=cells).pivot_table(
        values="cell", index=["outcome", "predictor", "paper_sign"], columns="corpus", aggfunc="first", sort=False
    )
    return table.reset_index().to_markdown(index=False)


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--models", type=Path, help="A folder with each corpus's left-out model. By default, cross-fit.")
@click.option("-o", "--output", type=Path, default=Path(), help="The folder to write.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few fixations.")
def main(corpora: Path, models: Path | None, output: Path, quick: bool) -> None:
    names = ["devs2"] if quick else list(CORPORA)
    by_corpus = {}
    for name in names:
        folder, language = CORPORA[name]
        model = models / folder if models else None
        by_corpus[name] = effects_of(corpora / folder, language, model, quick)
    effects = pd.concat(by_corpus, names=["corpus"]).reset_index("corpus")
    output.mkdir(parents=True, exist_ok=True)
    write_table(effects, output / "replication.csv")
    save_figure(replication_plot(effects), output / "replication.png")
    click.echo(markdown_table(effects))


if __name__ == "__main__":
    main()
