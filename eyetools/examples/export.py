"""A simulated Data Viewer export of a 2 x 2 experiment, for the tutorial. Its effects are planted, and so known."""

from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import FORMAT_VERSION, RECORD_FILE
from ..io import check_folder, replacing_folder, write_json, write_table
from ..io.ownership import LIST_FILE, written_in
from ..messages import InputError
from ..paths import user_path

_ITEMS = Path(__file__).parents[1] / "data" / "demo" / "items.csv"
_CONDITIONS = list(product(("high", "low"), ("plausible", "implausible")))
_READERS = 32
_TARGET = 5  # the word that differs between the conditions, counted from 1
# On the log duration of each fixation on the target, and so on its log gaze duration.
RARE_EFFECT = 0.15
IMPLAUSIBLE_EFFECT = 0.08
_LETTER_PIXELS = 14
_MARGIN_PIXELS = 80

_ReportRow = dict[str, object]


class _SimulatedTrial(NamedTuple):
    """The columns that every row of a trial has, its words, and the mean log duration of a fixation on each."""

    variables: _ReportRow
    words: list[str]
    log_durations: np.ndarray
    target_is_odd: bool

    @property
    def edges(self) -> list[int]:
        """The x at which each word's area starts, and at which the last one ends."""
        letters = accumulate((len(word) + 1 for word in self.words), initial=0)
        return [_MARGIN_PIXELS + _LETTER_PIXELS * count for count in letters]


def example_export(folder: str | Path) -> str:
    """Write a simulated fixation report and interest-area report into a new folder, and return its name.

    32 readers see 16 items in a Latin square. The fifth word is frequent or rare (`freq`), and is a plausible object
    of the verb or not (`plaus`). Rare words add 0.15 to its log gaze duration, and implausible ones 0.08.

    Parameters
    ----------
    folder : path
        A folder that is empty, does not exist yet, or holds only this example.
    """
    check_folder(folder, "example")
    path = user_path(folder)
    # Beside a user's reports, the simulated ones would be read as part of the data.
    own_files = {LIST_FILE, *written_in(path).get("example", ())}
    if path.exists() and any(file.name not in own_files for file in path.iterdir()):
        raise InputError(f"{folder} already holds files. Choose a new folder for the example.")
    fixations, areas = simulated_reports()
    with replacing_folder(folder, "example") as scratch:
        write_table(fixations, scratch / "fixation-report.tsv")
        write_table(areas, scratch / "ia-report.tsv")
        write_json({"format_version": FORMAT_VERSION, "simulated": True}, scratch / RECORD_FILE)
    return str(folder)


def simulated_reports(seed: int = 1, planted: bool = True) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fixation report and the interest-area report.

    Unless they are `planted`, the effects are 0 on average, though that of `freq` still differs between readers.
    """
    # numpy promises that this generator's numbers never change, and the tutorial prints what comes of them.
    random = np.random.RandomState(seed)
    areas: list[_ReportRow] = []
    fixations: list[_ReportRow] = []
    for trial in _trials(random, planted):
        areas += _area_rows(trial)
        fixations += _fixation_rows(trial, random)
    return pd.DataFrame(fixations), pd.DataFrame(areas)


def _trials(random: np.random.RandomState, planted: bool) -> Iterator[_SimulatedTrial]:
    items = pd.read_csv(_ITEMS).to_dict("records")
    item_speeds = random.normal(0, 0.07, len(items))
    for reader in range(_READERS):
        speed = random.normal(5.25, 0.12)
        rare_effect = random.normal(RARE_EFFECT if planted else 0, 0.12)
        for trial_index, number in enumerate(random.permutation(len(items)), 1):
            item = items[number]
            freq, plaus = _CONDITIONS[(reader + number) % len(_CONDITIONS)]
            words = f"The {item['subject']} {item[plaus]} the {item[freq]} {item['rest']}".split()
            target_is_odd = planted and plaus == "implausible"
            effect = rare_effect if freq == "low" else 0
            if target_is_odd:
                effect += IMPLAUSIBLE_EFFECT
            log_durations = speed + item_speeds[number] + 0.01 * np.array([len(word) for word in words])
            log_durations[_TARGET - 1] += effect
            variables = {
                "RECORDING_SESSION_LABEL": f"sim{reader + 1:02}",
                "TRIAL_INDEX": trial_index,
                "item": number + 1,
                "freq": freq,
                "plaus": plaus,
                "target": _TARGET,
            }
            yield _SimulatedTrial(variables, words, log_durations, target_is_odd)


def _area_rows(trial: _SimulatedTrial) -> Iterator[_ReportRow]:
    edges = trial.edges
    for place, word in enumerate(trial.words):
        yield {
            **trial.variables,
            "IA_ID": place + 1,
            "IA_LABEL": word,
            "IA_LEFT": edges[place],
            "IA_RIGHT": edges[place + 1],
        }


def _fixation_rows(trial: _SimulatedTrial, random: np.random.RandomState) -> Iterator[_ReportRow]:
    edges = trial.edges
    for fixation_index, place in enumerate(_scanpath(trial, random), 1):
        is_glance = random.rand() < 0.02
        duration = random.randint(20, 80) if is_glance else round(random.lognormal(trial.log_durations[place], 0.22))
        x = edges[place] + random.beta(3, 3) * (edges[place + 1] - edges[place])
        yield {
            **trial.variables,
            "CURRENT_FIX_INDEX": fixation_index,
            "CURRENT_FIX_DURATION": duration,
            "CURRENT_FIX_X": round(x, 1),
            "CURRENT_FIX_INTEREST_AREA_ID": place + 1,
            "CURRENT_FIX_INTEREST_AREA_LABEL": trial.words[place],
        }


def _scanpath(trial: _SimulatedTrial, random: np.random.RandomState) -> Iterator[int]:
    """Left to right: short words are often skipped, long ones refixated, and an odd target sends the eyes back."""
    for place, word in enumerate(trial.words):
        skip_chance = 0.45 if len(word) <= 3 else 0.06
        if random.rand() < skip_chance:
            continue
        is_refixated = random.rand() < 0.015 * len(word)
        yield place
        if is_refixated:
            yield place
        regression_chance = 0.3 if trial.target_is_odd and place == _TARGET - 1 else 0.1
        if place >= 2 and random.rand() < regression_chance:
            yield place - random.randint(1, 3)
