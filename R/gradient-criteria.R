# What lme4 minimises, with its exact gradient. That is -2 times the log-likelihood: the restricted or the ordinary one
# of a linear model, and Laplace's approximation for the others. The notation is that of gradient-equations.R.
#
# A criterion has `at(root, fixed)`, the `fixed` effects to start from, and `fixed_map`, which turns them into lme4's.
# They are empty for a linear model, whose criterion has them at their best already. `at` gives:
#
# value           The criterion.
# gradient        Its derivative by the covariance matrix, which is a symmetric matrix too.
# fixed_gradient  Its derivative by the fixed effects.
# information()   Roughly its second derivative, by the weights of the layout's basis and then the fixed effects. It is
#                 the average information of Gilmour, Thompson and Cullis (1995), which costs little.

# A model matrix as orthonormal `columns`, with the `map` from their coefficients to its own.
orthonormal <- function(x) {
  map <- backsolve(qr.R(qr(x, tol = 0)), diag(ncol(x)))
  list(columns = unname(x) %*% map, map = map)
}

# `at` also gives the residual SD `sigma`, and the `covariance` of the fixed effects, divided by its square. Its
# `equations`, `scores` and `fixed_root` are for exact_curvature().
linear_criterion <- function(layout, solver, x, y, reml) {
  fixed <- orthonormal(x)
  # Taking out what the fixed effects explain changes nothing, and keeps a large mean from using up the digits.
  both <- cbind(fixed$columns, y - fixed$columns %*% crossprod(fixed$columns, y))
  own_products <- crossprod(both)
  z_products <- dense(transposed_z(layout) %*% both)
  products <- solver$weigh(rep(1, length(y)))
  of_x <- seq_len(ncol(x))
  of_y <- ncol(x) + 1
  df <- if (reml) length(y) - ncol(x) else length(y)

  at <- function(root, fixed_effects) {
    equations <- solver$factor(products, root)
    solved <- equations$solve(z_products)
    triangle <- chol(own_products - crossprod(z_products, solved$effects))
    inverse <- backsolve(triangle, diag(of_y))
    sigma <- triangle[of_y, of_y] / sqrt(df)
    log_det_fixed <- 2 * sum(log(diag(triangle)[of_x] / abs(diag(fixed$map))))
    # The last column is the residuals' scores, and the others are what REML allows for the fixed effects.
    scores <- solved$scores %*% inverse
    weighted_scores <- scores * rep(c(rep(reml, ncol(x)), df), each = nrow(scores))
    fixed_root <- fixed$map %*% inverse[of_x, of_x]
    information <- function() {
      directions <- basis_times(scores[, of_y], layout)
      df * (precision_along(directions, equations) - crossprod(crossprod(scores, directions)))
    }
    list(
      value = equations$log_det + reml * log_det_fixed + df * (1 + log(2 * pi * sigma^2)),
      gradient = equations$precision() - level_sums(weighted_scores, scores, layout),
      fixed_gradient = numeric(), information = information,
      sigma = sigma, covariance = tcrossprod(fixed_root),
      equations = equations, scores = scores, fixed_root = fixed_root
    )
  }
  list(at = at, fixed = numeric(), fixed_map = matrix(0, 0, 0), df = df, reml = reml)
}

# D'Z'V^-1 ZD, for the `directions` D.
precision_along <- function(directions, equations) {
  crossprod(directions, equations$solve(equations$times(directions))$scores)
}

# Laplace's approximation ----

# For each link that it takes: the second derivative of the mean by the linear predictor, divided by the first.
link_bends <- list(
  logit = function(eta, mu) 1 - 2 * mu,
  probit = function(eta, mu) -eta,
  cloglog = function(eta, mu) 1 - exp(eta),
  log = function(eta, mu) 1
)

has_laplace_gradient <- function(family) {
  !is.null(families[[family$family]]$variance_slope) && family$link %in% names(link_bends)
}

is_canonical <- function(family) family$link %in% c("logit", "log")

# The rows' `outcome` has `y`, the numbers of trials as `weights`, the `offset` and the `family`. `at` also gives
# the linear predictor, `eta`.
laplace_criterion <- function(layout, solver, x, outcome) {
  fixed <- orthonormal(x / sqrt(nrow(x)))
  columns <- fixed$columns * sqrt(nrow(x))
  z <- transposed_z(layout)
  family <- outcome$family
  # What separates the deviance from -2 times the log-likelihood.
  mean_y <- rep(stats::weighted.mean(outcome$y, outcome$weights), nrow(x))
  constant <- family$aic(outcome$y, outcome$weights, mean_y, outcome$weights, 0) -
    sum(family$dev.resids(outcome$y, mean_y, outcome$weights))
  # Each evaluation starts from the modes of the one before.
  modes <- NULL

  at <- function(root, fixed_effects) {
    modes <<- find_modes(drop(columns %*% fixed_effects) + outcome$offset, root, modes, z, solver, outcome)
    rows <- modes$rows
    observed <- modes$equations
    # lme4's determinant has the expected weights. Only under a canonical link are they the observed ones.
    expected <- if (is_canonical(family)) observed else solver$factor(solver$weigh(rows$expected), root)
    # The determinant depends on the weights, and they on the modes, which move with the parameters.
    direct <- expected$leverage() * rows$expected_slope
    through_modes <- observed$solve(dense(z %*% direct))
    scores <- modes$scores
    mixed <- level_sums(through_modes$scores - scores, scores, layout)
    by_row <- direct - rows$observed * along_rows(through_modes$effects, z) - 2 * rows$score
    information <- function() {
      z_products <- dense(z %*% (columns * rows$expected))
      of_fixed <- crossprod(columns * sqrt(rows$expected)) - crossprod(z_products, expected$solve(z_products)$effects)
      block_diagonal(list(precision_along(basis_times(scores, layout), expected), 2 * of_fixed))
    }
    list(
      value = modes$deviance + expected$log_det + constant, gradient = expected$precision() + (mixed + t(mixed)) / 2,
      fixed_gradient = drop(crossprod(columns, by_row)), information = information, eta = rows$eta
    )
  }
  start <- family$linkfun(mean_y) - outcome$offset
  list(at = at, fixed = drop(crossprod(columns, start)) / nrow(x), fixed_map = fixed$map)
}

along_rows <- function(effects, z) as.vector(dense(crossprod(z, effects)))

# At the linear predictor `eta`: the `deviance`, and each row's `score`, its `observed` and `expected` weight, and the
# derivative of the last.
row_terms <- function(eta, outcome) {
  family <- outcome$family
  mu <- family$linkinv(eta)
  slope <- family$mu.eta(eta)
  relative_slope <- slope / family$variance(mu)
  score <- outcome$weights * (outcome$y - mu) * relative_slope
  expected <- outcome$weights * slope * relative_slope
  link_bend <- link_bends[[family$link]](eta, mu)
  excess <- link_bend - relative_slope * families[[family$family]]$variance_slope(mu)
  list(
    eta = eta, deviance = sum(family$dev.resids(outcome$y, mu, outcome$weights)), score = score,
    # Rounding could make the weight of a row that is all but certain negative.
    observed = pmax(expected - score * excess, 0), expected = expected, expected_slope = expected * (link_bend + excess)
  )
}

# Modes count as found when a step of Newton's would move none by more than this, on the scale of the link.
mode_tolerance <- 1e-9

# The random effects' most likely values, given the fixed part of the linear predictor. A guess at them has the
# `effects`, the `scores` that their covariance matrix turns into them, the `rows`' terms and the penalised `deviance`.
# The result also has the `products` and the `equations` of its weights. `earlier` is the result for other parameters.
find_modes <- function(fixed_part, root, earlier, z, solver, outcome) {
  guess_at <- function(effects, scores) {
    rows <- row_terms(fixed_part + along_rows(effects, z), outcome)
    list(effects = effects, scores = scores, rows = rows, deviance = rows$deviance + sum(effects * scores))
  }
  step_of_modes <- function(guess, equations) equations$solve(dense(z %*% guess$rows$score) - guess$scores)

  guess <- guess_at(matrix(0, nrow(z)), matrix(0, nrow(z)))
  if (!is.null(earlier)) {
    equations <- solver$factor(earlier$products, root)
    working <- earlier$rows$observed * (earlier$rows$eta - fixed_part) + earlier$rows$score
    predicted <- do.call(guess_at, equations$solve(dense(z %*% working)))
    if (isTRUE(predicted$deviance < guess$deviance)) {
      guess <- descend(predicted, guess_at, function(guess) step_of_modes(guess, equations))
    }
  }
  for (attempt in 1:50) {
    products <- solver$weigh(guess$rows$observed)
    equations <- solver$factor(products, root)
    if (max(abs(step_of_modes(guess, equations)$effects)) < mode_tolerance) {
      return(c(guess, list(products = products, equations = equations)))
    }
    guess <- descend(guess, guess_at, function(guess) step_of_modes(guess, equations))
  }
  stop("the random effects' modes were not found")
}

# New equations cost as much as many steps with the old ones. So those are used for as long as the steps shrink fast.
descend <- function(guess, guess_at, step_from) {
  last_size <- Inf
  repeat {
    step <- step_from(guess)
    size <- max(abs(step$effects))
    if (size < mode_tolerance / 10 || size > last_size / 2) {
      return(guess)
    }
    for (share in 2^-(0:30)) {
      moved <- guess_at(guess$effects + share * step$effects, guess$scores + share * step$scores)
      if (isTRUE(moved$deviance < guess$deviance + rounding_of(guess$deviance))) break
    }
    guess <- moved
    last_size <- size
  }
}

# How far rounding can move a criterion of this size.
rounding_of <- function(value) 1e-8 + 1e-11 * abs(value)
