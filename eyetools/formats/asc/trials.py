"""A file's trials: where each begins and ends, what belongs to it, and whether it was completed."""

import math
import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ...messages import InputError, note
from .areas import defines_areas, is_shape, names_file
from .between import AREAS, Gap, lines_sent_ahead
from .events import Fixation, Log, Message, Recording, as_number, on_lines
from .openings import aborts, closes, find_openings
from .variables import Variable, split_variables

_VERDICT_MS = 500  # a trial's verdict follows its result within this time
_VALIDATION = re.compile(r"!CAL VALIDATION .*\b(?P<eye>[LR])(?:EFT|IGHT)\s.*ERROR\s+(?P<error>[\d.,]+) avg")
_DRIFT = re.compile(r"DRIFTCORRECT .*\b(?P<eye>[LR])(?:EFT|IGHT)\s.*OFFSET\s+(?P<error>[\d.,]+) deg")


@dataclass(eq=False)
class AscTrial:
    """One trial of one file.

    Attributes
    ----------
    number, label
        Its place in the file from 1, and the text of its TRIALID.
    line, last_line
        The lines that are surely its own. Variables and areas may also come ahead of them or after them.
    named, closed
        The times of those two lines.
    begins, ends
        The first and the last moment at which a text may have been read in it.
    recordings
        Those that ran during it. One recording may run through many trials.
    messages, area_messages, checks
        The experiment's messages; those that define areas; and the tracker's reports.
    closings
        Those of the experiment's messages that say that it is over.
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
    named: float
    last_line: int = 0
    closed: float = 0
    begins: float = 0
    ends: float = math.inf
    aborted: bool = False
    recordings: list[Recording] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    area_messages: list[Message] = field(default_factory=list)
    checks: list[Message] = field(default_factory=list)
    closings: list[Message] = field(default_factory=list)
    variables: dict[str, list[str]] = field(default_factory=dict)
    calibration_errors: dict[str, float] = field(default_factory=dict)
    drift_errors: dict[str, float] = field(default_factory=dict)

    def saying(self, name: str) -> list[Message]:
        return [message for message in self.messages if message.says(name)]

    def value(self, name: str) -> str:
        """What follows `name` in the first message that begins with it."""
        messages = self.saying(name)
        return messages[0].text[len(name) :].strip() if messages else ""

    def has_ended_before(self, message: Message) -> bool:
        """Whether a message comes after the trial's result, or after its recording's END if it has no result."""
        has_an_end = self.last_line > self.line
        return has_an_end and message.line > self.last_line

    def count_fixations(self, begin: float, end: float) -> int:
        """How many began between two times."""
        return sum(recording.count_begun(begin, end) for recording in self.recordings)

    def fixations(self, begin: float, end: float) -> list[Fixation]:
        """Those of either eye between two times."""
        fixations = []
        for recording in self.recordings:
            for eye in recording.fixations:
                fixations += recording.during(eye, begin, end)
        return fixations


def trials_of(log: Log, reader: str, between_trials: str | None) -> list[AscTrial]:
    """A file's trials, without one that the file's end cuts off."""
    variables, others = split_variables(log)
    areas = [message for message in others if defines_areas(message)]
    messages = [message for message in others if not defines_areas(message)]
    trials = _cut_into_trials(log, messages, reader)
    if not trials:
        raise InputError(
            f"{log.path} holds no EyeLink recording. Convert the .edf again with edf2asc, with its events."
        )
    _add_running_recordings(trials, log)
    _add_errors(trials, log.checks)
    is_whole = _ends_as_the_others(trials)
    gaps = _gaps(trials, variables, areas, is_whole)
    ahead = lines_sent_ahead(log.path, gaps, between_trials)
    _add_variables(trials, variables, ahead)
    _add_areas(trials, areas, ahead)
    if is_whole:
        return trials
    if len(trials) == 1:
        raise InputError(f"{log.path} is cut off in its first trial. Copy or convert it again, or remove it.")
    note(f"{log.path} is cut off in trial {len(trials)}, which is left out. The {len(trials) - 1} before it are whole.")
    return trials[:-1]


def _cut_into_trials(log: Log, messages: list[Message], reader: str) -> list[AscTrial]:
    """A trial for each opening, with the messages and recordings from there to the next opening."""
    openings = find_openings(log, messages)
    trials = []
    for number, opening in enumerate(openings, 1):
        limit = openings[number].line if number < len(openings) else math.inf
        trial = AscTrial(log.path, reader, number, opening.label, opening.line, opening.time, begins=opening.time)
        trial.messages = on_lines(messages, trial.line, limit)
        trial.closings = [message for message in trial.messages if closes(message)]
        trial.checks = on_lines(log.checks, trial.line, limit)
        trial.recordings = on_lines(log.recordings, trial.line, limit)
        _drop_failed_attempts(trial)
        trial.aborted = _was_aborted(trial)
        trial.last_line, trial.closed = _closing(trial, limit)
        trials.append(trial)
    return trials


def _drop_failed_attempts(trial: AscTrial) -> None:
    """A trial may be aborted and recorded again under one TRIALID. Then only its last attempt counts."""
    for closing in reversed(trial.closings[:-1]):
        was_recorded_again = on_lines(trial.recordings, closing.line, trial.closings[-1].line)
        if aborts(closing) and was_recorded_again:
            note(f"{trial.file}: trial {trial.number} was aborted and begun again. Only its last attempt is kept.")
            trial.recordings = on_lines(trial.recordings, closing.line, math.inf)
            trial.messages = on_lines(trial.messages, closing.line + 1, math.inf)
            trial.closings = on_lines(trial.closings, closing.line + 1, math.inf)
            return


def _was_aborted(trial: AscTrial) -> bool:
    if not trial.closings:
        return bool(trial.saying("EXPERIMENT ABORTED"))
    for message in trial.closings:
        # A verdict long after the result is about another trial, which never began.
        if message.text == "TRIAL OK" or message.sent > trial.closings[0].sent + _VERDICT_MS:
            return False
        if aborts(message):
            return True
    return False


def _closing(trial: AscTrial, limit: float) -> tuple[int, float]:
    """The line and time of a trial's result, or else of its last recording's END, or else of its opening."""
    if trial.closings:
        return trial.closings[0].line, trial.closings[0].sent
    for recording in reversed(trial.recordings):
        if recording.end_line and recording.end_line < limit:
            return recording.end_line, recording.end
    return trial.line, trial.begins


def _add_running_recordings(trials: list[AscTrial], log: Log) -> None:
    """Where one recording runs on from trial to trial, each trial ends when the next begins."""
    for place, trial in enumerate(trials):
        running = log.recording_at(trial.line)
        if running and running not in trial.recordings:
            if place > 0:
                trials[place - 1].ends = trial.begins
            if not trial.recordings or running.count_begun(trial.begins, running.end):
                trial.recordings.insert(0, running)
        if trial.recordings:
            trial.begins = max(trial.begins, trial.recordings[0].start)


def _add_errors(trials: list[AscTrial], checks: list[Message]) -> None:
    """Calibrations and drift checks precede the recording, and so often the trial's own first message."""
    calibration: dict[str, float] = {}
    previous_line = 0
    for trial in trials:
        line = max(trial.line, trial.recordings[0].line if trial.recordings else 0)
        for check in on_lines(checks, previous_line, line):
            if found := _VALIDATION.match(check.text):
                calibration = calibration | {found["eye"]: as_number(found["error"])}
            elif found := _DRIFT.match(check.text):
                trial.drift_errors[found["eye"]] = as_number(found["error"])
            elif check.text.startswith("!CAL CALIBRATION") and "ABORTED" not in check.text:  # not validated yet
                calibration = {}
        trial.calibration_errors = calibration
        previous_line = line


def _ends_as_the_others(trials: list[AscTrial]) -> bool:
    """Whether the last trial is whole: with a result if trials have one, or else with its recording's END."""
    last = trials[-1]
    if any(trial.closings for trial in trials if not trial.aborted):
        return bool(last.closings)
    return last.aborted or bool(last.recordings and last.recordings[-1].end_line)


def _gaps(trials: list[AscTrial], variables: list[Variable], areas: list[Message], is_whole: bool) -> list[Gap]:
    """What was sent before the first trial, and after each."""
    as_variables = [Variable(message.line, message.sent, AREAS, "") for message in areas if is_shape(message)]
    sent = sorted([*variables, *as_variables], key=lambda variable: variable.line)
    gaps = [Gap(on_lines(sent, 0, trials[0].line), -math.inf, trials[0].named, was_completed=False)]
    for trial, following in pairwise(trials):
        between = on_lines(sent, trial.last_line, following.line)
        gaps.append(Gap(between, trial.closed, following.named, was_completed=not trial.aborted))
    last = trials[-1]
    after_all = on_lines(sent, last.last_line, math.inf)
    gaps.append(Gap(after_all, last.closed, math.inf, was_completed=is_whole and not last.aborted))
    return gaps


def _owner(trials: list[AscTrial], line: int, is_ahead: bool) -> AscTrial | None:
    """The trial in which a line lies, or the next one. What comes before the first trial is that trial's."""
    n_begun = bisect_right(trials, line, key=lambda trial: trial.line)
    if is_ahead or n_begun == 0:
        return trials[n_begun] if n_begun < len(trials) else None
    return trials[n_begun - 1]


def _add_variables(trials: list[AscTrial], variables: list[Variable], ahead: set[int]) -> None:
    sent_later = {variable.name for variable in on_lines(variables, trials[0].line, math.inf)}
    for variable in variables:
        if variable.name not in sent_later:  # such as the list, which holds for the whole session
            for trial in trials:
                trial.variables[variable.name] = [variable.value]
            continue
        owner = _owner(trials, variable.line, is_ahead=variable.line in ahead)
        if owner is None:
            continue
        # A recording after the trial's result, such as a question's, does not change what the trial has said.
        recorded_since = on_lines(owner.recordings, owner.last_line + 1, variable.line)
        if not (recorded_since and owner.closings and variable.name in owner.variables):
            owner.variables.setdefault(variable.name, []).append(variable.value)


def _add_areas(trials: list[AscTrial], areas: list[Message], ahead: set[int]) -> None:
    any_ahead = False
    for message in on_lines(areas, trials[0].line, math.inf):
        current = _owner(trials, message.line, is_ahead=False)
        # Boxes of letters and words' boundaries are worked out before the text is shown.
        is_after_trial = current is not None and current.has_ended_before(message)
        is_ahead = message.line in ahead or (is_after_trial and not is_shape(message))
        any_ahead = any_ahead or is_ahead
        if owner := _owner(trials, message.line, is_ahead):
            owner.area_messages.append(message)
    # Areas before the first trial are those of the instructions, unless the other trials' come ahead too.
    if any_ahead or not trials[0].area_messages:
        trials[0].area_messages = on_lines(areas, 0, trials[0].line) + trials[0].area_messages
    for trial in trials:  # loading a file of areas may be the only sign that the text has appeared
        trial.messages += filter(names_file, trial.area_messages)
