# Second derivatives at the optimum of a gradient search, as differences of the exact gradient. That takes an evaluation
# for each parameter, where lme4 and lmerTest take several for each pair of parameters.

# By the optimum's whitened parameters: the `hessian` of the criterion, and for a linear model the derivatives of the
# residual SD (`sigma`), and of the fixed effects' `covariance` over its square, a column for each parameter.
curvature_at <- function(optimum, criterion, layout) {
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
