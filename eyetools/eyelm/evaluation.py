"""The result of an evaluation: its tables, their standard errors and tests, and how it is printed.

Every measure is a ratio of two sums over the test trials. A table of tallies has each trial's part of those sums.
In the rows that come from one simulated reader, `sample` has that reader's number.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from ..io import FIGURE_SUFFIXES, check_folder, check_output
from ..messages import InputError, nearest
from ..paths import user_path
from ..report.saving import Content, Folder, save
from .benchmarks import Benchmarked, table_lines, with_error
from .metrics import MULTIMATCH, clustered_variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SACCADE_TABLE = "saccade table"
TALLY_COLUMNS = ["corpus", "fold", "text_id", "model", "sample", "measure", "numerator", "denominator"]

_KIND = "evaluation"
_TABLES = ("measures", "comparisons", "by_fold", "benchmarks", "curves", "training")
_LABELS = {
    "nll_bits": "NLL, bits a step",
    "nll_nats": "NLL, nats a step",
    "nld": "NLD (models: sampled)",
    "nld_greedy": "NLD, greedy",
    "nld_medoid": "NLD, medoid",
    "scasim": "Scasim, ms",
    **{f"multimatch_{name}": f"MultiMatch {name}" for name in MULTIMATCH},
    "skip_rate": "Skip rate",
    "refixation_rate": "Refixation rate",
    "regression_rate": "Regression rate",
    "return_sweep_rate": "Return sweep rate",
    "fixations_per_word": "Fixations a word",
    "mean_duration": "Mean duration, ms",
    "total_time": "Mean total time, ms",
}
_DIGITS = {"scasim": 0, "mean_duration": 1, "total_time": 1}
_TESTED_ON = {
    "both": "new readers and new texts",
    "reader": "new readers",
    "sentence": "new texts",
    "corpus": "a corpus that was left out",
}


@dataclass(frozen=True)
class Evaluation:
    """The result of `EyeLM.evaluate`. Of several corpora, every table but `training` has a column `corpus`.

    Attributes
    ----------
    measures, by_fold
        A row for each measure and model or baseline, and the same for each fold. For a model's rates and sampled
        NLD, `monte_carlo_error` is the part of `std_error` that more simulated readers would remove.
    comparisons
        Paired t tests of the first model against each other one.
    benchmarks, curves
        The size of each classic effect in the humans and in each model's simulated readers, and the points of `plot`.
    training
        The steps and time of each model that was trained.
    """

    measures: pd.DataFrame
    comparisons: pd.DataFrame
    by_fold: pd.DataFrame
    benchmarks: pd.DataFrame
    curves: pd.DataFrame
    training: pd.DataFrame
    record: dict[str, Any]
    inputs: tuple[Path, ...] = ()

    @classmethod
    def of(
        cls,
        tallies: pd.DataFrame,
        tested: list[str],
        benchmarks: Mapping[str, Benchmarked],
        training: pd.DataFrame,
        record: dict[str, Any],
        inputs: tuple[Path, ...] = (),
    ) -> Self:
        """The evaluation of the models named in `tested`, from `TALLY_COLUMNS` and each corpus's benchmarks."""
        # Trials of one fold are not independent, so errors are over folds; with a single fold, over its texts.
        cluster, errors_over = ("fold", "folds") if tallies["fold"].nunique() > 1 else ("text_id", "texts")
        measures, comparisons, by_fold = {}, {}, {}
        for corpus, rows in tallies.groupby("corpus", sort=False):
            ratios = _pooled_ratios(rows, tested, cluster)
            measures[corpus] = _measures(ratios)
            comparisons[corpus] = _comparisons(ratios, first=tested[0])
            by_fold[corpus] = _by_fold(rows)
        return cls(
            measures=_stacked(measures),
            comparisons=_stacked(comparisons),
            by_fold=_stacked(by_fold),
            benchmarks=_stacked({corpus: result.sizes for corpus, result in benchmarks.items()}),
            curves=_stacked({corpus: result.curves for corpus, result in benchmarks.items()}),
            training=training,
            record=record | {"errors_over": errors_over},
            inputs=inputs,
        )

    def to_dict(self) -> dict[str, Any]:
        """The tables and the record, in JSON's types."""
        return {name: json.loads(getattr(self, name).to_json(orient="records")) for name in _TABLES} | self.record

    def plot(self, output: str | Path | None = None, *, corpus: str | None = None) -> "Figure":
        """Draw the benchmarks' curves, the humans' beside the simulated readers'.

        Parameters
        ----------
        output : path, optional
            A .png, .svg or .pdf file to save the figure as.
        corpus : str, optional
            Of several corpora, the one to draw. By default the first.
        """
        from ..style import save_figure
        from .benchmarks.figure import curves_figure

        check_output(output, self.inputs, FIGURE_SUFFIXES)
        names = self._corpora()
        if corpus is not None and corpus not in names:
            remedy = nearest(corpus, names) if names != [""] else "There is only one, so name none."
            raise InputError(f"There are no results for a corpus called {corpus}. {remedy}")
        name = names[0] if corpus is None else corpus
        records = self.record.get("corpora") or [self.record["corpus"]]
        humans = "The corpus" if any(record.get("simulated") for record in records) else "Humans"
        figure = curves_figure(_rows_of(self.benchmarks, name), _rows_of(self.curves, name), name, humans)
        if output is not None:
            save_figure(figure, output)
        return figure

    def save(self, folder: str | Path) -> None:
        """Write the tables as CSV, the figure as benchmarks.png, and evaluation.txt and evaluation.json.

        Parameters
        ----------
        folder : path
            The folder to write. Other files in it stay. Of several corpora, each gets its own figure.
        """
        files: dict[str, Content] = {f"{table}.csv": getattr(self, table) for table in _TABLES}
        for name in self._corpora():
            files[f"benchmarks-{name}.png" if name else "benchmarks.png"] = self.plot(corpus=name)
        files[f"{_KIND}.txt"] = f"{self}\n"
        files[f"{_KIND}.json"] = self.record
        save({user_path(folder): Folder(_KIND, files)}, self.inputs)

    def _corpora(self) -> list[str]:
        """The names of the corpora. That of a single one is empty."""
        return list(self.measures["corpus"].unique()) if "corpus" in self.measures else [""]

    def __str__(self) -> str:
        lines = [self._heading(), "For NLL, NLD and Scasim, lower is better. The differences are paired."]
        for name in self._corpora():
            lines += _corpus_lines(name, _rows_of(self.measures, name), _rows_of(self.comparisons, name))
            lines += ["", *table_lines(_rows_of(self.benchmarks, name))]
        lines += ["", "Report the gain over the table, and the sampled NLD beside another human's."]
        for model, runs in self.training.groupby("model", sort=False):
            steps, seconds, cpu = runs[["steps", "seconds", "cpu_seconds"]].mean()
            lines.append(f"Training {model}, a fold: {steps:.0f} steps, {seconds:.0f} s ({cpu:.0f} s of CPU).")
        return "\n".join(lines)

    def _heading(self) -> str:
        options = self.record["options"]
        folds = f"{options['folds']} folds"
        if options["fold"] and options["split"] != "corpus":
            folds = f"Fold {options['fold']} of {options['folds']}"
        tested_on = _TESTED_ON[options["split"]]
        if self.training.empty:  # the models came trained, so only the table was fitted to the folds
            tested_on += " for the saccade table"
        return (
            f"{folds}, tested on {tested_on}. Standard errors, in brackets, are over {self.record['errors_over']}.\n"
            "Those of a model's rates and sampled NLD are also over its simulated readers."
        )


def check_evaluation_folder(folder: str | Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before the work, a folder in which `Evaluation.save` would harm a file."""
    names = [*(f"{table}.csv" for table in _TABLES), "benchmarks.png", f"{_KIND}.txt", f"{_KIND}.json"]
    check_folder(folder, _KIND, names, inputs)


def _rows_of(table: pd.DataFrame, corpus: str) -> pd.DataFrame:
    return table[table["corpus"] == corpus] if corpus else table


class _PooledRatio(NamedTuple):
    """A measure over all the test trials, and how far each fold or text, and each simulated reader, moves it."""

    value: float
    influences: pd.Series
    sample_influences: pd.Series

    @property
    def monte_carlo_error(self) -> float:
        """The same simulated readers read every fold's texts, so the folds cannot show this error."""
        return math.sqrt(clustered_variance(self.sample_influences))

    @property
    def std_error(self) -> float:
        error = math.sqrt(clustered_variance(self.influences))
        return math.hypot(error, self.monte_carlo_error) if len(self.sample_influences) else error

    def minus(self, other: "_PooledRatio") -> "_PooledRatio":
        """The paired difference."""
        return _PooledRatio(
            self.value - other.value,
            self.influences.sub(other.influences, fill_value=0),
            self.sample_influences.sub(other.sample_influences, fill_value=0),
        )


# By measure and model.
_PooledRatios = dict[tuple[str, str], _PooledRatio]


def _pooled_ratios(tallies: pd.DataFrame, tested: list[str], cluster: str) -> _PooledRatios:
    """Each measure of each model and baseline that has it, in the order in which they are shown."""
    groups = dict(iter(tallies.groupby(["measure", "model"])))
    models = dict.fromkeys([*tested, *tallies["model"]])
    ratios = {}
    for measure in _LABELS:
        for model in models:
            key = (measure, model)
            if key not in groups:
                continue
            rows = groups[key]
            total = rows["denominator"].sum()
            if total > 0:
                value = rows["numerator"].sum() / total
                parts = (rows["numerator"] - value * rows["denominator"]) / total
                ratios[key] = _PooledRatio(
                    value, parts.groupby(rows[cluster]).sum(), parts.groupby(rows["sample"]).sum()
                )
    return ratios


def _measures(ratios: _PooledRatios) -> pd.DataFrame:
    rows = [(*key, ratio.value, ratio.std_error, ratio.monte_carlo_error) for key, ratio in ratios.items()]
    return pd.DataFrame(rows, columns=["measure", "model", "value", "std_error", "monte_carlo_error"])


def _comparisons(ratios: _PooledRatios, first: str) -> pd.DataFrame:
    """Paired t tests of the first model against each other one, on every measure that both have."""
    rows = []
    for (measure, other), theirs in ratios.items():
        ours = ratios.get((measure, first))
        if other == first or ours is None:
            continue
        paired = ours.minus(theirs)
        difference, error, df = paired.value, paired.std_error, len(paired.influences) - 1
        if len(paired.sample_influences):
            df = min(df, len(paired.sample_influences) - 1)
        p_value = 2 * stats.t.sf(abs(difference) / error, df) if error > 1e-12 else np.nan
        rows.append((measure, first, other, difference, error, df, p_value))
    return pd.DataFrame(rows, columns=["measure", "model", "against", "difference", "std_error", "df", "p_value"])


def _by_fold(tallies: pd.DataFrame) -> pd.DataFrame:
    sums = tallies.groupby(["fold", "measure", "model"], sort=False)[["numerator", "denominator"]].sum()
    return (sums["numerator"] / sums["denominator"]).dropna().rename("value").reset_index()


def _stacked(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """The tables of the corpora as one, with a column `corpus` if there are several."""
    table = pd.concat(tables, names=["corpus"])
    return table.reset_index("corpus", drop=len(tables) == 1).reset_index(drop=True)


def _corpus_lines(title: str, measures: pd.DataFrame, comparisons: pd.DataFrame) -> list[str]:
    """One corpus's lines of text. An error or a p that cannot be computed is left out."""
    first = measures["model"].iloc[0]
    tests = {(test["measure"], test["against"]): test for test in comparisons.to_dict("records")}
    difference_heading = f"{first[-11:]} minus it"
    lines = ["", f"{title[:39]:<40}{'value':>18}{difference_heading:>22}{'p':>9}"]
    # Most saccades run along a line, so the median difference in direction is 0 for any two readers.
    printed = measures[measures["measure"] != "multimatch_direction"]
    for measure, rows in printed.groupby("measure", sort=False):
        label, digits = _LABELS[str(measure)], _DIGITS.get(str(measure), 3)
        for model, value, error in rows[["model", "value", "std_error"]].to_numpy():
            line = f"{label:<23}{model[-16:]:<17}{with_error(value, error, digits):>18}"
            label = ""
            test = tests.get((measure, model))
            if test:
                line += f"{with_error(test['difference'], test['std_error'], digits, sign='+'):>22}"
                if math.isfinite(test["p_value"]):
                    line += f"{test['p_value']:>9.2g}"
            lines.append(line)
    against_table = tests["nll_bits", SACCADE_TABLE]
    return [*lines, "", _gain_sentence(first, against_table["difference"], against_table["p_value"])]


def _gain_sentence(model: str, bits: float, p_value: float) -> str:
    sentence = f"{model} needs {abs(bits):.3f} bits a step {'fewer' if bits < 0 else 'more'} than the saccade table"
    return f"{sentence} (p = {p_value:.2g})." if math.isfinite(p_value) else f"{sentence}."
