"""An experiment's table of measures, from an export, a corpus or a table that has them already."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text, constant_within, trial_keys
from ..design import find_item, find_reader, region_column, told_apart
from ..factors import in_order
from ..featurize.features import FeatureOptions, features_of_source
from ..featurize.word_options import WordOptions
from ..featurize.words import FEATURES
from ..formats import ibex
from ..formats.source import CorpusSource
from ..io import as_text, column_named, find_name, ids, labels_of, look_up, read_header, values_of
from ..ledger import MissingCode, Step, Tally, names_of_step, rows_as_read, rows_in, steps_of
from ..measures import MEASURES
from ..messages import InputError, collect_notes, listing, name_list, named_values, note, spell
from ..missing import refuse_unclear_zeros
from ..mixed.options import FileOptions
from ..mixed.user_table import UserTable
from ..names import ITEM_NAMES, READER_NAMES, named_as
from ..options import changed_options
from ..paths import user_path
from ..prepare import CorpusOptions, prepare_corpus
from ..prepare.cleaning import Cleaning
from ..prepare.selection import Selection, apply_selection
from ..record import Record
from .options import TRIAL_MEASURES, USUAL_MEASURES, Analysis, Choices

Factors = Mapping[str, list[str]]

# The options of reading that apply to a table of measures too.
_FOR_TABLES = ("encoding", "decimal", "sheet", "reader_table", "item_table")
_EXCLUSIONS = ("exclude", "exclude_readers", "exclude_trials")
# What the option `columns` can say of such a table.
_ROLES = {"reader_id": "reader", "text_id": "item", "item": "item", "word_index": "position"}


class FromCorpus:
    """A corpus, read once, whose measures can be computed under any cleaning."""

    position = None

    def __init__(self, corpus: Corpus, readings: pd.DataFrame, choices: Choices) -> None:
        """Nothing has been excluded from the corpus yet, and nothing cleaned."""
        self.analysis = choices.analysis
        self._selection = choices.corpus_options.selection
        self._cleaning = choices.corpus_options.cleaning
        self.has_fixations = corpus.fixations is not None
        # Readers are told apart before any is excluded.
        self._rows = _with_distinct_readers(corpus, readings, self.analysis)
        self.codes: list[MissingCode] = []
        if self.has_fixations:
            self._corpus = replace(corpus, fixations=self._rows)
        else:
            self._rows, self.codes = _without_codes(corpus, self._rows, self.analysis, self._selection)
            self._corpus = replace(corpus, measures=self._rows)
        self.files = (*corpus.files, *_listed_files(self._selection))
        self.texts: dict[str, Text] | None = self._corpus.texts()

        columns = [name for table in (corpus.words, self._rows, corpus.readers) if table is not None for name in table]
        self._computed = [
            name for name in self.analysis.predictors if name in FEATURES and not find_name(columns, name)
        ]
        if not self._computed:
            _refuse_model_options(self.analysis)
        self.per: str | None = self.analysis.per or self._usual_level()
        self.n_rows = 0  # until `table` has made the measures

    def table(self, cleaning: Cleaning | None = None) -> pd.DataFrame:
        """The measures, with their record, after the user's cleaning or another."""
        preparation = CorpusOptions(selection=self._selection, cleaning=cleaning or self._cleaning)
        wanted = FeatureOptions(
            per=self.per,
            add=self._computed or "none",
            word_options=WordOptions(lm=self.analysis.lm, language=self.analysis.language or "en"),
            english_is_stated=self.analysis.language == "en",
        )
        table = features_of_source(self._corpus, preparation, wanted)
        if cleaning is None:
            self.n_rows = len(table)
        return table

    def tallies(self, record: Record, factors: Factors) -> list[Tally]:
        """What the exclusions and the cleaning removed, but for steps taken before the source was saved."""
        steps = record.steps[len(steps_of(self._corpus.record)) :]
        if not steps:
            return []
        rows = rows_as_read(self._corpus.record, len(self._rows))
        return _step_tallies(steps, self._rows, rows, self._factor_values(factors), factors)

    def _factor_values(self, factors: Factors) -> pd.DataFrame:
        """The factors of each fixation. One that varies within a text is left out, as a fixation may be on no word."""
        units, words, readers = self._rows, self._corpus.words, self._corpus.readers
        conditions = pd.DataFrame(index=units.index)
        for name in factors:
            if name in units:
                conditions[name] = units[name]
            elif readers is not None and name in readers:
                conditions[name] = look_up(units, readers.set_index("reader_id"))[name]
            elif name in words and constant_within(words[name], pd.factorize(words["text_id"])[0]):
                conditions[name] = look_up(units, words.drop_duplicates("text_id").set_index("text_id"))[name]
        return conditions

    def _usual_level(self) -> str:
        if self._selection.regions or "region" in self._corpus.words:
            return "reader-region"
        naming = spell("regions", {"target": "5"})
        measures_of_words = set(name_list(self.analysis.measures)) & (set(MEASURES) - set(TRIAL_MEASURES))
        if measures_of_words or self._computed or not self.has_fixations:
            note(f"There are no regions, so every word of a trial is an observation. Name a region as in {naming}.")
            return "reader-word"
        note(
            f"There are no regions, so whole trials are analysed. Name a region as in {naming}, or take every word "
            f"with {spell('per', 'reader-word')}."
        )
        return "trial"


class FromTable:
    """A table of measures, whose rows are the observations."""

    has_fixations = False
    per = None
    texts = None
    # A table's codes for missing values are read later, with its conditions.
    codes = ()

    def __init__(self, source: CorpusSource, header: list[str], choices: Choices) -> None:
        corpus_options = choices.corpus_options
        given = UserTable.of(source, _file_options(corpus_options))
        joined = [
            UserTable.of(table)
            for table in (corpus_options.reader_table, corpus_options.item_table)
            if table is not None
        ]
        roles = _roles_in_columns(corpus_options)
        _refuse_options_of_exports(corpus_options, given.label, has_only_roles=roles is not None)
        roles = roles or {}
        analysis = choices.analysis
        self.analysis = replace(
            analysis, reader=analysis.reader or roles.get("reader"), item=analysis.item or roles.get("item")
        )
        self.position = roles.get("position")
        _refuse_model_options(analysis)
        self.files = (
            *(table.path for table in (given, *joined) if table.path),
            *_listed_files(corpus_options.selection),
        )

        named_ids = [name for name in (self.analysis.reader, self.analysis.item) if name]
        table = given.read(header, [*named_ids, *named_as(header, (*READER_NAMES, *ITEM_NAMES))]).reset_index(drop=True)
        if table.empty:
            raise InputError(f"{given.label} has no rows. Check the step that made it.")
        self.n_rows = len(table)
        record = Record.from_dict(given.stored_record()).checked(table)
        for other in joined:
            table = _joined(table, other)
        reader = find_reader(table, self.analysis.reader)
        item = find_item(table, self.analysis.item)
        if item:
            table = _with_region(table, [reader, item], [*choices.factors, *analysis.predictors])

        between = [column_named(table, name) for name in name_list(analysis.between_readers)]
        self._rows = table.assign(reader_id=told_apart(ids(table[reader], given.label), table, between))
        if "text_id" not in table:
            self._rows["text_id"] = as_text(table[item] if item else table.index.to_series()).fillna("")
        self._steps, kept = _apply_exclusions(self._rows, corpus_options.selection, record)
        self._table = table.iloc[kept]

        # In a record, `rows` are those of fixations, which these are not.
        steps = [*record.steps, *(replace(step, rows=None) for step in self._steps)]
        record = replace(record, corpus={**record.corpus, "cleaning": [step.to_dict() for step in steps]})
        self._table.attrs = {"eyetools": record.to_dict()}

    def table(self, cleaning: Cleaning | None = None) -> pd.DataFrame:
        """The measures, with their record. There are no fixations to clean."""
        return self._table

    def tallies(self, record: Record, factors: Factors) -> list[Tally]:
        """What the exclusions removed."""
        rows = np.arange(1, len(self._rows) + 1)
        return _step_tallies(self._steps, self._rows, rows, self._rows[list(factors)], factors)


Observations = FromCorpus | FromTable


def read_observations(source: CorpusSource, choices: Choices) -> Observations:
    """A table that has the measures is taken as it is, unless its words are needed. Anything else is a corpus."""
    analysis, corpus_options = choices.analysis, choices.corpus_options
    header = _header(source, corpus_options)

    def has_any(*names: str) -> bool:
        return any(find_name(header, name) for name in names)

    # A table of features per fixation has nfd, and is a table of measures.
    is_of_fixations = has_any("fixation_index", "CURRENT_FIX_DURATION") and not has_any("nfd")
    measures = name_list(analysis.measures) or [*USUAL_MEASURES, *TRIAL_MEASURES]
    is_of_measures = has_any(*measures) and not is_of_fixations
    lacks_features = any(name in FEATURES and not has_any(name) for name in analysis.predictors)
    needs_words = (
        corpus_options.selection.regions or corpus_options.reading.region_marker or analysis.per or lacks_features
    )
    if is_of_measures and not needs_words:
        return FromTable(source, header, choices)

    try:
        corpus = prepare_corpus(source, replace(corpus_options, selection=Selection(), cleaning=Cleaning()))
        if corpus.readings is None:
            raise InputError("The source has texts, but nobody's reading of them. Give fixations or measures.")
    except InputError as error:
        if is_of_fixations or not header:
            raise
        hint = f"If it is a table of measures, name them with {spell('measures')}. It has {listing(header, 30)}."
        if is_of_measures:
            hint = f"Its words are needed only for {spell('regions')}, {spell('per')} and computed covariates."
        raise InputError(f"{error} {hint}") from error
    return FromCorpus(corpus, corpus.readings, choices)


def _file_options(corpus_options: CorpusOptions) -> FileOptions:
    return FileOptions(corpus_options.reading.encoding, corpus_options.reading.decimal, corpus_options.reading.sheet)


def _header(source: CorpusSource, corpus_options: CorpusOptions) -> list[str]:
    """The names in a source that is one plain table, and otherwise none."""
    if corpus_options.words is not None or corpus_options.format is not None:
        return []
    if isinstance(source, pd.DataFrame):
        return [] if ibex.is_results(source) else [str(name) for name in source]
    if not isinstance(source, str | Path) or not user_path(source).is_file():
        return []
    path = user_path(source)
    with collect_notes(quiet=True):
        return (
            []
            if ibex.is_results(path)
            else read_header(path, corpus_options.reading.encoding, corpus_options.reading.sheet)
        )


def _listed_files(selection: Selection) -> list[Path]:
    listed = selection.exclude_trials
    return [user_path(listed)] if isinstance(listed, str | Path) else []


def _refuse_model_options(analysis: Analysis) -> None:
    names = [name for name in changed_options(analysis) if name in ("lm", "language")]
    if names:
        raise InputError(f"{spell(names[0])} is only for a covariate that is computed from the texts. Leave it out.")


def _step_tallies(
    steps: list[Step], units: pd.DataFrame, row_numbers: np.ndarray, conditions: pd.DataFrame, factors: Factors
) -> list[Tally]:
    """A tally for each step. `units` are the fixations, and `row_numbers` are what the steps call them."""
    cells = pd.DataFrame(index=units.index)
    for name in map(str, conditions):
        cells[name] = in_order(labels_of(conditions[name]), factors[name])
    starts_a_trial = ~units.duplicated(trial_keys(units)).to_numpy()
    is_left = np.ones(len(units), dtype=bool)
    tallies = []
    for step in steps:
        if step.rows is None:
            continue
        is_lost = np.isin(row_numbers, rows_in(step.rows))
        # A step that removes whole trials counts each by its first fixation.
        unit = "fixations" if step.trials_left is None else "trials"
        is_counted = is_left & starts_a_trial if unit == "trials" else is_left
        rule = step.rule or (f"{step.ms:g} ms" if step.ms else "")
        tallies.append(Tally(step.step, rule, unit, cells[is_counted], is_lost[is_counted], names=names_of_step(step)))
        is_left = is_left & ~is_lost
    return tallies


# For a corpus


def _with_distinct_readers(corpus: Corpus, rows: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """The rows with a new `reader_id` wherever one id stands for several readers.

    Not if a table of readers must still match the ids, or if the user's readers are in another column.
    """
    if corpus.readers is not None or analysis.reader:
        return rows
    between = filter(None, (find_name(rows, name) for name in name_list(analysis.between_readers)))
    return rows.assign(reader_id=told_apart(rows["reader_id"], rows, list(between)))


def _without_codes(
    corpus: Corpus, rows: pd.DataFrame, analysis: Analysis, selection: Selection
) -> tuple[pd.DataFrame, list[MissingCode]]:
    """The words' measures with their codes for missing values read, since a sum over a region would hide those."""
    codes = []
    is_summed = _in_longer_regions(corpus, rows, selection) & (analysis.per != "reader-word")
    for name in analysis.measures_among(rows.columns):
        column = find_name(rows, name)
        if column is None:
            continue
        values = values_of(rows[column], str(corpus.record.get("source")))
        is_code = analysis.absent.flags(values)
        codes += MissingCode.count(values[is_code])
        values = values.mask(is_code)
        if is_summed.any() and _zeros_are_missing(values[is_summed], analysis):
            values = values.mask(is_summed & (values == 0))
        rows = rows.assign(**{column: values})
    return rows, codes


def _in_longer_regions(corpus: Corpus, rows: pd.DataFrame, selection: Selection) -> pd.Series:
    """Which rows are of a word in a region of several words."""
    with collect_notes(quiet=True):
        words = apply_selection(corpus, Selection(regions=selection.regions)).words
    if "region" not in words:
        return pd.Series(False, index=rows.index)
    sizes = words.groupby(["text_id", "region"], observed=True)["word_index"].transform("size")
    return look_up(rows, words.assign(size=sizes).set_index(["text_id", "word_index"])[["size"]])["size"] > 1


def _zeros_are_missing(values: pd.Series, analysis: Analysis) -> bool:
    """What a measure's zeros mean, by its limits or its transform. Where that is unclear, the user is asked."""
    bounds = analysis.absent.bounds()
    with_limits = find_name(bounds, str(values.name))
    if with_limits and bounds[with_limits][0] > 0:
        return True
    with_transform = find_name(analysis.transforms, str(values.name))
    if with_transform:
        return analysis.transforms[with_transform] == "log"
    refuse_unclear_zeros(values[values >= 0])
    return False


# For a table of measures


def _roles_in_columns(corpus_options: CorpusOptions) -> dict[str, str] | None:
    """The columns that the option `columns` names as `reader`, `item` and `position`. None if it names any other."""
    columns = dict(named_values(spell("columns"), "OURS=THEIRS", corpus_options.columns))
    if not columns.keys() <= _ROLES.keys():
        return None
    return {_ROLES[ours]: theirs for ours, theirs in columns.items()}


def _refuse_options_of_exports(corpus_options: CorpusOptions, label: str, has_only_roles: bool) -> None:
    applicable = {*_FOR_TABLES, *_EXCLUSIONS}
    if has_only_roles:
        applicable.add("columns")
    others = [name for name in changed_options(corpus_options) if name not in applicable]
    if others:
        raise InputError(
            f"{label} is a table of measures, and {spell(others[0])} does not apply to one. Leave it out, or give the "
            f"export itself. To choose rows, use {spell('where')}."
        )


def _apply_exclusions(rows: pd.DataFrame, selection: Selection, record: Record) -> tuple[list[Step], np.ndarray]:
    """The steps that exclude trials and readers from a table, and the positions of the rows that they keep."""
    # A stand-in corpus lets the rules of a corpus apply. It has one word for each text, and these rows as fixations.
    texts = rows[["text_id"]].drop_duplicates()
    corpus = Corpus(texts, rows, record={"excluded": record.corpus.get("excluded", {})})
    corpus = apply_selection(corpus, selection)
    n_kept = len(corpus.require_fixations("Excluding"))
    # The steps count rows from 1.
    return steps_of(corpus.record), rows_as_read(corpus.record, n_kept) - 1


def _joined(table: pd.DataFrame, other: UserTable) -> pd.DataFrame:
    """The table with the columns of a table of readers or items, matched on every column that both have."""
    our_names = {name: find_name(table.columns, name) for name in other.names()}
    keys = {theirs: ours for theirs, ours in our_names.items() if ours}
    if not keys:
        raise InputError(f"{other.label} has no column that the table of measures has too. Name their ids alike.")
    further = other.read(other.names(), keys).rename(columns=keys)
    our_keys = table[list(keys.values())].apply(labels_of)
    their_keys = further[list(keys.values())].apply(labels_of)
    if their_keys.duplicated().any():
        raise InputError(f"{other.label} has two rows with the same {listing(keys)}. Keep one for each.")
    return table.join(look_up(our_keys, further.assign(**their_keys).set_index(list(their_keys))))


def _with_region(table: pd.DataFrame, trial: list[str], predictors: list[str]) -> pd.DataFrame:
    """The table with a column `region`, if its regions are in a column of another name."""
    region = region_column(table, trial, [find_name(table, name) or name for name in predictors])
    if region and not find_name(table, "region"):
        return table.assign(region=table[region])
    return table
