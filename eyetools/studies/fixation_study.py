"""Section 6.1 of the EyeLM paper: what a saccade's predictability and entropy say about the fixation it leads to."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import require_choice
from ..errors import InputError
from ..eyelm import EyeLM
from ..eyelm.probing import seen_texts
from ..formats import read_corpus
from ..notes import collect_notes, note, progress
from ..pipeline import features
from .fixation_figures import coefficient_plot, effect_plot
from .study import Study, check_folder, coefficients, fit_model, random_intercepts, require_r, warnings_of

OUTCOMES = {"nfd": "log(nfd)", "nlp": "nlp", "nscd": "nscd"}
CONTROLS = ("surprisal", "frequency", "cosine")
TABLES = ("effects", "coefficients", "partial_residuals", "features")
DEFAULT_FOLDS = 3
# Of predictability in English. Entropy has the opposite signs, and in Chinese the paper found nlp reversed.
_PAPER_SIGNS = {"nfd": 1, "nlp": -1, "nscd": -1}
_BINS = 12
_FEWEST_ROWS = 20


def next_fixation(
    corpus: Any,
    output: str | Path | None = None,
    *,
    predictor: str = "predictability",
    controls: bool = False,
    eyelm: str | Path | EyeLM | None = None,
    cross_fit: int | None = None,
    in_sample: bool = False,
    **options: Any,
) -> Study:
    """Regress log(nfd), nlp and nscd on EyeLM's predictability (or `logit`, the paper's), and on its entropy.

    Each model has the word's position and length, and intercepts for readers and texts. `controls` adds surprisal,
    frequency and cosine. If the model was trained on these texts, three are cross-fitted in its place, unless
    `in_sample`. Further options go to `features`. With `output`, the tables and figures are saved in that folder.
    """
    require_choice("predictor", predictor, ("predictability", "logit"))
    corpus = read_corpus(corpus)
    corpus.require_fixations("The next-fixation analysis")
    if in_sample and cross_fit:
        raise InputError("in_sample and cross_fit contradict each other. Choose one.")
    check_folder(output, TABLES, corpus.files)
    require_r()
    with collect_notes() as notes:
        if not (in_sample or cross_fit) and seen_texts(EyeLM.load(eyelm), corpus.texts()):
            note(f"The EyeLM model was trained on some of these texts, so {DEFAULT_FOLDS} are cross-fitted instead.")
            cross_fit = DEFAULT_FOLDS
        covariates = ["word_index", "length", *(CONTROLS if controls else ())]
        table = features(corpus, "fixation", [*covariates[1:], "eyelm"], eyelm=eyelm, cross_fit=cross_fit, **options)
        record = table.attrs["eyetools"]
        frames = fit_models(table, [f"eyelm_{predictor}", "eyelm_entropy"], covariates, record["options"]["language"])
    figures = {
        "coefficients": coefficient_plot(frames["effects"], corpus.record.get("simulated", False)),
        "effects": effect_plot(frames["effects"], frames["partial_residuals"], record),
    }
    record = record | {"notes": notes, "study": {"predictor": predictor, "controls": controls, "in_sample": in_sample}}
    study = Study(
        "next-fixation", frames | {"features": table}, figures, _summary(frames, covariates), record, corpus.files
    )
    if output is not None:
        study.save(output)
    return study


def fit_models(
    table: pd.DataFrame, predictors: list[str], covariates: list[str], language: str = "en"
) -> dict[str, pd.DataFrame]:
    """One model for each outcome that the table has and each predictor."""
    outcomes = [name for name in OUTCOMES if table[name].nunique() > 1]
    for name in OUTCOMES:
        if name not in outcomes:
            note(f"{name} is left out, since this corpus has no values of it that vary.")
    if not outcomes:
        raise InputError("The corpus has no durations, landing positions or saccades to model. Check its columns.")
    effects, terms, curves = [], [], []
    for outcome, predictor in progress("mixed models", [(o, p) for o in outcomes for p in predictors], unit="model"):
        rows = table.dropna(subset=[outcome, predictor, *covariates])
        if len(rows) < _FEWEST_ROWS:
            raise InputError(
                f"Only {len(rows)} fixations on the text have {outcome}. A model needs {_FEWEST_ROWS} or more."
            )
        fit = fit_model(OUTCOMES[outcome], [predictor, *covariates, *random_intercepts(rows)], table)
        terms.append(coefficients(fit, outcome=outcome, predictor=predictor))
        if (focal := terms[-1][terms[-1]["term"] == predictor]).empty:
            raise InputError(f"{predictor} does not vary in this corpus, so it has no effect to estimate.")
        effect, values = focal.iloc[0].drop("term").to_dict(), rows[predictor].to_numpy(dtype=np.float64)
        observed = rows[outcome].to_numpy(dtype=np.float64)
        spreads = {"predictor_mean": values.mean(), "predictor_sd": values.std(ddof=1)}
        spreads["outcome_sd"] = (np.log(observed) if outcome == "nfd" else observed).std(ddof=1)
        effects.append(effect | spreads | _signs(effect, language))
        partial = fit.residuals()["residual"].to_numpy(dtype=np.float64) + effect["estimate"] * (values - values.mean())
        curves.append(_binned(values, partial).assign(outcome=outcome, predictor=predictor))
    return {
        "effects": pd.DataFrame(effects),
        "coefficients": pd.concat(terms, ignore_index=True),
        "partial_residuals": pd.concat(curves, ignore_index=True)[["outcome", "predictor", "value", "residual", "n"]],
    }


def _signs(effect: dict[str, Any], language: str) -> dict[str, str]:
    flips = (effect["predictor"] == "eyelm_entropy") + (effect["outcome"] == "nlp" and language.startswith("zh"))
    paper, found = (
        "positive" if x > 0 else "negative"
        for x in (_PAPER_SIGNS[effect["outcome"]] * (-1) ** flips, effect["estimate"])
    )
    clear = effect["conf_low"] > 0 or effect["conf_high"] < 0
    return {
        "sign": found,
        "paper_sign": paper,
        "verdict": ("same" if found == paper else "opposite") if clear else "unclear",
    }


def _binned(values: np.ndarray, residuals: np.ndarray) -> pd.DataFrame:
    bins = pd.DataFrame({"value": values, "residual": residuals}).groupby(pd.qcut(values, _BINS, duplicates="drop"))
    return bins.mean().assign(n=bins.size()).reset_index(drop=True)


def _summary(frames: dict[str, pd.DataFrame], covariates: list[str]) -> str:
    effects = frames["effects"]
    shown = effects[
        ["outcome", "predictor", "estimate", "conf_low", "conf_high", "p_value", "n_obs", "paper_sign", "verdict"]
    ]
    formats: Any = {"p_value": lambda p: "<1e-15" if p < 1e-15 else f"{p:.2g}"}
    return "\n".join(
        [
            f"Each row is a mixed model, given {', '.join(covariates)}. nfd is on the log scale.",
            "The verdict sets the sign found beside the paper's; it is unclear where the 95% interval holds 0.",
            "",
            shown.to_string(index=False, formatters=formats, float_format="{:.4f}".format),
            *warnings_of(effects),
        ]
    )
