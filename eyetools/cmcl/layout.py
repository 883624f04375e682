"""Where the lines broke on the screen.

Words at the edges of a line are skipped more. The task does not give the breaks, but the training measures show
them: ZuCo's two studies wrapped their lines at two widths, and had different numbers of readers.
"""

import numpy as np

from .inputs import sentence_means

SPACE = 2  # ZuCo showed two spaces between words
WIDTHS = range(40, 101)
_MOST_READERS_OF_FIRST_STUDY, _MOST_READERS_OF_SECOND_STUDY = 12, 18
_FEWEST_SENTENCES_OF_A_STUDY = 50


def wrap(characters: np.ndarray, sizes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each word's line and first column, from 0, when every sentence starts on a new screen.

    >>> [part.tolist() for part in wrap(np.array([4, 4, 2, 3]), np.array([3, 1]), width=10)]
    [[0, 0, 1, 0], [0, 6, 0, 0]]
    """
    places = []
    lengths = iter(characters.astype(int).tolist())
    for size in sizes:
        line = start = 0
        for _, length in zip(range(size), lengths, strict=False):
            if start and start + length > width:
                line, start = line + 1, 0
            places.append((line, start))
            start += length + SPACE
    lines, starts = np.array(places).T
    return lines, starts


def line_cues(characters: np.ndarray, sizes: np.ndarray, width: int) -> np.ndarray:
    """Words x 10: where each word stands in its line, and the line in its sentence."""
    lines, starts = wrap(characters, sizes, width)
    ends = starts + characters
    firsts = np.flatnonzero(starts == 0)
    room = np.maximum.reduceat(ends, firsts).repeat(np.diff([*firsts, len(ends)])) - ends
    lines_left = lines[np.cumsum(sizes) - 1].repeat(sizes) - lines
    opens = (starts == 0) & (lines > 0)
    return np.column_stack(
        [
            *(opens, (room == 0) & (lines_left > 0), np.roll(opens, 1) & (lines > 0)),
            *(starts / width, room / width, np.minimum(starts, 12), np.minimum(room, 12)),
            *(np.minimum(lines, 3), np.minimum(lines_left, 3), lines_left == 0),
        ]
    )


def find_width(characters: np.ndarray, sizes: np.ndarray, residuals: np.ndarray) -> int:
    """The width at which the words next to a line break stand out most in `residuals` (words x measures)."""
    centred = residuals - sentence_means(residuals, sizes).repeat(sizes, axis=0)
    scores = (centred / np.maximum(centred.std(axis=0), 1e-9)).clip(-3, 3)

    def evidence(width: int) -> float:
        edges = line_cues(characters, sizes, width)[:, :3]
        return float(((edges.T @ scores) ** 2 / np.maximum(edges.sum(axis=0), 1)[:, None]).sum())

    return max(WIDTHS, key=evidence)


def find_studies(fix_prop: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each training sentence's study, 0 or 1, from its number of readers: the denominator of its `fixProp`.

    All are 0 unless both studies are well represented.
    """
    readers = np.arange(1, _MOST_READERS_OF_SECOND_STUDY + 1)
    counts = fix_prop[:, None] * readers / 100
    possible = sentence_means(np.abs(counts - counts.round()), sizes) < 2e-3
    second = possible.any(axis=1) & ~possible[:, :_MOST_READERS_OF_FIRST_STUDY].any(axis=1)
    return second.astype(int) * (min(second.sum(), (~second).sum()) >= _FEWEST_SENTENCES_OF_A_STUDY)
