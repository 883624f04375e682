"""Bayes factors for an experiment's effects, from each estimate and its SE. docs/bayes-factors.md has the method."""

from .priors import PRIOR, Prior, Priors, priors_by_measure, read_priors
from .report import BayesFactors, bayes_factors

__all__ = ["PRIOR", "BayesFactors", "Prior", "Priors", "bayes_factors", "priors_by_measure", "read_priors"]
