"""When something new appeared in a trial, and with which areas. Areas may be sent ahead, on time or afterwards."""

import math
from dataclasses import dataclass, replace

from .area_sets import AreaSet, joined
from .events import SAME_MOMENT_MS
from .trials import Trial

WAITING_FIXATIONS = 2  # so many may be spent on a fixation point


@dataclass(eq=False)
class Showing:
    """A start message, or a new set of areas without one."""

    line: int
    time: float
    area_set: AreaSet | None = None


def showings_of(trial: Trial, start: str, sets: list[AreaSet]) -> list[Showing]:
    """The showings in the order of time. There are none if the trial lacks the start message."""
    onsets = _onsets(trial, start)
    if not onsets:
        return []
    if len(sets) == len(onsets):
        came_in_one_go = len({area_set.line for area_set in sets}) == 1
        came_at_the_end = sets[0].time > onsets[-1].time
        if came_in_one_go or came_at_the_end:
            return [replace(onset, area_set=area_set) for onset, area_set in zip(onsets, sets, strict=True)]
    showings = list(onsets)
    for place, area_set in enumerate(sets):
        if place and area_set.line == sets[place - 1].line:
            # It was sent together with another screen's areas, and nothing says when it was shown.
            showings.append(Showing(area_set.line, math.inf, area_set))
        elif owner := _owner(trial, onsets, sets, area_set):
            owner.area_set = joined(owner.area_set, area_set) if owner.area_set else area_set
        else:
            showings.append(_without_start_message(trial, showings, area_set))
    return sorted(showings, key=lambda showing: showing.time)


def _onsets(trial: Trial, start: str) -> list[Showing]:
    if start == "START":
        return [Showing(trial.line, trial.begins)]
    onsets: list[Showing] = []
    for message in sorted(trial.saying(start), key=lambda message: message.time):
        time = max(message.time, trial.begins)
        if not onsets or time > onsets[-1].time + SAME_MOMENT_MS:
            onsets.append(Showing(message.line, time))
    return onsets


def _owner(trial: Trial, onsets: list[Showing], sets: list[AreaSet], area_set: AreaSet) -> Showing | None:
    """The onset whose areas these are."""
    earlier = [onset for onset in onsets if onset.time <= area_set.time]
    later = onsets[len(earlier) :]
    if not earlier:
        # Sent ahead. The first onset may be that of a fixation point, if no other areas are there for the second.
        may_be_second = len(later) > 1 and all(one.time <= later[0].time for one in sets)
        return later[1] if may_be_second and not _was_read(trial, later[0], later[1].time, area_set) else later[0]
    current = earlier[-1]
    if _comes_with(current, area_set):
        return current
    if current.area_set is None and (not later or _was_read(trial, current, later[0].time, area_set)):  # sent late
        return current
    if current.area_set and not trial.count_fixations(current.area_set.time, area_set.time):
        is_late_too = current.area_set.time > current.time and not trial.count_fixations(area_set.time, trial.ends)
        if is_late_too and not later:
            return current
    if later and not any(_comes_with(later[0], one) for one in sets if one.time > area_set.time + SAME_MOMENT_MS):
        return later[0]
    return None


def _comes_with(onset: Showing, area_set: AreaSet) -> bool:
    return abs(area_set.time - onset.time) <= SAME_MOMENT_MS


def _was_read(trial: Trial, onset: Showing, until: float, area_set: AreaSet) -> bool:
    """Whether the eyes moved through these areas after an onset, and did not wait on a fixation point."""
    fixations = trial.fixations(onset.time, until)
    visited = {area.left for area in area_set.areas for one in fixations if area.left <= one.x < area.right}
    needed = min(2, len(area_set.areas))
    return len(visited) >= needed and len(fixations) > min(needed, 1)


def _without_start_message(trial: Trial, showings: list[Showing], area_set: AreaSet) -> Showing:
    """A screen begins with its areas. Where each page's come only after it, it begins after the areas of the last."""
    last = max(showings, key=lambda showing: showing.time)
    previous = last.area_set
    if previous and not trial.count_fixations(area_set.time, trial.ends):
        was_sent_late = trial.count_fixations(last.time, previous.time) > WAITING_FIXATIONS
        if was_sent_late:
            return Showing(area_set.line, previous.time, area_set)
    return Showing(area_set.line, area_set.time, area_set)
