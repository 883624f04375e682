# Checks of a fitted binomial or Poisson model: separation, and counts that vary more or less than the family allows.

# Separation: some rows' outcomes can be predicted perfectly, so the best estimates are infinite. Returns NULL if there
# is none. Otherwise it returns the infinite `terms`, the `cells` and `n_rows` concerned, and the `directions` in which
# the estimates can move without changing the fit of any other row.
separation <- function(model) {
  if (is.null(model)) return(NULL)
  family <- stats::family(model)$family
  if (!family %in% c("binomial", "poisson") || !length(fixed_estimates(model))) return(NULL)

  # With columns of one size, the thresholds below do not depend on the predictors' units.
  design <- fixed_design(model)
  sizes <- sqrt(colMeans(design^2))
  design <- t(t(design) / sizes)
  frame <- stats::model.frame(model)
  # Separated rows are fitted ever more exactly as glm() goes on, so it is made to go on for long.
  plain <- suppressWarnings(stats::glm.fit(
    design, stats::model.response(frame),
    family = if (family == "binomial") stats::binomial() else stats::poisson(),
    control = list(epsilon = 1e-14, maxit = 50)
  ))
  is_extreme <- plain$y == 0 | (family == "binomial" & plain$y == 1)
  is_exact <- is_extreme & abs(plain$y - plain$fitted.values) < 1e-7
  if (!any(is_exact)) return(NULL)

  spectrum <- eigen(crossprod(design[!is_exact, , drop = FALSE]) / nrow(design), symmetric = TRUE)
  free <- spectrum$vectors[, spectrum$values < 1e-12, drop = FALSE]
  if (!ncol(free)) return(NULL)
  is_separated <- rowSums(abs(design %*% free)) > 1e-6
  # The first variable is the outcome.
  predictor_names <- rownames(attr(fixed_terms_of(model), "factors"))[-1]
  list(
    terms = colnames(design)[rowSums(abs(free)) > 1e-6],
    directions = free / sizes,
    n_rows = sum(is_separated),
    cells = separated_cells(is_separated, plain$y, frame[intersect(names(frame), predictor_names)])
  )
}

# Cells such as "a = x and b = y" that hold just the separated rows and have one outcome each, or NULL. They are made
# of as few factors as will do.
separated_cells <- function(is_separated, outcome, predictors) {
  is_like_factor <- function(values) !is.matrix(values) && (!is.numeric(values) || n_distinct(values) <= 8)
  factors <- Filter(is_like_factor, predictors)
  for (n_factors in seq_len(min(length(factors), 3))) {
    for (chosen in utils::combn(names(factors), n_factors, simplify = FALSE)) {
      levels <- unname(Map(paste, chosen, "=", factors[chosen]))
      cells <- do.call(paste, c(levels, sep = " and "))
      separated <- cells[is_separated]
      have_one_outcome <- all(outcome[is_separated] == outcome[match(separated, cells)])
      have_other_rows <- any(separated %in% cells[!is_separated])
      if (have_one_outcome && !have_other_rows) return(sort(unique(separated)))
    }
  }
  NULL
}

describe_separation <- function(separation, plan) {
  finding <- if (length(separation$cells)) {
    paste("never varies where", listing(separation$cells, 4))
  } else {
    "is predicted perfectly"
  }
  paste0(
    "Separation: ", as_code(plan$roles$outcome), " ", finding, " (", count(separation$n_rows), "). The estimates of ",
    listing(separation$terms), " are infinite, so they and their tests are withheld. Report the counts instead, ",
    "merge or leave out those cells, or fit a model with priors."
  )
}

# Counts have no variance of their own to estimate, so their standard errors are right only if they vary as assumed.
check_dispersion <- function(model) {
  family <- stats::family(model)$family
  has_counts <- family == "poisson" || (family == "binomial" && any(stats::weights(model) > 1))
  if (!has_counts) return()
  df <- stats::df.residual(model)
  if (df < 1) return()
  ratio <- sum(stats::residuals(model, type = "pearson")^2) / df
  if (ratio > 1.2 && stats::pchisq(ratio * df, df, lower.tail = FALSE) < 0.001) {
    caution(
      "The counts vary ", signif(ratio, 2), " times as much as the ", family, " family allows (overdispersion), so ",
      "the p values are too small. Add a random intercept for each row."
    )
  } else if (ratio < 0.6 && stats::pchisq(ratio * df, df) < 0.001) {
    note(
      "The counts vary only ", signif(ratio, 2), " times as much as the ", family, " family assumes, so the tests ",
      "are conservative."
    )
  }
}
