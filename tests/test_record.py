"""The typed record: what made each column, which rows were removed, and records that version 0.1 wrote."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eyetools
from eyetools.io import read_table, write_table
from eyetools.ledger import row_ranges, rows_in
from eyetools.record import Origin, Record
from eyetools.report.document import plain
from eyetools.report.methods import feature_sentences


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_column_keeps_its_origin_through_a_file_and_loses_it_when_replaced(tiny_lm, tmp_path, suffix):
    table = eyetools.features(["Grey owls hunt mice.", "Rain fell all day."], add="surprisal", lm=tiny_lm, lags=1)
    write_table(table, path := tmp_path / f"table{suffix}", table.attrs["eyetools"])
    record, again = Record.from_dict(json.loads(path.with_name(f"{path.name}.json").read_text())), read_table(path)
    origins = {name: (one.feature, one.model, one.lag) for name, one in record.checked(again[2:]).columns.items()}
    assert origins == {"surprisal": ("surprisal", "lm", 0), "surprisal_lag1": ("surprisal", "lm", 1)}
    halved = record.checked(again.assign(surprisal=again["surprisal"] / 2))
    assert [origin.model for origin in halved.columns.values()] == [None, "lm"]
    (gap,) = feature_sentences(halved, ["surprisal"])
    assert plain(gap).startswith("[To complete: the values of surprisal were changed")


def test_a_users_column_has_no_origin():
    words = pd.DataFrame({"text_id": 1, "word": ["Owls", "hunt."], "surprisal": [3.0, 4.0]})
    assert list(eyetools.features(words, add="length").attrs["eyetools"]["columns"]) == ["length"]


def test_each_removed_fixation_has_its_reason(study):
    first = eyetools.read_corpus(study, exclude={"text_id": "b"}, drop_short=100)
    steps = Record(corpus=eyetools.read_corpus(first, drop_long=215).record).steps
    assert [(step.step, step.rows) for step in steps] == [("exclude", "6"), ("drop_short", "3"), ("drop_long", "4-5")]


@given(st.sets(st.integers(1, 60)))
def test_rows_survive_being_written_as_ranges(rows):
    assert rows_in(row_ranges(rows)).tolist() == sorted(rows)


def test_a_record_of_version_0_1_is_understood():
    old = {
        "options": {"add": ["length", "surprisal", "eyelm"], "lags": 1, "boundary_correction": True},
        "models": {"lm": {"name": "gpt2"}, "eyelm": {"name": "bundled"}},
        "notes": ["EyeLM was trained on 3 of these texts, so their scores are in-sample."],
    }
    record = Record.from_dict(old)
    assert record.columns["surprisal_lag1"] == Origin("surprisal", "lm", 1)
    assert "cosine" not in record.columns
    assert (record.models["eyelm"]["in_sample"], record.models["lm"]["boundary_correction"]) == (True, "full")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["columns", "models", "corpus", "cleaning", "notes", "options", "x"]), inner)
    ),
)


@given(JSON)
def test_an_edited_record_is_read_and_claims_nothing(stored):
    record = Record.from_dict(stored)
    assert record.checked(pd.DataFrame({"x": np.arange(3)})).columns == {}
    assert record.steps == []
