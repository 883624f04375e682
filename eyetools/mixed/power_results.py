"""What `power` gives: its table, figure and summary."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..estimates import Coding, ComputedColumn
from ..io import FIGURE_SUFFIXES, TABLE_SUFFIXES
from ..paths import user_path
from ..report import render
from ..report.coefficients import coefficient_labels
from ..report.document import Block, Document, Facts, Items, Paragraph, Picture, TextTable, code
from ..report.hypotheses import hypotheses_line
from ..report.labels import Labels
from ..report.methods.model import weight_text
from ..report.saving import (
    ILLUSTRATED_SUFFIXES,
    USUAL_SUFFIXES,
    Content,
    Folder,
    Forms,
    is_folder,
    save,
)
from ..report.wording import capital, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIMULATED_PILOT = "The pilot is simulated, not recorded from readers."
_FORMS = Forms("power analysis", USUAL_SUFFIXES, ("power.csv", "power.png", "report.html"))
_TARGET = 0.8


@dataclass(frozen=True)
class TrueValue:
    """One `effect` or `sd` that is simulated. Its `source` is pilot, stated or not stated."""

    kind: str
    name: str
    value: float
    source: str


@dataclass(frozen=True)
class Truth:
    """The model that studies are simulated from, as R/power.R gives it.

    Attributes
    ----------
    packed
        All that R needs for the simulations, in base64.
    has_pilot
        Without one, every value is the user's.
    terms
        The fixed effects that are tested.
    units, sizes
        The design's columns of `readers` and `items`, and how many it has of each.
    """

    packed: str
    has_pilot: bool
    formula: str
    variables: Sequence[str]
    family: str
    link: str
    n_obs: int
    coding: Sequence[Coding]
    computed: Sequence[ComputedColumn]
    parameters: Sequence[TrueValue]
    terms: Sequence[str]
    units: Mapping[str, str]
    sizes: Mapping[str, int]
    notes: Sequence[str]

    @property
    def effects(self) -> list[TrueValue]:
        """All the fixed effects."""
        return [parameter for parameter in self.parameters if parameter.kind == "effect"]

    @property
    def tested_effects(self) -> list[TrueValue]:
        """The fixed effects whose power is wanted."""
        return [effect for effect in self.effects if effect.name in self.terms]


@dataclass(frozen=True)
class Simulation:
    """How a power analysis was run. `inputs` are the files that no output may replace."""

    truth: Truth
    labels: Labels
    alpha: float
    seed: int
    has_simulated_pilot: bool
    inputs: Sequence[Path]


def check_outputs(paths: Iterable[str | Path], inputs: Sequence[str | Path] = ()) -> None:
    """Refuse outputs that cannot be written or would replace an input. Call it before the simulations."""
    _FORMS.check(paths, inputs)


@dataclass(frozen=True, repr=False)
class Power:
    """What `power` returns. Print it, take its table, or save it.

    Attributes
    ----------
    table : DataFrame
        For each `term` and number of `readers` and `items`: the true `effect`, the mean `n_obs`, the `power` with its
        exact 95% interval, the number of `simulations`, and the shares that were `singular` and `unconverged`.
        `simulated_pilot` marks values that came from simulated data.
    parameters : DataFrame
        The `value` of each effect and SD that was simulated, and its `source`: pilot, stated or not stated.
    notes : list of str
        What the user was told.
    """

    table: pd.DataFrame
    parameters: pd.DataFrame
    notes: list[str]
    _simulation: Simulation

    def plot(self) -> "Figure":
        """Power against the number of readers, with a panel for each effect and a line for each number of items."""
        from ..style import GREY, drawing  # it loads matplotlib

        along, by_line = ("readers", "items") if self.table["readers"].nunique() > 1 else ("items", "readers")
        names = self._effect_names()
        across = min(len(names), 3)
        down = math.ceil(len(names) / across)
        with drawing(min(6.5, 1.5 + 3 * across), 0.8 + 2.3 * down) as figure:
            panels = figure.subplots(down, across, squeeze=False, sharey=True)
            for axes, (term, rows) in zip(panels.flat, self.table.groupby("term", sort=False), strict=False):
                axes.axhline(_TARGET, color=GREY, linewidth=0.8, linestyle="--")
                for (size, points), marker in zip(rows.groupby(by_line), cycle("os^Dv<>")):
                    x = points[along]
                    (line,) = axes.plot(x, points["power"], marker=marker, markersize=4, label=f"{size} {by_line}")
                    axes.vlines(x, points["conf_low"], points["conf_high"], color=line.get_color(), linewidth=1)
                title = f"{names[str(term)]}\nof size {rows['effect'].iloc[0]:.3g}"
                axes.set(title=title, xlabel=capital(along), ylim=(0, 1.02), xticks=rows[along].unique())
            for axes in panels[:, 0]:
                axes.set_ylabel("Simulated power (95% CI)")
            for axes in panels.flat[len(names) :]:
                axes.remove()
            if self._simulation.has_simulated_pilot:
                figure.suptitle(SIMULATED_PILOT, size=9)
            if "items" in self._units:
                figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        return figure

    def save(self, *paths: str | Path) -> None:
        """Write the results. Either every file is written, or none is changed.

        Parameters
        ----------
        *paths : path
            The extension picks the form. csv, tsv, xlsx, parquet: the table. txt, md, tex: the summary. html, docx: the
            summary with the figure. png, svg, pdf: the figure. A path without an extension is a folder for three forms.
        """
        check_outputs(paths, self._simulation.inputs)
        targets: dict[Path, Content | Folder] = {}
        for path in map(user_path, paths):
            if is_folder(path):
                targets[path] = Folder(_FORMS.kind, {name: self._content(Path(name)) for name in _FORMS.names})
            else:
                targets[path] = self._content(path)
        save(targets, self._simulation.inputs)

    def __repr__(self) -> str:
        return render.as_text(self._document())

    def _content(self, path: Path) -> Content:
        suffix = path.suffix.lower()
        if suffix in TABLE_SUFFIXES:
            return self.table
        if suffix in FIGURE_SUFFIXES:
            return self.plot()
        notes = Items("Notes", self.notes)
        if suffix in ILLUSTRATED_SUFFIXES:
            return self._document(Picture("Power", self.plot(), "power"), notes)
        return self._document(notes)

    @property
    def _units(self) -> list[str]:
        """What a study's size is given in. Without a column of readers, each row counts as one."""
        return ["readers", "items"] if "items" in self._simulation.truth.units else ["readers"]

    def _effect_names(self) -> dict[str, str]:
        truth, labels = self._simulation.truth, self._simulation.labels
        names = coefficient_labels([effect.name for effect in truth.effects], truth.coding, labels)
        return {term: labels.given.get(term) or capital(names[term]) for term in truth.terms}

    def _document(self, *further_blocks: Block) -> Document:
        values = []
        for parameter in self._simulation.truth.parameters:
            name = f"SD of {parameter.name}" if parameter.kind == "sd" else parameter.name
            values.append([name, parameter.source, number(parameter.value)])
        blocks: list[Block] = [
            Paragraph(SIMULATED_PILOT if self._simulation.has_simulated_pilot else "", warning=True),
            Facts(self._facts()),
            TextTable("Values simulated", ["Parameter", "Source", "Value"], values, 2),
            self._power_table(),
            *(Paragraph(self._conclusion(term, name)) for term, name in self._effect_names().items()),
            *further_blocks,
        ]
        return Document("Power by simulation", blocks)

    def _facts(self) -> dict[str, str]:
        truth = self._simulation.truth
        formula = code(truth.formula)
        if truth.family != "gaussian":
            formula += f" ({truth.family}, {truth.link} link)"
        sizes = ", ".join(f"{truth.sizes[unit]:,} {unit} ({truth.units.get(unit, 'rows')})" for unit in self._units)
        facts = {
            "Formula": formula,
            "Computed": "; ".join(code(column.text) for column in truth.computed),
            "Planned": hypotheses_line(truth.coding),
            "Pilot": f"{truth.n_obs:,} rows of {sizes}" if truth.has_pilot else "none",
            "Coding": "; ".join(map(_coding_text, truth.coding)) or "no factors",
            "Test": f"two-sided at {self._simulation.alpha:g}, in {self.table['simulations'].iloc[0]:,} simulated "
            f"studies of each size (seed {self._simulation.seed})",
        }
        return {label: text for label, text in facts.items() if text}

    def _power_table(self) -> TextTable:
        rows: list[list[str] | str] = []
        for term, name in self._effect_names().items():
            rows.append(name)
            for row in self.table[self.table["term"] == term].to_dict("records"):
                counts = [f"{row[column]:,}" for column in (*self._units, "n_obs")]
                interval = f"[{row['conf_low']:.2f}, {row['conf_high']:.2f}]"
                rows.append([*counts, f"{row['power']:.2f}", interval, f"{row['singular']:.0%}"])
        header = [*map(capital, self._units), "Rows", "Power", "95% CI", "Singular"]
        return TextTable(
            "Power", header, rows, 0, "The interval is the simulation's own error. It takes the values as true."
        )

    def _conclusion(self, term: str, name: str) -> str:
        enough = self.table[(self.table["term"] == term) & (self.table["power"] >= _TARGET)]
        if enough.empty:
            return f"{name}: no study tried has {_TARGET:.0%} power."
        smallest = enough.sort_values(["n_obs", "readers"]).iloc[0]
        size = " and ".join(f"{smallest[unit]:,} {unit}" for unit in self._units)
        return f"{name}: the smallest study tried with {_TARGET:.0%} power has {size}."


def _coding_text(coding: Coding) -> str:
    """Such as `cond (easy -0.5, hard 0.5)`."""
    levels = []
    for level, weights in zip(coding.levels, coding.matrix, strict=True):
        levels.append(f"{level} {'/'.join(map(weight_text, weights))}")
    return f"{coding.factor} ({', '.join(levels)})"
