# The fitted effect of a numeric predictor: its curve, the data around that, and a test against a straight line.

curve_points <- 41
curve_bins <- 20
spline_df <- 4

# The tables `curves`, `curve_bins`, `curve_tests` and `held_at` for one predictor. The second and third may be NULL.
curve_of <- function(fit, name, plan, work) {
  points <- points_along(used_rows(work)[[name]])
  reference <- reference_grid(fit$model, work, stats::setNames(list(points), name))
  grid <- emmeans::emmeans(reference, specs = name)
  curve <- estimates_of(summary(grid, infer = c(TRUE, FALSE), type = "link"), grid, fit)
  tables <- curve_tables(fit$model, name, points, curve, plan, work)
  tables$curve_tests <- test_linearity(fit, name, plan, work)
  note_grid(reference@levels, name, paste("The curve of", name, "is"), plan, work)
  tables$held_at <- held_values(reference@levels, name, name, plan, work)
  tables
}

# A `curve` at some points, and the bins of the data around it, in the user's units. It may be that of only some of the
# `rows` fitted, which have one `level` of a factor.
curve_tables <- function(model, name, points, curve, plan, work, rows = TRUE, level = NA_character_) {
  in_user_units <- function(at, estimates) {
    response <- lapply(estimates[c("estimate", "conf_low", "conf_high")], to_response, model, plan, work)
    # A transformation such as 1 / y swaps the limits.
    data.frame(
      column = name, level, value = unscaled(at, name, work$scaling), estimates, response = response$estimate,
      response_low = pmin(response$conf_low, response$conf_high),
      response_high = pmax(response$conf_low, response$conf_high), row.names = NULL
    )
  }
  tables <- list(curves = in_user_units(points, curve))
  if (!anyNA(curve$estimate) && n_distinct(points) > 1) {
    bins <- binned_data(model, used_rows(work)[[name]], rows, points, curve$estimate)
    if (NROW(bins)) {
      tables$curve_bins <- in_user_units(bins$value, bins[names(bins) != "value"])
    }
  }
  tables
}

# Even steps from the 1st to the 99th percentile, since a few extreme rows would take up most of the figure.
points_along <- function(values, n_points = curve_points) {
  ends <- stats::quantile(values, c(0.01, 0.99), type = 1, names = FALSE)
  if (ends[1] == ends[2]) {
    ends <- range(values)
  }
  seq(ends[1], ends[2], length.out = n_points)
}

# Partial residuals, in bins of about equal size: the curve, plus how far the outcome there is from what was fitted.
binned_data <- function(model, values, is_shown, points, curve) {
  rows <- list(
    value = values,
    fitted = unname(stats::fitted(model)),
    residual = unname(stats::residuals(model, "response")),
    curve = stats::approx(points, curve, values)$y
  )
  shown <- which(is_shown & !is.na(rows$curve))
  n_bins <- min(curve_bins, max(2, length(shown) %/% 20))
  in_bins <- split(shown, as.integer(ceiling(mean_ranks(values[shown]) / length(shown) * n_bins)))
  link <- stats::family(model)$linkfun
  bins <- do.call(rbind, lapply(in_bins, function(members) summarise_bin(list2DF(lapply(rows, `[`, members)), link)))
  bins[is.finite(bins$conf_low + bins$conf_high), ]
}

# As rank() gives them, which is slow on a corpus.
mean_ranks <- function(values) {
  distinct <- sort(unique(values))
  place <- match(values, distinct)
  counts <- tabulate(place, length(distinct))
  (cumsum(counts) - (counts - 1) / 2)[place]
}

# One row: a bin's mean partial residual with its 95% interval, on the scale of the link.
summarise_bin <- function(rows, link) {
  observed <- mean(rows$fitted + rows$residual) + c(0, -1.96, 1.96) * stats::sd(rows$residual) / sqrt(nrow(rows))
  # An interval can reach outside the link's range, as a rate below 0 does.
  linked <- tryCatch(suppressWarnings(link(observed)), error = function(error) rep(NA_real_, 3))
  partial <- linked - link(mean(rows$fitted)) + mean(rows$curve)
  data.frame(
    value = mean(rows$value), n = nrow(rows), estimate = partial[1], conf_low = min(partial), conf_high = max(partial)
  )
}

# One row with the likelihood-ratio test of a curved effect against a straight one, or NULL if there can be none.
test_linearity <- function(fit, name, plan, work) {
  if (!is.null(fit$separation) || is_uncalibrated(fit$model)) return(NULL)
  formulas <- curved_and_straight(fit$formula, name, work)
  if (is.null(formulas)) return(NULL)

  method <- utils::modifyList(method_for(plan, work), list(reml = FALSE, retry = "unconverged", tests = FALSE))
  start <- start_of(fit$model)
  curved <- best_fit(formulas$curved, method, work$scope, start)
  straight <- best_fit(formulas$straight, method, work$scope, start)
  if (has_failed(curved) || has_failed(straight)) {
    note_untested_curve(name)
    return(NULL)
  }
  df <- n_parameters(curved$model) - n_parameters(straight$model)
  gain <- curved$log_lik - straight$log_lik
  nested <- df > 0 && is_nested(straight$model, curved$model)
  chisq <- if (nested) max(0, 2 * gain) else NA_real_
  data.frame(
    column = name,
    curve = paste(vapply(formulas$curve_terms, as_code, ""), collapse = " + "),
    chisq = chisq,
    df = as.integer(df),
    p_value = stats::pchisq(chisq, df, lower.tail = FALSE),
    delta_aic = 2 * (gain - df)
  )
}

has_failed <- function(fit) is.null(fit$model) || !fit$converged

note_untested_curve <- function(name) {
  note("The effect of ", name, " could not be tested against a straight line, since a fit failed or did not converge.")
}

# The `curved` and `straight` formulas to compare, with the `curve_terms` of the first, or NULL. If the formula bends
# the predictor, that bend is tested. If it does not, a natural spline in its place is.
curved_and_straight <- function(formula, name, work) {
  is_of_predictor <- function(code) identical(names_in(list(code)), name) && function_name(code) != "offset"
  variables <- Filter(is_of_predictor, fixed_variables(formula))
  if (!length(variables)) return(NULL)

  values <- used_rows(work)[[name]]
  is_straight <- function(code) {
    columns <- as.matrix(value_of(code, work))[table_of(work)$.used, , drop = FALSE]
    storage.mode(columns) <- "double"
    spans(cbind(1, values), columns)
  }
  if (!all(vapply(variables, is_straight, TRUE))) {
    return(list(curved = formula, straight = with_variable(formula, variables, as.name(name)), curve_terms = variables))
  }
  # The spline's knots are at quantiles, and those must differ.
  quantiles <- stats::quantile(values, 0:spline_df / spline_df, type = 1)
  df <- min(spline_df, n_distinct(quantiles) - 1)
  if (df < 2) return(NULL)
  spline <- call("ns", as.name(name), df)
  list(curved = with_variable(formula, variables, spline), straight = formula, curve_terms = list(spline))
}

# The formula with each of the `old` variables of its fixed effects replaced by `new`.
with_variable <- function(formula, old, new) {
  swap <- function(code) {
    if (any(vapply(old, identical, TRUE, code))) return(new)
    if (is_random(code) || !function_name(code) %in% formula_operators) return(code)
    with_arguments(code, lapply(arguments(code), swap))
  }
  formula[[3]] <- swap(formula[[3]])
  formula
}
