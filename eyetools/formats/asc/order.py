"""The order in which a screen's areas are read. Data Viewer's ids only name areas, so their places decide."""

from itertools import groupby, pairwise

import numpy as np

from ..boxes import script_sign
from .areas import Area

_SLACK_PIXELS = 2


def in_reading_order(areas: list[Area]) -> list[Area]:
    """The areas as they stand on the screen, with ids that rise. Areas that lie over others come last."""
    by_id = sorted(areas, key=lambda area: area.id)
    direction = _direction(areas, by_id)
    if _is_in_order(by_id, direction) or (by_id == areas and _is_vertical(areas)):
        ids_repeat = len({area.id for area in areas}) < len(areas)
        return _renumbered(by_id) if ids_repeat else by_id
    # The boxes alone do not show columns. They are found in the order of the ids or of the messages, whichever is
    # closer to a reading order.
    given = max(by_id, areas, key=lambda order: _count_forward_steps(order, direction))
    over = {area for area, is_over in zip(by_id, _laid_over(by_id), strict=True) if is_over}
    ordered = []
    for column in _columns([area for area in given if area not in over], direction):
        for line in _lines(column):
            ordered += _in_line_order(line, direction)
    ordered += [area for area in by_id if area in over]
    return _renumbered(ordered)


def split_pages(areas: list[Area]) -> list[list[Area]]:
    """Split areas that were sent in one go into screens. A new screen begins where words overlap earlier words."""
    if _is_in_order(areas, 1) or _is_in_order(areas, -1):
        return [areas]
    covers = _covers(areas)
    on_earlier = np.tril(covers | covers.T).any(axis=1)
    if not on_earlier.any():
        return [areas]
    first = int(on_earlier.argmax())
    # A region that is drawn over words contains them whole, whereas the words of two screens often overlap in part.
    overlaps = _partial_overlaps(areas)[:first, first:]
    n_earlier = overlaps.any(axis=1).sum()
    n_later = overlaps.any(axis=0).sum()
    if n_earlier < 2 or n_later < 2:
        return [areas]
    return [areas[:first], *split_pages(areas[first:])]


def overlap(earlier: list[Area], later: list[Area]) -> bool:
    """Whether any area of the one list lies on an area of the other."""
    covers = _covers([*earlier, *later])
    return bool((covers | covers.T)[: len(earlier), len(earlier) :].any())


def _partial_overlaps(areas: list[Area]) -> np.ndarray:
    """For each two areas, whether they overlap on one line, while each sticks out at one end of the other."""
    left, right, top, bottom = _edges(areas)
    middle = (top + bottom) / 2
    lies_further_right = (left[:, None] + _SLACK_PIXELS < left) & (right[:, None] + _SLACK_PIXELS < right)
    begins_inside = left + _SLACK_PIXELS < right[:, None]
    on_one_line = (top[:, None] <= middle) & (middle <= bottom[:, None])
    overlaps = lies_further_right & begins_inside & on_one_line
    return overlaps | overlaps.T


def _edges(areas: list[Area]) -> np.ndarray:
    return np.array([[area.left, area.right, area.top, area.bottom] for area in areas]).T


def _middle_x(area: Area) -> float:
    return (area.left + area.right) / 2


def _middle_y(area: Area) -> float:
    return (area.top + area.bottom) / 2


def _on_one_line(before: Area, area: Area) -> bool:
    return before.top <= _middle_y(area) <= before.bottom


def _follows(before: Area, area: Area, direction: int) -> bool:
    """Whether an area lies further along the line than the one before it, or on a lower line."""
    step_along = (_middle_x(area) - _middle_x(before)) * direction
    step_down = _middle_y(area) - _middle_y(before)
    if step_along >= 0 and area.bottom > before.top:
        return True
    return step_down > (before.bottom - before.top) / 4


def _count_forward_steps(areas: list[Area], direction: int) -> int:
    return sum(_follows(before, area, direction) for before, area in pairwise(areas))


def _is_in_order(areas: list[Area], direction: int) -> bool:
    return all(_follows(before, area, direction) for before, area in pairwise(areas))


def _is_vertical(areas: list[Area]) -> bool:
    """Whether upright areas go down one column after another, as in vertical Chinese or Japanese."""
    is_upright = [area.bottom - area.top >= 0.9 * (area.right - area.left) for area in areas]
    goes_down = [area.left == before.left and area.top > before.top for before, area in pairwise(areas)]
    goes_up = [area.top < before.top for before, area in pairwise(areas)]
    only_down_and_up = all(down or up for down, up in zip(goes_down, goes_up, strict=True))
    return only_down_and_up and sum(goes_down) > sum(goes_up) and 2 * sum(is_upright) > len(areas)


def _direction(as_sent: list[Area], by_id: list[Area]) -> int:
    """1 for a text that runs to the right, and -1 for one that runs to the left."""
    scripts = [script_sign(area.label) for area in as_sent]
    if -1 in scripts and sum(scripts) <= 0:
        return -1
    # Labels may be transliterated. Ids and messages that both run left then show the direction.
    runs_left = _is_in_order(by_id, -1) and _is_in_order(as_sent, -1) and not _is_in_order(by_id, 1)
    if not runs_left:
        return 1
    is_numbered_from_its_end = by_id[0].label.endswith(".") and not by_id[-1].label.endswith(".")
    return 1 if is_numbered_from_its_end else -1


def _covers(areas: list[Area]) -> np.ndarray:
    """A matrix, in which `[i, j]` says whether area i holds the middle of another area j."""
    left, right, top, bottom = _edges(areas)
    x, y = (left + right) / 2, (top + bottom) / 2
    within_width = (left[:, None] < x) & (x < right[:, None])
    within_height = (top[:, None] < y) & (y < bottom[:, None])
    covers = within_width & within_height
    np.fill_diagonal(covers, False)
    return covers


def _laid_over(areas: list[Area]) -> np.ndarray:
    """Which areas are drawn over words: those that cover several, and of two in one place the later."""
    covers = _covers(areas)
    widths = np.array([area.right - area.left for area in areas])
    # A word may contain the middle of a wide region. It does not cover the region, so much wider areas do not count.
    covers &= widths[:, None] >= widths / 1.5
    covers_several = covers.sum(axis=1) > 1
    covers_an_earlier_area = np.tril(covers).any(axis=1)
    return covers_several | covers_an_earlier_area


def _columns(areas: list[Area], direction: int) -> list[list[Area]]:
    """Split areas into columns. One ends where the next area is higher up, and all that follow lie to one side."""
    if len(areas) < 3:
        return [areas]
    left, right, _, _ = _edges(areas)
    for place in range(1, len(areas) - 1):
        if _middle_y(areas[place]) >= areas[place - 1].top:
            continue
        gap_on_the_right = left[place:].min() - right[:place].max()
        gap_on_the_left = left[:place].min() - right[place:].max()
        gutter = max(gap_on_the_right, gap_on_the_left)
        if gutter < -_SLACK_PIXELS:
            continue
        column, rest = areas[:place], areas[place:]
        n_lines = len(_lines(column))
        has_wide_gutter = n_lines > 1 and gutter > (column[0].bottom - column[0].top)
        has_ordered_lines = n_lines > 2 and _is_in_order(column, direction)
        if has_wide_gutter or has_ordered_lines:
            return [column, *_columns(rest, direction)]
    return [areas]


def _lines(areas: list[Area]) -> list[list[Area]]:
    lines: list[list[Area]] = []
    for area in sorted(areas, key=_middle_y):
        if lines and _on_one_line(lines[-1][0], area):
            lines[-1].append(area)
        else:
            lines.append([area])
    return lines


def _in_line_order(line: list[Area], direction: int) -> list[Area]:
    """A line's areas in the text's direction. Words in the other script, such as a name, go by their ids."""
    ordered = sorted(line, key=lambda area: _middle_x(area) * direction)
    if not any(script_sign(area.label) == direction for area in line):
        return ordered
    along: list[Area] = []
    for _, group in groupby(ordered, key=lambda area: script_sign(area.label) == direction):
        run = list(group)
        is_foreign = any(script_sign(area.label) == -direction for area in run)
        along += sorted(run, key=lambda area: area.id) if is_foreign else run
    return along


def _renumbered(areas: list[Area]) -> list[Area]:
    """Ids from 1. The halves of a word that is broken over two lines may share an id, and then still do."""
    renumbered = []
    number = 0
    for place, area in enumerate(areas):
        if place == 0 or area.id != areas[place - 1].id or _on_one_line(areas[place - 1], area):
            number += 1
        renumbered.append(area._replace(id=number))
    return renumbered
