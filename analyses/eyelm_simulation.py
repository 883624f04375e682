"""How like real readers are EyeLM's simulated ones, on corpora that the model has not seen?

\b
    ./run python analyses/eyelm_simulation.py "$EYETOOLS_CORPORA" --left-out left-out/ -o docs/figures

train_bundled_eyelm.py --left-out makes such models. It prints the benchmarks, the rates, and how well the simulated
readers' word means match the humans'. Those are set beside a regression on length, frequency and surprisal that is
fitted to the other English corpora, or for another language on length and frequency, fitted to all the others.
"""

from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
from _eyelm import LANGUAGES, ratio_error, read, read_datasets
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

import eyetools
from eyetools import Corpus, EyeLM
from eyetools.compute.runtime import Runtime
from eyetools.eyelm.benchmarks import BENCHMARKS, Benchmarked, benchmarked, is_clear, with_error, word_table
from eyetools.eyelm.benchmarks.definitions import TOLERANCE
from eyetools.eyelm.benchmarks.figure import curves_figure
from eyetools.eyelm.data import Dataset, Scanpath
from eyetools.eyelm.metrics import rates
from eyetools.eyelm.simulate import generate, plan_trials
from eyetools.eyelm.stimuli import stimuli_of
from eyetools.style import BLUE, GREY, ORANGE, drawing, figure_bytes

TIMES = ["gaze", "total_time"]
MODEL = "a model that has not seen it"
PROVO = "provo-scanpaths"  # it has cloze norms, and its curves are drawn
# Each rate's label, scale and digits.
RATES = {
    "skip_rate": ("skips, %", 100, 1),
    "refixation_rate": ("refixations, %", 100, 1),
    "regression_rate": ("regressions, %", 100, 1),
    "return_sweep_rate": ("return sweeps, %", 100, 1),
    "fixations_per_word": ("fixations a word", 1, 2),
    "mean_duration": ("mean duration, ms", 1, 0),
    "total_time": ("mean total time, ms", 1, 0),
}
MOST_WORDS_READ = 1_000_000  # by the simulated readers of one corpus
MOST_WORD_MEANS = 10_000  # of one corpus


class CorpusResult(NamedTuple):
    """One corpus's benchmarks against all readers, against the typical ones, and with cloze; its rates and words."""

    everyone: Benchmarked
    typical: Benchmarked | None
    with_cloze: Benchmarked | None
    rates: dict[str, str]
    words: pd.DataFrame


def result_of(
    corpus: Corpus, data: Dataset, typical: list[str], model: EyeLM, n_readers: int, cloze: pd.DataFrame | None
) -> CorpusResult:
    runtime = Runtime("cpu")
    words = word_table(data, model.config, runtime)
    n_readers = min(n_readers, MOST_WORDS_READ // len(words))
    planned = plan_trials(data.texts, range(n_readers), model.config.typical_readers, seed=0)
    trials = generate(model.network(runtime), stimuli_of(data, model.config, runtime), planned, seed=0)
    simulated = {MODEL: [trial.path for trial in trials]}
    typical_paths = data.only(data.paths, set(typical)).paths
    with_cloze = None
    if cloze is not None:
        with_cloze = benchmarked(data.paths, simulated, words.assign(cloze=aligned_cloze(data, cloze)))
    return CorpusResult(
        everyone=benchmarked(data.paths, simulated, words),
        typical=benchmarked(typical_paths, simulated, words) if typical_paths else None,
        with_cloze=with_cloze,
        rates=rate_cells(data, simulated[MODEL]),
        words=word_times(corpus, words, model),
    )


def aligned_cloze(data: Dataset, norms: pd.DataFrame) -> np.ndarray:
    """Provo's cloze for each word. The norms divide a few words differently, so they are matched by spelling."""
    columns = []
    for key, text in data.texts.items():
        rows = norms[norms["text_id"] == int(key.partition("/")[2])]
        cloze = np.full(len(text.words), np.nan)
        for ours, theirs, size in SequenceMatcher(None, text.words, rows["word"].tolist()).get_matching_blocks():
            cloze[ours : ours + size] = rows["cloze"].iloc[theirs : theirs + size]
        columns.append(cloze)
    return np.concatenate(columns)


def word_times(corpus: Corpus, words: pd.DataFrame, model: EyeLM) -> pd.DataFrame:
    """The words of the first texts, with the humans' mean times, and with EyeLM's as `features` gives them."""
    keys = ["text_id", "word_index"]
    observed = eyetools.features(corpus, "reader-word", "none").groupby(keys)[TIMES].mean().astype("float64")
    first_texts = corpus.words[corpus.words["text_id"].isin(corpus.words["text_id"].iloc[:MOST_WORD_MEANS])]
    expected = model.word_expectations(Corpus(first_texts, record=corpus.record), Runtime("cpu"))
    # The dataset's ids begin with the name of the corpus.
    own_ids = words["text_id"].str.partition("/")[2]
    words = words.assign(text_id=own_ids, word_index=words.groupby("text_id").cumcount() + 1)
    return words.join(observed, on=keys).join(expected, on=keys, how="inner")


def rate_cells(data: Dataset, simulated: list[Scanpath]) -> dict[str, str]:
    """The humans' rates, and the simulated ones with their errors over readers. Texts weigh by their human trials."""
    rows = []
    for key, humans in data.by_text.items():
        rows += [("human", len(humans), *ratio) for ratio in rates(humans, data.texts[key])]
    for path in simulated:
        weight = len(data.by_text[path.text_id])
        rows += [(path.reader_id, weight, *ratio) for ratio in rates([path], data.texts[path.text_id])]
    table = pd.DataFrame(rows, columns=["reader", "weight", "measure", "part", "whole"])
    table[["part", "whole"]] = table[["part", "whole"]].mul(table["weight"], axis=0)
    cells = {}
    for measure, of_measure in table.groupby("measure", sort=False):
        label, scale, digits = RATES[str(measure)]
        sums = of_measure.groupby("reader")[["part", "whole"]].sum()
        human, readers = sums.loc["human"], sums.drop("human")
        value = readers["part"].sum() / readers["whole"].sum()
        error = ratio_error(readers["part"], readers["whole"])
        observed = scale * human["part"] / human["whole"]
        cells[label] = f"{observed:.{digits}f}<br>{with_error(scale * value, scale * error, digits)}"
    return cells


def correlations(name: str, words: dict[str, pd.DataFrame]) -> dict[str, str]:
    """The correlation of the humans' word means with EyeLM's, and with a regression's."""
    predictors = ["length", "frequency"]
    others = [table for other, table in words.items() if other != name]
    with_surprisal = [table for table in others if "surprisal" in table]
    if "surprisal" in words[name] and with_surprisal:
        predictors.append("surprisal")
        others = with_surprisal
    # A word that the list of frequencies lacks is a rare one.
    training, test = (table.fillna({"frequency": 0}) for table in (pd.concat(others), words[name]))
    cells = {}
    for time in TIMES:
        known, rows = training.dropna(subset=time), test.dropna(subset=[time, f"eyelm_{time}"])
        fitted = LinearRegression().fit(known[predictors], known[time]).predict(rows[predictors])
        cells[time] = f"{rows[time].corr(rows[f'eyelm_{time}']):.2f}; {np.corrcoef(rows[time], fitted)[0, 1]:.2f}"
    return cells


def size_cells(sizes: pd.DataFrame) -> dict[str, str]:
    """The humans' size and the simulated one, which is bold if within a third. `?` marks an unclear human effect."""
    cells = {}
    for row in sizes.assign(is_clear=is_clear(sizes))[sizes["left_out"].isna()].to_dict("records"):
        digits = 2 if row["benchmark"] in ("launch_site", "skip_predictability") else 1
        human = with_error(row["human"], row["human_std_error"], digits) + ("" if row["is_clear"] else "?")
        simulated = with_error(row["simulated"], row["simulated_std_error"], digits)
        label = f"{BENCHMARKS[row['benchmark']].label}, {row['unit']}"
        cells[label] = f"{human}<br>**{simulated}**" if row["within_a_third"] else f"{human}<br>{simulated}"
    return cells


def counts(name: str, results: dict[str, CorpusResult]) -> dict[str, str]:
    result = results[name]
    sizes = result.everyone.sizes.dropna(subset="simulated")
    flags = {
        "the humans' sign": sizes["same_sign"],
        "the sign, where theirs is clear": sizes["same_sign"][is_clear(sizes)],
        "within a third": sizes["within_a_third"],
    }
    if result.typical:
        flags["within a third of the typical readers"] = result.typical.sizes["within_a_third"].dropna()
    # Corpora differ, so this shows how near a model that had learnt the others perfectly might come.
    others = pd.concat(each.everyone.sizes for other, each in results.items() if other != name)
    medians = sizes["benchmark"].map(others.groupby("benchmark")["human"].median())
    is_near = (medians - sizes["human"]).abs() <= TOLERANCE * sizes["human"].abs()
    flags["the other corpora's humans within a third"] = is_near
    return {label: f"{values.sum()} of {len(values)}" for label, values in flags.items()}


def print_table(title: str, names: list[str], cells_of: Callable[[str], dict[str, str]]) -> None:
    """A Markdown table with a column for each corpus."""
    table = pd.DataFrame({name: cells_of(name) for name in names}).fillna("")
    print(f"\n{title}\n\n| | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for label, cells in table.iterrows():
        print(f"| {label} | {' | '.join(cells)} |")


def sizes_figure(sizes: dict[str, pd.DataFrame]) -> Figure:
    """A panel for each benchmark, with a row for each corpus."""
    with drawing(10, 8.5) as figure:
        *panels, key = figure.subplots(4, 3, sharey=True).ravel()
        for axes, (name, benchmark) in zip(panels, BENCHMARKS.items(), strict=True):
            rows = pd.concat([table[table["benchmark"] == name] for table in sizes.values()])
            places, human = np.arange(len(rows)), rows["human"].to_numpy()
            band = {"color": GREY, "alpha": 0.2, "label": "Within a third of the humans' size"}
            axes.barh(places, 2 * TOLERANCE * human, left=(1 - TOLERANCE) * human, **band)
            for readers, label, colour, shift in (
                ("human", "Humans", BLUE, -0.17),
                ("simulated", "Simulated", ORANGE, 0.17),
            ):
                margins = 1.96 * rows[f"{readers}_std_error"]
                axes.errorbar(rows[readers], places + shift, xerr=margins, fmt="o", ms=3, lw=1, c=colour, label=label)
            axes.axvline(0, color=GREY, linewidth=0.6)
            axes.use_sticky_edges = False
            axes.set_title(benchmark.label, loc="left")
            axes.set(xlabel=rows["unit"].iloc[0], ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(places, list(sizes))
        key.legend(*panels[0].get_legend_handles_labels(), loc="center", title="With 95% intervals")
        key.axis("off")
    return figure


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--left-out", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The models' folder.")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="A folder for the figures.")
@click.option("--readers", default=100, help="How many to simulate, or fewer for a corpus of over 10,000 words.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, with the bundled model on a few trials.")
def main(corpora: Path, left_out: Path | None, output: Path | None, readers: int, quick: bool) -> None:
    if left_out is None and not quick:
        raise click.UsageError("Name the models with --left-out. The bundled one has seen these corpora.")
    datasets, typical = read_datasets(corpora, quick)
    names = [name for name in LANGUAGES if name in datasets]
    results = {}
    for name in names:
        model = EyeLM.load(left_out and left_out / name)
        cloze = pd.read_csv(corpora / "provo" / "words.csv") if name == PROVO else None
        corpus = read(corpora, name, quick)
        results[name] = result_of(corpus, datasets[name], typical, model, 4 if quick else readers, cloze)

    sizes = {name: result.everyone.sizes for name, result in results.items()}
    words = {name: result.words for name, result in results.items()}
    print_table("Benchmarks (SE): the humans, then the simulated readers", names, lambda name: size_cells(sizes[name]))
    print_table("Benchmarks that have", names, lambda name: counts(name, results))
    print_table("Rates: the humans, then the simulated readers", names, lambda name: results[name].rates)
    print_table("Correlation with the word means: EyeLM; the regression", names, lambda name: correlations(name, words))
    for name, result in results.items():
        if result.with_cloze:
            of_cloze = size_cells(result.with_cloze.sizes.query("benchmark.str.endswith('predictability')"))
            print(f"\nWith cloze, on {name}:", *(f"{label}: {cell}" for label, cell in of_cloze.items()), sep="\n")
    if output:
        output.mkdir(parents=True, exist_ok=True)
        shown = PROVO if PROVO in results else names[0]
        figures = {"benchmarks": sizes_figure(sizes), "benchmark-curves": curves_figure(*results[shown].everyone)}
        for name, figure in figures.items():
            (output / f"{name}.png").write_bytes(figure_bytes(figure, dpi=110))


if __name__ == "__main__":
    main()
