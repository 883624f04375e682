"""The next-fixation study in words: its findings, its tables and its methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..ledger import Ledger, Loss
from ..record import Record
from ..report.document import Block, Document, Heading, Items, Paragraph, Picture, TextTable, code, italic
from ..report.engines import search_sentences
from ..report.labels import Labels
from ..report.methods import data, losses
from ..report.references import cite, cite_program, with_references
from ..report.wording import capital, counted, decimals, p_value, series
from .fitting import scored_by
from .fixation_effects import CHECKS, PROBES, STRICTER, FittedEffects, confirms
from .fixation_outcomes import ENTROPY, LOGIT, OUTCOMES, PREDICTABILITY, PREDICTORS

_TITLE = "EyeLM’s scores of a saccade, and the fixation that it led to"
_DEFINITIONS = {
    PREDICTABILITY: "predictability, the log probability of the word that the saccade led to",
    LOGIT: "the logit of the word that the saccade led to",
    ENTROPY: "the entropy of the distribution over the saccade’s possible targets",
}
_HEADERS = {
    "word_intercepts": "word intercepts",
    "reader_slopes": "reader slopes",
    "within_lines": "within lines",
    "without_short": "no short ones",
    "without_extremes": "no extremes",
    "given_saccade": "given saccade",
    "without_regressions": "no regressions",
}
_COVARIATES = {"word_index": "position"}


@dataclass(frozen=True)
class Account:
    """All that the documents say.

    Attributes
    ----------
    record, n_fixations
        The record of the table of scores, and its number of rows.
    selection
        What the user's conditions removed from those.
    logit_correlation
        With predictability, over the rows fitted.
    """

    findings: FittedEffects
    covariates: Sequence[str]
    record: Record
    n_fixations: int
    selection: Sequence[Loss]
    logit_correlation: float

    @property
    def effects(self) -> pd.DataFrame:
        """A row for each outcome and predictor."""
        return self.findings.tables["effects"]


def summary(account: Account) -> Document:
    """The findings and their tables."""
    effects = account.effects
    blocks: list[Block] = [Paragraph(scored_by(account.record.models["eyelm"]))]
    blocks += [Paragraph(_predictor_sentences(rows)) for _, rows in effects.groupby("predictor", sort=False)]
    blocks += [
        Items("Before you report these", _cautions(account)),
        _effects_table(account),
        _stricter_table(effects),
        _checks_table(effects),
        Items("Warnings (the tables’ column messages has all of them)", _warnings(account.findings), "warnings"),
    ]
    return Document(_TITLE, blocks)


def methods(account: Account) -> Document:
    """The methods, with their references."""
    return with_references("Methods", _method_paragraphs(account))


def report(account: Account, figures: dict[str, Figure]) -> Document:
    """The summary, the figures and the methods."""
    blocks: list[Block] = [Paragraph(text, warning=True) for text in data.simulation_sentences(account.record)]
    blocks += [
        *summary(account).blocks,
        Picture("The effects, with their checks", figures["coefficients"], "coefficients"),
        Picture("The slopes of the paper’s model", figures["effects"], "effects"),
        Heading("Methods"),
        *_method_paragraphs(account),
    ]
    return with_references(_TITLE, blocks)


# Findings


def _meaning(row: Any) -> str:
    outcome = OUTCOMES[row.outcome]
    return outcome.higher if row.sign == "positive" else outcome.lower


def _outcome_names(rows: pd.DataFrame) -> str:
    return series(OUTCOMES[name].label for name in rows["outcome"])


def _effect_names(rows: pd.DataFrame) -> str:
    """Such as `duration on predictability and logit; landing position on entropy`."""
    by_outcome = rows.groupby("outcome", sort=False)["predictor"]
    return "; ".join(f"{OUTCOMES[str(name)].label} on {series(of.map(PREDICTORS))}" for name, of in by_outcome)


def _predictor_sentences(rows: pd.DataFrame) -> str:
    """What one predictor goes with."""
    name = PREDICTORS[rows["predictor"].iloc[0]]
    verdicts = rows["verdict"]
    endings = {
        ", as in the paper": verdicts == "same",
        ", against the paper’s sign": verdicts == "opposite",
        "": verdicts.isin(["positive", "negative"]),
    }
    clauses = []
    for ending, is_chosen in endings.items():
        if is_chosen.any():
            clauses.append(f"with {series(map(_meaning, rows[is_chosen].itertuples()))}{ending}")
    sentences = [f"A higher {name} goes {'; and '.join(clauses)}."] if clauses else []
    for verdict in ("fragile", "unclear"):
        if (verdicts == verdict).any():
            whose = "Its slope" if sentences else f"The slope on {name}"
            sentences.append(f"{whose} is {verdict} for {_outcome_names(rows[verdicts == verdict])}.")
    return " ".join(sentences)


def _cautions(account: Account) -> list[str]:
    effects = account.effects
    found = effects[~effects["verdict"].isin(["unclear", "fragile"])]
    cautions = _regression_cautions(effects, found)

    is_explained = _fails(found["estimate"], found["given_saccade"], found["given_saccade_p_value"])
    if is_explained.any():
        cautions.append(
            f"These slopes vanish or turn {PROBES['given_saccade']}, so they may only reflect that saccade: "
            f"{_effect_names(found[is_explained])}."
        )
    if (effects["predictor"] == LOGIT).any():
        cautions.append(
            "The logit is the paper’s predictor. It is the log probability plus an amount, different at each step, "
            "that changes no prediction. So an equally good model can give it other slopes. Here the two correlate at "
            f"{decimals(account.logit_correlation)}."
        )
    return cautions


def _fails(first_estimates: pd.Series, estimates: pd.Series, p_values: pd.Series) -> pd.Series:
    """Whether a further model was fitted, and does not confirm the first."""
    return estimates.notna() & ~confirms(estimates, p_values, first_estimates)


def _regression_cautions(effects: pd.DataFrame, found: pd.DataFrame) -> list[str]:
    """What the regressions do to the slopes of the signed saccade and of its size."""
    sizes = found[found["outcome"] == "saccade_amplitude"].set_index("predictor")
    signed = effects[effects["outcome"] == "nscd"].set_index("predictor")
    if sizes.empty or signed.empty:
        return []
    signed = signed.loc[sizes.index]

    cautions = []
    is_turned = (signed["verdict_all_rows"] != "unclear") & (signed["sign"] != sizes["sign"])
    if is_turned.any():
        names = series(sizes.index[is_turned].map(PREDICTORS))
        cautions.append(
            f"The signed saccade and its size have opposite slopes on {names}. "
            "Only regressions set the two apart, so do not read the signed saccade’s slope as a change in length."
        )
    is_lost = _fails(sizes["estimate"], signed["without_regressions"], signed["without_regressions_p_value"])
    if is_lost.any():
        names = series(sizes.index[is_lost].map(PREDICTORS))
        cautions.append(
            f"Without the regressions, the slope of the saccade’s size on {names} "
            "vanishes or turns, so it does not show that forward saccades change in length."
        )
    return cautions


def _warnings(findings: FittedEffects) -> list[str]:
    """Once each, the warnings that several of the paper's models share; and the fits that went wrong.

    A fault of the data shows in several models. What only one has is lmer's advice on its formula, which is fixed here.
    """
    effects, checks = findings.tables["effects"], findings.tables["checks"]
    warnings = []
    for message in dict.fromkeys(message for fit in findings.fits for message in fit.messages):
        rows = effects[[message in fit.messages for fit in findings.fits]]
        if len(rows) > 1:
            which = "every effect" if len(rows) == len(effects) else _effect_names(rows)
            warnings.append(f"The paper’s model, for {which}: {message}")

    singular = effects[effects["singular"]]
    if len(singular) == 1:  # several would have shared their warning
        warnings.append(f"The paper’s model, for {_effect_names(singular)}: the fit is singular.")

    unconverged = {"The paper’s model": effects[~effects["converged"]]}
    for name, label in _fitted(effects, CHECKS | STRICTER | PROBES).items():
        unconverged[f"The model {label}"] = checks[(checks["check"] == name) & ~checks["converged"]]
    for model, rows in unconverged.items():
        if not rows.empty:
            warnings.append(f"{model} did not converge for {_effect_names(rows)}.")
    return warnings


# Tables


def _by_outcome(effects: pd.DataFrame, cells: Sequence[list[str]]) -> list[list[str] | str]:
    """A row of cells for each effect, after its predictor's name, under a heading for each outcome."""
    rows: list[list[str] | str] = []
    for name, predictor, row in zip(effects["outcome"], effects["predictor"], cells, strict=True):
        heading = f"{capital(OUTCOMES[name].label)} ({name}), {OUTCOMES[name].unit}"
        if heading not in rows:
            rows.append(heading)
        rows.append([PREDICTORS[predictor], *row])
    return rows


def _slope(value: float) -> str:
    return decimals(value, 4)


def _effects_table(account: Account) -> TextTable:
    cells = []
    for row in account.effects.to_dict("records"):
        cells.append(
            [
                row["verdict"],
                row["paper_sign"] if pd.notna(row["paper_sign"]) else "none",
                _slope(row["estimate"]),
                f"[{_slope(row['conf_low'])}, {_slope(row['conf_high'])}]",
                decimals(row["statistic"], 1),
                _slope(row["estimate"] * row["predictor_sd"]),
                f"{row['n_obs']:,}",
            ]
        )
    return TextTable(
        f"The paper’s model, given the word’s {_covariate_names(account)}",
        ["", "verdict", "paper", "slope", "95% interval", f"{italic('t')} or {italic('z')}", "for 1 SD", "fixations"],
        _by_outcome(account.effects, cells),
        labels=3,
        footnote=f"Predictability and entropy are in {account.record.unit}, and the logit has no unit. The verdict "
        "sets the sign beside the paper’s, where the paper has one. It is unclear if the interval holds 0, here or in "
        "a stricter model, and fragile if a check turns the sign.",
    )


def _fitted(effects: pd.DataFrame, models: dict[str, str]) -> dict[str, str]:
    """Those of some further models that were fitted for any effect."""
    return {name: label for name, label in models.items() if effects[name].notna().any()}


def _stricter_table(effects: pd.DataFrame) -> TextTable:
    models = _fitted(effects, STRICTER)
    header = [""]
    for name in models:
        header += [_HEADERS[name], italic("p")]
    cells = []
    for row in effects.to_dict("records"):
        cells.append([cell for name in models for cell in (_slope(row[name]), p_value(row[f"{name}_p_value"]))])
    return TextTable(
        "The slopes in stricter models",
        header,
        _by_outcome(effects, cells) if models else [],
        footnote="The paper’s model takes a word’s fixations as independent, and all readers as having one slope.",
    )


def _checks_table(effects: pd.DataFrame) -> TextTable:
    checks, probes = _fitted(effects, CHECKS), _fitted(effects, PROBES)
    names = [*checks, *probes]
    cells = [[_slope(row[name]) for name in ["estimate", *names]] for row in effects.to_dict("records")]
    footnote = f"The checks: {'; '.join(checks.values())}."
    if probes:
        footnote += f" These decide no verdict: {'; '.join(probes.values())}."
    return TextTable(
        "The slopes in the checks",
        ["", "all rows", *(_HEADERS[name] for name in names)],
        _by_outcome(effects, cells),
        footnote=footnote,
    )


# Methods


def _covariate_names(account: Account) -> str:
    return series(_COVARIATES.get(name, name) for name in account.covariates)


def _method_paragraphs(account: Account) -> list[Block]:
    return [Paragraph(" ".join(sentences)) for sentences in (_data_sentences(account), _model_sentences(account))]


def _data_sentences(account: Account) -> list[str]:
    effects, record = account.effects, account.record
    predictors, outcomes = list(effects["predictor"].unique()), effects["outcome"].unique()
    definitions = "; ".join(_DEFINITIONS[name] for name in predictors)
    ledger, labels = Ledger(record.steps, losses=account.selection), Labels()
    sentences = [
        *data.simulation_sentences(record),
        *data.table_sentences(record, [*predictors, *account.covariates], account.n_fixations, ledger, labels),
        f"Each fixation had these scores of the saccade into it: {definitions}.",
    ]
    if LOGIT in predictors:
        sentences.append("The logit is the predictor of the original study, and a softmax leaves its level arbitrary.")
    sentences.append(f"The outcomes of a fixation were {series(OUTCOMES[name].meaning for name in outcomes)}.")
    if account.selection:
        sentences += losses.row_sentences(ledger, account.n_fixations, labels)
    fewest, most = effects["n_obs"].min(), effects["n_obs"].max()
    n_fitted = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    n_selected = account.n_fixations - sum(loss.n for loss in account.selection)
    sentences.append(f"Of the {counted(n_selected, 'fixation')}, {n_fitted} had all of a model’s variables.")
    return sentences


def _model_sentences(account: Account) -> list[str]:
    effects, fits = account.effects, account.findings.fits
    versions = fits[0].versions
    is_logistic = effects["outcome"].map(lambda name: OUTCOMES[name].is_binary)
    sentences = [
        f"Following the original study ({cite('eyelm')}), we fitted a model for each outcome and score, with the "
        f"word’s {_covariate_names(account)} as covariates, as in {code(fits[0].formula)}.",
        f"We used {cite_program('lme4', versions)} in {cite_program('R', versions)}.",
    ]
    if not is_logistic.all():
        sentences.append(
            "Linear mixed models were fitted by restricted maximum likelihood, and their tests and 95% intervals use "
            f"Satterthwaite’s degrees of freedom, from {cite_program('lmerTest', versions)}."
        )
    if is_logistic.any():
        sentences.append("The models of regressions were logistic, with the Laplace approximation and Wald’s tests.")
    sentences += search_sentences(fits)
    troubles = {"were singular": effects["singular"], "did not converge": ~effects["converged"]}
    for trouble, is_troubled in troubles.items():
        if is_troubled.any():
            sentences.append(f"These fits {trouble}: {_effect_names(effects[is_troubled])}.")

    stricter, checks, probes = (_fitted(effects, models) for models in (STRICTER, CHECKS, PROBES))
    if stricter:
        sentences.append(
            f"Each model was fitted again {series(stricter.values())}, and a slope counted only if it was significant "
            "at .05, with one sign, in all of these."
        )
    sentences.append(f"We called a slope fragile if its sign turned when fitted {series(checks.values(), 'or')}.")
    if "given_saccade" in probes:
        sentences.append(f"Each slope was also estimated {PROBES['given_saccade']}, as a factor.")
    if "without_regressions" in probes:
        sentences.append(f"Those of the signed saccade were also estimated {PROBES['without_regressions']}.")
    sentences.append(f"The {italic('p')} values were not corrected for the number of tests.")
    return [*sentences, data.version_sentence(account.record.versions)]
