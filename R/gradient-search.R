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
# While steps gain more than this, the information is worked out anew. After that it is corrected by what each step
# shows of the true curvature, since it is only approximate.
large_gain <- 0.3

# Gives the last point, with the number of `steps` and whether it `is_minimum`.
search_minimum <- function(criterion, layout, root, fixed) {
  visit <- function(root, fixed) c(criterion$at(root, fixed), list(root = root, fixed = fixed))
  point <- visit(root, fixed)
  information <- point$information()
  is_minimum <- FALSE
  for (steps in seq_len(most_steps)) {
    tell_progress("step ", steps, ", log-likelihood ", sprintf("%.3f", -point$value / 2))
    step <- best_step(point, information, layout)
    is_minimum <- step$gain < least_gain
    if (is_minimum) break
    moved <- take_step(step, point, visit)
    if (is.null(moved)) break
    information <- if (point$value - moved$value > large_gain) {
      moved$information()
    } else {
      corrected_information(information, point, moved, layout)
    }
    point <- moved
  }
  c(with_exact_zeros(point, visit, layout), list(steps = steps, is_minimum = is_minimum))
}

# A step has the `gain` that it promises, and `lead(share)`, the `root` and `fixed` effects after a share of it.
best_step <- function(point, information, layout) {
  newton <- newton_step(point, information, layout)
  growth <- growing_step(point, information, layout)
  if (growth$gain > newton$gain) growth else newton
}

newton_step <- function(point, information, layout) {
  of_root <- seq_len(ncol(layout$basis))
  # For a symmetric M, what turns the weights of any B into those of MB + BM.
  both_sides <- function(symmetric) {
    2 * crossprod(layout$basis, matrix(symmetric %*% matrix(layout$basis, nrow(symmetric)), nrow(layout$basis)))
  }
  chain <- diag(nrow(information))
  chain[of_root, of_root] <- both_sides(point$root)
  gradient <- drop(chain %*% whole_gradient(point, layout))
  hessian <- chain %*% information %*% chain
  hessian[of_root, of_root] <- hessian[of_root, of_root] + both_sides(point$gradient)

  # With its eigenvalues made positive, the Hessian leads downhill from anywhere.
  sizes <- sqrt(pmax(abs(diag(hessian)), 1e-12))
  spectrum <- eigen(hessian / tcrossprod(sizes), symmetric = TRUE)
  along <- crossprod(spectrum$vectors, gradient / sizes) / pmax(abs(spectrum$values), 1e-8)
  step <- -drop(spectrum$vectors %*% along) / sizes
  gain <- -sum(step * gradient) / 2
  step <- step / max(1, max(abs(step)) / max(1, abs(point$root)))
  lead <- function(share) {
    root <- with_eigenvalues(point$root + share * as_symmetric(step[of_root], layout), abs, layout)
    list(root = root, fixed = point$fixed + share * step[-of_root])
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

whole_gradient <- function(point, layout) c(as_weights(point$gradient, layout), point$fixed_gradient)

# The BFGS update, with Powell's damping, which keeps the information positive definite.
corrected_information <- function(information, from, to, layout) {
  step <- c(as_weights(tcrossprod(to$root) - tcrossprod(from$root), layout), to$fixed - from$fixed)
  expected <- drop(information %*% step)
  found <- whole_gradient(to, layout) - whole_gradient(from, layout)
  expected_curvature <- sum(step * expected)
  if (expected_curvature <= 0) {
    return(information)
  }
  ratio <- sum(step * found) / expected_curvature
  if (ratio < 0.2) {
    found <- expected + 0.8 / (1 - ratio) * (found - expected)
  }
  information - tcrossprod(expected) / expected_curvature + tcrossprod(found) / sum(step * found)
}

# A variance whose best value is zero is only approached. It is set to zero if that costs nothing, so that the criterion
# decides which variances are zero, and not the step at which the search happened to end.
with_exact_zeros <- function(point, visit, layout) {
  sds <- eigen(point$root, symmetric = TRUE, only.values = TRUE)$values
  for (limit in sds[sds < 1e-2]) {
    root <- with_eigenvalues(point$root, function(values) ifelse(values <= limit + 1e-12, 0, values), layout)
    if (limit < 1e-7) {
      point$root <- root
      return(point)
    }
    rounded <- visit(root, point$fixed)
    if (rounded$value < point$value + 1e-6) {
      return(rounded)
    }
  }
  point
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
