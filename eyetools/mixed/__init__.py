"""Mixed models. The statistics are in R/; this package is the only one that talks to R.

- `model` has the one way to fit, on a `session` or in a `pool`, and `requests` is what travels.
- `lmer`, `describe` and `power` are the user's functions. `fit`, `frames`, `documents`, `tables`, `plots` and `outputs`
  lay out one model.
- `where` and `chosen` put conditions to a `user_table`.
"""

from .fit import Fit
from .installation import r_status
from .lmer import compare, lmer
from .outputs import check_outputs
from .session import start_r

__all__ = ["Fit", "check_outputs", "compare", "lmer", "r_status", "start_r"]
