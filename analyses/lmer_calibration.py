"""Whether each family of `eyetools lmer` is calibrated, on simulated studies of 24 readers by 24 items.

./run python analyses/lmer_calibration.py

Each study has random intercepts for readers and items, an effect between items and one within them, a predictor without
an effect, and a grouping factor without variance. It is fitted by the functions that `lmer` uses, before any figure is
withheld. The rows marked glmer are lme4's own fits of what `lmer` gives to glmmTMB.
"""

import io
import subprocess

import click
import pandas as pd

from eyetools.mixed.requests import SCRIPTS

# Family, link and fitter; then the intercept, the effects, the readers' SD and the items' SD, on the link's scale.
MODELS = {
    "gaussian identity": (300, 15, 45, 25),
    "binomial logit": (-0.8, 0.4, 0.7, 0.4),
    "poisson log": (0.5, 0.1, 0.25, 0.15),
    "gamma log": (5.7, 0.05, 0.15, 0.08),
    "gamma identity": (300, 15, 45, 25),
    "gamma inverse": (1 / 300, 1.5e-4, 4.5e-4, 2.5e-4),
    "gaussian log": (5.7, 0.05, 0.15, 0.08),
    "inverse.gaussian identity": (300, 15, 45, 25),
    "gamma log glmer": (5.7, 0.05, 0.15, 0.08),
}
# A quarter of the studies is enough to show it.
FAR_OFF = ("inverse.gaussian identity", "gamma log glmer")
SIMULATE = """
given <- commandArgs(TRUE)
for (file in list.files(given[1], "[.]R$", full.names = TRUE)) source(file)
model <- strsplit(given[2], " ")[[1]]
truth <- as.numeric(given[4:7])
# With any_mixed = FALSE, glmer fits even the families that eyetools gives to glmmTMB.
method <- fitting_method(model[1], model[2], TRUE, NULL, any_mixed = length(model) < 3, retry = "never")
data <- expand.grid(reader = 1:24, item = 1:24)
data <- transform(data, between = item %% 2 - 0.5, within = (reader + item %/% 2) %% 2 - 0.5)

with_absent <- quote(y ~ between + within + null + (1 | reader) + (1 | item) + (1 | absent))
require_packages(packages_for(c(method, list(formula = with_absent))))

# Michael, Schucany and Haas's method.
inverse_gaussian <- function(mean, shape) {
  v <- mean * rnorm(length(mean))^2
  x <- mean + mean / (2 * shape) * (v - sqrt(4 * shape * v + v^2))
  ifelse(runif(length(mean)) <= mean / (mean + x), x, mean^2 / x)
}

one_study <- function(seed) {
  set.seed(seed)
  n <- nrow(data)
  data <- transform(data, null = rnorm(n), absent = sample(24, n, TRUE))
  random <- rnorm(24, 0, truth[3])[data$reader] + rnorm(24, 0, truth[4])[data$item]
  mean <- make.link(model[2])$linkinv(truth[1] + truth[2] * (data$between + data$within) + random)
  data$y <- switch(model[1],
    gaussian = pmax(1, rnorm(n, mean, 70)), binomial = rbinom(n, 1, mean), poisson = rpois(n, mean),
    gamma = rgamma(n, 8, 8 / mean), inverse.gaussian = inverse_gaussian(mean, 2400)
  )
  fit <- function(formula, reml = FALSE) best_fit(formula, replace(method, "reml", reml), new_scope(data))
  full <- fit(quote(y ~ between + within + null + (1 | reader) + (1 | item)))
  test <- function(larger, smaller) pchisq(2 * (larger$log_lik - smaller$log_lik), 1, lower.tail = FALSE) < 0.05
  shown <- if (method$linear) fit(full$formula, reml = TRUE) else full
  if (is.null(shown$model)) return(NULL)
  covered <- with(fixed_effects(shown$model), conf_low < truth[2] & truth[2] < conf_high)
  sds <- sqrt(vapply(covariances_of(shown$model), as.numeric, 0))
  data.frame(
    covers_between = covered[2], covers_within = covered[3],
    reader_sd = sds[["reader"]] / truth[3], item_sd = sds[["item"]] / truth[4],
    false_fixed = test(full, fit(quote(y ~ between + within + (1 | reader) + (1 | item)))),
    # In every other study, to save time.
    false_random = if (seed %% 2) test(fit(with_absent), full) else NA,
    converged = shown$converged
  )
}
write.csv(do.call(rbind, lapply(seq_len(given[3]), one_study)) + 0, row.names = FALSE)
"""


@click.command()
@click.option("--simulations", default=120, show_default=True, help="Studies for each family.")
@click.option("--model", "models", multiple=True, type=click.Choice(list(MODELS)), help="By default, all.")
@click.option("--quick", is_flag=True, help="Only show that the script runs.")
def main(simulations: int, models: tuple[str, ...], quick: bool) -> None:
    """Print the coverage of 95% intervals, the mean fitted SDs over the true ones, and the false positives at 0.05."""
    rows = {}
    for model in models or list(MODELS)[: 1 if quick else None]:
        arguments = [SCRIPTS, model, 2 if quick else simulations // (4 if model in FAR_OFF else 1), *MODELS[model]]
        done = subprocess.run(
            ["Rscript", "-", *map(str, arguments)], input=SIMULATE, stdout=subprocess.PIPE, text=True, check=True
        )
        studies = pd.read_csv(io.StringIO(done.stdout))
        rows[model] = {"studies": len(studies), **studies.mean()}
        click.echo(f"{model} is done.", err=True)
    click.echo(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())
    click.echo(f"A share of 0.05 or 0.95 has a Monte Carlo SE of {(0.05 * 0.95 / simulations) ** 0.5:.3f}.")


if __name__ == "__main__":
    main()
