"""The order in which a screen's areas are read. Data Viewer's ids only name areas, so their places decide."""

import unicodedata
from itertools import pairwise

import numpy as np

from .areas import Area

_SLACK_PIXELS = 2


def in_reading_order(areas: list[Area]) -> list[Area]:
    """The areas as they stand on the screen, with ids that rise. Areas that lie over others come last."""
    by_id = sorted(areas, key=lambda area: area.id)
    direction = _direction(areas, by_id)
    if _reads_on(by_id, direction):
        return by_id
    over = _laid_over(by_id)
    words = [area for area, is_over in zip(by_id, over, strict=True) if not is_over]
    lines = [line for column in _columns(words, direction) for line in _lines(column)]
    ordered = [area for line in lines for area in _along(line, direction)]
    return _renumbered([*ordered, *(area for area, is_over in zip(by_id, over, strict=True) if is_over)])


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
    cuts = [(one, other) for one in areas[:first] for other in areas[first:] if _cut_each_other(one, other)]
    if len({one for one, _ in cuts}) < 2 or len({other for _, other in cuts}) < 2:
        return [areas]
    return [areas[:first], *split_pages(areas[first:])]


def _cut_each_other(one: Area, other: Area) -> bool:
    """Whether two areas of a line overlap, and neither holds the other."""
    first, second = (one, other) if one.left < other.left else (other, one)
    steps = (second.left - first.left, first.right - second.left, second.right - first.right)
    return _on_one_line(first, second) and min(steps) > _SLACK_PIXELS


def _middle(area: Area) -> tuple[float, float]:
    return (area.left + area.right) / 2, (area.top + area.bottom) / 2


def _on_one_line(before: Area, area: Area) -> bool:
    return before.top <= _middle(area)[1] <= before.bottom


def _reads_on(areas: list[Area], direction: int) -> bool:
    """Whether each area lies further along the line than the one before it, or on a lower line."""
    for before, area in pairwise(areas):
        x, y = _middle(area)
        further = _on_one_line(before, area) and (x - _middle(before)[0]) * direction >= 0
        if not (further or y > before.bottom):
            return False
    return True


def _script(label: str) -> int:
    """-1 for a word that is written from right to left, 1 for one from left to right, and 0 for signs and numbers."""
    kinds = {unicodedata.bidirectional(char) for char in label}
    return -1 if kinds & {"R", "AL"} else int("L" in kinds)


def _direction(as_sent: list[Area], by_id: list[Area]) -> int:
    """The script's direction. Labels may be transliterated, so it is also -1 if ids and messages both run left."""
    scripts = [_script(area.label) for area in as_sent]
    if -1 in scripts and sum(scripts) <= 0:
        return -1
    leftward = _reads_on(by_id, -1) and _reads_on(as_sent, -1) and not _reads_on(by_id, 1)
    return -1 if leftward else 1


def _covers(areas: list[Area]) -> np.ndarray:
    """Whether the area of each row holds the middle of the other area of each column."""
    left, right, top, bottom = np.array([[area.left, area.right, area.top, area.bottom] for area in areas]).T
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
    for place in range(1, len(areas) - 1):
        if _middle(areas[place])[1] >= areas[place - 1].top:
            continue
        column, rest = areas[:place], areas[place:]
        to_the_right = min(area.left for area in rest) - max(area.right for area in column)
        to_the_left = min(area.left for area in column) - max(area.right for area in rest)
        gutter, n_lines = max(to_the_right, to_the_left), len(_lines(column))
        is_wide = n_lines > 1 and gutter > (column[0].bottom - column[0].top)
        is_long = n_lines > 2 and gutter >= -_SLACK_PIXELS and _reads_on(column, direction)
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
    """A line's areas in the text's direction. Words in the other script, such as a name, run the other way."""
    ordered: list[Area] = []
    is_mixed = any(_script(area.label) == direction for area in line)
    foreign = 0  # how many such words came last
    for area in sorted(line, key=lambda area: _middle(area)[0] * direction):
        if is_mixed and _script(area.label) == -direction:
            ordered.insert(len(ordered) - foreign, area)
            foreign += 1
        else:
            ordered.append(area)
            foreign = 0
    return ordered


def _renumbered(areas: list[Area]) -> list[Area]:
    """Ids from 1. Neighbours that share an id, as the halves of a hyphenated word do, still share one."""
    renumbered, number = [], 0
    for place, area in enumerate(areas):
        if place == 0 or area.id != areas[place - 1].id:
            number += 1
        renumbered.append(area._replace(id=number))
    return renumbered
