"""The R scripts, installed as `eyetools.R` so that a wheel carries them."""
