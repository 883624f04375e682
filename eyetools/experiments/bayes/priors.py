"""The option `prior`: normal priors on an experiment's effects, for every measure or for one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ...io import find_name
from ...messages import InputError, nearest, spell
from ...options import option

# Priors as the user gives them: an SD, a text as in the shell, a list of those or of pairs, or a dict by measure.
Priors = float | str | Sequence[object] | Mapping[str, object] | None

PRIOR = option(
    None,
    "Also give Bayes factors, under this normal prior on each effect, on the model's scale: SD, or MEAN,SD. "
    "With MEASURE= before it, it is only for that measure.",
    "[MEAN,]SD",
    repeat=True,
)

# No measure has effects beyond these, and within them no square overflows.
_SMALLEST, _LARGEST = 1e-12, 1e12


@dataclass(frozen=True)
class Prior:
    """A normal prior on a coefficient. Without a `measure`, it is for each measure that has none of its own."""

    mean: float
    sd: float
    measure: str | None = None

    @property
    def size(self) -> float:
        """The root mean square of the effects that it expects."""
        return math.hypot(self.mean, self.sd)

    @property
    def name(self) -> str:
        """Such as `N(0, 0.1)`."""
        return f"N({self.mean:.15g}, {self.sd:.15g})"

    def as_typed(self) -> str:
        """As it follows the flag, and stands in study.toml.

        >>> Prior(0, 0.1).as_typed(), Prior(-30, 9, "gaze").as_typed()
        ('0.1', 'gaze=-30,9')
        """
        numbers = f"{self.mean:.15g},{self.sd:.15g}" if self.mean else f"{self.sd:.15g}"
        return f"{self.measure}={numbers}" if self.measure else numbers


def read_priors(given: Priors) -> list[Prior]:
    """The priors in the option, each once. A list of numbers is a list of SDs, and a pair in a list is MEAN,SD.

    >>> [prior.as_typed() for prior in read_priors([0.1, "1", (-0.03, 0.009), "skipped=0.5"])]
    ['0.1', '1', '-0.03,0.009', 'skipped=0.5']
    """
    if given is None:
        return []
    if isinstance(given, Mapping):
        priors = [_read(entry, str(measure)) for measure, own in given.items() for entry in _entries(own)]
    else:
        priors = [_read(entry, None) for entry in _entries(given)]
    return list(dict.fromkeys(priors))


def priors_by_measure(priors: Sequence[Prior], measures: Iterable[str]) -> dict[str, list[Prior]]:
    """Each measure's own priors, or else the general ones. A prior for something that is no measure is refused."""
    own: dict[str, list[Prior]] = {measure: [] for measure in measures}
    for prior in priors:
        if prior.measure is None:
            continue
        measure = find_name(own, prior.measure)
        if measure is None:
            raise InputError(
                f"{spell('prior')} names {prior.measure}, which is no measure of this analysis. "
                f"{nearest(prior.measure, own)}"
            )
        own[measure].append(Prior(prior.mean, prior.sd))
    general = [prior for prior in priors if prior.measure is None]
    return {measure: list(dict.fromkeys(its_own or general)) for measure, its_own in own.items()}


def _entries(given: object) -> list[object]:
    """An entry for each prior."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if not isinstance(given, list | tuple):
        return [given]
    if isinstance(given, tuple) and len(given) == 2 and all(isinstance(number, Real) for number in given):
        first, second = given
        if first <= 0:  # it cannot be an SD
            return [given]
        raise InputError(
            f"{spell('prior')} has ({first}, {second}), which could be two SDs, or a mean and an SD. "
            f"Write {spell('prior', [first, second])} for the first, or {spell('prior', f'{first},{second}')}."
        )
    return list(given)


def _read(entry: object, measure: str | None) -> Prior:
    parts: list[object]
    if isinstance(entry, str):
        name, equals, numbers_text = entry.rpartition("=")
        if equals and (measure or not name.strip()):
            raise _unreadable(entry)
        measure = measure or name.strip() or None
        parts = list(numbers_text.replace("−", "-").split(","))
    elif isinstance(entry, list | tuple | np.ndarray):
        parts = list(entry)
    else:
        parts = [entry]

    numbers = [_number(part, entry) for part in parts]
    if len(numbers) not in (1, 2):
        raise _unreadable(entry)
    mean, sd = numbers if len(numbers) == 2 else (0.0, numbers[0])
    if sd <= 0:
        raise InputError(
            f"The SD of a prior must be above 0, but {spell('prior')} has {sd:g}. "
            f"For a prior with a mean, write both as one text: {spell('prior', '-0.03,0.01')}."
        )
    if sd < _SMALLEST or max(sd, abs(mean)) > _LARGEST:
        raise InputError(
            f"{spell('prior')} has {entry}, which is the size of no effect. Give it on the model's scale, "
            f"such as {spell('prior', 0.1)} for log times."
        )
    # Adding 0 turns -0 into 0.
    return Prior(mean + 0.0, sd, measure)


def _number(part: object, entry: object) -> float:
    if isinstance(part, bool) or not isinstance(part, str | Real):
        raise _unreadable(entry)
    try:
        number = float(part)
    except ValueError:
        raise _unreadable(entry) from None
    if not math.isfinite(number):
        raise _unreadable(entry)
    return number


def _unreadable(entry: object) -> InputError:
    return InputError(
        f"{spell('prior')} takes SD, MEAN,SD, MEASURE=SD or MEASURE=MEAN,SD, not {entry!r}. "
        f"Give each prior by itself, as in {spell('prior', 0.1)} or {spell('prior', 'gaze=-0.03,0.01')}."
    )
