"""What a study leaves: tables, figures, a summary and a record."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..design import OCCURRENCE, Design, item_column, random_terms, word_of
from ..io import check_folder, replacing_folder, write_json, write_table
from ..messages import collect_notes
from ..mixed import Fit, lmer
from ..mixed.session import Session
from ..style import save_figure


@dataclass(frozen=True, repr=False)
class Study:
    """Print it for the summary. `tables` and `figures` go by the names of their files."""

    name: str
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure]
    summary: str
    record: dict[str, Any]
    inputs: tuple[Path, ...] = ()

    def save(self, folder: str | Path) -> None:
        """Write the tables as CSV and the figures as PNG, with the summary and the record as NAME.txt and NAME.json.

        Parameters
        ----------
        folder : path
            The folder to write. Other files in it stay.
        """
        with replacing_folder(folder, f"{self.name} study", self.inputs) as scratch:
            for name, table in self.tables.items():
                write_table(table, scratch / f"{name}.csv", table.attrs.get("eyetools"))
            for name, figure in self.figures.items():
                save_figure(figure, scratch / f"{name}.png")
            (scratch / f"{self.name}.txt").write_text(f"{self}\n", encoding="utf-8")
            write_json(self.record, scratch / f"{self.name}.json")

    def __repr__(self) -> str:
        simulated = "The fixations are simulated.\n" if self.record["corpus"].get("simulated") else ""
        return simulated + self.summary


def check_study_folder(folder: str | Path | None, name: str, tables: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse, before the work, a folder in which `Study.save` would harm a file."""
    files = [*(f"{table}.csv" for table in tables), f"{name}.txt", f"{name}.json"]
    check_folder(folder, f"{name} study", files, inputs)


def require_r() -> None:
    """Start R now, so that its absence does not come to light only after minutes of training."""
    Session()


def scored_by(model: dict[str, Any]) -> str:
    """A sentence that names the EyeLM behind a study's scores, from its record."""
    if "folds" in model:
        start = f", starting from the model {model['start']}" if model.get("start") else ""
        return f"Scored by {model['folds']} EyeLM models cross-fitted on this corpus with seed {model['seed']}{start}."
    seen = "which was trained on some of these texts" if model["in_sample"] else "which has seen none of these texts"
    return f"Scored by the EyeLM model {model['name']} (revision {model['revision'][:8]}), {seen}."


def random_intercepts(rows: pd.DataFrame) -> list[str]:
    """The paper's intercepts for readers and texts, as far as the rows tell them from the mean and the residual."""
    allowed = random_terms(rows, Design("reader_id", "text_id"), [], [])
    return [f"(1|{term.group[0]})" for term in allowed if term.role in ("reader", "item")]


def word_intercepts(rows: pd.DataFrame) -> list[str]:
    """An intercept for each word, where several rows have the same."""
    item = item_column(rows)
    item = item if item and not rows[item].hasnans else "text_id"
    word = word_of(rows, item)
    design = Design("reader_id", item, ("word_index", "word") if OCCURRENCE in word else word)
    groups = [term.group for term in random_terms(rows, design, [], []) if term.role == "word"]
    return [f"(1|{':'.join(name if name.isidentifier() else f'`{name}`' for name in group)})" for group in groups]


def fit_model(outcome: str, terms: list[str], table: pd.DataFrame, retry: bool = True) -> Fit:
    """Fit by bobyqa: on these models lme4's default optimizer often stops just short of its own convergence check."""
    mixed = any("|" in term for term in terms)
    # What there is to say of a fit goes into the study's tables and its summary.
    with collect_notes(quiet=True):
        return lmer(
            f"{outcome} ~ {' + '.join(terms)}", table, optimizer="bobyqa" if mixed else None, retry=retry, repeated=True
        )


def coefficients(fit: Fit, **labels: str) -> pd.DataFrame:
    """A fit's fixed effects, with the labels before them and the fit's health after."""
    health = {name: getattr(fit, name) for name in ("n_obs", "n_dropped", "singular", "converged", "formula")}
    rows = [labels | row | health | {"messages": " ".join(fit.messages)} for row in fit.to_dict()["fixed"]]
    return pd.DataFrame(rows)


def warnings_of(table: pd.DataFrame) -> list[str]:
    """A line for each fit in a table of `coefficients` that lme4 had something to say about."""
    troubled = table[table["messages"] != ""].drop_duplicates(["formula", "messages"])
    return [f"Warning, {row.formula}: {row.messages}" for row in troubled.itertuples()]
