"""Finding the vector of a new reader from a few of their trials."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..notes import progress
from .network import READER_SIZE, Network
from .scanpaths import Scanpath
from .scoring import batches
from .stimuli import Stimulus

_STEPS = 25


def fit_reader_vectors(
    network: Network, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath]
) -> dict[str, Tensor]:
    """Each reader's most probable vector, if readers vary as those in training did. The network does not change."""
    network.eval()
    network.check_fits(dict(stimuli), paths)
    known = network.reader_vectors.detach().cpu()
    centre = known.mean(dim=0)
    spread = torch.linalg.cholesky((known - centre).T @ (known - centre) / len(known) + 1e-4 * torch.eye(READER_SIZE))
    centre, spread = centre.to(network.device), spread.to(network.device)
    rows = {reader: row for row, reader in enumerate(dict.fromkeys(path.reader_id for path in paths))}
    standard = torch.zeros(len(rows), READER_SIZE, device=network.device, requires_grad=True)
    optimizer = torch.optim.Adam([standard])
    lengths = [(len(stimuli[path.text_id]), len(path) + 1) for path in paths]
    groups = [[paths[n] for n in batch] for batch in batches(network, lengths)]
    # cuDNN's LSTM has no gradient outside training mode.
    with torch.backends.cudnn.flags(enabled=False):
        for step in progress("adapting to readers", range(_STEPS), unit="step"):
            standard.grad = standard.detach().clone()  # the gradient of the standard normal prior
            for group in groups:
                vectors = centre + standard[[rows[path.reader_id] for path in group]] @ spread.T
                targets, details = network([stimuli[path.text_id] for path in group], group, vectors)
                (targets + details).backward(inputs=[standard])
            optimizer.param_groups[0]["lr"] = 0.3 * (1 - step / _STEPS)
            optimizer.step()
    return dict(zip(rows, (centre + standard @ spread.T).detach().cpu(), strict=True))
