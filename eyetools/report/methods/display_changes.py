"""The methods of the boundary paradigm: which display changes were refused, how many, and in which conditions."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...ledger import Ledger, Step, Tally, names_of_step
from ...prepare.display_changes import FAULTS, SLOW, STEP, too_late
from ..labels import Labels
from ..references import cite
from ..wording import counted, p_is, percent, series


def change_sentences(steps: Sequence[Step], ledger: Ledger, labels: Labels) -> list[str]:
    """What a run of the steps of `drop_bad_changes` did. A saved corpus may have been through them more than once."""
    sentences = []
    faults: list[Step] = []
    for step in steps:
        faults.append(step)
        if step.settings.get("fault") == SLOW:
            sentences += [_rule_sentence(faults, ledger), _losses_sentence(faults)]
            if _is_last_of_its_kind(step, ledger):
                sentences += _condition_sentences(ledger.tallies_of(STEP), labels)
            sentences += _outcome_sentences(step.settings)
            faults = []
    return sentences


def _is_last_of_its_kind(step: Step, ledger: Ledger) -> bool:
    """Only the steps that an experiment took itself have tallies, and they come after any that its source had."""
    return step is [other for other in ledger.steps if other.step == STEP][-1]


def _rule_sentence(faults: Sequence[Step], ledger: Ledger) -> str:
    reason = ledger.reason(names_of_step(faults[-1]))
    aside = f" (reason: {reason})" if reason else ""
    return (
        f"In the boundary paradigm ({cite('boundary_paradigm')}), we excluded a trial if its display change coincided "
        f"with a blink, ended {too_late(faults[-1].ms or 0)}, or was not triggered by a saccade that landed beyond "
        f"the boundary{aside}."
    )


def _losses_sentence(faults: Sequence[Step]) -> str:
    n_lost = sum(step.trials_removed or 0 for step in faults)
    n_judged = n_lost + (faults[-1].trials_left or 0) - faults[-1].settings.get("trials_without_change", 0)
    if not n_lost:
        return f"This removed none of the {counted(n_judged, 'trial')}."
    causes: list[str] = []
    for step in faults:
        if step.trials_removed:
            share = percent(step.trials_removed, n_judged)
            causes.append(f"{step.trials_removed:,} ({share}) in which {'it' if causes else 'the change'} {step.rule}")
    n_readers = sum(step.readers_removed or 0 for step in faults)
    readers = f", and with them {counted(n_readers, 'reader')}" if n_readers else ""
    return (
        f"This removed {n_lost:,} of {counted(n_judged, 'trial')} ({percent(n_lost, n_judged)}){readers}: "
        f"{series(causes)}."
    )


def _condition_sentences(tallies: Sequence[Tally], labels: Labels) -> list[str]:
    """The share of each condition's trials that all the faults removed together."""
    if len(tallies) != len(FAULTS):
        return []
    total = Tally.together(tallies)
    if len(total.cells) < 2 or not total.cells["n_lost"].any():
        return []
    shares = []
    for cell in total.cells.to_dict("records"):
        names = [labels.condition(str(factor), cell[factor]) for factor in total.conditions]
        shares.append(f"{percent(cell['n_lost'], cell['n_before'])} for {', '.join(names)}")
    listed = series(shares) if total.conditions.shape[1] == 1 else "; ".join(shares)
    sentences = [f"By condition, the share of trials lost in this way was {listed}."]
    if total.is_uneven:
        sentences.append(f"These shares were uneven (Pearson’s test, {p_is(total.p_value)}).")
    return sentences


def _outcome_sentences(outcome: Mapping[str, Any]) -> list[str]:
    sentences = []
    delays = outcome.get("delays")
    if delays:
        in_saccade = percent(delays["n"] - delays["n_in_fixation"], delays["n"])
        sentences.append(
            f"In the remaining trials, the median change ended {_moment(delays['median'])} (range: from "
            f"{_moment(delays['lowest'], short=True)} to {_moment(delays['highest'], short=True)}), and {in_saccade} "
            "of the changes were complete when that fixation began."
        )
    if outcome.get("trials_without_change"):
        sentences.append(f"We kept {counted(outcome['trials_without_change'], 'trial')} of texts without any change.")
    if outcome.get("trials_without_boundary"):
        sentences.append(
            f"The boundary’s position was not recorded in {counted(outcome['trials_without_boundary'], 'trial')}, in "
            "which a saccade counted as landing before it only if it fell short of a place from which the boundary "
            "had been crossed."
        )
    return sentences


def _moment(delay: float, short: bool = False) -> str:
    """A delay in words.

    >>> _moment(-3), _moment(7.5, short=True)
    ('3 ms before the start of the next fixation', '7.5 ms after')
    """
    if not delay:
        return "0 ms" if short else "at the start of the next fixation"
    distance = f"{abs(delay):g} ms {'before' if delay < 0 else 'after'}"
    return distance if short else f"{distance} the start of the next fixation"
