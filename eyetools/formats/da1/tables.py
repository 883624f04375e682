"""The corpus, from trials that all have regions."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from ...corpus import Corpus
from ...io import first_row, make_room
from ...messages import InputError, note, spell
from ..assemble import finish
from ..fixations import drop_needless_trial_id, shape_values
from ..source import Source
from ..table import Table
from .areas import Da1Area, areas_without_words, locate
from .regions import Regions
from .sentences import areas_of_words, read_sentences
from .trials import Da1Trial, ItemVersion

# A few fixations below a text are strays. More show that it had a line which the region file lacks.
_MOST_STRAYS = 2
_SHARE_OF_STRAYS = 0.1


def corpus_of(source: Source, trials: list[Da1Trial], regions: Regions, n_unlisted: int) -> Corpus:
    """The texts that were read, and the fixations on them. `n_unlisted` trials were left out for lack of regions."""
    trials = _with_fixations(trials, source)
    designs = sorted({trial.design for trial in trials})
    if source.words:
        sentences = read_sentences(source)
        areas = {design: areas_of_words(sentences, design, regions) for design in designs}
        words = _table_of_words(areas).drop(columns="n_characters")
        rows = np.concatenate([sentences.of(design).rows for design in designs])
        own_columns = make_room(sentences.columns, words.columns).iloc[rows].reset_index(drop=True)
        words_table = Table(words.join(own_columns), sentences.label)
    else:
        if source.options.region_marker:
            raise InputError(f"{spell('region_marker')} is for sentences. Add them with {spell('words')}, or omit it.")
        areas = {design: areas_without_words(regions.spans[design]) for design in designs}
        words_table = Table(_table_of_words(areas), str(regions.file))

    frame = _placed(_table_of_fixations(trials), trials, areas, regions)
    fixations = drop_needless_trial_id(shape_values(Table(frame, str(source.path))))
    record = {"region_file": str(regions.file), "region_file_kind": regions.kind.name, "unlisted_trials": n_unlisted}
    # The marker is gone from the sentences by now, and the regions are the file's.
    unmarked = copy(source)
    unmarked.options = replace(source.options, region_marker=None)
    corpus = finish(unmarked, words_table, fixations.drop(["landing"]), source.open_readers(), **record)
    # These landing positions are exact, even where they lie beyond a word's end.
    return replace(corpus, fixations=corpus.require_fixations("Reading").assign(landing=frame["landing"]))


def _with_fixations(trials: list[Da1Trial], source: Source) -> list[Da1Trial]:
    empty = [trial for trial in trials if not len(trial.fixations)]
    if len(empty) == len(trials):
        raise InputError(f"No trial in {source.path} has a fixation. Give the DA1 files of the sentences.")
    if empty:
        note(f"{len(empty):,} trial(s) have no fixations, and so no rows. The first is {empty[0].place}.")
    return [trial for trial in trials if len(trial.fixations)]


def _table_of_words(areas: dict[ItemVersion, list[Da1Area]]) -> pd.DataFrame:
    rows = [
        (design.text_id, position, area.word, area.region, area.line + 1, area.width)
        for design, of_text in areas.items()
        for position, area in enumerate(of_text, 1)
    ]
    words = pd.DataFrame(rows, columns=["text_id", "word_index", "word", "region", "line", "n_characters"])
    return words.astype({name: "Int64" if words[name].hasnans else "int64" for name in ("region", "n_characters")})


def _table_of_fixations(trials: list[Da1Trial]) -> pd.DataFrame:
    """A row for each fixation. The index is its trial's place in `trials`, and `line` still counts from 0."""
    of_trials = pd.DataFrame(
        [(trial.reader, trial.design.text_id, *trial.design, trial.order, *trial.other_fields) for trial in trials],
        columns=["reader_id", "text_id", "item", "condition", "trial_order", *(f"field_{n}" for n in range(4, 8))],
    )
    table = of_trials.loc[of_trials.index.repeat([len(trial.fixations) for trial in trials])]
    characters, lines, starts, ends = np.concatenate([trial.fixations for trial in trials]).T
    table.insert(2, "trial_id", table["trial_order"].astype("str"))
    table.insert(3, "fixation_index", table.groupby(level=0).cumcount() + 1)
    table.insert(4, "duration", ends - starts)
    return table.assign(fixation_start=starts, character=characters, line=lines)


def _placed(
    table: pd.DataFrame, trials: list[Da1Trial], areas: dict[ItemVersion, list[Da1Area]], regions: Regions
) -> pd.DataFrame:
    """The fixations with their `word_index` and `landing`."""
    all_lines, all_characters = table["line"].to_numpy(), table["character"].to_numpy()
    places = np.full(len(table), -1)
    landings = np.full(len(table), np.nan)
    is_below = np.zeros(len(table), dtype=bool)
    is_beyond = np.zeros(len(table), dtype=bool)
    rows_of_text = table.groupby("text_id").indices
    for design, of_text in areas.items():
        rows = rows_of_text[design.text_id]
        lines, characters = all_lines[rows], all_characters[rows]
        found = locate(of_text, lines, characters)
        places[rows] = found
        origins, area_lines = np.array([(area.origin, area.line) for area in of_text])[found].T
        landings[rows] = np.where((found >= 0) & (lines == area_lines), characters - origins, np.nan)

        is_below[rows] = (lines > of_text[-1].line) & (characters >= 0)
        if is_below[rows].sum() > max(_MOST_STRAYS, _SHARE_OF_STRAYS * len(rows)):
            row = rows[first_row(is_below[rows])]
            raise InputError(
                f"{trials[table.index[row]].place}: a fixation is on line {all_lines[row]} (counted from 0), but in "
                f"{regions.places[design]}, {design} ends on line {of_text[-1].line}. {is_below[rows].sum():,} of its "
                f"{len(rows):,} fixations lie below it. Give a region file that has all the lines: Robodoc's REG, or "
                "one with a row for each line."
            )
        spans = {span.number: span for span in regions.spans[design]}
        ends = [spans[area.region].end if area.region else (-1, 0) for area in of_text]
        end_lines, end_characters = np.array(ends)[found].T
        is_beyond[rows] = (found >= 0) & (lines == end_lines) & (characters >= end_characters)

    _note_misplaced(table, trials, is_below, "lie below their text's last line, and are taken to be off the text")
    _note_misplaced(
        table, trials, is_beyond, f"lie beyond the end of their line in {regions.file}, and count for its last region"
    )
    table = table.drop(columns="line").reset_index(drop=True)
    table.insert(4, "word_index", pd.arrays.IntegerArray(places + 1, mask=places < 0))
    return table.assign(character=table["character"].astype("Int64").mask(all_characters < 0), landing=landings)


def _note_misplaced(table: pd.DataFrame, trials: list[Da1Trial], flags: np.ndarray, fate: str) -> None:
    if flags.any():
        first = trials[table.index[first_row(flags)]]
        note(
            f"{flags.sum():,} of {len(table):,} fixations {fate}. The first is in {first.place}. If they are many, "
            "check that the region file is the right one, and covers the whole of each text."
        )
