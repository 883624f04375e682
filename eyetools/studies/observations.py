"""An experiment's table of measures, from an export, a corpus or a table that has them already."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text, constant_within, trial_keys
from ..design import find_item, find_reader, region_column, told_apart
from ..featurize import features
from ..featurize.words import FEATURES
from ..formats import ibex
from ..io import as_text, column_named, find_name, ids, labels_of, look_up, read_header, values_of
from ..measures import MEASURES
from ..messages import InputError, collect_notes, listing, name_list, named_values, note, spell
from ..missing import refuse_unclear_zeros
from ..mixed.lmer import Source
from ..mixed.rules import names_of_step
from ..names import ITEM_NAMES, READER_NAMES, named_as
from ..options import options_of, pick
from ..paths import user_path
from ..prepare import read_corpus
from ..prepare.cleaning import Cleaning
from ..prepare.selection import Selection, apply_selection
from ..record import Record, Step, rows_as_read, rows_in, steps_of
from .effects import Loss
from .factorial import TRIAL_MEASURES, USUAL_MEASURES, Analysis

_FILE_OPTIONS = ("encoding", "decimal", "sheet")


def read_observations(
    source: Any, factors: list[str], analysis: Analysis, reading: dict[str, Any]
) -> "FromCorpus | FromTable":
    """A table that has the measures is taken as it is, unless its words are needed. Anything else is a corpus."""
    header = _header(source, reading)

    def has(*names: str) -> bool:
        return any(find_name(header, name) for name in names)

    fixations = has("fixation_index", "CURRENT_FIX_DURATION") and not has("nfd")
    measures = has(*name_list(analysis.measures) or (*USUAL_MEASURES, *TRIAL_MEASURES)) and not fixations
    to_compute = [name for name in _predictors(analysis) if name in FEATURES and not has(name)]
    if measures and not (reading.get("regions") or reading.get("region_marker") or analysis.per or to_compute):
        return FromTable(source, header, factors, analysis, reading)
    steps = pick(Selection, reading) | pick(Cleaning, reading)
    try:
        corpus = read_corpus(source, **{name: value for name, value in reading.items() if name not in steps})
        if corpus.readings is None:
            raise InputError("The source has texts, but nobody's reading of them. Give fixations or measures.")
    except InputError as error:
        if fixations or not header:
            raise
        hint = f"If it is a table of measures, name them with {spell('measures')}. It has {listing(header, 30)}."
        if measures:
            hint = f"Its words are needed only for {spell('regions')}, {spell('per')} and computed covariates."
        raise InputError(f"{error} {hint}") from error
    return FromCorpus(corpus, corpus.readings, analysis, steps)


def _predictors(analysis: Analysis) -> list[str]:
    return name_list([*name_list(analysis.covariates), *name_list(analysis.moderators)])


def _header(source: Any, reading: dict[str, Any]) -> list[str]:
    """The names in a source that is one table."""
    if reading.get("words") is not None or reading.get("format") is not None:
        return []
    if isinstance(source, pd.DataFrame):
        return [] if ibex.is_results(source) else [str(name) for name in source]
    if isinstance(source, str | Path) and (path := user_path(source)).is_file():
        with collect_notes(quiet=True):
            return [] if ibex.is_results(path) else read_header(path, reading.get("encoding"), reading.get("sheet"))
    return []


class FromCorpus:
    """A corpus, read once, whose measures can be computed under any cleaning."""

    n_rows, position = 0, None

    def __init__(self, corpus: Corpus, readings: pd.DataFrame, analysis: Analysis, steps: dict[str, Any]) -> None:
        """`steps` are the options that exclude and clean, which have not been applied yet."""
        self.analysis, self._steps = analysis, steps
        self.has_fixations = corpus.fixations is not None
        units = _ready_to_measure(corpus, readings, analysis, steps.get("regions"))
        corpus = replace(corpus, fixations=units) if self.has_fixations else replace(corpus, measures=units)
        self._corpus, self._units, self.files = corpus, units, (*corpus.files, *_listed_files(steps))
        self.texts: dict[str, Text] | None = corpus.texts()
        own = [name for table in (corpus.words, units, corpus.readers) if table is not None for name in table]
        self._add = [name for name in _predictors(analysis) if name in FEATURES and not find_name(own, name)]
        self._models = _model_options(analysis, bool(self._add))
        self.per = analysis.per or self._usual_level()

    def table(self, **cleaning: Any) -> pd.DataFrame:
        """The measures, with their record. The arguments replace the user's options of cleaning."""
        table = features(self._corpus, self.per, self._add or "none", **self._models, **(self._steps | cleaning))
        self.n_rows = self.n_rows or len(table)
        return table

    def losses(self, record: Record, factors: Collection[str]) -> list[Loss]:
        """What the exclusions and the cleaning removed, but for steps taken before the source was saved."""
        if not (steps := record.steps[len(steps_of(self._corpus.record)) :]):
            return []
        units, words, readers = self._units, self._corpus.words, self._corpus.readers
        conditions = pd.DataFrame(index=units.index)
        for name in factors:
            if name in units:
                conditions[name] = units[name]
            elif readers is not None and name in readers:
                conditions[name] = look_up(units, readers.set_index("reader_id"))[name]
            elif name in words and constant_within(words[name], pd.factorize(words["text_id"])[0]):
                conditions[name] = look_up(units, words.drop_duplicates("text_id").set_index("text_id"))[name]
        return _step_losses(steps, self._units, rows_as_read(self._corpus.record, len(self._units)), conditions)

    def _usual_level(self) -> str:
        if self._steps.get("regions") or "region" in self._corpus.words:
            return "reader-region"
        naming = spell("regions", {"target": "5"})
        of_words = set(name_list(self.analysis.measures)) & set(MEASURES) - set(TRIAL_MEASURES)
        if of_words or self._add or not self.has_fixations:
            note(f"There are no regions, so every word of a trial is an observation. Name a region as in {naming}.")
            return "reader-word"
        note(
            f"There are no regions, so whole trials are analysed. Name a region as in {naming}, or take every word "
            f"with {spell('per', 'reader-word')}."
        )
        return "trial"


def _ready_to_measure(corpus: Corpus, rows: pd.DataFrame, analysis: Analysis, regions: Any) -> pd.DataFrame:
    """The fixations or the words' rows, with readers told apart before any is excluded, and codes before any sum."""
    between = [column for name in name_list(analysis.between_readers) if (column := find_name(rows, name))]
    if corpus.readers is None and not analysis.reader:
        rows = rows.assign(reader_id=told_apart(rows["reader_id"], rows, between))
    if corpus.measures is None:
        return rows
    summed = _in_longer_regions(corpus, rows, regions) & (analysis.per != "reader-word")
    for name in name_list(analysis.measures):
        if column := find_name(rows, name):
            values = values_of(rows[column], str(corpus.record.get("source")))
            values = values.mask(analysis.absent().flags(values))
            if summed.any() and _zeros_are_no_values(values[summed], analysis):
                values = values.mask(summed & (values == 0))
            rows = rows.assign(**{column: values})
    return rows


def _in_longer_regions(corpus: Corpus, rows: pd.DataFrame, regions: Any) -> pd.Series:
    """Which rows are of a word in a region of several words."""
    with collect_notes(quiet=True):
        words = apply_selection(corpus, Selection(regions=regions)).words
    if "region" not in words:
        return pd.Series(False, index=rows.index)
    sizes = words.groupby(["text_id", "region"], observed=True)["word_index"].transform("size")
    return look_up(rows, words.assign(size=sizes).set_index(["text_id", "word_index"])[["size"]])["size"] > 1


def _zeros_are_no_values(values: pd.Series, analysis: Analysis) -> bool:
    """A sum would hide the words' zeros, so what they mean is settled, or asked, before it."""
    transforms, limits = analysis.named("transform"), analysis.absent().bounds()
    if (name := find_name(limits, str(values.name))) and limits[name][0] > 0:
        return True
    if name := find_name(transforms, str(values.name)):
        return transforms[name] == "log"
    refuse_unclear_zeros(values[values >= 0])
    return False


def _listed_files(reading: dict[str, Any]) -> list[Path]:
    listed = reading.get("exclude_trials")
    return [user_path(listed)] if isinstance(listed, str | Path) else []


class FromTable:
    """A table of measures, whose rows are the observations."""

    has_fixations, per, texts = False, None, None

    def __init__(
        self, source: Any, header: list[str], factors: list[str], analysis: Analysis, reading: dict[str, Any]
    ) -> None:
        reading = dict(reading)
        file_options = [reading.pop(name, None) for name in _FILE_OPTIONS]
        given = Source.of(source, *file_options)
        further = [Source.of(reading.pop(name), None) for name in ("reader_table", "item_table") if name in reading]
        exclusions = {name: reading.pop(name) for name in pick(Selection, reading) if name != "regions"}
        self.analysis, self.position = _with_roles(analysis, reading)
        for name in reading:
            raise InputError(
                f"{given.label} is a table of measures, and {spell(name)} does not apply to one. Leave it out, or "
                f"give the export itself. To choose rows, use {spell('where')}."
            )
        _model_options(analysis, computing=False)
        files = [one.data for one in (given, *further) if isinstance(one.data, Path)]
        self.files = (*files, *_listed_files(exclusions))
        named = [name for name in (self.analysis.reader, self.analysis.item) if name]
        table = given.read(header, [*named, *named_as(header, (*READER_NAMES, *ITEM_NAMES))]).reset_index(drop=True)
        if table.empty:
            raise InputError(f"{given.label} has no rows. Check the step that made it.")
        self.n_rows, record = len(table), Record.from_dict(given.record()).checked(table)
        for other in further:
            table = _joined(table, other)

        # With its rows in place of fixations, trials and readers are excluded just as they are from a corpus.
        reader, item = find_reader(table, self.analysis.reader), find_item(table, self.analysis.item)
        predictors = [find_name(table, name) or name for name in (*factors, *_predictors(analysis))]
        region = region_column(table, [reader, item], predictors) if item else None
        if region and not find_name(table, "region"):
            table = table.assign(region=table[region])
        between = [column_named(table, name) for name in name_list(analysis.between_readers)]
        self._units = table.assign(reader_id=told_apart(ids(table[reader], given.label), table, between))
        if "text_id" not in table:
            self._units["text_id"] = as_text(table[item] if item else table.index.to_series()).fillna("")
        excluded = {"excluded": record.corpus.get("excluded", {})}
        trials = Corpus(self._units[["text_id"]].drop_duplicates(), self._units, record=excluded)
        corpus = apply_selection(trials, Selection(**exclusions))
        self._steps = steps_of(corpus.record)
        self._table = table.iloc[rows_as_read(corpus.record, len(corpus.require_fixations("Excluding"))) - 1]
        steps = [replace(step, rows=None) for step in self._steps]  # those rows are not rows of fixations
        cleaning = [step.to_dict() for step in (*record.steps, *steps)]
        self._table.attrs = {"eyetools": replace(record, corpus=record.corpus | {"cleaning": cleaning}).to_dict()}

    def table(self, **_: Any) -> pd.DataFrame:
        """The measures, with their record."""
        return self._table

    def losses(self, record: Record, factors: Collection[str]) -> list[Loss]:
        """What the exclusions removed."""
        return _step_losses(self._steps, self._units, np.arange(len(self._units)) + 1, self._units[list(factors)])


def _model_options(analysis: Analysis, computing: bool) -> dict[str, Any]:
    given = {name: getattr(analysis, name) for name in ("lm", "language")}
    given = {name: value for name, value in given.items() if value != options_of(Analysis)[name].default}
    for name in () if computing else given:
        raise InputError(f"{spell(name)} is only for a covariate that is computed from the texts. Leave it out.")
    return given


def _with_roles(analysis: Analysis, reading: dict[str, Any]) -> tuple[Analysis, str | None]:
    """Take the option `columns` out of `reading`, if it names only the readers, the items and the words' positions.

    Gives the analysis with the first two, and the column of positions.
    """
    roles = {"reader_id": "reader", "text_id": "item", "item": "item", "word_index": "position"}
    columns = dict(named_values(spell("columns"), "OURS=THEIRS", reading.get("columns")))
    if not columns.keys() <= roles.keys():
        return analysis, None
    reading.pop("columns", None)
    named = {roles[ours]: theirs for ours, theirs in columns.items()}
    analysis = replace(analysis, reader=analysis.reader or named.get("reader"), item=analysis.item or named.get("item"))
    return analysis, named.get("position")


def _joined(table: pd.DataFrame, other: Source) -> pd.DataFrame:
    """The table with the columns of a table of readers or items, matched on every column that both have."""
    keys = {name: ours for name in other.names() if (ours := find_name(table.columns, name))}
    if not keys:
        raise InputError(f"{other.label} has no column that the table of measures has too. Name their ids alike.")
    more = other.read(other.names(), keys).rename(columns=keys)
    ours, theirs = (one[list(keys.values())].apply(labels_of) for one in (table, more))
    if theirs.duplicated().any():
        raise InputError(f"{other.label} has two rows with the same {listing(keys)}. Keep one for each.")
    return table.join(look_up(ours, more.assign(**theirs).set_index(list(theirs))))


def _step_losses(steps: list[Step], units: pd.DataFrame, as_read: np.ndarray, conditions: pd.DataFrame) -> list[Loss]:
    conditions = pd.DataFrame({name: labels_of(values) for name, values in conditions.items()}, index=units.index)
    left, firsts, losses = np.ones(len(units), dtype=bool), ~units.duplicated(trial_keys(units)).to_numpy(), []
    for step in (step for step in steps if step.rows is not None):
        lost, of_trials = np.isin(as_read, rows_in(step.rows)), step.trials_left is not None
        counted = left & firsts if of_trials else left
        rule = step.rule or (f"{step.ms:g} ms" if step.ms else "")
        unit = "trials" if of_trials else "fixations"
        losses.append(Loss(step.step, rule, unit, conditions[counted], lost[counted], names=names_of_step(step)))
        left &= ~lost
    return losses
