"""What each step of exclusion or cleaning removed from each condition."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..corpus import trial_keys
from ..factors import in_order
from ..io import labels_of
from ..ledger import Step, Tally, names_of_step, rows_in

Factors = Mapping[str, list[str]]


def step_tallies(
    steps: list[Step], units: pd.DataFrame, row_numbers: np.ndarray, conditions: pd.DataFrame, factors: Factors
) -> list[Tally]:
    """A tally for each step. `units` are the fixations, and `row_numbers` are what the steps call them."""
    cells = pd.DataFrame(index=units.index)
    for name in map(str, conditions):
        cells[name] = in_order(labels_of(conditions[name]), factors[name])
    starts_a_trial = ~units.duplicated(trial_keys(units)).to_numpy()
    is_left = np.ones(len(units), dtype=bool)
    tallies = []
    for step in steps:
        if step.rows is None:
            continue
        is_lost = np.isin(row_numbers, rows_in(step.rows))
        # A step that removes whole trials counts each by its first fixation.
        unit = "fixations" if step.trials_left is None else "trials"
        is_counted = is_left & starts_a_trial if unit == "trials" else is_left
        rule = step.rule or (f"{step.ms:g} ms" if step.ms else "")
        tallies.append(Tally(step.step, rule, unit, cells[is_counted], is_lost[is_counted], names=names_of_step(step)))
        is_left = is_left & ~is_lost
    return tallies
