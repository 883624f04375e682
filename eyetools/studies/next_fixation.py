"""The EyeLM paper's study of the next fixation: duration, landing position and saccade."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..corpus import Corpus
from ..design import varies_within
from ..eyelm import EyeLM
from ..featurize import features
from ..messages import InputError, collect_notes, note, progress, require_choice, require_known, spell, tell
from ..mixed import rows_where
from ..options import BERT, DEVICE, EYELM, LANGUAGE, LM, SEED, UNIT, option, options_of, pick, takes_options
from ..prepare import read_corpus
from ..prepare.lines import fixation_lines
from ..style import BLUE, GREY, ORANGE, drawing
from .study import (
    Study,
    check_study_folder,
    coefficients,
    fit_model,
    random_intercepts,
    require_r,
    scored_by,
    warnings_of,
    word_intercepts,
)

PREDICTORS = ("predictability", "logit")
_SHORT_MS, _TAIL = 80, 0.1
CHECKS = {
    "within_lines": "within lines only",
    "without_short": f"without fixations under {_SHORT_MS} ms",
    "without_extremes": f"without the predictor's lowest and highest {_TAIL:.0%}",
}
STRICTER = {"word_intercepts": "with an intercept for each word", "reader_slopes": "with a slope for each reader too"}
OUTCOMES = {"nfd": "log(nfd)", "nlp": "nlp", "nscd": "nscd"}
CONTROLS = ("surprisal", "frequency", "cosine")
TABLES = ("effects", "checks", "coefficients", "partial_residuals", "features")
DEFAULT_FOLDS = 3
# Of predictability in English. Entropy has the opposite signs, and in Chinese the paper found nlp reversed.
_PAPER_SIGNS = {"nfd": 1, "nlp": -1, "nscd": -1}
_BINS = 12
_FEWEST_ROWS = 20
_OUTCOME_LABELS = {
    "nfd": "log duration (NFD)",
    "nlp": "landing position, letters (NLP)",
    "nscd": "next saccade, words (NSCD)",
}
_PREDICTOR_LABELS = {"eyelm_predictability": "Predictability", "eyelm_logit": "Logit", "eyelm_entropy": "Entropy"}


@takes_options()
def next_fixation(
    corpus: Any,
    output: str | Path | None = None,
    *,
    predictor: str = option(
        "predictability", "EyeLM's log probability, or its raw logit as in the paper.", choices=PREDICTORS
    ),
    controls: bool = option(False, "Also control for surprisal, frequency and cosine."),
    where: str | Sequence[str] | None = option(
        None,
        "Fit only the fixations that meet a condition, as in nfd >= 80. All are still scored.",
        "RULE",
        repeat=True,
    ),
    eyelm: str | Path | EyeLM | None = EYELM,
    cross_fit: int | None = option(
        None, "Train this many models on folds of the texts. By default 3, if the model saw these texts.", "K", kind=int
    ),
    in_sample: bool = option(False, "Use the model even on texts that it was trained on."),
    lm: str | Path = LM,
    bert: str | Path = BERT,
    language: str | None = LANGUAGE,
    unit: str = UNIT,
    seed: int = SEED,
    device: str = DEVICE,
    **options: Any,
) -> Study:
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
    require_choice(spell("predictor"), predictor, PREDICTORS)
    require_known("option", options, options_of(features).keys() - {"per", "add"})
    corpus = read_corpus(corpus, **{name: options.pop(name) for name in pick(read_corpus, options)})
    corpus.require_fixations("The next-fixation analysis")
    if in_sample and cross_fit:
        raise InputError(f"{spell('in_sample')} and {spell('cross_fit')} contradict each other. Choose one.")
    check_study_folder(output, "next-fixation", TABLES, corpus.files)
    require_r()
    with collect_notes() as notes:
        if not (in_sample or cross_fit) and EyeLM.load(eyelm).seen_texts(corpus):
            note(f"The EyeLM model was trained on some of these texts, so {DEFAULT_FOLDS} are cross-fitted instead.")
            cross_fit = DEFAULT_FOLDS
        covariates = ["word_index", "length", *(CONTROLS if controls else ())]
        options |= {"lm": lm, "bert": bert, "language": language, "unit": unit, "seed": seed, "device": device}
        table = features(corpus, "fixation", [*covariates[1:], "eyelm"], eyelm=eyelm, cross_fit=cross_fit, **options)
        record = table.attrs["eyetools"]
        rows = table.assign(within_line=_within_line(corpus))[rows_where(table, where)]
        if where:
            tell(f"{len(rows):,} of {len(table):,} fixations meet the condition, and only those are fitted.")
        frames = fit_models(rows, [f"eyelm_{predictor}", "eyelm_entropy"], covariates, record["options"]["language"])
    figures = {
        "coefficients": coefficient_plot(frames["effects"], corpus.record.get("simulated", False)),
        "effects": effect_plot(frames["effects"], frames["partial_residuals"], record),
    }
    choices = {"predictor": predictor, "controls": controls, "in_sample": in_sample, "where": where}
    record = record | {"notes": notes, "study": choices}
    summary = _summary(frames["effects"], covariates, scored_by(record["models"]["eyelm"]))
    study = Study("next-fixation", frames | {"features": table}, figures, summary, record, corpus.files)
    if output is not None:
        study.save(output)
    return study


def _within_line(corpus: Corpus) -> np.ndarray | None:
    """Whether the saccades into and out of each fixation both stay on its line, where the lines are known."""
    if (lines := fixation_lines(corpus)).empty:
        note(
            "The lines are unknown, so no effect is checked within lines. If the texts ran over several, return sweeps "
            f"may decide the results: give the words a column line, or give {spell('line_width')}."
        )
        return None
    return lines[["line_change_in", "line_change_out"]].fillna(0).eq(0).all(axis=1).to_numpy("bool")


def fit_models(
    table: pd.DataFrame, predictors: list[str], covariates: list[str], language: str = "en"
) -> dict[str, pd.DataFrame]:
    """One model for each outcome that the table has and each predictor, and its checks."""
    if zeros := int((table["nfd"] == 0).sum()):
        note(f"{zeros:,} fixation(s) of 0 ms have no logarithm, and are left out of the models of duration.")
    outcomes = [name for name in OUTCOMES if table[name].nunique() > 1]
    for name in OUTCOMES:
        if name not in outcomes:
            note(f"{name} is left out, since this corpus has no values of it that vary.")
    if not outcomes:
        raise InputError("The corpus has no durations, landing positions or saccades to model. Check its columns.")
    effects, terms, checks, curves = [], [], [], []
    for outcome, predictor in progress("mixed models", [(o, p) for o in outcomes for p in predictors], unit="effect"):
        usable = table[table["nfd"].ne(0).fillna(True)] if outcome == "nfd" else table
        rows = usable.dropna(subset=[outcome, predictor, *covariates])
        if len(rows) < _FEWEST_ROWS:
            raise InputError(
                f"Only {len(rows)} fixations on the text have {outcome}. A model needs {_FEWEST_ROWS} or more."
            )
        if rows[predictor].nunique() < 2:
            raise InputError(f"{predictor} does not vary in this corpus, so it has no effect to estimate.")
        fit = fit_model(OUTCOMES[outcome], [predictor, *covariates, *random_intercepts(rows)], usable)
        terms.append(coefficients(fit, outcome=outcome, predictor=predictor))
        effect, values = _focal(terms[-1]), rows[predictor].to_numpy(dtype=np.float64)
        observed = rows[outcome].to_numpy(dtype=np.float64)
        spreads = {"predictor_mean": values.mean(), "predictor_sd": values.std(ddof=1)}
        spreads["outcome_sd"] = (np.log(observed) if outcome == "nfd" else observed).std(ddof=1)
        checked = _checks(rows, effect, covariates)
        stricter = _stricter(rows, effect, covariates)
        checks += [{"check": name} | one for name, one in (checked | stricter).items()]
        effects.append(effect | spreads | _verdict(effect, checked, stricter, language))
        partial = fit.residuals()["residual"].to_numpy(dtype=np.float64) + effect["estimate"] * (values - values.mean())
        curves.append(_binned(values, partial).assign(outcome=outcome, predictor=predictor))
    return {
        "effects": pd.DataFrame(effects),
        "checks": pd.DataFrame(checks),
        "coefficients": pd.concat(terms, ignore_index=True),
        "partial_residuals": pd.concat(curves, ignore_index=True)[["outcome", "predictor", "value", "residual", "n"]],
    }


def _focal(terms: pd.DataFrame) -> dict[Any, Any]:
    return terms[terms["term"] == terms["predictor"]].iloc[0].drop("term").to_dict()


def _checks(rows: pd.DataFrame, effect: dict[str, Any], covariates: list[str]) -> dict[str, dict[str, Any]]:
    """The effect on each subset of `CHECKS` that these rows have, and that is enough for a model."""
    outcome, predictor = effect["outcome"], effect["predictor"]
    subsets = {
        "within_lines": rows["within_line"].eq(True),
        "without_short": ~(rows["nfd"] < _SHORT_MS),
        "without_extremes": rows[predictor].between(*rows[predictor].quantile([_TAIL, 1 - _TAIL])),
    }
    found = {}
    for name, kept in subsets.items():
        if kept.all():
            found[name] = effect
        elif len(some := rows[kept]) >= _FEWEST_ROWS and some[[outcome, predictor]].nunique().min() > 1:
            fit = fit_model(OUTCOMES[outcome], [predictor, *covariates, *random_intercepts(some)], some)
            found[name] = _focal(coefficients(fit, outcome=outcome, predictor=predictor))
    return found


def _stricter(rows: pd.DataFrame, effect: dict[str, Any], covariates: list[str]) -> dict[str, dict[str, Any]]:
    """The effect in each model of `STRICTER` that these rows allow."""
    outcome, predictor = effect["outcome"], effect["predictor"]
    terms = [predictor, *covariates, *random_intercepts(rows)]
    further = {"word_intercepts": word_intercepts(rows), "reader_slopes": []}
    if rows["reader_id"].nunique() > 1 and varies_within(rows[predictor], rows["reader_id"]):
        further["reader_slopes"] = [f"(0 + scale({predictor})|reader_id)"]
    found = {}
    for name, added in further.items():
        if added:
            terms += added
            fit = fit_model(OUTCOMES[outcome], terms, rows, retry=False)
            found[name] = _focal(coefficients(fit, outcome=outcome, predictor=predictor))
    return found


def _verdict(
    effect: dict[str, Any], checked: dict[str, dict[str, Any]], stricter: dict[str, dict[str, Any]], language: str
) -> dict[str, Any]:
    flips = (effect["predictor"] == "eyelm_entropy") + (effect["outcome"] == "nlp" and language.startswith("zh"))
    paper, found = (
        "positive" if x > 0 else "negative"
        for x in (_PAPER_SIGNS[effect["outcome"]] * (-1) ** flips, effect["estimate"])
    )
    clear = effect["conf_low"] > 0 or effect["conf_high"] < 0
    verdict = ("same" if found == paper else "opposite") if clear else "unclear"
    fragile = any(one["estimate"] * effect["estimate"] < 0 for one in checked.values())
    by_paper = "fragile" if fragile and clear else verdict
    holds = all(one["p_value"] < 0.05 and one["estimate"] * effect["estimate"] > 0 for one in stricter.values())
    return {
        "sign": found,
        "paper_sign": paper,
        "verdict": by_paper if holds else "unclear",
        "verdict_paper_model": by_paper,
        "verdict_all_rows": verdict,
        "fragile": fragile,
        **{name: checked[name]["estimate"] if name in checked else np.nan for name in CHECKS},
        **{name: stricter[name]["estimate"] if name in stricter else np.nan for name in STRICTER},
        **{f"{name}_p_value": stricter[name]["p_value"] if name in stricter else np.nan for name in STRICTER},
    }


def _binned(values: np.ndarray, residuals: np.ndarray) -> pd.DataFrame:
    bins = pd.DataFrame({"value": values, "residual": residuals}).groupby(pd.qcut(values, _BINS, duplicates="drop"))
    return bins.mean().assign(n=bins.size()).reset_index(drop=True)


def _summary(effects: pd.DataFrame, covariates: list[str], scored: str) -> str:
    keys = ["outcome", "predictor"]
    shown = effects[[*keys, "estimate", "conf_low", "conf_high", "p_value", "n_obs", "paper_sign", "verdict"]]
    stricter = [column for name in STRICTER for column in (name, f"{name}_p_value")]
    p_values = ["p_value", *stricter[1::2]]
    formats: Any = dict.fromkeys(p_values, lambda p: "<1e-15" if p < 1e-15 else f"{p:.2g}")
    return "\n".join(
        [
            scored,
            f"Each row is a mixed model, given {', '.join(covariates)}. nfd is on the log scale.",
            "The verdict sets the sign found beside the paper's. It is unclear where the 95% interval holds 0,",
            "in the paper's model or in a stricter one, and fragile where the sign turns in one of the checks.",
            "",
            shown.to_string(index=False, formatters=formats, float_format="{:.4f}".format),
            "",
            f"The paper's model takes a word's fixations as independent. Stricter: {'; '.join(STRICTER.values())}.",
            "",
            effects[[*keys, *stricter]].to_string(index=False, formatters=formats, float_format="{:.4f}".format),
            "",
            f"Checks: the estimates {'; '.join(CHECKS.values())}.",
            "",
            effects[[*keys, "estimate", *CHECKS]].to_string(index=False, float_format="{:.4f}".format, na_rep="-"),
            *warnings_of(effects),
        ]
    )


def coefficient_plot(effects: pd.DataFrame, simulated: bool) -> Figure:
    """Each effect in standard deviations, with its interval, its checks and the paper's sign."""
    scale = (effects["predictor_sd"] / effects["outcome_sd"]).to_numpy()
    estimate, low, high = (effects[name].to_numpy() * scale for name in ("estimate", "conf_low", "conf_high"))
    with drawing(7, 1.8 + 0.55 * len(effects)) as figure:
        axes, rows = figure.subplots(), np.arange(len(effects))
        axes.axvline(0, color=GREY, linewidth=0.8)
        colours = np.where(effects["predictor"] == "eyelm_entropy", ORANGE, BLUE)
        axes.hlines(rows, low, high, colors=list(colours))
        axes.scatter(estimate, rows, c=colours, s=20)
        for place, (name, marker) in enumerate(zip(CHECKS, "s^x", strict=True), 1):
            if effects[name].notna().any():
                checked = effects[name].to_numpy() * scale
                axes.scatter(checked, rows + 0.14 * place, color=GREY, s=12, marker=marker, label=CHECKS[name])
        figure.legend(loc="outside lower center", ncols=2)
        labels = [
            f"{row.outcome.upper()} on {_PREDICTOR_LABELS[row.predictor].lower()}" for row in effects.itertuples()
        ]
        axes.set_yticks(rows, labels)
        axes.locator_params(axis="x", nbins=6)
        axes.set(ylim=(len(rows) - 0.35, -0.35), xlabel="SDs of the outcome for one SD of the predictor, 95% interval")
        beside = axes.secondary_yaxis("right")
        beside.set_yticks(rows, [f"paper: {row.paper_sign}\n{row.verdict}" for row in effects.itertuples()])
        beside.tick_params(length=0)
        beside.spines["right"].set_visible(False)
        axes.set_title("Simulated fixations" if simulated else "")
    return figure


def effect_plot(effects: pd.DataFrame, curves: pd.DataFrame, record: dict[str, Any]) -> Figure:
    """The paper's figure 6: each fitted slope with its interval, over the binned partial residuals."""
    with drawing(3.1 * effects["outcome"].nunique() + 0.4, 5.6) as figure:
        panels = figure.subplots(2, effects["outcome"].nunique(), squeeze=False).T.ravel()
        for axes, row in zip(panels, effects.itertuples(), strict=True):
            bins = curves[(curves["outcome"] == row.outcome) & (curves["predictor"] == row.predictor)]
            x = np.sort([bins["value"].min(), row.predictor_mean, bins["value"].max()])
            away, colour = x - row.predictor_mean, ORANGE if row.predictor == "eyelm_entropy" else BLUE
            axes.fill_between(x, row.conf_low * away, row.conf_high * away, color=colour, alpha=0.25, linewidth=0)
            axes.plot(x, row.estimate * away, color=colour)
            axes.scatter(bins["value"], bins["residual"], s=10, color=GREY)
            unit = "" if row.predictor == "eyelm_logit" else f", {record['unit']}"
            axes.set(xlabel=_PREDICTOR_LABELS[row.predictor] + unit, ylabel=_OUTCOME_LABELS[row.outcome])
        lead = "Simulated fixations. " if record["corpus"].get("simulated") else ""
        figure.suptitle(f"{lead}Change from the mean: fitted line, 95% interval, and binned partial residuals", size=10)
    return figure
