"""`power`: how many readers and items a study needs. R/power.R simulates and fits; this counts, and lays out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..io import TABLE_SUFFIXES, Outputs, check_folder, check_output, write_table
from ..messages import InputError, collect_notes, name_list, note, require_known, spell, whole_number
from ..options import option, options_of, takes_options
from ..record import Record
from . import render
from .document import Block, Document, Facts, Items, Paragraph, Picture, Table, capital, code, counted, number
from .labels import Labels
from .lmer import Names, Source, lmer, with_missing_read
from .workers import Workers, usable_cores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Sizes = int | str | Sequence[int] | None

_READING = ("encoding", "decimal", "sheet")
_MODEL: tuple[str, ...] = (
    "link",
    "where",
    "trim_sd",
    "trim_by",
    "factor",
    "levels",
    "contrast",
    "reference",
    "scale",
    "center",
)
_MODEL += ("missing", "limits", "repeated")
_OF_LMER = SimpleNamespace(declared_options={name: options_of(lmer)[name] for name in (*_MODEL, "labels", *_READING)})
_OF_LMER.declared_options["contrast"] = replace(
    options_of(lmer)["contrast"],
    help="A factor's coding: half (the default, as in analyze experiment), treatment, sum, successive or helmert.",
)
_FIGURES = (".png", ".svg", ".pdf")
_SUFFIXES = (*TABLE_SUFFIXES, *render.SUFFIXES, *_FIGURES)
_FOLDER = ("power.csv", "power.png", "report.html")
_KIND = "power analysis"
_SIMULATED = "The pilot is simulated, not recorded from readers."
_TARGET = 0.8
_MOST_UNITS, _MOST_FITS, _FITS_IN_A_TASK = 10_000, 100_000, 10


@takes_options(_OF_LMER)
def power(
    formula: str,
    data: pd.DataFrame | str | Path | None = None,
    *,
    readers: Sizes = option(None, "The numbers of readers to try. By default, 1, 2 and 3 times the table's.", "N,N"),
    items: Sizes = option(None, "The numbers of items to try. By default, the table's.", "N,N"),
    effect: Mapping[str, float] | None = option(
        None,
        "The true size of a fixed effect, on the model's scale. By default, the pilot's.",
        "TERM=SIZE",
        repeat=True,
    ),
    sd: Mapping[str, float] | None = option(
        None,
        "A true SD: of residual, of a group such as item, or of a slope such as item:cond.",
        "NAME=SD",
        repeat=True,
    ),
    family: str = option("gaussian", "gaussian, binomial or poisson.", "NAME"),
    between_readers: Names = option(
        None,
        "Factors that vary between readers. With a table: columns across which readers' ids are reused.",
        "NAMES",
        repeat=True,
    ),
    between_items: Names = option(
        None,
        "Factors that vary between items. With a table: columns across which items' ids are reused.",
        "NAMES",
        repeat=True,
    ),
    reader_column: str | None = option(None, "The column of readers, if its name does not show it.", "COLUMN"),
    item_column: str | None = option(None, "The column of items, if its name does not show it.", "COLUMN"),
    simulations: int = option(200, "How many studies of each size to simulate.", "N"),
    alpha: float = option(0.05, "The level of the two-sided test.", "P"),
    seed: int = option(1, "The seed of the simulations.", "N"),
    cores: int | None = option(None, "How many R processes to use. By default, one for each core.", "N", kind=int),
    **options: Any,
) -> "Power":
    """Simulate studies of several sizes, fit each, and count how often an effect is significant.

    A simulated study copies the design's readers and items, with their conditions, covariates and missing rows, and
    gives them new random effects. docs/power.md explains the method.

    Parameters
    ----------
    formula : str
        An lme4 formula, as for `lmer`.
    data : DataFrame or path, optional
        A pilot, whose model gives the effects and SDs that are not stated; or a design, which lacks the outcome.
        Without one, the factors in `levels` make a Latin square, of 24, 48 and 72 readers and 24 items unless you say.

    Returns
    -------
    Power
        The power of each effect at each size. It prints as a summary, and can be drawn and saved.
    """
    require_known("option", options, options_of(_OF_LMER))
    if isinstance(formula, pd.DataFrame):
        raise InputError("The formula comes first, and then the data: power(formula, data).")
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise InputError(f"{spell('alpha')} must be between 0 and 1, not {alpha!r}.")
    simulations, seed = whole_number(spell("simulations"), simulations, 1), whole_number(spell("seed"), seed)
    asked = {"readers": _sizes("readers", readers), "items": _sizes("items", items)}
    settings = {"formula": formula, "family": family} | {name: options.get(name) for name in (*_MODEL, "labels")}
    if data is not None:
        settings |= {"between_readers": between_readers, "between_items": between_items}
    request: dict[str, Any] = {
        "settings": with_missing_read(settings),
        "units": {"readers": reader_column, "items": item_column},
        "between": {"readers": between_readers, "items": between_items},
        "effect": _numbers("effect", effect),
        "sd": _numbers("sd", sd, least=0),
        "label": "The design",
    }
    size = usable_cores() if cores is None else min(whole_number(spell("cores"), cores, 1), 64)
    with collect_notes() as notes, Workers(size) as workers:
        table, simulated = None, False
        if data is not None:
            source = Source.of(data, *(options.get(name) for name in _READING))
            request |= {"known": source.names(), "label": source.label}
            table = source.read(**workers.ask("power_columns", **request))
            simulated = Record.from_dict(source.record()).simulated
        workers.tell("power_start", table, **request)
        about = workers.ask("power_about") | {"labels": dict(request["settings"]["labels"] or {})}
        about["simulated"] = simulated and not about["stated"]
        if about["simulated"]:
            note(_SIMULATED)
        grid = _grid(asked, about, has_table=table is not None)
        if len(grid) * simulations > _MOST_FITS:
            raise InputError(
                f"That is {len(grid) * simulations:,} fits, and the limit is {_MOST_FITS:,}. Ask for fewer."
            )
        levels = {coding["factor"]: coding["levels"] for coding in about["coding"]}
        Labels(about["labels"]).check([*about["terms"], *about["variables"]], levels)
        for text in about["notes"]:
            note(text)
        parameters = pd.DataFrame(about["parameters"]).astype({"value": float})
        effects = parameters[parameters["kind"] == "effect"].set_index("name").loc[about["terms"]]
        if (effects["source"] == "pilot").any():
            note(
                "The effects are the pilot's estimates, which are uncertain, and too large if the pilot was followed "
                f"up for its result. Plan for the smallest effect that would matter, with {spell('effect')}."
            )
        runs = _simulate(workers, grid, simulations, seed)
        rows = [row for cell in grid for row in _summary(cell, runs[cell], effects["value"], alpha)]
    inputs = [data, f"{data}.json"] if isinstance(data, str | Path) else []
    table = pd.DataFrame(rows).assign(simulated_pilot=about["simulated"])
    return Power(table, parameters, notes, about | {"alpha": alpha, "seed": seed, "inputs": inputs})


def _sizes(name: str, given: Any) -> list[int]:
    sizes = []
    for text in name_list(given if given is None or isinstance(given, Iterable) else [given]):
        if not (text := text.removesuffix(".0")).isdecimal() or not 2 <= int(text) <= _MOST_UNITS:
            raise InputError(f"{spell(name)} takes whole numbers from 2 to {_MOST_UNITS:,}, not {text!r}.")
        sizes.append(int(text))
    return sorted(set(sizes))


def _numbers(name: str, given: Any, least: float = -math.inf) -> dict[str, float]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{spell(name)} takes named numbers, as in {spell(name, {'cond': 20})}.")
    numbers = {str(key): float(pd.to_numeric(str(value), errors="coerce")) for key, value in (given or {}).items()}
    for key, value in numbers.items():
        if not (math.isfinite(value) and value >= least):
            raise InputError(f"In {spell(name)}, {key} must be a number{' of at least 0' * (least == 0)}.")
    return numbers


def _grid(asked: dict[str, list[int]], about: dict[str, Any], has_table: bool) -> list[tuple[int, int]]:
    if asked["items"] and "items" not in about["units"]:
        raise InputError(f"{spell('items')} needs a column of items. Name it with {spell('item_column')}.")
    own = about["sizes"] if has_table else {"readers": 24, "items": 24}
    readers = asked["readers"] or [own["readers"] * times for times in (1, 2, 3)]
    return list(product(readers, asked["items"] or [own["items"]]))


def _simulate(workers: Workers, grid: list[tuple[int, int]], simulations: int, seed: int) -> dict[Any, pd.DataFrame]:
    """Each size's simulations, a row each. The largest studies go first, so that one too large is refused at once."""
    seeds = np.random.default_rng(seed).choice(2**31 - 1, simulations, replace=False)
    batches = np.array_split(seeds, math.ceil(simulations / _FITS_IN_A_TASK))
    tasks = [
        {"readers": r, "items": i, "seeds": batch} for r, i in sorted(grid, key=math.prod)[::-1] for batch in batches
    ]
    runs: dict[Any, list[Any]] = {cell: [] for cell in grid}
    for task, done in zip(tasks, workers.map("power_simulate", tasks, "Simulating", "batch"), strict=True):
        runs[task["readers"], task["items"]] += done
    return {cell: pd.DataFrame(done) for cell, done in runs.items()}


def _summary(cell: tuple[int, int], runs: pd.DataFrame, effects: pd.Series, alpha: float) -> list[dict[str, Any]]:
    """A fit that fails finds nothing, as it would in the real study."""
    from scipy.stats import binomtest

    size = f"With {counted(cell[0], 'reader')} and {counted(cell[1], 'item')}"
    p_values = np.array(runs["p_values"].tolist(), dtype=float)
    if failed := int(np.isnan(p_values).any(axis=1).sum()):
        cause = next(iter(runs["error"].dropna()), "an effect had no finite estimate")
        note(f"{size}, {failed} of {len(runs)} fits gave no test, and count as not significant ({cause}).")
    rows = []
    for (term, effect), hits in zip(effects.items(), (p_values < alpha).sum(axis=0), strict=True):
        low, high = binomtest(int(hits), len(runs)).proportion_ci()
        rows.append(
            {"term": term, "effect": effect, "readers": cell[0], "items": cell[1], "n_obs": round(runs["n_obs"].mean())}
            | {"power": hits / len(runs), "conf_low": low, "conf_high": high, "simulations": len(runs)}
            | {"singular": runs["singular"].mean(), "unconverged": 1 - runs["converged"].mean()}
        )
    return rows


def _coding_told(coding: dict[str, Any]) -> str:
    weights = ("/".join(f"{round(weight, 12):z.3g}" for weight in row) for row in coding["matrix"])
    levels = ", ".join(f"{level} {weight}" for level, weight in zip(coding["levels"], weights, strict=True))
    return f"{coding['factor']} ({levels})"


def check_outputs(paths: Iterable[str | Path], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse outputs that cannot be written or would replace an input. Call it before the simulations."""
    for path in map(Path, paths):
        check_output(path, inputs, _SUFFIXES if path.suffix else None)
        if not path.suffix:
            check_folder(path, _KIND, _FOLDER, inputs)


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
    _about: dict[str, Any]

    def plot(self) -> "Figure":
        """Power against the number of readers, with a panel for each effect and a line for each number of items."""
        from ..style import GREY, drawing

        along, lines = ("readers", "items") if self.table["readers"].nunique() > 1 else ("items", "readers")
        names = self._names()
        across = min(len(names), 3)
        down = math.ceil(len(names) / across)
        with drawing(min(6.5, 1.5 + 3 * across), 0.8 + 2.3 * down) as figure:
            panels = figure.subplots(down, across, squeeze=False, sharey=True)
            for axes, (term, rows) in zip(panels.flat, self.table.groupby("term", sort=False), strict=False):
                axes.axhline(_TARGET, color=GREY, linewidth=0.8, linestyle="--")
                for (size, own), marker in zip(rows.groupby(lines), "os^Dv<>" * len(rows), strict=False):
                    (line,) = axes.plot(own[along], own["power"], marker=marker, markersize=4, label=f"{size} {lines}")
                    axes.vlines(own[along], own["conf_low"], own["conf_high"], color=line.get_color(), linewidth=1)
                title = f"{names[str(term)]}\nof size {rows['effect'].iloc[0]:.3g}"
                axes.set(title=title, xlabel=capital(along), ylim=(0, 1.02), xticks=rows[along].unique())
            for axes in panels[:, 0]:
                axes.set_ylabel("Simulated power (95% CI)")
            for axes in panels.flat[len(names) :]:
                axes.remove()
            if self._about["simulated"]:
                figure.suptitle(_SIMULATED, size=9)
            if "items" in self._about["units"]:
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
        from ..style import save_figure

        check_outputs(paths, self._about["inputs"])
        with Outputs() as outputs:
            files: list[Path] = []
            for path in map(Path, paths):
                if path.suffix:
                    files.append(outputs.file(path))
                else:
                    folder = outputs.folder(path, _KIND, self._about["inputs"])
                    files += [folder / name for name in _FOLDER]
            for file in files:
                if (suffix := file.suffix.lower()) in TABLE_SUFFIXES:
                    write_table(self.table, file)
                elif suffix in _FIGURES:
                    save_figure(self.plot(), file)
                else:
                    pictures = [Picture("Power", self.plot(), "power")] if suffix in (".html", ".docx") else []
                    render.write(self._document(*pictures, Items("Notes", self.notes)), file)

    def _names(self) -> dict[str, str]:
        labels = Labels(self._about["labels"])
        names = labels.coefficients(self.parameters.query("kind == 'effect'")["name"], self._about["coding"])
        return {term: labels.given.get(term) or capital(names[term]) for term in self._about["terms"]}

    def _document(self, *more: Block) -> Document:
        about, names = self._about, self._names()
        units = [unit for unit in ("readers", "items") if unit in about["units"] or unit == "readers"]
        sizes = ", ".join(f"{about['sizes'][unit]:,} {unit} ({about['units'].get(unit, 'rows')})" for unit in units)
        facts = {
            "Formula": code(about["formula"])
            + f" ({about['family']}, {about['link']} link)" * (about["family"] != "gaussian"),
            "Pilot": "none" if about["stated"] else f"{about['n_obs']:,} rows of {sizes}",
            "Coding": "; ".join(_coding_told(coding) for coding in about["coding"]) or "no factors",
            "Test": f"two-sided at {about['alpha']:g}, in {self.table['simulations'].iloc[0]:,} simulated studies of "
            f"each size (seed {about['seed']})",
        }
        truth = [
            [("SD of " if row["kind"] == "sd" else "") + row["name"], row["source"], number(row["value"])]
            for row in self.parameters.to_dict("records")
        ]
        rows: list[list[str] | str] = []
        verdicts = []
        for term, own in self.table.groupby("term", sort=False):
            rows.append(name := names[str(term)])
            for row in own.to_dict("records"):
                shares = [
                    f"{row['power']:.2f}",
                    f"[{row['conf_low']:.2f}, {row['conf_high']:.2f}]",
                    f"{row['singular']:.0%}",
                ]
                rows.append([*(f"{row[column]:,}" for column in (*units, "n_obs")), *shares])
            enough = own[own["power"] >= _TARGET].sort_values(["n_obs", "readers"]).head(1).to_dict("records")
            size = " and ".join(f"{row[unit]:,} {unit}" for row in enough for unit in units)
            verdicts.append(
                f"{name}: the smallest study tried with {_TARGET:.0%} power has {size}."
                if enough
                else f"{name}: no study tried has {_TARGET:.0%} power."
            )
        header = [*map(capital, units), "Rows", "Power", "95% CI", "Singular"]
        blocks: list[Block] = [
            Paragraph(_SIMULATED if about["simulated"] else "", warning=True),
            Facts(facts),
            Table("Values simulated", ["Parameter", "Source", "Value"], [*truth], 2),
            Table("Power", header, rows, 0, "The interval is the simulation's own error. It takes the values as true."),
            *map(Paragraph, verdicts),
        ]
        return Document("Power by simulation", [*blocks, *more])

    def __repr__(self) -> str:
        return render.as_text(self._document())
