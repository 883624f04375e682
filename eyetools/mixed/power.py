"""`power`: how many readers and items a study needs. R simulates and fits, and this counts what is found."""

import base64
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from ..design import REPEATED
from ..messages import InputError, collect_notes, name_list, note, spell, whole_number
from ..options import Names, option, option_group, parse_options, takes_options
from ..record import Record
from ..report.labels import Labels
from ..report.wording import counted
from .model import MixedModel
from .options import LABELS, LINK, CodingOptions, FileOptions, ModelOptions, RowOptions
from .pool import Pool
from .power_results import SIMULATED_PILOT, Power, Simulation, Truth
from .requests import Responder
from .user_table import TableOrPath, UserTable

Sizes = int | str | Sequence[int] | None

_MOST_UNITS = 10_000
_MOST_FITS = 100_000
_FITS_IN_A_BATCH = 10
# Without a table, the design has this many readers and items.
_USUAL_SIZE = 24


@option_group
class PowerOptions:
    """What to simulate, and the options of the model."""

    readers: Sizes = option(None, "The numbers of readers to try. By default, 1, 2 and 3 times the table's.", "N,N")
    items: Sizes = option(None, "The numbers of items to try. By default, the table's.", "N,N")
    effect: Mapping[str, float] | None = option(
        None,
        "The true size of a fixed effect, on the model's scale. By default, the pilot's.",
        "TERM=SIZE",
        repeat=True,
    )
    sd: Mapping[str, float] | None = option(
        None,
        "A true SD: of residual, of a group such as item, or of a slope such as item:cond.",
        "NAME=SD",
        repeat=True,
    )
    family: str = option("gaussian", "gaussian, binomial or poisson.", "NAME")
    between_readers: Names = option(
        None,
        "Factors that vary between readers. With a table: columns across which readers' ids are reused.",
        "NAMES",
        repeat=True,
    )
    between_items: Names = option(
        None,
        "Factors that vary between items. With a table: columns across which items' ids are reused.",
        "NAMES",
        repeat=True,
    )
    reader_column: str | None = option(None, "The column of readers, if its name does not show it.", "COLUMN")
    item_column: str | None = option(None, "The column of items, if its name does not show it.", "COLUMN")
    simulations: int = option(200, "How many studies of each size to simulate.", "N")
    alpha: float = option(0.05, "The level of the two-sided test.", "P")
    seed: int = option(1, "The seed of the simulations.", "N")
    cores: int | None = option(None, "How many R processes to use. By default, one for each core.", "N", kind=int)
    link: str | None = LINK
    rows: RowOptions = RowOptions()
    coding: CodingOptions = CodingOptions()
    repeated: bool = REPEATED
    labels: Mapping[str, str] | None = LABELS


class _Size(NamedTuple):
    readers: int
    items: int


class _Batch(NamedTuple):
    """Some simulations of one size. `truth` is what R packed for them."""

    truth: bytes
    size: _Size
    seeds: np.ndarray


@dataclass(frozen=True)
class _SimulatedStudy:
    """The fit of one simulated study, with a p value for each term that is tested."""

    p_values: Sequence[float | None]
    n_obs: int
    singular: bool
    converged: bool
    error: str | None


@takes_options(PowerOptions, FileOptions)
def power(formula: str, data: TableOrPath | None = None, **options: Any) -> Power:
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
    choices, file_options = parse_options(options, PowerOptions, FileOptions)
    if isinstance(formula, pd.DataFrame):
        raise InputError("The formula comes first, and then the data: power(formula, data).")
    if not (isinstance(choices.alpha, float) and 0 < choices.alpha < 1):
        raise InputError(f"{spell('alpha')} must be between 0 and 1, not {choices.alpha!r}.")
    n_simulations = whole_number(spell("simulations"), choices.simulations, 1)
    seed = whole_number(spell("seed"), choices.seed)
    readers = _read_sizes("readers", choices.readers)
    items = _read_sizes("items", choices.items)

    with collect_notes() as notes, Pool(choices.cores) as pool:
        source = None if data is None else UserTable.of(data, file_options)
        truth = _ask_for_truth(pool, formula, source, choices)
        is_simulated = source is not None and truth.has_pilot and Record.from_dict(source.stored_record()).simulated
        if is_simulated:
            note(SIMULATED_PILOT)
        sizes = _sizes_to_try(readers, items, truth, has_table=source is not None)
        n_fits = len(sizes) * n_simulations
        if n_fits > _MOST_FITS:
            raise InputError(f"That is {n_fits:,} fits, and the limit is {_MOST_FITS:,}. Ask for fewer.")
        labels = Labels(dict(choices.labels or {}))
        names = [*truth.terms, *truth.variables, *(one.name for coding in truth.coding for one in coding.hypotheses)]
        labels.check(names, {coding.factor: coding.levels for coding in truth.coding})
        _tell_of_truth(truth)

        studies = _simulate(pool, truth, sizes, n_simulations, seed)
        rows = []
        for size in sizes:
            rows += _power_rows(size, studies[size], truth, choices.alpha)
    table = pd.DataFrame(rows).assign(simulated_pilot=is_simulated)
    parameters = pd.DataFrame(truth.parameters)
    inputs = source.files if source else []
    return Power(table, parameters, notes, Simulation(truth, labels, choices.alpha, seed, is_simulated, inputs))


def _read_sizes(name: str, given: Sizes) -> list[int]:
    if given is None:
        return []
    entries = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    sizes = set()
    for entry in name_list([str(entry) for entry in entries]):
        text = entry.removesuffix(".0")  # R passes 24 as 24.0
        if not text.isdecimal() or not 2 <= int(text) <= _MOST_UNITS:
            raise InputError(f"{spell(name)} takes whole numbers from 2 to {_MOST_UNITS:,}, not {text!r}.")
        sizes.add(int(text))
    return sorted(sizes)


def _read_numbers(name: str, given: object, can_be_negative: bool) -> dict[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{spell(name)} takes named numbers, as in {spell(name, {'cond': 20})}.")
    numbers = {str(key): float(pd.to_numeric(str(value), errors="coerce")) for key, value in given.items()}
    for key, value in numbers.items():
        if not math.isfinite(value) or (value < 0 and not can_be_negative):
            kind = "a number" if can_be_negative else "a number of at least 0"
            raise InputError(f"In {spell(name)}, {key} must be {kind}.")
    return numbers


def _ask_for_truth(pool: Pool, formula: str, source: UserTable | None, choices: PowerOptions) -> Truth:
    """Have R fit the pilot or the design, and put the stated values in place of the estimates."""
    options = ModelOptions(
        family=choices.family, link=choices.link, rows=choices.rows, coding=choices.coding, repeated=choices.repeated
    )
    if source is not None:
        # With a table these two name reused ids, as they do for lmer. Without one, they shape the Latin square.
        options = replace(options, between_readers=choices.between_readers, between_items=choices.between_items)
    request: dict[str, Any] = {
        "settings": MixedModel(formula, options).settings(),
        "units": {"readers": choices.reader_column, "items": choices.item_column},
        "between": {"readers": choices.between_readers, "items": choices.between_items},
        "effect": _read_numbers("effect", choices.effect, can_be_negative=True),
        "sd": _read_numbers("sd", choices.sd, can_be_negative=False),
        "known": source.names() if source else [],
        "label": source.label if source else "The design",
    }
    table = source.read(**pool.ask("power_columns", **request)) if source else None
    return msgspec.convert(pool.ask("power_truth", table, **request), Truth)


def _tell_of_truth(truth: Truth) -> None:
    for text in truth.notes:
        note(text)
    if any(effect.source == "pilot" for effect in truth.tested_effects):
        note(
            "The effects are the pilot's estimates, which are uncertain, and too large if the pilot was followed "
            f"up for its result. Plan for the smallest effect that would matter, with {spell('effect')}."
        )


def _sizes_to_try(readers: list[int], items: list[int], truth: Truth, has_table: bool) -> list[_Size]:
    if items and "items" not in truth.units:
        raise InputError(f"{spell('items')} needs a column of items. Name it with {spell('item_column')}.")
    design = _Size(**truth.sizes) if has_table else _Size(_USUAL_SIZE, _USUAL_SIZE)
    readers = readers or [design.readers * times for times in (1, 2, 3)]
    return [_Size(*pair) for pair in product(readers, items or [design.items])]


def _simulate(
    pool: Pool, truth: Truth, sizes: list[_Size], n_simulations: int, seed: int
) -> dict[_Size, list[_SimulatedStudy]]:
    """Each size's simulations. The largest studies go first, so that one too large is refused at once."""
    packed = base64.b64decode(truth.packed)
    seeds = np.random.default_rng(seed).choice(2**31 - 1, n_simulations, replace=False)
    seed_batches = np.array_split(seeds, math.ceil(n_simulations / _FITS_IN_A_BATCH))
    largest_first = sorted(sizes, key=math.prod, reverse=True)
    batches = [_Batch(packed, size, batch_seeds) for size, batch_seeds in product(largest_first, seed_batches)]
    studies: dict[_Size, list[_SimulatedStudy]] = {size: [] for size in sizes}
    for batch, done in zip(batches, pool.map(_simulate_batch, batches, "Simulating", "batch"), strict=True):
        studies[batch.size] += done
    return studies


def _simulate_batch(r: Responder, batch: _Batch) -> list[_SimulatedStudy]:
    reply = r.ask("power_simulate", batch.truth, readers=batch.size.readers, items=batch.size.items, seeds=batch.seeds)
    return msgspec.convert(reply, list[_SimulatedStudy])


def _power_rows(size: _Size, studies: list[_SimulatedStudy], truth: Truth, alpha: float) -> list[dict[str, object]]:
    """A row for each effect. A fit that fails finds nothing, as it would in the real study."""
    from scipy.stats import binomtest

    n_failed = sum(None in study.p_values for study in studies)
    if n_failed:
        cause = next((study.error for study in studies if study.error), "an effect had no finite estimate")
        note(
            f"With {counted(size.readers, 'reader')} and {counted(size.items, 'item')}, {n_failed} of {len(studies)} "
            f"fits gave no test, and count as not significant ({cause})."
        )
    p_values = np.array([study.p_values for study in studies], dtype=float)
    rows: list[dict[str, object]] = []
    for effect, n_found in zip(truth.tested_effects, (p_values < alpha).sum(axis=0), strict=True):
        low, high = binomtest(int(n_found), len(studies)).proportion_ci()
        rows.append(
            {
                "term": effect.name,
                "effect": effect.value,
                "readers": size.readers,
                "items": size.items,
                "n_obs": round(np.mean([study.n_obs for study in studies])),
                "power": n_found / len(studies),
                "conf_low": low,
                "conf_high": high,
                "simulations": len(studies),
                "singular": np.mean([study.singular for study in studies]),
                "unconverged": 1 - np.mean([study.converged for study in studies]),
            }
        )
    return rows
