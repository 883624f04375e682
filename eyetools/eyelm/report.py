"""The result of cross-validation: estimates, standard errors and paired tests."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

TABLE, OTHER_HUMAN, EVERY_WORD, HUMAN, ADAPTED = "saccade table", "another human", "every word once", "human", "adapted"
_LABELS = {
    "nll_bits": "NLL, bits a step",
    "nll_nats": "NLL, nats a step",
    "nld": "NLD (models: sampled)",
    "nld_greedy": "NLD, greedy",
    "nld_medoid": "NLD, medoid",
    "scasim": "Scasim, ms",
    **{
        f"multimatch_{name}": f"MultiMatch {name}" for name in ("vector", "direction", "length", "position", "duration")
    },
    "skip_rate": "Skip rate",
    "refixation_rate": "Refixation rate",
    "regression_rate": "Regression rate",
    "mean_duration": "Mean duration, ms",
}
_NEW = {"both": "new readers and new texts", "reader": "new readers", "sentence": "new texts"}


@dataclass(frozen=True)
class Evaluation:
    """`measures` has a row per measure and model or baseline, and `by_fold` the same for each fold.

    `comparisons` are paired t tests of the first model against each other. `training` has each fit's steps and time.
    """

    measures: pd.DataFrame
    comparisons: pd.DataFrame
    by_fold: pd.DataFrame
    training: pd.DataFrame
    record: dict[str, Any]

    @classmethod
    def of(cls, tallies: pd.DataFrame, tested: list[str], runs: pd.DataFrame, record: dict[str, Any]) -> Self:
        """Trials of one fold are not independent, so errors are over folds; with a single fold, over its texts."""
        unit = "fold" if tallies["fold"].nunique() > 1 else "text_id"
        sums = tallies.groupby(["measure", "model", unit])[["numerator", "denominator"]].sum()
        first, models = tested[0], list(dict.fromkeys([*tested, *tallies["model"]]))
        estimates = {
            (measure, model): _ratio(sums.loc[(measure, model)])
            for measure in _LABELS
            for model in models
            if (measure, model) in sums.index and sums.loc[(measure, model), "denominator"].sum() > 0
        }
        measures = [(*key, value, _standard_error(pulls)) for key, (value, pulls) in estimates.items()]
        comparisons = [
            (measure, first, model, *_paired(estimates[measure, first], estimates[measure, model]))
            for measure, model in estimates
            if model != first and (measure, first) in estimates
        ]
        folds = tallies.groupby(["fold", "measure", "model"], sort=False)[["numerator", "denominator"]].sum()
        return cls(
            pd.DataFrame(measures, columns=["measure", "model", "value", "std_error"]),
            pd.DataFrame(
                comparisons, columns=["measure", "model", "against", "difference", "std_error", "df", "p_value"]
            ),
            (folds["numerator"] / folds["denominator"]).dropna().rename("value").reset_index(),
            runs,
            record | {"errors_over": "folds" if unit == "fold" else "texts"},
        )

    def to_dict(self) -> dict[str, Any]:
        """All of it in JSON's types."""
        tables = {name: getattr(self, name) for name in ("measures", "comparisons", "by_fold", "training")}
        return {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()} | self.record

    def __str__(self) -> str:
        options, first = self.record["options"], self.measures["model"].iloc[0]
        which = f"Fold {options['fold']} of {options['folds']}" if options["fold"] else f"{options['folds']} folds"
        lines = [
            f"{which}, tested on {_NEW[options['split']]}{' for the saccade table' * self.training.empty}. "
            f"Standard errors, in brackets, are over {self.record['errors_over']}.",
            "For NLL, NLD and Scasim, lower is better. The differences are paired.",
            "",
            f"{'':<23}{'':<17}{'value':>18}{f'{first[-11:]} minus it':>22}{'p':>9}",
        ]
        tests = self.comparisons.set_index(["measure", "against"])
        for measure, rows in self.measures.groupby("measure", sort=False):
            digits = 0 if measure == "scasim" else 1 if measure == "mean_duration" else 3
            for position, row in enumerate(rows.itertuples()):
                value = f"{row.value:.{digits}f} ({row.std_error:.{digits}f})"
                line = f"{'' if position else _LABELS[str(measure)]:<23}{str(row.model)[-16:]:<17}{value:>18}"
                if (measure, row.model) in tests.index:
                    test = tests.loc[(measure, row.model)]
                    line += f"{f'{test.difference:+.{digits}f} ({test.std_error:.{digits}f})':>22}{test.p_value:>9.2g}"
                lines.append(line)
        test = tests.loc[("nll_bits", TABLE)]
        lines += [
            "",
            f"{first} needs {abs(test.difference):.3f} bits a step {'fewer' if test.difference < 0 else 'more'} than "
            f"the saccade table (p = {test.p_value:.2g}). Report that, and its sampled NLD beside another human's.",
        ]
        for model, runs in self.training.groupby("model", sort=False):
            steps, seconds, cpu = runs[["steps", "seconds", "cpu_seconds"]].mean()
            lines.append(f"Training {model}, a fold: {steps:.0f} steps, {seconds:.0f} s ({cpu:.0f} s of CPU).")
        return "\n".join(lines)


def _ratio(units: pd.DataFrame) -> tuple[float, pd.Series]:
    """The pooled ratio, and how far each unit pulls it."""
    total = units["denominator"].sum()
    value = units["numerator"].sum() / total
    return value, (units["numerator"] - value * units["denominator"]) / total


def _standard_error(pulls: pd.Series) -> float:
    return float(np.sqrt((pulls**2).sum() * len(pulls) / (len(pulls) - 1))) if len(pulls) > 1 else np.nan


def _paired(first: tuple[float, pd.Series], second: tuple[float, pd.Series]) -> tuple[float, float, int, float]:
    pulls = first[1].sub(second[1], fill_value=0)
    difference, error, df = first[0] - second[0], _standard_error(pulls), len(pulls) - 1
    return difference, error, df, 2 * stats.t.sf(abs(difference) / error, df) if error > 0 else np.nan
