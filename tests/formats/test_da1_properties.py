"""Random DA1 studies, against a slow reading that labels every character and walks through every fixation."""

import tempfile
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eyetools import features
from eyetools.messages import collect_notes


class Cell(NamedTuple):
    """A character on the screen."""

    letter: str
    region: int
    word: int


@st.composite
def screens(draw, kind):
    """A text's lines of cells. A space belongs to the next word, or at a boundary to either."""
    lines, region, word = [], 1, 0
    for _ in range(1 if kind == "cnt" else draw(st.integers(1, 3))):
        cells = []
        for _ in range(draw(st.integers(1, 5))):
            starts_region = word > 0 and (draw(st.booleans()) or (kind == "lines" and not cells))
            space_before_boundary = starts_region and draw(st.booleans())
            if cells and space_before_boundary:
                cells.append(Cell(" ", region, word))
            region, word = region + starts_region, word + 1
            if cells and not space_before_boundary:
                cells.append(Cell(" ", region, word))
            cells += [Cell("a", region, word)] * draw(st.integers(1, 6))
        lines.append(cells)
    return lines


def region_file(lines, kind):
    starts = {}
    for number, cells in enumerate(lines):
        for character, cell in enumerate(cells):
            starts.setdefault(cell.region, (character, number))
    if kind == "reg":
        pairs = [*starts.values(), (len(lines[-1]), len(lines) - 1)]
        return [[3, 12, len(pairs), *(number for pair in pairs for number in pair)]]
    rows = []
    for number, cells in enumerate(lines):
        characters = [character for character, line in starts.values() if line == number]
        rows.append([12, 3, *([number] if kind == "lines" else []), len(characters), *characters, len(cells)])
    return rows


def slow_measures(path, region):
    """`path` has each fixation's region, or None off the text, and its duration."""
    total = sum(duration for fixated, duration in path if fixated == region) or None
    rest = path[next((place for place, (fixated, _) in enumerate(path) if (fixated or 0) >= region), len(path)) :]
    if not rest or rest[0][0] != region:
        return [True, None, None, None, None, total, None]
    first_pass = [duration for _, duration in next(groupby(rest, lambda fixation: fixation[0]))[1]]
    until_past = list(takewhile(lambda fixation: (fixation[0] or 0) <= region, rest))
    went_back = any(fixated and fixated < region for fixated, _ in until_past)
    single = first_pass[0] if len(first_pass) == 1 else None
    return [False, first_pass[0], single, sum(first_pass), sum(ms for _, ms in until_past), total, went_back]


def rows_of(table, names):
    return [[None if pd.isna(value) else value for value in row] for row in table[names].to_numpy(object)]


@pytest.mark.parametrize("kind", ["cnt", "reg", "lines"])
@settings(max_examples=25)
@given(data=st.data())
def test_regions_words_and_measures_are_those_of_a_slow_reading(kind, data):
    lines = data.draw(screens(kind))
    # Some fixations lie just beyond the end of their line.
    places = [(character, line) for line, cells in enumerate(lines) for character in range(len(cells) + 2)]
    on_text = st.sampled_from(places)
    fixated = [*data.draw(st.lists(on_text | st.just((-1, -1)), max_size=14)), data.draw(on_text)]
    durations = [data.draw(st.integers(50, 600)) for _ in fixated]
    cells = [lines[line][min(place, len(lines[line]) - 1)] if line >= 0 else None for place, line in fixated]

    trial = [1, 3, 12, 0, 0, 0, 0, len(fixated)]
    for number, (place, duration) in enumerate(zip(fixated, durations, strict=True)):
        trial += [*place, 1000 * number, 1000 * number + duration]
    gap = data.draw(st.sampled_from([" ", "\t", " \t\t"]))
    line_end = data.draw(st.sampled_from(["\n", "\r\n", "\r"]))
    line_break = " " if kind == "lines" and data.draw(st.booleans()) else "\n"
    text = line_break.join("".join(cell.letter for cell in line) for line in lines)

    path = [(cell and cell.region, duration) for cell, duration in zip(cells, durations, strict=True)]
    expected = [slow_measures(path, region) for region in range(1, lines[-1][-1].region + 1)]
    names = ["skipped", "first_fixation", "single_fixation", "gaze", "go_past", "total_time", "regression_out"]
    with tempfile.TemporaryDirectory() as folder, collect_notes(quiet=True):
        for name, rows in (("s.da1", [trial]), ("s.cnt", region_file(lines, kind))):
            Path(folder, name).write_text("".join(gap.join(map(str, row)) + line_end for row in rows), newline="")
        words = pd.DataFrame({"item": [12], "text": [text]})
        assert rows_of(features(folder, "reader-region"), names) == expected
        assert rows_of(features(folder, "reader-region", "none", words=words), names) == expected
        by_fixation = rows_of(features(folder, "fixation", "none", words=words), ["word_index", "line"])
    assert by_fixation == [
        [cell and cell.word, cell and line + 1] for cell, (_, line) in zip(cells, fixated, strict=True)
    ]
