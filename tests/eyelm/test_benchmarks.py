import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import EyeLM, InputError
from eyetools.corpus import Text
from eyetools.eyelm.benchmarks import BENCHMARKS, benchmarked, cloze_of, compare, layout, steps_of, table_lines
from eyetools.eyelm.benchmarks.estimate import difference_error, mean, slope
from eyetools.eyelm.data import Dataset, Scanpath

WORDS = ("Grey", "owls", "of", "Norway", "often", "hunt,", "and", "seldom", "catch", "mice.")
LINES = (1, 1, 1, 1, 1, 2, 2, 2, 2, 2)
# What the made-up readers do, in each benchmark's unit.
TRUTH = {
    "gaze_length": 8,
    "gaze_frequency": -12,
    "gaze_predictability": -3,
    "skip_length": -4,
    "skip_frequency": 3,
    "skip_predictability": 1,
    "spillover": -6,
    "launch_site": -0.25,
    "refixation": 20,
    "iovp": 25,
    "wrap_up": 40,
}


def path(words, durations=200, landings=1, reader="r", text="t"):
    columns = (np.broadcast_to(x, len(words)).astype(float) for x in (durations, landings))
    return Scanpath(reader, text, np.array(words), *columns)


def made_up_words(random, n_texts=30, size=40):
    """Texts whose words' length, frequency and surprisal are correlated, as in a language."""
    lengths = random.integers(4, 9, (n_texts, size))
    commas = random.random(lengths.shape) < 0.1
    texts = {
        str(key): Text(tuple("x" * length + "," * comma for length, comma in zip(*text, strict=True)))
        for key, text in enumerate(zip(lengths, commas.tolist(), strict=True))
    }
    words = layout(texts)
    words["frequency"] = 7 - 0.4 * words["length"] + random.uniform(-1.5, 1.5, len(words))
    words["surprisal"] = 14 - 1.5 * words["frequency"] + random.uniform(-4, 4, len(words))
    return words


def effects(paths, words):
    """The humans' side of `compare`, by benchmark."""
    steps = steps_of(paths, words)
    sizes = compare(steps, {"the same": steps}, words).set_index("benchmark")
    return sizes.rename(columns={"human": "value", "human_std_error": "std_error"})


def made_up_readers(words, size, random, n_readers=30):
    """Trials with the effects in `size`, and no others. Slow readers skip less, which must not look like an effect."""
    size = dict.fromkeys(TRUTH, 0) | size
    paths = []
    for reader in range(n_readers):
        slowness = random.normal()
        for key, text in words.groupby("text_id"):
            fixations = made_up_trial(list(text.itertuples()), size, slowness, random)
            paths.append(path(*zip(*fixations, strict=True), reader=str(reader), text=key))
    return paths


def made_up_trial(text, size, slowness, random):
    def lexical(word, measure):
        centred = {"length": word.length - 6, "frequency": word.frequency - 4.6, "predictability": 7 - word.surprisal}
        return sum(size[f"{measure}_{name}"] * value for name, value in centred.items())

    fixations, last, position = [(0, 200, 2.5)], 0, 2
    for number, word in enumerate(text[1:], 1):
        if last == number - 1 and 100 * random.random() < 30 - 3 * slowness + lexical(word, "skip"):
            continue
        centre = (word.length + 1) / 2
        letter = random.integers(word.length + 1)
        if size["launch_site"]:
            aim = centre + size["launch_site"] * (min(word.start - position, 7) - 4)
            letter = math.floor(aim + random.uniform(0, 1))
        gaze = 300 + 40 * slowness + lexical(word, "gaze") + random.normal(0, 20)
        gaze += size["wrap_up"] * word.ends_clause + size["iovp"] * (abs(letter - centre) <= 1)
        if last == number - 1:
            gaze += size["spillover"] * (text[last].frequency - 4.6)
        letters = [letter]
        if size["refixation"] and 100 * random.random() < 10 + size["refixation"] * (letter <= 1):
            letters.append(word.length)
        fixations += [(number, gaze / len(letters), each + random.random()) for each in letters]
        last, position = number, word.start + letters[-1]
    return fixations


@pytest.fixture(scope="module")
def words():
    return made_up_words(np.random.default_rng(0))


@pytest.fixture(scope="module")
def readers(words):
    return made_up_readers(words, {"gaze_length": 8, "skip_length": -4}, np.random.default_rng(1), n_readers=8)


def test_the_steps_of_a_case_worked_on_paper():
    words = layout({"t": Text(WORDS, lines=LINES)}).assign(frequency=np.arange(10.0))
    # Grey, owls twice, Norway, back to of, often (ends its line), a return sweep to and, seldom, mice.
    trial = path([0, 1, 1, 3, 2, 4, 6, 7, 9], np.arange(1, 10) * 100, [1.5, 0.2, 3.9, 2, 1, 1, 1.1, 4.5, 1])
    gazes, skips = steps_of([trial], words)
    columns = ["word", "gaze", "first_fixation", "refixated", "letter", "launch", "previous_frequency"]
    # The r of Grey is 3 letters before the space, the l of owls 5 before that of Norway, and the a of and 3.
    expected = [[1, 500, 200, 100, 0, 3, 0], [3, 400, 400, 0, 2, 5, np.nan], [7, 800, 800, 0, 4, 3, 6]]
    np.testing.assert_array_equal(gazes[columns], expected)
    assert dict(zip(skips["word"], skips["skipped"], strict=True)) == {1: 0, 2: 100, 7: 0, 8: 100}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=12), min_size=1, max_size=3))
def test_the_steps_equal_a_slow_version(trials):
    inner = {1, 2, 3, 6, 7, 8}
    slow_gazes, slow_skips = [], []
    for trial in trials:
        for now in range(1, len(trial)):
            launch, target = trial[now - 1], trial[now]
            if target <= max(trial[:now]) or LINES[target] != LINES[launch]:
                continue
            if launch == max(trial[:now]) and launch + 1 in inner:
                slow_skips.append([launch + 1, 100 * (target > launch + 1)])
            end = now
            while end < len(trial) and trial[end] == target:
                end += 1
            if target in inner and end < len(trial):
                slow_gazes.append([target, sum(2**each for each in range(now, end))])
    paths = [path(trial, 2 ** np.arange(len(trial))) for trial in trials]
    gazes, skips = steps_of(paths, layout({"t": Text(WORDS, lines=LINES)}))
    assert gazes[["word", "gaze"]].to_numpy().tolist() == slow_gazes
    assert skips[["word", "skipped"]].to_numpy().tolist() == slow_skips


def test_gazes_and_skips_are_those_of_the_reading_measures(corpora):
    corpus = eyetools.read_corpus(corpora / "drift-italian")
    # EyeLM's scanpaths pass over fixations off the text, at which the reading measures end a gaze.
    corpus = replace(corpus, fixations=corpus.fixations.dropna(subset="word_index"))
    data = Dataset.of(corpus)
    words = layout(data.texts, "it")
    measures = eyetools.features(corpus, "reader-word", "none").set_index(["reader_id", "text_id", "word_index"])
    word_index = words.groupby("text_id").cumcount() + 1

    def measured(rows):
        trials = [data.paths[trial] for trial in rows["trial"]]
        keys = [(t.reader_id, t.text_id, index) for t, index in zip(trials, word_index[rows["word"]], strict=True)]
        return measures.loc[keys]

    gazes, skips = steps_of(data.paths, words)
    assert len(gazes) > 3000
    assert gazes["gaze"].tolist() == measured(gazes)["gaze"].tolist()
    assert gazes["letter"].tolist() == np.floor(measured(gazes)["first_landing"]).tolist()
    assert (skips["skipped"] > 0).tolist() == measured(skips)["skipped"].tolist()


def test_a_leap_over_unknown_lines_is_no_skip():
    gazes, skips = steps_of([path([0, 1, 12, 13, 14])], layout({"t": Text(("owl",) * 20)}))
    assert (gazes["word"].tolist(), skips["word"].tolist()) == ([1, 13], [1, 13, 14])


def test_an_abbreviation_ends_no_clause_and_a_comma_in_quotes_does():
    sentences = 'Dr. Owl paid 1,000 for "mice," we hear. Then he left.'
    words = layout({"t": Text(tuple(sentences.split()))})
    assert np.flatnonzero(words["ends_clause"]).tolist() == [5, 7, 10]


def crossed_rows(random, n_readers=12, n_items=15, size=5):
    """Rows in which both the readers and the items have slopes of their own, about a true slope of 2."""
    reader, item = (codes.ravel().repeat(size) for codes in np.indices((n_readers, n_items)))
    rows = pd.DataFrame({"reader": reader, "item": item, "trial": reader * n_items + item})
    rows["weight"] = random.uniform(0.5, 2, n_items)[item]
    rows["length"] = random.integers(2, 6, len(rows))
    rows["z"] = random.normal(size=len(rows))
    rows["x"] = rows["z"] + rows["length"] ** 2 / 5 + random.normal(size=len(rows))
    slopes = 2 + random.normal(0, 0.5, n_readers)[reader] + random.normal(0, 0.5, n_items)[item]
    return rows.assign(y=slopes * (rows["x"] - 2.7) + rows["z"] + reader + random.normal(size=len(rows)))


def test_a_slope_and_its_error_equal_the_textbook_sandwich():
    rows = crossed_rows(np.random.default_rng(0))
    dummies = [pd.get_dummies(rows["reader"]), pd.get_dummies(rows["length"], drop_first=True)]
    design, weights = np.column_stack([rows[["x", "z"]], *dummies]).astype(float), rows["weight"].to_numpy()
    bread = np.linalg.inv(design.T @ (weights[:, None] * design))
    coefficients = bread @ design.T @ (weights * rows["y"])
    scores = pd.DataFrame(design * (weights * (rows["y"].to_numpy() - design @ coefficients))[:, None])

    def variance(cluster):
        sums = scores.groupby(rows[cluster]).sum().to_numpy()
        return (bread @ sums.T @ sums @ bread)[0, 0] * len(sums) / (len(sums) - 1)

    found = slope(rows, "y", "x", ["z"], ["length"])
    assert found.value == pytest.approx(coefficients[0])
    assert found.std_error**2 == pytest.approx(variance("reader") + variance("item") - variance("trial"))


def test_the_errors_are_the_spread_over_new_readers_and_items():
    random = np.random.default_rng(1)
    found = [slope(crossed_rows(random), "y", "x", ["z"], ["length"]) for _ in range(200)]
    values, errors = np.array([(each.value, each.std_error) for each in found]).T
    assert values.mean() == pytest.approx(2, abs=0.05)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=0.15)


def test_what_two_groups_share_of_the_items_is_no_error_of_their_difference():
    random = np.random.default_rng(2)
    rows = crossed_rows(random)
    differences, errors = [], []
    for _ in range(200):
        of_items = random.normal(0, 5, 15)[rows["item"]]
        first, second = (mean(rows, of_items + random.normal(size=12)[rows["reader"]]) for _ in range(2))
        differences.append(first.value - second.value)
        errors.append(difference_error(first, second))
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(np.std(differences), rel=0.15)


@pytest.mark.parametrize(
    "present",
    [
        ["gaze_length", "gaze_predictability", "skip_frequency", "spillover"],
        ["gaze_frequency", "skip_length", "skip_predictability", "launch_site", "wrap_up"],
        ["iovp"],
        ["refixation"],
    ],
    ids=lambda present: present[0],
)
def test_known_effects_are_found_and_no_others(words, present):
    size = {name: TRUTH[name] for name in present}
    found = effects(made_up_readers(words, size, np.random.default_rng(3)), words)
    # Some effects bring others: splitting a gaze shortens its first fixation, and short words have more centre.
    entailed = {"refixation": ["iovp"], "iovp": ["gaze_length"]}.get(present[0], [])
    for name, row in found.drop(entailed).iterrows():
        assert row["value"] == pytest.approx(size.get(name, 0), abs=3.5 * row["std_error"] + 1e-9), name
        assert row["std_error"] < abs(TRUTH[name]) / 5, name


def test_whole_letters_give_the_same_as_exact_landings(words, readers):
    whole = [replace(trial, landings=np.floor(trial.landings)) for trial in readers]
    pd.testing.assert_frame_equal(effects(whole, words), effects(readers, words))


def test_simulated_trials_weigh_the_texts_as_the_humans_do(words, readers):
    times_read = {str(key): key % 3 for key in range(30)}
    humans = [trial for trial in readers for _ in range(times_read[trial.text_id])]
    result = benchmarked(humans, {"model": readers}, words)
    assert result.sizes["simulated"].tolist() == pytest.approx(result.sizes["human"].tolist())
    assert effects(readers, words)["value"]["gaze_length"] != pytest.approx(result.sizes["human"][0])
    curve = result.curves.query("curve == 'skip_length'").pivot(index="x", columns="model", values="value")
    assert curve["model"].tolist() == pytest.approx(curve["human"].tolist())


def test_sign_and_size_are_counted(words, readers):
    factors = {"weak": 0.65, "near": 0.68, "strong": 1.34, "opposite": -1}
    simulated = {
        name: [replace(trial, durations=1000 + factor * trial.durations) for trial in readers]
        for name, factor in factors.items()
    }
    sizes = benchmarked(readers, simulated, words).sizes
    length = sizes.query("benchmark == 'gaze_length'")
    assert length["ratio"].tolist() == pytest.approx(list(factors.values()))
    assert length["same_sign"].tolist() == [True, True, True, False]
    assert length["within_a_third"].tolist() == [False, True, False, False]
    doubted = {line.split("  ")[0] for line in table_lines(sizes) if line.endswith("?")}
    assert "Wrap-up" in doubted and "Gaze: length" not in doubted


def test_the_curves_are_plain_means(words, readers):
    curves = benchmarked(readers, {"model": readers}, words).curves.query("model == 'human'")
    length = curves.query("curve == 'gaze_length'")
    assert np.polyfit(length["x"], length["value"], 1)[0] == pytest.approx(8, abs=1)
    assert curves.query("curve == 'landing'").groupby("series")["value"].sum().tolist() == pytest.approx([100, 100])
    assert set(curves["curve"]) == {*BENCHMARKS, "landing"}


def test_what_the_data_cannot_give_is_left_out_with_the_reason(words, readers):
    def reasons(paths, words):
        return effects(paths, words)["left_out"].dropna().to_dict()

    assert reasons(readers, words) == {}
    no_landings = [replace(trial, landings=trial.landings * np.nan) for trial in readers]
    expected = dict.fromkeys(["launch_site", "refixation", "iovp"], "there are no landing positions")
    assert reasons(no_landings, words) == expected
    untimed = [replace(trial, durations=trial.durations * np.nan) for trial in readers]
    assert set(reasons(untimed, words).values()) == {"there are no durations"}
    assert set(reasons(readers, words.drop(columns="surprisal"))) == {"gaze_predictability", "skip_predictability"}
    assert set(reasons(readers, words.drop(columns="frequency"))) == {"gaze_frequency", "skip_frequency", "spillover"}
    assert "fewer than 10 words" in reasons(readers, words.assign(ends_clause=words.index == 5))["wrap_up"]
    assert "does not vary" in reasons(readers, words.assign(frequency=words["length"] ** 2.0))["gaze_frequency"]
    assert set(reasons([path([3], text="0")], words).values()) == {"there are fewer than 100 cases"}

    result = benchmarked(readers, {"model": no_landings}, words)
    assert "in the simulation, there are no landing positions: launch_site" in table_lines(result.sizes)[-1]


def test_cloze_of_a_few_words_changes_only_the_benchmarks_of_predictability(words):
    readers = made_up_readers(words, {"gaze_predictability": -3}, np.random.default_rng(4), n_readers=8)
    cloze = (1 - words["surprisal"] / 20).where(words.index % 5 == 0)
    with_cloze, without = effects(readers, words.assign(cloze=cloze)), effects(readers, words)
    assert with_cloze["value"]["gaze_predictability"] == pytest.approx(-60, abs=12)
    assert with_cloze["unit"]["gaze_predictability"] == "ms, cloze 0 to 1"
    others = ~without.index.str.endswith("predictability")
    pd.testing.assert_frame_equal(with_cloze[others], without[others])


def test_cloze_finds_its_words_in_any_order_of_rows(study, capsys):
    corpus = eyetools.read_corpus(study)
    cloze = corpus.words["word_index"] / 10 + pd.factorize(corpus.words["text_id"])[0] / 100
    corpus = replace(corpus, words=corpus.words.assign(Cloze=cloze)[::-1])
    found = cloze_of(corpus, Dataset.of(corpus).prefixed("lab"))
    for text_id, values in cloze.groupby(corpus.words["text_id"]):
        assert found[f"lab/{text_id}"].tolist() == values.tolist()
    for unusable in (100 * cloze, "high"):
        assert cloze_of(replace(corpus, words=corpus.words.assign(Cloze=unusable)), Dataset.of(corpus)) is None
        assert "proportions from 0 to 1" in capsys.readouterr().err


@pytest.fixture(scope="module")
def tiny_model(rule_readers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "tiny"
    EyeLM.train(rule_readers(), folder, lm=None, max_steps=2)
    return folder


def test_the_command_prints_and_saves_the_benchmarks(cli, rule_readers, tiny_model, tmp_path):
    corpus = rule_readers(skips=[0.8] * 4, seed=1)
    cloze = np.random.default_rng(0).random(len(corpus.words))
    replace(corpus, words=corpus.words.assign(cloze=cloze)).save(tmp_path / "study")
    command = ["eyelm", "evaluate", tmp_path / "study", "--eyelm", tiny_model, "--samples", 3, "--folds", 2]
    printed = json.loads(cli(*command, "--json", "-o", tmp_path / "out").stdout)
    saved = pd.read_csv(tmp_path / "out" / "benchmarks.csv").set_index("benchmark")
    assert [row["benchmark"] for row in printed["benchmarks"]] == saved.index.tolist() == list(BENCHMARKS)
    length = saved.loc["gaze_length"]
    assert abs(length["human"] - 15) < 3 * length["human_std_error"] < 7  # the readers' rule has 15 ms a letter
    assert saved["simulated_std_error"]["gaze_predictability"] > 0
    assert "ms, cloze 0 to 1" in (tmp_path / "out" / "evaluation.txt").read_text()
    assert (tmp_path / "out" / "benchmarks.png").read_bytes().startswith(b"\x89PNG")
    errors = pd.DataFrame(printed["measures"]).query("measure == 'skip_rate'")["monte_carlo_error"]
    assert (errors > 0).tolist() == [True, False]

    (tmp_path / "out" / "benchmarks.csv").write_text("my notes")
    assert "would be lost" in cli(*command, "-o", tmp_path / "out").stderr


def test_each_corpus_has_its_own_benchmarks_and_figure(rule_readers, tiny_model, tmp_path):
    for name, factor in (("quick", 1), ("slow", 2)):
        corpus = rule_readers(skips=[0.8] * 2, seed=factor)
        fixations = corpus.fixations.assign(duration=factor * corpus.fixations["duration"])
        replace(corpus, fixations=fixations).save(tmp_path / name)
    result = EyeLM.evaluate([tmp_path / "quick", tmp_path / "slow"], eyelm=tiny_model, samples=1, folds=2)
    length = result.benchmarks.query("benchmark == 'gaze_length'").set_index("corpus")["human"]
    assert length.to_dict() == pytest.approx({"quick": 15, "slow": 30}, rel=0.2)
    panels = result.plot(corpus="slow").axes
    assert panels[0].lines[0].get_ydata().min() > 280
    assert "no column cloze" in " ".join(panels[2].texts[0].get_text().split())
    with pytest.raises(InputError, match="no results for a corpus called slo"):
        result.plot(corpus="slo")
