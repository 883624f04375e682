"""The formats of sources. To add one, write a module with a `Format`, and list it here."""

from . import asc, bsc, dataviewer, ibex, measure_table, meco, plain, popeye, ucl
from .source import Format, Reading, Source

# A source has the first format that matches it.
FORMATS: dict[str, Format] = {
    one.name: one if one is ibex.FORMAT else ibex.guarded(one)
    for one in (
        ibex.FORMAT,
        ucl.FORMAT,
        asc.FORMAT,
        bsc.FORMAT,
        popeye.FORMAT,
        meco.FORMAT,
        measure_table.FORMAT,
        dataviewer.ONESTOP,
        dataviewer.CELER,
        dataviewer.FORMAT,
        plain.TEXT,
        plain.FOLDER,
        plain.TABLE,
    )
}

__all__ = ["FORMATS", "Format", "Reading", "Source"]
