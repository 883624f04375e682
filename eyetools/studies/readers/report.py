"""The summary and the methods of a prediction of readers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...ledger import Ledger, steps_of
from ...messages import spell
from ...report import render
from ...report.document import Block, Document, Paragraph, TextTable
from ...report.labels import Labels
from ...report.methods.data import version_sentence
from ...report.methods.losses import cleaning_sentences
from ...report.references import cite, cite_program, with_references
from ...report.wording import counted, decimals, series
from .scorers import EPOCHS, MOST_FIXATIONS, FoldFeatures
from .splits import NEW_BOTH, NEW_READER, NEW_TEXT, TRAIN, VALIDATION
from .tables import ALL_NEW_READERS, POOLED, PREDICTORS
from .target import Target

UNIT_LABELS = {"trial": "From one trial", "reader": "From all of a reader's test trials"}
REGIME_LABELS = {
    ALL_NEW_READERS: "new readers, any text",
    NEW_READER: "new readers, known texts",
    NEW_BOTH: "new readers, new texts",
    NEW_TEXT: "known readers, new texts",
    POOLED: "new and known readers, pooled",
}
PREDICTOR_LABELS = {"speed": "speed", "classic": "classic measures", "eyelm": "EyeLM", "full": "classic and EyeLM"}
METRIC_LABELS = {"auroc": "AUROC", "r": "Correlation"}


@dataclass(frozen=True)
class Analysed:
    """What was done, for those who write it up. `assigned` has the trials that each fold used, out of `splits`."""

    target: Target
    assigned: pd.DataFrame
    splits: pd.DataFrame
    has_own_splits: bool
    train_only: bool
    n_readers_read: int
    n_classic: int
    eyelm: FoldFeatures | None
    language: str
    n_shuffles: int
    corpus_record: dict[str, Any]
    versions: dict[str, str]

    @property
    def metric(self) -> str:
        """The measure that the summary and the figure show."""
        return "auroc" if self.target.is_group else "r"

    @property
    def chance(self) -> float:
        """What that measure is for new readers when there is nothing to predict."""
        return 0.5 if self.target.is_group else 0.0

    @property
    def predictors(self) -> list[str]:
        """The sets of features to show. Without EyeLM, the full model is the classic one."""
        return list(PREDICTORS if self.eyelm else PREDICTORS[:2])

    @property
    def n_folds(self) -> int:
        """How many folds there are."""
        return self.assigned["fold"].nunique()

    @property
    def title(self) -> str:
        """Such as `Predicting lextale, with site held constant`."""
        held = self.target.held
        return f"Predicting {self.target.name}" + (f", with {held.described()} held constant" if held.names else "")

    @property
    def tests_known_readers(self) -> bool:
        """Whether some test trials are of readers from whom the model may have learnt."""
        return bool((self.assigned["regime"] == NEW_TEXT).any())


def summary(tables: Mapping[str, pd.DataFrame], analysed: Analysed) -> str:
    """What was done, the main measure of each set of predictors, the gains, and how to read them."""
    scores = tables["scores"][tables["scores"]["metric"] == analysed.metric]
    gains = tables["gains"][tables["gains"]["metric"] == analysed.metric]
    name = METRIC_LABELS[analysed.metric]

    columns = {
        PREDICTOR_LABELS[predictors]: _cells(scores[scores["predictors"] == predictors], "estimate")
        for predictors in analysed.predictors
    }
    blocks: list[Block] = [
        Paragraph(f"{_sample_sentence(analysed)} {_fitted_on(analysed)} {_eyelm_in_short(analysed)}"),
        _table(f"{name}, with its 95% interval over readers. Chance is {analysed.chance:g} for new readers.", columns),
    ]
    of_full = gains[gains["predictors"] == "full"]
    columns = {
        f"over {PREDICTOR_LABELS[over]}": _cells(rows, "gain") for over, rows in of_full.groupby("over", sort=False)
    }
    if "shuffled" in scores:
        shuffled = scores[scores["predictors"] == "full"].set_index(["unit", "regime"])["shuffled"]
        columns[f"{name} in {counted(analysed.n_shuffles, 'shuffle')}"] = shuffled.map(decimals)
    blocks.append(_table(f"The gain of {PREDICTOR_LABELS[analysed.predictors[-1]]}, on the same readers.", columns))
    blocks += map(Paragraph, _readings(scores, of_full, analysed))
    return render.as_text(Document(analysed.title, blocks))


def _cells(rows: pd.DataFrame, column: str) -> pd.Series:
    """Each value with its interval, by unit and regime."""
    cells = []
    for value, low, high in rows[[column, "conf_low", "conf_high"]].to_numpy():
        bounds = "no interval" if np.isnan(low) else f"{decimals(low)}, {decimals(high)}"
        cells.append("" if np.isnan(value) else f"{decimals(value)} [{bounds}]")
    return pd.Series(cells, index=pd.MultiIndex.from_frame(rows[["unit", "regime"]]))


def _table(title: str, columns: Mapping[str, pd.Series]) -> TextTable:
    rows: list[list[str] | str] = []
    for unit, of_unit in pd.DataFrame(columns).groupby(level="unit", sort=False):
        rows.append(UNIT_LABELS[str(unit)])
        rows += [[REGIME_LABELS[regime], *cells] for (_, regime), *cells in of_unit.itertuples()]
    return TextTable(title, ["", *columns], rows)


def _readings(scores: pd.DataFrame, gains: pd.DataFrame, analysed: Analysed) -> list[str]:
    """What the row of new readers shows, and what the others do not."""
    paragraphs = []
    main = "unit == 'trial' and regime == @ALL_NEW_READERS"
    of_full = scores.query(f"{main} and predictors == 'full'")
    if len(of_full) and of_full["conf_low"].isna().all():
        paragraphs.append(f"There is no interval for new readers. {spell('shuffles')} gives a test against chance.")
    elif len(of_full):
        verdict = _against(of_full.iloc[0], analysed.chance)
        sentences = [f"From one trial of a new reader, the prediction is {verdict} chance."]
        # Beating a baseline that is below chance is no finding.
        if of_full["conf_low"].iloc[0] > analysed.chance:
            for _, gain in gains.query(main).iterrows():
                if gain["over"] == "speed":
                    sentences.append(f"It is {_against(gain, 0)} that from speed alone.")
                else:
                    sentences.append(f"With EyeLM it is {_against(gain, 0)} that from the classic measures alone.")
        paragraphs.append(" ".join(sentences))
    if analysed.tests_known_readers:
        paragraphs.append(
            "A model can recognise a known reader, and recall their value. So the rows with known readers can be above "
            f"chance even for shuffled values, and are no evidence that reading tells of {analysed.target.column}."
        )
    return [*paragraphs, "This is for research on groups of readers. It is no diagnosis of anyone."]


def _against(row: pd.Series, level: float) -> str:
    if row["conf_low"] > level:
        return "better than"
    return "worse than" if row["conf_high"] < level else "not shown to be better than"


def _sample_sentence(analysed: Analysed) -> str:
    values = analysed.target.values
    trials = analysed.assigned.drop_duplicates("trial")
    members = f" ({int(values.sum())} with {analysed.target.name})" if analysed.target.is_group else ""
    sentence = (
        f"We analysed {counted(len(trials), 'trial')} of {len(values)} readers{members} on "
        f"{counted(trials['text_id'].nunique(), 'text')}, in {counted(analysed.n_folds, 'fold')}."
    )
    n_left_out = analysed.n_readers_read - len(values)
    if not n_left_out:
        return sentence
    reason = f"lacked {series([analysed.target.column, *analysed.target.held.names], 'or')}"
    if not analysed.has_own_splits:
        reason += ", or had no trial in the folds"
    return f"{sentence} We left out {counted(n_left_out, 'reader')} who {reason}."


def _fitted_on(analysed: Analysed) -> str:
    sizes = (
        analysed.assigned[analysed.assigned["regime"] == TRAIN].groupby("fold")["reader_id"].agg(["size", "nunique"])
    )
    which = "training trials"
    if analysed.splits["regime"].isin(VALIDATION).any():
        which = "training trials alone" if analysed.train_only else "training and validation trials"
    return (
        f"Each fold's models were fitted on its {which}: on average {sizes['size'].mean():,.0f} trials of "
        f"{sizes['nunique'].mean():.0f} readers."
    )


def _eyelm_in_short(analysed: Analysed) -> str:
    if analysed.eyelm is None:
        return "EyeLM was not used."
    model = analysed.eyelm.record
    if "n_models" in model:
        return "EyeLM was trained on those trials in each fold, and no model scored a text that it had seen."
    name = "the bundled model" if model["name"] == "bundled" else f"the model {model['name']}"
    seen = "had seen none of these texts"
    if model["in_sample"]:
        seen = "had been trained on some of these texts, and perhaps on these readers"
    return f"EyeLM's scores came from {name} (revision {model['revision'][:12]}), which {seen}."


def methods(analysed: Analysed) -> Document:
    """The methods, as paragraphs for a paper, with their references."""
    paragraphs = [_on_folds(analysed), _on_features(analysed), _on_models(analysed), _on_accuracy(analysed)]
    return with_references("Methods", [Paragraph(" ".join(sentences)) for sentences in paragraphs])


def _on_folds(analysed: Analysed) -> list[str]:
    record = analysed.corpus_record
    sentences = ["The fixations are simulated, not recorded from readers."] if record.get("simulated") else []
    sentences += cleaning_sentences(Ledger(steps=steps_of(record)), Labels())
    sentences.append(_sample_sentence(analysed))
    if not analysed.has_own_splits:
        sentences.append("The folds were given [to complete: say where they come from].")
    else:
        sentences.append(f"Readers were dealt into the folds at random, stratified by {analysed.target.column}.")
        if analysed.tests_known_readers:
            sentences.append(
                "Texts were dealt at random too, with related texts kept together. Each fold held out its readers and "
                "its texts, so that a test trial had a new reader, a new text, or both."
            )
    return [*sentences, _fitted_on(analysed)]


def _on_features(analysed: Analysed) -> list[str]:
    sentences = [
        f"Each trial was described by {analysed.n_classic} classic measures: its speed (the log of the fixation time "
        "per word), the distribution of its fixation durations, its rates of refixations, skips and regressions, the "
        "lengths of its saccades, and the reading times of its words with their slopes on the words' properties."
    ]
    if analysed.language != "none":
        sentences.append(f"Frequency is on the Zipf scale of {cite_program('wordfreq', analysed.versions)}.")
    if analysed.eyelm is None:
        return sentences
    n_features = next(iter(analysed.eyelm.by_fold.values())).notna().any().sum()
    sentences.append(
        f"A further {n_features} features came from a model of the next fixation after EyeLM ({cite('eyelm')}): the "
        "predictability and entropy of the trial's saccades, and how its refixations, skips, regressions and durations "
        "departed from those that the model expected."
    )
    if "n_models" not in analysed.eyelm.record:
        return [*sentences, _eyelm_in_short(analysed)]
    sentences.append(
        f"In each fold, two compact networks were trained for {EPOCHS} epochs, each on up to {MOST_FIXATIONS:,} "
        "fixations from half of the texts among the trials that the fold was fitted on. Every trial was scored by a "
        "network that had seen neither its text nor any test trial."
    )
    return sentences


def _on_models(analysed: Analysed) -> list[str]:
    target = analysed.target
    sets = "the classic measures, from EyeLM's features, and from both" if analysed.eyelm else "the classic measures"
    sentences = [
        f"We predicted {'whether a reader had ' if target.is_group else ''}{target.name} from speed alone by linear "
        f"ridge regression, and from {sets} by ridge regression with a Gaussian kernel (Nyström's approximation).",
        "Features were standardised, and whitened by their covariance within readers, on the trials that were fitted.",
    ]
    if target.is_group:
        sentences.append("The two groups were given equal weight, and the penalty was fixed.")
    else:
        sentences.append("The penalty was chosen by cross-validation over the readers of those trials.")
    sentences.append(
        "Each test trial was predicted by itself, and a reader by the mean prediction for their test trials."
    )
    if target.held.names:
        sentences.append(
            f"We held {target.held.described()} constant, by regressing it out of the features, and by adjusting for "
            "it both in fitting and in every measure of accuracy."
        )
    return sentences


def _on_accuracy(analysed: Analysed) -> list[str]:
    if analysed.target.is_group:
        sentences = ["Accuracy is the area under the ROC curve (AUROC) in each fold, averaged over the folds."]
    else:
        sentences = ["Accuracy is the correlation of predicted with observed scores within folds."]
    sentences.append(
        "The 95% intervals, also those of the paired differences between models, come from a jackknife over readers. "
        "Its variance was doubled, to allow for each reader's part in training the other folds."
    )
    if analysed.tests_known_readers:
        sentences.append(
            "Where only the text was new, a model could recognise the reader, so only the tests on new readers show "
            "how it generalises to other people."
        )
    if analysed.n_shuffles:
        sentences.append(
            f"To find the level of chance, we repeated the prediction {counted(analysed.n_shuffles, 'time')} with "
            f"{analysed.target.column} shuffled over readers."
        )
    return [*sentences, version_sentence(analysed.versions)]
