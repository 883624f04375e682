"""Which trials and screens count as reading. A note names all that is left out."""

import re
from dataclasses import dataclass
from itertools import pairwise

from ...messages import InputError, spell
from ..source import Source
from .area_sets import AreaSet, area_sets, unread_area_sets
from .areas import Area, AreaFiles
from .marks import Marks
from .notes import Irregularities, note_left_out
from .screens import Screen, screens_of
from .trials import AscTrial

_FIXATION_POINT = re.compile(
    r"(?i)\W*|(.*[\W_])?(fix|fixation|fixcross|cross|dot|drift|trigger|gaze|interestarea)([\W_\d].*)?"
)
_LONGEST_QUESTION = 30  # areas


@dataclass(eq=False)
class Page:
    """A screen of text. `number` counts from 1 in its trial, which has `n_pages`."""

    trial: AscTrial
    number: int
    n_pages: int
    screen: Screen
    areas: list[Area]


def pages_of(source: Source, trials: list[AscTrial], marks: Marks, which: str | None) -> list[Page]:
    """The pages that were read in all trials. `which` is the option `screens`."""
    note_left_out([trial for trial in trials if trial.aborted], len(trials), "were aborted")
    files = AreaFiles(source, several_sessions=len({trial.file for trial in trials}) > 1)
    irregular = Irregularities()
    pages: list[Page] = []
    for trial in trials:
        if trial.aborted:
            continue
        sets = _area_sets(source, trial, files)
        if not source.words and _lost_an_area(trial, sets):
            irregular.incomplete.append(trial)
            continue
        screens = screens_of(trial, marks, sets)
        if not screens:
            irregular.unmarked.append(trial)
            continue
        if source.words:
            kept = [screens[0]]
            pages.append(Page(trial, 1, 1, screens[0], areas=[]))
        else:
            screens = _from_the_text_on(screens)
            kept = _pages_among(screens, which)
            if which != "first" and not marks.end_was_named:
                _refuse_unmarked_pages(trial, screens)
            pages += _numbered_pages(trial, kept)
        _add_irregularities(irregular, trial, screens, kept, which)
    irregular.report(len(trials), marks, words_were_given=bool(source.words))
    return _with_fixations_and_areas(source, pages, len(trials))


def _add_irregularities(
    irregular: Irregularities, trial: AscTrial, screens: list[Screen], kept: list[Screen], which: str | None
) -> None:
    if len(kept) > 1:
        irregular.paged.append(trial)
    left_out = [screen for screen in screens if screen not in kept]
    if which != "first" and any(screen.area_set or screen.has_fixations() for screen in left_out):
        irregular.shortened.append(trial)
    if any(screen.interrupted for screen in kept):
        irregular.interrupted.append(trial)
    irregular.resumed += [(trial, screen.resumed_at) for screen in kept if screen.resumed_at]


def _area_sets(source: Source, trial: AscTrial, files: AreaFiles) -> list[AreaSet]:
    """A user who gives the words needs the file's own areas only to tell its screens apart."""
    try:
        return area_sets(trial, files)
    except InputError:
        if not source.words:
            raise
        return unread_area_sets(trial)


def _areas(screen: Screen) -> list[Area]:
    return screen.area_set.areas if screen.area_set else []


def _numbered_pages(trial: AscTrial, screens: list[Screen]) -> list[Page]:
    """The ids of a later page's areas run on from the page before. As a text of its own, it counts from 1."""
    pages = []
    for number, screen in enumerate(screens, 1):
        areas = _areas(screen)
        if number > 1:
            first_id = areas[0].id
            areas = [area._replace(id=area.id - first_id + 1) for area in areas]
        pages.append(Page(trial, number, len(screens), screen, areas))
    return pages


def _lost_an_area(trial: AscTrial, sets: list[AreaSet]) -> bool:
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


def _refuse_unmarked_pages(trial: AscTrial, screens: list[Screen]) -> None:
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


def _with_fixations_and_areas(source: Source, pages: list[Page], n_trials: int) -> list[Page]:
    fixated = [page for page in pages if page.screen.has_fixations()]
    if not fixated:
        raise InputError(
            f"{source.path} has no fixations during reading. Convert the .edf again with its events, "
            f"or name the message at which reading starts with {spell('start_message')}."
        )
    note_left_out(_trials_of(pages) - _trials_of(fixated), n_trials, "have no fixation during reading")
    with_areas = [page for page in fixated if page.areas]
    if not with_areas:  # the words must then come from a table
        return fixated
    note_left_out(_trials_of(fixated) - _trials_of(with_areas), n_trials, "have no areas of words")
    return with_areas


def _trials_of(pages: list[Page]) -> set[AscTrial]:
    return {page.trial for page in pages}
