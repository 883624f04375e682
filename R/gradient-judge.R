# lme4 as the judge of a gradient search: its own criterion and checks at the optimum, and the model that it makes.
#
# lme4's checks have fixed limits, so they fail for a predictor in very large or small units, or far from 0, and its
# remedy is to rescale. They are therefore applied to the whitened parameters, which are those of the rescaled model.

# lme4's criterion must be this close to ours.
same_criterion <- 1e-3
# lme4's own steps and differences are sound while whitening stretches no direction by more than this.
most_stretch <- 10

# The point that the search ended at, with `whitened` parameters that are ordered as lme4's, and the `map` to those.
in_lme4_terms <- function(point, criterion, layout) {
  root <- triangular_root(point$root)
  point$whitened <- c(root[layout$places], point$fixed)
  point$map <- block_diagonal(list(theta_map(layout), criterion$fixed_map))
  point$is_singular <- any(diag(root) < zero_sd)
  point
}

# The checks speak through warnings and messages, as they always do.
judged_model <- function(parsed, call, optimum, curvature) {
  control <- eval(call$control)
  parameters <- drop(optimum$map %*% optimum$whitened)
  objective <- lme4_objective(parsed, parameters, optimum, control)
  state <- objective$state

  # lme4 checks no derivatives at a singular fit. The search has shown whether that is a minimum.
  derivatives <- NULL
  if (!optimum$is_singular) {
    # The Hessian is ours, since lme4's takes longer than all the rest.
    derivatives <- list(gradient = lme4_gradient(objective$evaluate, optimum), Hessian = curvature$hessian)
  }
  # This comes last, since lme4 makes its model from the last evaluation.
  value <- objective$evaluate(parameters)
  if (!is.null(state$baseOffset)) {
    state$resp$setOffset(state$baseOffset)
  }
  checks <- lme4::checkConv(derivatives, optimum$whitened, control$checkConv, state$lower)
  is_confirmed <- optimum$is_minimum && abs(value - optimum$value) < same_criterion
  found <- structure(
    list(
      par = parameters, fval = value, conv = as.integer(!is_confirmed), feval = optimum$steps,
      message = "the optimum was searched for by eyetools, with the exact gradient"
    ),
    # refit(), profile() and bootMer() search with the optimizer that is named here, so it must be one of lme4's.
    optimizer = "bobyqa", control = list(), warnings = list(), derivs = unwhitened(derivatives, optimum$map)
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

# Central differences of lme4's own function, so that the check does not rest on our arithmetic.
lme4_gradient <- function(evaluate, optimum) {
  whitened <- optimum$whitened
  vapply(seq_along(whitened), function(k) {
    tell_progress("lme4 is checking parameter ", k, " of ", length(whitened))
    step <- 1e-4 * max(1, abs(whitened[k]))
    at <- function(change) evaluate(drop(optimum$map %*% replace(whitened, k, whitened[k] + change)))
    (at(step) - at(-step)) / (2 * step)
  }, 0)
}

# By lme4's own parameters. glmer takes its standard errors from this Hessian.
unwhitened <- function(derivatives, map) {
  if (is.null(derivatives)) {
    return(NULL)
  }
  inverse <- solve(map, tol = 0)
  list(gradient = drop(derivatives$gradient %*% inverse), Hessian = crossprod(inverse, derivatives$Hessian %*% inverse))
}

# The call by which lme4 alone arrives at this model: it starts there, and searches on in small steps.
starting_at <- function(call, model, optimum) {
  call$control$optimizer <- "bobyqa"
  call$control$optCtrl <- quote(list(maxfun = 1e5, rhobeg = 2e-5, rhoend = 2e-7))
  call$start <- list(theta = model@theta)
  if (!lme4::isGLMM(model)) {
    return(call)
  }
  call$start$fixef <- model@beta
  call$control$nAGQ0initStep <- FALSE
  call$control$tolPwrss <- 1e-10
  if (max(abs(log(svd(optimum$map, 0, 0)$d))) > log(most_stretch)) {
    # Here glmer would fail, or give standard errors that are far too small. This makes it stop where it starts.
    call$control$optimizer <- "nloptwrap"
    call$control$optCtrl <- quote(list(algorithm = "NLOPT_LN_NELDERMEAD", stopval = 1e15))
    call$control$calc.derivs <- FALSE
  }
  call
}

starts_at_optimum <- function(call) engine_name(call) %in% c("lmer", "glmer") && !is.null(call$start)

stays_at_optimum <- function(call) starts_at_optimum(call) && isFALSE(call$control$calc.derivs)
