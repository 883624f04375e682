"""Whole analyses give the tables and the methods that are pinned in the folders here.

Other tests show that the numbers are right. These show that a change of the code changed nothing else. After a change
that is meant to move them, `python tests/pinned/test_pinned.py CORPORA` writes the files anew: read their diff.
"""

import re
import sys
import tempfile
from pathlib import Path

import pytest

import eyetools

pytestmark = pytest.mark.needs_r

HERE = Path(__file__).parent
TWO_BY_TWO = HERE.parent / "cases" / "two-by-two.csv"
VERSION = re.compile(
    r"\b(eyetools|R|lme4|lmerTest|emmeans|version) \d[\d.-]*\d|(?<=Team, )\d{4}|(?<=Piaskowski, )\d{4}"
)
NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")


def as_csv(table):
    return table.to_csv(index=False, float_format="%.9e", lineterminator="\n")


def experiment_files(results):
    methods_and_findings = results.text().partition("\nTable 1. ")[0]
    files = {f"{name}.csv": as_csv(results.tables[name]) for name in ("effects", "means", "losses")}
    return files | {"methods.txt": " ".join(methods_and_findings.split()) + "\n"}


def tutorial(folder, _):
    eyetools.example_export(folder)
    results = eyetools.experiment(
        folder,
        "freq,plaus",
        regions={"target": "target", "spillover": "target+1:target+2"},
        measures="gaze,go_past,skipped",
        primary="target",
        merge_short=80,
        drop_short=80,
        drop_long=1200,
        reference={"plaus": "plausible"},
        labels={"freq": "frequency", "plaus": "plausibility"},
        cores=1,
    )
    return experiment_files(results)


def devs2(_, corpora):
    results = eyetools.experiment(
        corpora() / "devs2-published" / "dat.csv",
        "sound_type,del",
        measures="N1",
        random="(del | sub) + (1 | item)",
        contrast={"sound_type": "treatment", "del": "treatment"},
        reference={"sound_type": "STD"},
        pooled=True,
        simplify=False,
        cores=1,
    )
    return experiment_files(results)


def lmer(*_):
    options = {"where": "gaze < 600", "trim_sd": 2.5, "scale": "len", "contrast": {"a": "half"}, "simplify": True}
    fit = eyetools.lmer("log(gaze) ~ a * b + len + (a | subj) + (1 | item)", TWO_BY_TWO, means="a | b", **options)
    return {"effects.csv": as_csv(fit.tidy()), "means.csv": as_csv(fit.means), "methods.txt": fit.methods() + "\n"}


def compare(*_):
    formulas = {name: f"log(gaze) ~ {name} + (1 | subj)" for name in ("a", "len")}
    return {"gains.csv": as_csv(eyetools.compare(formulas, "log(gaze) ~ (1 | subj)", TWO_BY_TWO, folds=3))}


def power(*_):
    options = {"effect": {"a": 0.05}, "readers": 20, "simulations": 10, "cores": 1}
    result = eyetools.power("log(gaze) ~ a + (1 | subj) + (1 | item)", TWO_BY_TWO, **options)
    return {"power.csv": as_csv(result.table), "summary.txt": f"{result}\n"}


RUNS = [tutorial, devs2, lmer, compare, power]


@pytest.mark.parametrize("run", RUNS)
def test_the_results_are_those_that_were_pinned(run, tmp_path, request):
    lme4 = eyetools.lmer("gaze ~ 1", TWO_BY_TWO).to_dict()["versions"]["lme4"]
    if [int(part) for part in re.split("[.-]", lme4)] < [2, 0, 6]:
        pytest.skip("an earlier lme4 has no diag(), so simplified formulas are written otherwise")
    for name, text in run(tmp_path, lambda: request.getfixturevalue("corpora")).items():
        found = VERSION.sub("VERSION", text)
        pinned = (HERE / run.__name__ / name).read_text(encoding="utf-8")
        assert NUMBER.sub("#", found) == NUMBER.sub("#", pinned), name
        # An optimizer stops at a slightly different place on another processor.
        numbers = [[float(number) for number in NUMBER.findall(text)] for text in (found, pinned)]
        assert numbers[0] == pytest.approx(numbers[1], rel=1e-3, abs=1e-6), name


if __name__ == "__main__":
    for run in RUNS:
        (HERE / run.__name__).mkdir(exist_ok=True)
        for name, text in run(Path(tempfile.mkdtemp()), lambda: Path(sys.argv[1])).items():
            (HERE / run.__name__ / name).write_text(VERSION.sub("VERSION", text), encoding="utf-8", newline="\n")
