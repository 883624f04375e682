# What a model predicts, from emmeans: marginal means with their contrasts, and what they share with fitted curves.

# A request for means, as checked code. "a * b | c" asks for the means of each a and b, compared within each c.
read_means <- function(text) {
  example <- "cond, or cond * group, or cond | group"
  code <- parse_code(text, "The request for means", example)
  sides <- sides_of(code)
  operators <- vapply(gather(sides, calls_in), function_name, "")
  if (!all(operators %in% c("*", ":", "+")) || !length(names_in(sides[1]))) {
    refuse("The request for means `", as_code(code), "` may only name factors, like this: ", example)
  }
  code
}

# A list of what stands before the |, and of what stands after it, if there is one.
sides_of <- function(request) if (function_name(request) == "|") arguments(request) else list(request)

# Checks the requests for means and curves before the fit, which may be long.
check_predictions <- function(plan, work) {
  if (!length(plan$means) && !length(plan$curve)) return()
  fixed <- fixed_variables(plan$formula)
  factors <- names_in(Filter(function(code) !is.numeric(value_of(code, work)), fixed))

  for (name in c(names_in(plan$means), plan$curve)) {
    if (!name %in% names_in(fixed)) {
      refuse(name, " is not a fixed effect, so it has no means or curve. ", nearest(name, names_in(fixed)))
    }
  }
  for (name in names_in(plan$means)) {
    if (!name %in% factors) {
      refuse(
        "Means need a factor, but ", name, " is a number. Use ", spell("factor", name), " or ", spell("curve", name),
        "."
      )
    }
  }
  for (name in plan$curve) {
    if (name %in% factors) {
      refuse("A curve needs a number, but ", name, " is a factor. Use ", spell("means", name), ".")
    }
  }
  check_pooled_predictors(fixed, plan$curve)
}

# R remembers the centre of scale(x) for new rows, but would work out that of I(scale(x)^2) from those rows.
check_pooled_predictors <- function(fixed, curves) {
  remembered <- Filter(function(code) function_name(code) %in% c("scale", "poly", spline_functions), fixed)
  for (code in setdiff(calls_to(pooling_functions, fixed), remembered)) {
    # A predictor without a curve is held at its mean, so mean(x) is the same in the new rows.
    is_unchanged <- function_name(code) == "mean" && !any(names_in(list(code)) %in% curves)
    if (!is_unchanged) {
      refuse(
        "Means and curves need predictions for new rows, where `", as_code(code), "` would have another value. ",
        "Put that predictor in a column of its own, or use ", spell("scale"), "."
      )
    }
  }
}

# A list of the tables that means_of() and curve_of() give, each with the rows of all requests.
predictions <- function(fit, plan, work) {
  means <- lapply(plan$means, function(request) {
    with_emmeans(paste("means of", as_code(request)), means_of(fit, request, plan, work))
  })
  if (plan$any_smooth) {
    return(join_tables(c(means, smooth_predictions(fit, plan, work))))
  }
  curves <- lapply(plan$curve, function(name) {
    with_emmeans(paste("curve of", name), curve_of(fit, name, plan, work))
  })
  join_tables(c(means, curves))
}

# From several lists of tables, one list in which the tables of each name are joined.
join_tables <- function(lists) {
  joined <- list()
  for (tables in lists) {
    for (name in names(tables)) {
      joined[[name]] <- rbind(joined[[name]], tables[[name]])
    }
  }
  joined
}

# The value of `work`. An error of emmeans is refused, and its messages become notes.
with_emmeans <- function(what, work) {
  heard <- overhear(tryCatch(work, error = function(error) {
    refuse("emmeans could not work out the ", what, ": ", conditionMessage(error))
  }))
  # Interactions get a note from note_grid(), which says more.
  for (text in grep("involvement in interactions", heard$said, value = TRUE, invert = TRUE)) {
    note("For the ", what, ": ", sub("^NOTE: ", "", text))
  }
  heard$value
}

reference_grid <- function(model, work, at = list()) {
  if (inherits(model, "gam")) return(smooth_reference_grid(model, work))
  settings <- list(model, data = used_rows(work), at = at)
  if (inherits(model, "lmerMod")) {
    # Above 3,000 rows emmeans would change to a z test, and disagree with the table of fixed effects.
    settings <- c(settings, lmer.df = "satterthwaite", lmerTest.limit = Inf)
  }
  do.call(emmeans::ref_grid, settings)
}

# The tables `means`, `pairs` and `held_at` for one request.
means_of <- function(fit, request, plan, work) {
  sides <- sides_of(request)
  factors <- names_in(sides[1])
  by <- if (length(sides) > 1) names_in(sides[2]) else NULL
  of <- as_code(request)
  reference <- reference_grid(fit$model, work)
  grid <- emmeans::emmeans(reference, specs = factors, by = by)
  # Where two factors share the name of a level, each level is named with its factor.
  levels_are_shared <- anyDuplicated(unlist(lapply(grid@levels[factors], as.character))) > 0
  contrasts <- emmeans::contrast(grid, "pairwise", enhance.levels = if (levels_are_shared) factors else TRUE)
  means <- summary(grid, infer = c(TRUE, FALSE), type = "link")
  pairs <- summary(contrasts, infer = TRUE, adjust = plan$adjust, type = "link")
  estimates <- estimates_of(means, grid, fit)
  note_grid(reference@levels, c(factors, by), paste("The means of", of, "are"), plan, work)
  list(
    means = data.frame(
      of, level = cell_labels(means, factors), by = cell_labels(means, by), estimates,
      response = to_response(estimates$estimate, fit$model, plan, work)
    ),
    pairs = data.frame(
      of, contrast = as.character(pairs$contrast), by = cell_labels(pairs, by), estimates_of(pairs, contrasts, fit),
      adjust = attr(pairs, "adjust")
    ),
    held_at = held_values(reference@levels, of, c(factors, by), plan, work)
  )
}

# Such as "a = x, b = y" for each row, or NA without factors.
cell_labels <- function(table, factors) {
  if (!length(factors)) return(NA_character_)
  levels <- lapply(factors, function(name) paste(in_real_text(name), "=", table[[name]]))
  do.call(paste, c(levels, sep = ", "))
}

# emmeans' summary `table` of a `grid`, under our names for the columns. Rows that separation makes infinite are NA.
estimates_of <- function(table, grid, fit) {
  limit_names <- attr(table, "clNames")
  estimates <- data.frame(
    estimate = table[[attr(table, "estName")]],
    std_error = table$SE,
    df = replace(table$df, is.infinite(table$df), NA),
    conf_low = table[[limit_names[1]]],
    conf_high = table[[limit_names[2]]]
  )
  if ("p.value" %in% names(table)) {
    estimates$statistic <- estimates$estimate / estimates$std_error
    estimates$p_value <- table$p.value
  }
  # With nested factors, the summary shows only some of the grid's rows.
  is_shown <- if (is.null(grid@misc$display)) TRUE else grid@misc$display
  without_infinite(estimates, grid@linfct[is_shown, , drop = FALSE], fit)
}

# `weights` give the estimates from the coefficients, among which the plain fixed effects come first.
without_infinite <- function(estimates, weights, fit) {
  directions <- fit$separation$directions
  if (!is.null(directions)) {
    weights <- weights[, which(!is.na(all_estimates(fit$model))), drop = FALSE]
    estimates[rowSums(abs(weights %*% directions)) > 1e-6, ] <- NA_real_
  }
  estimates
}

# A column's values in the units that it had before `scale` or `center`.
unscaled <- function(values, name, scalings) {
  scaling <- scalings[scalings$column == name, ]
  if (!nrow(scaling)) return(values)
  scaling$mean + values * divisor_of(scaling)
}

# What the columns in a table of scalings were divided by. One that was only centred has no `std_dev`.
divisor_of <- function(scaling) ifelse(is.na(scaling$std_dev), 1, scaling$std_dev)

# The values at which a grid with these `levels` held the numbers that are not `shown`, for the means or the curve `of`.
held_values <- function(levels, of, shown, plan, work) {
  others <- levels[intersect(setdiff(names(levels), shown), plan$columns)]
  held <- names(Filter(function(levels) is.numeric(levels) && length(levels) == 1, others))
  values <- vapply(held, function(name) unscaled(others[[name]], name, work$scaling), 0, USE.NAMES = FALSE)
  data.frame(of = rep(of, length(held)), column = as.character(held), value = values)
}

# Notes what that grid did with the predictors that are not shown.
note_grid <- function(levels, shown, subject, plan, work) {
  held <- held_values(levels, "", shown, plan, work)
  averaged <- setdiff(intersect(names(levels), plan$columns), c(shown, held$column))

  clauses <- character()
  if (nrow(held)) {
    clauses <- paste("taken at the mean of", listing(sprintf("%s (%.4g)", held$column, held$value), 20))
  }
  if (length(averaged)) {
    clauses <- c(clauses, paste("averaged equally over the levels of", listing(averaged, 20)))
  }
  if (length(clauses)) {
    text <- paste0(subject, " ", paste(clauses, collapse = ", and "), ".")
    partners <- interacting_with(shown, plan$formula, work)
    if (length(partners)) {
      text <- paste0(
        text, " ", listing(shown), " is in an interaction with ", listing(partners),
        ", so its effect differs elsewhere."
      )
    }
    note(text)
  }
}

# The other columns that are in a fixed term with any of these.
interacting_with <- function(columns, formula, work) {
  labels <- attr(fixed_layout(formula, work$scope), "term.labels")
  terms <- lapply(labels, function(label) all.vars(str2lang(label)))
  terms <- c(terms, lapply(smooth_terms(formula), function(smooth) names_in(smooth_predictors(smooth))))
  setdiff(unlist(Filter(function(term) any(term %in% columns), terms)), columns)
}

# Values of the linear predictor in the units of the outcome's column. They are NA if those are the same units, or if no
# inverse of the formula's transformation gives that column back.
to_response <- function(values, model, plan, work) {
  code <- plan$roles$outcome
  is_transformed <- plan$family != "binomial" && !is.name(code)
  if (plan$link != "identity") {
    values <- stats::family(model)$linkinv(values)
    if (!is_transformed) return(values)
  }
  if (is_transformed && can_invert(code, work)) {
    return(suppressWarnings(invert(code, values, work)))
  }
  rep(NA_real_, length(values))
}

# Whether invert() takes the outcome's own values back to its column.
can_invert <- function(code, work) {
  column <- table_of(work)[[names_in(list(code))[1]]]
  outcome <- c(value_of(code, work))
  is_known <- is.finite(outcome)
  restored <- suppressWarnings(invert(code, outcome[is_known], work))
  isTRUE(all.equal(restored, as.numeric(column[is_known])))
}

# The values of a column for which code such as log(gaze / 1000) gives `y`. NA if it has no known inverse.
invert <- function(code, y, work) {
  if (!is.call(code)) return(y)
  parts <- arguments(code)
  has_column <- lengths(lapply(parts, all.vars)) > 0
  if (sum(has_column) != 1) return(y * NA)
  if (length(parts) == 2) {
    constant <- value_of(parts[[which(!has_column)]], work)
  } else {
    constant <- NULL
  }

  if (function_name(code) == "scale") {
    y <- invert_scale(y, value_of(code, work))
  } else if (is.null(constant)) {
    y <- invert_unary(function_name(code), y)
  } else {
    y <- invert_binary(function_name(code), y, constant, column_is_first = has_column[1])
  }
  invert(parts[[which(has_column)]], y, work)
}

invert_unary <- function(name, y) {
  switch(name,
    "(" = y,
    I = y,
    "+" = y,
    "-" = -y,
    log = exp(1)^y,
    log2 = 2^y,
    log10 = 10^y,
    log1p = expm1(y),
    exp = log(y),
    sqrt = ifelse(y < 0, NA, y^2),
    asin = sin(y),
    qlogis = stats::plogis(y),
    qnorm = stats::pnorm(y),
    y * NA
  )
}

invert_binary <- function(name, y, constant, column_is_first) {
  switch(name,
    "+" = y - constant[1],
    "-" = if (column_is_first) y + constant else constant - y,
    "*" = y / constant,
    "/" = if (column_is_first) y * constant else constant / y,
    "^" = if (column_is_first) ifelse(y < 0, NA, y^(1 / constant)) else y * NA,
    log = constant[1]^y,
    invert_unary(name, y)
  )
}

# `scaled` is what scale() gave, which keeps what it subtracted and divided by.
invert_scale <- function(y, scaled) {
  divisor <- attr(scaled, "scaled:scale") %||% 1
  centre <- attr(scaled, "scaled:center") %||% 0
  y * divisor[1] + centre[1]
}
