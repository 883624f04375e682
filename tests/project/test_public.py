"""The public names, arguments, flags, columns and keys are exactly those that saved/public.txt lists.

A line of that file is `KIND OWNER: NAME NAME ...`. After a change, these tests print what to add and what to remove.
They reach eyetools by its public names alone, so that its inside can change freely.
"""

import inspect
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from eyetools.cli import main

import eyetools
from eyetools import EyeLM, cmcl

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved"
TINY_MODELS = {"lm": SAVED / "tiny-lm", "bert": SAVED / "tiny-bert"}
# What users are told of these classes. Their other attributes are the library's own.
MEMBERS = {
    "Corpus": "words fixations readers measures record save summary",
    "EyeLM": "load train evaluate save score simulate adapt",
    "Evaluation": "measures comparisons by_fold benchmarks curves training to_dict plot save",
    "Fit": "fixed random vif means pairs curves curve_tests tidy residuals methods to_dict to_json plot save",
    "Study": "tables figures record save",
    "Model": "recipe options record save",
}


def listed_names():
    """The names that public.txt lists under each heading. A heading may have several lines."""
    listed = defaultdict(list)
    for line in (SAVED / "public.txt").read_text(encoding="utf-8").splitlines():
        heading, _, names = line.partition(": ")
        listed[heading] += names.split()
    return listed


def group_of(heading):
    """The group that a heading is checked with: its kind, or for a member of a class, that class."""
    kind, _, owner = heading.partition(" ")
    class_name = owner.partition(".")[0]
    return class_name if kind == "python" and class_name in MEMBERS else kind


def lines_lacking(present, others):
    """The names that are present but not among the others, as lines of public.txt."""
    lines = ""
    for heading, names in present.items():
        lacking = [name for name in names if name not in others.get(heading, [])]
        if lacking:
            lines += f"{heading}: {' '.join(lacking)}\n"
    return lines


def check(kind, names_by_owner, group=None):
    """Fail unless the names found are those that public.txt lists for a group, which by default is the whole kind."""
    listed = {heading: names for heading, names in listed_names().items() if group_of(heading) == (group or kind)}
    found = {}
    for owner, names in names_by_owner.items():
        found[f"{kind} {owner}"] = [str(name).replace(" ", "_") for name in names]

    added, removed = lines_lacking(found, listed), lines_lacking(listed, found)
    advice = ""
    if added:
        advice += f"Add to tests/saved/public.txt:\n{added}"
    if removed:
        advice += f"Remove from tests/saved/public.txt, with an upgrade step in CHANGELOG.md:\n{removed}"
    if advice:
        pytest.fail(advice, pytrace=False)


def test_a_new_name_and_a_lost_name_are_both_reported():
    with pytest.raises(pytest.fail.Exception, match=r"(?s)Add.*python Study: colour\nRemove.*python Study: tables\n"):
        check("python", {"Study": ["colour", "figures", "record", "save"]}, group="Study")


def arguments(function):
    """Each argument with its default, and with its place if it can be given by position."""
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    for place, parameter in enumerate(parameters, 1):
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield "*"
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{place}:{parameter.name}{default}"
        elif parameter.kind is not parameter.VAR_KEYWORD:
            yield f"{parameter.name}{default}"


def check_members(class_name, example):
    members = [name for name in MEMBERS[class_name].split() if hasattr(example, name)]
    found = {class_name: members}
    for name in members:
        member = getattr(example, name)
        if callable(member):
            found[f"{class_name}.{name}"] = arguments(member)
    check("python", found, group=class_name)


def functions_of(module):
    members = {name: getattr(module, name) for name in module.__all__}
    return {name: member for name, member in members.items() if inspect.isfunction(member)}


def feature_names():
    """What `add` takes, as the refusal of an unknown name lists it."""
    with pytest.raises(eyetools.InputError) as refusal:
        eyetools.features(["Owls hunt."], add="unknown")
    return re.findall(r"\w+", str(refusal.value).rpartition(":")[2])


def kinds_of_row():
    """What `per` takes."""
    [per] = [parameter for parameter in main.commands["features"].params if parameter.name == "per"]
    return per.type.choices


def test_python():
    found = {"eyetools": eyetools.__all__, "cmcl": cmcl.__all__}
    found["features add"] = feature_names()
    found["features per"] = kinds_of_row()
    for name, function in functions_of(eyetools).items():
        found[name] = arguments(function)
    for name, function in functions_of(cmcl).items():
        found[f"cmcl.{name}"] = arguments(function)
    check("python", found)


def test_members_of_corpora_and_models(study):
    check_members("Corpus", eyetools.read_corpus(study))
    check_members("EyeLM", EyeLM)
    check_members("Model", cmcl.load(SAVED / "cmcl-2-paper"))


def flags(command, name):
    """For a command and each command under it: its flags, their defaults and choices, and its subcommands."""
    names = []
    for parameter in command.params:
        flag = parameter.opts[-1]
        names += [*parameter.opts, *parameter.secondary_opts]
        default = parameter.default[0] if isinstance(parameter.default, list) else parameter.default
        if isinstance(default, str | int) and not isinstance(default, bool):
            names.append(f"{flag}={default}")
        if isinstance(parameter.type, click.Choice):
            names += [f"{flag}:{choice}" for choice in parameter.type.choices]
    subcommands = getattr(command, "commands", {})
    yield name, [*names, *subcommands]
    for word, subcommand in subcommands.items():
        yield from flags(subcommand, f"{name} {word}")


def test_commands():
    check("shell", dict(flags(main, "eyetools")))


def r_arguments(function, code):
    """Each argument with its default, and with its place if it comes before the dots."""
    formals = re.search(rf"^{function} <- function\(((?:[^()]|\([^()]*\))*)\)", code, re.MULTILINE)[1]
    by_place = True
    for place, formal in enumerate("".join(formals.split()).split(","), 1):
        if formal == "...":
            by_place = False
        yield f"{place}:{formal}" if by_place else formal


def test_r_functions():
    code = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "R").glob("*.R"))
    exported = re.findall(r"export\((\w+)\)", (ROOT / "NAMESPACE").read_text())
    check("R", {function: r_arguments(function, code) for function in exported})


def test_feature_columns(study):
    models = TINY_MODELS | {"eyelm": SAVED / "eyelm-1"}
    found = {per: eyetools.features(study, per, lags=1, **models) for per in kinds_of_row()}
    found["record"] = found["fixation"].attrs["eyetools"]
    found["record options"] = found["record"]["options"]
    found["every layer"] = eyetools.features(study, "word", "cosine,cosine_additive,lm_cosine", layer="all", **models)
    found["describe"] = eyetools.describe(found["reader-word"], "region")
    blinking = study | {"fixations": study["fixations"].assign(blink=0)}
    found["with blinks"] = eyetools.features(blinking, "reader-word", "none")
    check("features", found)


def test_cmcl_columns():
    random = np.random.default_rng(0)
    words = eyetools.read_corpus(["Grey owls hunt mice.", "Rain fell."] * 16).words
    table = words.rename(columns={"text_id": "sentence_id", "word_index": "word_id"})
    table[list(cmcl.MEASURES)] = random.uniform(10, 90, (len(table), 5))
    predicted = cmcl.predict(table, SAVED / "cmcl-1-best", intervals=True)
    found = {
        "predict": predicted,
        "score": cmcl.score(predicted, table),
        "evaluate": cmcl.evaluate(table, folds=2, **TINY_MODELS),
        "select": cmcl.select(table, "surprisal", **TINY_MODELS),
        "compare": cmcl.compare(table, regressors="linear", add="none"),
        "compare fixprop": cmcl.compare(table, True, regressors="linear", add="none"),
    }
    check("cmcl", found)


def test_eyelm_keys(rule_readers):
    evaluation = EyeLM.evaluate(rule_readers(), fold=1, samples=2, lm=None, max_steps=2)
    check_members("Evaluation", evaluation)
    result = evaluation.to_dict()
    found = {name: result[name][0] for name in ("measures", "comparisons", "by_fold", "benchmarks", "training")}
    found["curves"] = evaluation.curves
    found["benchmark names"] = evaluation.benchmarks["benchmark"]
    found["json"] = result
    measures = pd.DataFrame(result["measures"])
    found["measure names"] = measures["measure"].unique()
    found["model names"] = measures["model"].unique()
    check("evaluate", found)


@pytest.mark.needs_r
def test_lmer_keys(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"text_id": np.repeat(list("abcdef"), 8), "cond": ["a", "b"] * 24, "x": random.random(48)})
    table["y"] = random.normal(np.repeat(np.arange(6), 8))
    fit = eyetools.lmer("y ~ cond + x + (1|text_id)", table, against="y ~ x + (1|text_id)", folds=2, means="cond")
    check_members("Fit", fit)
    result = fit.to_dict()
    fit.save(tmp_path / "all")
    found = {
        "attributes": [name for name in vars(fit) if not name.startswith("_")],
        "fixed": fit.fixed,
        "random": fit.random,
        "vif": fit.vif,
        "means": fit.means,
        "pairs": fit.pairs,
        "curves": fit.curves,
        "curve_tests": fit.curve_tests,
        "tidy": fit.tidy(),
        "residuals": fit.residuals(),
        "json": result,
        "comparison": result["comparison"],
        "held_out": result["held_out"],
        "r_squared": result["r_squared"],
        "files": sorted(file.name for file in (tmp_path / "all").iterdir()),
        "compare": eyetools.compare("y ~ cond + x", "y ~ x", table, folds=2),
        "compare several": eyetools.compare(["y ~ cond + x", "y ~ cond * x"], "y ~ x", table, folds=2),
        "power": eyetools.power("y ~ cond", table, readers=6, simulations=1, cores=1).table,
    }
    check("lmer", found)


@pytest.mark.needs_r
def test_study_columns(rule_readers, tmp_path):
    export = eyetools.example_export(tmp_path)
    design = {"factors": "freq", "regions": {"target": "target"}}
    corpus = rule_readers(np.linspace(0.2, 0.9, 12))
    readers = pd.DataFrame({"reader_id": corpus.fixations["reader_id"].unique(), "score": range(12)})
    corpus = replace(corpus, readers=readers)
    studies = [
        eyetools.next_fixation(corpus, eyelm=SAVED / "eyelm-1"),
        eyetools.proficiency(corpus, "score", eyelm=SAVED / "eyelm-1"),
        eyetools.predict_readers(corpus, "score", eyelm=SAVED / "eyelm-1", folds=2, shuffles=1),
        eyetools.experiment(export, measures="gaze", random="intercepts", cores=1, **design),
        eyetools.materials(export, add="length", **design),
    ]
    check_members("Study", studies[0])
    quality = eyetools.inspect(export)
    found = {"inspect readers": quality.readers, "inspect trials": quality.trials}
    for study in studies:
        found[f"{study.name} figures"] = study.figures
        for name, table in study.tables.items():
            found[f"{study.name} {name}"] = table
    check("study", found)


def test_rs_help_pages_name_every_option():
    pages = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "man").glob("*.Rd"))
    for name, function in functions_of(eyetools).items():
        if name == "plot":  # R draws with et_plot, which has arguments of its own
            continue
        for option in inspect.signature(function).parameters.values():
            if option.default is not option.empty and option.name != "plot":
                pattern = rf"\\(code|item){{(\w+, )*{option.name}\b"
                assert re.search(pattern, pages), f"Run roxygen2: {name} has {option.name}."
