"""A file's trials: where each begins and ends, what belongs to it, and whether it was completed."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ...messages import InputError, note
from .areas import defines_areas, names_file
from .between import Gap, lines_sent_ahead
from .events import Log, Message, Recording, as_number
from .variables import Variable, split_variables

# The first of these that a file has opens its trials.
_OPENINGS = (re.compile(r"TRIALID[\s:=_]*(.*)"), re.compile(r"start_trial\b\s*(.*)"))
_RESULTS = ("TRIAL_RESULT", "stop_trial", "end_trial")
# The verdicts in SR Research's templates. Other results than -1 may be the numbers of buttons.
_ABORTED = re.compile(
    r"TRIAL[ _](ABORTED|REPEATED|ERROR)|TRIAL_RESULT -1|trial_skipped_by_user|terminated_by_user|tracker_disconnected"
)
_VALIDATION = re.compile(r"!CAL VALIDATION .*\b(?P<eye>[LR])(?:EFT|IGHT)\s.*ERROR\s+(?P<error>[\d.,]+) avg")
_DRIFT = re.compile(r"DRIFTCORRECT .*\b(?P<eye>[LR])(?:EFT|IGHT)\s.*OFFSET\s+(?P<error>[\d.,]+) deg")

Numbered = TypeVar("Numbered", Message, Variable, Recording)


@dataclass(eq=False)
class Trial:
    """One trial of one file.

    Attributes
    ----------
    number, label
        Its place in the file from 1, and the text of its TRIALID.
    line, begins, ends
        Its first line, and its first and last moment.
    recordings
        Those that ran during it. One recording may run through many trials.
    messages, area_messages, checks
        The experiment's messages; those that define areas; and the tracker's reports.
    variables
        Every value that was sent for each name.
    calibration_errors, drift_errors
        By eye, in degrees: the mean error of the last validation, and the offset at the trial's drift check.
    """

    file: Path
    reader: str
    number: int
    label: str
    line: int
    begins: float
    ends: float = math.inf
    recordings: list[Recording] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    area_messages: list[Message] = field(default_factory=list)
    checks: list[Message] = field(default_factory=list)
    variables: dict[str, list[str]] = field(default_factory=dict)
    calibration_errors: dict[str, float] = field(default_factory=dict)
    drift_errors: dict[str, float] = field(default_factory=dict)

    def saying(self, name: str) -> list[Message]:
        return [message for message in self.messages if message.says(name)]

    def value(self, name: str) -> str:
        """What follows `name` in the first message that begins with it."""
        return next((message.text[len(name) :].strip() for message in self.saying(name)), "")

    def closings(self) -> list[Message]:
        """The messages that say that it is over."""
        return [message for message in self.messages if _closes(message)]

    def count_fixations(self, begin: float, end: float) -> int:
        """How many began between two times."""
        return sum(recording.count_begun(begin, end) for recording in self.recordings)

    @property
    def aborted(self) -> bool:
        """The first verdict counts, since a later one may be that of a trial that never began."""
        has_result = False
        for message in self.messages:
            if message.text == "TRIAL OK":
                return False
            if _ABORTED.fullmatch(message.text) or (message.text == "EXPERIMENT ABORTED" and not has_result):
                return True
            has_result = has_result or _closes(message)
        return False


def trials_of(log: Log, reader: str, between_trials: str | None) -> list[Trial]:
    """A file's trials, without one that the file's end cuts off."""
    variables, others = split_variables(log)
    areas = [message for message in others if defines_areas(message)]
    messages = [message for message in others if not defines_areas(message)]
    trials = _opened_trials(log, reader, messages)
    if not trials:
        raise InputError(
            f"{log.path} holds no EyeLink recording. Convert the .edf again with edf2asc, with its events."
        )
    limits = [*(trial.line for trial in trials[1:]), math.inf]
    for trial, limit in zip(trials, limits, strict=True):
        trial.messages = _on_lines(messages, trial.line, limit)
        trial.checks = _on_lines(log.checks, trial.line, limit)
        trial.recordings = _on_lines(log.recordings, trial.line, limit)
    closing_lines = [_closing_line(trial, limit) for trial, limit in zip(trials, limits, strict=True)]
    _add_running_recordings(trials, log)
    _add_errors(trials, log.checks)
    _deal(trials, closing_lines, variables, areas, between_trials)
    for trial in trials:  # loading a file of areas may be the only sign that the text has appeared
        trial.messages += filter(names_file, trial.area_messages)
    return _without_cut_trial(trials, log)


def _on_lines(items: Sequence[Numbered], first: float, limit: float) -> list[Numbered]:
    """The items from the line `first` on, and before the line `limit`."""
    start, stop = (bisect_left(items, line, key=lambda item: item.line) for line in (first, limit))
    return list(items[start:stop])


def _closes(message: Message) -> bool:
    return message.text.startswith(_RESULTS) or message.text == "TRIAL OK" or bool(_ABORTED.fullmatch(message.text))


def _recording_at(log: Log, line: int) -> Recording | None:
    """The recording that was running when a line was written."""
    place = bisect_right(log.recordings, line, key=lambda recording: recording.line)
    if place == 0:
        return None
    recording = log.recordings[place - 1]
    return recording if recording.end_line is None or recording.end_line > line else None


def _opened_trials(log: Log, reader: str, messages: list[Message]) -> list[Trial]:
    """A trial for each TRIALID, or else each start_trial, or else each recording."""
    for pattern in _OPENINGS:
        openings = [message for message in messages if pattern.match(message.text)]
        if not openings:
            continue
        trials = []
        for place, opening in enumerate(openings):
            label = pattern.sub(r"\1", opening.text.partition("\n")[0], count=1)
            line = _first_line(log, messages, openings, place)
            trials.append(Trial(log.path, reader, place + 1, label, line, opening.time))
        return trials
    return [Trial(log.path, reader, n, "", one.line, one.start) for n, one in enumerate(log.recordings, 1)]


def _first_line(log: Log, messages: list[Message], openings: list[Message], place: int) -> int:
    """Some programs start a trial's recording first and name the trial then. It begins with that recording."""
    opening = openings[place]
    recording = _recording_at(log, opening.line)
    if recording is None or opening.time > (recording.start + recording.end) / 2:
        return opening.line
    if len(_on_lines(openings, recording.line, recording.end_line or math.inf)) > 1:
        return opening.line
    if place > 0:
        previous = openings[place - 1].line
        had_its_own = _recording_at(log, previous) or _on_lines(log.recordings, previous, recording.line)
        if not had_its_own or any(map(_closes, _on_lines(messages, recording.line, opening.line))):
            return opening.line
    return recording.line


def _closing_line(trial: Trial, limit: float) -> int:
    """The last line that is surely a trial's: its result's, or else its last recording's END, or else its first."""
    if closings := trial.closings():
        return closings[0].line
    ends = [one.end_line for one in trial.recordings if one.end_line and one.end_line < limit]
    return max(ends, default=trial.line)


def _add_running_recordings(trials: list[Trial], log: Log) -> None:
    """Where one recording runs on from trial to trial, each trial ends when the next begins."""
    for place, trial in enumerate(trials):
        running = _recording_at(log, trial.line)
        if running and running not in trial.recordings:
            if place > 0:
                trials[place - 1].ends = trial.begins
            if not trial.recordings or running.count_begun(trial.begins, running.end):
                trial.recordings.insert(0, running)
        if trial.recordings:
            trial.begins = max(trial.begins, trial.recordings[0].start)


def _add_errors(trials: list[Trial], checks: list[Message]) -> None:
    """Calibrations and drift checks precede the recording, and so often the trial's own first message."""
    calibration: dict[str, float] = {}
    checked = 0
    for trial in trials:
        line = max(trial.line, trial.recordings[0].line if trial.recordings else 0)
        for check in _on_lines(checks, checked, line):
            if found := _VALIDATION.match(check.text):
                calibration = calibration | {found["eye"]: as_number(found["error"])}
            elif found := _DRIFT.match(check.text):
                trial.drift_errors[found["eye"]] = as_number(found["error"])
            elif check.text.startswith("!CAL CALIBRATION") and "ABORTED" not in check.text:  # not validated yet
                calibration = {}
        trial.calibration_errors, checked = calibration, line


def _deal(
    trials: list[Trial], closing_lines: list[int], variables: list[Variable], areas: list[Message], side: str | None
) -> None:
    """Give each trial its variables and its areas, also those that were sent ahead of it or after it."""
    starts = [trial.line for trial in trials]
    bounds = zip([0, *closing_lines], [*starts, math.inf], strict=True)
    gaps = [Gap(_on_lines(variables, first, limit), _on_lines(areas, first, limit)) for first, limit in bounds]
    outside = {variable.line for gap in gaps for variable in gap.variables}
    inside = {variable.name for variable in variables if variable.line not in outside}
    ahead = lines_sent_ahead(trials[0].file, gaps, inside, side)

    def owner(line: int) -> Trial:
        return trials[max(bisect_right(starts, line) - 1 + (line in ahead), 0)]

    for variable in variables:
        if variable.line in ahead and variable.line > starts[-1]:
            continue
        trial = owner(variable.line)
        # A recording after the trial's result, such as a question's, does not change what the trial has said.
        later = _on_lines(trial.recordings, closing_lines[trial.number - 1] + 1, variable.line)
        if not (later and trial.closings() and variable.name in trial.variables):
            trial.variables.setdefault(variable.name, []).append(variable.value)
    # A variable that is sent only before the first trial, such as the list, is the whole session's.
    sent_later = {variable.name for variable in _on_lines(variables, starts[0], math.inf)}
    for variable in gaps[0].variables:
        for trial in trials if variable.name not in sent_later else ():
            trial.variables[variable.name] = [variable.value]
    # Areas before the first trial are those of the instructions, unless the other trials' come ahead too.
    for message in _on_lines(areas, starts[0], math.inf):
        owner(message.line).area_messages.append(message)
    if not trials[0].area_messages or any(message.line in ahead for message in areas):
        trials[0].area_messages[:0] = gaps[0].areas


def _without_cut_trial(trials: list[Trial], log: Log) -> list[Trial]:
    """The last trial is whole if it ends as the others do: with a result, or else with its recording's END."""
    last = trials[-1]
    if any(trial.closings() for trial in trials if not trial.aborted):
        whole = bool(last.closings())
    else:
        whole = last.aborted or bool(last.recordings and last.recordings[-1].end_line)
    if whole:
        return trials
    if len(trials) == 1:
        raise InputError(f"{log.path} is cut off in its first trial. Copy or convert it again, or remove it.")
    note(f"{log.path} is cut off in trial {len(trials)}, which is left out. The {len(trials) - 1} before it are whole.")
    return trials[:-1]
