"""What is needed of a softmax over the vocabulary, from logits that come in tiles and are never held whole."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

TILE = 512
# Logits come multiplied by this, since exp2 takes half the time of exp.
BITS_IN_NAT = 1 / math.log(2)


def summarise(tiles: Iterable[Tensor], classes: Tensor) -> Tensor:
    """A row for each row of the tiles, in nats: the log normaliser, the entropy, and each class's log probability.

    The tiles hold logits to base 2, `TILE` columns each, and are overwritten. `classes` is classes x vocabulary.

    >>> summary = summarise([torch.tensor([[0.0, 0, 1]])], torch.tensor([[1.0, 0, 1]]))
    >>> [round(value, 3) for value in (summary[0] * BITS_IN_NAT).tolist()]  # of the probabilities 1/4, 1/4 and 1/2
    [2.0, 1.5, -0.415]
    """
    peaks, sums = [], []
    for logits, members in zip(tiles, classes.split(TILE, dim=1), strict=True):
        peaks.append(logits.amax(dim=1))
        weights = logits.sub_(peaks[-1][:, None]).exp2()
        moment = logits.mul_(weights).sum(dim=1)
        sums.append(torch.stack([weights.sum(dim=1), moment, *(weights @ member for member in members)]))
    peak = torch.stack(peaks).amax(dim=0)
    shifts = torch.stack(peaks) - peak
    masses, moments, *class_masses = torch.stack(sums, dim=1) * shifts.exp2()
    total = masses.sum(dim=0)
    mean = (moments + shifts * masses).sum(dim=0) / total
    shares = [(mass.sum(dim=0) / total).log2() for mass in class_masses]
    return torch.stack([peak + total.log2(), total.log2() - mean, *shares], dim=1) / BITS_IN_NAT
