"""Results kept on disk between runs.

SQLite keeps the file whole when two runs share it, or when a run is killed. Each entry has a checksum.
If the cache fails, the work is done again and the user gets a note: it is never an error.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import platformdirs
from safetensors.numpy import load, save

from ..messages import note

Arrays = dict[str, np.ndarray]
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def cache_file() -> Path:
    """Where the cache is: under XDG_CACHE_HOME, or the platform's usual place."""
    root = os.environ.get("XDG_CACHE_HOME")
    folder = Path(root) / "eyetools" if root else platformdirs.user_cache_path("eyetools")
    return folder / "features.sqlite"


def cache_size() -> int:
    """The cache's size in bytes."""
    return cache_file().stat().st_size if cache_file().exists() else 0


def clear_cache() -> None:
    """Delete every entry. Downloaded models stay, since Hugging Face manages them."""
    for suffix in ("", "-journal"):
        Path(f"{cache_file()}{suffix}").unlink(missing_ok=True)


def fetch(keys: Iterable[bytes]) -> dict[bytes, Arrays]:
    """The entries that are stored under these keys and match their checksums."""
    found = {}
    try:
        with _database() as database:
            for key in keys:
                row = database.execute("SELECT value, checksum FROM entries WHERE key = ?", (key,)).fetchone()
                if row is None:
                    continue
                value, checksum = row
                if isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                    found[key] = load(value)
    except (sqlite3.Error, OSError) as error:
        _report(error)
    return found


def store(entries: Mapping[bytes, Arrays]) -> bool:
    """Add all of the entries or none, and return whether they were added."""
    rows = []
    for key, arrays in entries.items():
        value = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        rows.append((key, value, zlib.crc32(key + value)))
    try:
        with _database() as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
    except (sqlite3.Error, OSError) as error:
        _report(error)
        return False
    return True


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """A connection whose block is one transaction."""
    cache_file().parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache_file(), timeout=60)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)")
        yield database


def _report(error: Exception) -> None:
    """Tell the user why the cache failed, and delete it if it is damaged."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the higher bits only add detail
    if primary_code in _DAMAGED:
        note("The cache was damaged, so it starts afresh.")
        with suppress(OSError):
            clear_cache()
    else:
        note(f"The cache cannot be used ({error}), so all is computed anew. XDG_CACHE_HOME sets its place.")
