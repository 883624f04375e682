import io
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eyetools
from eyetools import InputError
from eyetools.featurize import FeatureOptions, feature_table
from eyetools.io import write_table
from eyetools.measures import saccade_measures
from eyetools.record import Record
from eyetools.report.methods import feature_sentences

SAVED = Path(__file__).parents[1] / "saved"
TINY_EYELM = SAVED / "eyelm-2"


def cells(column):
    return [None if pd.isna(value) else value for value in column]


def test_length_and_frequency_ignore_outer_punctuation():
    table = eyetools.features(["“The the, don't café cafe\u0301 -- xqzzyv"], add="length,frequency")
    assert table["length"].tolist() == [3, 3, 5, 4, 4, 0, 6]
    # wordfreq's documentation gives 7.73 for "the".
    assert table["frequency"][[0, 1, 5, 6]].tolist() == [7.73, 7.73, 0, 0]
    assert "2 of 7 words (--, xqzzyv)" in table.attrs["eyetools"]["notes"][-1]


@pytest.mark.parametrize(
    ("scale", "values"), [("count", [900, 100]), ("per_million", [9e5, 1e5]), ("zipf", [8.9542425, 8])]
)
def test_a_users_frequency_list(tmp_path, scale, values):
    pd.DataFrame({"Word": ["the", "null"], scale: values}).to_csv(tmp_path / "list.csv", index=False)
    table = eyetools.features(["The null owl."], add="frequency", frequencies=tmp_path / "list.csv")
    assert table["frequency"].tolist() == pytest.approx([math.log10(9e8), 8, np.nan], nan_ok=True)


def test_a_frequency_list_of_unknown_scale_is_refused(tmp_path):
    (tmp_path / "list.csv").write_text("word,frequency\nthe,7\n")
    with pytest.raises(InputError, match="zipf, per_million or count"):
        eyetools.features(["The owl."], add="frequency", frequencies=tmp_path / "list.csv")


def test_a_table_per_fixation(study):
    table = eyetools.features(study, add="length,eyelm", eyelm=TINY_EYELM)
    assert cells(table["word"]) == ["Grey", "hunt", None, "owls", "mice.", "fell.", "owls", "owls"]
    assert table["age"].tolist() == [20] * 6 + [31] * 2
    assert table["nfd"].tolist() == [200, 180, 90, 220, 250, 300, 210, 190]
    assert cells(table["nlp"]) == [1.5, 2, None, 3, 2.5, 0.5, 1, 4]
    assert cells(table["nscd"]) == [2, -1, None, 2, None, None, 0, None]
    assert cells(table["saccade_amplitude"]) == [2, 1, None, 2, None, None, 0, None]
    assert cells(table["is_regression"]) == [False, True, None, False, None, None, False, None]
    for column in ("length", "eyelm_predictability", "eyelm_logit", "eyelm_entropy"):
        assert table[column].isna().tolist() == [n == 2 for n in range(8)]


def test_a_trackers_own_saccade_amplitude_keeps_its_name(study):
    study["fixations"]["saccade_amplitude"] = degrees = [2.1, 0.8, 5.0, 3.3, 1.2, 0.4, 0.9, 2.5]
    table = eyetools.features(study, add="none")
    assert table["saccade_amplitude"].tolist() == degrees
    assert cells(table["saccade_amplitude_eyetools"]) == [2, 1, None, 2, None, None, 0, None]


def test_rows_stay_in_the_order_given(study):
    order = [6, 2, 0, 7, 4, 5, 1, 3]
    shuffled = study | {"fixations": study["fixations"].iloc[order], "words": study["words"].iloc[::-1]}
    expected = eyetools.features(study, add="length,eyelm", eyelm=TINY_EYELM, lags=1).iloc[order].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        eyetools.features(shuffled, add="length,eyelm", eyelm=TINY_EYELM, lags=1), expected, atol=1e-5
    )


@given(st.lists(st.tuples(st.sampled_from("ab"), st.none() | st.integers(1, 6)), min_size=1), st.randoms())
def test_nscd_equals_a_plain_loop(events, random):
    table = pd.DataFrame(events, columns=["reader_id", "word_index"]).astype({"word_index": "Int64"})
    table = table.assign(text_id="1", fixation_index=range(len(table)), duration=1.0)
    expected = []
    for n, (reader, word) in enumerate(events):
        later = [other for who, other in events[n + 1 :] if who == reader and other is not None]
        expected.append(later[0] - word if later and word is not None else None)
    shuffled = table.iloc[random.sample(range(len(table)), len(table))]
    assert cells(saccade_measures(shuffled)["nscd"].sort_index()) == expected


def test_lags_follow_the_text_and_never_cross_texts(study):
    study["words"]["word"] = ["A", "an", "ant", "ants", "Beetle", "be"]
    table = eyetools.features(study, add="length", lags=2)
    assert cells(table["length_lag1"]) == [None, 2, None, 1, 3, 6, 1, 1]
    assert cells(table["length_lag2"]) == [None, 1, None, None, 2, None, None, None]


def test_a_table_per_reader_and_word(study):
    table = eyetools.features(study, per="reader-word", add="length,eyelm", eyelm=TINY_EYELM, lags=1)
    fixations = eyetools.features(study, add="eyelm", eyelm=TINY_EYELM)
    first = table[table["reader_id"] == "01"]
    assert cells(first["gaze"]) == [200, None, 180, 250, None, 300]
    assert first["is_first_word"].tolist() == [True, False, False, False, True, False]
    assert first["is_last_word"].tolist() == first["has_punctuation"].tolist() == [False] * 3 + [True, False, True]
    assert cells(table["eyelm_entropy"][6:]) == [None, fixations["eyelm_entropy"][6], None, None]


def test_a_region_sums_surprisal_and_has_measures_of_its_own(study, tiny_lm):
    words = eyetools.features(study, per="word", add="surprisal", lm=tiny_lm)["surprisal"]
    table = eyetools.features(study, per="reader-region", add="length,surprisal", lm=tiny_lm, lags=1)
    assert table["words"][:3].tolist() == ["Grey owls", "hunt", "mice."]
    assert table["surprisal"][:2].tolist() == pytest.approx([words[0] + words[1], words[2]])
    assert cells(table["length_lag1"][:4]) == [None, 8, 4, None]
    assert table["total_time"][0] == 420
    partial = eyetools.features(study, per="region", add="surprisal", lm=tiny_lm, bos=False)
    assert partial["surprisal"].isna().tolist() == [True, False, False, True, False]


def test_a_row_of_0_ms_is_no_fixation_of_its_trial():
    words = pd.DataFrame({"text_id": "t", "word": ["Owls", "hunt."]})
    fixations = pd.DataFrame({"reader_id": "a", "text_id": "t", "word_index": [1, 2], "duration": [200, 0]})
    table = eyetools.features({"words": words, "fixations": fixations}, per="trial", add="none")
    assert table[["n_fixations", "reading_time"]].to_numpy().tolist() == [[1, 200]]


def test_a_table_per_reader_has_the_papers_four_entropies(study):
    entropy = eyetools.features(study, add="eyelm", eyelm=TINY_EYELM)["eyelm_entropy"]
    means, sums = [entropy[:5].mean(), entropy[5]], [entropy[:5].sum(), entropy[5]]
    row = eyetools.features(study, per="reader", add="eyelm", eyelm=TINY_EYELM).iloc[0]
    assert row[["reader_id", "age", "n_trials", "n_fixations"]].tolist() == ["01", 20, 2, 6]
    assert row["ms_per_word"] == pytest.approx((940 / 4 + 300 / 2) / 2)
    found = row[["mean_entropy", "min_entropy", "mean_sum_entropy", "min_sum_entropy"]].tolist()
    assert found == pytest.approx([np.mean(means), min(means), np.mean(sums), min(sums)])


def test_a_missing_duration_leaves_the_reading_time_missing(study):
    study["fixations"].loc[0, "duration"] = None
    assert cells(eyetools.features(study, per="trial", add="none")["reading_time"]) == [None, 300, 400]


def test_a_table_per_trial_keeps_the_columns_that_describe_trials(study):
    study["fixations"]["block"] = [1] * 5 + [2] * 3
    study["words"]["condition"] = ["long"] * 4 + ["short"] * 2
    table = eyetools.features(study, per="trial", add="none")
    assert table[["block", "condition", "age", "n_fixations"]].to_numpy().tolist() == [
        [1, "long", 20, 5],
        [2, "short", 20, 1],
        [2, "long", 31, 2],
    ]


def test_a_lag_does_not_reach_across_words_without_a_region(study):
    study["words"].loc[2, "region"] = None
    assert cells(eyetools.features(study, per="region", add="length", lags=1)["length_lag1"]) == [None, None, None, 4]


def test_english_models_read_another_language_only_when_they_are_named():
    with pytest.raises(InputError, match="model of English, not of de"):
        eyetools.features(["Die Katze schläft."], add="surprisal", language="de")
    table = eyetools.features(["Die Katze schläft."], add="surprisal,eyelm", language="de", lm="gpt2")
    notes = table.attrs["eyetools"]["notes"]
    assert "gpt2 is a model of English, not of de" in notes[0]
    assert "reads 'de' without a language model" in notes[1]


def test_saving_a_corpus_never_loses_a_table(study, tmp_path):
    eyetools.read_corpus(study).save(tmp_path)
    with pytest.raises(InputError, match=r"readers\.csv would be lost"):
        eyetools.read_corpus({name: study[name] for name in ("words", "fixations")}).save(tmp_path)


def test_a_users_columns_are_never_overwritten(study):
    study["words"] = study["words"].assign(length="long", condition="x")
    study["fixations"] = study["fixations"].assign(condition=pd.Categorical(["b"] * 8, ["b", "a"]))
    table = eyetools.features(study, add="length")
    assert table.loc[0, ["length", "length_eyetools", "condition", "condition_word"]].tolist() == ["long", 4, "b", "x"]
    assert table["condition"].cat.categories.tolist() == ["b", "a"]


@pytest.mark.parametrize("per", ["word", "region", "fixation", "reader-word", "reader-region"])
def test_a_users_column_keeps_its_name_and_the_record_follows_the_feature(study, per):
    expected = eyetools.features(study, per, "length", lags=1)
    study["words"]["length"] = "long"
    table = eyetools.features(study, per, "length", lags=1)
    assert set(table["length"].dropna()) == {"long"}
    assert cells(table["length_eyetools"]) == cells(expected["length"])
    origins = Record.from_dict(table.attrs["eyetools"]).columns
    assert {name: origin.feature for name, origin in origins.items() if not origin.mean_of} == {
        "length_eyetools": "length",
        "length_lag1": "length",
    }


def test_a_users_column_keeps_its_name_beside_eyelms(study):
    study["readers"] = study["readers"].assign(mean_entropy=-1, eyelm_entropy=-1)
    for per, name in (("fixation", "eyelm_entropy"), ("trial", "mean_entropy"), ("reader", "mean_entropy")):
        table = eyetools.features(study, per, "eyelm", eyelm=TINY_EYELM)
        assert (table[name] == -1).all()
        assert table[f"{name}_eyetools"].min() >= 0
        assert {"mean_entropy", "eyelm_entropy"}.isdisjoint(table.attrs["eyetools"]["columns"])


def test_the_language_is_the_corpus_s_unless_one_is_stated():
    corpus = replace(eyetools.read_corpus(["Die Katze schläft."]), record={"language": "de"})
    tables = [
        feature_table(corpus, FeatureOptions(add="length")),
        eyetools.features(corpus, add="length", language=None),
        eyetools.features(corpus, add="length", language="en"),
    ]
    assert [table.attrs["eyetools"]["options"]["language"] for table in tables] == ["de", "de", "en"]


def test_the_command_writes_the_table_and_its_record(cli, tmp_path, tiny_lm, tiny_bert):
    (tmp_path / "texts.txt").write_text("null NA None nan\n\n007 1.50 =1+1\n")
    arguments = ["features", tmp_path / "texts.txt", "--lm", tiny_lm, "--bert", tiny_bert, "--no-bos", "--unit", "nats"]
    printed = cli(*arguments).stdout
    assert cli(*arguments, "-o", tmp_path / "out.csv").stdout == ""
    assert (tmp_path / "out.csv").read_text() == printed
    table = pd.read_csv(io.StringIO(printed), dtype=str, keep_default_na=False)
    assert table["word"].tolist() == ["null", "NA", "None", "nan", "007", "1.50", "=1+1"]
    assert table["text_id"].tolist() == list("1111222")
    record = json.loads((tmp_path / "out.csv.json").read_text())
    assert (record["unit"], record["options"]["bos"], record["options"]["boundary_correction"]) == ("nats", False, True)
    assert record["models"]["lm"]["name"] == tiny_lm
    assert record["models"]["bert"]["layer"] == 1
    assert record["models"]["eyelm"]["lm"] == "openai-community/gpt2"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.txt"], "absent.txt"),
        (["empty.txt"], "empty.txt"),
        (["texts.txt", "--add", "suprisal"], "Did you mean surprisal"),
        (["texts.txt", "--per", "fixation"], "needs fixations"),
        (["texts.txt", "--per", "region"], "no region column"),
        (["texts.txt", "--lm", "./no such model"], "was not found"),
        (["texts.txt", "--eyelm", "."], "has no eyelm.json"),
        (["texts.txt", "--device", "cuda:99"], "has no device"),
        (["texts.txt", "--language", "xx", "--add", "frequency"], "no list for the language"),
        (["texts.txt", "--cross-fit", "2"], "real fixations"),
        (["texts.txt", "--lags", "-1"], "whole number"),
        (["corpus"], "word_index"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_output_whole(cli, study, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name, content in {"texts.txt": "Owls hunt.\n", "empty.txt": " \n\n", "out.csv": "old"}.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "corpus").mkdir()
    study["words"].to_csv("corpus/words.csv", index=False)
    study["fixations"].assign(word_index=9).to_csv("corpus/fixations.csv", index=False)
    result = cli("features", *arguments, "-o", "out.csv")
    assert (result.exit_code, result.stdout, result.stderr.count("Error:")) == (2, "", 1)
    assert message in result.stderr
    assert (tmp_path / "out.csv").read_text() == "old"


def test_a_misspelt_option_is_refused():
    with pytest.raises(InputError, match="Did you mean layer"):
        eyetools.features(["Owls hunt."], layr=3)


def test_two_processes_give_the_table_of_one(cli, torchrun, study, tmp_path, tiny_lm, tiny_bert):
    eyetools.read_corpus(study).save(tmp_path / "corpus")
    arguments = ["features", tmp_path / "corpus", "--lm", tiny_lm, "--bert", tiny_bert, "--no-cache"]
    arguments += ["--eyelm", TINY_EYELM]
    alone, shared = (pd.read_csv(io.StringIO(result.stdout)) for result in (cli(*arguments), torchrun(*arguments)))
    pd.testing.assert_frame_equal(shared, alone, atol=1e-4)


def test_each_of_several_language_models_gives_the_columns_that_it_gives_alone(cli, study, tiny_lm, tmp_path):
    other, add = SAVED / "tiny-lm", "length,surprisal,lm_entropy"
    for per in ("word", "region"):
        both = eyetools.features(study, per, add, lags=1, lm=[tiny_lm, other])
        assert "surprisal" not in both
        for ending, lm in ((Path(tiny_lm).name.lower(), tiny_lm), ("tiny_lm", other)):
            alone = eyetools.features(study, per, add, lags=1, lm=[lm])
            for name in ("surprisal{}", "lm_entropy{}", "surprisal{}_lag1"):
                np.testing.assert_array_equal(both[name.format(f"_{ending}")], alone[name.format("")])
    methods = " ".join(feature_sentences(Record.from_dict(both.attrs["eyetools"]), ["surprisal_tiny_lm"]))
    assert "tiny-lm" in methods and tiny_lm not in methods
    (tmp_path / "texts.txt").write_text("Owls hunt.")
    printed = cli("features", tmp_path / "texts.txt", "--add", "surprisal", "--lm", tiny_lm, "--lm", other).stdout
    assert printed.splitlines()[0].split(",")[4] == "surprisal_tiny_lm"


def test_a_sources_own_line_of_a_fixation_is_kept(study):
    study["words"]["line"] = [1, 1, 2, 2, 1, 1]
    study["fixations"]["line"] = 7
    table = eyetools.features(study, add="none")
    assert (table["line"] == 7).all()
    assert table["line_eyetools"].tolist()[:2] == [1, 2]


def test_a_table_read_again_still_says_that_it_is_simulated_and_how_it_was_cleaned(study, tmp_path):
    corpus = replace(eyetools.read_corpus(study), record={"simulated": True})
    table = eyetools.features(corpus, "reader-word", "none", drop_short=100)
    write_table(table, tmp_path / "words.csv", table.attrs["eyetools"])
    for source in (table, tmp_path / "words.csv"):
        record = Record.from_dict(eyetools.features(source, add="length").attrs["eyetools"])
        assert record.simulated
        assert [(step.step, step.fixations_removed) for step in record.steps] == [("drop_short", 1)]


def test_a_numpy_value_that_is_the_default_gets_no_note():
    def notes(bos):
        return eyetools.features(["Owls hunt."], add="length", bos=bos).attrs["eyetools"]["notes"]

    assert notes(np.True_) == []
    assert "has no effect" in notes(np.False_)[0]
