"""Where the words and the fixations of every trial were on the screen. The page and the figure both draw this."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..corpus import Corpus, layout_column, layout_indices, shown_rows, time_order, trial_keys
from ..io import as_text, look_up
from ..ledger import rows_as_read, rows_in, steps_of
from ..prepare.lines import fixation_lines
from .layout import laid_out

COLOURS = {"plain": "#0072B2", "moved": "#8E2DB0", "doubtful": "#F08A00", "removed": "#D0021B", "change": "#00795C"}
_REGION_COLOURS = ("#FCE3A8", "#BFE6D8", "#CFE3F5", "#F1D3E4", "#E2DDF3", "#F8D0BC")
TIER = 1.7  # the room that a fixation's circle takes, in letter widths
REACH = 8  # how far from the text the drawing reaches, in letter widths
_MOST_TIERS = 30


@dataclass(frozen=True)
class Scene:
    """A corpus in pixels. A page is one layout of one text.

    Attributes
    ----------
    words
        A row for each word of each `page`, with its box, `line` and `region`, and the columns of `laid_out`.
    lines
        The y of the middle of each `page` and `line`.
    fixations
        In time order: `trial`, `row` in the corpus, `word_index`, `x`, `recorded_y`, `duration`, `cleaned_duration`,
        `line` and `line_confidence`. `offset` is the distance from the line's middle, where the source gives that.
        `removed_by` is a place in `steps`, or -1. If assigning lines moved a fixation, `from_line` is the line that its
        y is nearest to, or `from_word` the word that the source gave it, which is 0 for none. Without a y of its own,
        a fixation is drawn `tier` steps higher, to clear the earlier ones.
    trials
        Each trial's keys, `page` and `n_words`.
    steps
        The steps of cleaning, in words.
    """

    words: pd.DataFrame
    lines: pd.Series
    fixations: pd.DataFrame
    trials: pd.DataFrame
    steps: list[str]

    def region_colours(self) -> dict[str, str]:
        """Each region's colour, which is the same in every trial."""
        names = self.words["region"].dropna().unique()
        return {name: _REGION_COLOURS[number % len(_REGION_COLOURS)] for number, name in enumerate(names)}


def scene_of(corpus: Corpus, cleaned: Corpus, source_words: pd.Series) -> Scene:
    """The scene of a corpus, with what became of each fixation in `cleaned`.

    `source_words` is each fixation's `word_index` before lines were assigned.
    """
    fixations = corpus.require_fixations("Inspecting")
    shown = _shown_words(corpus)
    page_numbers = shown.drop_duplicates("page").set_index(["text_id", "layout_index"])[["page"]]
    page = look_up(fixations.assign(layout_index=layout_indices(fixations)), page_numbers)["page"].to_numpy()
    word_rows = shown_rows(shown, fixations)
    x = layout_column(fixations, "x")
    y = layout_column(fixations, "y")
    words = _laid_out_pages(shown, word_rows, y)
    middles = (words["top"] + words["bottom"]) / 2
    lines = middles.groupby([words["page"], words["line"]]).median()

    # For each fixation, its word and its page.
    fixated = words[["line", "left", "right", "spaced", "backwards"]].assign(length=words["word"].str.len())
    fixated = fixated.astype("float64").reindex(word_rows).reset_index(drop=True)
    of_page = words.groupby("page")[["letter", "has_x", "has_y", "has_heights"]].first().loc[page]

    known_lines = fixation_lines(corpus).get("line", fixated["line"]).astype("float64").to_numpy()
    line = np.where(np.isnan(known_lines), fixated["line"], known_lines)
    line_y = lines.reindex(pd.MultiIndex.from_arrays([page, line])).to_numpy()
    x_in_word = _x_in_word(fixated, layout_column(fixations, "landing"))
    removed_by, steps = _removals(corpus, cleaned)
    cleaned_durations = np.full(len(fixations), np.nan)
    cleaned_durations[removed_by < 0] = cleaned.require_fixations("Inspecting")["duration"]
    table = pd.DataFrame(
        {
            "word_index": fixations["word_index"].to_numpy("float64", na_value=np.nan),
            "x": np.where(of_page["has_x"] & ~np.isnan(x), x, x_in_word),
            "recorded_y": np.where(of_page["has_y"], y, np.nan),
            "offset": np.where(of_page["has_heights"], y - line_y, np.nan),
            "duration": fixations["duration"].to_numpy("float64", na_value=np.nan),
            "cleaned_duration": cleaned_durations,
            "line": np.where(np.isnan(line), _only_line(lines).reindex(page), line),
            "line_confidence": layout_column(fixations, "line_confidence"),
            "removed_by": removed_by,
        }
    )
    table["from_line"] = _lines_left(table, page, lines)
    source_word = source_words.to_numpy("float64", na_value=0)
    table["from_word"] = np.where(source_word != table["word_index"].fillna(0), source_word, np.nan)

    order, trial = time_order(fixations)
    table = table.iloc[order].assign(trial=trial).reset_index(names="row")
    x_in_letters = table["x"] / of_page["letter"].to_numpy()[order]
    has_own_y = of_page["has_y"].to_numpy()[order]
    table["tier"] = _tiers(trial, table["line"].to_numpy(), x_in_letters.mask(has_own_y).to_numpy())

    first_rows = order[np.flatnonzero(np.diff(trial, prepend=-1))]
    trials = fixations[trial_keys(fixations)].iloc[first_rows].reset_index(drop=True)
    trials["page"] = page[first_rows]
    trials["n_words"] = trials["page"].map(words.groupby("page").size())
    return Scene(words, lines, table, trials, steps)


def _shown_words(corpus: Corpus) -> pd.DataFrame:
    """`Corpus.shown_words`, with each word's `page` and `region`."""
    shown = corpus.shown_words()
    shown["page"] = shown.groupby(["text_id", "layout_index"], sort=False).ngroup()
    regions = as_text(corpus.words["region"]) if "region" in corpus.words else None
    by_word = corpus.words.assign(region=regions).set_index(["text_id", "word_index"])
    shown["region"] = look_up(shown, by_word)["region"]
    return shown


def _laid_out_pages(shown: pd.DataFrame, word_rows: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """Every page's words with their boxes. `word_rows` has each fixation's row in `shown`, or -1."""
    on_text = word_rows >= 0
    fixated_pages = shown["page"].to_numpy()[word_rows[on_text]]
    fixated_lines = shown["line"].to_numpy()[word_rows[on_text]]
    heights = pd.Series(y[on_text]).groupby([fixated_pages, fixated_lines]).median()
    words = pd.concat([laid_out(page, heights.get(number)) for number, page in shown.groupby("page")])
    words["has_y"] &= np.isfinite(y).any()
    return words


def _x_in_word(words: pd.DataFrame, landing: np.ndarray) -> np.ndarray:
    """Where a fixation without an x is drawn: on the letter that it landed on, or else in the middle of its word."""
    share_with_space = landing / (words["length"] + 1)
    share_without_space = (np.floor(landing) + 0.5) / words["length"]
    share = np.where(words["spaced"] == 1, share_with_space, share_without_space)
    share = np.clip(np.nan_to_num(share, nan=0.5), 0, 1)
    share = np.where(words["backwards"] == 1, 1 - share, share)
    return (words["left"] + share * (words["right"] - words["left"])).to_numpy()


def _only_line(lines: pd.Series) -> pd.Series:
    """The line of each page that has only one. A fixation before or after the text is drawn on it."""
    numbered = lines.index.to_frame(index=False).drop_duplicates("page", keep=False)
    return numbered.set_index("page")["line"]


def _lines_left(fixations: pd.DataFrame, page: np.ndarray, lines: pd.Series) -> pd.Series:
    """For each fixation that was assigned to another line than the one nearest to its y: that nearest line."""
    assigned = fixations.assign(page=page).dropna(subset=["line_confidence", "recorded_y"]).sort_values("recorded_y")
    middles = lines.rename("recorded_y").sort_values().reset_index()
    found = pd.merge_asof(assigned[["page", "recorded_y"]], middles, on="recorded_y", by="page", direction="nearest")
    nearest = found["line"].set_axis(assigned.index)
    return nearest.where(nearest != assigned["line"])


def _tiers(trial: np.ndarray, line: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """The lowest tier above its line in which each fixation covers no earlier one. `letters` is its x, if it needs one.

    >>> _tiers(np.zeros(5), np.array([1, 1, 1, 1, 2]), np.array([3, 3, 9, 3.5, 3])).tolist()
    [0, 1, 0, 2, 0]
    """
    tiers = np.zeros(len(trial), dtype="int8")
    to_stack = np.flatnonzero(np.isfinite(line + letters))
    for rows in np.split(to_stack, np.flatnonzero(np.diff(trial[to_stack])) + 1):
        taken: dict[tuple[float, int], list[float]] = defaultdict(list)  # the xs in each line and tier
        for row, on_line, x in zip(rows.tolist(), line[rows].tolist(), letters[rows].tolist(), strict=True):
            tier = 0
            while tier < _MOST_TIERS - 1 and any(abs(x - other) < TIER for other in taken[on_line, tier]):
                tier += 1
            taken[on_line, tier].append(x)
            tiers[row] = tier
    return tiers


def _removals(corpus: Corpus, cleaned: Corpus) -> tuple[np.ndarray, list[str]]:
    """For each fixation the number of the step that removed it, or -1; and those steps in words."""
    original_rows = rows_as_read(corpus.record, len(corpus.require_fixations("Inspecting")))
    n_earlier_steps = len(steps_of(corpus.record))
    removed_by = np.full(len(original_rows), -1)
    descriptions: list[str] = []
    for step in steps_of(cleaned.record)[n_earlier_steps:]:
        if not step.rows:
            continue
        removed_by[np.isin(original_rows, rows_in(step.rows))] = len(descriptions)
        description = step.step.replace("_", " ")
        if step.ms:
            description += f", {step.ms:g} ms"
        descriptions.append(description)
    return removed_by, descriptions
