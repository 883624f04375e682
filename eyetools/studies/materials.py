"""`materials`: whether an experiment's conditions are matched, from the stimuli alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..corpus import Corpus, Text, constant_within
from ..design import in_order, item_column, item_stems, sorted_labels, told_apart, varies_within
from ..families import families
from ..featurize import features
from ..io import column_named, find_name, labels_of
from ..messages import (
    InputError,
    collect_notes,
    listing,
    name_list,
    named_values,
    nearest,
    note,
    require_known,
    spell,
    tell,
)
from ..mixed.describe import cell_means
from ..mixed.document import (
    Block,
    Document,
    Heading,
    Items,
    Paragraph,
    Table,
    capital,
    counted,
    decimals,
    italic,
    p_is,
    p_value,
    series,
    styled,
)
from ..mixed.labels import Labels
from ..mixed.means import Means
from ..mixed.methods import feature_sentences
from ..mixed.references import with_references
from ..options import (
    CACHE,
    DEVICE,
    EYELM,
    FREQUENCIES,
    LANGUAGE,
    LM,
    SEED,
    UNIT,
    option,
    options_of,
    pick,
    takes_options,
)
from ..prepare import read_corpus
from ..record import Record
from .factorial import FACTORS, ONE_REGION, check_factors, factor_names
from .results import Results, WriteUp, check_results_folder

# Each feature's column, and how the words of a region are pooled.
_FEATURES = {
    "length": ("length", "sum"),
    "frequency": ("frequency", "mean"),
    "surprisal": ("surprisal", "sum"),
    "eyelm": ("eyelm_skip_probability", "mean"),
}
_TABLES = ("means", "tests", "differences", "regions")
# A model scores the same words a little differently in another batch, and that is no difference.
_ROUNDING = 1e-3
_OUTLYING_SDS = 2.5


@takes_options(read_corpus)
def materials(
    source: Any,
    factors: Any = FACTORS,
    *,
    item: str | None = option(
        None, "The column that is the same in all the versions of an item. By default item or the like.", "COLUMN"
    ),
    between_items: Any = option(
        None, "Factors whose levels have different items, whatever their numbers.", "LIST", repeat=True
    ),
    add: Any = option(
        None, "Which of length, frequency, surprisal and eyelm to compare. By default, all.", "LIST", repeat=True
    ),
    intended: Any = option(
        None,
        "A difference that is the manipulation, and no confound, as in freq=frequency.",
        "FACTOR=LIST",
        repeat=True,
    ),
    alpha: float = option(0.05, "A difference with a p value below this is flagged.", "P"),
    labels: Any = option(None, "What the report calls a factor, level or region.", "NAME=TEXT", repeat=True),
    output: str | Path | None = option(None, "The folder to write the results into.", "DIR"),
    lm: str = LM,
    unit: str = UNIT,
    language: str | None = LANGUAGE,
    frequencies: str | Path | None = FREQUENCIES,
    eyelm: Any = EYELM,
    seed: int = SEED,
    device: str = DEVICE,
    cache: bool = CACHE,
    **reading: Any,
) -> Results:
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
    require_known("option", reading, options_of(materials))
    wanted = name_list(add) or list(_FEATURES)
    require_known("feature", wanted, _FEATURES)
    factors = factor_names(factors)
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise InputError(f"{spell('alpha')} takes a number between 0 and 1, not {alpha!r}.")
    with collect_notes() as notes:
        corpus = read_corpus(source, **pick(read_corpus, reading))
        check_results_folder(output, "materials", [f"{name}.csv" for name in _TABLES], corpus.files)
        design = _design(corpus, factors, item, name_list(between_items))
        item, *names = map(str, design)
        levels = {name: design[name].cat.categories.tolist() for name in names}
        check_factors(levels)
        meant = _intended(intended, names)
        regions = labels_of(corpus.words["region"]) if "region" in corpus.words else ONE_REGION
        if "region" not in corpus.words:
            note(f"There are no regions, so whole texts are compared. Name one: {spell('regions', {'target': '5'})}.")
        # Only the words go on, since a factor may be called frequency or length.
        bare = corpus.words.drop(columns=[name for name, _ in _FEATURES.values()], errors="ignore")
        models = {"lm": lm, "unit": unit, "language": language, "frequencies": frequencies, "eyelm": eyelm}
        texts = replace(corpus, words=bare, fixations=None, readers=None, measures=None)
        words = features(texts, "word", wanted, seed=seed, device=device, cache=cache, **models)
        pooling = {_FEATURES[name][0]: _FEATURES[name][1] for name in wanted}
        values = _by_region(words.assign(region=regions), pooling, design)
    keys = design.loc[values.index.get_level_values("text_id")].set_axis(values.index).reset_index("region")
    given = Labels(dict(named_values(spell("labels"), "NAME=TEXT", labels)))
    given.check(pooling, levels | {"region": keys["region"].unique()})
    table = pd.concat([keys.reset_index(), values.add_suffix("_value").reset_index(drop=True)], axis=1)
    tests, differences = _compare(table, list(pooling), item, levels, meant, alpha)
    means = cell_means(table, ["region", *names], [f"{name}_value" for name in pooling], item, pooled=False)
    means = means.assign(measure=means["measure"].str.removesuffix("_value")).astype(
        dict.fromkeys(["region", *names], "str")
    )
    regional = table.rename(columns={f"{name}_value": name for name in (*pooling, "words") if name not in table})
    record = Record.from_dict(words.attrs["eyetools"])
    shown = Means(means, levels, [*keys["region"].unique()] * ("region" in corpus.words), given, unit="items")
    tables = {"means": means.rename(columns={"measure": "feature"}), "tests": tests, "differences": differences}
    results = Results(
        "materials",
        tables | {"regions": regional},
        {"factors": names, "item": item, "alpha": alpha, "notes": notes, "features": record.to_dict()},
        lambda: _write_up(shown, tests, record, alpha, notes),
        corpus.files,
    )
    if output is not None:
        results.save(output)
    return results


def _design(corpus: Corpus, factors: list[str], item: str | None, between_items: list[str]) -> pd.DataFrame:
    """The item and the conditions of each text that is in a condition, by `text_id`."""
    tables = [table for table in (corpus.words, corpus.readings) if table is not None]
    known = list(dict.fromkeys(str(name) for table in tables for name in table))
    found = [name for table in tables if (name := item_column(table)) != "text_id"]
    if not (item := item or next(iter(found), None)) or not find_name(known, item):
        raise InputError(
            f"The stimuli have no column {item or 'item'}, which pairs an item's versions. "
            f"Name it with {spell('item')}."
        )
    columns = {}
    for name in (column_named(known, name) for name in (item, *factors)):
        table = next(table for table in tables if name in table)
        if name in columns or not constant_within(table[name], pd.factorize(table["text_id"])[0]):
            raise InputError(
                f"{name} must be named once, and have one value in each text. Give each version its own row."
            )
        columns[name] = labels_of(table[name]).groupby(table["text_id"], sort=False).first()
    design = pd.DataFrame(columns).reindex(corpus.words["text_id"].unique())
    if not len(placed := design.dropna()):
        raise InputError(f"No text has a value in each of {listing(columns)}. Check those columns.")
    if len(placed) < len(design):
        tell(f"{counted(len(design) - len(placed), 'text')} without an item or a condition (fillers) were left out.")
    item, *factors = columns
    between = [column_named(factors, name) for name in between_items]
    placed = placed.assign(**{item: told_apart(placed[item], placed, between)})
    texts = {text_id: text for text_id, text in corpus.texts().items() if text_id in placed.index}
    for factor in factors:
        if factor not in between:
            _check_pairing(placed[item], placed[factor], texts)
    return placed.apply(in_order)


def _check_pairing(items: pd.Series, levels: pd.Series, texts: dict[str, Text]) -> None:
    """Refuse items that should pair across a factor's levels and do not: an unpaired test would miss a confound."""
    sets = levels.groupby(items).agg(frozenset)
    if (sets.map(len) > 1).any():
        # Each set of items may have its own levels, but none only a part of those of another.
        short = sets.index[[any(own < other for other in sets.unique()) for own in sets]]
        if len(short):
            raise InputError(
                f"Item(s) {listing(sorted_labels(short), 12)} lack a level of {levels.name} that the others have, so "
                "they do not pair. Correct their numbers, or leave them out."
            )
        return
    for groups in (items.map(item_stems(items.unique())), families(texts).reindex(items.index)):
        if groups.notna().all() and varies_within(levels, groups) and _share_most_words(texts, groups):
            pair = items[groups == groups[levels.groupby(groups).transform("nunique") > 1].iloc[0]].unique()
            raise InputError(
                f"No item has two levels of {levels.name}, so none pairs, but items such as {listing(pair)} look like "
                f"versions of one. If they are, give them one number, and name its column with {spell('item')}. If "
                f"they are different items, say {spell('between_items', levels.name)}."
            )


def _share_most_words(texts: dict[str, Text], groups: pd.Series) -> bool:
    """Whether the texts of most groups have over half of their words in common."""
    shares = []
    for text_ids in groups.groupby(groups).groups.values():
        words = [set(texts[text_id].words) for text_id in text_ids]
        shares.append(len(set.intersection(*words)) / min(map(len, words)))
    return bool(np.median(shares) > 0.5)


def _intended(given: Any, factors: list[str]) -> set[tuple[str, str]]:
    columns = {name: column for feature, (column, _) in _FEATURES.items() for name in (feature, column)}
    pairs = {
        (factor, name)
        for factor, text in named_values(spell("intended"), "FACTOR=LIST", given)
        for name in name_list(text)
    }
    require_known("feature", (name for _, name in pairs), columns)
    for factor in (factor for factor, _ in pairs if not set(factor.split(":")) <= set(factors)):
        raise InputError(f"{spell('intended')} names {factor}, which is no factor. {nearest(factor, factors)}")
    return {(factor, columns[name]) for factor, name in pairs}


def _by_region(words: pd.DataFrame, pooling: dict[str, str], design: pd.DataFrame) -> pd.DataFrame:
    """A row for each region of each text. A sum is missing if any word's value is."""
    words = words[words["text_id"].isin(design.index)].sort_values("word_index", kind="stable")
    regions = words.groupby(["text_id", "region"], sort=False)
    values = {name: regions[name].agg(how, skipna=how == "mean").astype(float) for name, how in pooling.items()}
    return pd.DataFrame({"words": regions["word"].agg(" ".join), **values})


@dataclass(frozen=True)
class _Contrast:
    """One comparison in one region. `high` and `low` have a value for each item."""

    term: str
    name: str
    high: pd.Series
    low: pd.Series


def _contrasts(rows: pd.DataFrame, column: str, item: str, levels: dict[str, list[str]]) -> Iterator[_Contrast]:
    """Each pair of a factor's levels, averaged over the other factors; then the interactions of two-level factors."""
    cells = rows.groupby([item, *levels])[column].mean()

    def by_item(*factors: str) -> pd.DataFrame:
        table = cells.groupby([item, *factors]).mean().unstack(list(factors))
        return table.reindex(
            columns=pd.MultiIndex.from_product([levels[name] for name in factors])
            if factors[1:]
            else levels[factors[0]]
        )

    for factor in levels:
        table = by_item(factor)
        for low, high in combinations(levels[factor], 2):
            yield _Contrast(factor, f"{high} − {low}", table[high], table[low])
    for first, second in combinations((name for name, some in levels.items() if len(some) == 2), 2):
        table = by_item(first, second)
        # The factor that varies within items goes first, since its effect is then known for each item.
        if not (table[levels[first][0]].notna().any(axis=1) & table[levels[first][1]].notna().any(axis=1)).any():
            table = table.swaplevel(axis=1)
            (a, b), (c, d) = levels[second], levels[first]
        else:
            (a, b), (c, d) = levels[first], levels[second]
        high, low = (table[b, level] - table[a, level] for level in (d, c))
        yield _Contrast(f"{first}:{second}", f"({b} − {a}) for {d} − for {c}", high, low)


def _test(contrast: _Contrast, alpha: float) -> tuple[dict[str, Any], pd.Series]:
    """A paired t test; or Welch's, if most items have only one of the two. Also each item's part in it."""
    high, low = contrast.high.dropna(), contrast.low.dropna()
    parts = (high - low).dropna()
    if paired := 2 * len(parts) > len(high.index.union(low.index)):
        parts = parts.mask(parts.abs() < _ROUNDING, 0)
        difference, error, df = parts.mean(), parts.sem(), len(parts) - 1.0
    else:
        middle, squares = (high.mean() + low.mean()) / 2, np.array([high.sem(), low.sem()]) ** 2
        parts = pd.concat([high - middle, middle - low]) * 2
        difference, error = high.mean() - low.mean(), squares.sum() ** 0.5
        with np.errstate(all="ignore"):
            df = squares.sum() ** 2 / (squares**2 / [len(high) - 1, len(low) - 1]).sum() if error else len(parts) - 2.0
    # If every item differs by the same amount, there is no error, and the difference is certain.
    statistic = difference / error if error else np.copysign(np.inf, difference) if abs(difference) > 1e-9 else 0
    p = 2 * stats.t.sf(abs(statistic), df)
    far = parts.index[(parts - parts.median()).abs() > _OUTLYING_SDS * parts.std() + _ROUNDING]
    row = {"test": "paired" if paired else "Welch", "n_items": len(parts), "difference": difference, "std_error": error}
    row |= {"statistic": statistic, "df": df, "p_value": p, "differs": bool(p < alpha)}
    row |= {"items": _causes(parts) if p < alpha else [], "outlying_items": list(far)}
    return row, parts


def _causes(parts: pd.Series) -> list[str]:
    """The items with the largest differences, as many as must go to leave a tenth of the mean. Equal ones go together.

    >>> _causes(pd.Series({"a": 0, "b": 4, "c": 1, "d": 4, "e": -1}))
    ['b', 'd']
    """
    ranked = (parts * np.sign(parts.mean())).sort_values(ascending=False, kind="stable")
    left = ranked[::-1].expanding().mean()[::-1].shift(-1, fill_value=0)
    return ranked.index[ranked >= ranked.iloc[(left <= ranked.mean() / 10).argmax()]].tolist()


def _compare(
    table: pd.DataFrame,
    names: list[str],
    item: str,
    levels: dict[str, list[str]],
    meant: set[tuple[str, str]],
    alpha: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    tests, differences = [], []
    for (region, rows), name in product(table.groupby("region", sort=False), names):
        for contrast in _contrasts(rows, f"{name}_value", item, levels):
            row, parts = _test(contrast, alpha)
            which = {"region": region, "feature": name, "term": contrast.term, "contrast": contrast.name}
            intended = (contrast.term, name) in meant
            flags = {"intended": intended, "confound": row["differs"] and not intended, "n_causes": len(row["items"])}
            tests.append(which | row | flags | {key: ", ".join(row[key]) for key in ("items", "outlying_items")})
            differences += [which | {"item": one, "difference": part} for one, part in parts.items()]
    return pd.DataFrame(tests), pd.DataFrame(differences)


def _write_up(means: Means, tests: pd.DataFrame, record: Record, alpha: float, notes: list[str]) -> WriteUp:
    labels, rows = means.labels, tests.to_dict("records")

    def region(row: dict[Any, Any]) -> str:
        return labels.condition("region", row["region"]) if means.regions else "whole text"

    def compared(row: dict[Any, Any]) -> str:
        if row["term"] not in means.factors:
            return " × ".join(map(labels.column, row["term"].split(":")))
        pair = (labels.level(row["term"], level) for level in row["contrast"].split(" − "))
        return f"{labels.column(row['term'])} ({' − '.join(pair)})"

    def told(row: dict[Any, Any]) -> str:
        test = f"{italic('t')}({row['df']:.4g}) = {decimals(row['statistic'])}, {p_is(row['p_value'])}"
        items = row["items"].split(", ")
        cause = f"It comes from {'items' if items[1:] else 'item'} {listing(items, 12)}."
        if 2 * row["n_causes"] > row["n_items"]:
            cause = f"It runs through most items, and is largest in items {listing(items[:5])}."
        return (
            f"{capital(region(row))}: {labels.column(row['feature'])} differs with {compared(row)}, by "
            f"{decimals(row['difference'])} ({test if np.isfinite(row['statistic']) else 'the same in every item'})."
            + f" {cause}"
            * bool(row["confound"] and np.isfinite(row["statistic"]))
        )

    cells: list[list[str] | str] = []
    for name, some in groupby(rows, key=region):
        cells.append(capital(name))
        for feature, own in groupby(some, key=lambda row: row["feature"]):
            for place, row in enumerate(own):
                verdict = "confound" if row["confound"] else "intended" * row["differs"]
                numbers = [
                    decimals(row["difference"]),
                    decimals(row["statistic"]).replace("inf", "∞"),
                    decimals(row["df"], 1),
                ]
                names = [capital(labels.column(feature)) * (not place), capital(compared(row)), verdict]
                cells.append([*names, *numbers, p_value(row["p_value"], apa=True)])
    header = ["Feature", "Comparison", "Flag", "Difference", italic("t"), italic("df"), italic("p")]
    kinds = {"paired": f"paired {italic('t')} tests over items", "Welch": f"Welch’s {italic('t')} tests between items"}
    used = series(kinds[kind] for kind in tests["test"].unique())
    footnote = f"{capital(used)}, averaged over the other factors. The {italic('p')} values are not corrected."
    table = Table("Differences between the conditions", header, cells, 3, footnote, "Table 2", name="tests")
    confounds = [told(row) for row in rows if row["confound"]]
    outlying = [
        f"{capital(region(row))}: in {labels.column(row['feature'])} by {compared(row)}, item {row['outlying_items']}."
        for row in rows
        if row["outlying_items"] and not row["confound"]
    ]
    verdict = (
        f"{capital(counted(len(confounds), 'difference', True))} between the conditions may confound the results."
        if confounds
        else "No unintended difference between the conditions was significant. "
        "With few items, that is weak evidence of a match."
    )
    meant = tests[tests["intended"]].groupby(["feature", "term"])["differs"].any()
    absent = [f"{capital(labels.column(name))} by {labels.effect(term)}." for name, term in meant.index[~meant]]
    findings: list[Block] = [
        Paragraph(verdict, warning=bool(confounds)),
        Items("Possible confounds", confounds, "warnings"),
        Items("Intended differences", [told(row) for row in rows if row["intended"] and row["differs"]]),
        Items("Intended, but significant in no region", absent, "warnings"),
    ]
    methods = [
        f"We compared the conditions in {series(map(labels.column, tests['feature'].unique()))} by {used}, and flagged "
        f"differences with {italic('p')} < {f'{alpha:g}'.removeprefix('0')} ({styled('mention', 'Table 2')}).",
        "Over the words of a region, length (in letters) and surprisal are sums, and the other features are means.",
        *feature_sentences(record, tests["feature"].unique()),
        f"The comparison was run with eyetools {record.versions['eyetools']}.",
    ]
    tables = [*means.tables("Table 1"), table]
    blocks = [*findings, *tables, means.picture("Figure 1"), Items("Items that stand out", outlying)]
    blocks += [Heading("Methods"), Paragraph(" ".join(methods), anchor="methods"), Items("Notes", notes)]
    return WriteUp(with_references("Materials", blocks), Document("Materials", [*tables[:-1], *findings]))
