# The rows' weights. They mean the same for every engine: a row of weight n is the mean of n observations. So its
# residual variance is 1 / n of theirs, and a binomial outcome is the share of n trials.

plan_weights <- function(settings) {
  weights <- settings$weights
  if (!is.null(weights) && !(is.character(weights) && length(weights) == 1 && !is.na(weights))) {
    refuse(spell("weights"), " takes the name of one column, as in ", spell("weights", "n_readers"), ".")
  }
  weights
}

check_weights <- function(plan, work, outcome) {
  name <- plan$weights
  weights <- used_rows(work)[[name]]
  if (!is.numeric(weights)) {
    refuse("The weights must be numbers, which ", name, " is not. Name a column such as n_readers.")
  }
  if (name %in% c(plan$scale, plan$center)) {
    refuse(name, " holds the weights, so it cannot be scaled. Scale a copy of it: ", spell("compute"), ".")
  }
  if (any(weights <= 0)) {
    refuse(
      "The weights must be above 0, but ", name, " is not in ", count(sum(weights <= 0)), ". Leave those out with ",
      spell("where", paste(name, "> 0")), "."
    )
  }
  if (plan$family == "poisson") {
    refuse("Weights would count each row several times. For counts out of n, add offset(log(", name, ")) instead.")
  }
  if (plan$family == "inverse.gaussian" && uses_lme4(plan)) {
    refuse("lme4 would count each row of this family several times. With weights, use ", spell("family", "gamma"), ".")
  }
  if (plan$family == "binomial") check_shares(outcome, weights, plan)
}

check_shares <- function(outcome, weights, plan) {
  is_whole <- function(values) abs(values - round(values)) < 0.001
  are_shares <- (is.numeric(outcome) || is.logical(outcome)) && !is.matrix(outcome) && all(outcome >= 0 & outcome <= 1)
  if (!are_shares || !all(is_whole(weights) & is_whole(outcome * weights))) {
    refuse(
      "With weights, a binomial outcome is a share of that many trials, as mean_skipped is of n_readers. But ",
      as_code(plan$roles$outcome), " times ", plan$weights, " is not a count of successes. Leave the weights out, or ",
      "write cbind(successes, failures)."
    )
  }
}

# glmmTMB's own weights count a row several times, so these go into its dispersion. That is the log of a gamma model's
# shape, or of a normal model's SD.
with_tmb_weights <- function(shared, family) {
  if (is.null(shared$weights)) return(shared)
  power <- if (family == "Gamma") 1 else -0.5
  shared$dispformula <- bquote(~ offset(.(power) * log(.(shared$weights))))
  shared$weights <- NULL
  shared
}

# glm() and mgcv fit a weighted gamma or inverse Gaussian model rightly, but its logLik() and AIC() count a row of
# weight n as n rows. A likelihood-ratio test would then be n times too large.
# This function is copied into the standalone script, so it can call no other of this package.
with_true_likelihood <- function(model) {
  if (!inherits(model, "glm") || all(model$prior.weights == 1)) return(model)
  # As in glm() without weights, the dispersion is the mean deviance.
  dispersion <- model$deviance / length(model$y) / model$prior.weights
  if (model$family$family == "Gamma") {
    by_row <- stats::dgamma(model$y, 1 / dispersion, scale = model$fitted.values * dispersion, log = TRUE)
  } else if (model$family$family == "inverse.gaussian") {
    by_row <- -(log(2 * pi * dispersion * model$y^3) + 1) / 2
  } else {
    return(model)
  }
  model$aic <- model$aic + 2 * (as.numeric(stats::logLik(model)) - sum(by_row))
  model
}

# The weight of each row fitted, which is 1 if the user gave none.
row_weights <- function(plan, work) {
  if (is.null(plan$weights)) rep(1, sum(table_of(work)$.used)) else used_rows(work)[[plan$weights]]
}
