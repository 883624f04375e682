"""`predict_readers`: its options, and its steps from the corpus to the study."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...compute.runtime import Runtime
from ...corpus import Corpus, constant_within, lack_of_words
from ...eyelm import EyeLM
from ...eyelm.config import bounded
from ...eyelm.data import Dataset
from ...io import column_named, labels_of, provenance
from ...lm import lexical
from ...messages import InputError, collect_notes, listing, note, spell
from ...options import CACHE, DEVICE, SEED, Names, option, option_group, parse_options, takes_options
from ...paths import user_path
from ...prepare import CorpusSource, read_corpus
from ..reader_variables import HOLD_CONSTANT
from ..study import Study, check_study_folder
from .classic import SPEED, classic_measures
from .figure import scores_plot
from .report import Analysed, methods, summary
from .scorers import eyelm_features
from .splits import COLUMNS, TRAIN, assign_trials, own_splits, read_splits
from .tables import Task
from .target import Target
from .trials import TrialFixations

TABLES = ("scores", "gains", "predictions", "by_trial", "by_reader", "measures", "splits")
DOCUMENTS = ("methods.txt",)
_ANALYSIS = "Predicting from reading"
_DEFAULT_FOLDS = 4
_FEWEST_TEACHERS = 4


@option_group
class ReadersOptions:
    """The folds, what is held constant, and where EyeLM's features come from."""

    splits: str | Path | pd.DataFrame | None = option(
        None, "A table of folds, with fold, reader_id, text_id and regime. By default, they are dealt.", "FILE"
    )
    train_only: bool = option(False, "Fit on the train trials of the splits alone, and not on their validation trials.")
    folds: int = option(_DEFAULT_FOLDS, "How many folds to deal, of readers and of texts.", "N")
    passage: str | None = option(
        None, "A column of the words or trials. Texts that share a value in it stay in one fold.", "COLUMN"
    )
    hold_constant: Names = HOLD_CONSTANT
    shuffles: int = option(0, "Repeat it all this many times with the readers' values shuffled, to show chance.", "N")
    eyelm: str | Path | EyeLM | None = option(
        None,
        "The folder of a trained EyeLM, bundled, or none. By default the bundled one; or if that has seen the texts, "
        "small ones that are trained in each fold.",
        "DIR",
    )
    language: str | None = option(
        None, "The language of the texts, such as de, or none. By default the corpus's, or else en.", "CODE"
    )
    seed: int = SEED
    device: str = DEVICE
    cache: bool = CACHE

    def __post_init__(self) -> None:
        if self.splits is None and self.train_only:
            raise InputError(f"{spell('train_only')} needs {spell('splits')}: dealt folds have no validation trials.")
        if self.splits is not None and (self.passage or self.folds != _DEFAULT_FOLDS):
            raise InputError(
                f"{spell('folds')} and {spell('passage')} are for dealing folds, and {spell('splits')} gives them. "
                "Leave one out."
            )


@takes_options(ReadersOptions)
def predict_readers(corpus: CorpusSource, target: str, output: str | Path | None = None, **options: Any) -> Study:
    """Predict a reader's score or group from one trial and from all, beside speed alone and the classic measures.

    It is for research on groups of readers, and is no diagnosis of anyone.

    Parameters
    ----------
    corpus : path, DataFrame, dict or Corpus
        Anything with fixations that `read_corpus` takes.
    target : str
        A column of the readers: a score, as in `lextale`, or a group to tell from the rest, as in `group=dyslexic`.
    output : path, optional
        A folder for the tables, the figure and the methods.

    Returns
    -------
    Study
        With the tables `scores`, `gains`, `predictions`, `by_trial`, `by_reader`, `measures` and `splits`.
    """
    parsed = parse_options(options, ReadersOptions)
    parsed = replace(
        parsed,
        folds=bounded("folds", parsed.folds, 2, 100),
        shuffles=bounded("shuffles", parsed.shuffles, 0, 100_000),
        seed=bounded("seed", parsed.seed, 0, 2**32 - 1),
    )
    runtime = Runtime(parsed.device, cache=parsed.cache)
    splits = None if parsed.splits is None else read_splits(parsed.splits)
    prepared = read_corpus(corpus)
    prepared.require_fixations(_ANALYSIS)
    if not prepared.has_words:
        raise lack_of_words(_ANALYSIS)

    inputs = prepared.files
    if isinstance(parsed.splits, str | Path):
        inputs = (*inputs, user_path(parsed.splits))
    names = (*TABLES, "shuffles") if parsed.shuffles else TABLES
    check_study_folder(output, "readers", names, inputs, DOCUMENTS)
    study = replace(_run(prepared, target, splits, parsed, runtime), inputs=inputs)
    if output is not None:
        study.save(output)
    return study


def _run(
    corpus: Corpus, given_target: str, splits: pd.DataFrame | None, options: ReadersOptions, runtime: Runtime
) -> Study:
    with collect_notes() as notes:
        language = _language_of(corpus, options.language)
        read = TrialFixations.of(corpus, language)
        target = Target.of(corpus, given_target, options.hold_constant, read.trials["reader_id"].unique())
        trials = read.trials[read.trials["reader_id"].isin(target.values.index)]
        classic = classic_measures(read).loc[trials.index]
        _refuse_copies(trials, classic)

        if splits is None:
            by_reader = pd.DataFrame({"cell": target.held.cells, "value": target.values})
            splits = own_splits(trials, by_reader, _families(corpus, options.passage), options.folds, options.seed)
        assigned = assign_trials(splits, trials, options.train_only)
        target = target.among(assigned["reader_id"].unique())
        _check_folds(assigned, target)
        _note_separate_texts(trials.loc[assigned["trial"].unique()], target)

        of_eyelm = None
        if not (isinstance(options.eyelm, str) and options.eyelm == "none"):
            of_eyelm = eyelm_features(corpus, read, assigned, options.eyelm, language, options.seed, runtime)
        task = Task(assigned, classic, of_eyelm.by_fold if of_eyelm else {}, options.seed)
        tables = task.tables(target, options.shuffles)
    tables |= {"measures": trials.join(classic).reset_index(drop=True), "splits": splits[COLUMNS]}

    analysed = Analysed(
        target=target,
        assigned=assigned,
        splits=splits,
        has_own_splits=options.splits is None,
        train_only=options.train_only,
        n_readers_read=read.trials["reader_id"].nunique(),
        n_classic=int(classic.notna().any().sum()),
        eyelm=of_eyelm,
        language=language,
        n_shuffles=options.shuffles,
        corpus_record=corpus.record,
        versions=provenance("scikit-learn", "wordfreq", *(["torch"] if of_eyelm else [])),
    )
    figures = {"scores": scores_plot(tables["scores"], analysed)}
    documents = {"methods.txt": methods(analysed)}
    return Study(
        "readers", tables, figures, summary(tables, analysed), _record(analysed, options, notes), (), documents
    )


def _record(analysed: Analysed, options: ReadersOptions, notes: list[str]) -> dict[str, Any]:
    target = analysed.target
    splits = "a data frame" if isinstance(options.splits, pd.DataFrame) else options.splits
    return {
        "models": {"eyelm": analysed.eyelm.record} if analysed.eyelm else {},
        "study": {"target": target.column, "level": target.level, "n_readers": len(target.values)},
        "options": {
            "splits": None if splits is None else str(splits),
            "train_only": options.train_only,
            "folds": analysed.n_folds,
            "passage": options.passage,
            "hold_constant": target.held.names,
            "shuffles": options.shuffles,
            "language": analysed.language,
            "seed": options.seed,
        },
        "corpus": analysed.corpus_record,
        "notes": notes,
        "versions": analysed.versions,
    }


def _language_of(corpus: Corpus, given: str | None) -> str:
    """The stated language; or else English, unless the texts look like another, whose frequencies are not guessed."""
    stated = given or corpus.record.get("language")
    if stated:
        return str(stated)
    other = lexical.other_language(list(corpus.texts().values()), "en")
    if other is None:
        return "en"
    note(
        f"The texts seem to be in the language {other.code!r}, so word frequency is not used. "
        f"{spell('language', other.code)} adds it."
    )
    return "none"


def _families(corpus: Corpus, passage: str | None) -> Mapping[str, str]:
    """A label for each text, shared by the versions of an item and by the parts of a passage."""
    with collect_notes(quiet=True):
        data = Dataset.of(corpus)
    if passage is None:
        return data.families
    fixations = corpus.require_fixations(_ANALYSIS)
    column = column_named(dict.fromkeys([*corpus.words, *fixations]), passage)
    table = corpus.words if column in corpus.words else fixations
    labels = pd.DataFrame({"text_id": table["text_id"], "label": labels_of(table[column])}).dropna()
    if not constant_within(labels["label"], pd.factorize(labels["text_id"])[0]):
        raise InputError(
            f"{column} has several values in one text. Give {spell('passage')} a column with one for each."
        )
    stated = [(text_id, f"passage {label}") for text_id, label in labels.drop_duplicates().to_numpy()]
    return replace(data, items=[*data.items, *stated]).families


def _refuse_copies(trials: pd.DataFrame, classic: pd.DataFrame) -> None:
    """Refuse a reader who is there under two ids, and so could teach under one and be tested under the other."""
    # Trials of one or two fixations can be alike by chance.
    rows = trials.join(classic).dropna(subset="duration_skew").query("duration_sd > 0")
    readers = rows.groupby(["text_id", SPEED, "duration_mean", "duration_skew"])["reader_id"]
    has_copy = readers.transform("nunique") > 1
    mostly_copied = has_copy.groupby(rows["reader_id"]).mean() > 0.5
    if mostly_copied.any():
        raise InputError(
            f"Most trials of some readers ({listing(mostly_copied.index[mostly_copied])}) are copies of another "
            "reader's, so they would not be new to the model. A file may have been added twice. Remove the copy."
        )


def _check_folds(assigned: pd.DataFrame, target: Target) -> None:
    """Refuse a fold that has nothing to test, or too little to learn from."""
    for fold, rows in assigned.groupby("fold"):
        is_training = rows["regime"] == TRAIN
        if is_training.all():
            raise InputError(f"Fold {fold} has no test trial of a reader with {target.column}. Use other folds.")
        known = target.values.loc[rows.loc[is_training, "reader_id"].unique()]
        if len(known) < _FEWEST_TEACHERS or known.nunique() < 2:
            raise InputError(
                f"Fold {fold} has {len(known)} training readers, with {known.nunique()} distinct values of "
                f"{target.name}. It needs at least {_FEWEST_TEACHERS}, who differ. Use other folds."
            )


def _note_separate_texts(trials: pd.DataFrame, target: Target) -> None:
    if not target.is_group:
        return
    groups = trials["reader_id"].map(target.values)
    of_one_group = groups.groupby(trials["text_id"]).transform("nunique") == 1
    if of_one_group.mean() > 0.5:
        note(
            f"{of_one_group.mean():.0%} of the trials are of texts that only one of the two groups read "
            f"({listing(trials.loc[of_one_group, 'text_id'].unique(), 3)}). If the groups were given different kinds "
            "of text, the predictions may tell the texts apart, and not the readers."
        )
