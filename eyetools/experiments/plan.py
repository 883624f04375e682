"""study.toml: an experiment's choices, as a plan made before the data or as the record of an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..config import config_text
from ..factorial import PLANNED, Factorial
from ..factors import DEFAULT_CONTRAST
from ..formats.source import CorpusSource
from ..io import check_folder, fold
from ..messages import InputError, flag, name_list
from ..mixed.compute import compute_texts
from ..mixed.hypotheses import check_hypotheses, hypothesis_texts
from ..mixed.where import condition_texts
from ..options import Option, as_keywords, changed_options
from ..paths import user_path
from ..report.document import code
from ..report.saving import Folder, save
from ..version import __version__
from .bayes import read_priors
from .grid import Grid, grid_of
from .options import USUAL_MEASURES, Choices
from .transforms import usual_transform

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
        planned = code(self.planned) if self.planned else "not used"
        used = code(self.used) if self.used else "not used"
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

    def text(self) -> str:
        """What the file holds."""
        return self.file.read_text(encoding="utf-8")

    def is_in(self, folder: str | Path | None) -> bool:
        """Whether this is a folder's own study.toml."""
        return folder is not None and self.file.resolve() == (user_path(folder) / "study.toml").resolve()


def departures(
    planned: Mapping[str, object], given: Mapping[str, object], options: Mapping[str, Option]
) -> list[Departure]:
    """The options that were `given` beside a plan, and differ from it."""
    found = []
    for name, value in given.items():
        if name in _NO_CHOICES:
            continue
        in_plan = _as_typed(planned.get(name, options[name].default))
        used = _as_typed(value)
        if in_plan.replace(" ", "") != used.replace(" ", ""):
            found.append(Departure(name, in_plan, used))
    return found


def _as_typed(value: object) -> str:
    """An option's value as it would follow its flag."""
    if value is None or value is False:
        return ""
    if value is True:
        return "on"
    if isinstance(value, pd.DataFrame):
        return "a table in memory"
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_as_typed(entry)}" for name, entry in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_typed, value))
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def write_plan(source: CorpusSource | None, choices: Choices, output: str | Path | None, earlier: Plan | None) -> str:
    """The text of study.toml for an analysis whose data do not exist yet. It is saved if there is an `output`."""
    analysis = choices.analysis
    # A plan cannot be mended once it is registered, so what can be checked without data is.
    check_hypotheses(analysis.hypothesis)
    computed = [computation.name for computation in choices.computations]
    sums = fold(" ".join(text.partition("=")[2] for text in hypothesis_texts(analysis.hypothesis))).replace("`", "")
    without_hypotheses = [name for name in choices.factors if f"{fold(name)}." not in sums]
    # With a column for each region, the files' names are the measures.
    measures = name_list(analysis.measures) or ([] if analysis.region_columns else list(USUAL_MEASURES))
    usual_transforms = {name: usual_transform(name) for name in measures if usual_transform(name)}
    settled = replace(
        analysis,
        measures=measures,
        transform={**usual_transforms, **analysis.transforms},
        contrast={**dict.fromkeys(without_hypotheses, DEFAULT_CONTRAST), **analysis.contrasts},
        where=condition_texts(analysis.where, [*choices.factors, *measures, *computed, "region", "item"]),
        vary=grid_of(analysis, choices.corpus_options.cleaning).as_typed() if analysis.robustness else None,
    )
    text = _study_text(source, replace(choices, analysis=settled))
    if output is not None:
        _save_plan(text, user_path(output), earlier.inputs if earlier else [])
    return text


def _save_plan(text: str, folder: Path, inputs: list[Path]) -> None:
    file = folder / "study.toml"
    check_folder(folder, "plan", [file.name], inputs)
    if file.exists() and file.read_text(encoding="utf-8") != text:
        raise InputError(
            f"{file} is a plan with other choices, and may be a preregistration. Choose another folder, or if it "
            "was a draft, delete it."
        )
    save({folder: Folder("plan", {file.name: text})}, inputs)


def record_of_analysis(
    source: CorpusSource, choices: Choices, factorial: Factorial, per: str | None, grid: Grid | None
) -> str:
    """The text of study.toml for an analysis that was run, with the choices that its data settled."""
    design = factorial.design
    # In study.toml, a comma would part a level in two.
    level_orders = {name: levels for name, levels in factorial.factors.items() if "," not in "".join(levels)}
    settled = replace(
        choices.analysis,
        measures=list(factorial.measures),
        transform=factorial.measures,
        contrast={name: scheme for name, scheme in factorial.contrasts.items() if scheme != PLANNED},
        reader=design.reader,
        # Naming the column would say that its ids are the items, where they are the items' versions.
        item=None if design.item_of else design.item or "none",
        per=per,
        levels=level_orders,
        vary=grid.as_typed() if grid else None,
    )
    return _study_text(source, Choices(list(factorial.factors), settled, choices.corpus_options))


def _is_empty(value: object) -> bool:
    return isinstance(value, list | tuple | dict) and not value


def _study_text(source: CorpusSource | None, choices: Choices) -> str:
    """Every choice, with the defaults and the guesses spelt out, so that a later version makes the same ones."""
    analysis = choices.analysis
    codes = [f"{column}={code:.15g}" if column else f"{code:.15g}" for column, code in analysis.absent.codes()]
    spelt_out = replace(
        analysis,
        region_columns=name_list(analysis.region_columns),
        append=[table if isinstance(table, str | Path) else _IN_MEMORY for table in analysis.appended],
        compute=compute_texts(analysis.compute),
        hypothesis=hypothesis_texts(analysis.hypothesis),
        random_for=analysis.own_random_terms,
        prior=[prior.as_typed() for prior in read_priors(analysis.prior)],
        divergence=name_list(analysis.divergence),
        labels=analysis.label_texts,
        missing=codes,
        limits={measure: f"{low:.15g}:{high:.15g}" for measure, (low, high) in analysis.absent.bounds().items()},
        covariates=name_list(analysis.covariates),
        moderators=name_list(analysis.moderators),
        between_readers=name_list(analysis.between_readers),
        between_items=name_list(analysis.between_items),
        primary=name_list(analysis.primary),
    )
    of_analysis = {name: value for name, value in as_keywords(spelt_out).items() if not _is_empty(value)}
    if not analysis.predictors:
        del of_analysis["lm"]
    if not analysis.divergence:
        del of_analysis["seed"]
    if not analysis.repeated:
        del of_analysis["repeated"]

    arguments = {"source": source, "factors": choices.factors, **changed_options(choices.corpus_options), **of_analysis}
    for name in ("source", "words", "reader_table", "item_table", "trial_table", "region_file", "exclude_trials"):
        if not isinstance(arguments.get(name), str | Path | None):
            arguments[name] = _IN_MEMORY
    return (
        f"# Written by eyetools {__version__}. Run it with: eyetools analyze experiment --config study.toml -o DIR\n"
        "# An option that is not named here is off. Paths start at the working folder.\n" + config_text(arguments)
    )
