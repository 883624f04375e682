"""What each step of exclusion or cleaning removed from each condition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..corpus import trial_keys
from ..factors import in_order
from ..io import labels_of
from ..ledger import Step, Tally, names_of_step, rows_in
from ..messages import InputError, spell
from ..prepare.display_changes import MISSING
from ..prepare.display_changes import STEP as BAD_CHANGES


@dataclass(frozen=True, eq=False)
class Removals:
    """The `steps` that removed some of the `units`, which are fixations or the rows of a table.

    Attributes
    ----------
    row_numbers
        What the steps call each unit.
    conditions
        Each unit's values of those factors that are known before the measures are.
    """

    steps: Sequence[Step]
    units: pd.DataFrame
    row_numbers: np.ndarray
    conditions: pd.DataFrame

    def tallies(self, factors: Mapping[str, list[str]]) -> list[Tally]:
        """A tally for each step."""
        cells = pd.DataFrame(index=self.units.index)
        for name in map(str, self.conditions):
            cells[name] = in_order(labels_of(self.conditions[name]), factors[name])
        tallies = []
        for step, is_counted, is_lost in self._counted():
            unit = "fixations" if step.trials_left is None else "trials"
            rule = step.rule or (f"{step.ms:g} ms" if step.ms else "")
            tallies.append(Tally(step.step, rule, unit, cells[is_counted], is_lost, names=names_of_step(step)))
        return tallies

    def refuse_lost_level(self) -> None:
        """A control condition may have no display change at all, and would go without a trace."""
        if not any(map(_drops_missing_changes, self.steps)):
            return
        for step, is_counted, is_lost in self._counted():
            if not _drops_missing_changes(step):
                continue
            for name, values in self.conditions[is_counted].items():
                is_gone = pd.Series(is_lost, index=values.index).groupby(labels_of(values)).all()
                if is_gone.any():
                    raise InputError(_without_changes(str(name), str(is_gone.idxmax())))

    def _counted(self) -> Iterator[tuple[Step, np.ndarray, np.ndarray]]:
        """Each step, the units that came to it, and for each of those whether it was removed."""
        steps = [step for step in self.steps if step.rows is not None]
        if not steps:
            return
        starts_a_trial = ~self.units.duplicated(trial_keys(self.units)).to_numpy()
        is_left = np.ones(len(self.units), dtype=bool)
        for step in steps:
            is_lost = np.isin(self.row_numbers, rows_in(step.rows))
            # A step that removes whole trials counts each by its first fixation.
            is_counted = is_left if step.trials_left is None else is_left & starts_a_trial
            yield step, is_counted, is_lost[is_counted]
            is_left = is_left & ~is_lost


def _drops_missing_changes(step: Step) -> bool:
    return step.step == BAD_CHANGES and step.settings.get("fault") == MISSING


def _without_changes(factor: str, level: str) -> str:
    keeping = [
        f"change_trigger=ifelse({factor} == '{level}', 'saccade', change_trigger)",
        f"change_delay=ifelse({factor} == '{level}', 0, change_delay)",
    ]
    return (
        f"No trial with {factor} = {level} has a display change, so {spell(BAD_CHANGES)} would drop them all. To keep "
        f"them, unjudged, add {' and '.join(spell('compute', text) for text in keeping)}. To leave them out, add "
        f"{spell('exclude', {factor: level})}."
    )
