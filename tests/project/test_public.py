"""The public names, arguments, flags, columns and keys are promised. saved/public.txt lists them.

After adding one, `./run pytest tests/project/test_public.py` prints the lines to add to that file.
"""

import inspect
import re
import shutil
from dataclasses import fields, replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from eyetools.cli import main

import eyetools
from eyetools import EyeLM, cmcl
from eyetools.eyelm.config import EvaluationOptions, TrainingOptions
from eyetools.eyelm.evaluate import Evaluation
from eyetools.featurize.rows import LEVELS
from eyetools.featurize.words import FEATURES, WordOptions
from eyetools.mixed import Fit
from eyetools.studies import Study

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved"
needs_r = pytest.mark.skipif(shutil.which("Rscript") is None, reason="the mixed models need R")
# What users are told of these classes. Their other attributes are the library's own.
MEMBERS = {
    eyetools.Corpus: "words fixations readers measures record save summary",
    EyeLM: "load train evaluate save score simulate adapt",
    Evaluation: "measures comparisons by_fold training to_dict",
    Fit: "fixed random vif means pairs curves curve_tests tidy residuals methods to_dict to_json plot save",
    Study: "tables figures record save",
    cmcl.Model: "recipe options record save",
}


def check(kind, found):
    """`found` gives each owner's promises. A line of the file is `kind owner: promise promise ...`."""
    lines = (line.partition(": ") for line in (SAVED / "public.txt").read_text().splitlines())
    pinned = {(owner, one) for owner, _, some in lines if owner.startswith(f"{kind} ") for one in some.split()}
    found = {f"{kind} {owner}": [str(one).replace(" ", "_") for one in some] for owner, some in found.items()}
    assert sorted(pinned - {(owner, one) for owner, some in found.items() for one in some}) == [], "a broken promise"
    new = {owner: [one for one in some if (owner, one) not in pinned] for owner, some in found.items()}
    additions = "".join(f"{owner}: {' '.join(some)}\n" for owner, some in new.items() if some)
    assert not additions, f"Add to tests/saved/public.txt:\n{additions}"


def arguments(function):
    """Each argument with its default, and with its place if it can be given by position."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    return [
        f"{place}:" * (one.kind is one.POSITIONAL_OR_KEYWORD)
        + ("*" if one.kind is one.VAR_POSITIONAL else one.name)
        + f"={one.default!r}" * (one.default is not one.empty)
        for place, one in enumerate(parameters, 1)
        if one.kind is not one.VAR_KEYWORD
    ]


def test_python():
    found = {"eyetools": eyetools.__all__, "cmcl": cmcl.__all__}
    for prefix, module in (("", eyetools), ("cmcl.", cmcl)):
        members = {prefix + name: getattr(module, name) for name in module.__all__}
        found |= {name: arguments(member) for name, member in members.items() if inspect.isfunction(member)}
    for kind, names in MEMBERS.items():
        found[kind.__name__] = [name for name in names.split() if name in [*dir(kind), *kind.__annotations__]]
        members = {f"{kind.__name__}.{name}": getattr(kind, name, None) for name in names.split()}
        found |= {name: arguments(member) for name, member in members.items() if callable(member)}
    groups = {"features": WordOptions, "EyeLM.train": TrainingOptions, "EyeLM.evaluate": EvaluationOptions}
    for owner, options in groups.items():
        found[f"{owner} options"] = [f"{field.name}={field.default!r}" for field in fields(options)]
    check("python", found | {"features add": FEATURES, "features per": LEVELS})


def flags(command, name):
    promises = []
    for parameter in command.params:
        promises += [*parameter.opts, *parameter.secondary_opts]
        default = parameter.default[0] if isinstance(parameter.default, list) else parameter.default
        if isinstance(default, str | int) and not isinstance(default, bool):
            promises.append(f"{parameter.opts[-1]}={default}")
        if isinstance(parameter.type, click.Choice):
            promises += [f"{parameter.opts[-1]}:{choice}" for choice in parameter.type.choices]
    children = getattr(command, "commands", {})
    yield name, [*promises, *children]
    for child, subcommand in children.items():
        yield from flags(subcommand, f"{name} {child}")


def test_commands():
    check("shell", dict(flags(main, "eyetools")))


def test_r_functions():
    code = "".join(file.read_text() for file in (ROOT / "R").glob("*.R"))
    found = {}
    for name in re.findall(r"export\((\w+)\)", (ROOT / "NAMESPACE").read_text()):
        listed = re.search(rf"^{name} <- function\(((?:[^()]|\([^()]*\))*)\)", code, re.MULTILINE)[1]
        formals = "".join(listed.split()).split(",")
        by_place = formals.index("...") if "..." in formals else len(formals)
        found[name] = [f"{place + 1}:" * (place < by_place) + one for place, one in enumerate(formals)]
    check("R", found)


def test_feature_columns(study):
    models = {"lm": SAVED / "tiny-lm", "bert": SAVED / "tiny-bert", "eyelm": SAVED / "eyelm-1"}
    tables = {per: eyetools.features(study, per, lags=1, **models) for per in LEVELS}
    record = tables["fixation"].attrs["eyetools"]
    further = eyetools.features(study, "word", "cosine,cosine_additive,lm_cosine", layer="all", **models)
    tables["describe"] = eyetools.describe(tables["reader-word"], "region")
    blinking = study | {"fixations": study["fixations"].assign(blink=0)}
    tables["with blinks"] = eyetools.features(blinking, "reader-word", "none")
    check("features", tables | {"every layer": further, "record": record, "record options": record["options"]})


def test_cmcl_columns():
    random = np.random.default_rng(0)
    words = eyetools.read_corpus(["Grey owls hunt mice.", "Rain fell."] * 16).words
    table = words.rename(columns={"text_id": "sentence_id", "word_index": "word_id"})
    table[list(cmcl.MEASURES)] = random.uniform(10, 90, (len(table), 5))
    models = {"lm": SAVED / "tiny-lm", "bert": SAVED / "tiny-bert"}
    predicted = cmcl.predict(table, SAVED / "cmcl-1-best", intervals=True)
    found = {
        "predict": predicted,
        "score": cmcl.score(predicted, table),
        "evaluate": cmcl.evaluate(table, folds=2, **models),
        "select": cmcl.select(table, "surprisal", **models),
        "compare": cmcl.compare(table, regressors="linear", add="none"),
        "compare fixprop": cmcl.compare(table, True, regressors="linear", add="none"),
    }
    check("cmcl", found)


def test_eyelm_keys(rule_readers):
    result = EyeLM.evaluate(rule_readers(), fold=1, samples=2, lm=None, max_steps=2).to_dict()
    found = {name: result[name][0] for name in ("measures", "comparisons", "by_fold", "training")}
    labels = {f"{name} names": dict.fromkeys(row[name] for row in result["measures"]) for name in ("measure", "model")}
    check("evaluate", {"json": result} | found | labels)


@needs_r
def test_lmer_keys(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"text_id": np.repeat(list("abcdef"), 8), "cond": ["a", "b"] * 24, "x": random.random(48)})
    table["y"] = random.normal(np.repeat(np.arange(6), 8))
    fit = eyetools.lmer("y ~ cond + x + (1|text_id)", table, against="y ~ x + (1|text_id)", folds=2, means="cond")
    result = fit.to_dict()
    found = {name: getattr(fit, name) for name in ("fixed", "random", "vif", "means", "pairs")}
    found |= {name: result[name] for name in ("comparison", "held_out", "r_squared")}
    found |= {"json": result, "tidy": fit.tidy(), "residuals": fit.residuals()}
    found["attributes"] = [name for name in vars(fit) if not name.startswith("_")]
    found["compare"] = eyetools.compare("y ~ cond + x", "y ~ x", table, folds=2)
    found["compare several"] = eyetools.compare(["y ~ cond + x", "y ~ cond * x"], "y ~ x", table, folds=2)
    found |= {"curves": fit.curves, "curve_tests": fit.curve_tests}
    found["power"] = eyetools.power("y ~ cond", table, readers=6, simulations=1, cores=1).table
    fit.save(tmp_path / "all")
    check("lmer", found | {"files": sorted(file.name for file in (tmp_path / "all").iterdir())})


@needs_r
def test_study_columns(rule_readers, tmp_path):
    export, design = eyetools.example_export(tmp_path), {"factors": "freq", "regions": {"target": "target"}}
    corpus = rule_readers(np.linspace(0.2, 0.9, 9))
    readers = pd.DataFrame({"reader_id": corpus.fixations["reader_id"].unique(), "score": range(9)})
    corpus, found = replace(corpus, readers=readers), {}
    for study in (
        eyetools.next_fixation(corpus, eyelm=SAVED / "eyelm-1"),
        eyetools.proficiency(corpus, "score", eyelm=SAVED / "eyelm-1"),
        eyetools.experiment(export, measures="gaze", random="intercepts", cores=1, **design),
        eyetools.materials(export, add="length", **design),
    ):
        found |= {f"{study.name} {name}": table for name, table in study.tables.items()}
        found[f"{study.name} figures"] = study.figures
    quality = eyetools.inspect(export)
    check("study", found | {"inspect readers": quality.readers, "inspect trials": quality.trials})


def test_rs_help_pages_name_every_option():
    pages = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "man").glob("*.Rd"))
    for name in set(eyetools.__all__) - {"plot"}:
        for option in getattr(getattr(eyetools, name), "declared_options", {}).keys() - {"plot"}:
            assert re.search(rf"\\(code|item){{(\w+, )*{option}\b", pages), f"Run roxygen2: {name} has {option}."
