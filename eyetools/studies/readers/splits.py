"""Which trials teach and which test, in each fold. The names are those of EyeBench (Shubi et al., 2025)."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ...design import deal
from ...io import find_name, ids, read_header, read_table, require_columns
from ...messages import InputError, listing, note, spell, tell
from ...paths import user_path

TRAIN = "train"
VALIDATION = ("val_new_reader", "val_new_text", "val_new_both")
NEW_READER, NEW_TEXT, NEW_BOTH = TESTS = ("test_new_reader", "test_new_text", "test_new_both")
COLUMNS = ["fold", "reader_id", "text_id", "regime"]
_KEYS = ["reader_id", "text_id"]


def own_splits(
    trials: pd.DataFrame, by_reader: pd.DataFrame, families: Mapping[str, str], folds: int, seed: int
) -> pd.DataFrame:
    """Hold out a share of the readers and of the texts in each fold. The other readers' other texts teach.

    Readers are dealt in the order of the columns of `by_reader`, so that each fold gets its share of each value.
    Texts with one label in `families` stay together.
    """
    pairs = trials[_KEYS].drop_duplicates()
    shuffled = by_reader.sort_index().sample(frac=1, random_state=np.random.default_rng(seed))
    in_order = shuffled.sort_values(list(by_reader.columns), kind="stable").index
    reader_fold = pairs["reader_id"].map(deal(in_order, folds, "readers"))

    family = pairs["text_id"].map(families)
    text_fold = pd.Series(-1, index=pairs.index)
    if family.nunique() < folds:
        note(f"{family.nunique()} unrelated text(s) are too few for {folds} folds, so only the readers are new.")
    elif family.groupby(pairs["reader_id"]).nunique().median() < 2:
        tell("Most readers read one text or passage, which cannot be held out without them. Only the readers are new.")
    else:
        text_fold = family.map(deal(sorted(family.unique()), folds, "unrelated texts", seed))

    tables = []
    for fold in range(folds):
        new_reader, new_text = reader_fold == fold, text_fold == fold
        regime = np.select([new_reader & new_text, new_reader, new_text], [NEW_BOTH, NEW_READER, NEW_TEXT], TRAIN)
        tables.append(pairs.assign(fold=fold, regime=regime))
    return pd.concat(tables, ignore_index=True)[COLUMNS]


def read_splits(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """The user's folds. Any that would let a model learn from what it is to be tested on is refused."""
    label = "The table of splits" if isinstance(source, pd.DataFrame) else str(source)
    table = source if isinstance(source, pd.DataFrame) else read_table(source, text=read_header(user_path(source)))
    table = table.rename(columns={find_name(table, name): name for name in COLUMNS})
    require_columns(table, label, COLUMNS)
    if table.empty:
        raise InputError(f"{label} has no rows. Give it one for each fold, reader and text.")
    splits = pd.DataFrame({name: ids(table[name], label) for name in COLUMNS})
    if splits["fold"].str.fullmatch(r"0|[1-9]\d{0,8}").all():
        splits["fold"] = splits["fold"].astype("int64")

    known = [TRAIN, *VALIDATION, *TESTS]
    unknown = splits.loc[~splits["regime"].isin(known), "regime"]
    if len(unknown):
        raise InputError(f"{label} has the regime {unknown.iloc[0]}. Use one of {', '.join(known)}.")
    repeated = splits[splits.duplicated(["fold", *_KEYS])]
    if len(repeated):
        fold, reader, text, _ = repeated.iloc[0]
        raise InputError(f"{label} lists reader {reader} and text {text} twice in fold {fold}. Keep one row.")
    for fold, rows in splits.groupby("fold"):
        _refuse_leaks(rows, f"{label}, fold {fold}")
    return splits.reset_index(drop=True)


def _refuse_leaks(rows: pd.DataFrame, label: str) -> None:
    teaching = rows[~rows["regime"].isin(TESTS)]
    for noun, column, regime in (("readers", "reader_id", NEW_READER), ("texts", "text_id", NEW_TEXT)):
        new = rows.loc[rows["regime"].isin([regime, NEW_BOTH]), column]
        known = new[new.isin(teaching[column])].unique()
        if len(known):
            raise InputError(
                f"{label}: some {noun} ({listing(known)}) are tested as new, but also have training or validation "
                "trials. Remove those rows, or correct the regime."
            )


def assign_trials(splits: pd.DataFrame, trials: pd.DataFrame, train_only: bool) -> pd.DataFrame:
    """A row for each fold and trial that it uses: `fold`, `regime`, `trial`, and the trial's keys.

    Validation trials become training trials, or with `train_only` are left out.
    """
    rows = splits.merge(trials.drop(columns="n_words").reset_index(), on=_KEYS)
    if rows.empty:
        raise InputError(
            f"No trial of {spell('splits')} is among those to analyse. It has readers such as "
            f"{listing(splits['reader_id'].unique(), 2)} and texts such as {listing(splits['text_id'].unique(), 2)}, "
            f"and the corpus has {listing(trials['reader_id'].unique(), 2)} and "
            f"{listing(trials['text_id'].unique(), 2)}. Spell the ids alike."
        )
    unlisted = trials.drop(rows["trial"].unique())
    if len(unlisted):
        note(
            f"{len(unlisted):,} of {len(trials):,} trials (of readers {listing(unlisted['reader_id'].unique())}) are "
            f"in no fold of {spell('splits')}, and are left out."
        )
    is_validation = rows["regime"].isin(VALIDATION)
    rows = rows[~is_validation] if train_only else rows.assign(regime=rows["regime"].mask(is_validation, TRAIN))
    return rows.sort_values(["fold", "trial"], ignore_index=True)
