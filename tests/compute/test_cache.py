import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import metadata
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools.compute import cache, runtime
from eyetools.compute.cache import cache_file
from eyetools.compute.runtime import Runtime

SAVED = Path(__file__).parents[1] / "saved"
TINY_MODELS = {"lm": SAVED / "tiny-lm", "bert": SAVED / "tiny-bert", "eyelm": SAVED / "eyelm-2"}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def squares(items, settings=(), fail_at=None, **options):
    """The results, and which items had to be computed."""
    computed = []

    def compute(chunk, advance):
        if fail_at in chunk:
            raise KeyboardInterrupt
        computed.extend(chunk)
        return [{"square": np.array([item**2])} for item in chunk]

    results = Runtime(**options).once("squares", settings, items, compute, lambda item: 1)
    return [int(result["square"][0]) for result in results], computed


def test_each_distinct_item_is_computed_once_across_runs():
    assert squares([3, 2, 3]) == ([9, 4, 9], [2, 3])
    assert squares([2, 4]) == ([4, 16], [4])
    assert squares([2], settings=("other",)) == ([4], [2])
    assert squares([2], cache=False) == ([4], [2])


def test_a_new_version_of_a_library_is_not_served_old_values(monkeypatch):
    assert {metadata.version(name) for name in ("torch", "transformers", "wordfreq")} <= set(runtime._versions())
    squares([3])
    monkeypatch.setattr(runtime, "_versions", lambda: ("later",))
    assert squares([3]) == ([9], [3])


def test_a_second_run_gives_the_same_notes(tiny_lm, tiny_bert):
    texts = ["Zwölf Boxkämpfer jagen’s 猫头鹰 quer , über großen Sylter Deich", "The rain fell on the town."]
    options = {"add": "frequency,surprisal,cosine", "lm": tiny_lm, "bert": tiny_bert}
    first, second = (eyetools.features(texts, **options).attrs["eyetools"]["notes"] for _ in range(2))
    assert first == second
    assert all(part in " ".join(second) for part in ("not look English", "cannot spell", "made straight"))


def test_an_interrupted_run_resumes(monkeypatch):
    monkeypatch.setattr(runtime, "CHUNK_SIZE", 2)
    with pytest.raises(KeyboardInterrupt):
        squares([1, 2, 3, 4, 5], fail_at=4)
    assert squares([1, 2, 3, 4, 5]) == ([1, 4, 9, 16, 25], [3, 4, 5])


def test_a_damaged_entry_is_recomputed():
    squares([3])
    with closing(sqlite3.connect(cache_file())) as database, database:
        (value,) = database.execute("SELECT value FROM entries").fetchone()
        database.execute("UPDATE entries SET value = ?", (value[:-1] + b"\x01",))
    assert squares([3]) == ([9], [3])
    assert squares([3]) == ([9], [])


def test_a_damaged_file_starts_afresh():
    squares([3])
    cache_file().write_bytes(b"not a database" * 1000)
    assert squares([3]) == ([9], [3])
    assert squares([3]) == ([9], [])


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, capsys):
    (tmp_path / "cache").write_text("a file in the way")
    assert squares([3]) == ([9], [3])
    assert "cache cannot be used" in capsys.readouterr().err


def test_a_cache_that_fails_is_not_tried_for_every_chunk(monkeypatch):
    monkeypatch.setattr(runtime, "CHUNK_SIZE", 1)
    store = Mock(return_value=False)
    monkeypatch.setattr(cache, "store", store)
    assert squares([1, 2, 3]) == ([1, 4, 9], [1, 2, 3])
    assert store.call_count == 1


def test_runs_at_once_lose_nothing(monkeypatch):
    monkeypatch.setattr(runtime, "CHUNK_SIZE", 5)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(squares, [list(range(start, start + 40)) for start in (0, 20, 40, 60)]))
    assert squares(list(range(100))) == ([n**2 for n in range(100)], [])


def test_the_command_shows_and_clears_it(cli):
    squares([3])
    assert str(cache_file()) in cli("cache").stdout
    cli("cache", "--clear")
    assert squares([3]) == ([9], [3])


def test_a_changed_model_folder_is_not_served_old_values(tiny_lm, make_tiny, tmp_path):
    other = make_tiny("GPT2LMHeadModel", "openai-community/gpt2", initializer_range=0.1)
    for model in (tiny_lm, other):
        shutil.copytree(model, tmp_path / "model", dirs_exist_ok=True)
        found = eyetools.features(["Owls hunt."], add="surprisal", lm=tmp_path / "model")
        pd.testing.assert_frame_equal(found, eyetools.features(["Owls hunt."], add="surprisal", lm=model, cache=False))


def test_surprisal_entropy_and_eyelm_share_one_pass(study, monkeypatch):
    from eyetools.lm import next_token

    passes, real = [], next_token.expectations
    monkeypatch.setattr(next_token, "expectations", lambda *args: passes.append(len(args[1])) or real(*args))
    eyetools.features(study, add="surprisal,lm_entropy,eyelm", cache=False, **TINY_MODELS)
    assert passes == [2]


def test_a_second_run_does_not_even_import_torch(study, tmp_path):
    eyetools.read_corpus(study).save(tmp_path / "corpus")
    first = eyetools.features(tmp_path / "corpus", **TINY_MODELS)
    script = (
        "import sys, eyetools; corpus, lm, bert, eyelm = sys.argv[1:];"
        "table = eyetools.features(corpus, lm=lm, bert=bert, eyelm=eyelm);"
        "print('torch' in sys.modules, table.to_csv())"
    )
    command = [sys.executable, "-c", script, tmp_path / "corpus", *TINY_MODELS.values()]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == f"False {first.to_csv()}\n"
