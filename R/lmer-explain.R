# What the user of et_lmer() is told about a fit: why it failed, what casts doubt on it, and what to try next.

# A further formula, such as a smaller model, fitted and explained as the plan's own is.
fit_carefully <- function(formula, plan, work) {
  fit <- best_fit(formula, method_for(plan, work), work$scope)
  explain_fit(fit, plan, work)
  fit
}

# Refuses a fit that failed, and gives the notes and cautions of one that did not.
explain_fit <- function(fit, plan, work) {
  if (NROW(fit$simplification$steps)) {
    note("The random effects were simplified. The model fitted is ", as_code(fit$formula), ".")
  }
  model <- fit$model
  if (is.null(model)) {
    refuse("R could not fit ", as_code(fit$formula), ": ", fit$error, ". ", remedy_for_failure(fit, plan, work))
  }
  if (stats::nobs(model) != work$counts$n_obs) {
    refuse("R fitted ", count(stats::nobs(model)), " of ", work$counts$n_obs, ". Leave out rows with no trials.")
  }
  if (!is.null(fit$separation)) {
    caution(describe_separation(fit$separation, plan))
  }
  if (is_uncalibrated(model)) {
    caution(
      "lme4 misjudges the variances of inverse Gaussian mixed models, so their tests, intervals and random effects ",
      "are withheld. Use ", spell("family", "gamma"), ", or a linear model of the outcome's log."
    )
  }
  for (text in fit$said) caution(text)
  if (length(fit$attempts) > 1) {
    explain_attempts(fit)
  }
  aliased <- names(which(is.na(all_estimates(model))))
  if (length(aliased)) {
    caution("Left out of the model, because the other terms determine them: ", listing(aliased), ".")
  }
  if (inherits(model, "lm") && stats::df.residual(model) == 0) {
    caution("The model has as many terms as rows, so nothing can be tested.")
  }
  if (plan$any_smooth) explain_smooths(model)
  check_dispersion(model)
  if (!is_sound(fit)) {
    explain_trouble(fit, plan, work)
  }
}

remedy_for_failure <- function(fit, plan, work) {
  if (!identical(fit$best, fit$optimizer)) {
    return(paste0(fit$best, " can fit it."))
  }
  if (plan$family %in% c("binomial", "poisson") && has_random_terms(fit$formula)) {
    without_random <- best_fit(with_random_terms(fit$formula, NULL), method_for(plan, work), work$scope)
    if (!is.null(without_random$separation)) {
      return(describe_separation(without_random$separation, plan))
    }
  }
  if (grepl("fewer unique covariate|insufficient unique values|more coefficients than data", fit$error)) {
    return("Give each smooth a k of no more than its column's number of different values, as in s(length, k = 5).")
  }
  if (grepl("cannot allocate|bad_alloc", fit$error)) {
    return("There is not enough memory for this model.")
  }
  if (grepl("evaluate grouping factor", fit$error)) {
    return("Group by a column itself, as in (1 | reader_id).")
  }
  if (length(work$degenerate)) work$degenerate[1] else "Simplify the formula, or scale the predictors."
}

explain_attempts <- function(fit) {
  first <- fit$attempts[[1]]
  first_name <- optimizer_name(first)
  tried <- paste0("Optimizers tried: ", paste(vapply(fit$attempts, describe_attempt, ""), collapse = "; "), ".")
  best_log_lik <- max(vapply(fit$attempts, `[[`, 0, "log_lik"), na.rm = TRUE)
  first_was_at_optimum <- isTRUE(best_log_lik - first$log_lik <= same_optimum)
  if (first_was_at_optimum && is_sound(fit)) {
    note("The results are those of ", fit$optimizer, ", which converged where ", first_name, " did not. ", tried)
    return()
  }
  caution(tried)
  if (fit$optimizer != first$optimizer) {
    reason <- if (first_was_at_optimum) "converged, unlike " else "found a better fit of the same model than "
    caution("The results are those of ", fit$optimizer, ", which ", reason, first_name, ".")
  } else if (fit$best != fit$optimizer) {
    # The user named the optimizer, so its fit is the one shown.
    reason <- if (first_was_at_optimum) {
      " converges, to the same likelihood."
    } else {
      " found a better fit than the one shown."
    }
    caution(fit$best, reason, " To report it, use ", spell("optimizer", fit$best), ".")
  }
}

optimizer_name <- function(fit) if (fit$optimizer == "gradient") "the gradient search" else fit$optimizer

describe_attempt <- function(fit) {
  if (is.null(fit$model)) {
    return(paste0(optimizer_name(fit), " (failed: ", fit$error, ")"))
  }
  state <- if (fit$converged) "converged" else "did not converge"
  if (fit$singular) {
    state <- paste0(state, ", singular")
  }
  sprintf("%s (%s, log-likelihood %.3f)", optimizer_name(fit), state, fit$log_lik)
}

explain_trouble <- function(fit, plan, work) {
  if (fit$singular) {
    caution("The fit is singular: the data do not support every random effect.")
  }
  if (!fit$converged) {
    caution("The fit did not converge, so its numbers may be wrong. Scaling the predictors often helps.")
  }
  has_other_cause <- length(work$degenerate) > 0 || !is.null(fit$separation)
  if (!is_mixed(fit$model) || plan$simplify || has_other_cause) {
    return()
  }
  simpler <- next_simpler_formula(fit, used_rows(work))
  if (!is.null(simpler)) {
    caution("A simpler random structure, which ", spell("simplify", TRUE), " would try next: ", as_code(simpler))
  }
}
