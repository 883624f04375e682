# Models that would fit without complaint and are not what the user meant, and models that are too large to fit.

# eyetools' own columns of small whole numbers, which nobody takes for the codes of conditions.
count_columns <- c(
  "length", "word_index", "fixation_index", "sentence_index", "n_fixations", "nscd", "nlp", "landing", "first_landing",
  "line", "line_change_in", "line_change_out"
)

slow_columns <- 300

check_design <- function(plan, work) {
  used <- table_of(work)$.used
  outcome <- value_of(plan$roles$outcome, work)
  oldClass(outcome) <- setdiff(oldClass(outcome), "AsIs")
  outcome <- if (is.matrix(outcome)) drop(outcome[used, , drop = FALSE]) else outcome[used]
  check_outcome(outcome, as_code(plan$roles$outcome), plan)
  check_widths(plan, work)
  if (!plan$tmb && !plan$simplify) for (bar in plan$roles$bars) check_double_bar(bar, work)
  check_units(plan, work, outcome)
  work$degenerate <- unlist(lapply(plan$roles$bars, function(bar) {
    lapply(groupings_in(bar[[3]]), check_grouping, outcome = outcome, plan = plan, work = work)
  }))
  for (text in work$degenerate) caution(text)
}

# A design's own factor `frequency` or `length` has become `frequency_source`, and the old name is now a word feature.
check_namesakes <- function(plan, known) {
  keys <- c(id_columns, "word_index", "fixation_index")
  for (name in setdiff(plan$columns[paste0(plan$columns, "_source") %in% setdiff(known, plan$columns)], keys)) {
    hint <- paste0(name, " is the column that eyetools computed. If you mean your own, it is called ", name, "_source.")
    if (name %in% names(c(plan$contrast, plan$reference, plan$levels))) refuse(hint) else note(hint)
  }
}

check_idle_options <- function(plan) {
  for (name in names(plan$idle)) note(spell(name), " has no effect without ", spell(plan$idle[[name]]), ".")
  mixed <- has_random_terms(plan$formula)
  if (!mixed) note("The formula has no random term, so it was fitted with ", if (plan$linear) "lm()." else "glm().")
  if (plan$simplify && !mixed) note(spell("simplify"), " has no effect without random terms.")
  if (!is.null(plan$optimizer) && (plan$tmb || !length(plan$roles$bars))) {
    note(spell("optimizer"), " has no effect, since lme4 does not fit this model.")
  }
}

# What the table's record says of the model's predictors.
check_features <- function(plan, work, record) {
  part <- function(x, name) if (is.list(x)) x[[name]]
  for (name in names_in(plan$roles$predictors)) {
    origin <- part(part(record, "columns"), rename(name, plan$sources))
    if (identical(part(origin, "model"), "eyelm") && isTRUE(part(part(part(record, "models"), "eyelm"), "in_sample"))) {
      caution(
        "EyeLM was trained on texts of this table, so its scores are in-sample, which can inflate their effects. ",
        "Make the table with ", spell("cross_fit", 3), "."
      )
    }
    values <- if (identical(part(origin, "feature"), "frequency")) used_rows(work)[[name]]
    unknown <- if (is.numeric(values) && length(unique(values)) > 2) {
      sum(abs(unscaled(values, name, work)) < 1e-9)
    } else {
      0
    }
    if (!unknown) next
    caution(
      name, " is 0 in ", count(unknown), ", whose words are not in the frequency list (numbers and signs, say). They ",
      "can bend its slope. To leave them out, use ", spell("where", paste(name, "> 0")), "."
    )
  }
}

# The innermost call comes first, so nothing is worked out before its own arguments are known to be small.
check_arguments <- function(codes, work) {
  for (code in calls_to(c(":", "poly", "cut", spline_functions), codes)) {
    values <- Filter(is.numeric, lapply(arguments(code), value_of, work))
    if (function_name(code) == ":") {
      too_large <- length(values) == 2 && isTRUE(abs(values[[2]][1] - values[[1]][1]) > limits$sequence)
    } else {
      settings <- Filter(function(value) NROW(value) != nrow(table_of(work)), values)
      sizes <- c(lengths(settings), unlist(Filter(function(x) length(x) == 1, replace(settings, "knots", NULL))))
      too_large <- any(sizes > limits$argument, na.rm = TRUE)
    }
    if (!too_large) next
    limit <- if (function_name(code) == ":") count(limits$sequence, "number") else count(limits$argument, "column")
    refuse("`", as_code(code), "` asks for more than ", limit, ", which is the limit.")
  }
}

check_widths <- function(plan, work) {
  width_of <- function(layout) {
    codes <- attr(layout, "factors")
    if (!length(codes)) return(1)
    values <- lapply(arguments(attr(layout, "variables")), value_of, work)
    is_number <- vapply(values, is.numeric, TRUE)
    sizes <- ifelse(is_number, vapply(values, NCOL, 0), vapply(values, function(x) NROW(unique(x)), 0))
    attr(layout, "intercept") + sum(apply(codes, 2, function(code) prod((sizes - (code == 1 & !is_number))[code > 0])))
  }
  check <- function(what, layout, limit) {
    if ((width <- width_of(layout)) <= limit) {
      # A note would come only after the fit.
      if (width > slow_columns) {
        message(
          "Note: The model has ", count(width, "column"), ". The time grows with their square, so this may take ",
          "minutes. A factor of many levels is far quicker as a random term, as in (1 | word)."
        )
      }
      return()
    }
    refuse(
      what, " would have ", count(width, "column"), ", and the limit is ", limit, ". Has a factor too many levels?"
    )
  }
  for (formula in formulas_of(plan)) {
    check("The fixed effects", fixed_layout(formula, work$scope), limits$fixed_columns)
  }
  for (bar in plan$roles$bars) {
    check(paste0("(", as_code(bar), ")"), stats::terms(eval(call("~", bar[[2]]), work$scope)), limits$random_columns)
  }
}

check_outcome <- function(values, name, plan) {
  if (NROW(unique(values)) < 2) refuse("The outcome ", name, " has the same value in every row fitted. Choose another.")
  if (plan$family == "binomial") return(check_binary(values, name))
  if (!is.numeric(values) || is.matrix(values)) {
    refuse(
      "The outcome ", name, " is not a single column of numbers. If it is yes or no, or counts of each, use ",
      spell("family", "binomial"), "."
    )
  }
  rule <- switch(plan$family,
    gaussian = list(TRUE),
    poisson = list(values >= 0 & values %% 1 == 0, "a count"),
    list(values > 0, "above 0")
  )
  if (!all(rule[[1]])) {
    refuse(
      "The outcome of a ", plan$family, " model must be ", rule[[2]], ", but ", name, " is not in ",
      count(sum(!rule[[1]])), ". Choose another family, or leave those rows out with ", spell("where"), "."
    )
  }
  if (plan$family == "gaussian" && all(values %in% 0:1)) {
    note(name, " is always 0 or 1. For a logistic model, use ", spell("family", "binomial"), ".")
  }
}

check_binary <- function(values, name) {
  if (is.factor(values) && nlevels(values) == 2) {
    return(note("The model predicts that ", name, " is '", levels(values)[2], "', not '", levels(values)[1], "'."))
  }
  counts <- is.matrix(values) && ncol(values) == 2 && all(values >= 0 & values %% 1 == 0)
  if (!counts && (is_text(values) || !all(values %in% 0:1))) {
    refuse(
      "The outcome of a binomial model must have two values (0 and 1, true and false, or two labels), but ", name,
      " has ", listing(sort(unique(c(values))), 5), ". For counts, write cbind(successes, failures)."
    )
  }
}

has_factor <- function(code, work) any(!vapply(variables_in(code), function(x) is.numeric(value_of(x, work)), TRUE))

check_double_bar <- function(bar, work) {
  if (function_name(bar) != "||" || !has_factor(bar[[2]], work)) return()
  remedy <- as_code(call("diag", call("|", bar[[2]], bar[[3]])))
  caution(
    "(", as_code(bar), ") holds a factor, and lme4 keeps the correlations between a factor's levels in spite of ||. ",
    "To remove them, write ", remedy, " (lme4 2.0-6 or later), or put each contrast in a numeric column."
  )
}

check_grouping <- function(grouping, outcome, plan, work) {
  keys <- lapply(variables_in(grouping), function(code) {
    values <- value_of(code, work)[table_of(work)$.used]
    match(values, values)
  })
  group <- if (length(keys) == 1) keys[[1]] else do.call(paste, keys)
  first <- match(group, group)
  name <- as_code(grouping)
  if (all(first == 1)) refuse("The rows fitted have only one ", name, ". Take its random term out of the formula.")
  if (!is.matrix(outcome) && anyDuplicated(first) && all(outcome == outcome[first])) {
    paste0(
      "The outcome ", as_code(plan$roles$outcome), " is constant within each ", name, ", so the random term absorbs ",
      "it and the model is degenerate: do not report it. Make it a predictor, or average to one row for each ", name,
      " and fit without that term."
    )
  }
}

# Separation: some rows' outcomes can be predicted perfectly, so the best estimates are infinite. Such rows are fitted
# ever more exactly as glm() goes on, and `directions` are the changes of the estimates that no other row resists.
separation <- function(model) {
  family <- if (!is.null(model)) stats::family(model)$family
  if (!isTRUE(family %in% c("binomial", "poisson")) || !length(fixed_estimates(model))) return(NULL)
  design <- fixed_design(model)
  sizes <- sqrt(colMeans(design^2))
  design <- t(t(design) / sizes)
  frame <- stats::model.frame(model)
  plain <- suppressWarnings(stats::glm.fit(
    design, stats::model.response(frame),
    family = if (family == "binomial") stats::binomial() else stats::poisson(),
    control = list(epsilon = 1e-14, maxit = 50)
  ))
  exact <- (plain$y == 0 | family == "binomial" & plain$y == 1) & abs(plain$y - plain$fitted.values) < 1e-7
  if (!any(exact)) return(NULL)
  spectrum <- eigen(crossprod(design[!exact, , drop = FALSE]) / nrow(design), symmetric = TRUE)
  free <- spectrum$vectors[, spectrum$values < 1e-12, drop = FALSE]
  if (!ncol(free)) return(NULL)
  rows <- rowSums(abs(design %*% free)) > 1e-6
  predictors <- frame[intersect(names(frame), rownames(attr(stats::terms(model), "factors"))[-1])]
  list(
    terms = colnames(design)[rowSums(abs(free)) > 1e-6], directions = free / sizes, n_rows = sum(rows),
    cells = cells_holding(rows, plain$y, predictors)
  )
}

# The cells, of as few factors as will do, that are just these rows and have one outcome each.
cells_holding <- function(rows, outcome, predictors) {
  factors <- Filter(function(x) !is.matrix(x) && (!is.numeric(x) || length(unique(x)) <= 8), predictors)
  for (size in seq_len(min(length(factors), 3))) {
    for (names in utils::combn(names(factors), size, simplify = FALSE)) {
      cells <- do.call(paste, c(unname(Map(paste, names, "=", factors[names])), sep = " and "))
      constant <- all(outcome[rows] == outcome[match(cells[rows], cells)])
      if (constant && !any(cells[rows] %in% cells[!rows])) return(sort(unique(cells[rows])))
    }
  }
}

describe_separation <- function(separation, plan) {
  where <- if (length(separation$cells)) {
    paste("never varies where", listing(separation$cells, 4))
  } else {
    "is predicted perfectly"
  }
  paste0(
    "Separation: ", as_code(plan$roles$outcome), " ", where, " (", count(separation$n_rows), "). The estimates of ",
    listing(separation$terms), " are infinite, so they and their tests are withheld. Report the counts instead, ",
    "merge or leave out those cells, or fit a model with priors."
  )
}

# Counts have no variance of their own to estimate, so their standard errors are right only if they vary as assumed.
check_dispersion <- function(model) {
  family <- stats::family(model)$family
  counts <- family == "poisson" || family == "binomial" && any(stats::weights(model) > 1)
  if (!counts || (df <- stats::df.residual(model)) < 1) return()
  ratio <- sum(stats::residuals(model, type = "pearson")^2) / df
  if (ratio > 1.2 && stats::pchisq(ratio * df, df, lower.tail = FALSE) < 0.001) {
    caution(
      "The counts vary ", signif(ratio, 2), " times as much as the ", family,
      " family allows (overdispersion), so the ",
      "p values are too small. Add a random intercept for each row."
    )
  } else if (ratio < 0.6 && stats::pchisq(ratio * df, df) < 0.001) {
    note(
      "The counts vary only ", signif(ratio, 2), " times as much as the ", family,
      " family assumes, so the tests are conservative."
    )
  }
}
