"""The observed means that a paper gives before its models, as a data frame, a table for a manuscript or a figure."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..cell_means import cell_means
from ..design import Ids, design_of, find_reader, item_column, region_column
from ..io import (
    FIGURE_SUFFIXES,
    TABLE_SUFFIXES,
    as_text,
    check_output,
    column_named,
    find_name,
    provenance,
    record_path,
    require_columns,
)
from ..ledger import REASON, Limits
from ..measures import MEASURES
from ..messages import InputError, listing, name_list, named_values, note, require_choice, spell
from ..missing import Missing, refuse_codes, refuse_unclear_zeros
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
from ..options import Names, Pairs, option, option_group, parse_options, takes_options
from ..paths import user_path
from ..record import Record
from ..report.document import Block, Document, Heading, Paragraph
from ..report.labels import Labels
from ..report.means import Means
from ..report.methods import means_methods
from ..report.references import with_references
from ..report.saving import ILLUSTRATED_SUFFIXES, USUAL_SUFFIXES, Content, save
from .chosen import choose_rows
from .compute import computed_columns, read_computations, with_computed
from .options import COMPUTE, POOLED, WHERE, FileOptions, Where
from .user_table import TableOrPath, UserTable
from .where import Conditions

_STATISTICS = ("measure", "mean", "std_dev", "std_error", "n", "n_obs")
_MOST_CELLS = 2000


@option_group
class DescribeOptions:
    """Which rows are averaged, how, and where the means go."""

    over: str | None = option(
        None, "The column of readers (the default) or of items. Each is averaged first, and counts once.", "COLUMN"
    )
    pooled: bool = POOLED
    compute: Pairs = COMPUTE
    where: Where = WHERE
    absent: Missing = Missing()
    transform: Pairs = option(None, "Says that a column's zeros are real values.", "MEASURE=raw", repeat=True)
    reason: Pairs = REASON
    reuse: Ids = Ids()
    labels: Pairs = option(None, "A text to show for a column, a measure or a level.", "NAME=TEXT", repeat=True)
    output: str | Path | Sequence[str | Path] | None = option(
        None,
        "A file to write: .csv, .tsv, .xlsx or .parquet for the numbers; .docx or .html for a table, a figure and "
        "their methods; .tex, .md or .txt for the table; .png, .svg or .pdf for the figure.",
        "FILE",
        repeat=True,
    )

    @property
    def paths(self) -> list[Path]:
        """The files to write."""
        given = [self.output] if isinstance(self.output, str | Path) else self.output or []
        return [user_path(path) for path in given]


@takes_options(DescribeOptions, FileOptions)
def describe(
    data: TableOrPath,
    by: Names = option(
        None,
        "The columns whose values make the cells, as in freq,plaus. Regions are always kept apart.",
        "COLUMNS",
        repeat=True,
    ),
    measures: Names = option(
        None, "The columns to average. By default, the table's reading measures.", "COLUMNS", repeat=True
    ),
    **options: Any,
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
    choices, file_options = parse_options(options, DescribeOptions, FileOptions)
    source = UserTable.of(data, file_options)
    for path in choices.paths:
        check_output(path, source.files, USUAL_SUFFIXES)
    computations = read_computations(choices.compute)
    known = source.names()
    computed = computed_columns(computations, known, source.label)
    known += dict.fromkeys(column.name for column in computed if not column.replaces)
    cells, names = _cells_and_measures(known, source.label, by, measures)
    conditions = Conditions.read(choices.where, known, source.label)
    inputs = [name for column in computed for name in column.inputs]
    texts = _as_spelt_in(known, [name for step in computations for name in step.text_inputs])
    as_labels = [name for name in (*texts, *named_as(inputs, (*READER_NAMES, *ITEM_NAMES))) if name not in names]
    given = _read(source, known, [*cells, *names, *conditions.tested, *inputs], as_labels, choices)
    whole, input_codes, absent = with_computed(given, computations, choices.absent, source.label)

    chosen = choose_rows(whole, names, [], conditions, absent, keep_skips=False)
    limits = [Limits(name, *bounds) for name, bounds in choices.absent.bounds_of(names).items()]
    rows = _with_sound_values(chosen.rows, names, limits, choices.transform)
    over = column_named(rows, choices.over) if choices.over else find_reader(rows, option_name="over")
    rows = _with_distinct_ids(rows, cells, names, over, choices.reuse)
    cells = _with_regions(rows, cells, over)
    _check_roles(cells, names, over)
    labels = Labels(dict(named_values(spell("labels"), "NAME=TEXT", choices.labels)))
    labels.check([*names, over], {name: as_text(whole[name]).dropna().unique() for name in cells})
    means = cell_means(rows, cells, names, over, choices.pooled)

    stored = source.stored_record()
    record = Record.from_dict(stored).checked(rows)
    codes = list(dict.fromkeys([*input_codes, *chosen.ledger.codes]))
    ledger = replace(chosen.ledger, steps=record.steps, codes=codes, limits=limits).with_reasons(choices.reason)
    if record.simulated:
        note("These means are of simulated fixations.")
    result = _relabelled(means, cells, labels)
    result.attrs = {
        "eyetools": {
            "by": cells,
            "over": over,
            "features": stored,
            "versions": provenance(),
            "pooled": choices.pooled,
            "where": conditions.texts,
            "missing": choices.absent.codes(),
            "limits": choices.absent.limits,
        }
    }
    if computed:
        result.attrs["eyetools"]["compute"] = [column.text for column in computed]

    files: dict[Path, Content] = {}
    for path in choices.paths:
        if path.suffix.lower() in TABLE_SUFFIXES:
            files[path] = result
            files[record_path(path)] = result.attrs["eyetools"]
        else:
            shown = _for_manuscript(means, rows[cells], labels, _unit_name(over, labels))
            shown = replace(shown, simulated=record.simulated, pooled=choices.pooled)
            files[path] = _content(path, shown, means_methods(record, names, len(whole), ledger, labels, computed))
    save(files)
    return result


def _cells_and_measures(known: list[str], label: str, by: Names, measures: Names) -> tuple[list[str], list[str]]:
    """The names of the cells' columns and of the measures, as the table spells them."""
    cells = _as_spelt_in(known, name_list(by))
    names = _as_spelt_in(known, name_list(measures))
    if not names:
        names = _as_spelt_in(known, [name for name in (*MEASURES, "nfd", "nlp", "nscd") if find_name(known, name)])
    if not names:
        raise InputError(f"{label} has no reading measures. Name its measures from: {listing(known, 20)}.")
    require_columns(pd.DataFrame(columns=known), label, [*cells, *names])
    return cells, names


def _as_spelt_in(known: list[str], names: list[str]) -> list[str]:
    """Each name once, as the table spells it. One that the table lacks stays as it was typed."""
    return list(dict.fromkeys(find_name(known, name) or name for name in names))


def _read(
    source: UserTable, known: list[str], wanted: list[str], as_labels: list[str], choices: DescribeOptions
) -> pd.DataFrame:
    """The columns wanted, and those that show the design. Of the `known` columns, some may be yet to be computed."""
    header = pd.DataFrame(columns=known)
    over = _as_spelt_in(known, [choices.over] if choices.over else [])
    between = _as_spelt_in(known, [*name_list(choices.reuse.between_readers), *name_list(choices.reuse.between_items)])
    require_columns(header, source.label, [*over, *between])
    if not over and not named_as(known, READER_NAMES):
        find_reader(header, option_name="over")  # it refuses, and names the remedy, before a large file is read
    id_columns = named_as(known, (*READER_NAMES, *ITEM_NAMES))
    row_columns = named_as(known, (*REGION_NAMES, *POSITION_NAMES, *SPELLING_NAMES, *FIXATION_NAMES, *TRIAL_NAMES))
    labels = [*as_labels, *(name for name in (*id_columns, *over) if name not in wanted)]
    in_table = set(source.names())
    needed = [*wanted, *over, *between, *id_columns, *row_columns]
    table = source.read(dict.fromkeys(name for name in needed if name in in_table), labels)
    if table.empty:
        raise InputError(f"{source.label} has no rows. Check the step that made it.")
    return table.reset_index(drop=True)


def _with_sound_values(rows: pd.DataFrame, measures: list[str], limits: list[Limits], transform: Pairs) -> pd.DataFrame:
    """The measures within their limits. Values that would make a mean wrong are refused."""
    with_real_zeros = dict(named_values(spell("transform"), "MEASURE=raw", transform))
    for name, how in with_real_zeros.items():
        require_choice(f"{spell('transform')} of {name}", how, ["raw"])
    for limit in limits:
        values = rows[limit.measure]
        rows = rows.assign(**{limit.measure: values.where(values.between(limit.low, limit.high))})
    for name in measures:
        refuse_codes(rows[name])
        if not find_name(with_real_zeros, name):
            refuse_unclear_zeros(rows[name])
    return rows


def _with_distinct_ids(
    rows: pd.DataFrame, cells: list[str], measures: list[str], over: str, reuse: Ids
) -> pd.DataFrame:
    """The rows with one id for each reader and item, where the table shows who read what."""
    if named_as([over], ITEM_NAMES):
        reader, item = next(iter(named_as(rows, READER_NAMES)), None), over
    else:
        reader, item = over, item_column(rows) or "none"
    if reader is None or rows[reader].hasnans or reader in cells:
        return rows
    # Only the columns of the cells can make ids ambiguous here. Any other repeats are averaged within a reader.
    not_factors = named_as(rows, (*ITEM_NAMES, *REGION_NAMES, *POSITION_NAMES))
    factors = [name for name in cells if name not in not_factors]
    keys = dict.fromkeys([reader, *not_factors, *named_as(rows, FIXATION_NAMES), *factors])
    if not factors or rows.duplicated(list(keys)).any():
        reuse = replace(reuse, repeated=True)
    return design_of(rows, factors, measures, reuse, reader, item).with_distinct_ids(rows)


def _with_regions(rows: pd.DataFrame, cells: list[str], over: str) -> list[str]:
    """The cells' columns, with that of the regions first if there are several. A mean over regions means nothing."""
    region = region_column(rows, [over, *named_as(rows, (*READER_NAMES, *ITEM_NAMES))], cells)
    if region and region not in (*cells, over) and rows[region].nunique() > 1:
        return [region, *cells]
    return cells


def _check_roles(cells: list[str], measures: list[str], over: str) -> None:
    used_twice = [name for name in dict.fromkeys([*cells, over]) if name in (*measures, *_STATISTICS)]
    if over in cells:
        used_twice.append(over)
    if used_twice:
        raise InputError(
            f"{listing(used_twice)} cannot be used twice. Take it out of {spell('by')}, or name another as "
            f"{spell('over')}."
        )


def _unit_name(over: str, labels: Labels) -> str:
    """What the means are over, such as `readers`."""
    if over == "text_id":
        return "texts"
    if named_as([over], ITEM_NAMES):
        return "items"
    return "readers" if named_as([over], READER_NAMES) else f"levels of {labels.column(over)}"


def _relabelled(means: pd.DataFrame, cells: list[str], labels: Labels) -> pd.DataFrame:
    """The data frame with the user's own labels, and no others."""
    table = means.assign(measure=means["measure"].map(lambda name: labels.given.get(name, name)))
    for name in cells:
        levels = as_text(table[name])
        labelled = {level: labels.level(name, level) for level in levels.dropna()}
        # A column with no label keeps its type.
        if any(label != level for level, label in labelled.items()):
            table[name] = levels.map(labelled)
    return table.rename(columns={name: labels.given[name] for name in cells if name in labels.given})


def _for_manuscript(means: pd.DataFrame, cells: pd.DataFrame, labels: Labels, unit: str) -> Means:
    """Levels keep the order of the means, and regions take the order of the table, which is that of reading."""
    rows = means.assign(**{name: as_text(means[name]).fillna("(missing)") for name in cells})
    factors = {name: list(rows[name].unique()) for name in cells if name != "region"}
    if math.prod(map(len, factors.values())) > _MOST_CELLS:
        raise InputError(
            f"A table or figure for a manuscript can have at most {_MOST_CELLS:,} cells. Name fewer columns in "
            f"{spell('by')}, or write a .csv file."
        )
    regions = list(as_text(cells["region"]).fillna("(missing)").unique()) if "region" in cells else []
    return Means(rows, factors, regions, labels, unit=unit)


def _content(path: Path, means: Means, methods: str) -> Content:
    suffix = path.suffix.lower()
    if suffix in FIGURE_SUFFIXES:
        return means.picture().figure
    if suffix not in ILLUSTRATED_SUFFIXES:
        return Document("Observed means", [*means.tables()])
    blocks: list[Block] = [*means.tables(), means.picture(), Heading("Methods"), Paragraph(methods, anchor="methods")]
    return with_references("Observed means", blocks)
