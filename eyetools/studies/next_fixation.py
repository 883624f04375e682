"""The EyeLM paper's study of the next fixation: duration, landing position and saccade."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, with_untimed
from ..eyelm import EyeLM
from ..featurize import FeatureOptions, feature_table, parse_feature_options
from ..io import make_room
from ..ledger import Loss
from ..measures import saccade_measures
from ..messages import (
    InputError,
    collect_notes,
    name_list,
    note,
    require_choice,
    require_known,
    spell,
    tell,
    whole_number,
)
from ..mixed import start_r
from ..mixed.where import Conditions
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
from ..record import Record
from ..report.render import as_text
from .fixation_effects import fit_models
from .fixation_outcomes import ENTROPY, LOGIT, OUTCOMES, PREDICTABILITY, PREDICTORS
from .fixation_plots import coefficient_plot, effect_plot
from .fixation_report import Account, methods, report, summary
from .study import Study, check_study_folder

_PREDICTOR_CHOICES = {"both": [PREDICTABILITY, LOGIT], "predictability": [PREDICTABILITY], "logit": [LOGIT]}
CONTROLS = ("surprisal", "frequency", "cosine")
TABLES = ("effects", "checks", "coefficients", "partial_residuals", "features")
DEFAULT_FOLDS = 3
_REPORT, _METHODS = "report.html", "methods.txt"
_ANALYSIS = "The next-fixation analysis"


@option_group
class NextFixationOptions:
    """The options that have a flag. Those that `features` has too reach it through `FeatureOptions`."""

    predictor: str = option(
        "both",
        "Beside entropy: EyeLM's log probability, its raw logit as in the paper, or both.",
        choices=tuple(_PREDICTOR_CHOICES),
    )
    outcomes: Names = option(None, f"Model only some of {', '.join(OUTCOMES)}.", "LIST", repeat=True)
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
    cores: int | None = option(None, "How many models to fit at a time. By default, one a core.", "N", kind=int)

    def __post_init__(self) -> None:
        require_choice(spell("predictor"), self.predictor, _PREDICTOR_CHOICES)
        require_known("outcome", name_list(self.outcomes), OUTCOMES)
        if self.cores is not None:
            whole_number(spell("cores"), self.cores, 1)
        if self.in_sample and self.cross_fit:
            raise InputError(f"{spell('in_sample')} and {spell('cross_fit')} contradict each other. Choose one.")

    @property
    def chosen_outcomes(self) -> list[str]:
        """The outcomes to model, in their usual order."""
        chosen = name_list(self.outcomes)
        return [name for name in OUTCOMES if name in chosen or not chosen]

    @property
    def word_features(self) -> list[str]:
        """The features of words that are in every model."""
        return ["length", *CONTROLS] if self.controls else ["length"]


@takes_options(NextFixationOptions)
def next_fixation(corpus: CorpusSource, output: str | Path | None = None, **options: Any) -> Study:
    """Regress a fixation's duration, its landing position and the saccade out of it on EyeLM's scores.

    The scores are of the saccade into the fixation: its predictability, its logit, which is the paper's predictor, and
    the entropy. The saccade out is modelled as the paper's signed `nscd`, by its size, and by its direction.

    Each model has the word's position and length, and intercepts for readers and texts. It is fitted again within
    lines only, without short fixations, and without the predictor's extremes. An effect whose sign turns is fragile.
    That model takes all fixations on a word as independent, so an effect must also hold with an intercept for each
    word, and with a slope for each reader besides.

    Parameters
    ----------
    corpus : path, DataFrame, dict or Corpus
        Anything with fixations that `read_corpus` takes.
    output : path, optional
        A folder for the tables, the figures, a report and the methods.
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
    check_study_folder(output, "next-fixation", TABLES, prepared.files, [_REPORT, _METHODS])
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
    predictors = [*_PREDICTOR_CHOICES[options.predictor], ENTROPY]
    covariates = ["word_index", *options.word_features]
    with collect_notes() as notes:
        if not options.in_sample and not options.cross_fit and EyeLM.load(options.eyelm).seen_texts(corpus):
            note(f"The EyeLM model was trained on some of these texts, so {DEFAULT_FOLDS} are cross-fitted instead.")
            feature_options = replace(feature_options, cross_fit=DEFAULT_FOLDS)
        computed = [*options.word_features, *PREDICTORS, *OUTCOMES]
        table = feature_table(_with_room_for(corpus, computed), feature_options)
        stored = table.attrs["eyetools"]
        record = Record.from_dict(stored)
        rows, selection = _rows_to_fit(table, corpus, options.where)
        language = record.options["language"]
        findings = fit_models(rows, options.chosen_outcomes, predictors, covariates, language, options.cores)

    tables = findings.tables
    account = Account(findings, covariates, record, len(table), selection, rows[LOGIT].corr(rows[PREDICTABILITY]))
    figures = {
        "coefficients": coefficient_plot(tables["effects"], tables["checks"], record.simulated),
        "effects": effect_plot(tables["effects"], tables["partial_residuals"], stored["unit"], record.simulated),
    }
    choices = {
        "predictor": options.predictor,
        "outcomes": options.chosen_outcomes,
        "controls": options.controls,
        "in_sample": options.in_sample,
        "where": options.where,
    }
    return Study(
        name="next-fixation",
        tables={**tables, "features": table},
        figures=figures,
        summary=as_text(summary(account)),
        record={**stored, "notes": notes, "study": choices},
        inputs=corpus.files,
        documents={_REPORT: report(account, figures), _METHODS: methods(account)},
    )


def _with_room_for(corpus: Corpus, names: list[str]) -> Corpus:
    """The models take these columns by name, so a user's column must not stand in for one."""
    return replace(
        corpus,
        words=make_room(corpus.words, names),
        fixations=make_room(corpus.require_fixations(_ANALYSIS), names),
        readers=None if corpus.readers is None else make_room(corpus.readers, names),
    )


def _rows_to_fit(table: pd.DataFrame, corpus: Corpus, where: Names) -> tuple[pd.DataFrame, list[Loss]]:
    """The rows that meet the user's conditions, with the columns that the checks need, and what each one removed."""
    verdicts = Conditions.read(where, table.columns).apply(table)
    rows = table.assign(within_line=_within_line(corpus), saccade_in=_saccades_in(corpus))[verdicts.kept]
    if where:
        tell(f"{len(rows):,} of {len(table):,} fixations meet the condition, and only those are fitted.")
    # pandas would copy the record with every selection of rows.
    rows.attrs = {}
    return rows, verdicts.losses


def _saccades_in(corpus: Corpus) -> np.ndarray:
    """The signed length in words of the saccade into each fixation, which is the one that EyeLM scored."""
    fixations = corpus.require_fixations(_ANALYSIS)
    path = with_untimed(fixations)
    # With time reversed, it is the saccade out.
    backwards = saccade_measures(path.assign(fixation_index=-path["fixation_index"]))["nscd"]
    return -backwards.to_numpy(dtype=np.float64, na_value=np.nan)[: len(fixations)]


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
