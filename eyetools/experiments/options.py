"""The choices of an experiment's analysis."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from ..design import BETWEEN_ITEMS, BETWEEN_READERS, REPEATED, Ids
from ..factorial import TRANSFORMS, Correction
from ..formats.source import TableSource
from ..io import find_name
from ..ledger import REASON
from ..messages import InputError, name_list, named_values, require_choice, spell
from ..missing import LIMITS, MISSING, Codes, Missing
from ..mixed.compute import Computation, read_computations
from ..mixed.options import COMPUTE, HYPOTHESIS, OPTIMIZER, POOLED, WHERE, Where
from ..options import LANGUAGE, LM, SEED, USE_LANDINGS, Names, Pairs, changed_options, option, option_group, options_of
from ..paths import user_path
from ..prepare import CorpusOptions
from .bayes.priors import PRIOR, Priors, read_priors
from .correction import ADJUSTMENTS
from .divergence.pairs import DIVERGENCE

FACTORS = option(None, "The columns that hold the conditions, as in freq,plaus.", "LIST", repeat=True)
USUAL_MEASURES = ("first_fixation", "gaze", "go_past", "total_time", "skipped", "regression_out")
TRIAL_MEASURES = ("reading_time", "n_fixations")
CONTRASTS = ("half", "treatment", "sum", "successive", "helmert")
PER = ("reader-region", "reader-word", "trial")


@option_group
class Analysis:
    """The choices of an analysis, beyond how its source is read and cleaned."""

    region_columns: Names = option(
        None,
        "The source has a column for each of these regions. A file holds one measure, named by its stem, and a "
        "folder holds several.",
        "LIST",
        repeat=True,
    )
    append: TableSource | Sequence[TableSource] | Mapping[str, TableSource] | None = option(
        None,
        "Another table of measures to pool with the source, such as an earlier experiment. The column file says "
        "which table a row is from.",
        "FILE",
        repeat=True,
    )
    compute: Pairs = COMPUTE
    measures: Names = option(
        None,
        f"The columns to model. By default those of {', '.join(USUAL_MEASURES)} that there are.",
        "LIST",
        repeat=True,
    )
    transform: Pairs = option(
        None,
        f"How a measure is modelled: {', '.join(TRANSFORMS)}. By default times are logged, and yes-or-no is binomial.",
        "MEASURE=HOW",
        repeat=True,
    )
    covariates: Names = option(
        None,
        "Columns to control for. A feature such as length or surprisal is computed if it is not there.",
        "LIST",
        repeat=True,
    )
    moderators: Names = option(
        None,
        "Numbers that interact with the factors, such as a reader's score. Each is standardised.",
        "LIST",
        repeat=True,
    )
    reader: str | None = option(None, "The column of readers. By default reader_id, subject or the like.", "COLUMN")
    item: str | None = option(None, "The column of items, or none. By default item, item_nr or the like.", "COLUMN")
    between_readers: Names = BETWEEN_READERS
    between_items: Names = BETWEEN_ITEMS
    repeated: bool = REPEATED
    per: str | None = option(
        None, "What an observation is. By default a region of a trial, or without regions a trial.", choices=PER
    )
    missing: Codes = MISSING
    where: Where = WHERE
    limits: Pairs = LIMITS
    trim_sd: float | None = option(
        None, "Leave out values more than N SDs from the mean of their reader and condition.", "N", kind=float
    )
    trim_by: Names = option(
        None, "Trim within the cells of these columns instead, such as reader_id.", "LIST", repeat=True
    )
    reason: Pairs = REASON
    pooled: bool = POOLED
    levels: Pairs = option(None, "The order of a factor's levels. By default, sorted.", "FACTOR=A,B,C", repeat=True)
    reference: Pairs = option(None, "The level that the others are compared with.", "FACTOR=LEVEL", repeat=True)
    contrast: Pairs = option(
        None,
        f"A factor's coding: {', '.join(CONTRASTS)}. By default half, as -0.5 and +0.5.",
        "FACTOR=HOW",
        repeat=True,
    )
    hypothesis: Pairs = HYPOTHESIS
    labels: Pairs = option(
        None, "What the report calls a factor, level, measure, region or term.", "NAME=TEXT", repeat=True
    )
    random: str = option(
        "maximal", "The random terms to start from: maximal, intercepts, or terms such as (1|reader_id).", "TERMS"
    )
    random_for: Pairs = option(
        None, "Other random terms for one measure, or with MEASURE:REGION for one model.", "MEASURE=TERMS", repeat=True
    )
    simplify: bool = option(True, "If a fit is singular, remove the correlations and the variances of zero.")
    optimizer: str | None = OPTIMIZER
    adjust: str = option(
        "holm", "How p values are corrected for testing several measures and regions.", choices=tuple(ADJUSTMENTS)
    )
    adjust_over: str = option(
        "all",
        "Correct over all the tests of an effect, or each coefficient only over the measures of each region.",
        choices=("measures", "all"),
    )
    primary: Names = option(
        None, "The planned region. It is corrected by itself, and the others are exploratory.", "REGION", repeat=True
    )
    alpha: float = option(0.05, "A corrected p value below this is called significant.", "P")
    prior: Priors = PRIOR
    divergence: Names = DIVERGENCE
    seed: int = SEED
    robustness: bool = option(False, "Also refit every effect under a grid of other defensible choices.")
    vary: Pairs = option(
        None, "The values of one choice in that grid, as in drop_long=none,800,1200.", "CHOICE=VALUES", repeat=True
    )
    lm: str = LM
    language: str | None = LANGUAGE
    use_landings: bool = USE_LANDINGS

    def __post_init__(self) -> None:
        require_choice(spell("adjust"), self.adjust, ADJUSTMENTS)
        require_choice(spell("adjust_over"), self.adjust_over, ("measures", "all"))
        if self.per:
            require_choice(spell("per"), self.per, PER)
        _require_between("alpha", self.alpha, 0, 1)
        if self.trim_sd is not None:
            _require_between("trim_sd", self.trim_sd, 0.99, 100)
        for measure, transform in self.transforms.items():
            require_choice(f"{spell('transform')} of {measure}", transform, TRANSFORMS)
        for factor, contrast in self.contrasts.items():
            require_choice(f"{spell('contrast')} of {factor}", contrast, CONTRASTS)
        Missing(self.missing, self.limits)  # it checks them
        read_priors(self.prior)
        if not (isinstance(self.seed, int | np.integer) and self.seed >= 0):
            raise InputError(f"{spell('seed')} takes a whole number from 0 up, not {self.seed!r}.")
        if self.trim_by and not (self.trim_sd or self.robustness):
            raise InputError(f"{spell('trim_by')} needs a limit. Add {spell('trim_sd', 2.5)}, or leave it out.")
        if self.vary and not self.robustness:
            raise InputError(
                f"{spell('vary')} sets the grid of {spell('robustness', True)}. Add that, or leave it out."
            )

    def measures_among(self, columns: Collection[object]) -> list[str]:
        """The measures that were named; or else the usual ones of words, of trials, or of self-paced reading."""
        if name_list(self.measures):
            return name_list(self.measures)
        for usual in (USUAL_MEASURES, TRIAL_MEASURES, ("rt",)):
            present = [measure for measure in usual if find_name(columns, measure)]
            if present:
                return present
        return []

    def refuse_model_options(self) -> None:
        """For an analysis that computes no feature of the texts."""
        names = [name for name in changed_options(self) if name in ("lm", "language", "use_landings")]
        if names:
            raise InputError(
                f"{spell(names[0])} is only for a covariate that is computed from the texts. Leave it out."
            )

    @property
    def appended(self) -> list[TableSource]:
        """The tables to put below the source."""
        if self.append is None:
            return []
        if isinstance(self.append, Mapping):
            return list(self.append.values())
        return list(self.append) if isinstance(self.append, list | tuple) else [cast(TableSource, self.append)]

    @property
    def absent(self) -> Missing:
        """The options that say which numbers are no values."""
        return Missing(self.missing, self.limits)

    @property
    def reuse(self) -> Ids:
        """The options that say what a repeated id means."""
        return Ids(self.between_readers, self.between_items, self.repeated)

    @property
    def correction(self) -> Correction:
        """The options that say which effects are significant."""
        return Correction(self.adjust, self.adjust_over == "all", self.alpha)

    @property
    def predictors(self) -> list[str]:
        """The covariates and the moderators."""
        return name_list([*name_list(self.covariates), *name_list(self.moderators)])

    @property
    def transforms(self) -> dict[str, str]:
        """The transform that the user chose for each measure."""
        return _one_for_each("transform", self.transform)

    @property
    def contrasts(self) -> dict[str, str]:
        """The coding that the user chose for each factor."""
        return _one_for_each("contrast", self.contrast)

    @property
    def own_random_terms(self) -> dict[str, str]:
        """The random terms that the user chose for a measure, or for a measure and a region."""
        return _one_for_each("random_for", self.random_for)

    @property
    def references(self) -> dict[str, str]:
        """The reference level that the user chose for each factor."""
        return _one_for_each("reference", self.reference)

    @property
    def label_texts(self) -> dict[str, str]:
        """The user's text for each name."""
        return _one_for_each("labels", self.labels)

    @property
    def level_orders(self) -> dict[str, list[str]]:
        """The order that the user chose for each factor's levels."""
        return _several_for_each("levels", self.levels)

    @property
    def varied(self) -> dict[str, list[str]]:
        """The values that the user chose for each choice of the robustness check."""
        return _several_for_each("vary", self.vary)


@dataclass(frozen=True)
class Choices:
    """All that decides an experiment's results, besides its data. study.toml holds the same."""

    factors: list[str]
    analysis: Analysis
    corpus_options: CorpusOptions

    @cached_property
    def computations(self) -> list[Computation]:
        """The option `compute`, as R has read it."""
        return read_computations(self.analysis.compute)

    @property
    def further_files(self) -> list[Path]:
        """The files that are read beside the source, and that no output may replace."""
        options = self.corpus_options
        tables = (options.reader_table, options.item_table, options.trial_table, options.selection.exclude_trials)
        return [user_path(table) for table in tables if isinstance(table, str | Path)]


def factor_names(given: Names) -> list[str]:
    """The names in the option `FACTORS`, of which there must be one at least."""
    names = name_list(given)
    if not names:
        raise InputError(f"Name the columns that hold the conditions, as in {spell('factors', ['freq', 'plaus'])}.")
    return names


def _require_between(name: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, int | float | np.integer | np.floating) and low < value < high):
        raise InputError(f"{spell(name)} takes a number between {low:.0f} and {high}, not {value!r}.")


def _pairs(name: str, given: Pairs) -> list[tuple[str, str]]:
    return named_values(spell(name), str(options_of(Analysis)[name].metavar), given)


def _one_for_each(name: str, given: Pairs) -> dict[str, str]:
    pairs = _pairs(name, given)
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError(f"{spell(name)} gives two values for one name. Keep one.")
    return dict(pairs)


def _several_for_each(name: str, given: Pairs) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for key, value in _pairs(name, given):
        lists.setdefault(key, []).append(value)
    # One text is a list with commas. In a real list, a comma is part of a value.
    return {key: name_list(values) if len(values) == 1 else values for key, values in lists.items()}
