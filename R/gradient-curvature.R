# Second derivatives at the optimum of a gradient search. lme4 and lmerTest evaluate the criterion several times for
# each pair of parameters. Differences of the gradient take one evaluation for each parameter, and for a linear model of
# an experiment's size a formula takes about as long as three.

most_effects_for_formula <- 2500

# By the optimum's whitened parameters: the `hessian` of the criterion, and for a linear model the derivatives of the
# residual SD (`sigma`), and of the fixed effects' `covariance` over its square, a column for each parameter.
curvature_at <- function(optimum, criterion, layout) {
  has_formula <- !is.null(optimum$sigma) && !is.null(optimum$equations$whole_precision)
  if (has_formula && nrow(optimum$scores) <= most_effects_for_formula && length(layout$places) > 4) {
    return(exact_curvature(optimum, criterion, layout))
  }
  differenced_curvature(optimum, criterion, layout)
}

differenced_curvature <- function(optimum, criterion, layout) {
  of_root <- seq_along(layout$places)
  figures_at <- function(parameters) {
    root <- as_triangle(parameters[of_root], layout)
    point <- criterion$at(root, parameters[-of_root])
    c(2 * (point$gradient %*% root)[layout$places], point$fixed_gradient, point$sigma, point$covariance)
  }
  parameters <- optimum$whitened
  at_optimum <- figures_at(parameters)
  slopes <- do.call(cbind, lapply(seq_along(parameters), function(k) {
    tell_progress("the curvature in parameter ", k, " of ", length(parameters))
    step <- 1e-5 * max(abs(parameters[k]), 0.1)
    (figures_at(replace(parameters, k, parameters[k] + step)) - at_optimum) / step
  }))
  hessian <- slopes[seq_along(parameters), , drop = FALSE]
  curvature <- list(hessian = (hessian + t(hessian)) / 2)
  if (!is.null(optimum$sigma)) {
    curvature$sigma <- slopes[length(parameters) + 1, ]
    curvature$covariance <- slopes[-seq_len(length(parameters) + 1), , drop = FALSE]
  }
  curvature
}

exact_curvature <- function(optimum, criterion, layout) {
  of_y <- ncol(optimum$scores)
  y_scores <- optimum$scores[, of_y]
  x_scores <- optimum$scores[, -of_y, drop = FALSE]
  precision <- optimum$equations$whole_precision()
  if (criterion$reml) {
    precision <- precision - tcrossprod(x_scores)
  }
  # These three are by the weights of the covariance matrix. The first is the share by which the residuals' sum of
  # squares falls.
  fall <- drop(y_scores %*% basis_times(y_scores, layout))
  hessian <- 2 * optimum$information() + criterion$df * tcrossprod(fall) - expected_information(precision, layout)
  fixed_scores <- tcrossprod(x_scores, optimum$fixed_root)
  covariance <- do.call(rbind, lapply(seq_len(ncol(fixed_scores)), function(k) {
    crossprod(fixed_scores, basis_times(fixed_scores[, k], layout))
  }))

  root <- as_triangle(optimum$whitened, layout)
  chain <- by_entry(layout, function(unit) as_weights(2 * tcrossprod(unit, root), layout))
  bend <- by_entry(layout, function(unit) 2 * (optimum$gradient %*% unit)[layout$places])
  list(
    hessian = crossprod(chain, hessian %*% chain) + bend,
    sigma = -optimum$sigma / 2 * drop(fall %*% chain), covariance = covariance %*% chain
  )
}

# The trace of PAPB for each two matrices A and B of the basis, where P is the `precision`.
expected_information <- function(precision, layout) {
  size <- ncol(layout$x)
  traces <- array(0, rep(size, 4))
  for (first in layout$groups) {
    for (second in layout$groups) {
      widths <- c(length(first$columns), length(second$columns))
      block <- precision[first$effects, second$effects]
      dim(block) <- c(widths[1], first$n_levels, widths[2], second$n_levels)
      by_levels <- aperm(block, c(1, 3, 2, 4))
      dim(by_levels) <- c(prod(widths), first$n_levels * second$n_levels)
      sums <- aperm(array(tcrossprod(by_levels), c(widths, widths)), c(1, 3, 2, 4))
      traces[first$columns, first$columns, second$columns, second$columns] <- sums
    }
  }
  crossprod(layout$basis, matrix(traces, size^2) %*% layout$basis)
}

# The model with what lmerTest keeps for Satterthwaite's method: the covariance matrix of theta and sigma, and the
# derivative of the fixed effects' covariance matrix by each of them. `df` is that of the residual SD.
with_satterthwaite <- function(model, curvature, optimum, df) {
  sigma <- stats::sigma(model)
  # Like lmerTest, this leaves out the directions in which the criterion is flat.
  spectrum <- eigen(curvature$hessian, symmetric = TRUE)
  is_curved <- spectrum$values > 1e-8
  root <- t(t(spectrum$vectors[, is_curved, drop = FALSE]) * sqrt(2 / spectrum$values[is_curved]))
  # The criterion has sigma at its best for each theta, so sigma varies with theta, and also by itself.
  of_parameters <- tcrossprod(rbind(optimum$map, curvature$sigma) %*% root)
  last <- nrow(of_parameters)
  of_parameters[last, last] <- of_parameters[last, last] + sigma^2 / (2 * df)

  of_fixed <- sigma^2 * model@pp$unsc()
  dimnames(of_fixed) <- rep(list(colnames(model@pp$X)), 2)
  slopes <- cbind(sigma^2 * curvature$covariance %*% solve(optimum$map, tol = 0), 2 * as.vector(of_fixed) / sigma)
  tested <- methods::new(
    methods::getClass("lmerModLmerTest", where = asNamespace("lmerTest")), model,
    sigma = sigma, vcov_beta = of_fixed, vcov_varpar = of_parameters,
    Jac_list = lapply(seq_len(last), function(k) matrix(slopes[, k], nrow(of_fixed)))
  )
  # lme4 2.0 keeps these outside the slots.
  for (name in c("upper", "reCovs")) attr(tested, name) <- attr(model, name)
  tested
}
