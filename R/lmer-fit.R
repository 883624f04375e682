# Fitting a formula: by the gradient search (gradient-fit.R), or where that does not do, by the engine's optimizers.
# Those are asked for a second opinion when their fit is singular or does not converge.
# Nothing here speaks to the user: lmer-explain.R does. Every column's name must be a plain word: see lmer-names.R.
#
# A fit is a list with `model` (or else `error`), `call`, `formula`, `log_lik`, `converged`, `singular`, `optimizer`,
# `separation`, and `said`, which holds the engine's own warnings.

# Log-likelihoods closer than this are the same optimum.
same_optimum <- 0.01

# How to fit, with the user's choices checked. `any_mixed` is whether any of the formulas in hand has a random term.
# `retry` says when other optimizers are tried: "never", if the fit is "unconverged", or if it is "unsound", which
# includes singular. The method's `tests` are whether a linear mixed model needs its degrees of freedom. It may also
# be given a `first_optimizer`, for when the search does not do. Unlike `optimizer`, that does not replace the search.
# A plan's method also has its column of `weights`, and says whether `any_smooth` is in hand and its table `is_large`.
fitting_method <- function(family, link, reml, optimizer, any_mixed, retry = "unsound") {
  if (is.function(family)) {
    family <- family()
  }
  if (inherits(family, "family")) {
    link <- link %||% family$link
    family <- family$family
  }
  family <- one_of(family, names(families), "The family")
  links <- families[[family]]$links
  link <- one_of(link %||% links[1], links, paste("The link of a", family, "model"))
  if (!is.null(optimizer)) {
    optimizer <- one_of(optimizer, engines$lmer$optimizers, "The optimizer")
  }
  list(
    family = family, link = link, linear = family == "gaussian" && link == "identity", reml = yes_or_no(reml, "reml"),
    optimizer = optimizer, any_mixed = any_mixed, any_smooth = FALSE, is_large = FALSE, retry = retry,
    tests = TRUE
  )
}

# The plan's method, adjusted to the table as it has been prepared.
method_for <- function(plan, work) {
  options <- c("compute", "where", "factors", "scale", "center", "trim_sd", "between_readers", "between_items")
  was_changed <- any(lengths(plan[options]) > 0) || NROW(work$codes) > 0 || !all(table_of(work)$.used)
  if (was_changed) {
    # Other data lack the column .used, so update(data = ) stops instead of fitting them without these options.
    plan$subset <- quote(.used)
  }
  if (length(work$degenerate)) {
    # A degenerate model has no optimum to look for.
    plan$retry <- "never"
  }
  plan$is_large <- plan$any_smooth && is_large_for_gam(work)
  plan
}

# The fit that the plan asks for, with its random terms simplified if the plan says so.
fit_planned <- function(plan, work) {
  method <- method_for(plan, work)
  if (!plan$simplify || !has_random_terms(plan$formula)) {
    return(best_fit(plan$formula, method, work$scope, plan$start))
  }
  if (method$retry == "unsound") {
    # A singular fit is simplified instead.
    method$retry <- "unconverged"
  }
  fit_one <- function(formula, start, is_enough) untested_fit(formula, method, work$scope, start, is_enough)
  simplified <- simplify_random(plan$formula, used_rows(work), fit_one)
  fit <- with_tests(simplified$fit)
  fit$simplification <- list(start = as_code(plan$formula), steps = simplified$steps)
  fit
}

# The best of the fits that the method allows. It also has all the `attempts`, and the name of the `best` optimizer.
# `start` is a similar model's start_of(), which saves the search some steps.
best_fit <- function(formula, method, scope, start = NULL) with_tests(untested_fit(formula, method, scope, start))

# A fit by the search gets its degrees of freedom only here, so that a model that is then simplified need not have them.
with_tests <- function(fit) {
  if (!is.null(fit$add_tests)) {
    fit$model <- fit$add_tests(fit$model)
    fit$add_tests <- NULL
  }
  fit
}

# The optimizers follow a search that did not converge, unless the caller can tell that it `is_enough`.
untested_fit <- function(formula, method, scope, start = NULL, is_enough = function(fit) FALSE) {
  searched <- NULL
  if (is.null(method$optimizer)) {
    searched <- engine_for(formula, method)$search(model_call(formula, method, NULL), scope, start)
  }
  if (is.null(searched) || !(searched$converged || is_enough(searched))) {
    return(fit_by_optimizers(formula, method, scope, searched))
  }
  searched$separation <- separation(searched$model)
  c(searched, list(attempts = list(searched), best = searched$optimizer))
}

# `searched` is the fit of a search that did not converge, or NULL. It counts as the first attempt.
fit_by_optimizers <- function(formula, method, scope, searched) {
  optimizers <- engine_for(formula, method)$optimizers
  fit_by <- function(optimizer, method) {
    name <- optimizer %||% optimizers[1]
    if (!is.null(name)) {
      tell_progress("lme4's optimizer ", name, " has started", at_once = is_slow_to_optimize(formula, scope))
    }
    fit_once(model_call(formula, method, optimizer), formula, scope, name)
  }
  first <- fit_by(method$optimizer %||% method$first_optimizer, method)
  first$separation <- separation(first$model)
  attempts <- list(first)
  if (needs_retry(first, method)) {
    for (optimizer in setdiff(optimizers, first$optimizer)) {
      attempt <- fit_by(optimizer, replace(method, "tests", FALSE))
      attempts <- c(attempts, list(attempt))
      if (method$retry == "unconverged" && attempt$converged) break
    }
  }
  # Under separation, a higher likelihood only means larger estimates.
  if (!is.null(searched) && is.null(first$separation)) {
    attempts <- c(list(searched), attempts)
  }

  best <- best_attempt(attempts)
  if (!is.null(method$optimizer) || identical(best$optimizer, first$optimizer)) {
    fit <- first
  } else if (method$linear && best$optimizer %in% optimizers) {
    # The attempt was made without lmerTest's tests.
    fit <- fit_by(best$optimizer, method)
  } else {
    fit <- best
    fit$separation <- separation(fit$model)
  }
  if (has_random_terms(formula)) {
    fit$attempts <- attempts
  }
  fit$best <- best$optimizer
  fit
}

# Roughly, whether one of lme4's optimizers will take more than some seconds. It cannot be heard from while it runs.
is_slow_to_optimize <- function(formula, scope) {
  count_effects <- function(term) 1 + length(labels(stats::terms(eval(call("~", bar_of(term)[[2]])))))
  nrow(scope$model_data) * sum(vapply(random_terms(formula), count_effects, 0))^3 > 2e6
}

needs_retry <- function(fit, method) {
  # Under separation there is no optimum to find.
  if (method$retry == "never" || !is.null(fit$separation)) {
    return(FALSE)
  }
  if (method$retry == "unsound") {
    return(!is_sound(fit))
  }
  # A singular linear fit that fails lmerTest's check of convergence may have a variance that is only stuck at zero.
  !fit$converged && (method$linear || !fit$singular)
}

is_sound <- function(fit) fit$converged && !fit$singular

# The first fit stands, as in lme4, unless another reaches a better optimum, or converges where the first did not.
best_attempt <- function(attempts) {
  log_liks <- vapply(attempts, `[[`, 0, "log_lik")
  if (all(is.na(log_liks))) {
    return(attempts[[1]])
  }
  at_optimum <- which(log_liks >= max(log_liks, na.rm = TRUE) - same_optimum)
  if (1 %in% at_optimum && attempts[[1]]$converged) {
    return(attempts[[1]])
  }
  candidates <- attempts[at_optimum]
  Find(is_sound, candidates) %||% Find(function(fit) fit$converged, candidates) %||% candidates[[1]]
}

# The call that fits a formula to `model_data`. It is both run here and written to the standalone script.
model_call <- function(formula, method, optimizer) {
  shared <- list(formula = formula, data = quote(model_data))
  shared$subset <- method$subset
  if (!is.null(method$weights)) {
    shared$weights <- as.name(method$weights)
  }
  if (!method$linear) {
    shared$family <- call(method$family, link = method$link)
  }
  engine_for(formula, method)$call(shared, method, optimizer)
}

# Runs the call of one formula. An error does not stop the work, and comes back as the fit's `error`.
fit_once <- function(call, formula, scope, optimizer) {
  engine <- engines[[engine_name(call)]]
  heard <- overhear(tryCatch({
    call <- engine$with_start(call, scope)
    eval(call, scope)
  }, error = identity))
  fit <- list(
    call = call, formula = formula, optimizer = optimizer %||% NA_character_, said = heard$said,
    singular = FALSE, converged = FALSE, log_lik = NA_real_
  )
  if (inherits(heard$value, "error")) {
    fit$error <- first_line(heard$value)
    return(fit)
  }
  fit$model <- mended(heard$value)
  fit$log_lik <- as.numeric(stats::logLik(fit$model))
  engine$judge(fit, scope)
}

# A model as its engine gave it, without the engine's known faults. The standalone script mends them too.
mended <- function(model) with_true_likelihood(with_true_root(model))
