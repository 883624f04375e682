# Reducing a random structure by one rule, if the fit is singular or does not converge:
#   1. Remove the correlations.
#   2. Remove the effects whose variance is zero, unless that would leave no random effect at all. This changes no
#      test. A slope that has some variance stays, even if the fit then stays singular, since without it its effect
#      would be found too readily.
#   3. If no variance is zero, and the fit did not converge, remove the slope of highest order, the weakest first.
#
# The rule works on `terms`, the formula's random terms taken apart by terms_of_code(). A step is a list with the
# `index` of a term, what is `removed` from it, and the `remaining` term.

# lme4 calls a fit singular when a standard deviation, relative to the residual one, is below this.
zero_sd <- 1e-4

# With more correlations than this, lme4's optimizers can take hours. So if the search does not converge, they go.
most_to_optimize <- 30

# Gives the last `fit`, and a table of the `steps` that led to it. A step's `std_dev` is what its effect added to a row.
# `fit_one(formula, start, is_enough)` fits a formula, as untested_fit() does.
simplify_random <- function(formula, data, fit_one) {
  no_steps <- data.frame(
    removed = character(), group = character(), because = character(), std_dev = numeric(), formula = character()
  )
  state <- list(formula = formula, terms = terms_of_formula(formula, data), steps = no_steps)
  fit <- NULL
  repeat {
    n_correlations <- sum(vapply(state$terms, count_correlations, 0))
    loses_correlations <- function(searched) {
      length(uncorrelating_steps(state$terms)) > 0 && (searched$singular || n_correlations > most_to_optimize)
    }
    fit <- fit_one(state$formula, start_of(fit$model), loses_correlations)
    if (is_sound(fit)) break
    steps <- simplifying_steps(state$terms, fit)
    if (!length(steps)) break
    state <- take_steps(state, steps, trouble_of(fit), fit$model)
  }
  list(fit = fit, steps = state$steps)
}

trouble_of <- function(fit) {
  if (is.null(fit$model)) {
    return("failed")
  }
  if (fit$singular) "singular" else "not converged"
}

take_steps <- function(state, steps, because, model) {
  for (step in steps) {
    state$terms[[step$index]] <- step$remaining
    state$formula <- with_terms(state$formula, state$terms)
    std_dev <- if (is.null(step$variance) || is.null(model)) NA else sqrt(step$variance) * sd_unit(model)
    row <- list(step$removed, as_code(step$remaining$group), because, std_dev, as_code(state$formula))
    state$steps[nrow(state$steps) + 1, ] <- row
  }
  state
}

# The formula that the rule would try after this fit, or NULL.
next_simpler_formula <- function(fit, data) {
  terms <- terms_of_formula(fit$formula, data)
  steps <- simplifying_steps(terms, fit)
  if (!length(steps)) {
    return(NULL)
  }
  for (step in steps) terms[[step$index]] <- step$remaining
  with_terms(fit$formula, terms)
}

# Random terms, taken apart ----

terms_of_formula <- function(formula, data) {
  unlist(lapply(random_terms(formula), terms_of_code, data = data), recursive = FALSE)
}

with_terms <- function(formula, terms) with_random_terms(formula, unlist(lapply(terms, code_of_term)))

# A list for each group of a random term, since (1 | a/b) has two:
#
# group, wrapper, bar  Its code: the group, "(" or "diag", and "|" or "||".
# intercept            Whether it has one.
# slopes               The order of each slope, by its name: 1 for a main effect, 2 for an interaction of two.
# column_sizes         For the intercept and each slope, the root mean square of each of its columns.
# factors              Those of its variables that are factors.
# correlated           Whether its effects are.
# splittable           Whether || would remove every correlation. It leaves those between the columns of one slope.
terms_of_code <- function(code, data) {
  bar <- bar_of(code)
  layout <- stats::terms(eval(call("~", bar[[2]]), new_scope(data)))
  design <- stats::model.matrix(layout, data)
  colnames(design) <- with_sorted_interactions(colnames(design))
  slopes <- attr(layout, "term.labels")
  effect_of_column <- c("(Intercept)", slopes)[attr(design, "assign") + 1]
  factors <- names_in(lapply(names(attr(design, "contrasts")), str2lang))
  splittable <- !length(attr(design, "contrasts")) && !anyDuplicated(effect_of_column)
  uncorrelated <- function_name(code) == "diag" || (function_name(bar) == "||" && splittable)
  lapply(groupings_in(bar[[3]]), function(group) {
    list(
      group = group, wrapper = function_name(code), bar = function_name(bar),
      intercept = attr(layout, "intercept") == 1,
      slopes = stats::setNames(attr(layout, "order"), slopes),
      column_sizes = split(sqrt(colMeans(design^2)), effect_of_column),
      factors = factors, correlated = !uncorrelated, splittable = splittable
    )
  })
}

# R calls one column a:b or b:a, by which of the two the formula names first. This gives both the same name.
with_sorted_interactions <- function(names) {
  vapply(strsplit(names, ":"), function(parts) paste(sort(parts), collapse = ":"), "")
}

# The slopes that a term still has, and last its intercept.
effects_of_term <- function(term) if (term$intercept) c(names(term$slopes), "(Intercept)") else names(term$slopes)

count_columns_of <- function(term) sum(lengths(term$column_sizes[effects_of_term(term)]))

count_correlations <- function(term) if (term$correlated) choose(count_columns_of(term), 2) else 0

# NULL for a term that has no effect left.
code_of_term <- function(term) {
  if (!length(effects_of_term(term))) {
    return(NULL)
  }
  effects <- add_up(c(list(as.numeric(term$intercept)), lapply(names(term$slopes), str2lang)))
  if (count_columns_of(term) == 1) {
    return(call("(", call("|", effects, term$group)))
  }
  call(term$wrapper, call(term$bar, effects, term$group))
}

# The steps ----

# The steps to take after an unsound fit, by the first part of the rule that gives any.
simplifying_steps <- function(terms, fit) {
  steps <- uncorrelating_steps(terms)
  if (length(steps)) {
    return(steps)
  }
  variances <- lapply(terms, added_variances, model = fit$model)
  steps <- zero_variance_steps(terms, variances)
  if (length(steps) || fit$singular) {
    return(steps)
  }
  weakest_slope_step(terms, variances)
}

# diag() is used where lme4 has it, because it also removes the correlations between a factor's levels.
uncorrelating_steps <- function(terms) {
  has_diag <- has_covariance_structures()
  spelling <- if (has_diag) list(wrapper = "diag", bar = "|") else list(wrapper = "(", bar = "||")
  can_be_uncorrelated <- function(term) count_correlations(term) > 0 && (has_diag || term$splittable)
  lapply(which(vapply(terms, can_be_uncorrelated, TRUE)), function(index) {
    remaining <- utils::modifyList(terms[[index]], c(spelling, correlated = FALSE))
    list(index = index, removed = "correlations", remaining = remaining)
  })
}

# Without an effect of zero variance the fit is the same, so all of them can go with no new fit in between.
zero_variance_steps <- function(terms, variances) {
  steps <- list()
  for (index in seq_along(terms)) {
    for (effect in removal_order(terms[[index]], variances[[index]])) {
      if (variances[[index]][[effect]] > 0) next
      step <- step_without(terms, index, effect, 0)
      if (is.null(step)) next
      steps <- c(steps, list(step))
      terms[[index]] <- step$remaining
    }
  }
  steps
}

# A list of one step, or of none if no slope can go.
weakest_slope_step <- function(terms, variances) {
  steps <- list()
  for (index in seq_along(terms)) {
    if (!length(terms[[index]]$slopes)) next
    slope <- removal_order(terms[[index]], variances[[index]])[1]
    step <- step_without(terms, index, slope, variances[[index]][[slope]])
    if (is.null(step)) next
    step$order <- terms[[index]]$slopes[[slope]]
    steps <- c(steps, list(step))
  }
  ranking <- order(-vapply(steps, `[[`, 0, "order"), vapply(steps, `[[`, 0, "variance"))
  utils::head(steps[ranking], 1)
}

# The slopes of highest order first, among those the weakest first, and last the intercept.
removal_order <- function(term, variances) {
  term$slopes <- term$slopes[order(-term$slopes, variances[names(term$slopes)])]
  effects_of_term(term)
}

# The step that removes one effect, or NULL if it must stay.
step_without <- function(terms, index, effect, variance) {
  term <- terms[[index]]
  is_intercept <- effect == "(Intercept)"
  if (is_intercept) {
    term$intercept <- FALSE
  } else {
    term$slopes <- term$slopes[names(term$slopes) != effect]
  }
  terms[[index]] <- term
  was_the_last <- !length(unlist(lapply(terms, effects_of_term)))
  if (was_the_last || would_come_back(effect, term)) {
    return(NULL)
  }
  list(index = index, removed = if (is_intercept) "intercept" else effect, remaining = term, variance = variance)
}

# Without x, R codes a factor f in x:f with a column for every level, and so brings x back.
# The intercept comes back likewise in (0 + f | g).
would_come_back <- function(effect, term) {
  variables <- if (effect == "(Intercept)") character() else all.vars(str2lang(effect))
  for (slope in names(term$slopes)) {
    in_slope <- all.vars(str2lang(slope))
    if (all(variables %in% in_slope) && any(setdiff(in_slope, variables) %in% term$factors)) {
      return(TRUE)
    }
  }
  FALSE
}

# The variance that each effect of a term adds to a row, whatever the unit of its predictor, relative to sd_unit().
added_variances <- function(term, model) {
  columns <- names(unlist(unname(term$column_sizes)))
  # A fit that failed shows nothing, so every column is then given the same variance.
  variances <- stats::setNames(rep(1, length(columns)), columns)
  if (!is.null(model)) {
    variances[] <- 0
    covariances <- covariances_of(model)
    for (covariance in covariances[names(covariances) == as_code(term$group)]) {
      positions <- match(with_sorted_interactions(rownames(covariance)), columns, nomatch = 0)
      variances[positions] <- diag(as.matrix(unclass(covariance)))[positions > 0] / sd_unit(model)^2
    }
  }
  added <- vapply(term$column_sizes, function(sizes) sum(variances[names(sizes)] * sizes^2), 0)
  replace(added, added < zero_sd^2, 0)
}
