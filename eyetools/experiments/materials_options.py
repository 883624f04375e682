"""The options of `materials`, and the features that it can compare."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ..eyelm import EyeLM
from ..messages import InputError, name_list, named_values, nearest, require_known, spell
from ..options import CACHE, DEVICE, EYELM, FREQUENCIES, LANGUAGE, LM, SEED, UNIT, Names, Pairs, option, option_group
from .options import FACTORS


class StimulusFeature(NamedTuple):
    """A feature's name in the option `add`, its column, and how its values are pooled over a region's words."""

    name: str
    column: str
    pooling: Literal["sum", "mean"]


STIMULUS_FEATURES = (
    StimulusFeature("length", "length", "sum"),
    StimulusFeature("frequency", "frequency", "mean"),
    StimulusFeature("surprisal", "surprisal", "sum"),
    StimulusFeature("eyelm", "eyelm_skip_probability", "mean"),
)


class Manipulation(NamedTuple):
    """A difference that the experimenter intends: in a feature's column, by one factor or by an interaction."""

    factors: frozenset[str]
    feature: str


@option_group
class StimulusScoring:
    """How the features of the stimuli are computed. These are passed on to `features`."""

    lm: str = LM
    unit: str = UNIT
    language: str | None = LANGUAGE
    frequencies: str | Path | None = FREQUENCIES
    eyelm: str | Path | EyeLM | None = EYELM
    seed: int = SEED
    device: str = DEVICE
    cache: bool = CACHE


@option_group
class MaterialsOptions:
    """Every option of `materials` but those for reading the source."""

    factors: Names = FACTORS
    item: str | None = option(
        None, "The column that is the same in all the versions of an item. By default item or the like.", "COLUMN"
    )
    between_items: Names = option(
        None, "Factors whose levels have different items, whatever their numbers.", "LIST", repeat=True
    )
    add: Names = option(
        None, "Which of length, frequency, surprisal and eyelm to compare. By default, all.", "LIST", repeat=True
    )
    intended: Pairs = option(
        None,
        "A difference that is the manipulation, and no confound, as in freq=frequency.",
        "FACTOR=LIST",
        repeat=True,
    )
    alpha: float = option(0.05, "A difference with a p value below this is flagged.", "P")
    labels: Pairs = option(None, "What the report calls a factor, level or region.", "NAME=TEXT", repeat=True)
    output: str | Path | None = option(None, "The folder to write the results into.", "DIR")
    scoring: StimulusScoring = StimulusScoring()


def chosen_features(add: Names) -> list[StimulusFeature]:
    """The features that the option `add` names, in its order."""
    by_name = {feature.name: feature for feature in STIMULUS_FEATURES}
    names = name_list(add) or list(by_name)
    require_known("feature", names, by_name)
    return [by_name[name] for name in names]


def parse_intended(intended: Pairs, factors: Sequence[str]) -> set[Manipulation]:
    """The option `intended`. It names a feature as `add` does or by its column, and an interaction as `a:b`."""
    columns = {}
    for feature in STIMULUS_FEATURES:
        columns[feature.name] = feature.column
        columns[feature.column] = feature.column

    manipulations: set[Manipulation] = set()
    for term, listed in named_values(spell("intended"), "FACTOR=LIST", intended):
        names = name_list(listed)
        require_known("feature", names, columns)
        term_factors = frozenset([term] if term in factors else term.split(":"))
        if not term_factors.issubset(factors):
            raise InputError(f"{spell('intended')} names {term}, which is no factor. {nearest(term, factors)}")
        manipulations.update(Manipulation(term_factors, columns[name]) for name in names)
    return manipulations
