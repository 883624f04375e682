# What a model of a factorial experiment has beyond any other: its coding, and tests that follow from its design.
#
# Python has checked the design against the data and chosen the rows, so none of that is done again. `plan$factorial`
# names the `factors`, the `moderators`, the `covariates` that are numbers, and the `groups` (the columns of readers and
# of items). The tests are in lmer-wald.R, and what follows up an interaction is in lmer-interactions.R.

# An experiment has many models, and nobody watches over each. So it is fitted in the way that most often converges.
with_factorial_method <- function(plan) {
  plan$retry <- "unconverged"
  if (plan$family %in% c("binomial", "poisson")) {
    plan$first_optimizer <- "bobyqa"
    plan$retry <- "never"
  }
  plan
}

# The table with its predictors coded. `work$cells` keeps the factors as labels, `work$contrasts` has their codings, and
# `work$divisors` holds the SD by which each covariate was divided.
prepare_factorial <- function(plan, data) {
  data <- droplevels(data)
  cells <- data[plan$factorial$factors]
  contrasts <- list()
  for (name in union(names(plan$contrast), names(plan$planned))) {
    contrasts[[name]] <- factorial_contrasts(name, levels(data[[name]]), plan)
    data[[name]] <- with_contrasts(data[[name]], contrasts[[name]])
  }
  # Each covariate is divided by its SD, or glmer may not converge. One that has a random slope without scale() is left
  # as it is, so that the slope keeps the unit that the user gave it.
  rescaled <- setdiff(plan$factorial$covariates, unscaled_slopes(plan$roles$bars))
  divisors <- lapply(data[rescaled], stats::sd)
  data[rescaled] <- Map(`/`, data[rescaled], divisors)
  data$.used <- TRUE

  work <- new_work(data)
  work$cells <- cells
  work$contrasts <- contrasts
  work$divisors <- divisors
  work$counts <- list(n_obs = nrow(data))
  if (plan$family %in% c("binomial", "poisson")) {
    check_separation(plan, work)
  }
  work
}

# A factor's coding, with a row for each level.
factorial_contrasts <- function(name, levels, plan) {
  weights <- if (name %in% names(plan$planned)) {
    hypothesis_contrasts(plan$planned[[name]])
  } else {
    eval(contrast_schemes[[plan$contrast[[name]]]](levels))
  }
  matrix(weights, length(levels), dimnames = list(levels, NULL))
}

# A factor of two levels becomes the numbers of its contrast, so that || can remove its correlations.
with_contrasts <- function(values, weights) {
  weights <- unname(weights)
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
  basis <- wald_basis(fit, parts, plan, work)
  result$fixed <- in_original_units(with_wald_tests(result$fixed, basis, plan), work$divisors)
  random <- random_terms(fit$formula)
  result$factorial <- list(
    coefficient_parts = unname(parts),
    contrasts = lapply(work$contrasts, unname),
    tests = overall_tests(basis),
    simple_effects = simple_effects(basis, work$contrasts),
    cells = fitted_cells(basis, plan, work),
    lines = fitted_lines(basis, plan, work),
    dispersion = basis$dispersion,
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

# The terms in the text of the option `random`, which may hold nothing but random terms.
read_random <- function(text) {
  terms <- summands(parse_code(text, "The random structure", "(1 + freq | reader_id) + (1 | item)"))
  others <- Filter(Negate(is_random), terms)
  if (length(others)) {
    refuse(spell("random"), " takes only random terms, such as (1 | item), but it has ", as_code(others[[1]]), ".")
  }
  read_formula(call("~", quote(y), add_up(terms)), "The random structure")[[3]]
}
