"""The formats of sources. To add one, write a module with a `Format`, and list it here."""

from . import asc, bsc, da1, dataviewer, ibex, measure_table, meco, plain, popeye, ucl
from .reading import Reading
from .source import Format, Source

# These refuse a source that has Ibex's hashes of IP addresses, since they would pass the hashes on.
_GUARDED = (
    ucl.FORMAT,
    asc.FORMAT,
    da1.FORMAT,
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
# A source has the first format that matches it.
FORMATS: dict[str, Format] = {format.name: format for format in (ibex.FORMAT, *map(ibex.guarded, _GUARDED))}

__all__ = ["FORMATS", "Format", "Reading", "Source"]
