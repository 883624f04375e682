"""The studies in analyses/papers, from their labs' own files. The expected values are the published ones."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

import eyetools
from eyetools.config import read_config

pytestmark = pytest.mark.needs_r
PAPERS = Path(__file__).parents[2] / "analyses" / "papers"
GAZE_T = {"PB": 10.73, "Orth_PB": 6.48, "deg": -8.14, "PB:deg": 4.36, "Orth_PB:deg": 2.10}


@pytest.fixture
def repeat(corpora, monkeypatch):
    """A study's tables. `changes` leave out what is slow, and None takes an option away."""

    def run(name, **changes):
        monkeypatch.chdir(corpora / "papers" / name.removesuffix("-pooled"))
        options = read_config(PAPERS / f"{name}.toml", eyetools.experiment) | changes
        return eyetools.experiment(
            cores=1, **{key: value for key, value in options.items() if value is not None}
        ).tables

    return run


def rows_of(table, **values):
    for name, value in values.items():
        table = table[table[name] == value]
    return table.set_index("term")


@pytest.mark.parametrize("file", sorted(PAPERS.glob("*.toml")), ids=lambda file: file.stem)
def test_each_study_is_a_valid_plan(file):
    plan = tomllib.loads(eyetools.experiment(config=file, plan=True))
    assert plan["source"] == tomllib.loads(file.read_text(encoding="utf-8"))["source"]


def test_preview_from_the_raw_fixations(repeat):
    effects = rows_of(repeat("preview-2b")["effects"], measure="gaze")
    assert effects["statistic"][1:].to_dict() == pytest.approx(GAZE_T, abs=0.3)


def test_preview_from_the_authors_table(corpora):
    results = eyetools.experiment(
        corpora / "papers" / "preview-2b" / "data" / "target.csv",
        "prev,deg",
        measures="GD",
        hypothesis=["PB=prev.mask - prev.valid", "Orth_PB=prev.mask - prev.orth"],
        contrast="deg=sum",
        random="(1 + deg | sub) + (1 | item)",
        simplify=False,
        cores=1,
    )
    assert rows_of(results.tables["effects"])["statistic"][1:].to_dict() == pytest.approx(GAZE_T, abs=0.01)


def test_indirect_requests(repeat):
    # lme4's own search takes a minute. In one model it stops short of the optimum, so that one is not compared.
    tables = repeat("indirect-requests", optimizer=None)
    published = {
        ("FPs", "statement"): (1654, [1075.7, 71.3, 11.0, 82.3], [64.9, 36.7, 77.9]),
        ("FPs", "response"): (1659, [1450.9, -65.3, 4.1, 36.2], [34.0, 27.9, 56.4]),
        ("RPs", "statement"): (1654, [1583.1, 30.8, -33.5, 131.0], [102.9, 49.3, 81.8]),
        ("TTs", "statement"): (1668, [1568.8, 36.2, -69.0, 168.7], [86.0, 39.9, 80.4]),
    }
    for (measure, region), (n_obs, estimates, errors) in published.items():
        effects = rows_of(tables["effects"], measure=measure, region=region)
        assert effects["n_obs"].iloc[0] == n_obs
        assert effects["estimate"].tolist() == pytest.approx(estimates, abs=0.1)
        assert effects["std_error"][1:].tolist() == pytest.approx(errors, abs=0.1)
    simple = rows_of(tables["simple_effects"], measure="TTs", region="statement", by="Meaning").set_index("at")
    assert simple["estimate"].to_dict() == pytest.approx({"Indirect": -153.4, "Direct": 15.3}, abs=0.1)
    assert simple["std_error"].to_dict() == pytest.approx({"Indirect": 50.6, "Direct": 62.0}, abs=0.1)


def test_accessibility(repeat):
    fewer = {"measures": "total_time,right_bounded", "limits": None, "reason": None, "labels": None}
    effects = repeat("accessibility", where=["item <= 39 & item != 7", "region %in% 6:7"], **fewer)["effects"]
    published = {
        ("total_time", "6"): (1975, [-0.071, -0.020, 0.005]),
        ("total_time", "7"): (2122, [-0.054, 0.005, 0.012]),
        ("right_bounded", "6"): (1664, [-0.028, -0.002, 0.000]),
        ("right_bounded", "7"): (2084, [-0.037, -0.007, 0.023]),
    }
    for (measure, region), (n_obs, estimates) in published.items():
        found = rows_of(effects, measure=measure, region=region)
        assert found["n_obs"].iloc[0] == n_obs
        assert found["estimate"][1:].tolist() == pytest.approx(estimates, abs=0.003)


def test_the_pooled_bayes_factors(repeat):
    found = repeat("accessibility-pooled")["bayes_factors"].set_index(["measure", "region", "prior_mean", "prior_sd"])
    runs = pd.read_csv("bayes_factor.csv")
    runs["region"] = runs["region"].astype(str) + " " + runs["subj_cond"]
    published = runs.groupby(["dv_name", "region", "mu", "sigma"])["bf_10"].mean()
    assert len(found) == 40
    assert found["bf10"].to_dict() == pytest.approx(published.to_dict(), rel=0.25)


def test_phonology(repeat):
    points = repeat("phonology-survival", measures="ffd", labels=None)["divergence"]
    [point] = points.query("level == 'Homophone' and against == 'Ortho_control' and method == 'individual'")["point"]
    assert point == pytest.approx(173, abs=3)


def test_da1(repeat):
    found = repeat("da1")["observations"]
    first = found[found["item"].astype(int) == 273]
    assert first["gaze"].fillna(0).tolist() == [237, 210, 0, 61, 476]
    assert first["go_past"].fillna(0).tolist() == [237, 210, 0, 61, 920]
    assert first["total_time"].fillna(0).tolist() == [237, 424, 0, 61, 706]
