# Calling lme4, and asking other optimizers for a second opinion when a fit is singular or does not converge.
# Every name that reaches these functions must be a plain word: see lmer-names.R.

# Log-likelihoods closer than this are the same optimum.
same_optimum <- 0.01

# lme4 misjudges the variances of a generalised model that has a dispersion parameter. `tmb` says that glmmTMB fits it.
fitting_method <- function(family, link, reml, optimizer, mixed) {
  if (is.function(family)) family <- family()
  if (inherits(family, "family")) {
    if (is.null(link)) link <- family$link
    family <- family$family
  }
  family <- one_of(family, names(family_links), "The family")
  link <- one_of(c(link, family_links[[family]])[1], family_links[[family]], paste("The link of a", family, "model"))
  linear <- family == "gaussian" && link == "identity"
  list(
    family = family, link = link, linear = linear, reml = yes_or_no(reml, "reml"),
    optimizer = if (!is.null(optimizer)) one_of(optimizer, optimizers, "The optimizer"),
    tmb = mixed && !linear && family %in% c("gaussian", "Gamma")
  )
}

# One formula on a table that is ready, in silence. The list has `model` or else `error`, and `converged`, `singular`,
# `optimizer`, `separation` and what lme4 `said`. With retry = "unconverged", being singular is no cause to retry.
fit_formula <- function(formula, data, family = "gaussian", link = NULL, reml = TRUE, optimizer = NULL, retry = TRUE,
                        quick = FALSE) {
  attributes(formula) <- NULL
  method <- fitting_method(family, link, reml, optimizer, has_random_terms(formula))
  best_fit(formula, c(method, list(retry = retry)), new_scope(data), quick)
}

# The model that the plan asks for, simplified if it says so.
fit_planned <- function(plan, work) {
  formula <- plan$formula
  if (!plan$simplify || !has_random_terms(formula)) return(fit_carefully(formula, plan, work))
  method <- utils::modifyList(method_for(plan, work), list(retry = if (plan$retry) "unconverged" else FALSE))
  done <- simplify_random(formula, used_rows(work), function(one, quick) best_fit(one, method, work$scope, quick))
  if (nrow(done$steps)) note("The random effects were simplified. The model fitted is ", as_code(done$formula), ".")
  fit <- explain_fit(done$fit, plan, work)
  fit$simplification <- list(start = as_code(formula), steps = done$steps)
  fit
}

fit_carefully <- function(formula, plan, work) {
  explain_fit(best_fit(formula, method_for(plan, work), work$scope), plan, work)
}

method_for <- function(plan, work) {
  # Other data lack the column .used, so update(data = ) stops instead of fitting them without these options.
  options <- c("where", "factors", "scale", "center", "trim_sd", "between_readers", "between_items")
  prepared <- any(lengths(plan[options]) > 0) || nrow(work$codes) > 0
  plan$subset <- if (prepared || !all(table_of(work)$.used)) quote(.used)
  # A degenerate model has no optimum to look for.
  plan$retry <- plan$retry && !length(work$degenerate)
  plan
}

# A `quick` fit only has to show which variances are zero.
model_call <- function(formula, method, optimizer = method$optimizer, tests = TRUE, quick = FALSE) {
  mixed <- has_random_terms(formula)
  engine <- if (method$tmb) {
    quote(glmmTMB::glmmTMB)
  } else if (!method$linear) {
    if (mixed) quote(lme4::glmer) else quote(glm)
  } else if (mixed) {
    if (tests && !quick) quote(lmerTest::lmer) else quote(lme4::lmer)
  } else {
    quote(lm)
  }
  as.call(c(
    engine, list(formula = formula, data = quote(model_data)),
    subset = method$subset,
    family = if (!method$linear) call(method$family, link = method$link),
    if (mixed && !method$tmb) lme4_arguments(method, optimizer, quick)
  ))
}

lme4_arguments <- function(method, optimizer, quick) {
  if (quick && is.null(optimizer)) optimizer <- "nloptwrap"
  # Since 2.0, lme4 skips its convergence checks on large tables unless it is told not to.
  checks <- list(calc.derivs = !quick, check.conv.nobsmax = Inf, check.conv.nparmax = Inf)
  control <- as.call(c(
    if (method$linear) quote(lme4::lmerControl) else quote(lme4::glmerControl),
    optimizer = optimizer, checks[names(checks) %in% names(formals(lme4::lmerControl))],
    optCtrl = if (isTRUE(optimizer %in% c("bobyqa", "Nelder_Mead"))) quote(list(maxfun = 1e5))
  ))
  c(if (method$linear) list(REML = method$reml) else if (quick) list(nAGQ = 0), control = control)
}

# glmmTMB's own starting values and step sizes suit only a log link, so they are set from the outcome's size.
with_tmb_start <- function(call, scope) {
  setup <- eval(as.call(c(as.list(call), doFit = FALSE)), scope)
  data <- setup$data.tmb
  family <- eval(call$family)
  centre <- family$linkfun(mean(data$yobs))
  unit <- abs(stats::sd(data$yobs) / family$mu.eta(centre))
  theta <- lapply(setup$condReStruc, function(block) {
    n_sd <- if (names(block$blockCode) == "ar1") 1 else block$blockSize
    ifelse(seq_len(block$blockNumTheta) <= n_sd, log(unit / 4), 0)
  })
  spread <- stats::sd(data$yobs)
  call$start <- lapply(FUN = signif, digits = 6, list(
    beta = unname(qr.coef(qr(data$X), centre - data$offset)),
    betadisp = if (family$family == "Gamma") 2 * log(mean(data$yobs) / spread) else log(spread),
    theta = as.numeric(unlist(theta))
  ))
  steps <- unname(signif(c(sqrt(colMeans(data$X^2)) / unit, rep(1, 1 + length(call$start$theta))), 3))
  call$control <- bquote(glmmTMB::glmmTMBControl(optArgs = list(scale = .(steps))))
  call
}

fit_once <- function(call, scope, optimizer = NULL) {
  heard <- overhear(tryCatch(error = identity, {
    if (function_name(call) == "glmmTMB::glmmTMB") call <- with_tmb_start(call, scope)
    eval(call, scope)
  }))
  fit <- list(
    call = call, formula = call$formula, optimizer = optimizer, said = heard$said, singular = FALSE, converged = FALSE,
    log_lik = NA_real_
  )
  if (inherits(heard$value, "error")) return(c(fit, list(error = first_line(heard$value))))
  model <- heard$value
  fit$log_lik <- as.numeric(stats::logLik(model))
  if (inherits(model, "merMod")) {
    checks <- model@optinfo$conv
    fit$converged <- all(checks$opt == 0) && all(checks$lme4$code >= 0) &&
      !any(grepl("fail(ed|ure) to converge|unable to evaluate", heard$said))
    fit$singular <- lme4::isSingular(model)
    fit$optimizer <- model@optinfo$optimizer
    if (has_false_precision(model)) {
      model@optinfo$derivs <- NULL
      fit$said <- c(fit$said, "lme4's Hessian gave impossible standard errors. These take the variances as known.")
    }
  } else if (inherits(model, "glmmTMB")) {
    fit[c("optimizer", "log_lik")] <- list("nlminb", -model$fit$objective)
    fit$converged <- model$fit$convergence == 0 && isTRUE(model$sdr$pdHess)
    fit$singular <- any(vapply(random_blocks(model), function(block) {
      min(eigen(block$covariance)$values) < (zero_sd * sd_unit(model))^2
    }, TRUE))
    # The optimizer steps outside the family's range on its way. The start would not suit another formula in update().
    fit$said <- setdiff(fit$said, "NA/NaN function evaluation")
    model$call[c("start", "control")] <- NULL
  } else {
    fit$converged <- is.null(model$converged) || model$converged
  }
  c(fit, list(model = model))
}

# glmer takes its standard errors from finite differences, which on a flat or rough likelihood can make them twenty
# times too small. They cannot truly be much below those that take the variances as known, which it gives without
# `derivs`.
has_false_precision <- function(model) {
  if (!lme4::isGLMM(model) || is.null(model@optinfo$derivs) || !length(lme4::fixef(model))) return(FALSE)
  variances <- function(hessian) Matrix::diag(overhear(stats::vcov(model, use.hessian = hessian))$value)
  ratios <- tryCatch(variances(TRUE) / variances(FALSE), error = function(error) 0)
  isTRUE(any(ratios < 0.5))
}

# What a random effect's SD is compared with, to call it zero. glmmTMB fits the logs of SDs, and stops well short of 0.
sd_unit <- function(model) {
  if (!inherits(model, "glmmTMB")) return(stats::sigma(model))
  y <- stats::model.response(stats::model.frame(model))
  family <- stats::family(model)
  30 * abs(stats::sd(y) / family$mu.eta(family$linkfun(mean(y))))
}

is_sound <- function(fit) fit$converged && !fit$singular

best_fit <- function(formula, method, scope, quick = FALSE) {
  first <- fit_once(model_call(formula, method, quick = quick), scope, method$optimizer)
  if (quick) return(first)
  if (is.null(first$optimizer)) first$optimizer <- if (method$linear) "nloptwrap" else "Nelder_Mead"
  first$separation <- separation(first$model)
  attempts <- list(first)
  # Where a linear fit is singular, lmerTest's check tells whether a variance is only stuck at zero.
  is_unconverged <- !first$converged && (method$linear || !first$singular)
  troubled <- if (identical(method$retry, "unconverged")) is_unconverged else !is_sound(first)
  if (troubled && !isFALSE(method$retry) && has_random_terms(formula) && !method$tmb && is.null(first$separation)) {
    for (optimizer in setdiff(optimizers, first$optimizer)) {
      attempt <- fit_once(model_call(formula, method, optimizer, tests = FALSE), scope, optimizer)
      attempts <- c(attempts, list(attempt))
      if (!isTRUE(method$retry) && attempt$converged) break
    }
  }
  fit <- best <- best_attempt(attempts)
  if (!is.null(method$optimizer) || identical(best$optimizer, first$optimizer)) {
    fit <- first
  } else if (method$linear) {
    fit <- fit_once(model_call(formula, method, best$optimizer), scope, best$optimizer)
  } else {
    fit$separation <- separation(fit$model)
  }
  c(fit, list(attempts = if (has_random_terms(formula)) attempts, best = best$optimizer))
}

# The first fit stands, as in lme4, unless another reaches a better optimum, or converges where the first did not.
best_attempt <- function(attempts) {
  log_liks <- vapply(attempts, `[[`, 0, "log_lik")
  if (all(is.na(log_liks))) return(attempts[[1]])
  at_best <- which(log_liks >= max(log_liks, na.rm = TRUE) - same_optimum)
  if (1 %in% at_best && attempts[[1]]$converged) return(attempts[[1]])
  rank <- vapply(attempts[at_best], function(fit) fit$converged * (2 - fit$singular), 0)
  attempts[[at_best[which.max(rank)]]]
}

# Refuses a fit that failed, and tells the user what there is to know about one that did not.
explain_fit <- function(fit, plan, work) {
  model <- fit$model
  if (is.null(model)) {
    remedy <- if (length(work$degenerate)) work$degenerate[1] else "Simplify the formula, or scale the predictors."
    if (grepl("evaluate grouping factor", fit$error)) remedy <- "Group by a column itself, as in (1 | reader_id)."
    if (grepl("cannot allocate|bad_alloc", fit$error)) remedy <- "There is not enough memory for this model."
    if (plan$family %in% c("binomial", "poisson") && has_random_terms(fit$formula)) {
      plain <- best_fit(with_random_terms(fit$formula, NULL), method_for(plan, work), work$scope)
      if (!is.null(plain$separation)) remedy <- describe_separation(plain$separation, plan)
    }
    if (!identical(fit$best, fit$optimizer)) remedy <- paste0(fit$best, " can fit it.")
    refuse("R could not fit ", as_code(fit$formula), ": ", fit$error, ". ", remedy)
  }
  if (stats::nobs(model) != work$counts$n_obs) {
    refuse("R fitted ", count(stats::nobs(model)), " of ", work$counts$n_obs, ". Leave out rows with no trials.")
  }
  if (!is.null(fit$separation)) caution(describe_separation(fit$separation, plan))
  if (is_uncalibrated(model)) {
    caution(
      "lme4 misjudges the variances of inverse Gaussian mixed models, so their tests, intervals and random effects ",
      "are withheld. Use ", spell("family", "gamma"), ", or a linear model of the outcome's log."
    )
  }
  for (text in fit$said) caution(text)
  if (length(fit$attempts) > 1) explain_attempts(fit)
  aliased <- names(which(is.na(all_estimates(model))))
  if (length(aliased)) caution("Left out of the model, because the other terms determine them: ", listing(aliased), ".")
  if (inherits(model, "lm") && !stats::df.residual(model)) {
    caution("The model has as many terms as rows, so nothing can be tested.")
  }
  check_dispersion(model)
  if (!is_sound(fit)) explain_trouble(fit, plan, work)
  fit
}

explain_attempts <- function(fit) {
  first <- fit$attempts[[1]]
  tried <- paste0("Optimizers tried: ", paste(vapply(fit$attempts, describe_attempt, ""), collapse = "; "), ".")
  gain <- max(vapply(fit$attempts, `[[`, 0, "log_lik"), na.rm = TRUE) - first$log_lik
  same <- isTRUE(gain <= same_optimum)
  if (same && is_sound(fit)) {
    return(
      note("The results are those of ", fit$optimizer, ", which converged where ", first$optimizer, " did not. ", tried)
    )
  }
  caution(tried)
  if (fit$optimizer != first$optimizer) {
    reason <- if (same) "converged, unlike " else "found a better fit of the same model than "
    caution("The results are those of ", fit$optimizer, ", which ", reason, first$optimizer, ".")
  } else if (fit$best != fit$optimizer) {
    reason <- if (same) " converges, to the same likelihood." else " found a better fit than the one shown."
    caution(fit$best, reason, " To report it, use ", spell("optimizer", fit$best), ".")
  }
}

describe_attempt <- function(fit) {
  if (is.null(fit$model)) return(paste0(fit$optimizer, " (failed: ", fit$error, ")"))
  state <- c(if (fit$converged) "converged" else "did not converge", if (fit$singular) "singular")
  sprintf("%s (%s, log-likelihood %.3f)", fit$optimizer, paste(state, collapse = ", "), fit$log_lik)
}

explain_trouble <- function(fit, plan, work) {
  if (fit$singular) caution("The fit is singular: the data do not support every random effect.")
  if (!fit$converged) {
    caution("The fit did not converge, so its numbers may be wrong. Scaling the predictors often helps.")
  }
  if (!is_mixed(fit$model) || plan$simplify || length(work$degenerate) || !is.null(fit$separation)) return()
  simpler <- simpler_step(fit$formula, fit$model, fit$singular, used_rows(work))
  if (is.null(simpler)) return()
  caution("A simpler random structure, which ", spell("simplify", TRUE), " would try next: ", as_code(simpler))
}
