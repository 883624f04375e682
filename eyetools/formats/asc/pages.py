"""Which trials and screens count as reading. A note names all that is left out."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from ...messages import InputError, listing, nearest, note, spell
from ..source import Source
from .area_sets import AreaSet, area_sets, unread_area_sets
from .areas import Area, AreaFiles
from .screens import Marks, Screen, screens_of
from .trials import Trial

# What programs usually send when the text appears, and when it goes. The first that most trials have counts.
_STARTS = ("SYNCTIME", "DISPLAY ON", "DISPLAY_ON", "DISPLAY_SENTENCE", "DISPLAY_SCREEN", "!V IAREA FILE")
_ENDS = ("DISPLAY OFF", "DISPLAY_OFF", "ENDBUTTON", "ENDSENTENCE", "END_SENTENCE", "BLANK_SCREEN")
_FIXATION_POINT = re.compile(r"(?i)\W*|\w*(fix|cross|drift|trigger|gaze)\w*")
_RARE_SHARE = 0.05


@dataclass(eq=False)
class Page:
    """A screen of text. `number` counts from 1 in its trial, which has `of` pages."""

    trial: Trial
    number: int
    of: int
    screen: Screen
    areas: list[Area]


def choose_marks(trials: list[Trial], start: str | None, end: str | None, label: str) -> Marks:
    """The messages that the user named, or else the usual ones."""
    trials = [trial for trial in trials if not trial.aborted] or trials
    marks = Marks(
        _message(trials, start, _STARTS, "START", label), _message(trials, end, _ENDS, "END", label), end is not None
    )
    note(
        f"{label}: reading is taken to last from the message {marks.start} to {marks.end}, and fixations are cut at "
        f"those times. For others, use {spell('start_message')} and {spell('end_message')}."
    )
    return marks


def _message(trials: list[Trial], named: str | None, usual: tuple[str, ...], trackers: str, label: str) -> str:
    if named is None:
        for name in usual:
            if 2 * sum(_has_in_time(trial, name, trackers) for trial in trials) > len(trials):
                return name
        return trackers
    name = str(named)
    if name.upper() == trackers and (name == trackers or not any(trial.saying(name) for trial in trials)):
        return trackers
    if not any(trial.saying(name) for trial in trials):
        texts = [message.text[:40] for trial in trials[:5] for message in trial.messages if message.text[:1].isalpha()]
        raise InputError(f"No trial of {label} has the message {name}. {nearest(name, dict.fromkeys(texts))}")
    return name


def _has_in_time(trial: Trial, name: str, trackers: str) -> bool:
    """A message after the recording, as areas may be, cannot be the start of reading."""
    latest = trial.recordings[-1].end if trial.recordings and trackers == "START" else math.inf
    return any(message.time < latest for message in trial.saying(name))


def pages_of(source: Source, trials: list[Trial], marks: Marks, which: str | None) -> list[Page]:
    """The pages that were read in all trials. `which` is the option `screens`."""
    aborted = [trial for trial in trials if trial.aborted]
    _note_left_out(aborted, trials, "were aborted")
    files = AreaFiles(source, several_sessions=len({trial.file for trial in trials}) > 1)
    pages: list[Page] = []
    unmarked, incomplete, shortened, interrupted, unexplained = [], [], [], [], []
    for trial in trials:
        if trial.aborted:
            continue
        sets = unread_area_sets(trial) if source.words else area_sets(trial, files)
        if _lost_an_area(trial, sets):
            incomplete.append(trial)
            continue
        screens = screens_of(trial, marks, sets)
        if not screens:
            unmarked.append(trial)
            continue
        screens = screens if source.words else _from_the_text_on(screens)
        kept = _pages_among(screens, which)
        if which != "first" and any(one.area_set or one.has_fixations() for one in screens if one not in kept):
            shortened.append(trial)
        if any(screen.interrupted for screen in kept):
            interrupted.append(trial)
        unexplained += [(trial, screen.unexplained) for screen in kept if screen.unexplained]
        for number, screen in enumerate(kept, 1):
            areas = _areas(screen) if number == 1 else _counted_from_one(_areas(screen))
            pages.append(Page(trial, number, len(kept), screen, areas))
    needed = f"{marks.start} or {marks.end}" if marks.end_was_named else marks.start
    _note_left_out(unmarked, trials, f"lack the message {needed}")
    _note_left_out(incomplete, trials, "lack an area, since the tracker lost messages")
    _check_resumed(unexplained, interrupted, len(trials))
    if shortened:
        remedy = "" if source.words else f" To keep those that have areas, use {spell('screens', 'all')}."
        note(f"Later screens, such as questions or pages, are left out of {_named(shortened)}.{remedy}")
    return _with_fixations_and_areas(source, pages, trials)


def _areas(screen: Screen) -> list[Area]:
    return screen.area_set.areas if screen.area_set else []


def _counted_from_one(areas: list[Area]) -> list[Area]:
    return [area._replace(id=area.id - areas[0].id + 1) for area in areas]


def _lost_an_area(trial: Trial, sets: list[AreaSet]) -> bool:
    """The tracker drops messages that come too fast, and says so."""
    if not trial.saying("ERROR MESSAGES LOST"):
        return False
    return any(0 < len(one.areas) <= one.ids[1] - min(one.ids[0], 1) for one in sets[:1])


def _from_the_text_on(screens: list[Screen]) -> list[Screen]:
    """Without the screens that come before the text: those with no areas, or with one around a fixation point."""
    for place, screen in enumerate(screens):
        labels = [area.label for area in _areas(screen)]
        if screen.spans and not all(map(_FIXATION_POINT.fullmatch, labels)):
            return screens[place:]
    return screens


def _pages_among(screens: list[Screen], which: str | None) -> list[Screen]:
    """By default, a later screen is a page if its areas' ids run on from the page before, and it is no question."""
    pages = screens[:1]
    for screen in screens[1:] if which != "first" else ():
        if not (screen.spans and screen.area_set and screen.area_set.areas):
            continue
        before = pages[-1].area_set
        runs_on = before is not None and screen.area_set.ids[0] == before.ids[1] + 1
        if which == "all" or (runs_on and not _is_question(screen)):
            pages.append(screen)
    return pages


def _is_question(screen: Screen) -> bool:
    """Whether its first sentence ends in a question mark, or it has only a few answers."""
    labels = [area.label for area in _areas(screen)]
    mark = re.search(r"[.!?。！？؟।]", " ".join(labels))
    return mark[0] in "?？؟" if mark else len(labels) <= 2


def _check_resumed(unexplained: list[tuple[Trial, int]], interrupted: list[Trial], n_trials: int) -> None:
    """A recording that stops and starts again for no stated reason is a mishap if it is rare, and else the design."""
    if len(unexplained) > max(1, _RARE_SHARE * n_trials):
        trial, line = unexplained[0]
        raise InputError(
            f"{trial.file}, line {line:,}: a second recording starts in trial {trial.number}, and no message says what "
            f"it shows; so it is in {len(unexplained):,} trials. If it is another screen, such as a question, use "
            f"{spell('end_message', 'END')}. If the text is read on, name the message that ends it, as in "
            f"{spell('end_message', 'TRIAL_RESULT')}."
        )
    if unexplained:
        note(
            f"The recording stops and starts again in {_named([trial for trial, _ in unexplained])}. The text is taken "
            f"to be read on. To keep only the first recording, use {spell('end_message', 'END')}."
        )
    if interrupted:
        note(
            f"A later recording, which begins with another message, is left out of {_named(interrupted)}. If the text "
            f"is read on in it, name the message that ends the reading with {spell('end_message')}."
        )


def _with_fixations_and_areas(source: Source, pages: list[Page], trials: list[Trial]) -> list[Page]:
    fixated = [page for page in pages if page.screen.has_fixations()]
    if not fixated:
        raise InputError(
            f"{source.path} has no fixations during reading. Convert the .edf again with its events, "
            f"or name the message at which reading starts with {spell('start_message')}."
        )
    _note_left_out(_trials_of(pages) - _trials_of(fixated), trials, "have no fixation during reading")
    with_areas = [page for page in fixated if page.areas]
    if with_areas:
        _note_left_out(_trials_of(fixated) - _trials_of(with_areas), trials, "have no areas of words")
    return with_areas or fixated


def _trials_of(pages: list[Page]) -> set[Trial]:
    return {page.trial for page in pages}


def _note_left_out(gone: Collection[Trial], trials: list[Trial], cause: str) -> None:
    if gone:
        note(f"Left out {len(gone):,} of {len(trials):,} trial(s) that {cause}. By file and trial: {_listed(gone)}.")


def _named(trials: Collection[Trial]) -> str:
    return f"{len(trials):,} trial(s) (by file and trial: {_listed(trials)})"


def _listed(trials: Collection[Trial]) -> str:
    in_order = sorted(trials, key=lambda trial: (trial.reader, trial.number))
    return listing([f"{trial.reader} {trial.number}" for trial in in_order], 10)
