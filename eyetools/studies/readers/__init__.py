"""Predicting a reader's score or group from their reading.

- what goes in: `target`, `splits`, and `trials`, from which come the `classic` measures and EyeLM's `departures`,
  with the models of `scorers`;
- the prediction: `learner`, judged by `accuracy`, and gathered in `tables`;
- what comes out: `report` and `figure`. `analysis` runs it all.
"""

from .analysis import predict_readers

__all__ = ["predict_readers"]
