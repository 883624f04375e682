"""Whether an experiment's source is a table of measures, or a corpus whose measures have to be computed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..featurize.words import FEATURES
from ..formats import ibex
from ..formats.da1.trials import is_da1
from ..formats.source import CorpusSource
from ..io import find_name, read_header
from ..messages import InputError, collect_notes, listing, name_list, spell
from ..mixed.compute import Computation
from ..paths import user_path
from ..prepare import CorpusOptions, prepare_corpus
from ..prepare.cleaning import Cleaning
from ..prepare.selection import Selection
from .computed import computed_from
from .from_corpus import FromCorpus
from .from_table import FromTable
from .options import TRIAL_MEASURES, USUAL_MEASURES, Choices

Observations = FromCorpus | FromTable


def read_observations(source: CorpusSource, choices: Choices) -> Observations:
    """A table that has the measures is taken as it is, unless its words are needed. Anything else is a corpus."""
    analysis, corpus_options = choices.analysis, choices.corpus_options
    if name_list(analysis.region_columns) or analysis.appended:
        return FromTable(source, choices)
    header = _header(source, corpus_options)
    columns = computed_from(header, choices.computations) if header else []

    def has_any(*names: str) -> bool:
        return any(find_name(columns, name) for name in names)

    # A table of features per fixation has nfd, and is a table of measures.
    is_of_fixations = has_any("fixation_index", "CURRENT_FIX_DURATION") and not has_any("nfd")
    measures = name_list(analysis.measures) or [*USUAL_MEASURES, *TRIAL_MEASURES]
    is_of_measures = has_any(*measures) and not is_of_fixations
    lacks_features = any(name in FEATURES and not has_any(name) for name in analysis.predictors)
    needs_words = (
        corpus_options.selection.regions or corpus_options.reading.region_marker or analysis.per or lacks_features
    )
    if is_of_measures and not needs_words:
        return FromTable(source, choices)

    try:
        corpus = prepare_corpus(source, replace(corpus_options, selection=Selection(), cleaning=Cleaning()))
        if corpus.readings is None:
            raise InputError("The source has texts, but nobody's reading of them. Give fixations or measures.")
    except InputError as error:
        if is_of_fixations or not header:
            raise
        _refuse_unknown_inputs(header, choices.computations)
        hint = f"If it is a table of measures, name them with {spell('measures')}. It has {listing(header, 30)}."
        hint += f" If it has a column for each region, name those with {spell('region_columns')}."
        if is_of_measures:
            hint = f"Its words are needed only for {spell('regions')}, {spell('per')} and computed covariates."
        raise InputError(f"{error} {hint}") from error
    return FromCorpus(corpus, choices)


def _refuse_unknown_inputs(header: list[str], computations: Sequence[Computation]) -> None:
    """A table may lack its measure only because of a mistyped column in the expression that computes it."""
    for place, computation in enumerate(computations):
        computation.sources(computed_from(header, computations[:place]))


def _header(source: CorpusSource, corpus_options: CorpusOptions) -> list[str]:
    """The names in a source that is one plain table, and otherwise none."""
    if corpus_options.words is not None or corpus_options.format is not None:
        return []
    if isinstance(source, pd.DataFrame):
        return [] if ibex.is_results(source) else [str(name) for name in source]
    if not isinstance(source, str | Path) or not user_path(source).is_file():
        return []
    path = user_path(source)
    if is_da1(path):
        return []
    with collect_notes(quiet=True):
        return (
            []
            if ibex.is_results(path)
            else read_header(path, corpus_options.reading.encoding, corpus_options.reading.sheet)
        )
