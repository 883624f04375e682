# Models that would fit without complaint and are not what the user meant, and models that are too large to fit.

slow_columns <- 300

# The checks before a fit. Sets `work$degenerate` to the reasons, if any, why the model has no optimum.
check_design <- function(plan, work) {
  outcome <- fitted_outcome(plan, work)
  check_outcome(outcome, as_code(plan$roles$outcome), plan)
  if (!is.null(plan$weights)) check_weights(plan, work, outcome)
  for (predictor in plan$roles$predictors) check_flag(predictor, work)
  if (plan$any_smooth) check_smooths(plan, work)
  check_widths(plan, work)
  if (uses_lme4(plan) && !plan$simplify) {
    for (bar in plan$roles$bars) check_double_bar(bar, work)
  }
  check_units(plan, work, outcome)

  degenerate <- NULL
  for (bar in plan$roles$bars) {
    for (grouping in groupings_in(bar[[3]])) {
      degenerate <- c(degenerate, check_grouping(grouping, outcome, plan, work))
    }
  }
  work$degenerate <- degenerate
  for (text in degenerate) caution(text)
}

# The outcome's values in the rows to be fitted: a vector, or a matrix for cbind(successes, failures).
fitted_outcome <- function(plan, work) {
  used <- table_of(work)$.used
  outcome <- value_of(plan$roles$outcome, work)
  oldClass(outcome) <- setdiff(oldClass(outcome), "AsIs")
  if (is.matrix(outcome)) drop(outcome[used, , drop = FALSE]) else outcome[used]
}

# A predictor that is true or false is a factor to R, and needs both values.
check_flag <- function(predictor, work) {
  values <- value_of(predictor, work)
  if (!is.logical(values)) return()
  present <- unique(values[table_of(work)$.used])
  if (length(present) < 2) {
    refuse(as_code(predictor), " is ", present, " in every row fitted. Take it out of the formula.")
  }
}

# Whether lme4 fits any of the plan's formulas.
uses_lme4 <- function(plan) {
  any(vapply(formulas_of(plan), function(formula) engine_for(formula, plan)$package == "lme4", TRUE))
}

# Notes each option that was given and does nothing.
check_idle_options <- function(plan, work) {
  for (name in names(plan$idle)) {
    note(spell(name), " has no effect without ", spell(plan$idle[[name]]), ".")
  }
  if (!has_random_terms(plan$formula) && !plan$any_smooth) {
    engine <- if (plan$linear) "lm()" else "glm()"
    note("The formula has no random term, so it was fitted with ", engine, ".")
    if (plan$simplify) {
      note(spell("simplify"), " has no effect without random terms.")
    }
  }
  if (plan$any_smooth && !plan$reml && is.null(plan$against) && is_large_for_gam(work)) {
    note("mgcv fits a model of this size quickly only by REML, so it was not fitted by ML.")
  }
  if (!is.null(plan$optimizer) && !uses_lme4(plan)) {
    note(spell("optimizer"), " has no effect, since lme4 does not fit this model.")
  }
}

# The entry of a table's record at a path of names, or NULL.
record_entry <- function(record, ...) {
  for (name in c(...)) {
    if (!is.list(record)) return(NULL)
    record <- record[[name]]
  }
  record
}

# Cautions that follow from what the table's record says of the model's predictors.
check_features <- function(plan, work, record) {
  eyelm_is_in_sample <- isTRUE(record_entry(record, "models", "eyelm", "in_sample"))
  predictors <- names_in(plan$roles$predictors)
  for (name in union(predictors, computed_inputs(plan$compute))) {
    origin <- record_entry(record, "columns", rename(name, plan$sources))
    if (eyelm_is_in_sample && identical(record_entry(origin, "model"), "eyelm")) {
      caution(
        "EyeLM was trained on texts of this table, so its scores are in-sample, which can inflate their effects. ",
        "Make the table with ", spell("cross_fit", 3), "."
      )
    }
    is_as_given <- name %in% setdiff(predictors, computed_names(plan$compute))
    if (is_as_given && identical(record_entry(origin, "feature"), "frequency")) {
      check_unlisted_words(name, work)
    }
  }
}

check_unlisted_words <- function(name, work) {
  values <- used_rows(work)[[name]]
  if (!is.numeric(values) || n_distinct(values) <= 2) return()
  n_unlisted <- sum(abs(unscaled(values, name, work$scaling)) < 1e-9)
  if (n_unlisted > 0) {
    caution(
      name, " is 0 in ", count(n_unlisted), ", whose words are not in the frequency list (numbers and signs, say). ",
      "They can bend its slope. To leave them out, use ", spell("where", paste(name, "> 0")), "."
    )
  }
}

# Refuses a call such as 1:1e12 or poly(x, 5000). The innermost call is checked first, so nothing is worked out before
# its own arguments are known to be small.
check_arguments <- function(codes, work) {
  for (code in calls_to(c(":", "poly", "cut", spline_functions), codes)) {
    numbers <- Filter(is.numeric, lapply(arguments(code), value_of, work))
    if (function_name(code) == ":") {
      too_large <- length(numbers) == 2 && isTRUE(abs(numbers[[2]][1] - numbers[[1]][1]) > limits$sequence)
      limit <- count(limits$sequence, "number")
    } else {
      too_large <- asks_for_too_many_columns(numbers, nrow(table_of(work)))
      limit <- count(limits$argument, "column")
    }
    if (too_large) {
      refuse("`", as_code(code), "` asks for more than ", limit, ", which is the limit.")
    }
  }
}

# `numbers` are the numeric arguments of poly(), cut() or a spline. Those with a value for each row are the data.
asks_for_too_many_columns <- function(numbers, n_rows) {
  settings <- Filter(function(value) NROW(value) != n_rows, numbers)
  if (any(lengths(settings) > limits$argument)) return(TRUE)
  # A single number is a degree, a df or a number of breaks. A single knot is only a place.
  settings["knots"] <- NULL
  sizes <- unlist(settings[lengths(settings) == 1])
  any(sizes > limits$argument, na.rm = TRUE)
}

check_widths <- function(plan, work) {
  for (formula in formulas_of(plan)) {
    layout <- fixed_layout(formula, work$scope)
    check_width("The fixed effects", n_model_columns(layout, work), limits$fixed_columns)
  }
  for (bar in plan$roles$bars) {
    layout <- stats::terms(eval(call("~", bar[[2]]), work$scope))
    check_width(paste0("(", as_code(bar), ")"), n_model_columns(layout, work), limits$random_columns)
  }
}

# How many columns model.matrix() would give for a terms() object, without making them.
n_model_columns <- function(layout, work) {
  # A row for each variable and a column for each term: 0 if absent, 1 if coded by contrasts, 2 if by every level.
  coding <- attr(layout, "factors")
  if (!length(coding)) return(1)
  values <- lapply(arguments(attr(layout, "variables")), value_of, work)
  is_number <- vapply(values, is.numeric, TRUE)
  sizes <- vapply(values, function(x) if (is.numeric(x)) NCOL(x) else NROW(unique(x)), 0)
  term_width <- function(term) {
    loses_a_level <- term == 1 & !is_number
    prod((sizes - loses_a_level)[term > 0])
  }
  attr(layout, "intercept") + sum(apply(coding, 2, term_width))
}

check_width <- function(what, width, limit) {
  if (width > limit) {
    refuse(
      what, " would have ", count(width, "column"), ", and the limit is ", limit, ". Has a factor too many levels?"
    )
  }
  if (width > slow_columns) {
    # This is a message, since a note would be shown only after the fit.
    message(
      "Note: The model has ", count(width, "column"), ". The time grows with their square, so this may take ",
      "minutes. A factor of many levels is far quicker as a random term, as in (1 | word)."
    )
  }
}

check_outcome <- function(values, name, plan) {
  if (NROW(unique(values)) < 2) {
    refuse("The outcome ", name, " has the same value in every row fitted. Choose another.")
  }
  if (plan$family == "binomial") {
    # With weights, it is a share: see check_weights().
    if (is.null(plan$weights)) check_binary_outcome(values, name)
    return()
  }
  if (!is.numeric(values) || is.matrix(values)) {
    refuse(
      "The outcome ", name, " is not a single column of numbers. If it is yes or no, or counts of each, use ",
      spell("family", "binomial"), "."
    )
  }
  family <- families[[plan$family]]
  n_invalid <- sum(!family$is_valid(values))
  if (n_invalid) {
    refuse(
      "The outcome of a ", plan$family, " model must be ", family$valid, ", but ", name, " is not in ",
      count(n_invalid), ". Choose another family, or leave those rows out with ", spell("where"), "."
    )
  }
  if (plan$family == "gaussian" && all(values %in% 0:1)) {
    note(name, " is always 0 or 1. For a logistic model, use ", spell("family", "binomial"), ".")
  }
}

check_binary_outcome <- function(values, name) {
  if (is.factor(values) && nlevels(values) == 2) {
    note("The model predicts that ", name, " is '", levels(values)[2], "', not '", levels(values)[1], "'.")
    return()
  }
  are_counts <- is.matrix(values) && ncol(values) == 2 && all(is_count(values))
  are_zero_or_one <- !is_text(values) && all(values %in% 0:1)
  if (!are_counts && !are_zero_or_one) {
    refuse(
      "The outcome of a binomial model must have two values (0 and 1, true and false, or two labels), but ", name,
      " has ", listing(sort(unique(c(values))), 5), ". For counts, write cbind(successes, failures). For shares, ",
      "give the number of trials as ", spell("weights"), "."
    )
  }
}

# Cautions against (factor || group), which lme4 does not take apart.
check_double_bar <- function(bar, work) {
  if (function_name(bar) != "||") return()
  are_numbers <- vapply(variables_in(bar[[2]]), function(code) is.numeric(value_of(code, work)), TRUE)
  if (all(are_numbers)) return()
  remedy <- as_code(call("diag", call("|", bar[[2]], bar[[3]])))
  caution(
    "(", as_code(bar), ") holds a factor, and lme4 keeps the correlations between a factor's levels in spite of ||. ",
    "To remove them, write ", remedy, " (lme4 2.0-6 or later), or put each contrast in a numeric column."
  )
}

# Refuses a grouping with one level. Returns why the grouping makes the model degenerate, or NULL if it does not.
check_grouping <- function(grouping, outcome, plan, work) {
  used <- table_of(work)$.used
  columns <- lapply(variables_in(grouping), function(code) value_of(code, work)[used])
  first_of_group <- group_codes(columns)
  name <- as_code(grouping)
  if (all(first_of_group == 1)) {
    refuse("The rows fitted have only one ", name, ". Take its random term out of the formula.")
  }
  is_absorbed <- !is.matrix(outcome) && anyDuplicated(first_of_group) && all(outcome == outcome[first_of_group])
  if (!is_absorbed) return(NULL)
  paste0(
    "The outcome ", as_code(plan$roles$outcome), " is constant within each ", name, ", so the random term absorbs ",
    "it and the model is degenerate: do not report it. Make it a predictor, or average to one row for each ", name,
    " and fit without that term."
  )
}
