"""An experiment's table of measures, from a table that has them already."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..design import find_item, find_reader, refuse_reused_ids, region_column, told_apart
from ..formats.source import CorpusSource
from ..io import as_text, column_named, find_name, ids, look_up
from ..ledger import Step, rows_as_read, steps_of
from ..messages import InputError, listing, name_list, named_values, note, spell
from ..mixed.compute import Computation
from ..mixed.options import FileOptions
from ..mixed.user_table import UserTable
from ..options import changed_options
from ..prepare import CorpusOptions
from ..prepare.cleaning import Cleaning
from ..prepare.selection import Selection, apply_selection
from ..prepare.trial_table import join_trial_table
from ..prepare.variables import matching_labels
from ..record import Record
from .computed import can_come_early, compute_columns, with_rereading
from .options import Analysis, Choices
from .stacking import check_appended, read_long_table, refuse_shared_readers
from .tallies import Removals

# The options of reading that apply to a table of measures too.
_FOR_TABLES = ("encoding", "decimal", "sheet", "reader_table", "item_table", "trial_table")
_EXCLUSIONS = ("exclude", "exclude_readers", "exclude_trials", "drop_bad_changes")
# What the option `columns` can say of such a table.
_ROLES = {"reader_id": "reader", "text_id": "item", "item": "item", "word_index": "position"}


class FromTable:
    """A table of measures, whose rows are the observations. Its attributes are those of `FromCorpus`."""

    has_fixations = False
    per = None
    texts = None

    def __init__(self, source: CorpusSource, choices: Choices) -> None:
        corpus_options = choices.corpus_options
        roles = _roles_in_columns(corpus_options) or {}
        analysis = replace(
            choices.analysis,
            reader=choices.analysis.reader or roles.get("reader"),
            item=choices.analysis.item or roles.get("item"),
        )
        self.position = roles.get("position")
        text = [name for computation in choices.computations for name in computation.text_inputs]
        given = read_long_table(source, analysis, choices.factors, _file_options(corpus_options), text)
        _refuse_options_of_exports(corpus_options, given.label)
        analysis.refuse_model_options()
        self.analysis = replace(analysis, measures=analysis.measures or given.measures)
        self.files = (*given.files, *choices.further_files)
        self.n_rows = len(given.rows)
        record = Record.from_dict(given.record).checked(given.rows)
        table, joins = _with_further_tables(given.rows, corpus_options, analysis)

        early: list[Computation] = []
        late: list[Computation] = []
        for computation in choices.computations:
            (early if can_come_early(computation, late) else late).append(computation)
        self.replaced = [computation.name for computation in choices.computations if computation.name in table]
        table, early_codes, absent = compute_columns(table, early, analysis.absent, given.label)

        reader = find_reader(table, analysis.reader)
        item = find_item(table, analysis.item)
        if item:
            table = _with_region(table, [reader, item], [*choices.factors, *analysis.predictors])
        between = [column_named(table, name) for name in name_list(analysis.between_readers)]
        for label, keys in joins:
            refuse_reused_ids(table, keys, reader, between, label)
            refuse_reused_ids(table, keys, item, name_list(analysis.between_items), label)
        self._rows = table.assign(reader_id=told_apart(ids(table[reader], given.label), table, between))
        if "text_id" not in table:
            self._rows["text_id"] = as_text(table[item] if item else table.index.to_series()).fillna("")
        self._steps, kept = _apply_exclusions(self._rows, corpus_options.selection, record)
        refuse_shared_readers(table.iloc[kept], self._rows["reader_id"].iloc[kept], analysis)

        table, late_codes, self.absent = compute_columns(table.iloc[kept], late, absent, given.label)
        # The codes of the measures themselves are read later, with the conditions.
        self.codes = [*early_codes, *late_codes]
        self._table = with_rereading(table, name_list(analysis.measures), self.absent, given.label)
        check_appended(self._table, [reader, item, *choices.factors, *analysis.predictors], self.analysis)

        # In a record, `rows` are those of fixations, which these are not.
        steps = [*record.steps, *(replace(step, rows=None) for step in self._steps)]
        record = replace(record, corpus={**record.corpus, "cleaning": [step.to_dict() for step in steps]})
        self._table.attrs = {"eyetools": record.to_dict()}

    def table(self, cleaning: Cleaning | None = None) -> pd.DataFrame:
        """The measures, with their record. There are no fixations to clean."""
        return self._table

    def removals(self, record: Record, factors: Sequence[str]) -> Removals:
        """What the exclusions removed."""
        conditions = self._rows[[name for name in factors if name in self._rows]]
        return Removals(self._steps, self._rows, np.arange(1, len(self._rows) + 1), conditions)


def _file_options(corpus_options: CorpusOptions) -> FileOptions:
    return FileOptions(corpus_options.reading.encoding, corpus_options.reading.decimal, corpus_options.reading.sheet)


def _with_further_tables(
    table: pd.DataFrame, options: CorpusOptions, analysis: Analysis
) -> tuple[pd.DataFrame, list[tuple[str, list[str]]]]:
    """The table joined with those of readers, items and trials; and each one's label and shared columns."""
    given = {"reader": options.reader_table, "item": options.item_table, "trial": options.trial_table}
    others = {role: UserTable.of(other) for role, other in given.items() if other is not None}
    joins = []
    for role, other in others.items():
        joins.append((other.label, [name for name in (find_name(table, own) for own in other.names()) if name]))
        if role != "trial":
            table = _joined(table, other)
    if "trial" not in others:
        return table, joins
    reader = find_reader(table, analysis.reader)
    trial = [reader, *filter(None, [find_item(table, analysis.item)])]
    trials = others["trial"]
    return join_trial_table(table, trials.read(None, trial), trials.label, reader, trial), joins


def _roles_in_columns(corpus_options: CorpusOptions) -> dict[str, str] | None:
    """The columns that the option `columns` names as `reader`, `item` and `position`. None if it names any other."""
    columns = dict(named_values(spell("columns"), "OURS=THEIRS", corpus_options.columns))
    if not columns.keys() <= _ROLES.keys():
        return None
    return {_ROLES[ours]: theirs for ours, theirs in columns.items()}


def _refuse_options_of_exports(corpus_options: CorpusOptions, label: str) -> None:
    applicable = {*_FOR_TABLES, *_EXCLUSIONS}
    if _roles_in_columns(corpus_options) is not None:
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
    our_keys, their_keys = pd.DataFrame(index=table.index), pd.DataFrame(index=further.index)
    for name in keys.values():
        our_keys[name], their_keys[name] = matching_labels(table[name], further[name])
    if their_keys.duplicated().any():
        raise InputError(f"{other.label} has two rows with the same {listing(keys)}. Keep one for each.")

    has_row = pd.MultiIndex.from_frame(our_keys).isin(pd.MultiIndex.from_frame(their_keys))
    if not has_row.all():
        unmatched = table.loc[~has_row, list(our_keys)].drop_duplicates().map(str).agg(" ".join, axis="columns")
        note(
            f"{other.label} has no row for {' and '.join(keys)} {listing(unmatched)}, so {(~has_row).sum():,} of "
            f"{len(table):,} rows get missing values. If it should have, spell the ids alike."
        )
    return table.join(look_up(our_keys, further.assign(**their_keys).set_index(list(their_keys))))


def _with_region(table: pd.DataFrame, trial: list[str], predictors: list[str]) -> pd.DataFrame:
    """The table with a column `region`, if its regions are in a column of another name."""
    region = region_column(table, trial, [find_name(table, name) or name for name in predictors])
    if region and not find_name(table, "region"):
        return table.assign(region=table[region])
    return table
