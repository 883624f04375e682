# The likelihood-ratio test of models with smooths. mgcv's logLik() takes the smooths and the random effects as known. A
# word's intercept then explains whatever a predictor of that word would, and the better model can even come out lower.
# So models are compared by their marginal likelihoods, in which each penalty is a variance, as in lme4.

# As plain_nesting() gives it for other models.
smooth_nesting <- function(larger, smaller) {
  inner <- penalty_layout(smaller)
  outer <- penalty_layout(larger)
  is_inside <- function(inner, outer) {
    all(inner$smooths %in% outer$smooths) && spans(outer$free, cbind(inner$free, inner$offset - outer$offset))
  }
  df <- outer$n_parameters - inner$n_parameters
  list(df = df, is_nested = df > 0 && is_inside(inner, outer), is_reversed = df < 0 && is_inside(outer, inner))
}

# The `free` columns, which no penalty touches, such as the line inside a smooth; what identifies the penalised
# `smooths`; the `offset`; and the number of parameters in the marginal likelihood.
penalty_layout <- function(model) {
  free <- fixed_design(model)
  for (smooth in fixed_smooths(model)) {
    basis <- mgcv::PredictMat(smooth, model$model)
    if (length(smooth$S)) {
      spectrum <- eigen(Reduce(`+`, lapply(smooth$S, function(part) part / norm(part))), symmetric = TRUE)
      basis <- basis %*% spectrum$vectors[, spectrum$values < 1e-10, drop = FALSE]
    }
    free <- cbind(free, basis)
  }
  penalised <- Filter(function(smooth) length(smooth$S) > 0, model$smooth)
  identify <- function(smooth) paste(smooth$label, class(smooth)[1], smooth$df, toString(smooth$p.order))
  list(
    free = free, offset = offset_of(model), smooths = vapply(penalised, identify, ""),
    n_parameters = qr(free)$rank + length(model$sp)
  )
}

# The log-likelihood with the penalised coefficients integrated out, at the model's own smoothing parameters. After
# gam(method = "ML") it is minus mgcv's score. bam() has no such score, since it is quick only by REML.
# This function is copied into the standalone script, so it can call no other of this package.
marginal_log_lik <- function(model) {
  deviance <- model$deviance
  whitened <- list()
  for (smooth in Filter(function(smooth) length(smooth$S) > 0, model$smooth)) {
    columns <- smooth$first.para:smooth$last.para
    penalty <- Reduce(`+`, Map(`*`, smooth$S, model$sp[smooth$first.sp:smooth$last.sp]))
    deviance <- deviance + sum(model$coefficients[columns] * (penalty %*% model$coefficients[columns]))
    if (inherits(smooth, "random.effect")) {
      whitened <- c(whitened, list(model$R[, columns, drop = FALSE] / sqrt(penalty[1, 1])))
      next
    }
    spectrum <- eigen(Reduce(`+`, lapply(smooth$S, function(part) part / norm(part))), symmetric = TRUE)
    penalised <- spectrum$vectors[, spectrum$values >= 10^-10, drop = FALSE]
    root <- chol(crossprod(penalised, penalty %*% penalised))
    whitened <- c(whitened, list(model$R[, columns] %*% penalised %*% backsolve(root, diag(nrow(root)))))
  }
  log_det <- 0
  if (length(whitened)) {
    information <- crossprod(do.call(cbind, whitened))
    log_det <- 2 * sum(log(diag(chol(information + diag(nrow(information))))))
  }
  saturated <- mgcv::fix.family.ls(model$family)$ls
  at_scale <- function(scale) {
    saturated(model$y, model$prior.weights, model$prior.weights, scale)[1] - deviance / (2 * scale)
  }
  if (!model$scale.estimated) return(at_scale(1) - log_det / 2)
  best <- stats::optimize(function(shift) at_scale(model$sig2 * exp(shift)), c(-3, 3), maximum = TRUE, tol = 10^-8)
  best$objective - log_det / 2
}
