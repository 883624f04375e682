"""What the documents of `lmer` and `describe` say: their methods, their labels, and users' text in them."""

import docx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyetools import describe, features, lmer
from eyetools.record import Origin, Record
from eyetools.report import render
from eyetools.report.document import Document, Paragraph, plain
from eyetools.report.methods import feature_sentences


@pytest.fixture
def table():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"reader_id": np.repeat([*"abcde"], 20), "region": ["critical", "after"] * 50})
    table = table.assign(freq=np.resize(["high", "high", "low", "low"], 100), length=random.integers(2, 12, 100))
    table["gaze"] = (150 * 1.05 ** table["length"] * random.lognormal(0, 0.05, 100)).round()
    table.loc[[0, 2, 4, 1], "gaze"] = [np.nan, np.nan, 900, 900]
    return table


def word_text(path):
    file = docx.Document(path)
    return [
        one.text for one in (*file.paragraphs, *(cell for t in file.tables for row in t.rows for cell in row.cells))
    ]


@pytest.mark.needs_r
def test_selection_skips_and_trimming_are_counted_apart(table, tmp_path):
    where = ["gaze < 500", "region == 'critical'"]
    means = describe(table, "freq", "gaze", where=where, labels={"low": "rare"}, output=tmp_path / "means.docx")
    kept = table.query("region == 'critical' and gaze < 500")
    assert means["mean"].tolist() == pytest.approx(kept.pivot_table("gaze", "reader_id", "freq").mean().tolist())
    assert "rare" in word_text(tmp_path / "means.docx")
    for text in (" ".join(word_text(tmp_path / "means.docx")), lmer("gaze ~ freq", table, where=where).methods()):
        assert all(fact in text for fact in ("selected the 50", "2 had no value of gaze", "trimmed 1 of 48", "left 47"))


def test_pooled_means_count_every_row_once():
    table = pd.DataFrame({"reader_id": ["a", "a", "a", "b"], "gaze": [100, 200, 300, 600]})
    assert [describe(table, pooled=pooled)["mean"][0] for pooled in (False, True)] == [400, 300]


@pytest.mark.needs_r
def test_the_methods_credit_a_source_only_for_the_values_that_it_gave():
    table = features(["Owls hunt small mice at night in the old barn."] * 2, add="length,frequency")
    assert "wordfreq" in lmer("length ~ frequency", table).methods()
    assert "wordfreq" not in lmer("length ~ frequency", table.assign(frequency=table["frequency"] ** 2)).methods()
    assert "Of the 20 rows computed, 5 had been removed" in lmer("length ~ frequency", table[5:]).methods()


def test_the_corpora_behind_the_bundled_eyelm_are_cited():
    def sources(**model):
        record = Record(
            {"x": Origin("eyelm_entropy", "eyelm")}, models={"eyelm": {"corpora": ["provo-scanpaths"], **model}}
        )
        return " ".join(Document("", [Paragraph(" ".join(feature_sentences(record, ["x"])))]).sources())

    assert "The Provo Corpus" in sources(name="bundled")
    assert "The Provo Corpus" not in sources(name="my-model")


@pytest.mark.needs_r
def test_a_model_for_word_has_readable_terms_and_its_curve(table, tmp_path):
    options = {"contrast": {"freq": "half"}, "labels": {"freq": "frequency"}, "curve": "length", "where": "gaze < 500"}
    fit = lmer("log(gaze) ~ freq * length", table, **options)
    fit.save(tmp_path / "model.docx")
    assert {"Frequency (low − high)", "Frequency × length", "Curves"} <= set(word_text(tmp_path / "model.docx"))
    letters, times = fit.plot("curves").axes[0].lines[0].get_data()
    assert np.array(times) == pytest.approx(150 * 1.05 ** np.array(letters), rel=0.03)


@given(st.text("\\{}$&#^_%~<>|`\"'[]*-, a\n", min_size=1))
def test_no_text_becomes_markup(text):
    document = Document("", [Paragraph(text)])
    assert "<" not in render.as_html(document).partition("<p>")[2].rpartition("</p>")[0]
    latex = render.as_latex(document).partition("\n")[2]
    for safe in ("backslash", "asciicircum", "asciigrave", "bar", "less", "greater"):
        latex = latex.replace(f"\\text{safe}{{}}", "")
    for safe in (r"\(\sim\)", *(f"\\{char}" for char in "#$%&_{}"), "{[}", "{]}", "{*}", "{}"):
        latex = latex.replace(safe, "")
    assert not set(latex) & set("\\{}$&#^_%~\n"), plain(text)
