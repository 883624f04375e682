# Fitting one of lme4's models by the exact gradient of its criterion, which takes about ten steps where lme4's
# optimizers take thousands. lme4 parses the formula, judges the optimum, and makes the model:
#
# gradient-layout.R     The random effects, from what lme4 parsed.
# gradient-equations.R  Their linear algebra.
# gradient-criteria.R   The criteria and their gradients.
# gradient-search.R     The search.
# gradient-curvature.R  The Hessian at the optimum, and Satterthwaite's degrees of freedom.

# The SD from which a random effect starts, relative to the residual one, if no other fit suggests any.
first_sd <- 0.3
# The largest linear predictor of a generalised model that another search may start from.
most_extreme_start <- 8
# lme4's criterion must be this close to ours.
same_criterion <- 1e-3

# A fit (see lmer-fit.R) of a call to lmer() or glmer(), or NULL if the search does not take such a model, or fails.
# `start` is from start_of(), or NULL. A linear fit's degrees of freedom wait until with_tests() asks for them.
gradient_fit <- function(call, scope, start = NULL) {
  heard <- overhear(tryCatch(searched_model(call, scope, start), error = function(error) NULL))
  found <- heard$value
  if (is.null(found)) {
    return(NULL)
  }
  fit <- judge_lme4(list(
    call = starting_at(call, found$model), formula = call$formula, model = found$model, said = heard$said,
    log_lik = as.numeric(stats::logLik(found$model)), add_tests = found$add_tests
  ))
  fit$optimizer <- "gradient"
  fit
}

searched_model <- function(call, scope, start) {
  is_linear <- engine_name(call) == "lmer"
  parsing <- call
  parsing[[1]] <- if (is_linear) quote(lme4::lFormula) else quote(lme4::glFormula)
  parsed <- eval(parsing, scope)
  if (!can_search(parsed)) {
    return(NULL)
  }
  layout <- effects_layout(parsed$reTrms)
  criterion <- criterion_of(parsed, layout, solver_for(layout))
  point <- search_minimum(criterion, layout, start_root(start, layout), start_fixed(start, criterion, parsed$X))
  optimum <- in_lme4_terms(point, criterion, layout)
  delayedAssign("curvature", curvature_at(optimum, criterion, layout))

  call$formula <- parsed$formula
  model <- judged_model(parsed, call, optimum, curvature)
  if (identical(call[[1]], quote(lmerTest::lmer))) {
    return(list(model = model, add_tests = function(model) with_satterthwaite(model, curvature, optimum, criterion$df)))
  }
  list(model = model)
}

can_search <- function(parsed) {
  family <- parsed$family
  is_known <- is.null(family) || (family$family %in% names(variance_slopes) && family$link %in% names(link_bends))
  is_known && ncol(parsed$X) > 0 && has_plain_covariances(parsed$reTrms)
}

criterion_of <- function(parsed, layout, solver) {
  if (is.null(parsed$family)) {
    y <- as.vector(stats::model.response(parsed$fr)) - (stats::model.offset(parsed$fr) %||% 0)
    return(linear_criterion(layout, solver, parsed$X, y, parsed$REML))
  }
  # lme4 knows the ways to write a binomial outcome.
  response <- lme4::mkRespMod(parsed$fr, family = parsed$family)
  outcome <- list(y = response$y, weights = response$weights, offset = response$offset, family = parsed$family)
  laplace_criterion(layout, solver, parsed$X, outcome)
}

# Starting values ----

# What the search for a similar model can start from: the names of the random `effects`, their `covariance` relative to
# the residual variance, and the `fixed` effects. NULL if the model is not lme4's, or is no safe start.
start_of <- function(model) {
  if (!inherits(model, "merMod")) {
    return(NULL)
  }
  effects <- random_layout(model)$cnms
  roots <- lapply(lme4::getME(model, "Tlist"), as.matrix)
  # With few events, Laplace's approximation can have a second optimum, where the random effects all but decide the
  # outcome. A start there could give another result than the same formula has by itself.
  if (lme4::isGLMM(model) && max(abs(model@resp$eta)) > most_extreme_start) {
    return(NULL)
  }
  list(
    effects = unlist(Map(effect_keys, names(effects), effects), use.names = FALSE),
    covariance = tcrossprod(block_diagonal(roots)), fixed = as.list(lme4::fixef(model))
  )
}

start_root <- function(start, layout) {
  # The names may have been to Python and back, under which they are the real ones.
  places <- match(in_real_text(layout$names), in_real_text(as.character(start$effects)))
  if (anyNA(places) || anyDuplicated(places)) {
    return(diag(first_sd, length(places)))
  }
  covariance <- matrix(unlist(start$covariance), length(start$effects))[places, places, drop = FALSE]
  half_whitened <- forwardsolve(layout$whitening, in_model(covariance, layout))
  symmetric_root(forwardsolve(layout$whitening, t(half_whitened)), layout)
}

start_fixed <- function(start, criterion, x) {
  places <- match(in_real_text(colnames(x), TRUE), in_real_text(as.character(names(start$fixed)), TRUE))
  if (!length(criterion$fixed) || anyNA(places) || length(places) < length(start$fixed)) {
    return(criterion$fixed)
  }
  backsolve(criterion$fixed_map, unlist(start$fixed[places], use.names = FALSE))
}

# lme4 as the judge ----

# The point that the search ended at, with `whitened` parameters that are ordered as lme4's, and the `map` to those.
in_lme4_terms <- function(point, criterion, layout) {
  point$whitened <- c(triangular_root(point$root)[layout$places], point$fixed)
  point$map <- block_diagonal(list(theta_map(layout), criterion$fixed_map))
  point
}

# The model that lme4 makes at the optimum, after its own checks. They speak through warnings, as they always do.
judged_model <- function(parsed, call, optimum, curvature) {
  control <- eval(call$control)
  parameters <- drop(optimum$map %*% optimum$whitened)
  objective <- lme4_objective(parsed, parameters, optimum, control)
  state <- objective$state

  # lme4 checks no derivatives at a singular fit. The search has shown whether that is a minimum.
  derivatives <- NULL
  if (all(parameters - state$lower >= zero_sd)) {
    derivatives <- derivatives_for_lme4(objective$evaluate, optimum, curvature)
  }
  # This comes last, since lme4 makes its model from the last evaluation.
  value <- objective$evaluate(parameters)
  if (!is.null(state$baseOffset)) {
    state$resp$setOffset(state$baseOffset)
  }
  checks <- lme4::checkConv(derivatives, parameters, control$checkConv, state$lower)
  is_confirmed <- optimum$is_minimum && abs(value - optimum$value) < same_criterion
  found <- structure(
    list(
      par = parameters, fval = value, conv = as.integer(!is_confirmed), feval = optimum$steps,
      message = "the optimum was searched for by eyetools, with the exact gradient"
    ),
    # refit(), profile() and bootMer() search with the optimizer that is named here, so it must be one of lme4's.
    optimizer = "bobyqa", control = list(), warnings = list(), derivs = derivatives
  )
  lme4::mkMerMod(state, found, parsed$reTrms, parsed$fr, call, checks)
}

# lme4's own function to `evaluate` the criterion, and the `state` that it leaves.
lme4_objective <- function(parsed, parameters, optimum, control) {
  random_terms <- parsed$reTrms
  random_terms$theta <- parameters[seq_along(random_terms$theta)]
  random_terms$Lambdat@x <- random_terms$theta[random_terms$Lind]
  if (is.null(parsed$family)) {
    objective <- lme4::mkLmerDevfun(parsed$fr, parsed$X, random_terms, parsed$REML, random_terms$theta)
    return(list(evaluate = objective, state = environment(objective)))
  }
  first_stage <- lme4::mkGlmerDevfun(parsed$fr, parsed$X, random_terms, parsed$family, nAGQ = 0L, control = control)
  settled_objective(lme4::updateGlmerDevfun(first_stage, random_terms), optimum$eta, is_canonical(parsed$family))
}

# glmer takes its determinant a step before its modes are final, which is exact only if it starts very near them. So it
# starts from the optimum's linear predictor. Under a link that is not canonical its steps are slow, and it starts
# again from where it stopped.
settled_objective <- function(objective, eta, canonical) {
  state <- environment(objective)
  evaluate <- function(parameters) {
    for (round in seq_len(if (canonical) 1 else 4)) {
      state$lp0 <- (if (round == 1) eta else state$resp$eta) - state$baseOffset
      value <- objective(parameters)
    }
    value
  }
  list(evaluate = evaluate, state = state)
}

# The gradient is that of lme4's own function, by its own central differences, so it does not rest on our arithmetic.
# The Hessian is ours, since lme4's takes longer than all the rest.
derivatives_for_lme4 <- function(evaluate, optimum, curvature) {
  gradient <- vapply(seq_along(optimum$whitened), function(k) {
    tell_progress("lme4 is checking parameter ", k, " of ", length(optimum$whitened))
    step <- 1e-4 * max(1, abs(optimum$whitened[k]))
    at <- function(change) evaluate(drop(optimum$map %*% optimum$whitened) + change * optimum$map[, k])
    (at(step) - at(-step)) / (2 * step)
  }, 0)
  inverse <- solve(optimum$map, tol = 0)
  list(gradient = drop(gradient %*% inverse), Hessian = crossprod(inverse, curvature$hessian %*% inverse))
}

# The call by which lme4 alone arrives at this model: it starts there, and searches on in small steps.
starting_at <- function(call, model) {
  call$control$optimizer <- "bobyqa"
  call$control$optCtrl <- quote(list(maxfun = 1e5, rhobeg = 2e-5, rhoend = 2e-7))
  call$start <- list(theta = model@theta)
  if (lme4::isGLMM(model)) {
    call$start$fixef <- model@beta
    call$control$nAGQ0initStep <- FALSE
    call$control$tolPwrss <- 1e-11
  }
  call
}
