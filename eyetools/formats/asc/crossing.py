"""What one eye was doing when the display changed. It is judged from fixations and blinks, so no samples are needed."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple, Self

from .change_columns import EARLY, HOOK, LATE, SACCADE
from .change_messages import Change
from .events import Fixation
from .pages import Page

BLINK_MS = 150  # a blink counts if it is this near to the change
REFRESH_MS = 17  # one frame at 60 Hz: a change of which only the end is known may have begun this much earlier
_LANDING_MS = 20  # without a boundary, a change this soon after a forward saccade is put down to that saccade
_LEAST_LINE_PIXELS = 12


class Crossing(NamedTuple):
    """One change, with a field for each of `change_columns.COLUMNS`. What is unknown is NaN or None."""

    delay: float = math.nan
    trigger: str | None = None
    blink: bool | None = None
    time: float = math.nan
    boundary: float = math.nan
    landing: float = math.nan


@dataclass(frozen=True)
class EyePath:
    """One eye's fixations on a page, uncut. `direction` is 1 if the text runs to the right, and -1 if to the left."""

    page: Page
    eye: str
    fixations: list[Fixation]
    direction: int

    @classmethod
    def of(cls, page: Page, eye: str) -> Self:
        fixations = []
        for recording, begin, end in page.screen.spans:
            fixations += recording.during(eye, begin, end)
        # The areas are in reading order. Without them, most saccades go forward.
        xs = [area.left for area in page.areas] if len(page.areas) > 1 else [fixation.x for fixation in fixations]
        steps = [after - before for before, after in pairwise(xs) if not math.isnan(after - before)]
        return cls(page, eye, fixations, -1 if steps and median(steps) < 0 else 1)

    def crossing(self, change: Change, boundary: float) -> Crossing:
        """How a change came about. `boundary` is NaN if it is unknown."""
        trigger, place = self._trigger(change, boundary)
        onset = self.page.screen.spans[0].begin
        known = Crossing(trigger=trigger, blink=self._blinked(change), time=change.time - onset, boundary=boundary)
        if place >= len(self.fixations):
            return known
        landing = self.fixations[place]
        return known._replace(delay=change.end - landing.start, landing=landing.x)

    def crosses(self, change: Change, x: float) -> bool:
        """Whether the saccade in which a change began, or else the last one before it, went across an x."""
        place, is_in_fixation = self._place(change)
        landing = place - 1 if is_in_fixation else place
        if not 0 < landing < len(self.fixations):
            return False
        return self._is_beyond(landing, x) and not self._is_beyond(landing - 1, x)

    def launch(self, change: Change) -> float:
        """The x from which the saccade set out in which a change began. It is NaN unless that went along the line."""
        place, is_in_fixation = self._place(change)
        if is_in_fixation or not 0 < place < len(self.fixations) or not self._gain(place) > 0:
            return math.nan
        return self.fixations[place - 1].x

    def _place(self, change: Change) -> tuple[int, bool]:
        """The place of the first fixation to start after a change began, and whether it began in the one before."""
        place = bisect_left(self.fixations, change.time, key=lambda fixation: fixation.start)
        if place == 0 or change.time > self.fixations[place - 1].end:
            return place, False
        if math.isnan(change.start) and change.end - self.fixations[place - 1].start <= REFRESH_MS:
            return place - 1, False
        return place, True

    def _trigger(self, change: Change, boundary: float) -> tuple[str | None, int]:
        """The trigger, and the place of the fixation from which the delay counts."""
        place, is_in_fixation = self._place(change)
        if change.time < self.page.screen.spans[0].begin:
            return EARLY, place
        if math.isnan(boundary):
            return self._trigger_without_boundary(change, place, is_in_fixation)
        last = place - 1
        has_next = place < len(self.fixations)
        leaves_line = not is_in_fixation and has_next and self._follows_return_sweep(place)
        if last >= 0 and self._is_beyond(last, boundary) and not leaves_line:
            while last > 0 and self._is_beyond(last - 1, boundary) and not self._follows_return_sweep(last):
                last -= 1
            return LATE, last
        if is_in_fixation:
            return EARLY, place
        if not has_next or math.isnan(self.fixations[place].x):
            return None, place
        return (SACCADE if self._is_beyond(place, boundary) else HOOK), place

    def _trigger_without_boundary(self, change: Change, place: int, is_in_fixation: bool) -> tuple[str | None, int]:
        """The boundary lies beyond the start of the saccade that crossed it, so one that gains no ground is a hook."""
        if is_in_fixation:
            has_just_landed = change.time - self.fixations[place - 1].start <= _LANDING_MS
            return (LATE, place - 1) if has_just_landed and self._moves_on(place - 1) else (EARLY, place)
        if place >= len(self.fixations) or math.isnan(self.fixations[place].x):
            return None, place
        return (SACCADE if place == 0 or self._moves_on(place) else HOOK), place

    def _is_beyond(self, place: int, x: float) -> bool:
        return (self.fixations[place].x - x) * self.direction >= 0

    def _gain(self, place: int) -> float:
        """How far the saccade into a fixation went in the direction of reading."""
        return (self.fixations[place].x - self.fixations[place - 1].x) * self.direction

    def _moves_on(self, place: int) -> bool:
        return place > 0 and (self._gain(place) > 0 or self._follows_return_sweep(place))

    def _follows_return_sweep(self, place: int) -> bool:
        """Whether the saccade into a fixation went down, and back over a third of the text's width."""
        if place == 0:
            return False
        xs = [fixation.x for fixation in self.fixations if not math.isnan(fixation.x)]
        descent = self.fixations[place].y - self.fixations[place - 1].y
        return descent > _LEAST_LINE_PIXELS and -self._gain(place) > (max(xs) - min(xs)) / 3

    def _blinked(self, change: Change) -> bool:
        """Whether a blink came near the change, or anywhere in the saccade in which it began."""
        begin = change.time - BLINK_MS
        end = (change.time if math.isnan(change.end) else change.end) + BLINK_MS
        place, is_in_fixation = self._place(change)
        if not is_in_fixation and 0 < place < len(self.fixations):
            begin = min(begin, self.fixations[place - 1].end)
            end = max(end, self.fixations[place].start)
        recordings = [span.recording for span in self.page.screen.spans]
        return any(one.blinks[self.eye].count(begin, end) for one in recordings if self.eye in one.blinks)
