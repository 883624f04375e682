"""The EyeLM paper's study of the next fixation: duration, landing position and saccade."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..eyelm import EyeLM
from ..featurize import FeatureOptions, feature_table, parse_feature_options
from ..io import make_room
from ..messages import InputError, collect_notes, note, require_choice, require_known, spell, tell
from ..mixed import rows_where, start_r
from ..options import (
    BERT,
    DEVICE,
    EYELM,
    LANGUAGE,
    LM,
    SEED,
    UNIT,
    Names,
    option,
    option_group,
    options_of,
    parse_options,
    takes_options,
)
from ..prepare import CorpusOptions, CorpusSource, prepare_corpus
from ..prepare.lines import fixation_lines
from .fitting import scored_by
from .fixation_effects import fit_models
from .fixation_report import coefficient_plot, effect_plot, summary
from .study import Study, check_study_folder

PREDICTORS = ("predictability", "logit")
CONTROLS = ("surprisal", "frequency", "cosine")
TABLES = ("effects", "checks", "coefficients", "partial_residuals", "features")
DEFAULT_FOLDS = 3
_SCORES = ("eyelm_predictability", "eyelm_logit", "eyelm_entropy")
_ANALYSIS = "The next-fixation analysis"


@option_group
class NextFixationOptions:
    """The options that have a flag. Those that `features` has too reach it through `FeatureOptions`."""

    predictor: str = option(
        "predictability", "EyeLM's log probability, or its raw logit as in the paper.", choices=PREDICTORS
    )
    controls: bool = option(False, "Also control for surprisal, frequency and cosine.")
    where: Names = option(
        None,
        "Fit only the fixations that meet a condition, as in nfd >= 80. All are still scored.",
        "RULE",
        repeat=True,
    )
    eyelm: str | Path | EyeLM | None = EYELM
    cross_fit: int | None = option(
        None, "Train this many models on folds of the texts. By default 3, if the model saw these texts.", "K", kind=int
    )
    in_sample: bool = option(False, "Use the model even on texts that it was trained on.")
    lm: str | Path = LM
    bert: str | Path = BERT
    language: str | None = LANGUAGE
    unit: str = UNIT
    seed: int = SEED
    device: str = DEVICE

    def __post_init__(self) -> None:
        require_choice(spell("predictor"), self.predictor, PREDICTORS)
        if self.in_sample and self.cross_fit:
            raise InputError(f"{spell('in_sample')} and {spell('cross_fit')} contradict each other. Choose one.")

    @property
    def word_features(self) -> list[str]:
        """The features of words that are in every model."""
        return ["length", *CONTROLS] if self.controls else ["length"]


@takes_options(NextFixationOptions)
def next_fixation(corpus: CorpusSource, output: str | Path | None = None, **options: Any) -> Study:
    """Regress log(nfd), nlp and nscd on EyeLM's predictability, and on its entropy.

    Each model has the word's position and length, and intercepts for readers and texts. It is fitted again within
    lines only, without short fixations, and without the predictor's extremes. An effect whose sign turns is fragile.
    That model takes all fixations on a word as independent, so an effect must also hold with an intercept for each
    word, and with a slope for each reader besides.

    Parameters
    ----------
    corpus : path, DataFrame, dict or Corpus
        Anything with fixations that `read_corpus` takes.
    output : path, optional
        A folder for the tables and figures.
    **options
        Further options of `features` and of `read_corpus`.

    Returns
    -------
    Study
        With the tables `effects`, `checks`, `coefficients`, `partial_residuals` and `features`.
    """
    study_options, feature_options, corpus_options = _parse(options)
    prepared = prepare_corpus(corpus, corpus_options)
    prepared.require_fixations(_ANALYSIS)
    check_study_folder(output, "next-fixation", TABLES, prepared.files)
    start_r()
    study = _run(prepared, study_options, feature_options)
    if output is not None:
        study.save(output)
    return study


def _parse(keywords: dict[str, Any]) -> tuple[NextFixationOptions, FeatureOptions, CorpusOptions]:
    of_study = options_of(NextFixationOptions)
    passed_on = [*options_of(FeatureOptions), *options_of(CorpusOptions)]
    # The study decides what a row is, and which features it needs.
    require_known("option", keywords, [name for name in [*of_study, *passed_on] if name not in ("per", "add")])
    study = parse_options({name: keywords[name] for name in keywords if name in of_study}, NextFixationOptions)
    features, corpus = parse_feature_options({name: keywords[name] for name in keywords if name in passed_on})
    return study, replace(features, per="fixation", add=[*study.word_features, "eyelm"]), corpus


def _run(corpus: Corpus, options: NextFixationOptions, feature_options: FeatureOptions) -> Study:
    predictors = [f"eyelm_{options.predictor}", "eyelm_entropy"]
    covariates = ["word_index", *options.word_features]
    with collect_notes() as notes:
        if not options.in_sample and not options.cross_fit and EyeLM.load(options.eyelm).seen_texts(corpus):
            note(f"The EyeLM model was trained on some of these texts, so {DEFAULT_FOLDS} are cross-fitted instead.")
            feature_options = replace(feature_options, cross_fit=DEFAULT_FOLDS)
        table = feature_table(_with_room_for(corpus, [*options.word_features, *_SCORES]), feature_options)
        record = table.attrs["eyetools"]
        rows = _rows_to_fit(table, corpus, options.where)
        tables = fit_models(rows, predictors, covariates, record["options"]["language"])

    effects = tables["effects"]
    simulated = bool(corpus.record.get("simulated"))
    choices = {
        "predictor": options.predictor,
        "controls": options.controls,
        "in_sample": options.in_sample,
        "where": options.where,
    }
    return Study(
        name="next-fixation",
        tables={**tables, "features": table},
        figures={
            "coefficients": coefficient_plot(effects, simulated),
            "effects": effect_plot(effects, tables["partial_residuals"], record["unit"], simulated),
        },
        summary=summary(effects, covariates, scored_by(record["models"]["eyelm"])),
        record={**record, "notes": notes, "study": choices},
        inputs=corpus.files,
    )


def _with_room_for(corpus: Corpus, names: list[str]) -> Corpus:
    """The models take these columns by name, so a user's column must not stand in for one."""
    return replace(
        corpus,
        words=make_room(corpus.words, names),
        fixations=make_room(corpus.require_fixations(_ANALYSIS), names),
        readers=None if corpus.readers is None else make_room(corpus.readers, names),
    )


def _rows_to_fit(table: pd.DataFrame, corpus: Corpus, where: Names) -> pd.DataFrame:
    with_lines = table.assign(within_line=_within_line(corpus))
    rows = with_lines[rows_where(table, where)]
    if where:
        tell(f"{len(rows):,} of {len(table):,} fixations meet the condition, and only those are fitted.")
    return rows


def _within_line(corpus: Corpus) -> np.ndarray | None:
    """Whether the saccades into and out of each fixation both stay on its line. None if the lines are unknown."""
    lines = fixation_lines(corpus)
    if lines.empty:
        note(
            "The lines are unknown, so no effect is checked within lines. If the texts ran over several, return sweeps "
            f"may decide the results: give the words a column line, or give {spell('line_width')}."
        )
        return None
    changes = lines[["line_change_in", "line_change_out"]].fillna(0)
    return (changes == 0).all(axis=1).to_numpy("bool")
