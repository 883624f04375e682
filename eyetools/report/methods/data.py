"""The methods of a table: where it came from, and whether its record still describes it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from ...estimates import ComputedColumn
from ...ledger import Ledger
from ...record import Record
from ..document import code
from ..labels import Labels
from ..wording import series
from .features import feature_sentences
from .losses import cleaning_sentences

# What only the author can say, for each value of `Record.reshaped`.
_RESHAPED = {
    "repeated": "[To complete: rows of the table were repeated or added after it was computed, as by a join. Say how, "
    "and which were removed.]",
    "summarised": "[To complete: the table was summarised after it was computed. Say how, and over which rows.]",
    "mixed": "[To complete: the table holds rows that its record does not describe. Say how the fixations were cleaned "
    "and the predictors computed.]",
}


def simulation_sentences(record: Record) -> list[str]:
    """That the data are simulated, if they are."""
    return ["The fixations are simulated, not recorded from readers."] if record.simulated else []


def table_sentences(record: Record, columns: Iterable[str], n_rows: int, ledger: Ledger, labels: Labels) -> list[str]:
    """How a table was made, as far as that bears on some of its `columns`. It now has `n_rows` rows."""
    n_made = n_rows if record.n_rows is None else record.n_rows
    if n_rows > n_made:
        # Tables were joined, and the record is that of only one.
        return [
            f"[To complete: the table has {n_rows:,} rows, but its record describes a table of {n_made:,}. Say how the "
            "fixations were cleaned and the predictors computed.]"
        ]
    sentences = [*cleaning_sentences(ledger, labels), *feature_sentences(record, columns)]
    if record.reshaped in _RESHAPED:
        sentences.append(_RESHAPED[record.reshaped])
    if n_rows < n_made:
        sentences.append(
            f"Of the {n_made:,} rows computed, {n_made - n_rows:,} had been removed before the analysis "
            "[to complete: say by what rule]."
        )
    return sentences


def computed_sentences(texts: Sequence[str], labels: Labels, replaced: Collection[str] = ()) -> list[str]:
    """How columns were computed, from the texts NAME=EXPRESSION. Those that were `replaced` had other values before."""
    clauses = []
    for text in texts:
        name, expression = text[1:].split("`=", 1) if text.startswith("`") else text.split("=", 1)
        names_itself = re.search(rf"(?<![\w.'\"]){re.escape(name)}(?![\w.'\"(])", expression)
        in_place = " (in place of its earlier values)" if name in replaced or names_itself else ""
        clauses.append(f"{labels.column(name)} as {code(expression)}{in_place}")
    return [f"We computed {series(clauses)}."] if clauses else []


def source_sentences(
    record: Record,
    columns: Iterable[str],
    computed: Sequence[ComputedColumn],
    n_rows: int,
    ledger: Ledger,
    labels: Labels,
) -> list[str]:
    """Where a table and some of its `columns` came from, and what was computed from it."""
    inputs = [name for column in computed for name in column.inputs]
    replaced = [column.name for column in computed if column.replaces]
    return [
        *simulation_sentences(record),
        *table_sentences(record, dict.fromkeys([*columns, *inputs]), n_rows, ledger, labels),
        *computed_sentences([column.text for column in computed], labels, replaced),
    ]


def id_sentences(between_readers: Sequence[str], between_items: Sequence[str], labels: Labels) -> list[str]:
    """Where one id stood for several readers or items."""
    sentences = []
    for units, columns in (("Readers", between_readers), ("Items", between_items)):
        if columns:
            names = series(map(labels.column, columns))
            sentences.append(f"{units} were numbered anew for each {names}, and were told apart by that.")
    return sentences


def version_sentence(versions: Mapping[str, str]) -> str:
    """The last sentence of the methods."""
    return f"The analysis was run with eyetools {versions['eyetools']}."
