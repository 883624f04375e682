"""study.toml: an experiment's choices, as a plan made before the data or as the record of an analysis."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..config import config_text
from ..design import DEFAULT_CONTRAST
from ..io import check_folder, replacing_folder
from ..messages import InputError, flag, name_list
from ..mixed.describe import conditions_of
from ..mixed.document import code
from ..options import Option, pick
from ..paths import user_path
from ..prepare import read_corpus
from ..prepare.cleaning import Cleaning
from ..version import __version__
from .factorial import USUAL_MEASURES, Analysis, usual_transform
from .robustness import grid_of, spelt_grid

_IN_MEMORY = "(a table in memory: name its file here)"
# These change no result.
_NO_CHOICES = ("source", "output", "cores", "labels", "reason", "encoding")


@dataclass(frozen=True)
class Departure:
    """An option whose value is not the planned one. Both are as the shell has them, and empty if it is off."""

    option: str
    planned: str
    used: str

    def sentence(self) -> str:
        """The departure as the report lists it."""
        planned, used = (code(value) if value else "not used" for value in (self.planned, self.used))
        return f"{code(flag(self.option))} was {used}. In the plan it was {planned}."


@dataclass(frozen=True)
class Plan:
    """The study.toml that an analysis started from. It is `repeated` if the analysis only makes its folder anew."""

    file: Path
    departures: list[Departure]
    repeated: bool = False

    @property
    def inputs(self) -> list[Path]:
        """The files to keep from being written over. A repeated analysis writes this one back as it is."""
        return [] if self.repeated else [self.file]

    def is_in(self, folder: str | Path | None) -> bool:
        """Whether this is a folder's own study.toml."""
        return folder is not None and self.file.resolve() == (user_path(folder) / "study.toml").resolve()


def departures(planned: Mapping[str, Any], given: Mapping[str, Any], options: Mapping[str, Option]) -> list[Departure]:
    """The options that were `given` beside a plan, and differ from it."""
    found = []
    for name, value in given.items():
        if name not in _NO_CHOICES:
            before, after = _as_typed(planned.get(name, options[name].default)), _as_typed(value)
            if before.replace(" ", "") != after.replace(" ", ""):
                found.append(Departure(name, before, after))
    return found


def _as_typed(value: Any) -> str:
    if value is None or value is False:
        return ""
    if value is True:
        return "on"
    if isinstance(value, pd.DataFrame):
        return "a table in memory"
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_as_typed(one)}" for name, one in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_typed, value))
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def write_plan(
    source: Any, factors: list[str], settings: dict[str, Any], output: str | Path | None, earlier: Plan | None
) -> str:
    """The text of study.toml for an analysis whose data do not exist yet. It is saved if there is an `output`."""
    analysis, reading = Analysis(**pick(Analysis, settings)), pick(read_corpus, settings)
    Cleaning(**pick(Cleaning, reading))
    measures = name_list(analysis.measures) or list(USUAL_MEASURES)
    analysis = replace(analysis, where=conditions_of(analysis.where, [*factors, *measures, "region", "item"]))
    transforms = {name: how for name in measures if (how := usual_transform(name))}
    settled = {
        "measures": measures,
        "transform": transforms | analysis.named("transform"),
        "contrast": dict.fromkeys(factors, DEFAULT_CONTRAST) | analysis.named("contrast"),
        "vary": spelt_grid(grid_of(analysis, reading)) if analysis.robustness else None,
    }
    text = study_file(source, factors, reading, analysis, settled)
    if output is not None:
        inputs, saved = earlier.inputs if earlier else [], user_path(output) / "study.toml"
        check_folder(output, "plan", [saved.name], inputs)
        if saved.exists() and saved.read_text(encoding="utf-8") != text:
            raise InputError(
                f"{saved} is a plan with other choices, and may be a preregistration. Choose another folder, or if it "
                "was a draft, delete it."
            )
        with replacing_folder(output, "plan", inputs) as folder:
            (folder / saved.name).write_text(text, encoding="utf-8")
    return text


def study_file(
    source: Any, factors: list[str], reading: dict[str, Any], analysis: Analysis, settled: dict[str, Any]
) -> str:
    """Every choice, with the defaults and the guesses spelt out, so that a later version makes the same ones."""
    absent = analysis.absent()
    choices = asdict(analysis) | settled
    choices["labels"] = analysis.named("labels")
    choices["missing"] = [f"{name}={code:.15g}".removeprefix("=") for name, code in absent.codes()]
    choices["limits"] = {name: f"{low:.15g}:{high:.15g}" for name, (low, high) in absent.bounds().items()}
    for name in ("covariates", "moderators", "between_readers", "between_items", "primary"):
        choices[name] = name_list(choices[name])
    choices = {name: value for name, value in choices.items() if value not in ([], {}, ())}
    choices["lm"] = analysis.lm if analysis.covariates or analysis.moderators else None
    choices["repeated"] = analysis.repeated or None
    arguments = {"source": source, "factors": factors} | reading | choices
    for name in ("source", "words", "reader_table", "item_table", "exclude_trials"):
        if not isinstance(arguments.get(name), str | Path | None):
            arguments[name] = _IN_MEMORY
    return (
        f"# Written by eyetools {__version__}. Run it with: eyetools analyze experiment --config study.toml -o DIR\n"
        "# An option that is not named here is off. Paths start at the working folder.\n" + config_text(arguments)
    )
