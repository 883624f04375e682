# Calling lme4, and asking other optimizers for a second opinion when a fit is singular or does not converge.

# Log-likelihoods closer than this are the same optimum.
same_optimum <- 0.01

model_call <- function(formula, plan, work, optimizer = NULL, tests = TRUE) {
  mixed <- length(bars_in(formula)) > 0
  engine <- if (!mixed) {
    if (plan$linear) quote(lm) else quote(glm)
  } else if (plan$linear) {
    if (tests) quote(lmerTest::lmer) else quote(lme4::lmer)
  } else {
    quote(lme4::glmer)
  }
  # Other data lack this column, so update(data = ) stops instead of fitting them without these options.
  prepared <- length(c(plan$where, plan$factors, plan$scale, plan$center)) > 0
  as.call(c(
    engine, list(formula = formula, data = quote(model_data)),
    if (prepared || !all(table_of(work)$.used)) list(subset = quote(.used)),
    if (!plan$linear) list(family = call(plan$family, link = plan$link)),
    if (mixed && plan$linear) list(REML = plan$reml),
    if (mixed) list(control = control_call(plan$linear, optimizer))
  ))
}

# Since 2.0, lme4 skips its convergence checks on large tables unless it is told not to.
control_call <- function(linear, optimizer) {
  control <- if (linear) quote(lme4::lmerControl) else quote(lme4::glmerControl)
  checks <- list(calc.derivs = TRUE, check.conv.nobsmax = Inf, check.conv.nparmax = Inf)
  patience <- if (isTRUE(optimizer %in% c("bobyqa", "Nelder_Mead"))) list(optCtrl = quote(list(maxfun = 1e5)))
  as.call(c(control, optimizer = optimizer, checks[names(checks) %in% names(formals(lme4::lmerControl))], patience))
}

fit_once <- function(call, work, optimizer = NULL) {
  heard <- overhear(tryCatch(eval(call, work$scope), error = identity))
  fit <- list(
    call = call, optimizer = optimizer, said = heard$said, singular = FALSE, converged = FALSE, log_lik = NA_real_
  )
  if (inherits(heard$value, "error")) return(c(fit, list(error = first_line(heard$value))))
  model <- heard$value
  fit$model <- model
  fit$log_lik <- as.numeric(stats::logLik(model))
  fit$converged <- has_converged(model, heard$said)
  if (inherits(model, "merMod")) {
    fit$singular <- lme4::isSingular(model)
    fit$optimizer <- model@optinfo$optimizer
  }
  fit
}

has_converged <- function(model, said) {
  if (!inherits(model, "merMod")) return(is.null(model$converged) || model$converged)
  checks <- model@optinfo$conv
  all(checks$opt == 0) && all(checks$lme4$code >= 0) && !any(grepl("fail(ed|ure) to converge|unable to evaluate", said))
}

is_sound <- function(fit) fit$converged && !fit$singular

fit_carefully <- function(formula, plan, work) {
  fit <- fit_once(model_call(formula, plan, work, plan$optimizer), work, plan$optimizer)
  mixed <- length(bars_in(formula)) > 0
  if (!mixed && (identical(formula, plan$formula) || length(bars_in(plan$formula)))) {
    note("The formula has no random term, so it was fitted with ", as_code(fit$call[[1]]), "().")
  }
  for (text in fit$said) caution(text)
  attempts <- list(fit)
  # A degenerate model has no optimum to look for.
  if (mixed && plan$retry && !is_sound(fit) && !length(work$degenerate)) {
    if (is.null(fit$optimizer)) fit$optimizer <- if (plan$linear) "nloptwrap" else "Nelder_Mead"
    attempts <- c(list(fit), lapply(setdiff(optimizers, fit$optimizer), function(optimizer) {
      fit_once(model_call(formula, plan, work, optimizer, tests = FALSE), work, optimizer)
    }))
    fit <- choose_attempt(attempts, formula, plan, work)
  }
  if (is.null(fit$model)) {
    remedy <- if (length(work$degenerate)) work$degenerate[1] else "Simplify the formula, or scale the predictors."
    if (grepl("evaluate grouping factor", fit$error)) remedy <- "Group by a column itself, as in (1 | reader_id)."
    others <- Filter(function(attempt) !is.null(attempt$model), attempts)
    if (length(others) && !is.null(plan$optimizer)) remedy <- paste0(others[[1]]$optimizer, " can fit it.")
    refuse("R could not fit ", as_code(formula), ": ", fit$error, ". ", remedy)
  }
  if (stats::nobs(fit$model) != work$counts$n_obs) {
    refuse("R fitted ", count(stats::nobs(fit$model)), " of ", work$counts$n_obs, ". Leave out rows with no trials.")
  }
  explain_fit(fit, formula, work)
  fit$attempts <- if (mixed) attempts
  fit
}

# The first fit stands, as in lme4, unless it failed or is demonstrably not the optimum and no optimizer was asked for.
choose_attempt <- function(attempts, formula, plan, work) {
  first <- attempts[[1]]
  log_liks <- vapply(attempts, `[[`, 0, "log_lik")
  if (all(is.na(log_liks))) return(first)
  caution("Optimizers tried: ", paste(vapply(attempts, describe_attempt, ""), collapse = "; "), ".")
  at_best <- which(log_liks > max(log_liks, na.rm = TRUE) - same_optimum)
  rank <- vapply(attempts[at_best], function(fit) 2 * fit$converged - fit$singular, 0)
  best <- attempts[[at_best[which.max(rank)]]]
  if (1 %in% at_best || !is.null(plan$optimizer)) {
    if (!1 %in% at_best) {
      caution(best$optimizer, " found a better fit than the one shown. Use ", how("optimizer", best$optimizer), ".")
    } else if (!first$converged && best$converged) {
      caution(
        best$optimizer, " converges, to the same likelihood. To report it, use ", how("optimizer", best$optimizer), "."
      )
    }
    return(first)
  }
  caution(
    "The results are those of ", best$optimizer, ", which found a better fit of the same model than ", first$optimizer,
    "."
  )
  fit <- fit_once(model_call(formula, plan, work, best$optimizer), work, best$optimizer)
  for (text in fit$said) caution("With ", best$optimizer, ": ", text)
  fit
}

describe_attempt <- function(fit) {
  if (is.null(fit$model)) return(paste0(fit$optimizer, " (failed: ", fit$error, ")"))
  state <- c(if (fit$converged) "converged" else "did not converge", if (fit$singular) "singular")
  sprintf("%s (%s, log-likelihood %.3f)", fit$optimizer, paste(state, collapse = ", "), fit$log_lik)
}

explain_fit <- function(fit, formula, work) {
  mixed <- inherits(fit$model, "merMod")
  estimates <- if (mixed) lme4::fixef(fit$model, add.dropped = TRUE) else stats::coef(fit$model)
  if (anyNA(estimates)) {
    caution(
      "Left out of the model, because the other terms determine them: ", listing(names(which(is.na(estimates)))), "."
    )
  }
  if (fit$singular) caution("The fit is singular: the data do not support every random effect.")
  if (!fit$converged) {
    caution("The fit did not converge, so its numbers may be wrong. Scaling the predictors often helps.")
  }
  if (!mixed && !stats::df.residual(fit$model)) {
    caution("The model has as many terms as rows, so nothing can be tested.")
  }
  if (mixed && !is_sound(fit) && !length(work$degenerate)) {
    simpler <- simpler_formula(formula, fit$model, fit$singular, work)
    if (!is.null(simpler)) caution("A simpler random structure to consider (not fitted): ", simpler)
  }
}
