"""The paper's searches: `select` ranks features by correlation, and `compare` ranks regressors by error."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..featurize.words import FEATURES, LAYERED, WordOptions
from ..io import check_output, find_column, provenance
from ..lm.cosine import SUBTOKENS
from ..messages import InputError, collect_notes, listing, name_list, note, require_known, spell
from ..options import CACHE, DEVICE, FREQUENCIES, SEED, VECTORS, option, options_of, pick, takes_options
from ..paths import user_path
from . import paper
from .data import MEASURES, TableOptions, Words, checked_seed, extra_columns, fill_values, filled, read_words
from .model import BERT, EXTRA, LM, PACKAGES, FeatureOptions, feature_names, options_in_use, prepare
from .regressors import REGRESSORS, Task, fit_and_predict

BASELINE = ("length", "frequency")
DEFAULT_CANDIDATES = ("surprisal", "masked_surprisal", "cosine", "cosine_additive", "lm_cosine")
KNOWN_MEASURES = (
    *MEASURES,
    *("gaze_ms_skip0", "skip_rate"),  # Provo
    *("n_fix", "first_fix_dur", "total_fix_dur"),  # GECO: the three that the paper took
    *("first_fixation", "gaze", "go_past", "total_time", "n_fixations", "skipped"),
)
_FEWEST_WORDS = 10
# Salicchi and Lenci (2021), Table 2.
_TABLE_2 = {
    ("gradient_boosting", "baseline+surprisal+cosine"): paper.PUBLISHED_ERRORS,
    ("gradient_boosting", "baseline+surprisal+lm_cosine"): dict(
        zip(MEASURES, (4.37, 0.69, 2.978, 1.67, 11.78), strict=True)
    ),
    ("random_forest", "baseline+surprisal+cosine"): {"FFD": 0.74, "TRT": 1.76},
    ("random_forest", "baseline+surprisal+lm_cosine"): {"fixProp": 12.33},
    ("linear", "baseline+surprisal+cosine"): {"nFix": 4.49, "GPT": 3.08},
    ("random_forest", "baseline"): {"FFD": 0.77, "TRT": 1.84, "fixProp": 12.75},
    ("bayesian_ridge", "baseline"): {"GPT": 3.09},
    ("linear", "baseline"): {"nFix": 4.67},
}
_PAPER_FIX_PROP = {("random_forest", "nFix+GPT+TRT"): 3.15}
SAMPLE = option(None, "Use evenly spaced sentences with about this many words, for speed.", "WORDS", kind=int)

Split = tuple[pd.DataFrame, pd.DataFrame]


class Candidate(NamedTuple):
    """A feature that `select` ranks. Only a model's cosines have a layer and a pooling."""

    feature: str
    layer: int | None = None
    subtokens: str | None = None


@takes_options(TableOptions)
def select(
    tables: Any,
    add: str | Sequence[str] | None = option(
        None, f"The features to rank beside length and frequency. By default {', '.join(DEFAULT_CANDIDATES)}.", "LIST"
    ),
    *,
    measures: str | Sequence[str] | None = option(
        None, "The columns of eye measures. By default, those of ZuCo, Provo, GECO and eyetools.", "LIST"
    ),
    extra: str | Sequence[str] | None = EXTRA,
    lm: str | Path | None = LM,
    bert: str | Path | None = BERT,
    subtokens: str | None = option(
        None,
        "A word's vector for the cosines: its first subtoken's, or their mean. By default, both.",
        choices=SUBTOKENS,
    ),
    frequencies: str | Path | None = FREQUENCIES,
    vectors: str | Path | Sequence[str | Path] | None = option(None, VECTORS.help, "FILE", repeat=True),
    sample: int | None = SAMPLE,
    plot: str | Path | None = option(None, "Draw the correlations by layer, to a .png, .svg or .pdf file.", "FILE"),
    device: str = DEVICE,
    cache: bool = CACHE,
    **reading: Any,
) -> pd.DataFrame:
    """Rank features, at every layer and pooling, by Spearman's correlation with the eye measures of some corpora.

    Parameters
    ----------
    tables : path or DataFrame, or a list or dict of them
        Tables with a row for each word, and its measures averaged over readers.

    Returns
    -------
    DataFrame
        A row for each feature, layer and pooling (`subtokens`), strongest first. `mean` averages over each corpus's
        measures and then over the corpora, with a skip rate's sign reversed. `partial` is that mean with length and
        frequency held constant.
    """
    require_known("option", reading, options_of(select))
    files = [vectors] if isinstance(vectors, str | Path) else list(vectors or [])
    if plot is not None:
        from ..style import FIGURE_SUFFIXES, save_figure
        from .plots import plot_layers

        check_output(plot, suffixes=FIGURE_SUFFIXES)
    wanted = feature_names([*BASELINE, *(name_list(add) or DEFAULT_CANDIDATES)], bool(files))
    given = {"lm": lm, "bert": bert, "subtokens": subtokens}
    named: dict[str, Any] = {name: value for name, value in given.items() if value}
    options, runtime = WordOptions(**named, layer="all", frequencies=frequencies), Runtime(device, cache=cache)
    with collect_notes() as notes:
        options_in_use(named, wanted)
        corpora = {name: read_words(source, **reading).sample(sample) for name, source in _named(tables).items()}
        eyes = _eye_measures(corpora, name_list(measures))
        reserved = [*FEATURES, *(name for table in eyes.values() for name in table)]
        extras = {name: extra_columns(words, name_list(extra), reserved) for name, words in corpora.items()}
        found = {}
        for name, words in corpora.items():
            computed, models = _candidates(words, wanted, files, options, runtime)
            features = {Candidate(str(column)): values for column, values in extras[name].items()} | computed
            found[name] = _correlate(features, eyes[name], name)
        result = _rank(list(features), found)
    result.attrs["eyetools"] = {
        "sources": {name: {"source": words.label, "words": len(words.rows)} for name, words in corpora.items()},
        "files": [words.label for words in corpora.values()],
        "models": models,
        "frequencies": str(frequencies or "wordfreq"),
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    if plot is not None:
        save_figure(plot_layers(result), plot)
    return result


def _named(tables: Any) -> dict[str, Any]:
    if isinstance(tables, Mapping) and tables:
        return {str(name): _file(source) for name, source in tables.items()}
    sources = [_file(source) for source in (tables if isinstance(tables, list | tuple) else [tables])]
    if not sources:
        raise InputError("There is no table to correlate with. Give a table of words with their eye measures.")
    names = [_name(source) for source in sources]
    return {
        f"{name}{number}" if names.count(name) > 1 else name: source
        for number, (name, source) in enumerate(zip(names, sources, strict=True), 1)
    }


def _file(source: Any) -> Any:
    if isinstance(source, str | Path) and (folder := user_path(source)).is_dir():
        return folder / ("training_data.csv" if (folder / "training_data.csv").exists() else "words.csv")
    return source


def _name(source: Any) -> str:
    if not isinstance(source, str | Path):
        return "table"
    path = user_path(source).resolve()
    return path.parent.name if path.stem in ("words", "training_data") else path.stem


def _eye_measures(corpora: dict[str, Words], asked: list[str]) -> dict[str, pd.DataFrame]:
    eyes = {}
    for name, words in corpora.items():
        present = [measure for measure in asked or KNOWN_MEASURES if find_column(words.table, measure)]
        if not present:
            raise InputError(
                f"{words.label} has none of the eye measures {listing(asked or KNOWN_MEASURES)}. "
                f"Name its measures in {spell('measures')}, from: {listing(words.table.columns, 15)}."
            )
        eyes[name] = words.columns(present, missing=True)
    if nowhere := [measure for measure in asked if not any(measure in table for table in eyes.values())]:
        raise InputError(f"No table has the measure {listing(nowhere)}. Check its spelling.")
    return eyes


def _candidates(
    words: Words, add: list[str], files: list[Any], options: WordOptions, runtime: Runtime
) -> tuple[dict[Candidate, pd.Series], dict[str, Any]]:
    """The features at every layer and pooling, with a `vector_cosine` for each file; and their models' records."""
    found, records = {}, {}
    for file in files:
        table, models, _ = paper.features(words.sentences, ["vector_cosine"], WordOptions(vectors=file), runtime)
        name = f"vector_cosine:{file}" if len(files) > 1 else "vector_cosine"
        found[Candidate(name)], records[name] = table["vector_cosine"], models["vectors"]
    others = [name for name in add if not (files and name == "vector_cosine")]
    # The first pass computes both poolings, and the runtime remembers it.
    for pooling in [options.subtokens] if options.subtokens else SUBTOKENS:
        table, models, origins = paper.features(words.sentences, others, replace(options, subtokens=pooling), runtime)
        for name in others:
            for layer, column in enumerate(column for column, origin in origins.items() if origin.feature == name):
                found[Candidate(name, layer, pooling) if name in LAYERED else Candidate(name)] = table[column]
    return found, records | {role: {key: model[key] for key in ("name", "revision")} for role, model in models.items()}


def _correlate(
    candidates: dict[Candidate, pd.Series], eyes: pd.DataFrame, corpus: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Candidates x measures, plain and partial. All candidates are judged on the same words."""
    features = pd.concat(list(candidates.values()), axis=1, ignore_index=True)
    complete = features.notna().all(axis=1)
    if not complete.all():
        note(f"{corpus}: {(~complete).sum():,} of {len(complete):,} words lack some feature, and are left out.")
    plain, partial = {}, {}
    for measure, values in eyes.items():
        rows = complete & values.notna()
        if rows.sum() < _FEWEST_WORDS or values[rows].nunique() < 2:
            raise InputError(
                f"{corpus}: {measure} does not vary, or too few words ({rows.sum()}) have it and every feature. "
                "Leave out that measure, or the feature that is mostly missing."
            )
        if lacking := (complete & ~rows).sum():
            note(f"{corpus}: {lacking:,} more words lack {measure}, and are left out for that measure.")
        ranks = np.column_stack([features[rows].rank(), values[rows].rank()])
        ranks -= ranks.mean(axis=0)
        controls = ranks[:, [list(candidates).index(Candidate(name)) for name in BASELINE]]
        plain[measure] = _correlations_with_last(ranks)
        partial[measure] = _correlations_with_last(ranks - controls @ np.linalg.lstsq(controls, ranks, rcond=None)[0])
    return pd.DataFrame(plain), pd.DataFrame(partial)


def _correlations_with_last(centred: np.ndarray) -> np.ndarray:
    """Pearson's correlation of each column with the last; missing for a column that does not vary."""
    norms = np.linalg.norm(centred, axis=0)
    units = centred / np.where(norms > 1e-3, norms, np.nan)
    return units[:, :-1].T @ units[:, -1]


def _rank(candidates: list[Candidate], found: dict[str, tuple[pd.DataFrame, pd.DataFrame]]) -> pd.DataFrame:
    def mean(tables: list[pd.DataFrame]) -> pd.Series:
        # A harder word is skipped less, so a skip rate would cancel the durations unless its sign is reversed.
        signed = [table * [-1 if name.lower().startswith("skip") else 1 for name in table] for table in tables]
        return pd.concat([table.mean(axis=1, skipna=False) for table in signed], axis=1).mean(axis=1, skipna=False)

    plain, partial = (list(tables) for tables in zip(*found.values(), strict=True))
    means = pd.DataFrame({"mean": mean(plain), "partial": mean(partial)})
    details = [table.add_prefix(f"{corpus}_") for corpus, table in zip(found, plain, strict=True)]
    table = pd.concat([pd.DataFrame(candidates).astype({"layer": "Int64"}), means, *details], axis=1)
    return table.sort_values("mean", key=abs, ascending=False, kind="stable", ignore_index=True)


@takes_options(FeatureOptions, TableOptions)
def compare(
    table: Any,
    fixprop: bool = option(False, "Search instead for the best way to predict fixProp from the other measures."),
    *,
    regressors: str | Sequence[str] | None = option(None, f"Any of {', '.join(REGRESSORS)}. By default, all.", "LIST"),
    add: str | Sequence[str] | None = option(
        None, "The features to try beside length and frequency. By default surprisal, cosine and lm_cosine.", "LIST"
    ),
    sample: int | None = SAMPLE,
    seed: int = SEED,
    device: str = DEVICE,
    cache: bool = CACHE,
    **given: Any,
) -> pd.DataFrame:
    """Compare regressors and sets of features on held-out sentences, as in the paper's Table 2.

    The sets are length and frequency: alone, with each other feature, and with that feature and surprisal.

    Parameters
    ----------
    table : path or DataFrame
        A table as for `train`. Sentences whose id is a multiple of 3 are held out.

    Returns
    -------
    DataFrame
        Mean absolute errors, best first, beside the paper's. With `fixprop`, a row for each regressor and each set of
        the other four measures, length and frequency, scored with the true measures and with predicted ones.
    """
    require_known("option", given, options_of(compare))
    names, seed = name_list(regressors) or list(REGRESSORS), checked_seed(seed)
    require_known("regressor", names, REGRESSORS)
    usual = ("surprisal", "cosine") if fixprop else ("surprisal", "cosine", "lm_cosine")
    with collect_notes() as notes:
        words = read_words(table, **pick(TableOptions, given)).sample(sample)
        measures, held = pd.DataFrame(words.targets(), columns=MEASURES), (words.folds(3) == 0).repeat(words.sizes)
        chosen = FeatureOptions([*BASELINE, *(name_list(add) or usual)], **pick(FeatureOptions, given))
        options, models = chosen.resolved("paper")
        features = prepare(words, "paper", options, Runtime(device, cache=cache)).table
        added = [name for name in features if name not in BASELINE]
        features = pd.DataFrame(filled(features, fill_values(features[~held])), columns=features.columns).join(measures)
        search = _search_fix_prop if fixprop else _search_measures
        result = search((features[~held], features[held]), names, added, seed)
    for name, recipe in reversed(options["cosines"].items()):
        models[LAYERED[name]] |= recipe
    result.attrs["eyetools"] = {
        "source": words.label,
        "training_words": int((~held).sum()),
        "held_out_words": int(held.sum()),
        "seed": seed,
        "frequencies": options.get("frequencies", "wordfreq"),
        "vectors": options.get("vectors"),
        "cosines": options["cosines"],
        "models": models,
        "versions": provenance(*PACKAGES),
        "notes": notes,
    }
    return result


def _search_measures(split: Split, names: list[str], added: list[str], seed: int) -> pd.DataFrame:
    seen, held = split
    with_surprisal = [("surprisal", name) for name in added if "surprisal" in added and name != "surprisal"]
    additions = [(), *((name,) for name in added), *with_surprisal]
    tasks = [_task(seen, [*BASELINE, *addition], measure, [held]) for addition in additions for measure in MEASURES]
    rows = []
    for name in names:
        predicted = iter(fit_and_predict(name, tasks, seed))
        for addition in additions:
            label = "+".join(("baseline", *addition))
            errors = {measure: _error(next(predicted)[0], held[measure]) for measure in MEASURES}
            in_paper = _TABLE_2.get((name, label), {})
            published = {f"paper_{measure}": in_paper.get(measure, np.nan) for measure in MEASURES}
            mean = np.mean([*errors.values()])
            rows.append({"regressor": name, "features": label, **errors, "mean": mean, **published})
    return pd.DataFrame(rows).sort_values("mean", kind="stable", ignore_index=True)


def _search_fix_prop(split: Split, names: list[str], added: list[str], seed: int) -> pd.DataFrame:
    seen, held = split
    boosting = [_task(seen, [*BASELINE, *added], measure, [held]) for measure in paper.BOOSTED]
    boosted = zip(paper.BOOSTED, fit_and_predict("gradient_boosting", boosting, seed), strict=True)
    guessed = held.assign(**{measure: values.clip(0, 100) for measure, (values,) in boosted})
    candidates = [*paper.BOOSTED, *BASELINE]
    subsets = [list(subset) for size in range(1, len(candidates) + 1) for subset in combinations(candidates, size)]
    tasks = [_task(seen, columns, "fixProp", [guessed, held]) for columns in subsets]
    rows = []
    for name in names:
        for columns, predicted in zip(subsets, fit_and_predict(name, tasks, seed), strict=True):
            label, errors = "+".join(columns), [_error(values, held["fixProp"]) for values in predicted]
            rows.append([name, label, *errors, _PAPER_FIX_PROP.get((name, label), np.nan)])
    result = pd.DataFrame(rows, columns=["regressor", "inputs", "mae_from_predicted", "mae_from_true", "paper"])
    return result.sort_values("mae_from_predicted", kind="stable", ignore_index=True)


def _task(seen: pd.DataFrame, columns: list[str], measure: str, new: list[pd.DataFrame]) -> Task:
    return seen[columns].to_numpy(), seen[measure].to_numpy(), [table[columns].to_numpy() for table in new]


def _error(predicted: np.ndarray, truth: pd.Series) -> float:
    return float(np.abs(predicted - truth.to_numpy()).mean())
