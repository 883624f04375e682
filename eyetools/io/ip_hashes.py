"""Which columns of a table hold Ibex's hashes of IP addresses, from which the addresses can be worked out."""

import re
from collections.abc import Iterable

import pandas as pd

from .columns import as_text

HASH = re.compile(r"(?<![0-9a-zA-Z])[0-9a-fA-F]{32}(?![0-9a-zA-Z])")
# So many digits of a hash are as many bits as an address has.
TELLING_DIGITS = 8
RECEPTION_NAME = re.compile(r"(?i)reception.?time|results.were.received")

_TIME = r"1\d{9}"  # in seconds since 1970
_DIGITS = re.compile(rf"[0-9a-f]{{{TELLING_DIGITS},}}")
_TIME_AND_HASH = re.compile(rf"(?i){_TIME}[\W_]{{0,3}}[0-9a-f]{{32}}|[0-9a-f]{{32}}[\W_]{{0,3}}{_TIME}")
_IP_NAME = re.compile(r"(?<![a-z])(hash(ed)?|md5|user|client|participant)?ips?(addr[a-z]*|hash(ed)?|md5)?(?![a-z])")
_CHECKSUM_NAME = re.compile(r"md5|^hash(ed)?$")
_IBEX_NAME = re.compile(r"(?i)^controller(.?name)?$|penn.?element|latin.square.group|md5.{0,30}participant")
_OF_TEXTS = re.compile(r"(?i)sent|text|item|stim|word|file")
_ITEM_NAME = re.compile(r"(?i)(item|text|sent(ence)?|stim(ulus)?)[_. ]?(id|nr|no|num|number|code)?")


def hash_columns(table: pd.DataFrame) -> list[str]:
    """The columns of hashes, and then those into which a lab has pasted the hashes or their first digits.

    Without a sign of Ibex in the table, 32 hex digits are an id from elsewhere.

    >>> table = pd.DataFrame({"subject": ["s1_" + "ab" * 16], "IP_addr": ["ab" * 16]})
    >>> hash_columns(table), hash_columns(pd.DataFrame({"subject": ["ab" * 16]}))
    (['IP_addr', 'subject'], [])
    """
    cells = {name: _distinct_texts(table[name]) for name in table}
    hexadecimal = [name for name in table if any(map(HASH.fullmatch, cells[name]))]
    pasted = [name for name in table if any(map(_TIME_AND_HASH.fullmatch, cells[name]))]
    named = [name for name in hexadecimal if _is_ip_name(name) or _is_checksum_of_readers(table, name)]
    if not (named or pasted or _has_ibex_columns(table, hexadecimal)):
        return []
    hashed = [name for name in hexadecimal if name in named or not _OF_TEXTS.search(name)]
    starts = {cell[:TELLING_DIGITS].lower() for name in hashed for cell in cells[name] if HASH.fullmatch(cell)}
    copies = [name for name in table if any(_holds_any(cell, starts) for cell in cells[name])]
    return list(dict.fromkeys([*named, *hashed, *pasted, *copies]))


def hints_at_hashes(header: Iterable[str], start: str) -> bool:
    """Whether a table with this header and these first lines is worth reading for `hash_columns`."""
    if _TIME_AND_HASH.search(start):
        return True
    return bool(HASH.search(start)) and any(is_hash_name(name) or _is_ibex_name(name) for name in header)


def has_hex_digits(table: pd.DataFrame) -> bool:
    """Whether any cell could hold a hash or its first digits."""
    return any(_DIGITS.search(cell.lower()) for name in table for cell in _distinct_texts(table[name]))


def is_hash_name(name: str) -> bool:
    """Whether a lab might call the hashes so.

    >>> [is_hash_name(name) for name in ("HashedIPAddress", "MD5", "participant", "Sentence (or sentence MD5)")]
    [True, True, False, False]
    """
    return _is_ip_name(name) or bool(_CHECKSUM_NAME.search(name.lower()) and not _OF_TEXTS.search(name))


def reception_times(table: pd.DataFrame, hashed: list[str]) -> list[str]:
    """The first column, if the table starts as Ibex's lines do: with a time, and one of the `hashed` columns."""
    if len(table.columns) < 2 or table.columns[1] not in hashed:
        return []
    return [table.columns[0]] if as_text(table.iloc[:, 0]).str.fullmatch(_TIME).all() else []


def _is_ip_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(_IP_NAME.search(words.lower()))


def _is_ibex_name(name: str) -> bool:
    return bool(_IBEX_NAME.search(name) or RECEPTION_NAME.search(name))


def _is_checksum_of_readers(table: pd.DataFrame, name: str) -> bool:
    """A column called `MD5` holds the hashes, unless each item has a value of its own."""
    if not is_hash_name(name):
        return False
    items = [other for other in table if _ITEM_NAME.fullmatch(other)][:1]
    if not items:
        return True
    pairs = table[[*items, name]].drop_duplicates()
    return not (len(pairs) > 1 and pairs[items[0]].is_unique and pairs[name].is_unique)


def _has_ibex_columns(table: pd.DataFrame, hexadecimal: list[str]) -> bool:
    return any(map(_is_ibex_name, table)) or bool(reception_times(table, hexadecimal))


def _distinct_texts(values: pd.Series) -> list[str]:
    if values.dtype.kind not in "OU":
        return []
    cells = values if values.dtype == object else values.dropna().unique()  # objects may be lists, which have no hash
    return list({cell.strip() for cell in cells if isinstance(cell, str)})


def _holds_any(cell: str, starts: set[str]) -> bool:
    runs = _DIGITS.findall(cell.lower())
    return any(run[place : place + TELLING_DIGITS] in starts for run in runs for place in range(len(run)))
