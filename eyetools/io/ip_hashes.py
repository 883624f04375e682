"""Ibex's hashes of IP addresses: what one looks like, and which rows or columns hold them.

An address can be worked out from its hash, so no output or message may show one.
"""

import re
from collections.abc import Iterable
from itertools import chain

import pandas as pd

from ..messages import InputError, spell
from .columns import as_text

# A hash as Ibex writes it, and as a lab's program may. These are parts of patterns.
IBEX_HASH = "[0-9a-f]{32}"
ANY_CASE_HASH = f"(?i:{IBEX_HASH})"
# A hash that is not part of a longer word.
HASH = re.compile(rf"(?<![0-9a-zA-Z]){ANY_CASE_HASH}(?![0-9a-zA-Z])")
# The first eight digits of a hash have as many bits as an address, and so give it away too.
PREFIX_DIGITS = 8
RECEPTION_NAME = re.compile(r"(?i)reception.?time|results.were.received")

_TIME = r"1\d{9}"  # in seconds since 1970
_HEX_RUN = re.compile(rf"[0-9a-f]{{{PREFIX_DIGITS},}}")
_TIME_AND_HASH = re.compile(rf"(?i){_TIME}[\W_]{{0,3}}{IBEX_HASH}|{IBEX_HASH}[\W_]{{0,3}}{_TIME}")
# A row of Ibex's results starts with a time and a hash.
_IBEX_ROW = re.compile(rf'^"?\d[\d.,:/ TZeE+-]{{4,30}}"?[,;\t| ]+"?{IBEX_HASH}\b', re.MULTILINE)
_IP_NAME = re.compile(r"(?<![a-z])(hash(ed)?|md5|user|client|participant)?ips?(addr[a-z]*|hash(ed)?|md5)?(?![a-z])")
_CHECKSUM_NAME = re.compile(r"md5|^hash(ed)?$")
_IBEX_NAME = re.compile(r"(?i)^controller(.?name)?$|penn.?element|latin.square.group|md5.{0,30}participant")
_NAME_ABOUT_TEXTS = re.compile(r"(?i)sent|text|item|stim|word|file")
_ITEM_NAME = re.compile(r"(?i)(item|text|sent(ence)?|stim(ulus)?)[_. ]?(id|nr|no|num|number|code)?")


def hide_hashes(text: str) -> str:
    """A text that a message may quote."""
    return re.sub(ANY_CASE_HASH, "...", text)


def has_ip_hashes(text: str) -> bool:
    """Whether any of these lines is a row of Ibex's results."""
    return bool(_IBEX_ROW.search(text))


def refuse_ip_hashes(text: str, label: str) -> None:
    """Rows of Ibex's results must never become words or columns' names, which outputs and messages show."""
    if has_ip_hashes(text):
        raise InputError(
            f"{label} has rows of Ibex's results, with hashes of IP addresses, and is neither a text nor a table with "
            f"a header. Make a table of the downloaded file first, without {spell('format')}: "
            f"eyetools features {label} -o table.csv"
        )


def hash_columns(table: pd.DataFrame) -> list[str]:
    """The columns of hashes, and then those into which a lab has pasted the hashes or their first digits.

    Without a sign of Ibex in the table, 32 hex digits are an id from elsewhere.

    >>> table = pd.DataFrame({"subject": ["s1_" + "ab" * 16], "IP_addr": ["ab" * 16]})
    >>> hash_columns(table), hash_columns(pd.DataFrame({"subject": ["ab" * 16]}))
    (['IP_addr', 'subject'], [])
    """
    cells = {name: _distinct_texts(table[name]) for name in table}
    hexadecimal = [name for name in table if any(map(HASH.fullmatch, cells[name]))]
    with_times = [name for name in table if any(map(_TIME_AND_HASH.fullmatch, cells[name]))]
    named_as_hashes = [name for name in hexadecimal if _is_ip_name(name) or _is_checksum_of_readers(table, name)]
    if not (named_as_hashes or with_times or _has_ibex_columns(table, hexadecimal)):
        return []
    hashed = [name for name in hexadecimal if name in named_as_hashes or not _NAME_ABOUT_TEXTS.search(name)]
    prefixes: set[str] = set()
    for name in hashed:
        prefixes.update(cell[:PREFIX_DIGITS].lower() for cell in cells[name] if HASH.fullmatch(cell))
    copies = [name for name in table if any(_holds_a_prefix(cell, prefixes) for cell in cells[name])]
    return list(dict.fromkeys([*named_as_hashes, *hashed, *with_times, *copies]))


def hints_at_hashes(header: Iterable[str], start: str) -> bool:
    """Whether a table with this header and these first lines is worth reading for `hash_columns`."""
    if _TIME_AND_HASH.search(start):
        return True
    return bool(HASH.search(start)) and any(is_hash_name(name) or _is_ibex_name(name) for name in header)


def has_hex_digits(table: pd.DataFrame) -> bool:
    """Whether any cell could hold a hash or its first digits."""
    cells = chain.from_iterable(_distinct_texts(table[name]) for name in table)
    return any(_HEX_RUN.search(cell.lower()) for cell in cells)


def is_hash_name(name: str) -> bool:
    """Whether a lab might give this name to the column of hashes.

    >>> [is_hash_name(name) for name in ("HashedIPAddress", "MD5", "participant", "Sentence (or sentence MD5)")]
    [True, True, False, False]
    """
    return _is_ip_name(name) or bool(_CHECKSUM_NAME.search(name.lower()) and not _NAME_ABOUT_TEXTS.search(name))


def reception_times(table: pd.DataFrame, hashed: list[str]) -> list[str]:
    """The first column, if the table starts as Ibex's lines do: with a time, and one of the `hashed` columns."""
    if len(table.columns) < 2 or table.columns[1] not in hashed:
        return []
    starts_with_times = as_text(table.iloc[:, 0]).str.fullmatch(_TIME).all()
    return [table.columns[0]] if starts_with_times else []


def _is_ip_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)  # userIP has two words
    return bool(_IP_NAME.search(words.lower()))


def _is_ibex_name(name: str) -> bool:
    return bool(_IBEX_NAME.search(name) or RECEPTION_NAME.search(name))


def _is_checksum_of_readers(table: pd.DataFrame, name: str) -> bool:
    """A column called `MD5` holds the hashes, unless each item has a value of its own."""
    if not is_hash_name(name):
        return False
    item = next(filter(_ITEM_NAME.fullmatch, table), None)
    if item is None:
        return True
    pairs = table[[item, name]].drop_duplicates()
    goes_with_items = len(pairs) > 1 and pairs[item].is_unique and pairs[name].is_unique
    return not goes_with_items


def _has_ibex_columns(table: pd.DataFrame, hexadecimal: list[str]) -> bool:
    return any(map(_is_ibex_name, table)) or bool(reception_times(table, hexadecimal))


def _distinct_texts(values: pd.Series) -> list[str]:
    if values.dtype.kind not in "OU":
        return []
    cells = values if values.dtype == object else values.dropna().unique()  # unique() fails on cells that are lists
    return list({cell.strip() for cell in cells if isinstance(cell, str)})


def _holds_a_prefix(cell: str, prefixes: set[str]) -> bool:
    for digits in _HEX_RUN.findall(cell.lower()):
        if any(digits[start : start + PREFIX_DIGITS] in prefixes for start in range(len(digits))):
            return True
    return False
