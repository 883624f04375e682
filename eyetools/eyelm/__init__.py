"""EyeLM: a model of which word a reader fixates next.

Each module imports only from those listed before it:

- without torch: `config`, `data`, `folds`, `stimuli`, `metrics`, `benchmarks`, `saved`, `schedule`;
- the networks: `heads`, `network`, `compact_features`, `compact`, `compact1`, `lora`, `decoder`, and their table
  in `registry`;
- running a network: `score`, `next_step`, `simulate`, `trainer`, `fit`, `train`;
- the model: `score_tables`, `trained`, `cross_fit`, `evaluation`, `evaluate`, `model`, `plots`.

The last group imports torch only inside the functions that compute, so that cached results come back quickly.
"""

from .model import EyeLM

__all__ = ["EyeLM"]
