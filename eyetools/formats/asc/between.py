"""Which trial gets the variables and areas that come between two trials: the previous one, or the next.

The two ends of a file show it. What is sent ahead of each trial also comes before the first, and what is sent after
each trial also comes after the last. A wrong guess would shift every condition by one trial, so in doubt
the user is asked.
"""

from dataclasses import dataclass
from pathlib import Path

from ...messages import InputError, spell
from .events import SAME_MOMENT_MS
from .variables import Variable

AREAS = "the areas"  # areas are treated as one more variable, under a name that no real one can have
NEXT, PREVIOUS = "next", "previous"


@dataclass
class Gap:
    """What was sent outside the trials: before the first, between two, or after the last.

    `closed` and `opened` are the times at which the previous trial ended and the next began. `was_completed` is
    whether the previous trial ran to its end, and so had the chance to send what follows a trial.
    """

    sent: list[Variable]
    closed: float
    opened: float
    was_completed: bool

    def named(self, name: str) -> list[Variable]:
        return [variable for variable in self.sent if variable.name == name]

    def nearer_side(self, name: str) -> str | None:
        """The trial to which a variable is clearly nearer in time."""
        time = self.named(name)[0].time
        since_previous = time - self.closed
        until_next = self.opened - time
        if abs(since_previous - until_next) <= SAME_MOMENT_MS:
            return None
        return NEXT if until_next < since_previous else PREVIOUS


def lines_sent_ahead(path: Path, gaps: list[Gap], answer: str | None) -> set[int]:
    """The lines after a trial that belong to the next one. `answer` is the user's, for what the file leaves open."""
    middle = gaps[1:-1]
    names = dict.fromkeys(variable.name for gap in middle for variable in gap.sent)
    proven = {name: _proven_side(name, gaps) for name in names}
    ahead: set[int] = set()
    for name, side in proven.items():
        between = [gap for gap in middle if gap.named(name)]
        if side is None and _is_sent_on_both_sides(name, gaps):
            ahead.update(gap.named(name)[-1].line for gap in between)
            continue
        side = side or answer or _likely_side(name, gaps, proven)
        if side is None:
            raise _unclear_side(path, between[0].named(name)[0])
        if side == NEXT:
            for gap in [*between, gaps[-1]]:  # after the last trial, it is meant for one that never began
                ahead.update(variable.line for variable in gap.named(name))
    return ahead


def _proven_side(name: str, gaps: list[Gap]) -> str | None:
    first, *middle, last = gaps
    if last.named(name) and not first.named(name):
        return PREVIOUS
    if first.named(name) and not last.named(name) and last.was_completed and all(gap.named(name) for gap in middle):
        return NEXT
    return None


def _is_sent_on_both_sides(name: str, gaps: list[Gap]) -> bool:
    """Whether a variable comes once after each trial, and once more ahead of the next."""
    first, *middle, last = gaps
    at_both_ends = bool(first.named(name) and last.named(name))
    return name != AREAS and at_both_ends and all(len(gap.named(name)) > 1 for gap in middle)


def _likely_side(name: str, gaps: list[Gap], proven: dict[str, str | None]) -> str | None:
    """The side on which two weaker signs agree, as where a session was broken off or few trials have a variable."""
    first, *middle, last = gaps
    between = [gap for gap in middle if gap.named(name)]
    nearer = {gap.nearer_side(name) for gap in between}
    if first.named(name) and last.named(name):
        values = {variable.value for gap in gaps for variable in gap.named(name)}
        return PREVIOUS if name != AREAS and len(values) == 1 else None  # a constant is right on either side
    if first.named(name):
        return NEXT if nearer == {NEXT} else None
    if all(_follows_next_trials_variable(name, gap, proven) for gap in between):
        return NEXT
    if PREVIOUS in proven.values() and NEXT not in proven.values():
        return PREVIOUS
    # If it came just before the last trial, and that ran to its end, then it should have come after that trial too.
    is_lacking_at_the_end = last.was_completed and bool(middle[-1].named(name))
    return None if is_lacking_at_the_end or NEXT in nearer else PREVIOUS


def _follows_next_trials_variable(name: str, gap: Gap, proven: dict[str, str | None]) -> bool:
    """Whether a variable comes after one that surely belongs to the next trial."""
    line = gap.named(name)[0].line
    return any(other.line < line and proven[other.name] == NEXT for other in gap.sent)


def _unclear_side(path: Path, sent: Variable) -> InputError:
    what = "this area" if sent.name == AREAS else f"the variable {sent.name}"
    return InputError(
        f"{path}, line {sent.line:,}: {what} comes between two trials, and the file does not show whose it is. "
        f"Use {spell('between_trials', NEXT)} if the experiment sends it ahead of its trial, or else "
        f"{spell('between_trials', PREVIOUS)}."
    )
