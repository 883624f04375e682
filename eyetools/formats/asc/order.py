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
    if _reads_on(by_id, direction) or (by_id == areas and _is_vertical(areas)):
        return _renumbered(by_id) if len({area.id for area in areas}) < len(areas) else by_id
    # Columns cannot be told from the places alone, so the order that is more nearly right has a say.
    given = max(by_id, areas, key=lambda order: sum(_follows(*pair, direction) for pair in pairwise(order)))
    over = {area for area, is_over in zip(by_id, _laid_over(by_id), strict=True) if is_over}
    words = [area for area in given if area not in over]
    lines = [line for column in _columns(words, direction) for line in _lines(column)]
    ordered = [area for line in lines for area in _along(line, direction)]
    return _renumbered([*ordered, *(area for area in by_id if area in over)])


def split_pages(areas: list[Area]) -> list[list[Area]]:
    """Areas that were sent in one go, screen by screen: another begins where its words cut across earlier words."""
    if _reads_on(areas, 1) or _reads_on(areas, -1):
        return [areas]
    covers = _covers(areas)
    on_earlier = np.tril(covers | covers.T).any(axis=1)
    if not on_earlier.any():
        return [areas]
    first = int(on_earlier.argmax())
    # A region that is drawn over words holds them whole. The words of two screens cut each other again and again.
    left, right, top, bottom = _edges(areas)
    middle = (top + bottom) / 2
    sticks_out = (left[:, None] + _SLACK_PIXELS < left) & (right[:, None] + _SLACK_PIXELS < right)
    meets = (left + _SLACK_PIXELS < right[:, None]) & (top[:, None] <= middle) & (middle <= bottom[:, None])
    crosses = sticks_out & meets
    cuts = (crosses | crosses.T)[:first, first:]
    if cuts.any(axis=0).sum() < 2 or cuts.any(axis=1).sum() < 2:
        return [areas]
    return [areas[:first], *split_pages(areas[first:])]


def overlap(some: list[Area], others: list[Area]) -> bool:
    """Whether any area of the one list lies on one of the other."""
    covers = _covers([*some, *others])
    return bool((covers | covers.T)[: len(some), len(some) :].any())


def _edges(areas: list[Area]) -> np.ndarray:
    return np.array([[area.left, area.right, area.top, area.bottom] for area in areas]).T


def _middle(area: Area) -> tuple[float, float]:
    return (area.left + area.right) / 2, (area.top + area.bottom) / 2


def _on_one_line(before: Area, area: Area) -> bool:
    return before.top <= _middle(area)[1] <= before.bottom


def _follows(before: Area, area: Area, direction: int) -> bool:
    """Whether an area lies further along the line than the one before it, or on a lower line."""
    (x_before, y_before), (x, y) = _middle(before), _middle(area)
    is_further = (x - x_before) * direction >= 0 and area.bottom > before.top
    return is_further or y - y_before > (before.bottom - before.top) / 4


def _reads_on(areas: list[Area], direction: int) -> bool:
    return all(_follows(before, area, direction) for before, area in pairwise(areas))


def _is_vertical(areas: list[Area]) -> bool:
    """Whether upright areas go down one column after another, as in vertical Chinese or Japanese."""
    is_upright = [area.bottom - area.top >= 0.9 * (area.right - area.left) for area in areas]
    goes_down = [area.left == before.left and area.top > before.top for before, area in pairwise(areas)]
    goes_up = [area.top < before.top for before, area in pairwise(areas)]
    only_down_and_up = all(down or up for down, up in zip(goes_down, goes_up, strict=True))
    return only_down_and_up and sum(goes_down) > sum(goes_up) and 2 * sum(is_upright) > len(areas)


def _direction(as_sent: list[Area], by_id: list[Area]) -> int:
    """The script's direction. Labels may be transliterated, so it is also -1 if ids and messages both run left."""
    scripts = [script_sign(area.label) for area in as_sent]
    if -1 in scripts and sum(scripts) <= 0:
        return -1
    leftward = _reads_on(by_id, -1) and _reads_on(as_sent, -1) and not _reads_on(by_id, 1)
    starts_with_its_end = leftward and by_id[0].label.endswith(".") and not by_id[-1].label.endswith(".")
    return -1 if leftward and not starts_with_its_end else 1


def _covers(areas: list[Area]) -> np.ndarray:
    """Whether the area of each row holds the middle of the other area of each column."""
    left, right, top, bottom = _edges(areas)
    x, y = (left + right) / 2, (top + bottom) / 2
    covers = (left[:, None] < x) & (x < right[:, None]) & (top[:, None] < y) & (y < bottom[:, None])
    np.fill_diagonal(covers, False)
    return covers


def _laid_over(areas: list[Area]) -> np.ndarray:
    """Which areas are drawn over words: those that cover several, and of two in one place the later."""
    covers = _covers(areas)
    widths = np.array([area.right - area.left for area in areas])
    # A word in the middle of a wide region holds that region's middle, and is not over it.
    covers &= widths[:, None] >= widths / 1.5
    return (covers.sum(axis=1) > 1) | np.tril(covers).any(axis=1)


def _columns(areas: list[Area], direction: int) -> list[list[Area]]:
    """A column ends where the ids go back up the screen, to areas that all lie beside it."""
    if len(areas) < 3:
        return [areas]
    left, right, _, _ = _edges(areas)
    for place in range(1, len(areas) - 1):
        if _middle(areas[place])[1] >= areas[place - 1].top:
            continue
        gutter = max(left[place:].min() - right[:place].max(), left[:place].min() - right[place:].max())
        if gutter < -_SLACK_PIXELS:
            continue
        column, rest = areas[:place], areas[place:]
        n_lines = len(_lines(column))
        is_wide = n_lines > 1 and gutter > (column[0].bottom - column[0].top)
        is_long = n_lines > 2 and _reads_on(column, direction)
        if is_wide or is_long:
            return [column, *_columns(rest, direction)]
    return [areas]


def _lines(areas: list[Area]) -> list[list[Area]]:
    lines: list[list[Area]] = []
    for area in sorted(areas, key=lambda area: _middle(area)[1]):
        if lines and _on_one_line(lines[-1][0], area):
            lines[-1].append(area)
        else:
            lines.append([area])
    return lines


def _along(line: list[Area], direction: int) -> list[Area]:
    """A line's areas in the text's direction. Words in the other script, such as a name, go by their ids."""
    ordered = sorted(line, key=lambda area: _middle(area)[0] * direction)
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
    renumbered, number = [], 0
    for place, area in enumerate(areas):
        if place == 0 or area.id != areas[place - 1].id or _on_one_line(areas[place - 1], area):
            number += 1
        renumbered.append(area._replace(id=number))
    return renumbered
