# The search for a criterion's minimum, by Newton's method. See gradient-layout.R for the terms.
#
# It moves the symmetric root of the covariance matrix. That needs no bounds, and unlike lme4's triangular root it stays
# well behaved as variances go to zero. But a variance of zero cannot grow again that way, so a second kind of step adds
# variance wherever the gradient asks for it. Where neither kind would gain anything, the conditions for a minimum hold,
# whether or not the fit is singular.
#
# A point of the search is what the criterion gave there, with its `root` and its `fixed` effects.

# The search ends when no step promises to lower the criterion by this much.
least_gain <- 1e-9
most_steps <- 200
# After a step that gains more than this, the Hessian is worked out anew from the information. Near the minimum it is
# corrected by what each step shows of the true curvature instead, since the information is only approximate.
large_gain <- 0.3

# Gives the last point, with the number of `steps` and whether it `is_minimum`.
search_minimum <- function(criterion, layout, root, fixed) {
  visit <- function(root, fixed) c(criterion$at(root, fixed), list(root = root, fixed = fixed))
  point <- visit(root, fixed)
  hessian <- NULL
  is_minimum <- FALSE
  for (steps in seq_len(most_steps)) {
    tell_progress("step ", steps, ", log-likelihood ", sprintf("%.3f", -point$value / 2))
    is_afresh <- is.null(hessian)
    if (is_afresh) {
      point$root <- with_eigenvalues(point$root, abs, layout)
      information <- point$information()
      hessian <- hessian_from(information, point, layout)
    }
    newton <- newton_step(point, hessian, layout)
    growth <- growing_step(point, information, layout)
    is_minimum <- max(newton$gain, growth$gain) < least_gain
    if (is_minimum) break

    # Growing throws away the corrections of the Hessian, so then it must promise much more.
    grows <- growth$gain > newton$gain * (if (is_afresh) 1 else 100) || newton$gain < least_gain
    moved <- take_step(if (grows) growth else newton, point, visit)
    if (is.null(moved)) break
    is_near <- !grows && point$value - moved$value < large_gain
    hessian <- if (is_near) corrected_hessian(hessian, point, moved, layout)
    point <- moved
  }
  c(with_exact_zeros(point, visit, layout), list(steps = steps, is_minimum = is_minimum))
}

# Derivatives ----
# These are by the weights of the root in the layout's basis, and then by the fixed effects.

gradient_by_root <- function(point, layout) {
  c(as_weights(2 * point$gradient %*% point$root, layout), point$fixed_gradient)
}

hessian_from <- function(information, point, layout) {
  of_root <- seq_len(ncol(layout$basis))
  # For a symmetric M, what turns the weights of any B into those of MB + BM.
  both_sides <- function(symmetric) {
    2 * crossprod(layout$basis, matrix(symmetric %*% matrix(layout$basis, nrow(symmetric)), nrow(layout$basis)))
  }
  chain <- diag(nrow(information))
  chain[of_root, of_root] <- both_sides(point$root)
  hessian <- chain %*% information %*% chain
  hessian[of_root, of_root] <- hessian[of_root, of_root] + both_sides(point$gradient)

  # With its eigenvalues made positive, it leads downhill from anywhere.
  sizes <- sqrt(pmax(abs(diag(hessian)), 1e-12))
  spectrum <- eigen(hessian / tcrossprod(sizes), symmetric = TRUE)
  tcrossprod(sizes * t(t(spectrum$vectors) * sqrt(pmax(abs(spectrum$values), 0.01))))
}

# The BFGS update, with Powell's damping, which keeps the Hessian positive definite.
corrected_hessian <- function(hessian, from, to, layout) {
  step <- c(as_weights(to$root - from$root, layout), to$fixed - from$fixed)
  expected <- drop(hessian %*% step)
  found <- gradient_by_root(to, layout) - gradient_by_root(from, layout)
  ratio <- sum(step * found) / sum(step * expected)
  if (ratio < 0.2) {
    found <- expected + 0.8 / (1 - ratio) * (found - expected)
  }
  hessian - tcrossprod(expected) / sum(step * expected) + tcrossprod(found) / sum(step * found)
}

# Steps ----
# A step has the `gain` that it promises, and `lead(share)`, the `root` and `fixed` effects after a share of it.

newton_step <- function(point, hessian, layout) {
  gradient <- gradient_by_root(point, layout)
  step <- -solve(hessian, gradient, tol = 0)
  gain <- -sum(step * gradient) / 2
  # No SD is to grow by more than 1 in a step, unless it is doubling.
  step <- step / max(1, max(abs(step)) / max(1, abs(point$root)))
  of_root <- seq_len(ncol(layout$basis))
  lead <- function(share) {
    list(root = point$root + share * as_symmetric(step[of_root], layout), fixed = point$fixed + share * step[-of_root])
  }
  list(gain = gain, lead = lead)
}

# Adds variance to the combination of effects where the gradient is most negative.
growing_step <- function(point, information, layout) {
  spectrum <- eigen(in_model(point$gradient, layout), symmetric = TRUE)
  lowest <- length(spectrum$values)
  slope <- min(spectrum$values[lowest], 0)
  weights <- as_weights(tcrossprod(spectrum$vectors[, lowest]), layout)
  curvature <- drop(weights %*% information[seq_along(weights), seq_along(weights)] %*% weights)
  variance <- min(-slope / max(curvature, 1e-12), max(1, point$root^2))
  lead <- function(share) {
    covariance <- tcrossprod(point$root) + share * variance * as_symmetric(weights, layout)
    list(root = symmetric_root(covariance, layout), fixed = point$fixed)
  }
  list(gain = -slope * variance / 2, lead = lead)
}

# The point after the step, or after as much of it as lowers the criterion. NULL if none does.
take_step <- function(step, point, visit) {
  for (share in 3^-(0:12)) {
    # Too long a step can lead where the criterion cannot be worked out.
    moved <- tryCatch(suppressWarnings(do.call(visit, step$lead(share))), error = function(error) NULL)
    if (isTRUE(moved$value < point$value + rounding_of(point$value))) {
      return(moved)
    }
  }
  NULL
}

# Zeros ----

# A variance whose best value is zero is only approached. It is set to zero if that costs nothing, so that the criterion
# decides which variances are zero, and not the step at which the search happened to end.
with_exact_zeros <- function(point, visit, layout) {
  without_sds_to <- function(limit) with_eigenvalues(point$root, function(sds) sds * (abs(sds) > limit), layout)
  sds <- abs(eigen(point$root, symmetric = TRUE, only.values = TRUE)$values)
  negligible <- 1e-7
  for (sd in sort(sds[sds > negligible & sds < 0.01], decreasing = TRUE)) {
    rounded <- visit(without_sds_to(1.001 * sd), point$fixed)
    if (rounded$value < point$value + 1e-6) {
      return(rounded)
    }
  }
  replace(point, "root", list(without_sds_to(negligible)))
}

symmetric_root <- function(covariance, layout) {
  with_eigenvalues(covariance, function(values) sqrt(pmax(values, 0)), layout)
}

with_eigenvalues <- function(symmetric, change, layout) {
  spectrum <- eigen(symmetric, symmetric = TRUE)
  changed <- spectrum$vectors %*% (t(spectrum$vectors) * change(spectrum$values))
  # This clears what rounding left between effects that have no covariance.
  in_model(changed, layout)
}
