"""The result of an evaluation: its tables, their standard errors and tests, and how it is printed.

Every measure is a ratio of two sums over the test trials. A table of tallies has each trial's part of those sums.
"""

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

from .metrics import MULTIMATCH

SACCADE_TABLE = "saccade table"
TALLY_COLUMNS = ["corpus", "fold", "text_id", "model", "measure", "numerator", "denominator"]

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
    """The result of `EyeLM.evaluate`. Of several corpora, the first three tables have a column `corpus`.

    Attributes
    ----------
    measures, by_fold
        A row for each measure and model or baseline, and the same for each fold.
    comparisons
        Paired t tests of the first model against each other one.
    training
        The steps and time of each model that was trained.
    """

    measures: pd.DataFrame
    comparisons: pd.DataFrame
    by_fold: pd.DataFrame
    training: pd.DataFrame
    record: dict[str, Any]

    @classmethod
    def of(cls, tallies: pd.DataFrame, tested: list[str], training: pd.DataFrame, record: dict[str, Any]) -> Self:
        """The evaluation of the models named in `tested`, from a table with `TALLY_COLUMNS`."""
        # Trials of one fold are not independent, so errors are over folds; with a single fold, over its texts.
        cluster, errors_over = ("fold", "folds") if tallies["fold"].nunique() > 1 else ("text_id", "texts")
        measures, comparisons, by_fold = {}, {}, {}
        for corpus, rows in tallies.groupby("corpus", sort=False):
            ratios = _pooled_ratios(rows, tested, cluster)
            measures[corpus] = _measures(ratios)
            comparisons[corpus] = _comparisons(ratios, first=tested[0])
            by_fold[corpus] = _by_fold(rows)
        record = record | {"errors_over": errors_over}
        return cls(_stacked(measures), _stacked(comparisons), _stacked(by_fold), training, record)

    def to_dict(self) -> dict[str, Any]:
        """The tables and the record, in JSON's types."""
        tables = {
            "measures": self.measures,
            "comparisons": self.comparisons,
            "by_fold": self.by_fold,
            "training": self.training,
        }
        return {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()} | self.record

    def __str__(self) -> str:
        lines = [self._heading(), "For NLL, NLD and Scasim, lower is better. The differences are paired."]
        if "corpus" in self.measures:
            for name, measures in self.measures.groupby("corpus", sort=False):
                lines += _corpus_lines(str(name), measures, self.comparisons[self.comparisons["corpus"] == name])
        else:
            lines += _corpus_lines("", self.measures, self.comparisons)
        lines.append("Report the gain over the table, and the sampled NLD beside another human's.")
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
        return f"{folds}, tested on {tested_on}. Standard errors, in brackets, are over {self.record['errors_over']}."


class _PooledRatio(NamedTuple):
    """A measure over all the test trials, and how far each fold or text moves it, which gives its standard error."""

    value: float
    influences: pd.Series


# By measure and model.
_PooledRatios = dict[tuple[str, str], _PooledRatio]


def _pooled_ratios(tallies: pd.DataFrame, tested: list[str], cluster: str) -> _PooledRatios:
    """Each measure of each model and baseline that has it, in the order in which they are shown."""
    sums = tallies.groupby(["measure", "model", cluster])[["numerator", "denominator"]].sum()
    models = dict.fromkeys([*tested, *tallies["model"]])
    ratios = {}
    for measure in _LABELS:
        for model in models:
            key = (measure, model)
            if key not in sums.index:
                continue
            clusters = sums.loc[key]
            total = clusters["denominator"].sum()
            if total > 0:
                value = clusters["numerator"].sum() / total
                ratios[key] = _PooledRatio(value, (clusters["numerator"] - value * clusters["denominator"]) / total)
    return ratios


def _measures(ratios: _PooledRatios) -> pd.DataFrame:
    rows = [(*key, ratio.value, _standard_error(ratio.influences)) for key, ratio in ratios.items()]
    return pd.DataFrame(rows, columns=["measure", "model", "value", "std_error"])


def _comparisons(ratios: _PooledRatios, first: str) -> pd.DataFrame:
    """Paired t tests of the first model against each other one, on every measure that both have."""
    rows = []
    for (measure, other), theirs in ratios.items():
        ours = ratios.get((measure, first))
        if other == first or ours is None:
            continue
        difference = ours.value - theirs.value
        influences = ours.influences.sub(theirs.influences, fill_value=0)
        error, df = _standard_error(influences), len(influences) - 1
        p_value = 2 * stats.t.sf(abs(difference) / error, df) if error > 1e-12 else np.nan
        rows.append((measure, first, other, difference, error, df, p_value))
    return pd.DataFrame(rows, columns=["measure", "model", "against", "difference", "std_error", "df", "p_value"])


def _by_fold(tallies: pd.DataFrame) -> pd.DataFrame:
    sums = tallies.groupby(["fold", "measure", "model"], sort=False)[["numerator", "denominator"]].sum()
    return (sums["numerator"] / sums["denominator"]).dropna().rename("value").reset_index()


def _standard_error(influences: pd.Series) -> float:
    count = len(influences)
    return float(np.sqrt((influences**2).sum() * count / (count - 1))) if count > 1 else np.nan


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
            line = f"{label:<23}{model[-16:]:<17}{_with_error(value, error, digits):>18}"
            label = ""
            test = tests.get((measure, model))
            if test:
                line += f"{_with_error(test['difference'], test['std_error'], digits, sign='+'):>22}"
                if math.isfinite(test["p_value"]):
                    line += f"{test['p_value']:>9.2g}"
            lines.append(line)
    against_table = tests["nll_bits", SACCADE_TABLE]
    return [*lines, "", _gain_sentence(first, against_table["difference"], against_table["p_value"])]


def _with_error(value: float, error: float, digits: int, sign: str = "") -> str:
    number = f"{value:{sign}.{digits}f}"
    return f"{number} ({error:.{digits}f})" if math.isfinite(error) else number


def _gain_sentence(model: str, bits: float, p_value: float) -> str:
    sentence = f"{model} needs {abs(bits):.3f} bits a step {'fewer' if bits < 0 else 'more'} than the saccade table"
    return f"{sentence} (p = {p_value:.2g})." if math.isfinite(p_value) else f"{sentence}."
