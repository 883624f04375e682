"""A simulated Data Viewer export of a 2 x 2 experiment, for the tutorial. Its effects are planted, and so known."""

from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import FORMAT_VERSION, RECORD_FILE
from ..io import check_folder, replacing_folder, write_json, write_table
from ..messages import InputError
from ..paths import user_path

_ITEMS = Path(__file__).parents[1] / "data" / "demo" / "items.csv"
_CONDITIONS = list(product(("high", "low"), ("plausible", "implausible")))
_READERS, _TARGET = 32, 5
# On the log duration of each fixation on the target, and so on its log gaze duration.
RARE_EFFECT, IMPLAUSIBLE_EFFECT = 0.15, 0.08
_LETTER_PIXELS, _MARGIN_PIXELS = 14, 80

Row = dict[str, Any]


def example_export(folder: str | Path) -> str:
    """Write a simulated fixation report and interest-area report into a new folder, and return its name.

    32 readers see 16 items in a Latin square. The fifth word is frequent or rare (`freq`), and is a plausible object
    of the verb or not (`plaus`). Rare words add 0.15 to its log gaze duration, and implausible ones 0.08.

    Parameters
    ----------
    folder : path
        A folder that is empty or does not exist yet.
    """
    check_folder(folder, "example")
    if (path := user_path(folder)).exists() and any(path.iterdir()):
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
    areas: list[Row] = []
    fixations: list[Row] = []
    for trial, words, log_durations in _trials(random, planted):
        edges = [_MARGIN_PIXELS + _LETTER_PIXELS * n for n in accumulate((len(w) + 1 for w in words), initial=0)]
        for number, word in enumerate(words):
            areas.append(
                trial | {"IA_ID": number + 1, "IA_LABEL": word, "IA_LEFT": edges[number], "IA_RIGHT": edges[number + 1]}
            )
        for index, number in enumerate(_scanpath(words, planted and trial["plaus"] == "implausible", random), 1):
            glance = random.rand() < 0.02
            fixation = {
                "INDEX": index,
                "DURATION": random.randint(20, 80) if glance else round(random.lognormal(log_durations[number], 0.22)),
                "X": round(edges[number] + random.beta(3, 3) * (edges[number + 1] - edges[number]), 1),
                "INTEREST_AREA_ID": number + 1,
                "INTEREST_AREA_LABEL": words[number],
            }
            fixations.append(trial | {f"CURRENT_FIX_{name}": value for name, value in fixation.items()})
    return pd.DataFrame(fixations), pd.DataFrame(areas)


def _trials(random: np.random.RandomState, planted: bool) -> Iterator[tuple[Row, list[str], np.ndarray]]:
    """Each trial's variables, its words, and the mean log duration of a fixation on each."""
    items = pd.read_csv(_ITEMS).to_dict("records")
    item_speeds, odd_effect = random.normal(0, 0.07, len(items)), IMPLAUSIBLE_EFFECT * planted
    for reader in range(_READERS):
        speed, rare_effect = random.normal(5.25, 0.12), random.normal(RARE_EFFECT * planted, 0.12)
        for index, number in enumerate(random.permutation(len(items)), 1):
            item, (freq, plaus) = items[number], _CONDITIONS[(reader + number) % len(_CONDITIONS)]
            words = f"The {item['subject']} {item[plaus]} the {item[freq]} {item['rest']}".split()
            log_durations = speed + item_speeds[number] + 0.01 * np.array([len(word) for word in words])
            log_durations[_TARGET - 1] += rare_effect * (freq == "low") + odd_effect * (plaus == "implausible")
            trial = {"RECORDING_SESSION_LABEL": f"sim{reader + 1:02}", "TRIAL_INDEX": index, "item": number + 1}
            yield trial | {"freq": freq, "plaus": plaus, "target": _TARGET}, words, log_durations


def _scanpath(words: list[str], implausible: bool, random: np.random.RandomState) -> Iterator[int]:
    """Left to right: short words are often skipped, long ones refixated, and an odd target sends the eyes back."""
    for number, word in enumerate(words):
        if random.rand() < (0.45 if len(word) <= 3 else 0.06):
            continue
        yield from [number] * (1 + (random.rand() < 0.015 * len(word)))
        if number >= 2 and random.rand() < (0.3 if implausible and number == _TARGET - 1 else 0.1):
            yield number - random.randint(1, 3)
