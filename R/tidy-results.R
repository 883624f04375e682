# tidy(), glance() and augment() of comparisons, and of the results that live in Python. Their help is in tidy.R.

broom_names <- c(
  std_error = "std.error", p_value = "p.value", p_adjusted = "adj.p.value", conf_low = "conf.low",
  conf_high = "conf.high", n_obs = "nobs", chisq = "statistic", ref_df = "ref.df", df_residual = "df.residual"
)

# A plain data frame. Other columns keep their names, since they may be the user's.
with_broom_names <- function(table, more = character()) {
  columns <- lapply(table, identity)
  new <- c(broom_names, more)
  names(columns) <- rename(names(columns), new[!new %in% names(columns)])
  list2DF(columns, nrow(table))
}

# Were `exponentiate` or `newdata` ignored, the table would be misread. Intervals are given, asked for or not.
refuse_tidier_options <- function(generic, ...) {
  unknown <- setdiff(option_names(...), if (generic == "tidy") c("conf.int", "conf.level"))
  if (length(unknown)) {
    option <- if (nzchar(unknown[1])) paste0("`", unknown[1], "`") else "without a name"
    refuse(generic, "() of this result has no option ", option, ". Leave it out; ?et_tidiers lists the options.")
  }
}

# Comparisons ----

# nolint start: object_name_linter. The options have broom's names.

#' @rdname et_tidiers
#' @export
tidy.et_comparison <- function(x, conf.level = 0.95, ...) {
  refuse_tidier_options("tidy", ...)
  # The held-out gain is not the `estimate`, or the p value of the other test would be taken for its own.
  table <- with_broom_names(x, c(
    delta_log_lik = "delta.logLik", held_out_gain = "held.out.gain", held_out_std_error = "held.out.std.error",
    held_out_p_value = "held.out.p.value", held_out_p_adjusted = "held.out.adj.p.value"
  ))
  if ("held_out_std_error" %in% names(x)) {
    check_level(conf.level)
    table[c("held.out.conf.low", "held.out.conf.high")] <- gain_limits(x, conf.level)
  }
  table
}
# nolint end

#' @export
glance.et_comparison <- function(x, ...) {
  folds <- attr(x, "per_row")$fold
  data.frame(
    nobs = x$n_obs[1], n.models = if ("model" %in% names(x)) sum(x$against == "baseline") else 1L,
    n.folds = if (is.null(folds)) NA_integer_ else n_distinct(folds),
    singular = any(x$singular), converged = all(x$converged)
  )
}

#' @export
augment.et_comparison <- function(x, ...) {
  refuse_tidier_options("augment", ...)
  attr(x, "per_row") %||% refuse("Only held-out rows have a gain each. Give et_compare() folds = 10.")
}

# Results that live in Python ----

# For each kind of result: the table that `tidy` gives, that of `augment`, and the one that lists its `fits`.
tidied_tables <- list(
  results = list(tidy = "effects", augment = "observations", fits = "models"),
  materials = list(tidy = "tests", augment = "regions"),
  power = list(tidy = "table"),
  "next-fixation" = list(tidy = "effects", augment = "features", fits = "effects"),
  proficiency = list(tidy = "correlations", augment = "by_reader", fits = "models"),
  readers = list(tidy = "scores", augment = "predictions"),
  evaluation = list(tidy = "measures"),
  inspection = list(tidy = "readers", augment = "trials")
)

#' @rdname et_tidiers
#' @export
tidy.et_object <- function(x, table = NULL, ...) {
  refuse_tidier_options("tidy", ...)
  if (!identical(list(...)[["conf.level"]] %||% 0.95, 0.95)) {
    refuse("This result's intervals were worked out when it was made, so `conf.level` cannot change them.")
  }
  estimates <- switch(result_kind(x),
    materials = c(difference = "estimate"),
    proficiency = c(r = "estimate"),
    readers = c(gain = "estimate"),
    evaluation = c(value = "estimate")
  )
  with_broom_names(table_in(x, table %||% tidied_tables[[result_kind(x)]]$tidy), estimates)
}

#' @export
augment.et_object <- function(x, ...) {
  refuse_tidier_options("augment", ...)
  kind <- result_kind(x)
  name <- tidied_tables[[kind]]$augment %||% refuse("This result has no row for each observation. Use tidy().")
  rows <- table_in(x, name)
  if (kind == "readers") {
    names(rows) <- rename(names(rows), c(predicted = ".fitted"))
    rows$.resid <- rows$observed - rows$.fitted
  }
  rows
}

#' @export
glance.et_object <- function(x, ...) {
  kind <- result_kind(x)
  if (kind == "power") return(glance_at_power(x$table))
  tables <- tidied_tables[[kind]]
  rows <- if (!is.null(tables$augment)) table_in(x, tables$augment)
  facts <- list(
    # A trial is predicted once for each kind of fold.
    nobs = if (kind != "readers") nrow(rows),
    n.readers = if ("reader_id" %in% names(rows)) n_distinct(rows$reader_id),
    n.estimates = if (kind != "inspection") nrow(table_in(x, tables$tidy))
  )
  if (isTRUE(tables$fits %in% table_names(x))) {
    fits <- table_in(x, tables$fits)
    # A table of coefficients has several rows for each model.
    fits <- unique(fits[intersect(names(fits), c("region", "measure", "formula", "singular", "converged"))])
    fits <- fits[!is.na(fits$converged), ]
    facts[c("n.models", "n.singular", "n.unconverged")] <- list(nrow(fits), sum(fits$singular), sum(!fits$converged))
  }
  if ("record" %in% names(x)) {
    record <- record_from_python(to_python(x)$record)
    facts$simulated <- is_simulated(record) || is_simulated(record[["features"]])
  }
  list2DF(Filter(length, facts))
}

glance_at_power <- function(table) {
  data.frame(
    n.terms = n_distinct(table$term), n.sizes = nrow(unique(table[c("readers", "items")])),
    simulations = table$simulations[1], singular = mean(table$singular), unconverged = mean(table$unconverged),
    simulated.pilot = any(table$simulated_pilot)
  )
}

# Its name in `tidied_tables`.
result_kind <- function(x) {
  kind <- if ("tables" %in% names(x)) x$name else tolower(sub(".*[.]", "", class(to_python(x))[1]))
  if (!kind %in% names(tidied_tables)) {
    refuse("This is no result with tables. tidy() takes a model, a comparison, an experiment, a power or a study.")
  }
  kind
}

# Some results have a list of tables, and others have each as a part of their own.
table_names <- function(x) {
  object <- to_python(x)
  if ("tables" %in% names(x)) return(vapply(python_items(object$tables$keys()), reticulate::py_str, ""))
  Filter(function(name) inherits(reticulate::py_get_attr(object, name), pandas_frame), names(x))
}

# One table. The others, which may be large, are not converted.
table_in <- function(x, name) {
  require_kind(name, table_names(x), "table")
  object <- to_python(x)
  from_python(if ("tables" %in% names(x)) object$tables$get(name) else reticulate::py_get_attr(object, name))
}
