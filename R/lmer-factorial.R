# What a model of a factorial experiment has beyond any other: its coding, and tests that follow from its design.
#
# Python has checked the design against the data and chosen the rows, so none of that is done again. `plan$factorial`
# names the `factors`, the `covariates` that are numbers, and the `groups` (the columns of readers and of items).

# An experiment has many models, and nobody watches over each. So it is fitted in the way that most often converges.
with_factorial_method <- function(plan) {
  plan$retry <- "unconverged"
  if (plan$family == "binomial") {
    plan$first_optimizer <- "bobyqa"
    plan$retry <- "never"
  }
  plan
}

# The table with its predictors coded. `work$cells` keeps the factors as labels, and `work$divisors` holds the SD by
# which each covariate was divided.
prepare_factorial <- function(plan, data) {
  data <- droplevels(data)
  cells <- data[plan$factorial$factors]
  for (name in names(plan$contrast)) {
    data[[name]] <- with_contrasts(data[[name]], plan$contrast[[name]])
  }
  # Each covariate is divided by its SD, or glmer may not converge. One that has a random slope without scale() is left
  # as it is, so that the slope keeps the unit that the user gave it.
  rescaled <- setdiff(plan$factorial$covariates, unscaled_slopes(plan$roles$bars))
  divisors <- lapply(data[rescaled], stats::sd)
  data[rescaled] <- Map(`/`, data[rescaled], divisors)
  data$.used <- TRUE

  work <- new_work(data)
  work$cells <- cells
  work$divisors <- divisors
  work$counts <- list(n_obs = nrow(data))
  if (plan$family == "binomial") {
    check_separation(plan, work)
  }
  work
}

# A factor of two levels becomes the numbers of its contrast, so that || can remove its correlations.
with_contrasts <- function(values, scheme) {
  weights <- unname(eval(contrast_schemes[[scheme]](levels(values))))
  if (ncol(weights) == 1) weights[as.integer(values)] else stats::C(values, weights)
}

unscaled_slopes <- function(bars) {
  slopes <- unlist(lapply(bars, function(bar) variables_in(bar[[2]])))
  names_in(Filter(function(code) function_name(code) != "scale", slopes))
}

# If a condition always has the same outcome, some coefficients are infinite. A plain glm shows that in an instant.
check_separation <- function(plan, work) {
  plain <- best_fit(with_random_terms(plan$formula, NULL), plan, work$scope)
  infinite <- plain$separation$terms
  if (!length(infinite)) {
    return()
  }
  outcome <- as_code(plan$roles$outcome)
  cells <- cells_with_one_outcome(work$cells, table_of(work)[[outcome]])
  where <- if (length(cells)) paste("never varies where", listing(cells, 4)) else "is predicted perfectly in some rows"
  cause <- paste0(in_real_text(outcome), " ", where, " (separation), so ")
  is_of_a_factor <- function(parts) any(parts$column %in% plan$factorial$factors)
  effects <- names(Filter(is_of_a_factor, coefficient_parts(plain$model, work)))
  if (all(effects %in% infinite)) {
    refuse(cause, "its effects have no finite estimates.")
  }
  note(cause, "the effects that depend on those rows have no finite estimates, and are withheld.")
}

# Each as text, such as "freq = low with plaus = yes".
cells_with_one_outcome <- function(factors, outcome) {
  n_outcomes <- vapply(split(outcome, lapply(factors, as.integer)), n_distinct, 0)
  cells <- expand.grid(lapply(factors, levels))[n_outcomes == 1, , drop = FALSE]
  if (!nrow(cells)) {
    return(character())
  }
  do.call(paste, c(unname(Map(paste, in_real_text(names(cells)), "=", cells)), sep = " with "))
}

# The advice of explain_fit() names options that an experiment does not have, so only the engine's own words are kept.
explain_factorial_fit <- function(fit) {
  if (is.null(fit$model)) {
    refuse("R could not fit the model: ", fit$error, ".")
  }
  for (text in fit$said) caution(text)
}

# For each coefficient, by its name, a table of the columns that it multiplies, each with the number of its contrast.
coefficient_parts <- function(model, work) {
  variables_by_term <- attr(stats::terms(model), "factors")
  parts <- list(data.frame(column = character(), contrast = integer()))
  for (term in colnames(variables_by_term)) {
    columns <- rownames(variables_by_term)[variables_by_term[, term] > 0]
    contrasts <- lapply(table_of(work)[columns], function(values) seq_len(max(1, nlevels(values) - 1)))
    # As in R's model matrix, the first column's contrast changes fastest.
    combinations <- as.matrix(expand.grid(contrasts))
    for (row in seq_len(nrow(combinations))) {
      parts <- c(parts, list(data.frame(column = columns, contrast = unname(combinations[row, ]))))
    }
  }
  stats::setNames(parts, names(all_estimates(model)))[names(fixed_estimates(model))]
}

with_factorial_results <- function(result, fit, plan, work) {
  model <- fit$model
  parts <- coefficient_parts(model, work)
  df <- logistic_df(model, parts, plan, work)
  result$fixed <- in_original_units(with_t_tests(result$fixed, df), work$divisors)
  random <- random_terms(fit$formula)
  result$factorial <- list(
    coefficient_parts = unname(parts),
    tests = overall_tests(fit, parts, df),
    cells = fitted_cells(model, parts, plan, work),
    random_terms = if (length(random)) as_code(add_up(random)) else "",
    outcome_mean = mean(table_of(work)[[result$variables[1]]]),
    start = start_of(model)
  )
  result
}

in_original_units <- function(fixed, divisors) {
  sizes <- c("estimate", "std_error", "conf_low", "conf_high")
  for (name in names(divisors)) {
    fixed[fixed$term == name, sizes] <- fixed[fixed$term == name, sizes] / divisors[[name]]
  }
  fixed
}

# Wald's z is taken as t for the coefficients whose `df` is finite.
with_t_tests <- function(fixed, df) {
  for (k in which(is.finite(df))) {
    margin <- stats::qt(0.975, df[k]) * fixed$std_error[k]
    fixed$df[k] <- df[k]
    fixed$p_value[k] <- 2 * stats::pt(-abs(fixed$statistic[k]), df[k])
    fixed$conf_low[k] <- fixed$estimate[k] - margin
    fixed$conf_high[k] <- fixed$estimate[k] + margin
  }
  fixed
}

# A logistic model has no degrees of freedom of its own. Wald's z finds an effect too readily if the effect rests on few
# readers, which it does if it is between readers or has a slope over them. Such a coefficient gets the number of
# readers, less the number of coefficients between them. Items count likewise. Any other coefficient gets Inf.
logistic_df <- function(model, parts, plan, work) {
  design <- fixed_design(model)
  df <- rep(Inf, ncol(design))
  if (!inherits(model, "glmerMod")) {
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

# A test of each term that has several coefficients, unless one of them is infinite.
overall_tests <- function(fit, parts, df) {
  columns <- lapply(parts, `[[`, "column")
  tests <- list()
  for (term in unique(columns[duplicated(columns)])) {
    in_term <- vapply(columns, identical, TRUE, term)
    if (any(names(parts)[in_term] %in% fit$separation$terms)) next
    tests <- c(tests, list(c(list(columns = I(term)), wald_test(fit$model, in_term, min(df[in_term])))))
  }
  tests
}

# That all the `tested` coefficients are 0: by F, or by chi-squared if the model has no degrees of freedom.
wald_test <- function(model, tested, df_if_logistic) {
  estimates <- fixed_estimates(model)[tested]
  chisq <- drop(estimates %*% solve(fixed_covariance(model)[tested, tested], estimates))
  n_tested <- sum(tested)
  df_residual <- if (stats::family(model)$family != "gaussian") {
    df_if_logistic
  } else if (is_mixed(model)) {
    lmerTest::contestMD(model, diag(length(tested))[tested, ])$DenDF
  } else {
    stats::df.residual(model)
  }
  if (!is.finite(df_residual)) {
    p_value <- stats::pchisq(chisq, n_tested, lower.tail = FALSE)
    return(list(statistic = chisq, df = n_tested, df_residual = NA_real_, p_value = p_value))
  }
  p_value <- stats::pf(chisq / n_tested, n_tested, df_residual, lower.tail = FALSE)
  list(statistic = chisq / n_tested, df = n_tested, df_residual = df_residual, p_value = p_value)
}

# The mean of each cell of the factors on the model's scale, with the other predictors at their means.
fitted_cells <- function(model, parts, plan, work) {
  design <- fixed_design(model)
  is_of_factors <- vapply(parts, function(part) all(part$column %in% plan$factorial$factors), TRUE)
  for (column in which(!is_of_factors)) {
    design[, column] <- mean(design[, column])
  }
  fitted <- drop(design %*% fixed_estimates(model))
  lapply(which(!duplicated(work$cells)), function(row) {
    list(levels = lapply(work$cells[row, , drop = FALSE], as.character), mean = fitted[[row]])
  })
}

# The terms in the text of the option `random`, which may hold nothing but random terms.
read_random <- function(text) {
  terms <- summands(parse_code(text, "The random structure", "(1 + freq | reader_id) + (1 | item)"))
  others <- Filter(Negate(is_random), terms)
  if (length(others)) {
    refuse(spell("random"), " takes only random terms, such as (1 | item), but it has ", as_code(others[[1]]), ".")
  }
  read_formula(call("~", quote(y), add_up(terms)), "The random structure")[[3]]
}
