"""One long table of measures from what labs keep: a column for each region, or a file for each measure or study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..design import find_item, find_reader
from ..formats.given import visible
from ..grouping import groups_by
from ..io import as_text, column_named, find_name, first_row, labels_of, read_header, values_of
from ..messages import InputError, collect_notes, listing, name_list, nearest, note, spell, tell
from ..mixed.options import FileOptions
from ..mixed.region_columns import by_region, stem_of
from ..mixed.user_table import UserTable
from ..names import ITEM_NAMES, READER_NAMES, named_as
from ..paths import user_path
from .options import Analysis

# Where tables were appended, this column says which one each row is from.
FILE = "file"


@dataclass(frozen=True)
class LongTable:
    """The rows of a source, the `files` that they are from, and the `measures` that the files' names gave."""

    rows: pd.DataFrame
    label: str
    files: Sequence[Path]
    measures: Sequence[str] = ()
    record: dict[str, Any] | None = field(default=None, repr=False)


def read_long_table(
    source: object, analysis: Analysis, factors: Sequence[str], options: FileOptions, text: Sequence[str] = ()
) -> LongTable:
    """The source with a row for each observation, and below it the rows of the tables to append.

    The ids and the columns in `text` keep their spelling, so that 007 does not become 7.
    """
    text = [name for name in (analysis.reader, analysis.item, *text) if name]
    sources = [source, *analysis.appended]
    if name_list(analysis.region_columns):
        tables = [_from_region_columns(each, analysis, factors, options, text) for each in sources]
    else:
        tables = [_read_table(UserTable.of(each, options), text) for each in sources]
    if len(tables) == 1:
        return tables[0]
    names = [
        stem_of(user_path(each)) if isinstance(each, str | Path) else str(place)
        for place, each in enumerate(sources, 1)
    ]
    if isinstance(analysis.append, Mapping):
        names[1:] = map(str, analysis.append)
    # Two experiments may each have a data.csv.
    if len(set(names)) < len(names):
        names = [str(each) if isinstance(each, str | Path) else name for each, name in zip(sources, names, strict=True)]
    if len(set(names)) < len(names):
        raise InputError(f"{spell('append')} names a table that is there already. Name each once.")
    return _stacked(dict(zip(names, tables, strict=True)))


def _read_table(given: UserTable, text: Sequence[str]) -> LongTable:
    header = given.names()
    named = [find_name(header, name) or name for name in text]
    rows = given.read(header, [*named, *named_as(header, (*READER_NAMES, *ITEM_NAMES))]).reset_index(drop=True)
    if rows.empty:
        raise InputError(f"{given.label} has no rows. Check the step that made it.")
    return LongTable(rows, given.label, [given.path] if given.path else [], record=given.stored_record())


# Several experiments


def _stacked(tables: Mapping[str, LongTable]) -> LongTable:
    """The tables one below the other. A column that one of them lacks is missing in its rows."""
    columns: list[str] = []
    frames = []
    for name, table in tables.items():
        if find_name(table.rows, FILE):
            raise InputError(f"{table.label} has a column {FILE}, and {spell('append')} needs that name. Rename it.")
        spellings = {own: find_name(columns, str(own)) or str(own) for own in table.rows}
        columns += [spelling for spelling in spellings.values() if spelling not in columns]
        frames.append(table.rows.rename(columns=spellings).assign(**{FILE: name}))
    rows = pd.concat(frames, ignore_index=True)
    for name in rows.columns[rows.dtypes == "object"]:
        is_truth = pd.api.types.infer_dtype(rows[name]) == "boolean"
        rows[name] = rows[name].astype("boolean") if is_truth else as_text(rows[name])
    for name in rows.select_dtypes("str").columns.drop(FILE):
        rows[name] = _with_plain_numbers(rows[name], rows[FILE])
    files = [file for table in tables.values() for file in table.files]
    measures = dict.fromkeys(measure for table in tables.values() for measure in table.measures)
    return LongTable(rows, " with ".join(table.label for table in tables.values()), files, list(measures))


def _with_plain_numbers(labels: pd.Series, files: pd.Series) -> pd.Series:
    """Whole numbers in their plain form, if one file has 007 or 7.0 where another has 7, and no file has both."""
    numbers = pd.to_numeric(labels, errors="coerce").astype("float64")
    if not (numbers[labels.notna()] % 1 == 0).all():
        return labels
    bare = as_text(numbers)
    stay_apart = bare.groupby(files).nunique().equals(labels.groupby(files).nunique())
    return bare if stay_apart and bare.nunique() < labels.nunique() else labels


def check_appended(rows: pd.DataFrame, needed: Sequence[str | None], analysis: Analysis) -> None:
    """Refuse an appended table that no model would have a row of, as when it calls a column by another name."""
    if not analysis.appended:
        return
    measures = [column_named(rows, name) for name in analysis.measures_among(rows.columns)]
    for file, its_rows in rows.groupby(FILE, sort=False):
        lacking = [name for name in needed if name and its_rows[column_named(rows, name)].isna().all()]
        unmeasured = [name for name in measures if its_rows[name].isna().all()]
        if lacking or (measures and unmeasured == measures):
            name = [*lacking, *unmeasured][0]
            example = spell("compute", {name: f"ifelse({FILE} == '{file}', OTHER, {name})"})
            raise InputError(f"{file} has no value of {name}. If its column has another name, join them: {example}.")
        if unmeasured:
            note(f"{file} has no value of {listing(unmeasured)}, so only the other tables count there.")


def refuse_shared_readers(rows: pd.DataFrame, readers: pd.Series, analysis: Analysis) -> None:
    """Each experiment numbers its readers from 1, so one id in two appended tables is seldom one person."""
    if not analysis.appended or analysis.repeated:
        return
    # One experiment may have a file for each region.
    region = find_name(rows, "region")
    units = [readers, labels_of(rows[region]).fillna("")] if region else [readers]
    is_shared = rows[FILE].groupby(units).transform("nunique") > 1
    if is_shared.any():
        reader = readers.iloc[first_row(is_shared)]
        raise InputError(
            f"Reader {reader} is in {' and '.join(rows[FILE][readers == reader].unique())}. If those are different "
            f"people, say {spell('between_readers', FILE)}. If they are the same, say {spell('repeated', True)}."
        )


# A column for each region


def _from_region_columns(
    source: object, analysis: Analysis, factors: Sequence[str], options: FileOptions, text: Sequence[str]
) -> LongTable:
    regions = name_list(analysis.region_columns)
    given = _tables_of_measures(source, regions, analysis, options)
    wide = {measure: _read_table(table, text) for measure, table in given.items()}
    known = dict.fromkeys(str(name) for table in wide.values() for name in table.rows)
    for region in regions:
        if not find_name(known, region):
            raise InputError(f"{spell('region_columns')} names {region}, which is no column. {nearest(region, known)}")

    trial_of_row, trials = _trials(list(wide.values()), regions, analysis, factors)
    rows = pd.DataFrame()
    for (measure, table), trial in zip(wide.items(), trial_of_row, strict=True):
        of_regions = trials.copy()
        for region in regions:
            column = find_name(table.rows, region)
            if column is None:
                note(f"{table.label} has no column {region}, so {measure} is missing in that region.")
            of_regions[region] = values_of(table.rows[column], table.label).set_axis(trial) if column else float("nan")
        long = by_region(of_regions, regions, measure, table.label)
        rows = long if rows.empty else rows.assign(**{measure: long[measure]})
    label = str(source) if isinstance(source, str | Path) else "The table"
    files = [file for table in wide.values() for file in table.files]
    return LongTable(rows, label, files, list(wide))


def _tables_of_measures(
    source: object, regions: Sequence[str], analysis: Analysis, options: FileOptions
) -> dict[str, UserTable]:
    """Each measure's table, by the measure's name."""
    if isinstance(source, Mapping):
        return {str(name): UserTable.of(table, options) for name, table in source.items()}
    if not isinstance(source, str | Path):
        measures = name_list(analysis.measures)
        if len(measures) != 1:
            raise InputError(
                f"A data frame has no file name to call its measure by. Name it with {spell('measures', 'gaze')}, or "
                "give several data frames by name."
            )
        return {measures[0]: UserTable.of(source, options)}
    path = user_path(source)
    if not path.is_dir():
        return {stem_of(path): UserTable.of(path, options)}

    tables: dict[str, UserTable] = {}
    others = []
    for file in filter(Path.is_file, visible(path)):
        with collect_notes(quiet=True):
            header = read_header(file, options.encoding, options.sheet)
        if not any(find_name(header, region) for region in regions):
            others.append(file.name)
        elif stem_of(file) in tables:
            raise InputError(f"{tables[stem_of(file)].label} and {file} would be one measure. Keep one in the folder.")
        else:
            tables[stem_of(file)] = UserTable.of(file, options)
    if not tables:
        raise InputError(f"No file in {path} has a column {listing(regions)}. Check {spell('region_columns')}.")
    if others:
        tell(f"Not read, since they have no column of a region: {listing(others, 10)}.")
    return tables


def _trials(
    tables: Sequence[LongTable], regions: Sequence[str], analysis: Analysis, factors: Sequence[str]
) -> tuple[list[pd.Index], pd.DataFrame]:
    """The number of the trial of each row of each table, and a row for each trial with what describes it."""
    described = {}
    for place, table in enumerate(tables):
        rows = table.rows[[name for name in table.rows if not find_name(regions, str(name))]]
        described[str(place)] = LongTable(rows, table.label, ())
    if len(tables) == 1:
        return [tables[0].rows.index], described["0"].rows
    rows = _stacked(described).rows
    places = rows.pop(FILE).astype(int)

    conditions = [*factors, *name_list(analysis.between_readers), *name_list(analysis.between_items)]
    numbers = _trial_numbers(rows, places, tables, analysis, conditions)
    differs = rows.apply(labels_of).groupby(numbers).transform("nunique") > 1
    for name in filter(None, (find_name(rows, name) for name in [*conditions, *analysis.predictors])):
        if differs[name].any():
            of_trial = (numbers == numbers.iloc[first_row(differs[name])]) & rows[name].notna()
            values = [f"{rows.at[row, name]} in {_place_of(row, places, tables)}" for row in rows.index[of_trial]]
            raise InputError(f"{name} differs between the files for one trial: it is {listing(values)}. Correct it.")
    is_in_few = places.groupby(numbers).transform("nunique") < len(tables)
    if is_in_few.any():
        note(
            f"{numbers[is_in_few].nunique():,} of {numbers.nunique():,} trials are not in every file, such as that of "
            f"{_place_of(first_row(is_in_few), places, tables)}. If they should be, check how their ids are spelt."
        )
    # What else differs from file to file is a region that was not asked for.
    trials = rows.loc[:, ~differs.any()].groupby(numbers).first().rename_axis(None)
    return [pd.Index(numbers[places == place]) for place in range(len(tables))], trials


def _trial_numbers(
    rows: pd.DataFrame, places: pd.Series, tables: Sequence[LongTable], analysis: Analysis, conditions: Sequence[str]
) -> pd.Series:
    """Rows of different files are one trial by their reader and item, and if need be by their conditions."""
    ids = [name for name in (find_reader(rows, analysis.reader), find_item(rows, analysis.item)) if name]
    lacks_id = rows[ids].isna().any(axis="columns")
    if lacks_id.any():
        raise InputError(f"{_place_of(first_row(lacks_id), places, tables)} lacks {' or '.join(ids)}. Fill it in.")
    labels = rows.apply(labels_of)
    for keys in (ids, [*ids, *filter(None, (find_name(rows, name) for name in conditions))]):
        numbers = pd.Series(groups_by(labels, keys))
        is_repeat = pd.concat([places, numbers], axis="columns").duplicated()
        if not is_repeat.any():
            return numbers
    # Repeated trials can still be matched by their order, if every file has the same.
    if numbers.groupby(places).agg(tuple).nunique() == 1:
        return numbers.groupby(places).cumcount()
    raise InputError(
        f"{_place_of(first_row(is_repeat), places, tables)} has the same {listing(keys)} as an earlier row, so the "
        "files cannot be matched. Keep one row for each trial, or give every file the same rows in the same order."
    )


def _place_of(row: int, places: pd.Series, tables: Sequence[LongTable]) -> str:
    """The file and the row that one of the stacked rows is from."""
    place = places.iloc[row]
    return f"{tables[place].label}, row {row - first_row(places == place) + 1}"
