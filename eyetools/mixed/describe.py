"""The observed means that a paper gives before its models, as a data frame, a table for a manuscript or a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..design import BETWEEN_ITEMS, BETWEEN_READERS, REPEATED, Ids, design_of, find_reader, item_column, region_column
from ..io import (
    TABLE_SUFFIXES,
    Outputs,
    as_text,
    check_output,
    column_named,
    find_name,
    provenance,
    require_columns,
    write_json,
    write_table,
)
from ..measures import MEASURES
from ..messages import InputError, listing, name_list, named_values, note, require_choice, spell
from ..missing import LIMITS, MISSING, Missing, refuse_codes, refuse_unclear_zeros
from ..names import (
    FIXATION_NAMES,
    ITEM_NAMES,
    POSITION_NAMES,
    READER_NAMES,
    REGION_NAMES,
    SPELLING_NAMES,
    TRIAL_NAMES,
    named_as,
)
from ..options import DECIMAL, ENCODING, SHEET, option, takes_options
from ..paths import user_path
from ..record import Record
from . import render
from .chosen import ChosenRows
from .document import (
    Block,
    Document,
    Heading,
    Paragraph,
)
from .labels import Labels
from .lmer import WHERE, Source, where_columns
from .means import Means
from .methods import code_sentences, row_sentences, table_sentences
from .references import with_references
from .rules import REASON, Reasons, beyond, names_of_limits, names_of_loss, names_of_step

_FIGURES = (".png", ".svg", ".pdf")
_STATISTICS = ("measure", "mean", "std_dev", "std_error", "n", "n_obs")
_MOST_CELLS = 2000

POOLED = option(False, "Take the means and SDs over all observations, instead of averaging each reader first.")


@takes_options()
def describe(
    data: pd.DataFrame | str | Path,
    by: str | Sequence[str] | None = option(
        None,
        "The columns whose values make the cells, as in freq,plaus. Regions are always kept apart.",
        "COLUMNS",
        repeat=True,
    ),
    measures: str | Sequence[str] | None = option(
        None, "The columns to average. By default, the table's reading measures.", "COLUMNS", repeat=True
    ),
    *,
    over: str | None = option(
        None, "The column of readers (the default) or of items. Each is averaged first, and counts once.", "COLUMN"
    ),
    pooled: bool = POOLED,
    where: Any = WHERE,
    missing: Any = MISSING,
    limits: Any = LIMITS,
    transform: Any = option(None, "Says that a column's zeros are real values.", "MEASURE=raw", repeat=True),
    reason: Any = REASON,
    between_readers: Any = BETWEEN_READERS,
    between_items: Any = BETWEEN_ITEMS,
    repeated: bool = REPEATED,
    labels: Mapping[str, str] | Sequence[str] | None = option(
        None, "A text to show for a column, a measure or a level.", "NAME=TEXT", repeat=True
    ),
    output: str | Path | Sequence[str | Path] | None = option(
        None,
        "A file to write: .csv, .tsv, .xlsx or .parquet for the numbers; .docx or .html for a table, a figure and "
        "their methods; .tex, .md or .txt for the table; .png, .svg or .pdf for the figure.",
        "FILE",
        repeat=True,
    ),
    encoding: str | None = ENCODING,
    decimal: str | None = DECIMAL,
    sheet: str | None = SHEET,
) -> pd.DataFrame:
    """Give each measure's mean in each cell: first for each reader, and then over readers.

    A missing value is left out, never taken as 0. A yes-or-no measure gives a proportion.

    Parameters
    ----------
    data : DataFrame or path
        A table of measures, such as `features` gives.

    Returns
    -------
    DataFrame
        A row for each measure and cell. `std_dev` and `std_error` are of the readers' means. `n` counts the readers who
        have a value, and `n_obs` the rows. `within_error` is the standard error without the differences between
        readers (Cousineau and Morey's), for comparing the cells that the same readers saw.

    Examples
    --------
    >>> table = pd.DataFrame({"reader_id": ["a", "a", "b", "b"], "gaze": [200, 300, 150, None]})
    >>> describe(table).round(1)
      measure   mean  std_dev  std_error  n  n_obs  within_error
    0    gaze  200.0     70.7       50.0  2      3           NaN
    """
    source = Source.of(data, encoding, decimal, sheet)
    paths = [user_path(path) for path in ([output] if isinstance(output, str | Path) else output or [])]
    for path in paths:
        inputs = [source.data, Path(f"{source.data}.json")] if isinstance(source.data, Path) else []
        check_output(path, inputs, (*TABLE_SUFFIXES, *render.SUFFIXES, *_FIGURES))
    cells, names = _columns(source, by, measures)
    where = conditions_of(where, source.names())
    absent, reuse = Missing(missing, limits), Ids(between_readers, between_items, repeated)
    whole = _read(source, [*cells, *names, *where_columns(source.names(), where, source.label)], over, reuse)
    chosen = ChosenRows(whole, names, [], where, absent, source.label, keep_skips=False)
    table, n_rows = _with_sound_values(chosen.rows, names, absent, transform), len(whole)
    table, over, unit = _identified(table, cells, names, over, reuse)
    region = region_column(table, [over, *named_as(table, (*READER_NAMES, *ITEM_NAMES))], cells)
    if region and region not in (*cells, over) and table[region].nunique() > 1:
        cells = [region, *cells]
    if clash := {*cells, over} & {*names, *_STATISTICS} or {over} & {*cells}:
        raise InputError(
            f"{listing(clash)} cannot be used twice. Take it out of {spell('by')}, or name another as {spell('over')}."
        )
    given = Labels(dict(named_values(spell("labels"), "NAME=TEXT", labels)))
    given.check([*names, over], {name: as_text(whole[name]).dropna().unique() for name in cells})
    means = cell_means(table, cells, names, over, pooled)
    stored = source.record()
    record = Record.from_dict(stored).checked(table)
    bounds = absent.bounds_of(names)
    rules = [*map(names_of_step, record.steps), *map(names_of_loss, chosen.selections)]
    reasons = Reasons.of(reason, [*rules, *(names_of_limits(name, *span) for name, span in bounds.items())])
    if record.simulated:
        note("These means are of simulated fixations.")
    result = _relabelled(means, cells, given)
    result.attrs = {"eyetools": {"by": cells, "over": over, "features": stored, "versions": provenance()}}
    result.attrs["eyetools"] |= {"pooled": pooled, "where": where, "missing": absent.codes(), "limits": limits}
    with Outputs() as outputs:
        for path in paths:
            if path.suffix.lower() in TABLE_SUFFIXES:
                write_table(result, outputs.file(path))
                write_json(result.attrs["eyetools"], outputs.file(f"{path}.json"))
            else:
                sentences = table_sentences(record, names, n_rows, given, reasons)
                sentences += code_sentences(chosen.codes, given)
                sentences += row_sentences(chosen.selections, n_rows, given, reasons)
                for name, span in bounds.items():
                    why = reasons.aside(names_of_limits(name, *span))
                    sentences.append(f"We left out values of {given.column(name)} {beyond(*span)}{why}.")
                shown = _shown(means, table[cells], given, unit or f"levels of {given.column(over)}")
                _write(replace(shown, simulated=record.simulated, pooled=pooled), sentences, outputs.file(path))
    return result


def conditions_of(where: Any, columns: list[str]) -> list[str]:
    """The option `where` as a list. From R comes a function, which fills in the caller's variables."""
    where = where(columns) if callable(where) else where
    return [where] if isinstance(where, str) else list(where or ())


def _columns(source: Source, by: Any, measures: Any) -> tuple[list[str], list[str]]:
    """The names of the cells' columns and of the measures, as the table spells them."""
    known = source.names()
    cells, names = (
        list(dict.fromkeys(find_name(known, name) or name for name in name_list(some))) for some in (by, measures)
    )
    names = names or [found for name in (*MEASURES, "nfd", "nlp", "nscd") if (found := find_name(known, name))]
    if not names:
        raise InputError(f"{source.label} has no reading measures. Name its measures from: {listing(known, 20)}.")
    require_columns(pd.DataFrame(columns=known), source.label, [*cells, *names])
    return cells, names


def _read(source: Source, wanted: list[str], over: str | None, reuse: Ids) -> pd.DataFrame:
    """The columns wanted, and those that show the design."""
    known = source.names()
    named = [*filter(None, [over]), *name_list(reuse.between_readers), *name_list(reuse.between_items)]
    named = [find_name(known, name) or name for name in named]
    require_columns(pd.DataFrame(columns=known), source.label, named)
    of_ids = named_as(known, (*READER_NAMES, *ITEM_NAMES))
    if not over and not named_as(known, READER_NAMES):
        find_reader(pd.DataFrame(columns=known), option_name="over")
    of_rows = named_as(known, (*REGION_NAMES, *POSITION_NAMES, *SPELLING_NAMES, *FIXATION_NAMES, *TRIAL_NAMES))
    labels = [name for name in (*of_ids, *named[: bool(over)]) if name not in wanted]
    table = source.read(dict.fromkeys([*wanted, *named, *of_ids, *of_rows]), labels).reset_index(drop=True)
    if table.empty:
        raise InputError(f"{source.label} has no rows. Check the step that made it.")
    return table


def _with_sound_values(rows: pd.DataFrame, measures: list[str], absent: Missing, transform: Any) -> pd.DataFrame:
    """The measures within their limits. Values that would make a mean wrong are refused."""
    as_they_are = dict(named_values(spell("transform"), "MEASURE=raw", transform))
    for name, how in as_they_are.items():
        require_choice(f"{spell('transform')} of {name}", how, ["raw"])
    for name, (low, high) in absent.bounds_of(measures).items():
        rows = rows.assign(**{name: rows[name].where(rows[name].between(low, high))})
    for name in measures:
        refuse_codes(rows[name])
        if not find_name(as_they_are, name):
            refuse_unclear_zeros(rows[name])
    return rows


def _identified(
    rows: pd.DataFrame, cells: list[str], measures: list[str], over: str | None, reuse: Ids
) -> tuple[pd.DataFrame, str, str | None]:
    """The rows with their ids told apart, the column to average over, and `readers` or `items` if it holds those."""
    over = column_named(rows, over) if over else find_reader(rows, option_name="over")
    is_item = bool(named_as([over], ITEM_NAMES))
    reader = next(iter(named_as(rows, READER_NAMES)), None) if is_item else over
    unit = "items" if is_item else "readers" if named_as([over], READER_NAMES) else None
    if over == "text_id":
        unit = "texts"
    if reader is None or rows[reader].hasnans or reader in cells:
        return rows, over, unit
    item = over if is_item else item_column(rows) or "none"
    # Only the columns of the cells can make ids ambiguous here. Any other repeats are averaged within a reader.
    factors = [name for name in cells if name not in named_as(rows, (*REGION_NAMES, *POSITION_NAMES, *ITEM_NAMES))]
    keys = [reader, *named_as(rows, (*ITEM_NAMES, *REGION_NAMES, *POSITION_NAMES, *FIXATION_NAMES)), *factors]
    if rows.duplicated(list(dict.fromkeys(keys))).any() or not factors:
        reuse = replace(reuse, repeated=True)
    return design_of(rows, factors, measures, reuse, reader, item).identified(rows), over, unit


def cell_means(table: pd.DataFrame, cells: list[str], measures: list[str], over: str, pooled: bool) -> pd.DataFrame:
    """The rows of `describe`, from a table whose measures are floats."""
    parts = []
    for name in measures:
        keys = [table[key] for key in (*cells, over)]
        own = table[name].groupby(keys, dropna=False).agg(["mean", "count"])
        cell = own.groupby(level=cells, dropna=False).ngroup() if cells else pd.Series(0, own.index)
        groups = own.assign(within=_within_readers(own["mean"], cell, over)).groupby(cell.to_numpy())
        part = groups["mean"].agg(mean="mean", std_dev="std", std_error="sem", n="count")
        part = part.assign(n_obs=groups["count"].sum(), within_error=groups["within"].sem())
        if pooled:
            every = table[name].groupby(keys[:-1] or np.zeros(len(table)), dropna=False)
            part[["mean", "std_dev", "std_error"]] = every.agg(["mean", "std", "sem"]).to_numpy()
        named = own.index.to_frame(index=False)[cells].set_axis(cell.to_numpy())
        part = named[~named.index.duplicated()].sort_index().join(part.drop(columns=cells, errors="ignore"))
        parts.append(part.assign(measure=name)[["measure", *part]])
    return pd.concat(parts, ignore_index=True)


def _within_readers(means: pd.Series, cell: pd.Series, over: str) -> pd.Series:
    """Readers' means less their cell's mean and their own level, enlarged by Morey's factor.

    With every cell filled, their standard error is Cousineau and Morey's. Taking out the cells' means first keeps a
    reader who lacks a cell from being shifted by that cell's effect. Conditions are compared in each region apart.
    """
    residuals = means - means.groupby(cell.to_numpy()).transform("mean")
    apart = ["region"] * ("region" in means.index.names and means.index.nlevels > 2 and over != "region")
    by_reader = residuals.groupby(level=[over, *apart], dropna=False)
    filled = by_reader.transform("count")
    return (residuals - by_reader.transform("mean")) * np.sqrt(filled / (filled - 1).where(filled > 1))


def _relabelled(means: pd.DataFrame, cells: list[str], labels: Labels) -> pd.DataFrame:
    """The data frame with the user's own labels, and no others."""
    table = means.assign(measure=means["measure"].map(lambda name: labels.given.get(name, name)))
    for name in cells:
        levels = as_text(table[name])
        shown = levels.map({level: labels.level(name, level) for level in levels.dropna()})
        if (shown != levels)[levels.notna()].any():
            table[name] = shown
    return table.rename(columns={name: labels.given[name] for name in cells if name in labels.given})


def _shown(means: pd.DataFrame, cells: pd.DataFrame, labels: Labels, unit: str) -> Means:
    """Levels keep the order of the means, and regions take the order of the table, which is that of reading."""
    rows = means.assign(**{name: as_text(means[name]).fillna("(missing)") for name in cells})
    factors = {name: list(rows[name].unique()) for name in cells if name != "region"}
    if np.prod([len(levels) for levels in factors.values()], dtype=float) > _MOST_CELLS:
        raise InputError(
            f"A table or figure for a manuscript can have at most {_MOST_CELLS:,} cells. Name fewer columns in "
            f"{spell('by')}, or write a .csv file."
        )
    regions = list(as_text(cells["region"]).fillna("(missing)").unique()) if "region" in cells else []
    return Means(rows, factors, regions, labels, unit=unit)


def _write(means: Means, methods: list[str], path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in _FIGURES:
        from ..style import save_figure

        save_figure(means.picture().figure, path)
    elif suffix in (".docx", ".html"):
        blocks: list[Block] = [
            *means.tables(),
            means.picture(),
            Heading("Methods"),
            Paragraph(" ".join(methods), anchor="methods"),
        ]
        render.write(with_references("Observed means", blocks), path)
    else:
        render.write(Document("Observed means", [*means.tables()]), path)
