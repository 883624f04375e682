import bz2
import csv
import gzip
import io
import lzma
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyetools import InputError
from eyetools.io import find_column, limits, numbers, read_header, read_table, read_text
from eyetools.messages import collect_notes

ROWS = [
    ["reader_id", "word", "condition", "gaze", "score"],
    ["01", "Café,", "high", "210", "1.5"],
    ["1", "NA", "low", "", "-0.25"],
    ["1", "“so”", "low", "1200", "13.75"],
]
EXPECTED = pd.DataFrame(
    {
        "reader_id": ["01", "1", "1"],
        "word": ["Café,", "NA", "“so”"],
        "condition": ["high", "low", "low"],
        "gaze": [210, np.nan, 1200],
        "score": [1.5, -0.25, 13.75],
    }
)


def saved(rows=ROWS, separator=",", end="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def replaced(old, new):
    return [[new if cell == old else cell for cell in row] for row in ROWS]


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", text)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
R_ROWS = '"1","01","Café,","high",210,1.5\n"2","1","NA","low",NA,-0.25\n"3","1","“so”","low",1200,13.75\n'
R_HEADER = '"reader_id","word","condition","gaze","score"\n'
FORMS = {
    "plain": saved(),
    "byte order mark": saved().encode("utf-8-sig"),
    "utf-16": saved(separator="\t", end="\r\n").encode("utf-16"),
    "utf-16 without a mark": saved().encode("utf-16-be"),
    "cp1252": saved().encode("cp1252"),
    "old Mac line ends": saved(end="\r"),
    "no last line end": saved().rstrip(),
    "semicolons and decimal commas": saved(COMMAS, ";"),
    "tabs and decimal commas": saved(COMMAS, "\t"),
    "quoted decimal commas": saved(COMMAS),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "all quoted, with tabs": saved(separator="\t", quoting=csv.QUOTE_ALL),
    "spaces after commas": saved(separator="|").replace("Café,", '"Café,"').replace("|", ", "),
    "spaces in the header": saved([[f" {name} " for name in ROWS[0]], *ROWS[1:]]),
    "title": "Reading study, second wave\n\n" + saved(),
    "padded title": saved([["Reading study", "", "", "", ""], ["Exported:", "May", "by", "me", ""], *ROWS]),
    "Excel's separator line": "sep=;\n" + saved(separator=";"),
    "empty rows": saved([*ROWS[:2], [], [" "], [""] * 5, *ROWS[2:], [""] * 5, []]),
    "empty last column": saved([[*row, ""] for row in ROWS]),
    "joined files": saved([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "dot for missing": saved(replaced("", ".")),
    "NA for missing": saved(replaced("", "NA")),
    "Excel's mark for missing": saved(replaced("", "#N/A")),
    "write.csv": '"",' + R_HEADER + R_ROWS,
    "write.table with tabs": (R_HEADER + R_ROWS).replace(",", "\t").replace("Café\t", "Café,"),
    "write.table": (R_HEADER + R_ROWS).replace(",", " ").replace("Café ", "Café,"),
    "write.table without quotes": saved(replaced("", "NA"), " "),
    "aligned by spaces": "".join("".join(f"{cell:>12}" for cell in row) + "\n" for row in replaced("", "NA")),
    "gzip": gzip.compress(saved().encode()),
    "bzip2": bz2.compress(saved().encode()),
    "xz": lzma.compress(saved().encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    pd.testing.assert_frame_equal(read(FORMS[form]), EXPECTED)


def test_the_content_decides_the_format_and_not_the_name(read):
    pd.testing.assert_frame_equal(read(saved(separator="\t"), "report.xls"), EXPECTED)
    pd.testing.assert_frame_equal(read(zipped(saved()), "table.csv.zip"), EXPECTED)
    pd.testing.assert_frame_equal(read(EXPECTED.to_parquet(), "table.dat"), EXPECTED)


def test_a_workbook_gives_the_sheet_with_our_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("data")
    for row in [["Reading study"], [], ROWS[0], ["01", "Café,", "high", 210, 1.5], []]:
        sheet.append(row)
    sheet.append([1, "NA", "low", None, -0.25])
    sheet.append([1.0, "“so”", "low", "1200", 13.75])
    book.save(tmp_path / "study.xlsx")
    with collect_notes() as notes:
        pd.testing.assert_frame_equal(read_table(tmp_path / "study.xlsx"), EXPECTED)
    assert "sheet 'data'" in notes[0]


def test_any_sheet_can_be_named(tmp_path, read):
    book = openpyxl.Workbook()
    for sheet, gaze in ((book.active, 210), (book.create_sheet("Second wave"), 1.234)):
        sheet.append(["word", f"gaze{sheet.title[1]}"])
        sheet.append(["owls", gaze])
    book.save(path := tmp_path / "study.xlsx")
    for name in ("Second wave", "second WAVE", "2", 2.0):
        assert read_table(path, sheet=name, decimal=",").to_dict("list") == {"word": ["owls"], "gazee": [1.234]}
    assert read_header(path, sheet="2") == ["word", "gazee"]
    with pytest.raises(InputError, match=r"no sheet Secnd wave.*Did you mean Second wave"):
        read_table(path, sheet="Secnd wave")
    with collect_notes() as notes:
        read(saved(), sheet="2")
    assert "`sheet` does not apply" in notes[0]


def test_words_that_a_spreadsheet_retyped_are_read_as_displayed_and_named():
    with collect_notes() as notes:
        words = read_table(Path(__file__).parents[1] / "cases" / "retyped-cells.xlsx")["word"]
    assert " ".join(words) == "It was TRUE that 50% of them left at 9:30 yesterday."
    assert "B4 (TRUE), B6 (50%), B11 (9:30)" in notes[0]


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("Børnene på øen læste længe i går.", ["cp1252"]),
        ("L’été, où ça coûte «très» cher.", ["cp1252"]),
        ("Die Größe der Straße überrascht.", ["cp1252"]),
        ("猫头鹰 在 夜里 捕食 and then 睡觉", []),
        ("הילד קרא ספר טוב", []),
        ("उल्लू रात में शिकार करते हैं", []),
    ],
)
def test_the_usual_encodings_need_no_option(tmp_path, text, encodings):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", *encodings):
        (tmp_path / "texts.txt").write_bytes(f"{text}\r\n".encode(encoding))
        with collect_notes() as notes:
            assert read_text(tmp_path / "texts.txt") == f"{text}\n"
        assert len(notes) == (encoding == "cp1252")


@pytest.mark.parametrize("words", [["дом", "½"], ["猫", "€5", "ñ"]])
def test_valid_utf8_is_never_taken_for_an_encoding_that_looks_more_like_prose(read, words):
    content = saved([["word", "n"], *zip(words, [58, 177, 84], strict=False)])
    assert read(content)["word"].tolist() == words


def test_a_file_of_two_encodings_shows_a_spoilt_word(read):
    with collect_notes() as notes:
        read("word,n\ncafé,1\n".encode() + "naïve,2\n".encode("cp1252") + b"owls,3\n" * 9)
    assert "cafÃ©" in notes[0]


def test_prose_is_not_a_table_parted_by_spaces(tmp_path):
    (tmp_path / "texts.txt").write_text("One word came\nTwo owls hunt\nThe rain fell\n")
    assert read_header(tmp_path / "texts.txt") == ["One word came"]


def test_a_wide_table_takes_more_columns_without_a_warning(read):
    # pandas warns from 100 blocks on.
    table = read(saved([[f"c{n}" for n in range(110)], range(110)]))
    with warnings.catch_warnings(action="error"):
        table["new"] = 1
    assert table.shape == (1, 111)


def test_chinese_needs_its_encoding_named(read):
    for words in ("猫头鹰\n捕食\n", "我\n的\n"):
        content = f"word\n{words}".encode("gb18030")
        assert read(content, encoding="gb18030")["word"].tolist() == words.split()
        with pytest.raises(InputError, match='encoding="gb18030"'):
            read(content)


def test_headers_match_in_any_case_and_an_exact_match_wins(read):
    table = read("TRIAL_INDEX,trial_index,Reader ID\n44,35,1\n")
    assert find_column(table, "trial_index") == "trial_index"
    assert table[find_column(table, "reader_id")].tolist() == ["1"]


@pytest.mark.parametrize(
    "words",
    [
        ['"Go', "home", 'now."'],
        ['"Yes,"', "she", "said."],
        ['"No"', "means", "no."],
        ['"', "Stop", '"'],
        ['5"', "tall"],
    ],
)
@pytest.mark.parametrize("line", ["{n}\t{word}\n", "{word}\t{n}\n", "{word}\n"])
def test_quote_marks_in_tab_separated_words_are_text(read, words, line):
    content = line.format(n="n", word="word") + "".join(line.format(n=n, word=word) for n, word in enumerate(words))
    assert read(content, "words.tsv")["word"].tolist() == words


@pytest.mark.parametrize("line", ["{n},{word},1\n", "1,{n},{word}\n"])
def test_a_stray_quote_mark_in_a_csv_swallows_no_rows(read, line):
    words = ['"Go', "home", 'now."', "Fine."]
    content = line.format(n="n", word="word") + "".join(line.format(n=n, word=word) for n, word in enumerate(words))
    assert read(content.replace("1,n,", "m,n,"))["word"].tolist() == words


def test_quoting_by_data_viewer_and_by_r_is_undone(read):
    report = read('IA_ID\tIA_LABEL\tIA_DWELL_TIME\n1\t""Go"\t210\n2\t"."\t.\n')
    assert report["IA_LABEL"].tolist() == ['"Go', "."]
    assert report["IA_DWELL_TIME"].tolist() == pytest.approx([210, np.nan], nan_ok=True)
    from_r = read('"word"\t"condition"\n"\\"Go"\t"NA"\n"NA"\tNA\n"on"\t"EU"\n')
    assert from_r["word"].tolist() == ['"Go', "NA", "on"]
    assert from_r["condition"].isna().tolist() == [False, True, False]
    assert read('"n" "word"\n1 "\\"Go"\n2 "on"\n')["word"].tolist() == ['"Go', "on"]


def test_a_passage_with_commas_and_line_breaks_is_one_cell(read):
    assert read('item,text\n1,"Owls hunt\nmice, too."\n')["text"].tolist() == ["Owls hunt\nmice, too."]


def test_a_lone_column_of_texts_may_hold_commas_and_line_breaks(read):
    assert read("text\nWell, owls hunt.\nRain fell.\n")["text"].tolist() == ["Well, owls hunt.", "Rain fell."]
    assert read('text\n"Well, owls hunt."\nRain fell.\n')["text"].tolist() == ["Well, owls hunt.", "Rain fell."]
    assert read('text\n"Owls hunt\nmice."\nRain fell.\n')["text"].tolist() == ["Owls hunt\nmice.", "Rain fell."]


@pytest.mark.parametrize(
    "cells", [["01", "1"], ["007", "8"], ["9007199254740993", "1"], ["1.1", "1.10"], ["210", "n/a"], ["true", "false"]]
)
def test_a_column_that_would_lose_something_stays_text(read, cells):
    assert read(saved([["n", "item"], *enumerate(cells)]))["item"].tolist() == cells


def test_the_error_for_a_stray_value_names_its_row(read):
    table = read(saved(replaced("1200", "12o0")))
    with pytest.raises(InputError, match=r"table.csv, row 3: gaze holds '12o0'"):
        numbers(table["gaze"], "table.csv")


def test_a_comma_that_may_mark_thousands_is_not_guessed(read):
    table = read("n\tgaze\n1\t210\n2\t1,200\n")
    with pytest.raises(InputError, match=r"row 2: gaze holds '1,200', where the comma may mark"):
        numbers(table["gaze"], "table.csv")


@pytest.mark.parametrize("gazes", [("980", "1,250"), ("1,100", "1,250")])
def test_one_columns_comma_does_not_settle_anothers(read, gazes):
    content = saved([["gaze", "areas"], [gazes[0], "3,4"], [gazes[1], "5"]], "\t")
    with pytest.raises(InputError, match=r"gaze holds '1,\d+', where the comma may mark thousands.*decimal="):
        read(content)
    assert read(content, decimal=".").iloc[1].tolist() == [1250, "5"]
    assert read(content, decimal=",").to_dict("list")["areas"] == [3.4, 5]
    assert read(content, decimal=",")["gaze"][1] == 1.25


def test_with_the_decimal_mark_named_the_other_sign_marks_thousands(read):
    content = "word;gaze;rate\n1.250;1.250;1.250\nb;2.000,5;0.5\nc;1 100;2\n"
    expected = {"word": ["1.250", "b", "c"], "gaze": [1250, 2000.5, 1100], "rate": [1.25, 0.5, 2]}
    assert read(content, decimal=",").to_dict("list") == expected
    with pytest.raises(InputError, match="row 3: gaze holds '1,250'"):
        read("gaze;score\n210;0,5\n180;1,5\n1,250;2\n")


def test_three_decimals_are_not_mistaken_for_thousands(read):
    assert read("n,gaze\n1,200\n2,216.667\n3,250\n")["gaze"].tolist() == [200, 216.667, 250]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,c\n1,2,3\n4,5\n", r"line 3 \('4,5'\) has 2 cell"),
        ("a,b\n1,2,5\n3,4,5\n", "line 2"),
        ('a,b\n"x,y",1\n2,"open\n3,4\n', "line 3.*not closed"),
        ("a,b,a\n1,2,3\n", "two different columns called a"),
        ("n;gaze\n1;210\n2;1.200\n3;180\n", "row 2: gaze holds '1.200', where the point may mark thousands"),
        ("who,gaze\na,210\nb,180\nTotal,390\n", "row 3: 'Total' sums up"),
        (b"word,gaze\nowls,\0\n" + b"hunt,210\n" * 9, "line 2: there is a NUL"),
        ('[{"word": "Owls", "gaze": 210}]', "looks like JSON"),
        (b"SR_RESEARCH_1000FILE\n\0", "edf2asc"),
        (b"%PDF-1.7\n", "is a PDF"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 999)[:-12], "damaged or incomplete"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old Excel format"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (b"PAR1\x15 cut short", "damaged"),
    ],
)
def test_a_damaged_or_ambiguous_file_gets_a_message(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_files_past_the_limits_are_refused(read, monkeypatch):
    content = gzip.compress(b"a,b\n" + b"1,2\n" * 500_000)
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 10**5)
    with pytest.raises(InputError, match="200 times its size"):
        read(content)
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    with pytest.raises(InputError, match="more than the limit"):
        read(saved())


WORDS = st.text("ab\"',;.=0-é猫\\", min_size=1, max_size=5)


@given(
    rows=st.lists(st.tuples(WORDS, st.floats(allow_nan=False), WORDS), min_size=1, max_size=6),
    separator=st.sampled_from(",;"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_python_writes_as_csv_is_read_exactly(tmp_path_factory, rows, separator, quoting, encoding):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    path.write_bytes(saved([("word", "value", "text"), *rows], separator, "\r\n", quoting=quoting).encode(encoding))
    assert list(read_table(path).itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["210", "n/a", "180"], "row 2 holds 'n/a' among numbers"),
        (["high", "low", "High", "low"], "both 'high' and 'High'"),
        (["EU", "NA", "EU"], "NA, which is kept as text"),
    ],
)
def test_a_doubtful_text_column_is_pointed_out(read, cells, message):
    with collect_notes() as notes:
        assert read(saved([["n", "value"], *enumerate(cells)]))["value"].tolist() == cells
    assert message in notes[0]


def test_picking_columns_neither_loses_a_row_nor_hides_a_total(read):
    assert len(read("a,b,c,d\n1,2,3,4\n,,5,\n,,,\n1,2,3,6\n", keep=lambda name: name == "d")) == 3
    with pytest.raises(InputError, match="sums up"):
        read("who,a,b\nx,1,2\ny,2,3\nTotal,3,5\n", keep=lambda name: name == "b")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_file_of_many_blocks_reads_as_it_was_written(tmp_path, encoding, separator):
    random, n = np.random.default_rng(0), 40_000
    paragraphs = ["Owls, they say, hunt at night and sleep by day.", 'One line,\r\nand "another" below it.' * 2]
    table = pd.DataFrame(
        {"paragraph": random.choice(paragraphs, n), "gaze": random.integers(50, 900, n), "word": "owl"}
    )
    table.loc[n - 5, "word"] = "Größe"  # the first sign of the encoding
    table.to_csv(tmp_path / "wide.txt", sep=separator, index=False, encoding=encoding, lineterminator="\r\n")
    found = read_table(tmp_path / "wide.txt")
    assert found.to_dict("list") == table.replace("\r", "", regex=True).to_dict("list")
    assert found["paragraph"].dtype == "str"
    assert len(set(map(id, found["paragraph"]))) == 2


def test_a_very_wide_table_says_why_it_is_slow(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MANY_COLUMNS", 3)
    (tmp_path / "wide.csv").write_text("a,b,c,d\n1,2,3,4\n")
    with collect_notes() as notes:
        read_table(tmp_path / "wide.csv", keep=lambda name: name == "c")
        assert not notes
        read_table(tmp_path / "wide.csv")
    assert "has 4 columns" in notes[0]
