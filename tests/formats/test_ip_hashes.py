"""Tables that a lab made from Ibex's results, and in which it left the hashes of IP addresses."""

import hashlib
from pathlib import Path

import pandas as pd
import pytest

import eyetools
from eyetools import InputError, read_corpus

IBEX = Path(__file__).parents[1] / "cases" / "files" / "ibex-results.txt"
FIRST, SECOND = (hashlib.md5(address).hexdigest() for address in (b"10.0.0.1", b"10.0.0.2"))
HASHES, TIMES = [FIRST, FIRST, SECOND, SECOND], [1600000000, 1600000000, 1600000100, 1600000100]
ROWS = {"item": 1, "word_index": [1, 2] * 2, "word": ["Sadly%2C", "no."] * 2, "rt": [300, 310, 400, 410]}


def shows_a_hash(text):
    return FIRST[:8] in text.lower() or SECOND[:8] in text.lower()


@pytest.fixture(params=["file", "frame"])
def given(request, tmp_path):
    def source(columns):
        table = pd.DataFrame(columns)
        table.to_csv(tmp_path / "own.csv", index=False)
        return tmp_path / "own.csv" if request.param == "file" else table

    return source


@pytest.mark.parametrize("name", ["MD5", "MD5hash", "hash", "IP_addr", "participant_ip", "HashedIPAddress", "userIP"])
def test_the_hashes_are_found_under_many_names(given, name):
    rows = read_corpus(given({"subject": list("aabb"), **ROWS, name: HASHES})).measures
    assert (rows["reader_id"].tolist(), shows_a_hash(rows.to_csv())) == (list("aabb"), False)


@pytest.mark.parametrize("paste", ["{time}{hash}", "{hash}_{time}", "s{hash:.8}"])
@pytest.mark.parametrize("name", ["subject", "uid"])
def test_columns_that_were_made_of_the_hashes_go_too(given, paste, name):
    pasted = [paste.format(time=time, hash=address) for time, address in zip(TIMES, HASHES, strict=True)]
    rows = read_corpus(given({name: pasted, "ip": HASHES, **ROWS})).measures
    assert (rows["reader_id"].tolist(), shows_a_hash(rows.to_csv())) == (list("1122"), False)


def test_a_time_pasted_to_a_hash_is_found_without_the_hashes_own_column(given):
    pasted = [f"{time}{address}" for time, address in zip(TIMES, HASHES, strict=True)]
    assert read_corpus(given({"subject": pasted, **ROWS})).measures["reader_id"].tolist() == list("1122")


def test_two_readers_of_one_address_are_told_apart_by_the_time(given):
    assert read_corpus(given({"time": TIMES, "MD5": FIRST, **ROWS})).measures["reader_id"].tolist() == list("1122")


def test_ibexs_first_seven_columns_with_a_labs_own_are_a_table_of_measures(given):
    start = {"time": TIMES, "MD5": HASHES, "controller": "DashedSentence", "item": 1, "element": 0, "type": "a"}
    rows = read_corpus(given(start | {"group": 1} | ROWS), columns={"reader_id": "time"}).measures
    assert (rows["rt"].tolist(), shows_a_hash(rows.to_csv())) == (ROWS["rt"], False)


def test_the_first_digits_of_a_hash_leave_whole_results_too(given):
    start = {"time": TIMES, "MD5": HASHES, "controller": "DashedSentence", "item": 1, "element": 0, "type": "a"}
    end = {"newline": "false", "sentence": "Sadly%2C no.", "subject": [address[:8] for address in HASHES]}
    assert not shows_a_hash(read_corpus(given(start | {"group": 1} | ROWS | end)).measures.to_csv())


def test_ids_and_checksums_from_elsewhere_stay(given):
    assert read_corpus(given({"participant": HASHES, **ROWS})).measures["reader_id"].tolist() == HASHES
    words = read_corpus(given({"item": [1, 1, 2, 2], "word": ROWS["word"], "md5": HASHES})).words
    assert words["md5"].tolist() == HASHES


@pytest.mark.parametrize("dtype", ["str", "string", object, "category"])
def test_commas_come_back_in_any_type_of_column(dtype):
    table = pd.DataFrame({"ip": HASHES, **ROWS}).astype({"word": dtype})
    assert read_corpus(table).words["word"].tolist() == ["Sadly,", "no."]


def test_downloaded_results_are_sent_to_features_first():
    with pytest.raises(InputError, match=r"eyetools features .*ibex-results.txt -o table.csv"):
        eyetools.describe(IBEX)


@pytest.mark.parametrize("by", ["ip", "uid"])
def test_describe_numbers_the_hashes(given, by):
    source = given({"subject": HASHES, "uid": [f"s{address[:10]}" for address in HASHES], "ip": HASHES, **ROWS})
    means = eyetools.describe(source, by=by, measures="rt")
    assert means[[by, "mean"]].to_numpy().tolist() == [["1", 305], ["2", 405]]


@pytest.mark.needs_r
def test_the_hashes_can_name_a_models_readers(tmp_path):
    rows = [
        (hashlib.md5(f"10.0.0.{reader}".encode()).hexdigest(), x, 300 + 20 * reader + 10 * x + reader * x % 3)
        for reader in range(1, 7)
        for x in range(6)
    ]
    fit = eyetools.lmer("rt ~ x + (1 | ip)", pd.DataFrame(rows, columns=["ip", "x", "rt"]))
    assert not shows_a_hash(str(fit.to_dict()))
