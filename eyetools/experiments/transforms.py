"""Choosing how a measure is modelled: by its log, as it is, as yes or no, or as the user says."""

import pandas as pd

from ..factorial import TRANSFORMS
from ..ledger import Limits
from ..measures import KINDS
from ..messages import InputError, spell
from ..missing import in_ms, refuse_codes, refuse_negative_times, refuse_unclear_zeros

_TRANSFORM_OF_FAMILY = {"time": "log", "yes-or-no": "binomial", "count": "raw", "position": "raw"}


def usual_transform(measure: str) -> str | None:
    """How one of eyetools' own measures is modelled. None for a measure whose values must decide."""
    kind = KINDS.get(measure.casefold())
    # A time that can really be 0, such as rereading, is logged only if it never is.
    if kind is None or (kind.family == "time" and kind.zero != "skip"):
        return None
    return _TRANSFORM_OF_FAMILY[kind.family]


def transform_of(values: pd.Series, limits: Limits | None, chosen: str | None) -> str:
    """The transform that the user has `chosen`, or else one that suits. Values that it would misread are refused."""
    values = values[values.between(limits.low, limits.high)] if limits else values.dropna()
    name = str(values.name)
    # The user's own choice of a scale such as the log leaves out whatever is not on it.
    refuse_codes(values[values > 0] if chosen and TRANSFORMS[chosen].needs_positive else values)
    is_binary = values.isin([0, 1]).all()
    transform = chosen or usual_transform(name)
    if transform == "binomial" and not is_binary:
        raise InputError(
            f"{name} holds values other than 0 and 1, so it is not binomial. Name a code for a missing value with "
            f"{spell('missing')}, or use {spell('transform', {name: 'raw'})}."
        )
    if transform == "poisson":
        _refuse_other_than_counts(values)
    if chosen:
        return chosen
    if transform == "log":
        return _transform_of_time(values, is_our_measure=True)
    if transform:
        return transform
    if is_binary:
        return "binomial"
    return _transform_of_time(values, is_our_measure=False) if in_ms(values) else "raw"


def _refuse_other_than_counts(values: pd.Series) -> None:
    others = values[(values < 0) | (values % 1 != 0)]
    if len(others):
        raise InputError(
            f"{values.name} is {others.iloc[0]:g} in row {others.index[0] + 1}, and a Poisson model takes only counts. "
            f"Name a code for a missing value with {spell('missing')}, or choose another {spell('transform')}."
        )


def _transform_of_time(values: pd.Series, is_our_measure: bool) -> str:
    name = str(values.name)
    refuse_negative_times(values)
    if is_our_measure and 1 < values.median() < 10:
        raise InputError(
            f"{name} is not in ms. If it is a log already, say {spell('transform', {name: 'raw'})}. If it is in "
            f"seconds, say {spell('transform', {name: 'log'})}."
        )
    refuse_unclear_zeros(values)
    return "raw" if (values == 0).any() else "log"
