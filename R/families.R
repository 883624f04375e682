# The families of outcome that a model can have. Everything that depends on the family is in this table.
#
# links             The links that it takes. The first is its default.
# has_dispersion    Whether its spread is a parameter, and does not follow from its mean.
# is_calibrated     Whether the tests of its mixed models can be trusted (see analyses/lmer_calibration.py).
# is_valid, valid   A test of the outcome's values, and the same in words. Binomial outcomes have a check of their own.
# latent_variance   The residual variance that R-squared uses, or NA. It is from Nakagawa and Schielzeth (2013), and for
#                   the cloglog link and for counts from Nakagawa, Johnson and Schielzeth (2017).
# variance_slope    The derivative of its variance by its mean. The gradient search takes only a family that has it.
# simulate          Draws outcomes with the given means, for power. A family without it cannot be simulated.
families <- list(
  gaussian = list(
    links = c("identity", "log", "inverse"),
    has_dispersion = TRUE,
    is_calibrated = TRUE,
    is_valid = is.finite,
    valid = "a number",
    latent_variance = function(model, link) {
      if (link == "identity") engine_of(model)$residual_variance(model) else NA_real_
    },
    simulate = function(means, sigma) stats::rnorm(length(means), means, sigma)
  ),
  binomial = list(
    links = c("logit", "probit", "cloglog"),
    has_dispersion = FALSE,
    is_calibrated = TRUE,
    latent_variance = function(model, link) switch(link, logit = pi^2 / 3, probit = 1, cloglog = pi^2 / 6),
    variance_slope = function(mu) 1 - 2 * mu,
    simulate = function(means, sigma) stats::rbinom(length(means), 1, means)
  ),
  poisson = list(
    links = c("log", "identity", "sqrt"),
    has_dispersion = FALSE,
    is_calibrated = TRUE,
    is_valid = function(values) is_count(values),
    valid = "a count",
    latent_variance = function(model, link) {
      if (link == "log") log1p(1 / mean(stats::model.response(stats::model.frame(model)))) else NA_real_
    },
    variance_slope = function(mu) 1,
    simulate = function(means, sigma) stats::rpois(length(means), means)
  ),
  Gamma = list(
    links = c("inverse", "identity", "log"),
    has_dispersion = TRUE,
    is_calibrated = TRUE,
    is_valid = function(values) values > 0,
    valid = "above 0",
    latent_variance = function(model, link) NA_real_
  ),
  # lme4 misjudges its variances, and glmmTMB does not have it.
  inverse.gaussian = list(
    links = c("1/mu^2", "identity", "log", "inverse"),
    has_dispersion = TRUE,
    is_calibrated = FALSE,
    is_valid = function(values) values > 0,
    valid = "above 0",
    latent_variance = function(model, link) NA_real_
  )
)

is_count <- function(values) values >= 0 & values %% 1 == 0

is_uncalibrated <- function(model) is_mixed(model) && !families[[stats::family(model)$family]]$is_calibrated
