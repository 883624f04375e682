"""When something new appeared in a trial, and with which areas. Areas may be sent ahead, on time or afterwards."""

import math
from dataclasses import dataclass, replace

from .area_sets import AreaSet, joined
from .events import SAME_MOMENT_MS
from .trials import AscTrial

WAITING_FIXATIONS = 2  # a reader may make this many on a fixation point


@dataclass(eq=False)
class Showing:
    """A start message, or a new set of areas without one."""

    line: int
    time: float
    area_set: AreaSet | None = None


def showings_of(trial: AscTrial, start: str, sets: list[AreaSet]) -> list[Showing]:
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
        if place > 0 and area_set.line == sets[place - 1].line:
            # It was sent together with another screen's areas, and nothing says when it was shown.
            showings.append(Showing(area_set.line, math.inf, area_set))
            continue
        onset = _onset_of(trial, onsets, sets, area_set)
        if onset is None:
            showings.append(_without_start_message(trial, showings, area_set))
        elif onset.area_set:
            onset.area_set = joined(onset.area_set, area_set)
        else:
            onset.area_set = area_set
    return sorted(showings, key=lambda showing: showing.time)


def _onsets(trial: AscTrial, start: str) -> list[Showing]:
    if start == "START":
        return [Showing(trial.line, trial.begins)]
    onsets: list[Showing] = []
    for message in sorted(trial.saying(start), key=lambda message: message.time):
        time = max(message.time, trial.begins)
        if not onsets or time > onsets[-1].time + SAME_MOMENT_MS:
            onsets.append(Showing(message.line, time))
    return onsets


def _onset_of(trial: AscTrial, onsets: list[Showing], sets: list[AreaSet], area_set: AreaSet) -> Showing | None:
    """The onset whose areas these are, or None if they begin a screen of their own."""
    earlier = [onset for onset in onsets if onset.time <= area_set.time]
    later = onsets[len(earlier) :]
    if not earlier:
        return _onset_of_early_areas(trial, onsets, sets, area_set)
    current = earlier[-1]
    following = later[0] if later else None
    if _comes_with(current, area_set) or _was_sent_late(trial, current, following, area_set):
        return current
    if following is None:
        return None
    # They were sent ahead of the following onset, unless other areas come with that.
    later_sets = [other for other in sets if other.time > area_set.time + SAME_MOMENT_MS]
    return None if any(_comes_with(following, other) for other in later_sets) else following


def _onset_of_early_areas(trial: AscTrial, onsets: list[Showing], sets: list[AreaSet], area_set: AreaSet) -> Showing:
    """Areas that came before all onsets are the first one's, unless that showed only a fixation point."""
    first = onsets[0]
    has_later_areas = any(other.time > first.time for other in sets)
    if len(onsets) == 1 or has_later_areas:
        return first
    second = onsets[1]
    return first if _was_read(trial, first, second.time, area_set) else second


def _was_sent_late(trial: AscTrial, onset: Showing, following: Showing | None, area_set: AreaSet) -> bool:
    """Whether areas that came some time after an onset are those of its screen."""
    if onset.area_set is None:
        return following is None or _was_read(trial, onset, following.time, area_set)
    # The onset has areas already. These are more of them only if both came late, after all the reading.
    if following is not None or onset.area_set.time <= onset.time:
        return False
    was_read_between = trial.count_fixations(onset.area_set.time, area_set.time) > 0
    was_read_after = trial.count_fixations(area_set.time, trial.ends) > 0
    return not (was_read_between or was_read_after)


def _comes_with(onset: Showing, area_set: AreaSet) -> bool:
    return abs(area_set.time - onset.time) <= SAME_MOMENT_MS


def _was_read(trial: AscTrial, onset: Showing, until: float, area_set: AreaSet) -> bool:
    """Whether the eyes moved through these areas after an onset, and did not wait on a fixation point."""
    fixations = trial.fixations(onset.time, until)
    visited = set()
    for area in area_set.areas:
        if any(area.left <= fixation.x < area.right for fixation in fixations):
            visited.add(area.left)
    fewest_fixations = 2 if area_set.areas else 1
    return len(visited) >= min(2, len(area_set.areas)) and len(fixations) >= fewest_fixations


def _without_start_message(trial: AscTrial, showings: list[Showing], area_set: AreaSet) -> Showing:
    """A screen begins when its areas are sent.

    Some programs send each page's areas only once it has been read. A page then begins when the last one's were sent.
    """
    last = max(showings, key=lambda showing: showing.time)
    previous = last.area_set
    if previous and not trial.count_fixations(area_set.time, trial.ends):
        was_sent_late = trial.count_fixations(last.time, previous.time) > WAITING_FIXATIONS
        if was_sent_late:
            return Showing(area_set.line, previous.time, area_set)
    return Showing(area_set.line, area_set.time, area_set)
