"""`materials`: whether an experiment's conditions are matched, from the stimuli alone."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ..cell_means import cell_means
from ..corpus import Corpus
from ..factorial import ONE_REGION
from ..featurize import features
from ..io import labels_of
from ..messages import InputError, collect_notes, name_list, named_values, note, spell
from ..options import Names, as_keywords, parse_options, takes_options
from ..prepare import CorpusOptions, CorpusSource, prepare_corpus
from ..record import Record
from ..report.labels import Labels
from ..report.means import Means
from .materials_comparisons import compare_conditions, table_of_differences, table_of_tests
from .materials_design import StimulusDesign, stimulus_design
from .materials_options import (
    STIMULUS_FEATURES,
    MaterialsOptions,
    StimulusFeature,
    StimulusScoring,
    chosen_features,
    parse_intended,
)
from .materials_write_up import MaterialsReport
from .options import FACTORS, factor_names
from .results import Results, check_results_folder
from .roles import check_factors

_TABLE_FILES = ("means.csv", "tests.csv", "differences.csv", "regions.csv")


@takes_options(MaterialsOptions, CorpusOptions)
def materials(source: CorpusSource, factors: Names = FACTORS, **options: Any) -> Results:
    """Compare the conditions' length, frequency, surprisal and chance of a skip in each region, with tests over items.

    Parameters
    ----------
    source : path, DataFrame, dict or Corpus
        The stimuli, in any form that `read_corpus` takes, with each text's item and conditions.

    Returns
    -------
    Results
        Its `tables` are `means`, `tests` (with `confound` and the `items` that cause it), each item's `differences`,
        and the features of each text's `regions`.
    """
    choices, reading = parse_options({"factors": factors, **options}, MaterialsOptions, CorpusOptions)
    results = _check_materials(source, choices, reading)
    if choices.output is not None:
        results.save(choices.output)
    return results


def _check_materials(source: CorpusSource, choices: MaterialsOptions, reading: CorpusOptions) -> Results:
    wanted = chosen_features(choices.add)
    factors = factor_names(choices.factors)
    alpha = choices.alpha
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise InputError(f"{spell('alpha')} takes a number between 0 and 1, not {alpha!r}.")

    with collect_notes() as notes:
        corpus = prepare_corpus(source, reading)
        check_results_folder(choices.output, "materials", _TABLE_FILES, corpus.files)
        design = stimulus_design(corpus, factors, choices.item, name_list(choices.between_items))
        check_factors(design.levels)
        manipulations = parse_intended(choices.intended, design.factors)
        has_regions = "region" in corpus.words
        if not has_regions:
            note(f"There are no regions, so whole texts are compared. Name one: {spell('regions', {'target': '5'})}.")
        words = _scored_words(corpus, wanted, choices.scoring)
    record = Record.from_dict(words.attrs["eyetools"])

    words["region"] = labels_of(corpus.words["region"]) if has_regions else ONE_REGION
    regions = _by_region(words, wanted, design)
    region_names = list(regions["region"].unique())
    columns = {feature.column: _value_column(feature.column) for feature in wanted}
    labels = Labels(dict(named_values(spell("labels"), "NAME=TEXT", choices.labels)))
    labels.check(columns, {**design.levels, "region": region_names})

    comparisons = compare_conditions(regions, columns, design, manipulations, alpha)
    means = _means_over_items(regions, columns, design)
    shown = Means(means, design.levels, region_names if has_regions else [], labels, unit="items")
    report = MaterialsReport(shown, comparisons, record, alpha, notes)
    tables = {
        "means": means.rename(columns={"measure": "feature"}),
        "tests": table_of_tests(comparisons),
        "differences": table_of_differences(comparisons),
        "regions": _with_plain_names(regions, [*columns, "words"]),
    }
    saved_record = {
        "factors": design.factors,
        "item": design.item,
        "alpha": alpha,
        "notes": notes,
        "features": record.to_dict(),
    }
    return Results("materials", tables, saved_record, shown, report.write_up, corpus.files)


def _scored_words(corpus: Corpus, wanted: list[StimulusFeature], scoring: StimulusScoring) -> pd.DataFrame:
    """A row for each word, with its features."""
    # A factor may be called frequency or length. The design has its values, so the feature can take the name here.
    words = corpus.words.drop(columns=[feature.column for feature in STIMULUS_FEATURES], errors="ignore")
    texts = replace(corpus, words=words, fixations=None, readers=None, measures=None)
    return features(texts, "word", [feature.name for feature in wanted], **as_keywords(scoring))


def _value_column(name: str) -> str:
    """The name of a computed column while it stands beside the factors, one of which may have its plain name."""
    return f"{name}_value"


def _with_plain_names(regions: pd.DataFrame, computed: list[str]) -> pd.DataFrame:
    """The computed columns under their plain names, wherever no factor has taken one."""
    return regions.rename(columns={_value_column(name): name for name in computed if name not in regions})


def _by_region(words: pd.DataFrame, wanted: list[StimulusFeature], design: StimulusDesign) -> pd.DataFrame:
    """A row for each region of each text in the design, with its item, its condition, its words and its features."""
    words = words[words["text_id"].isin(design.texts.index)].sort_values("word_index", kind="stable")
    regions = words.groupby(["text_id", "region"], sort=False)
    values = {_value_column("words"): regions["word"].agg(" ".join)}
    for feature in wanted:
        # A sum that lacked a word would be too small, so it is missing if any word's value is.
        pooled = regions[feature.column].agg(feature.pooling, skipna=feature.pooling == "mean")
        values[_value_column(feature.column)] = pooled.astype(float)
    table = pd.DataFrame(values).reset_index()

    conditions = design.texts.loc[table["text_id"]].reset_index(drop=True)
    keys = [name for name in ("text_id", "region") if name != design.item]
    return pd.concat([table[keys], conditions, table[list(values)]], axis=1)


def _means_over_items(regions: pd.DataFrame, columns: dict[str, str], design: StimulusDesign) -> pd.DataFrame:
    """Each feature's mean in each region and condition, as `describe` gives it."""
    cells = ["region", *design.factors]
    means = cell_means(regions, cells, list(columns.values()), design.item, pooled=False)
    feature_of_column = {column: feature for feature, column in columns.items()}
    means["measure"] = means["measure"].map(feature_of_column)
    return means.astype(dict.fromkeys(cells, "str"))
