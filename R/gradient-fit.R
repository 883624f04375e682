# Fitting one of lme4's models by the exact gradient of its criterion, which takes about ten steps where lme4's
# optimizers take thousands. lme4 parses the formula, judges the optimum, and makes the model:
#
# gradient-layout.R     The random effects, from what lme4 parsed.
# gradient-equations.R  Their linear algebra, by gradient-dense.R or gradient-sparse.R.
# gradient-criteria.R   The criteria and their gradients.
# gradient-search.R     The search.
# gradient-curvature.R  The Hessian at the optimum, and Satterthwaite's degrees of freedom.
# gradient-judge.R      lme4's checks, and its model.

# The SD from which a random effect starts, relative to the residual one, if no other fit suggests any.
first_sd <- 0.3
# The largest linear predictor of a generalised model that another search may start from.
most_extreme_start <- 8

# A fit (see lmer-fit.R) of a call to lmer() or glmer(), or NULL if the search does not take such a model, or fails.
# `start` is from start_of(), or NULL. A linear fit's degrees of freedom wait until with_tests() asks for them.
gradient_fit <- function(call, scope, start = NULL) {
  heard <- overhear(tryCatch(searched_model(call, scope, start), error = function(error) NULL))
  found <- heard$value
  if (is.null(found)) {
    return(NULL)
  }
  fit <- judge_lme4(list(
    call = starting_at(call, found$model, found$optimum), formula = call$formula, model = found$model,
    said = heard$said, log_lik = as.numeric(stats::logLik(found$model)), add_tests = found$add_tests
  ))
  fit$optimizer <- "gradient"
  fit$singular <- found$optimum$is_singular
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
  add_tests <- NULL
  if (identical(call[[1]], quote(lmerTest::lmer))) {
    add_tests <- function(model) with_satterthwaite(model, curvature, optimum, criterion$df)
  }
  list(model = model, optimum = optimum, add_tests = add_tests)
}

can_search <- function(parsed) {
  is_linear <- is.null(parsed$family)
  is_known <- if (is_linear) is.null(stats::model.weights(parsed$fr)) else has_laplace_gradient(parsed$family)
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
# the residual variance, the fixed `terms`, and their estimates, `fixed`. NULL if the model is not lme4's, or is no
# safe start.
start_of <- function(model) {
  if (!inherits(model, "merMod")) {
    return(NULL)
  }
  # With few events, Laplace's approximation can have a second optimum, where the random effects all but decide the
  # outcome. A start there could give another result than the same formula has by itself.
  if (lme4::isGLMM(model) && max(abs(model@resp$eta)) > most_extreme_start) {
    return(NULL)
  }
  effects <- random_layout(model)$cnms
  roots <- lapply(lme4::getME(model, "Tlist"), as.matrix)
  list(
    effects = unlist(Map(effect_keys, names(effects), effects), use.names = FALSE),
    covariance = tcrossprod(block_diagonal(roots)), terms = names(lme4::fixef(model)), fixed = model@beta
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
  places <- match(in_real_text(colnames(x), TRUE), in_real_text(as.character(start$terms), TRUE))
  if (!length(criterion$fixed) || anyNA(places) || length(places) < length(start$fixed)) {
    return(criterion$fixed)
  }
  backsolve(criterion$fixed_map, unlist(start$fixed)[places])
}
