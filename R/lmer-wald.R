# The tests of an experiment's model: of one coefficient, of a weighted sum of them, and of all those of an effect.
#
# Each takes the model's `basis`, which wald_basis() works out once.

# `parts` are the columns that each coefficient multiplies: see coefficient_parts().
wald_basis <- function(fit, parts, plan, work) {
  model <- fit$model
  dispersion <- overdispersion(model)
  list(
    model = model,
    parts = parts,
    estimates = fixed_estimates(model),
    covariance = fixed_covariance(model)[names(parts), names(parts), drop = FALSE] * dispersion,
    dispersion = dispersion,
    is_infinite = names(parts) %in% fit$separation$terms,
    # Satterthwaite's degrees of freedom depend on the whole sum that is tested, so those are not here.
    has_satterthwaite = plan$linear && is_mixed(model),
    df = if (is_mixed(model)) generalised_df(model, parts, plan, work) else rep(plain_df(model, plan), length(parts))
  )
}

# How many times as much the counts vary as a Poisson model assumes, if that is clearly more than once. Otherwise 1.
# Tests that took no account of it would find effects too readily.
overdispersion <- function(model) {
  if (stats::family(model)$family != "poisson") {
    return(1)
  }
  df <- stats::df.residual(model)
  pearson <- sum(stats::residuals(model, type = "pearson")^2)
  if (df > 0 && stats::pchisq(pearson, df, lower.tail = FALSE) < 0.05) pearson / df else 1
}

plain_df <- function(model, plan) if (families[[plan$family]]$has_dispersion) stats::df.residual(model) else Inf

# A generalised mixed model has no degrees of freedom of its own. Wald's z finds an effect too readily if the effect
# rests on few readers, which it does if it is between readers or has a slope over them. Such a coefficient gets the
# number of readers, less the number of coefficients between them. Items count likewise. Any other coefficient gets Inf.
generalised_df <- function(model, parts, plan, work) {
  design <- fixed_design(model)
  df <- rep(Inf, ncol(design))
  if (plan$linear) {
    return(df)
  }
  data <- table_of(work)
  for (group in plan$factorial$groups) {
    units <- data[[group]]
    is_between <- apply(design, 2, constant_within, groups = units)
    if (!anyDuplicated(units) || nlevels(units) <= sum(is_between)) next
    slopes <- slope_columns(model, group, plan$columns)
    between_columns <- names(Filter(function(values) constant_within(values, units), data[plan$columns]))
    # A coefficient rests on a slope if it is that slope, but for its columns that are between units. So the interaction
    # of a group of readers with a condition rests on the condition's slope.
    rests_on_slope <- lapply(parts, function(part) sort(setdiff(part$column, between_columns))) %in% slopes
    rests_on_units <- is_between | rests_on_slope
    df[rests_on_units] <- pmin(df[rests_on_units], nlevels(units) - sum(is_between))
  }
  replace(df, colnames(design) == "(Intercept)", Inf)
}

# For each random effect of a group, those of `columns` that it multiplies. Searching its name is safe, because
# every column of an experiment has a stand-in such as X1_cond_, and none of those contains another.
slope_columns <- function(model, group, columns) {
  by_term <- random_layout(model)$cnms
  effects <- as.character(unlist(by_term[names(by_term) == group]))
  lapply(effects, function(effect) sort(Filter(function(name) grepl(name, effect, fixed = TRUE), columns)))
}

# An estimate with its test and its 95% interval. Where `df` is Inf, the test is by z.
tested_estimate <- function(estimate, std_error, df) {
  margin <- stats::qt(0.975, df) * std_error
  list(
    estimate = estimate, std_error = std_error, df = replace(df, is.infinite(df), NA), statistic = estimate / std_error,
    p_value = 2 * stats::pt(-abs(estimate / std_error), df), conf_low = estimate - margin, conf_high = estimate + margin
  )
}

# The table of fixed effects, with the tests of the basis in place of the engine's own. Linear models keep theirs.
with_wald_tests <- function(fixed, basis, plan) {
  if (!plan$linear) {
    figures <- tested_estimate(fixed$estimate, fixed$std_error * sqrt(basis$dispersion), basis$df)
    fixed[names(figures)] <- figures
  }
  fixed
}

# That a weighted sum of the coefficients is 0.
test_of_sum <- function(weights, basis) {
  df <- if (basis$has_satterthwaite) lmerTest::contest1D(basis$model, weights)$df else min(basis$df[weights != 0])
  tested_estimate(sum(weights * basis$estimates), error_of_sum(weights, basis), df)
}

error_of_sum <- function(weights, basis) sqrt(drop(weights %*% basis$covariance %*% weights))

# A test of each term that has several coefficients, unless one of them is infinite or has no standard error.
overall_tests <- function(basis) {
  columns <- lapply(basis$parts, `[[`, "column")
  tests <- list()
  for (term in unique(columns[duplicated(columns)])) {
    in_term <- vapply(columns, identical, TRUE, term)
    if (any(basis$is_infinite[in_term]) || anyNA(basis$covariance[in_term, in_term])) next
    tests <- c(tests, list(c(list(columns = I(term)), wald_test(in_term, basis))))
  }
  tests
}

# That all the `tested` coefficients are 0: by F, or by chi-squared if there are no degrees of freedom.
wald_test <- function(tested, basis) {
  estimates <- basis$estimates[tested]
  chisq <- drop(estimates %*% solve(basis$covariance[tested, tested], estimates))
  n_tested <- sum(tested)
  df_residual <- if (basis$has_satterthwaite) {
    lmerTest::contestMD(basis$model, diag(length(tested))[tested, ])$DenDF
  } else {
    min(basis$df[tested])
  }
  if (!is.finite(df_residual)) {
    p_value <- stats::pchisq(chisq, n_tested, lower.tail = FALSE)
    return(list(statistic = chisq, df = n_tested, df_residual = NA_real_, p_value = p_value))
  }
  p_value <- stats::pf(chisq / n_tested, n_tested, df_residual, lower.tail = FALSE)
  list(statistic = chisq / n_tested, df = n_tested, df_residual = df_residual, p_value = p_value)
}
