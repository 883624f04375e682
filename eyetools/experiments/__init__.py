"""Factorial experiments: a list of models, the correction of their tests, and the write-up. `mixed` fits them."""
