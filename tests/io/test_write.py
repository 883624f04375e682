import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli.command import show_table
from eyetools import InputError
from eyetools.io import Outputs, check_output, read_table, replacing, replacing_folder, write_table
from eyetools.io.ownership import LIST_FILE, locked

WORDS = st.text("ab\"',;\t.=0é\\", min_size=1).map(lambda word: word.strip() or "a")
AWKWARD = ["null", "NA", "None", "nan", "007", "1.50", "=1+1", "_x0041_", "<r>a</r>"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx", ".CSV"])
def test_words_and_numbers_come_back_as_they_were(tmp_path, suffix):
    table = pd.DataFrame(
        {
            "word": [*AWKWARD, '"Go', "a,b", "Žofie’s"],
            "gaze": [200.0, np.nan, 0.1, 1e-7, 3, 4, 5, 6, 7, 8, 9, np.inf],
            "skipped": pd.array([True, False, None] * 4, dtype="boolean"),
        }
    )
    write_table(table, tmp_path / f"out{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"out{suffix}"), table, check_exact=True)


def test_words_are_text_cells_in_a_workbook(tmp_path):
    write_table(pd.DataFrame({"word": AWKWARD[:7], "n": range(7)}), tmp_path / "out.xlsx")
    words, counts = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_cols(min_row=2)
    assert [(cell.value, cell.data_type) for cell in words] == [(word, "s") for word in AWKWARD[:7]]
    assert [cell.value for cell in counts] == list(range(7))


def test_standard_output_is_csv_with_plain_whole_numbers(capsys):
    table = pd.DataFrame(
        {
            "gaze": [200.0, np.nan, 2.5, 12e9],
            "index": pd.array([1, None, 3, 4], dtype="Int64"),
            "level": pd.Categorical(["b", None, "a,", "b"]),
        }
    )
    write_table(table, None)
    assert capsys.readouterr().out == 'gaze,index,level\n200,1,b\n,,\n2.5,3,"a,"\n12000000000,4,b\n'


def test_the_record_lies_beside_the_table(tmp_path):
    write_table(pd.DataFrame({"a": [1]}), tmp_path / "out.csv", {"rows": np.int64(1), "source": tmp_path})
    assert json.loads((tmp_path / "out.csv.json").read_text()) == {"rows": 1, "source": str(tmp_path)}


def test_a_failed_write_leaves_the_old_output_and_its_record(tmp_path):
    write_table(pd.DataFrame({"text": ["old"]}), tmp_path / "out.xlsx", {"run": 1})
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match="Row 2 of text is longer"):
        write_table(pd.DataFrame({"text": ["new", "x" * 40_000]}), tmp_path / "out.xlsx", {"run": 2})
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_killed_run_leaves_the_old_output(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    script = (
        "import os, sys; from eyetools.io import replacing\n"
        "with replacing(sys.argv[1]) as scratch: scratch.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out.csv"], check=False).returncode == 9
    assert (tmp_path / "out.csv").read_text() == "old"


def test_a_full_disk_is_reported_under_the_name_of_the_output(tmp_path):
    with pytest.raises(InputError, match=r"out\.csv could not be written \(No space"), replacing(tmp_path / "out.csv"):
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("inside", ["", "results"])
def test_a_file_cut_short_in_silence_replaces_no_output(tmp_path, inside):
    resource = pytest.importorskip("resource", reason="it limits the size of files, which Windows cannot")
    folder = tmp_path / inside
    folder.mkdir(exist_ok=True)
    with replacing_folder(folder, "model") as scratch:
        for name in ("m.R", "m.data.csv"):
            (scratch / name).write_text("old")
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError) as caught:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limit[1]))
        try:
            with Outputs() as outputs:
                scratch = outputs.folder(folder, "model") if inside else None
                for name, size in (("m.R", 10), ("m.data.csv", 500)):
                    with suppress(OSError):  # as R does
                        (scratch / name if scratch else outputs.file(folder / name)).write_text("x" * size)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert str(caught.value).startswith(f"{folder / 'm.data.csv'} could not be written")
    assert {file.name: file.read_text() for file in folder.glob("m*")} == {"m.R": "old", "m.data.csv": "old"}


def test_an_output_that_cannot_be_replaced_brings_the_others_back(tmp_path, monkeypatch):
    for name in "ac":
        (tmp_path / name).write_text("old")
    replace = Path.replace

    def locked(source, target):
        if tmp_path / "c" in (source, target):
            raise PermissionError(13, "In use", str(source))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="c could not be written"), Outputs() as outputs:
        for name in "abc":
            outputs.file(tmp_path / name).write_text("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "old", "c": "old"}


def save(folder, kind="results", inputs=(), **files):
    with replacing_folder(folder, kind, inputs) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def content(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.name != LIST_FILE}


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing_folder(tmp_path / "out", "results") as scratch:
        (scratch / "a").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_an_output_replaces_its_own_files_and_no_others(tmp_path):
    (tmp_path / "notes").write_text("mine")
    save(tmp_path, means="1", tests="1")
    save(tmp_path, "power", curve="1")
    save(tmp_path, means="2")
    assert content(tmp_path) == {"notes": "mine", "curve": "1", "means": "2"}


@pytest.mark.parametrize(
    ("edited", "kind", "name", "inputs", "message"),
    [
        (None, "results", "notes", [], "notes would be lost, and eyetools has no record"),
        ("means", "results", "means", [], "means would be lost, and it has been changed"),
        ("tests", "results", "means", [], "tests would be lost, and it has been changed"),
        (None, "materials", "means", [], "belongs to the results"),
        (None, "results", "means", ["tests"], "tests is also an input"),
    ],
)
def test_a_file_that_would_be_harmed_stops_the_whole_output(tmp_path, edited, kind, name, inputs, message):
    save(tmp_path, means="1", tests="1")
    for own in filter(None, ["notes", edited]):
        (tmp_path / own).write_text("mine")
    before = content(tmp_path)
    with pytest.raises(InputError, match=message):
        save(tmp_path, kind, [tmp_path / one for one in inputs], other="2", **{name: "2"})
    assert content(tmp_path) == before


@pytest.mark.parametrize("exists", [False, True])
def test_two_runs_at_once_leave_the_files_of_one(tmp_path, exists):
    if exists:
        (tmp_path / "out").mkdir()
    with replacing_folder(tmp_path / "out", "results") as slower:
        (slower / "means").write_text("slower")
        save(tmp_path / "out", means="quicker", tests="quicker")
    assert content(tmp_path / "out") == {"means": "slower"}
    with locked(tmp_path / "out"), pytest.raises(InputError, match="Another run is saving"):
        save(tmp_path / "out", means="third")


def test_a_list_of_files_cannot_reach_outside_its_folder(tmp_path):
    save(tmp_path / "other", means="1")
    save(tmp_path / "out", means="1")
    listed = tmp_path / "out" / LIST_FILE
    listed.write_text(listed.read_text().replace('"means"', '"../other/means"'))
    save(tmp_path / "out", tests="1")
    assert content(tmp_path / "other") == {"means": "1"}


def test_an_output_never_replaces_an_input(tmp_path):
    (tmp_path / "in.csv").write_text("word\na\n")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    for name in ("in.csv", "link.csv"):
        with pytest.raises(InputError, match="also an input"):
            check_output(tmp_path / name, [tmp_path / "in.csv"])


@pytest.mark.parametrize(("name", "message"), [("a.dat", "End it in"), ("no/a.csv", "no folder"), ("", "is a folder")])
def test_an_impossible_output_is_refused_beforehand(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)


@given(
    rows=st.lists(
        st.tuples(WORDS | st.just("two\nlines"), st.floats(allow_nan=False)),
        min_size=1,
        max_size=5,
    ),
    suffix=st.sampled_from([".csv", ".tsv"]),
)
def test_pandas_and_eyetools_both_read_back_what_was_written(tmp_path_factory, rows, suffix):
    path = tmp_path_factory.mktemp("out") / f"table{suffix}"
    write_table(pd.DataFrame(rows, columns=["word", "value"]), path)
    options = {"dtype": {"word": str, "value": float}, "keep_default_na": False, "float_precision": "round_trip"}
    for table in (
        pd.read_csv(path, sep="\t" if suffix == ".tsv" else ",", **options),
        read_table(path),
    ):
        assert list(table.itertuples(index=False, name=None)) == rows


def test_a_terminal_shows_no_small_p_value_as_zero(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    table = pd.DataFrame({"df": pd.array([1, None]), "gain": [1234.56789, None], "p_value": [3e-7, 0.04996]})
    show_table(table, None)
    assert capsys.readouterr().out.split() == ["df", "gain", "p_value", "1", "1234.5679", "3e-07", "0.04996"]
