"""Parts of speech and dependencies. Only the tests of a missing spaCy run without it."""

import shlex
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import InputError
from eyetools.doctor import report
from eyetools.lm.syntax import align
from eyetools.messages import called_from
from eyetools.record import Record
from eyetools.report.document import plain
from eyetools.report.methods import feature_sentences

COLUMNS = ["pos", "dependency", "dependency_head", "dependency_relation"]


@pytest.fixture(scope="module")
def english():
    pytest.importorskip("spacy")
    return pytest.importorskip("en_core_web_sm").load()


@pytest.fixture
def no_spacy(monkeypatch):
    for name in ("spacy", "spacy.util"):
        monkeypatch.setitem(sys.modules, name, None)


def parsed(source, **options):
    return eyetools.features(source, add="pos,dependency", **options)


def cells(column):
    return [None if pd.isna(value) else value for value in column]


def test_contractions_hyphens_and_punctuation_worked_out_on_paper(english):
    table = parsed(["The well-known baker’s dogs don’t bark. “Rain fell.”"])
    assert table["pos"].tolist() == ["DET", "VERB", "NOUN", "NOUN", "AUX", "VERB", "NOUN", "VERB"]
    assert cells(table["dependency_head"]) == [3, 3, 4, 6, 6, None, 8, None]
    assert table["dependency"].tolist() == [2, 1, 1, 2, 1, 0, 1, 0]
    assert table["dependency_relation"].tolist() == ["det", "amod", "poss", "nsubj", "aux", "ROOT", "nsubj", "ROOT"]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(["the", "old", "owls", "that", "hunt", "in", "barns", "slept"]), min_size=1))
def test_plain_words_get_what_spacy_gives_its_tokens(english, words):
    sentence = " ".join(words)
    expected = [[token.pos_, abs(token.head.i - token.i), token.dep_] for token in english(sentence)]
    assert (
        parsed([sentence], language="en")[["pos", "dependency", "dependency_relation"]].to_numpy().tolist() == expected
    )


def test_tokens_that_cut_across_words(english):
    from spacy.tokens import Doc

    annotation = {"pos": ["NOUN", "VERB", "NOUN", "PUNCT"], "heads": [1, 1, 1, 1], "deps": ["s", "ROOT", "o", "punct"]}
    doc = Doc(english.vocab, ["猫头鹰", "捕食", "老鼠", "。"], [False] * 4, **annotation)
    assert align(doc, ["猫头", "鹰", "捕食", "老鼠。"]) == [
        ("NOUN", "s", 2),
        ("NOUN", "s", 1),
        ("VERB", "ROOT", 0),
        ("NOUN", "o", -1),
    ]


def test_a_context_is_parsed_with_its_sentence(english):
    words = pd.DataFrame({"text_id": "1", "word_index": [1, 2], "word": ["small", "mice."], "context": "The owls ate"})
    table = parsed(words)
    assert table["dependency"].tolist() == [1, 2]
    assert cells(table["dependency_head"]) == [2, None]


def test_lags_regions_and_fixations(english, study):
    study["words"]["word"] = ["The", "owls", "ate", "mice.", "Rain", "fell."]
    assert cells(parsed(study, per="word", lags=1)["pos_lag1"]) == [None, "DET", "NOUN", "VERB", None, "NOUN"]
    assert cells(parsed(study)["pos"][:4]) == ["DET", "VERB", None, "NOUN"]
    regions = parsed(study, per="region")
    assert regions[["pos", "dependency"]][:2].to_numpy().tolist() == [["DET NOUN", 1], ["VERB", 0]]


def test_a_text_that_lacks_a_word_is_not_parsed(english):
    rows = pd.DataFrame({"subject": "a", "item": 1, "position": [1, 2, 4], "word": ["The", "owls", "mice."], "rt": 300})
    assert parsed(rows)[COLUMNS].isna().all(axis=None)


def test_the_record_follows_the_tags_and_the_methods_cite_the_pipeline(english):
    table = parsed(["The owls ate mice."])
    record = Record.from_dict(table.attrs["eyetools"])
    assert record.checked(table[:2]).columns["pos"].model == "spacy"
    assert record.checked(table.assign(pos="content")).columns["pos"].model is None
    methods = plain(" ".join(feature_sentences(record, ["pos", "dependency"])))
    assert (
        f"Parts of speech and dependencies came from the pipeline en_core_web_sm {english.meta['version']}" in methods
    )
    assert "Honnibal" in methods
    assert "torch" not in methods


def test_pipelines_that_do_not_suit(english, tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path)
    for options, message in [
        ({"spacy": tmp_path}, "en_pipeline does not give parts of speech"),
        ({"spacy": "en_core_web_sm", "language": "de"}, "is for the language en"),
        ({"language": "mk"}, r"(?s)mk_core_news_sm is not installed.* -m spacy download mk_core_news_sm"),
        ({"language": "hi"}, "no pipeline of its own for the language hi"),
        ({"spacy": "en_core"}, r"(?s)neither an installed pipeline.*one that you have: .*en_core_web_sm"),
        ({"spacy": "numpy"}, "numpy cannot be loaded"),
    ]:
        with pytest.raises(InputError, match=message):
            parsed(["Owls hunt."], **options)


def test_without_spacy_the_message_has_the_commands(no_spacy, cli, tmp_path):
    (tmp_path / "texts.txt").write_text("Owls hunt.")
    result = cli("features", tmp_path / "texts.txt", "--add", "pos")
    python = shlex.quote(sys.executable)
    assert result.exit_code == 2
    assert f"{python} -m pip install spacy\n  {python} -m spacy download en_core_web_sm" in result.stderr
    with called_from("r"), pytest.raises(InputError, match=r'system2\(".+", "-m spacy download de_core_news_sm"\)'):
        parsed(["Eulen jagen."], language="de")


def test_the_default_features_need_no_spacy(no_spacy, tiny_lm, tiny_bert):
    from eyetools.featurize.words import DEFAULT_FEATURES

    assert len(eyetools.features(["Owls hunt."], add=DEFAULT_FEATURES, lm=tiny_lm, bert=tiny_bert)) == 2


def test_the_doctor_calls_spacy_optional(monkeypatch):
    monkeypatch.setattr("eyetools.doctor.r_status", list)
    monkeypatch.setattr("eyetools.lm.parser.metadata.entry_points", lambda group: [])
    assert "\noptional spaCy" in report()
