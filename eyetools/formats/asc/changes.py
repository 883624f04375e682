"""Each page's display change, for each eye, and what the user is told of the doubtful ones."""

import math
from collections import Counter, defaultdict

from ...messages import note, spell
from .change_columns import DELAY, HOOK, LANDING, SACCADE
from .change_messages import Change, ChangeMessages, boundary_variables, changes_on, logged_boundaries
from .crossing import REFRESH_MS, Crossing, EyePath
from .events import EYES
from .notes import counted_trials
from .pages import Page

Crossings = dict[tuple[Page, str], Crossing]
_MOST_HOOKS = 0.25  # as a share of a text's changes in saccades


def crossings_of(pages: list[Page], messages: ChangeMessages) -> Crossings:
    """An entry for each page and eye that has fixations. Of several changes on a page, the worst stands for all."""
    changes = {page: changes_on(page, messages) for page in pages}
    paths = [EyePath.of(page, eye) for page in pages for eye in EYES]
    paths = [path for path in paths if path.fixations]
    variable = _boundary_variable(paths, changes)
    crossings: Crossings = {}
    for path in paths:
        page = path.page
        boundaries = logged_boundaries(page.trial)
        of_variables = boundary_variables(page.trial)
        if not boundaries and variable in of_variables:
            boundaries = [of_variables[variable]]
        crossings[page, path.eye] = _crossing_on(path, changes[page], boundaries)
    crossings |= _hooks_by_comparison(paths, changes, crossings)
    _note_messages(changes, messages)
    _note_boundaries(crossings, variable)
    return crossings


def _crossing_on(path: EyePath, changes: list[Change], boundaries: list[float]) -> Crossing:
    if not changes:
        # Of several pages, any may be the one that the boundary was meant for.
        return Crossing(boundary=boundaries[0]) if boundaries and path.page.n_pages == 1 else Crossing()
    if len(boundaries) != len(changes):
        # Nothing says which boundary is whose, so each change gets one that its saccade crossed, or else the nearest.
        boundaries = [_likeliest(path, change, boundaries) for change in changes]
    crossings = [path.crossing(change, x) for change, x in zip(changes, boundaries, strict=True)]
    worst = max(crossings, key=_badness)
    return worst._replace(blink=any(crossing.blink for crossing in crossings))


def _likeliest(path: EyePath, change: Change, boundaries: list[float]) -> float:
    landing = path.crossing(change, math.nan).landing
    return min(boundaries, key=lambda x: (not path.crosses(change, x), abs(x - landing)), default=math.nan)


def _badness(crossing: Crossing) -> tuple[bool, float]:
    return crossing.trigger != SACCADE, math.inf if math.isnan(crossing.delay) else crossing.delay


def _boundary_variable(paths: list[EyePath], changes: dict[Page, list[Change]]) -> str:
    """The variable that holds the boundary, if any. The proof is that the eyes crossed that x at most changes."""
    n_crossed: Counter[str] = Counter()
    n_tried = 0
    for path in paths:
        if not changes[path.page] or logged_boundaries(path.page.trial):
            continue
        n_tried += 1
        for name, x in boundary_variables(path.page.trial).items():
            n_crossed[name] += path.crosses(changes[path.page][0], x)
    return next((name for name, count in n_crossed.most_common(1) if count > n_tried / 2), "")


def _hooks_by_comparison(paths: list[EyePath], changes: dict[Page, list[Change]], crossings: Crossings) -> Crossings:
    """An unknown boundary lies beyond every x from which it was crossed in that text. To land short is to hook."""
    by_text = defaultdict(list)
    for path in paths:
        crossing = crossings[path.page, path.eye]
        is_comparable = path.page.areas and len(changes[path.page]) == 1 and not crossing.blink
        if is_comparable and crossing.trigger == SACCADE and math.isnan(crossing.boundary):
            # The conditions of an item differ in their letters, but seldom in their boxes and spaces.
            shape = [(area.left, area.right, len(area.label.strip())) for area in path.page.areas]
            by_text[path.eye, *shape].append(path)
    hooks: Crossings = {}
    for same in by_text.values():
        direction = same[0].direction
        launches = [path.launch(changes[path.page][0]) * direction for path in same]
        furthest = max((x for x in launches if not math.isnan(x)), default=math.nan)
        keys = [(path.page, path.eye) for path in same]
        short = [key for key in keys if crossings[key].landing * direction <= furthest]
        # Any more, and the text had another boundary in some conditions.
        if len(short) <= _MOST_HOOKS * len(same):
            hooks |= {key: crossings[key]._replace(trigger=HOOK) for key in short}
    return hooks


def _note_messages(changes: dict[Page, list[Change]], messages: ChangeMessages) -> None:
    unchanged = {page.trial for page in changes} - {page.trial for page, found in changes.items() if found}
    untriggered = [trial for trial in unchanged if logged_boundaries(trial)]
    if untriggered:
        note(f"The display never changed during reading in {counted_trials(untriggered)}, despite a boundary.")
    repeated = {page.trial for page, found in changes.items() if len(found) > 1}
    if repeated:
        note(f"The display changed more than once in {counted_trials(repeated)}. Each is judged by its worst change.")
    unended = {page.trial for page, found in changes.items() if any(math.isnan(change.end) for change in found)}
    if unended:
        note(
            f"No {messages.end} follows {messages.start} in {counted_trials(unended)}, so these have no {DELAY}. If "
            f"another message ends the change, name both with {spell('change_message')}."
        )
    unstarted = {page.trial for page, found in changes.items() if any(math.isnan(change.start) for change in found)}
    if unstarted:
        note(
            f"In {len(unstarted):,} trial(s), only {messages.end} times the display change. It is taken as the "
            f"change's end, and one that ended up to {REFRESH_MS} ms into a fixation as begun in the saccade. If a "
            f"message marks its start, name both with {spell('change_message')}."
        )


def _note_boundaries(crossings: Crossings, variable: str) -> None:
    changed = {key: crossing for key, crossing in crossings.items() if not math.isnan(crossing.time)}
    if variable:
        note(f"The boundary's x is taken from the variable {variable}, which the eyes crossed at most display changes.")
    unbounded = {page.trial for (page, _), crossing in changed.items() if math.isnan(crossing.boundary)}
    if unbounded:
        note(
            f"No message or variable gives the boundary's x in {len(unbounded):,} trial(s) with a display change. Many "
            "hooks then pass for good changes, and early and late ones are told apart only by their timing. To find "
            f"the hooks, compare {LANDING} with your boundary: see docs/boundary-paradigm.md."
        )
    n_good = sum(crossing.trigger == SACCADE for crossing in changed.values())
    if n_good < len(changed) / 2:
        note(
            f"Only {n_good / len(changed):.0%} of the display changes began in a saccade that landed beyond the "
            "boundary. Check that the messages are those of the change, and that the boundary is an x in pixels that "
            "is crossed in the direction of reading."
        )
