"""Which trials and screens count as reading. A note names all that is left out."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import pairwise

from ...messages import InputError, listing, nearest, note, spell
from ..source import Source
from .area_sets import AreaSet, area_sets, unread_area_sets
from .areas import Area, AreaFiles
from .screens import Marks, Screen, screens_of
from .trials import Trial

# What programs usually send when the text appears, and when it goes. The first that most trials have counts.
_STARTS = ("SYNCTIME", "DISPLAY ON", "DISPLAY_ON", "DISPLAY_SENTENCE", "DISPLAY_SCREEN", "!V IAREA FILE")
_ENDS = ("DISPLAY OFF", "DISPLAY_OFF", "ENDBUTTON", "ENDSENTENCE", "END_SENTENCE", "BLANK_SCREEN")
_FIXATION_POINT = re.compile(
    r"(?i)\W*|(.*[\W_])?(fix|fixation|fixcross|cross|dot|drift|trigger|gaze|interestarea)([\W_\d].*)?"
)
_LONGEST_QUESTION = 30  # areas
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
    if start is None:
        start = _most_have(trials, _STARTS, _has_before_the_end) or "START"
    else:
        start = _checked(trials, str(start), "START", label)
    if end is None:
        marks = Marks(start, _most_have(trials, _ENDS, _has) or "END", end_was_named=False)
    else:
        marks = Marks(start, _checked(trials, str(end), "END", label), end_was_named=True)
    note(
        f"{label}: reading is taken to last from the message {marks.start} to {marks.end}, and fixations are cut at "
        f"those times. For others, use {spell('start_message')} and {spell('end_message')}."
    )
    return marks


def _most_have(trials: list[Trial], names: tuple[str, ...], has: Callable[[Trial, str], bool]) -> str | None:
    return next((name for name in names if 2 * sum(has(trial, name) for trial in trials) > len(trials)), None)


def _has(trial: Trial, name: str) -> bool:
    return bool(trial.saying(name))


def _has_before_the_end(trial: Trial, name: str) -> bool:
    """A message after the recording, as areas may be, cannot be the start of reading."""
    latest = trial.recordings[-1].end if trial.recordings else math.inf
    return any(message.time < latest for message in trial.saying(name))


def _checked(trials: list[Trial], name: str, tracker_line: str, label: str) -> str:
    """A message that the user named. `tracker_line` is START or END, which needs no message."""
    if name != tracker_line and any(_has(trial, name) for trial in trials):
        return name
    if name.upper() == tracker_line:
        return tracker_line
    texts = [message.text[:40] for trial in trials[:5] for message in trial.messages if message.text[:1].isalpha()]
    raise InputError(f"No trial of {label} has the message {name}. {nearest(name, dict.fromkeys(texts))}")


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
        sets = _area_sets(source, trial, files)
        if not source.words and _lost_an_area(trial, sets):
            incomplete.append(trial)
            continue
        screens = screens_of(trial, marks, sets)
        if not screens:
            unmarked.append(trial)
            continue
        if source.words:
            kept = screens[:1]
        else:
            screens = _from_the_text_on(screens)
            kept = _pages_among(screens, which)
            if which != "first" and not marks.end_was_named:
                _refuse_unmarked_pages(trial, screens)
        if which != "first" and any(one.area_set or one.has_fixations() for one in screens if one not in kept):
            shortened.append(trial)
        if any(screen.interrupted for screen in kept):
            interrupted.append(trial)
        unexplained += [(trial, screen.unexplained) for screen in kept if screen.unexplained]
        for number, screen in enumerate(kept, 1):
            areas = _areas(screen) if number == 1 else _counted_from_one(_areas(screen))
            pages.append(Page(trial, number, len(kept), screen, [] if source.words else areas))
    needed = f"{marks.start} or {marks.end}" if marks.end_was_named else marks.start
    _note_left_out(unmarked, trials, f"lack the message {needed}")
    _note_left_out(incomplete, trials, "lack an area, since the tracker lost messages")
    _check_resumed(unexplained, interrupted, len(trials))
    _note_screens(source, shortened, {page.trial for page in pages if page.of > 1})
    return _with_fixations_and_areas(source, pages, trials)


def _area_sets(source: Source, trial: Trial, files: AreaFiles) -> list[AreaSet]:
    """A user who gives the words needs the file's own areas only to tell its screens apart."""
    try:
        return area_sets(trial, files)
    except InputError:
        if not source.words:
            raise
        return unread_area_sets(trial)


def _note_screens(source: Source, shortened: list[Trial], with_pages: set[Trial]) -> None:
    if with_pages:
        note(
            f"There are several pages in {_named(with_pages)}, and each is a text of its own. If the later ones are "
            f"questions, use {spell('screens', 'first')}."
        )
    if shortened:
        pages = "" if source.words else f" To keep those that have areas as pages, use {spell('screens', 'all')}."
        note(
            f"Later screens, such as questions, are left out of {_named(shortened)}.{pages} If the same text is read "
            f"on, name the message that ends it, as in {spell('end_message', 'TRIAL_RESULT')}."
        )


def _areas(screen: Screen) -> list[Area]:
    return screen.area_set.areas if screen.area_set else []


def _counted_from_one(areas: list[Area]) -> list[Area]:
    return [area._replace(id=area.id - areas[0].id + 1) for area in areas]


def _lost_an_area(trial: Trial, sets: list[AreaSet]) -> bool:
    """The tracker drops messages that come too fast, and says so."""
    if not (sets and trial.saying("ERROR MESSAGES LOST")):
        return False
    ids = sets[0].id_range()
    return len(sets[0].sent) < len(ids) or ids.start > 1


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
    if which == "first":
        return pages
    for screen in screens[1:]:
        if not (screen.spans and screen.area_set and screen.area_set.areas):
            continue
        if which == "all" or _is_next_page(pages[-1], screen):
            pages.append(screen)
    return pages


def _is_next_page(before: Screen, screen: Screen) -> bool:
    if before.area_set is None or screen.area_set is None:
        return False
    return screen.area_set.id_range().start == before.area_set.id_range().stop and not _is_question(screen)


def _refuse_unmarked_pages(trial: Trial, screens: list[Screen]) -> None:
    """Where two pages' areas came together and nothing marks the turn, both pages' fixations would go to the first."""
    for before, screen in pairwise(screens):
        if not (screen.area_set and before.area_set) or screen.spans:
            continue
        if screen.area_set.line == before.area_set.line and _is_next_page(before, screen):
            raise InputError(
                f"{trial.file}, line {screen.area_set.line:,}: the areas of two pages are sent together, and no "
                f"message says when the second appears. Name the one that begins each page with "
                f"{spell('start_message')}, or the one that ends the first with {spell('end_message')}."
            )


def _is_question(screen: Screen) -> bool:
    """Whether it was announced as one, is short and has a question mark, or has only two answers."""
    labels = [area.label for area in _areas(screen)]
    has_mark = any(re.search("[?？؟]", label) for label in labels)
    only_answers = len(labels) <= 2 and not any("." in label for label in labels)
    return screen.is_question or only_answers or (has_mark and len(labels) <= _LONGEST_QUESTION)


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
