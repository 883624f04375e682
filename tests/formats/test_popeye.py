"""popEye's reports. The tests write them by popEye's own definitions, from scanpaths that they know."""

import math
import random
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

import eyetools
from eyetools import InputError, read_corpus
from eyetools.messages import collect_notes

CASE = Path(__file__).parents[1] / "cases" / "files" / "popeye-fixations.csv"
SHARED = ["first_fixation", "single_fixation", "gaze", "right_bounded", "go_past", "total_time", "n_fixations"]
SHARED += ["skipped", "regression_in", "regression_out", "refixated"]
OWLS = ["Grey", "old", "owls", "often", "hunt", "very", "small", "mice."]


def keys(reader, place, item, cond):
    return {"subid": reader, "trialid": place, "trialnum": place + 2, "itemid": item, "cond": cond}


def fixation_rows(trial, words, path, durations=None, areas=None, target=None):
    """A place of None is off the text."""
    areas = areas or range(1, len(words) + 1)
    for number, place in enumerate(path, 1):
        duration = durations[number - 1] if durations else 200 + number
        row = trial | {"fixid": number, "dur": duration, "type": "in" if place else "out", "blink": 0}
        if place:
            row |= {"wordnum": place, "word": words[place - 1], "ianum": areas[place - 1], "word.land": 1}
            row |= {"trial": " ".join([*words, *["NA"] * 5][:5]), "trial.nwords": len(words), "word.run": 1}
        if place and target:
            row["target"] = {-1: "n-1", 0: "n", 1: "n+1"}.get(areas[place - 1] - target)
        yield row


def word_rows(trial, words, path, durations):
    """popEye begins a new run at each regression that follows no other, and gives late words a first run too."""
    back = [False, *(after < before for before, after in pairwise(path))]
    runs = [sum(back[n] and not back[n - 1] for n in range(1, at + 1)) for at in range(len(path))]
    for place, word in enumerate(words, 1):
        on = [at for at, fixated in enumerate(path) if fixated == place]
        row = trial | {"wordnum": place, "word": word, "skip": int(not on), "firstrun.skip": 1}
        if on:
            first = [at for at in on if runs[at] == runs[on[0]]]
            passed = next((at for at, fixated in enumerate(path) if fixated > place), len(path))
            row |= {"nfix": len(on), "dur": sum(durations[at] for at in on), "firstfix.dur": durations[on[0]]}
            row |= {"reg.in": int(any(back[at] for at in on)), "firstrun.skip": int(passed < on[0])}
            row |= {"firstrun.nfix": len(first), "firstrun.dur": sum(durations[at] for at in first)}
            row |= {"firstrun.reg.out": int(any([*back, False][at + 1] for at in first))}
            row |= {"firstrun.gopast": sum(durations[on[0] : passed])}
            row |= {"firstrun.gopast.sel": sum(durations[at] for at in on if at < passed)}
        yield row


def as_lists(table, names):
    return table[names].astype(object).where(table[names].notna(), None).to_numpy().tolist()


def measures(source, **options):
    return eyetools.features(source, per="reader-word", **{"add": "none"} | options)


def test_a_text_is_its_item_in_its_condition_and_trialid_is_the_order():
    corpus, table = read_corpus(CASE), measures(CASE)
    assert (corpus.record["format"], list(corpus.texts())) == ("popeye", ["1_a", "2_a", "1_b"])
    assert as_lists(table[table["reader_id"] == "s2"], ["trial_order", "word", "total_time"]) == [
        *(
            [1, word, time]
            for word, time in zip(["The", "miller", "weighed", "grain."], [300, 310, None, 330], strict=True)
        ),
        *([2, word, 340 + 10 * at] for at, word in enumerate(["The", "tailor", "darned", "old", "coats."])),
    ]


def test_meco_still_goes_by_trialid():
    rows = pd.read_csv(CASE).query("subid == 's1'").assign(uniform_id="du_1", itemid=9)
    corpus = read_corpus(rows)
    assert (corpus.record["format"], list(corpus.texts())) == ("meco", ["1", "2"])


def random_study():
    """Each trial's keys, words, path and durations. Many trials in one study are read far sooner than many studies."""
    draw = random.Random(0)
    items = ["01", *map(str, range(2, 13))]
    texts = {}
    for item in items:
        for cond in "ab":
            texts[item, cond] = draw.choices(["owls", "NA", "hunt,", "well-", "1", "café"], k=draw.randint(1, 7))
    trials = []
    for reader in range(5):
        for place, item in enumerate(draw.sample(items, len(items)), 1):
            cond = "ab"[(reader + int(item)) % 2]
            path = [draw.randint(1, len(texts[item, cond])) for _ in range(draw.randint(1, 9))]
            durations = [draw.randint(80, 500) for _ in path]
            trials.append((keys(f"s{reader}", place, item, cond), texts[item, cond], path, durations))
    return trials


def test_a_random_experiment_gives_the_same_measures_from_either_report(tmp_path):
    folder, trials = tmp_path, random_study()
    for name, rows in (("fix", fixation_rows), ("word", word_rows)):
        pd.DataFrame([row for trial in trials for row in rows(*trial)]).to_csv(folder / f"{name}.csv", na_rep="NA")
    both, alone, reported = (measures(source) for source in (folder, folder / "fix.csv", folder / "word.csv"))
    truth = [
        [trial["subid"], f"{trial['itemid']}_{trial['cond']}", place, word, path.count(place)]
        for trial, words, path, _ in trials
        for place, word in enumerate(words, 1)
    ]
    names = ["reader_id", "text_id", "word_index", "word", "n_fixations"]
    assert as_lists(both, names) == as_lists(reported, names) == truth
    shared = [name for name in SHARED if name in reported]
    assert as_lists(reported, shared) == as_lists(both, shared) == as_lists(alone, shared)
    assert (alone["word"] == "(missing)").any()
    assert ((alone["word"] == both["word"]) | ((alone["word"] == "(missing)") & (alone["n_fixations"] == 0))).all()


def test_eyelm_scores_only_the_texts_that_are_whole():
    whole = fixation_rows(keys("s1", 2, 5, 1), OWLS[:3], [1, 2, 3])
    rows = pd.DataFrame([*fixation_rows(keys("s1", 1, 4, 1), OWLS, [2, 4, 7]), *whole])
    scored = eyetools.features(rows, add="eyelm").groupby("text_id")["eyelm_entropy"].count()
    assert scored["4"] == 0 < scored["5"]


def test_words_that_nobody_fixated_keep_their_places(tmp_path):
    rows = pd.DataFrame(fixation_rows(keys("s1", 1, 4, 1), OWLS, [2, None, 4, 7]))
    with collect_notes() as notes:
        table = measures(rows, add="length", lags=1)
    assert table["word"].tolist() == [*OWLS[:5], "(missing)", "small", "(missing)"]
    assert as_lists(table, ["total_time", "length", "length_lag1"])[5:] == [
        [None, None, 4],
        [204, 5, None],
        [None] * 2 + [5],
    ]
    assert table["launch_site"].isna().all()
    assert any("such as word 6 of text 4" in note for note in notes)
    read_corpus(rows).save(tmp_path / "study")
    assert measures(tmp_path / "study", add="length")["length"].isna().tolist() == table["length"].isna().tolist()


@pytest.mark.parametrize("kind", ["report", "list", "areas", "texts"])
def test_the_words_can_come_from_any_table_that_has_them(kind):
    trial = keys("s1", 1, 4, 1)
    report = pd.DataFrame(word_rows(trial, OWLS, [1], [200]))
    words = {
        "report": report,
        "list": report[["itemid", "cond", "wordnum", "word"]],
        "areas": report.rename(columns={"wordnum": "ianum", "word": "ia"}),
        "texts": ["Rain fell.", " ".join(OWLS)],
    }
    table = measures(pd.DataFrame(fixation_rows(trial, OWLS, [2, 7])), words=words[kind])
    assert table["word"].tolist() == OWLS
    assert as_lists(table.dropna(subset="gaze"), ["text_id", "word", "gaze"]) == [
        ["4", "old", 201],
        ["4", "small", 202],
    ]


def test_a_fixation_of_the_type_out_is_on_no_word():
    rows = pd.read_csv(CASE)
    rows.loc[1, "type"] = "out"
    assert measures(rows)["n_fixations"].tolist()[:3] == [1, 0, 1]


def test_areas_of_several_words_are_regions_and_the_target_has_a_span():
    areas = [1, 1, 1, 2, 3, 3, 3, 4]
    rows = pd.DataFrame(fixation_rows(keys("s1", 1, 4, 1), OWLS, [2, 3, 5, 7, 8], areas=areas, target=3))
    table = eyetools.features(rows, per="reader-region", add="none")
    assert as_lists(table, ["region", "gaze"]) == [[1, 403], [2, None], [3, 407], [4, 205]]
    table = eyetools.features(rows, per="reader-region", add="none", regions={"target": "target_start:target_end"})
    assert as_lists(table, ["n_words", "gaze"]) == [[3, 407]]


def test_a_report_of_areas_alone_has_no_features_for_a_cut_label():
    labels = ["The owl", "that the farmer had seen"[:20], "left."]
    rows = pd.DataFrame(word_rows(keys("s1", 1, 4, 1), labels, [1, 2, 3], [200, 210, 220]))
    rows = rows.rename(columns={"wordnum": "ianum", "word": "ia"}).assign(target=["n-1", "n", "n+1"])
    table = measures(rows, add="length")
    assert as_lists(table, ["gaze", "length", "target_area"]) == [[200, 7, 2], [210, None, 2], [220, 4, 2]]


def test_an_item_that_was_read_twice_is_two_trials():
    rows = [row for place in (1, 2) for row in fixation_rows(keys("s1", place, 4, 1), OWLS[:2], [1, 2])]
    assert measures(pd.DataFrame(rows))["trial_id"].tolist() == ["1", "1", "2", "2"]


def test_two_sentences_under_one_item_and_condition_are_refused():
    rows = pd.read_csv(CASE).rename(columns={"cond": "verb"})
    with pytest.raises(InputError, match="row 15: word 3 of text 1 is 'darned', but 'mended' in an earlier row"):
        read_corpus(rows)
    assert list(read_corpus(rows, columns={"text_id": "itemid+verb"}).texts()) == ["1_a", "2_a", "1_b"]
    with pytest.raises(InputError, match="has no column itemid"):
        read_corpus(rows.drop(columns="itemid"))


def test_a_report_of_words_is_converted_and_opens_as_it_was(tmp_path):
    rows = [row for reader in "ab" for row in word_rows(keys(reader, 1, 4, 1), OWLS, [1, 3, 2], [200, 210, 220])]
    read_corpus(pd.DataFrame(rows)).save(tmp_path)
    assert as_lists(measures(tmp_path), ["skipped", "gaze", "go_past", "total_time"])[:4] == [
        [False, 200, 200, 200],
        [True, None, None, 220],
        [False, 210, 430, 210],
        [True, None, None, None],
    ]


@pytest.mark.needs_r
@pytest.mark.parametrize("report", [fixation_rows, word_rows])
def test_an_experiment_finds_its_planted_effect(tmp_path, report):
    """Word 3 takes 20% longer in the condition `rare`. The items come in a new order for each reader."""
    draw, rows = random.Random(2), []
    for reader in range(16):
        speed = draw.gauss(0, 0.15)
        for place, item in enumerate(draw.sample(range(1, 13), 12), 1):
            cond = ["common", "rare"][(reader + item) % 2]
            words = ["The", f"owl{item}", {"common": "ate", "rare": "gulped"}[cond], "a", "mouse."]
            slowing = [0, 0, math.log(1.2) if cond == "rare" else 0, 0]
            durations = [round(220 * math.exp(speed + item / 100 + more + draw.gauss(0, 0.1))) for more in slowing]
            rows += report(keys(f"s{reader}", place, item, cond), words, [1, 2, 3, 5], durations)
    pd.DataFrame(rows).to_csv(tmp_path / "report.csv", index=False)
    options = {"measures": "gaze", "regions": {"target": "3"}, "random": "intercepts", "cores": 1}
    results = eyetools.experiment(tmp_path / "report.csv", "cond", output=tmp_path / "out", **options)
    assert results.tables["effects"]["estimate"][1] == pytest.approx(math.log(1.2), abs=0.03)
    assert "(1 | itemid)" in results.tables["models"]["formula"][0]


def owl_reports():
    """The reports of two readers who fixate every word of one text."""
    path = list(range(1, len(OWLS) + 1))
    trials = [(keys(reader, 1, 1, "a"), OWLS, path, [200] * len(OWLS)) for reader in ("s1", "s2")]
    return [pd.DataFrame([row for trial in trials for row in rows(*trial)]) for rows in (fixation_rows, word_rows)]


def test_a_labs_columns_in_the_report_of_words_go_along_with_the_fixations():
    fixations, words = owl_reports()
    words = words.assign(cloze=words["wordnum"] / 10, age=words["subid"].map({"s1": 20, "s2": 30}), own=range(16))
    with collect_notes() as notes:
        table = measures(fixations, words=words)
    assert as_lists(table, ["cloze", "age"]) == [[place / 10, age] for age in (20, 30) for place in range(1, 9)]
    assert any("left out own, whose values differ" in note for note in notes)
    assert not {"firstrun.dur", "nfix"} & set(table)


@pytest.mark.parametrize(("places", "last"), [([2], [False]), ([3, 4], [False, False]), ([7, 8], [False, True])])
def test_a_report_that_was_cut_to_the_target_does_not_end_the_text_there(places, last):
    _, words = owl_reports()
    assert measures(words[words["wordnum"].isin(places)])["is_last_word"].tolist() == last * 2
