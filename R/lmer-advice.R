# Models that fit without complaint and are not what the user meant, and what to try when a fit goes wrong.

check_design <- function(plan, work) {
  used <- table_of(work)$.used
  outcome <- value_of(plan$roles$outcome, work)
  outcome <- if (is.matrix(outcome)) drop(outcome[used, , drop = FALSE]) else outcome[used]
  check_outcome(outcome, as_code(plan$roles$outcome), plan)
  for (name in setdiff(bare_names(plan$roles$predictors), count_columns)) {
    check_codes(table_of(work)[[name]][used], name)
  }
  for (bar in plan$roles$bars) check_double_bar(bar, work)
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

check_in_sample <- function(plan, table_notes) {
  if (any(startsWith(plan$columns, "eyelm_")) && any(grepl("are in-sample", unlist(table_notes)))) {
    note(
      "EyeLM was trained on texts of this table, so its scores are in-sample, which can inflate their effects. ",
      "Make the table with ", how("cross_fit", 3), "."
    )
  }
}

check_outcome <- function(values, name, plan) {
  if (NROW(unique(values)) < 2) refuse("The outcome ", name, " has the same value in every row fitted. Choose another.")
  if (plan$family == "binomial") return(check_binary(values, name))
  if (!is.numeric(values) || is.matrix(values)) {
    refuse(
      "The outcome ", name, " is not a single column of numbers. If it is yes or no, or counts of each, use ",
      how("family", "binomial"), "."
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
      count(sum(!rule[[1]])), ". Choose another family, or leave those rows out with `where`."
    )
  }
  if (plan$family == "gaussian" && all(values %in% 0:1)) {
    note(name, " is always 0 or 1. For a logistic model, use ", how("family", "binomial"), ".")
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

check_codes <- function(values, name) {
  if (!is.numeric(values) || grepl("_lag[0-9]+$", name)) return()
  distinct <- sort(unique(values))
  contrast <- all(distinct %in% 0:1) || identical(as.numeric(distinct), c(-1, 1))
  if (length(distinct) %in% 2:8 && all(distinct %% 1 == 0) && !contrast) {
    note(
      name, " holds only ", listing(distinct), " and was taken as a number, with one slope. If these stand for ",
      "conditions, make it a factor with ", how("factor", name), "."
    )
  }
}

has_factor <- function(code, work) any(!vapply(variables_in(code), function(x) is.numeric(value_of(x, work)), TRUE))

check_double_bar <- function(bar, work) {
  if (function_name(bar) != "||" || !has_factor(bar[[2]], work)) return()
  remedy <- as_code(call("diag", call("|", bar[[2]], bar[[3]])))
  caution(
    "(", as_code(bar), ") holds a factor, and lme4 keeps the correlations between a factor's levels in spite of ||. ",
    "To remove them, write ", remedy, " (lme4 2.0 or later), or put each contrast in a numeric column and use those."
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

# Each random-effects block: its group, its columns in the rows fitted, its covariance and its conditional modes.
random_blocks <- function(model) {
  if (!inherits(model, "merMod")) return(list())
  parts <- lme4::getME(model, c("cnms", "flist", "Ztlist", "b", "Gp"))
  block_of <- rep(seq_along(parts$cnms), lengths(parts$cnms))
  covariances <- lme4::VarCorr(model)
  lapply(seq_along(parts$cnms), function(k) {
    columns <- parts$cnms[[k]]
    levels <- parts$flist[[attr(parts$flist, "assign")[k]]]
    list(
      group = names(parts$cnms)[k],
      key = paste(c(names(parts$cnms)[k], columns), collapse = "\r"),
      levels = levels,
      x = matrix(unlist(lapply(parts$Ztlist[block_of == k], Matrix::colSums), use.names = FALSE),
        ncol = length(columns), dimnames = list(NULL, columns)
      ),
      covariance = matrix(as.numeric(as.matrix(covariances[[k]])), length(columns)),
      modes = matrix(as.numeric(parts$b)[(parts$Gp[k] + 1):parts$Gp[k + 1]], ncol = length(columns), byrow = TRUE)
    )
  })
}

# One step simpler, at the weakest place: the correlations first, then the weakest slope, then the whole term.
simpler_formula <- function(formula, model, singular, work) {
  blocks <- random_blocks(model)
  sloped <- Filter(function(block) !identical(colnames(block$x), "(Intercept)"), blocks)
  if (!singular && length(sloped)) blocks <- sloped
  strength <- function(block) min(eigen(block$covariance * tcrossprod(sqrt(colMeans(block$x^2))))$values)
  weakest <- blocks[[which.min(vapply(blocks, strength, 0))]]
  terms <- unlist(lapply(summands(formula[[3]]), split_nesting), use.names = FALSE)
  for (i in which(vapply(terms, is_random, TRUE))) {
    bar <- bar_of(terms[[i]])
    design <- stats::model.matrix(eval(call("~", bar[[2]]), work$scope), used_rows(work))
    if (as_code(bar[[3]]) != weakest$group) next
    if (!any(colnames(weakest$x) %in% colnames(design))) next
    terms[[i]] <- simpler_term(terms[[i]], weakest, design, work)
    return(as_code(call("~", formula[[2]], add_up(terms))))
  }
}

split_nesting <- function(term) {
  if (function_name(term) != "(" || !is_random(term)) return(list(term))
  bar <- bar_of(term)
  lapply(groupings_in(bar[[3]]), function(group) call("(", call(function_name(bar), bar[[2]], group)))
}

simpler_term <- function(term, block, design, work) {
  bar <- bar_of(term)
  layout <- stats::terms(eval(call("~", bar[[2]]), work$scope))
  slopes <- attr(layout, "term.labels")
  variances <- stats::setNames(diag(block$covariance) * colMeans(block$x^2), colnames(block$x))
  correlated <- function_name(term) == "(" && function_name(bar) == "|" && ncol(block$x) > 1
  if (correlated && !has_factor(bar[[2]], work) && min(variances) > 1e-6 * max(variances)) {
    return(call("(", call("||", bar[[2]], bar[[3]])))
  }
  if (!length(slopes)) return(NULL)
  shares <- vapply(seq_along(slopes), function(k) sum(variances[colnames(design)[attr(design, "assign") == k]]), 0)
  intercept <- attr(layout, "intercept") == 1 && !identical(colnames(block$x), "(Intercept)")
  kept <- if (identical(colnames(block$x), "(Intercept)")) slopes else slopes[-order(-attr(layout, "order"), shares)[1]]
  if (!intercept && !length(kept)) return(NULL)
  effects <- add_up(c(list(as.numeric(intercept)), lapply(kept, str2lang)))
  if (!length(kept)) return(call("(", call("|", effects, bar[[3]])))
  call(function_name(term), call(function_name(bar), effects, bar[[3]]))
}
