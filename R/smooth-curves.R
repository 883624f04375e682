# What a model with smooths predicts: a curve for each smooth of one column, a surface for each of two, and the grid for
# marginal means. As in emmeans, other numbers are held at their means and other factors are averaged equally. emmeans
# itself would make a row for every combination of the random terms' levels.

surface_points <- 25
# As in mgcv's own plots, a surface is left out further than this share of its width from any row.
surface_reach <- 0.1
grid_block <- 2000

# The tables of predictions() for all smooths, and for the curves that the user asked for.
smooth_predictions <- function(fit, plan, work) {
  smooths <- Filter(Negate(is_random_smooth), smooth_terms(fit$formula))
  columns <- unique(lapply(smooths, function(smooth) names_in(smoothed(smooth))))
  curves <- union(plan$curve, unlist(columns[lengths(columns) == 1]))
  c(
    lapply(curves, function(name) smooth_curve(fit, name, plan, work)),
    lapply(columns[lengths(columns) == 2], function(pair) smooth_surface(fit, pair, plan, work))
  )
}

# The factor, if any, at each of whose levels these columns have a smooth of their own.
split_by <- function(formula, columns, work) {
  of_columns <- Filter(function(smooth) all(columns %in% names_in(smoothed(smooth))), smooth_terms(formula))
  factors <- Filter(function(by) is.factor(value_of(by, work)), gather(of_columns, function(smooth) c(smooth[["by"]])))
  utils::head(names_in(factors), 1)
}

# The results of `f(rows, at, level)` for the rows fitted, or for those at each level of the factor `by`.
for_each_level <- function(by, work, f) {
  rows <- used_rows(work)
  if (!length(by)) return(list(f(rep(TRUE, nrow(rows)), list(), NA_character_)))
  lapply(levels(rows[[by]]), function(level) f(rows[[by]] == level, stats::setNames(list(level), by), level))
}

smooth_curve <- function(fit, name, plan, work) {
  by <- split_by(fit$formula, name, work)
  values <- used_rows(work)[[name]]
  parts <- for_each_level(by, work, function(rows, at, level) {
    at[[name]] <- points_along(values[rows])
    curve <- fitted_at(fit, at, work)
    curve_tables(fit$model, name, at[[name]], curve, plan, work, rows, level)
  })
  tables <- join_tables(parts)
  levels <- grid_levels(fit$formula, list(), work)
  if (name %in% plan$curve) {
    note_grid(levels, c(name, by), paste("The curve of", name, "is"), plan, work)
    tables$curve_tests <- test_smooth_linearity(fit, name, plan, work)
  }
  tables$held_at <- held_values(levels, name, c(name, by), plan, work)
  tables
}

smooth_surface <- function(fit, pair, plan, work) {
  by <- split_by(fit$formula, pair, work)
  term <- paste(pair, collapse = ":")
  parts <- for_each_level(by, work, function(rows, at, level) {
    values <- used_rows(work)[rows, pair]
    at[pair] <- lapply(values, points_along, surface_points)
    points <- expand.grid(at[pair])
    estimates <- fitted_at(fit, at, work)[c("estimate", "conf_low", "conf_high")]
    surface <- data.frame(
      term, level, column = pair[1], value = unscaled(points[[1]], pair[1], work$scaling), other_column = pair[2],
      other_value = unscaled(points[[2]], pair[2], work$scaling), estimates,
      response = to_response(estimates$estimate, fit$model, plan, work)
    )
    values <- values[!duplicated(group_codes(values)), ]
    surface[!mgcv::exclude.too.far(points[[1]], points[[2]], values[[1]], values[[2]], surface_reach), ]
  })
  levels <- grid_levels(fit$formula, list(), work)
  list(surfaces = do.call(rbind, parts), held_at = held_values(levels, term, c(pair, by), plan, work))
}

# The grid ----

# The values of each column of the fixed effects: those in `at` first, and then a factor's levels or a number's mean.
# As in emmeans, a number with just two values counts as a factor.
grid_levels <- function(formula, at, work) {
  variables <- fixed_variables(formula)
  factors <- names_in(Filter(function(code) is.factor(value_of(code, work)), variables))
  rows <- used_rows(work)
  for (name in setdiff(intersect(names_in(variables), names(rows)), names(at))) {
    values <- unique(rows[[name]])
    is_factor <- name %in% factors || !is.numeric(values) || length(values) == 2
    at[[name]] <- if (is_factor) sort(values) else mean(rows[[name]])
  }
  at
}

# The coefficients that make the fixed part.
fixed_part_columns <- function(model) c(plain_columns(model), gather(fixed_smooths(model), columns_of_smooth))

# The `x` that gives the fixed part at each combination of some levels, and its `offset`. Only `n_kept` rows come back,
# each the mean of the rows that lie a multiple of that apart, which differ only in the later columns.
grid_design <- function(model, levels, n_kept = prod(lengths(levels))) {
  grid <- expand.grid(levels, stringsAsFactors = FALSE)
  random <- Filter(function(smooth) is_random_effect(smooth) || is_random_curve(smooth), model$smooth)
  columns <- fixed_part_columns(model)
  sums <- matrix(0, n_kept, length(columns) + 1)
  for (rows in split(seq_len(nrow(grid)), ceiling(seq_len(nrow(grid)) / grid_block))) {
    x <- predict_without(model, grid[rows, , drop = FALSE], random, "lpmatrix")
    kept <- (rows - 1) %% n_kept + 1
    places <- sort(unique(kept))
    sums[places, ] <- sums[places, ] + rowsum(cbind(attr(x, "model.offset") %||% 0, x[, columns, drop = FALSE]), kept)
  }
  means <- sums * n_kept / nrow(grid)
  list(x = means[, -1, drop = FALSE], offset = means[, 1])
}

# The directions in which the fixed part's coefficients can move without changing any row's fit, as they can where a
# cell has no rows. mgcv sets a coefficient to 0, and would predict that cell all the same.
undetermined_directions <- function(model) {
  if (!anyNA(mgcv_estimates(model))) return(NULL)
  spectrum <- svd(mgcv_design(model), nu = 0)
  directions <- spectrum$v[, spectrum$d < 1e-10 * spectrum$d[1], drop = FALSE]
  rbind(directions, matrix(0, length(fixed_part_columns(model)) - nrow(directions), ncol(directions)))
}

# The fixed part at each combination of the values in `at`, with mgcv's 95% interval.
fitted_at <- function(fit, at, work) {
  model <- fit$model
  design <- grid_design(model, grid_levels(fit$formula, at, work), prod(lengths(at)))
  columns <- fixed_part_columns(model)
  estimate <- drop(design$x %*% stats::coef(model)[columns]) + design$offset
  std_error <- sqrt(rowSums((design$x %*% model$Vp[columns, columns]) * design$x))
  directions <- undetermined_directions(model)
  if (length(directions) && any(abs(design$x %*% directions) > 1e-6)) {
    caution("The curves are averaged over a cell that has no rows, so their heights and bands are arbitrary.")
  }
  margin <- stats::qnorm(0.975) * std_error
  estimates <- data.frame(
    estimate, std_error, df = NA_real_, conf_low = estimate - margin, conf_high = estimate + margin
  )
  without_infinite(estimates, design$x, fit)
}

# emmeans' reference grid, for marginal means.
smooth_reference_grid <- function(model, work) {
  levels <- grid_levels(model$lme4_formula, list(), work)
  design <- grid_design(model, levels)
  columns <- fixed_part_columns(model)
  df <- if (model$scale.estimated) stats::df.residual(model) else Inf
  grid <- emmeans::emmobj(stats::coef(model)[columns], model$Vp[columns, columns], levels, design$x, df = df)
  grid@grid$.offset. <- design$offset
  directions <- undetermined_directions(model)
  if (length(directions)) {
    grid@nbasis <- directions
  }
  grid
}

# The test of linearity ----

# One row with the test of a curve's bend, or NULL. The model is fitted again with the line as a term of its own, beside
# a smooth that lacks it, and the test is mgcv's of that smooth (Wood 2013).
test_smooth_linearity <- function(fit, name, plan, work) {
  of_column <- function(code) name %in% names_in(list(code))
  smooths <- Filter(of_column, Filter(Negate(is_random_smooth), smooth_terms(fit$formula)))
  plain <- Filter(of_column, variables_in(fixed_side(fit$formula)[[2]]))
  line <- as.name(name)
  is_line <- !length(smooths) && identical(plain, list(line))
  is_lone_smooth <- length(smooths) == 1 && function_name(smooths[[1]]) == "s" &&
    identical(smooth_predictors(smooths[[1]]), list(line))
  n_values <- n_distinct(used_rows(work)[[name]])
  if (!(is_line || is_lone_smooth) || n_values < 4 || !is.null(fit$separation)) {
    note("The effect of ", name, " has no test of linearity, which needs ", name, " or s(", name, ") by itself.")
    return(NULL)
  }

  size <- if (is_lone_smooth) smooths[[1]][["k"]] else NULL
  bend <- call("s", line, k = size %||% min(10, n_values), m = c(2, 0))
  terms <- c(setdiff(summands(fit$formula[[3]]), smooths), line)
  method <- utils::modifyList(method_for(plan, work), list(reml = TRUE))
  curved <- best_fit(call("~", fit$formula[[2]], add_up(unique(c(terms, bend)))), method, work$scope)
  if (has_failed(curved)) {
    note_untested_curve(name)
    return(NULL)
  }
  test <- summary(curved$model)$s.table[paste0("s(", name, ")"), ]
  data.frame(
    column = name, curve = as_code(if (is_lone_smooth) smooths[[1]] else call("s", line)), chisq = NA_real_,
    df = test[["edf"]], p_value = test[["p-value"]], delta_aic = NA_real_
  )
}
