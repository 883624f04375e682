"""Mixed models. The statistics are in R/lmer*.R; this package carries tables there and lays out what comes back."""

from .fit import Fit
from .models import compare, lmer
from .outputs import check_outputs
from .status import r_status

__all__ = ["Fit", "check_outputs", "compare", "lmer", "r_status"]
