"""The mixed models that both studies fit, and what their summaries say of them."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import pandas as pd

from ..design import OCCURRENCE, Design, item_column, random_terms, word_of
from ..estimates import Estimates
from ..messages import collect_notes
from ..mixed import lmer
from ..mixed.model import as_estimates


class WordIntercept(NamedTuple):
    """The columns that name a word, and its term in a formula."""

    group: tuple[str, ...]
    code: str


def scored_by(model: Mapping[str, Any]) -> str:
    """A sentence that names the EyeLM behind a study's scores, from its record."""
    if "folds" in model:
        start = f", starting from the model {model['start']}" if model.get("start") else ""
        return f"Scored by {model['folds']} EyeLM models cross-fitted on this corpus with seed {model['seed']}{start}."
    seen = "which was trained on some of these texts" if model["in_sample"] else "which has seen none of these texts"
    return f"Scored by the EyeLM model {model['name']} (revision {model['revision'][:8]}), {seen}."


def random_intercepts(rows: pd.DataFrame) -> list[str]:
    """The paper's intercepts for readers and texts, as far as the rows tell them from the mean and the residual."""
    allowed = random_terms(rows, Design("reader_id", "text_id"), terms=[], factors=[])
    return [_intercept(term.group) for term in allowed if term.role in ("reader", "item")]


def word_intercept(rows: pd.DataFrame) -> WordIntercept | None:
    """The term for an intercept for each word, if several rows have the same word."""
    item = item_column(rows)
    if item is None or rows[item].hasnans:
        item = "text_id"
    word = word_of(rows, item)
    if OCCURRENCE in word:  # these rows have no such column
        word = ("word_index", "word")
    for term in random_terms(rows, Design("reader_id", item, word), terms=[], factors=[]):
        if term.role == "word":
            return WordIntercept(term.group, _intercept(term.group))
    return None


def _intercept(group: tuple[str, ...]) -> str:
    names = [name if name.isidentifier() else f"`{name}`" for name in group]
    return f"(1|{':'.join(names)})"


def fit_model(outcome: str, terms: list[str], table: pd.DataFrame) -> Estimates:
    """Fit one of a study's models, in silence."""
    formula = f"{outcome} ~ {' + '.join(terms)}"
    # What there is to say of a fit goes into the study's tables and its summary.
    with collect_notes(quiet=True):
        return as_estimates(lmer(formula, table, repeated=True).to_dict())


def coefficients(fit: Estimates, **labels: str) -> pd.DataFrame:
    """A fit's fixed effects, with the labels before them and how the fit went after them."""
    figures = pd.DataFrame([asdict(row) for row in fit.fixed])
    terms = figures.pop("term")
    # As numbers, a test that was withheld is missing, and so is never significant.
    fixed = pd.DataFrame({**labels, "term": terms}).join(figures.astype(float))
    return fixed.assign(
        n_obs=fit.n_obs,
        n_dropped=fit.n_dropped,
        singular=fit.singular,
        converged=fit.converged,
        formula=fit.formula,
        messages=" ".join(fit.messages),
    )


def warnings_of(table: pd.DataFrame) -> list[str]:
    """A line for each fit in a table of `coefficients` that has a warning."""
    troubled = table[table["messages"] != ""].drop_duplicates(["formula", "messages"])
    return [f"Warning, {row.formula}: {row.messages}" for row in troubled.itertuples()]
