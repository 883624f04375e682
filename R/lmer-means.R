# What a model predicts, from emmeans: marginal means with their contrasts, and fitted curves.

# "a * b | c": the means of each a and b, compared within each c.
read_means <- function(text) {
  example <- "cond, or cond * group, or cond | group"
  code <- parse_code(text, "The request for means", example)
  functions <- vapply(unlist(lapply(sides_of(code), calls_in)), function_name, "")
  if (!all(functions %in% c("*", ":", "+")) || !length(names_in(sides_of(code)[1]))) {
    refuse("The request for means `", as_code(code), "` may only name factors, like this: ", example)
  }
  code
}

sides_of <- function(request) if (function_name(request) == "|") arguments(request) else list(request)

# Before the fit, which may be long.
check_predictions <- function(plan, work) {
  if (!length(c(plan$means, plan$curve))) return()
  fixed <- variables_in(plan$formula[[3]], random = FALSE)
  factors <- names_in(Filter(function(code) !is.numeric(value_of(code, work)), fixed))
  for (name in setdiff(c(names_in(plan$means), plan$curve), names_in(fixed))) {
    refuse(name, " is not a fixed effect, so it has no means or curve. ", nearest(name, names_in(fixed)))
  }
  for (name in setdiff(names_in(plan$means), factors)) {
    refuse(
      "Means need a factor, but ", name, " is a number. Use ", spell("factor", name), " or ", spell("curve", name), "."
    )
  }
  for (name in intersect(plan$curve, factors)) {
    refuse("A curve needs a number, but ", name, " is a factor. Use ", spell("means", name), ".")
  }
  # R remembers the centre of scale(x) for new rows, but would work out that of I(scale(x)^2) from those rows.
  remembered <- Filter(function(code) function_name(code) %in% c("scale", "poly", spline_functions), fixed)
  for (code in setdiff(calls_to(pooling_functions, fixed), remembered)) {
    if (function_name(code) == "mean" && !any(names_in(list(code)) %in% plan$curve)) next
    refuse(
      "Means and curves need predictions for new rows, where `", as_code(code), "` would have another value. ",
      "Put that predictor in a column of its own, or use ", spell("scale"), "."
    )
  }
}

predictions <- function(fit, plan, work) {
  with_emmeans <- function(what, tables) {
    heard <- overhear(tryCatch(tables, error = function(error) {
      refuse("emmeans could not work out the ", what, ": ", conditionMessage(error))
    }))
    # Interactions get a note of their own, which says more.
    for (text in grep("involvement in interactions", heard$said, value = TRUE, invert = TRUE)) {
      note("For the ", what, ": ", sub("^NOTE: ", "", text))
    }
    heard$value
  }
  tables <- c(
    lapply(plan$means, function(one) with_emmeans(paste("means of", as_code(one)), means_of(fit, one, plan, work))),
    lapply(plan$curve, function(name) with_emmeans(paste("curve of", name), curve_of(fit, name, plan, work)))
  )
  tables <- lapply(tables, Filter, f = Negate(is.null))
  sapply(
    unique(unlist(lapply(tables, names))), function(name) do.call(rbind, lapply(tables, `[[`, name)), simplify = FALSE
  )
}

reference_grid <- function(model, work, at = list()) {
  # Above 3,000 rows emmeans would change to a z test, and disagree with the table of fixed effects.
  df <- if (inherits(model, "lmerMod")) list(lmer.df = "satterthwaite", lmerTest.limit = Inf)
  do.call(emmeans::ref_grid, c(list(model, data = used_rows(work), at = at), df))
}

means_of <- function(fit, request, plan, work) {
  specs <- names_in(sides_of(request)[1])
  by <- if (function_name(request) == "|") names_in(sides_of(request)[2])
  of <- as_code(request)
  reference <- reference_grid(fit$model, work)
  grid <- emmeans::emmeans(reference, specs = specs, by = by)
  # Where two factors share the name of a level, each level is named with its factor.
  shared <- anyDuplicated(unlist(lapply(grid@levels[specs], as.character))) > 0
  contrasts <- emmeans::contrast(grid, "pairwise", enhance.levels = if (shared) specs else TRUE)
  means <- summary(grid, infer = c(TRUE, FALSE), type = "link")
  pairs <- summary(contrasts, infer = TRUE, adjust = plan$adjust, type = "link")
  label <- function(table, names) {
    if (!length(names)) return(NA_character_)
    do.call(paste, c(lapply(names, function(name) paste(in_real_text(name), "=", table[[name]])), sep = ", "))
  }
  figures <- figures_of(means, grid, fit)
  list(
    means = data.frame(
      of, level = label(means, specs), by = label(means, by), figures,
      response = to_response(figures$estimate, fit$model, plan, work)
    ),
    pairs = data.frame(
      of, contrast = as.character(pairs$contrast), by = label(pairs, by), figures_of(pairs, contrasts, fit),
      adjust = attr(pairs, "adjust")
    ),
    held_at = explain_grid(reference, of, c(specs, by), paste("The means of", of, "are"), plan, work)
  )
}

# From the 1st to the 99th percentile, since a few extreme rows would take up most of the figure.
figures_of <- function(table, grid, fit) {
  limits <- attr(table, "clNames")
  figures <- data.frame(
    estimate = table[[attr(table, "estName")]], std_error = table$SE, df = replace(table$df, is.infinite(table$df), NA),
    conf_low = table[[limits[1]]], conf_high = table[[limits[2]]]
  )
  if ("p.value" %in% names(table)) {
    figures[c("statistic", "p_value")] <- list(figures$estimate / figures$std_error, table$p.value)
  }
  if (!is.null(directions <- fit$separation$directions)) {
    weights <- grid@linfct[if (is.null(grid@misc$display)) TRUE else grid@misc$display, !is.na(grid@bhat), drop = FALSE]
    figures[rowSums(abs(weights %*% directions)) > 1e-6, ] <- NA_real_
  }
  figures
}

unscaled <- function(values, name, work) {
  scaling <- work$scaling[work$scaling$column == name, ]
  if (nrow(scaling)) scaling$mean + values * ifelse(is.na(scaling$std_dev), 1, scaling$std_dev) else values
}

# Says what was done with the predictors that are not `shown`, and returns the values at which numbers were held.
explain_grid <- function(reference, of, shown, subject, plan, work) {
  others <- reference@levels[intersect(setdiff(names(reference@levels), shown), plan$columns)]
  held <- names(Filter(function(levels) is.numeric(levels) && length(levels) == 1, others))
  values <- vapply(held, function(name) unscaled(others[[name]], name, work), 0, USE.NAMES = FALSE)
  averaged <- setdiff(names(others), held)
  terms <- lapply(attr(fixed_layout(plan$formula, work$scope), "term.labels"), function(term) all.vars(str2lang(term)))
  partners <- setdiff(unlist(Filter(function(term) any(term %in% shown), terms)), shown)
  told <- c(
    if (length(held)) paste("taken at the mean of", listing(sprintf("%s (%.4g)", held, values), 20)),
    if (length(averaged)) paste("averaged equally over the levels of", listing(averaged, 20))
  )
  interaction <- if (length(partners)) {
    paste0(" ", listing(shown), " is in an interaction with ", listing(partners), ", so its effect differs elsewhere.")
  }
  if (length(told)) note(subject, " ", paste(told, collapse = ", and "), ".", interaction)
  data.frame(of = rep(of, length(held)), column = as.character(held), value = values)
}

# Values of the linear predictor in the units of the outcome's column. They are NA if those are the same units, or if no
# inverse of the formula's transformation gives that column back.
to_response <- function(values, model, plan, work) {
  code <- plan$roles$outcome
  if (plan$link != "identity") values <- stats::family(model)$linkinv(values)
  if (plan$family == "binomial" || is.name(code)) return(if (plan$link == "identity") values * NA else values)
  undo <- function(y) suppressWarnings(invert(code, y, work))
  column <- table_of(work)[[names_in(list(code))[1]]]
  known <- is.finite(outcome <- c(value_of(code, work)))
  if (isTRUE(all.equal(undo(outcome[known]), as.numeric(column[known])))) undo(values) else values * NA
}

invert <- function(code, y, work) {
  if (!is.call(code)) return(y)
  parts <- arguments(code)
  varying <- lengths(lapply(parts, all.vars)) > 0
  if (sum(varying) != 1) return(y * NA)
  inner <- parts[[which(varying)]]
  k <- if (length(parts) == 2) value_of(parts[[which(!varying)]], work)
  y <- switch(function_name(code),
    "(" = , I = y,
    "+" = y - c(k, 0)[1],
    "-" = if (is.null(k)) -y else if (varying[1]) y + k else k - y,
    "*" = y / k,
    "/" = if (varying[1]) y * k else k / y,
    "^" = ifelse(y < 0, NA, if (varying[1]) 1 else NA) * y^(1 / k),
    log = c(k, exp(1))[1]^y, log2 = 2^y, log10 = 10^y, log1p = expm1(y), exp = log(y),
    sqrt = ifelse(y < 0, NA, y^2), asin = sin(y), qlogis = stats::plogis(y), qnorm = stats::pnorm(y),
    scale = {
      scaled <- attributes(value_of(code, work))
      y * c(scaled$`scaled:scale`, 1)[1] + c(scaled$`scaled:center`, 0)[1]
    },
    y * NA
  )
  invert(inner, y, work)
}
