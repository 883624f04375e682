import subprocess
from pathlib import Path

import pytest

from eyetools import InputError, read_corpus
from eyetools.io import read_header, read_table

WINDOWS = Path(__file__).parents[1] / "cases" / "files" / "windows-strings.Rda"
SCRIPT = r"""
text <- c("Zo\u00eb\u2019s", "caf\u00e9")
table <- function(text) stats::setNames(data.frame(text, factor(text, text)), c("word", text[2]))
native <- function(text, encoding) vapply(iconv(text, "UTF-8", encoding, toRaw = TRUE), rawToChar, "")
marked <- native(text, "CP1252")
Encoding(marked) <- "latin1"
saveRDS(table(text), "utf8.rds")
saveRDS(table(marked), "latin1.rds")
saveRDS(table(native(text, "UTF-8")), "unmarked.rds")
saveRDS(table(native(text, "CP1252")), "old.rds", version = 2)
russian <- table(native(c("\u0441\u043e\u0432\u0430", "\u0434\u043e\u043c"), "CP1251"))
save(russian, file = "russian.rda", version = 2)

# The same bytes as R on Windows writes: its header names the encoding of the unmarked strings.
bytes <- serialize(table(native(text, "CP1252")), NULL)
stated <- c(bytes[1:14], as.raw(c(0, 0, 0, 6)), charToRaw("CP1252"), bytes[-seq_len(18 + as.integer(bytes[18]))])
writeBin(stated, "windows.rds")
if (l10n_info()$`UTF-8`) stopifnot(identical(readRDS("windows.rds"), table(text)), all(enc2utf8(marked) == text))
"""
EXPECTED = {"word": ["Zoë’s", "café"], "café": ["Zoë’s", "café"]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory, r_bin):
    folder = tmp_path_factory.mktemp("r")
    (folder / "save.R").write_text(SCRIPT)
    subprocess.run([r_bin / "Rscript", "save.R"], cwd=folder, check=True)
    return folder


def test_a_file_from_windows_has_the_words_that_r_loads():
    assert read_corpus(WINDOWS).words["word"].tolist() == ["Zoë’s", "café", "closed."]


@pytest.mark.parametrize("name", ["utf8.rds", "latin1.rds", "unmarked.rds", "windows.rds"])
def test_cells_levels_and_names_are_read_as_r_reads_them(saved, name):
    assert read_table(saved / name).to_dict("list") == EXPECTED


def test_a_file_that_does_not_state_its_encoding_needs_the_option(saved):
    with pytest.raises(InputError, match="name its encoding"):
        read_table(saved / "old.rds")
    assert read_table(saved / "old.rds", encoding="cp1252").to_dict("list") == EXPECTED
    assert read_header(saved / "russian.rda", "cp1251") == ["word", "дом"]
    assert read_corpus(saved / "russian.rda", encoding="cp1251").words["word"].tolist() == ["сова", "дом"]


@pytest.mark.parametrize("name", ["utf8.rds", "latin1.rds", "unmarked.rds"])
def test_an_encoding_that_is_meant_for_another_file_spoils_nothing(saved, name):
    assert read_table(saved / name, encoding="cp1251").to_dict("list") == EXPECTED
