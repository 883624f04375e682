"""EyeLM's features of a trial: how far, and in what way, the reader departs from what a model expects."""

import numpy as np
import pandas as pd
from scipy.special import logit

from .trials import ByTrial, TrialFixations

# The usual standard deviations of the predictors of slopes.
_LOGIT_SD, _EXPECTED_DURATION_SD, _PREDICTABILITY_SD, _ENTROPY_SD = 1.0, 0.1, 2.0, 0.7
_LEAST_CHANCE = 1e-4


def departures(read: TrialFixations, scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each trial. `scores` are EyeLM's, in bits, for each row of the corpus's fixations.

    `eyelm_logit` is not used, because each model's logits have a level of their own.
    """
    fixations = read.on_text().join(scores.reset_index(drop=True))
    by = ByTrial(fixations["trial"])
    predictability, entropy = fixations["eyelm_predictability"], fixations["eyelm_entropy"]
    features = {
        "predictability_mean": by.mean(predictability),
        "predictability_median": by.quantile(predictability, 0.5),
        "entropy_mean": by.mean(entropy),
        "entropy_sd": by.spread(entropy),
        "surprise_beyond_entropy": by.mean(-predictability - entropy),
    }

    saccade = by.following(fixations["word_index"]) - fixations["word_index"]
    for name, happened in {"refixation": saccade == 0, "skip": saccade > 1, "regression": saccade < 0}.items():
        chance = fixations[f"eyelm_p_{name}"].clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        excess = (happened - chance).where(saccade.notna())
        features[f"{name}_expected"] = by.mean(logit(chance))
        features[f"{name}_excess"] = by.mean(excess)
        features[f"{name}_excess_on_expected"] = by.slope(excess, logit(chance), _LOGIT_SD)

    expected = np.log(fixations["eyelm_duration"])
    excess = fixations["log_duration"] - expected
    features |= {
        "duration_excess": by.mean(excess),
        "duration_excess_sd": by.spread(excess),
        "duration_excess_on_expected": by.slope(excess, expected, _EXPECTED_DURATION_SD),
        "duration_excess_on_predictability": by.slope(excess, predictability, _PREDICTABILITY_SD),
        "duration_excess_on_entropy": by.slope(excess, entropy, _ENTROPY_SD),
    }
    return pd.DataFrame(features, index=read.trials.index).add_prefix("eyelm_")
