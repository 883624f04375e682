# Choosing the rows to fit. Each change to the table is a piece of R code that is both run here and written to the
# standalone script, so the two cannot drift apart.

prepare <- function(plan, data) {
  if (!nrow(data)) refuse(plan$label, " has no rows.")
  work <- new.env()
  work$scope <- new_scope(data)
  work$steps <- list()
  check_text(plan, data)
  excluded <- do.call(rbind, c(list(tally()), lapply(plan$where, exclude, work = work)))
  n_kept <- nrow(table_of(work))
  make_factors(plan, work)
  dropped <- drop_incomplete(plan, work)
  code_factors(plan, work)
  work$scaling <- scale_columns(plan, work)
  n_obs <- sum(table_of(work)$.used)
  work$counts <- list(
    n_obs = n_obs, n_dropped = n_kept - n_obs, dropped = dropped, n_excluded = nrow(data) - n_kept, excluded = excluded
  )
  work
}

# The formula's environment. It travels with the model, so that update() and emmeans find the data later.
new_scope <- function(data) {
  functions <- list2env(list(ns = splines::ns, bs = splines::bs, dummy = lme4::dummy), parent = asNamespace("stats"))
  list2env(list(model_data = data), parent = functions)
}

table_of <- function(work) work$scope$model_data

used_rows <- function(work) table_of(work)[table_of(work)$.used, , drop = FALSE]

run_step <- function(work, step) {
  suppressWarnings(eval(step, work$scope))
  work$steps <- c(work$steps, step)
}

column_code <- function(name) call("$", quote(model_data), as.name(name))

set_column <- function(work, name, value) run_step(work, call("<-", column_code(name), value))

keep_rows <- function(work, condition) run_step(work, bquote(model_data <- subset(model_data, .(condition))))

value_of <- function(code, work) {
  tryCatch(suppressWarnings(eval(code, table_of(work), work$scope)), error = function(error) {
    refuse(
      "`", as_code(code), "` cannot be worked out: ", conditionMessage(error), ". Check its columns and arguments."
    )
  })
}

tally <- function(reason = character(), n = integer()) data.frame(reason = reason, n = n)

exclude <- function(condition, work) {
  keep <- value_of(condition, work)
  text <- as_code(condition)
  if (!is.logical(keep) || length(keep) != nrow(table_of(work))) {
    refuse("The condition `", text, "` must be true or false for each row, like this: gaze >= 80")
  }
  check_labels(condition, table_of(work))
  if (!any(keep, na.rm = TRUE)) refuse("No row meets the condition `", text, "`. Loosen it.")
  keep_rows(work, condition)
  reasons <- paste(text, c("is false", "is unknown, for a missing value"))
  tally(reasons, c(sum(keep %in% FALSE), sum(is.na(keep))))[c(TRUE, anyNA(keep)), ]
}

# cond != "filer" excludes nothing, and looks as if it had worked.
check_labels <- function(condition, data) {
  for (test in calls_to(c("==", "!=", "%in%"), list(condition))) {
    name <- intersect(bare_names(arguments(test)), names(data))
    if (length(name) != 1 || !is_text(data[[name]])) next
    parts <- unlist(lapply(arguments(test), function(x) if (function_name(x) == "c") arguments(x) else list(x)))
    known <- stats::na.omit(unique(as.character(data[[name]])))
    for (label in setdiff(as.character(Filter(is.atomic, parts)), known)) {
      note("No row has ", name, " equal to '", label, "'. ", nearest(label, known))
    }
  }
}

# Each row is counted once, under the first variable that it lacks.
drop_incomplete <- function(plan, work) {
  variables <- plan$roles$variables
  dropped <- tally()
  # poly() cannot be worked out at all while a value is missing.
  for (name in names_in(calls_to("poly", variables))) {
    if (!anyNA(table_of(work)[[name]])) next
    dropped <- rbind(dropped, tally(paste("missing", name), sum(is.na(table_of(work)[[name]]))))
    keep_rows(work, bquote(!is.na(.(as.name(name)))))
  }
  gaps <- lapply(variables, gaps_in, work = work)
  used <- rep(TRUE, nrow(table_of(work)))
  for (gap in gaps) {
    if (any(used & gap$rows)) dropped <- rbind(dropped, tally(paste("missing", gap$name), sum(used & gap$rows)))
    used <- used & !gap$rows
  }
  if (!any(used)) {
    reasons <- listing(paste(dropped$reason, "in", vapply(dropped$n, count, "")))
    refuse("No row has every variable of the model (", reasons, "). Take the empty column out of the formula.")
  }
  for (variable in variables) check_finite(variable, used, work)
  set_column(work, ".used", call("with", quote(model_data), as.call(c(quote(complete.cases), variables))))
  set_aside(variables, used, work)
  dropped
}

# R works out scale() and its kind before it drops rows. To agree with lme4 run by hand, those rows stay in the table.
set_aside <- function(variables, used, work) {
  if (all(used)) return()
  pooled <- calls_to(pooling_functions, variables)
  if (!length(pooled)) return(keep_rows(work, quote(.used)))
  note(
    listing(unique(vapply(pooled, as_code, ""))), ": as always in R, worked out over all ", count(length(used)),
    ", before those with missing values were dropped. The option `scale` uses the fitted rows only."
  )
}

by_row <- function(flags) if (is.matrix(flags)) rowSums(flags) > 0 else flags

not_finite <- function(values) if (is.numeric(values)) by_row(is.nan(values) | is.infinite(values)) else FALSE

gaps_in <- function(variable, work) {
  data <- table_of(work)
  values <- tryCatch(value_of(variable, work), eyetools_error = function(error) {
    for (inner in utils::head(calls_in(variable), -1)) {
      check_finite(inner, stats::complete.cases(inputs_of(inner, data)), work)
    }
    stop(error)
  })
  if (NROW(values) != nrow(data) || !is.atomic(values)) {
    refuse("`", as_code(variable), "` does not give one value for each row. Take it out of the formula.")
  }
  inputs <- inputs_of(variable, data)
  # log(-1) is NaN, which R would drop as if it were missing. check_finite() refuses it instead.
  rows <- by_row(is.na(values)) & !(not_finite(values) & stats::complete.cases(inputs))
  lacking <- names(Filter(anyNA, inputs))
  list(rows = rows, name = if (length(lacking)) paste(lacking, collapse = " or ") else as_code(variable))
}

inputs_of <- function(code, data) {
  inputs <- data[intersect(names_in(list(code)), names(data))]
  if (length(inputs)) inputs else data.frame(constant = logical(nrow(data)))
}

check_finite <- function(variable, used, work) {
  if (!any(not_finite(value_of(variable, work)) & used)) return()
  for (part in c(lapply(names_in(list(variable)), as.name), calls_in(variable))) {
    inputs <- inputs_of(part, table_of(work))
    bad <- not_finite(value_of(part, work)) & stats::complete.cases(inputs) & (used | !identical(part, variable))
    if (!any(bad)) next
    is_log <- function_name(part) %in% c("log", "log2", "log10") && is.name(part[[2]])
    remedy <- if (is_log) paste(as_code(part[[2]]), "> 0") else paste0("abs(", as_code(part), ") < Inf")
    refuse(
      as_code(part), " is not a finite number in ", count(sum(bad)), " (the first is row ",
      rownames(inputs)[which(bad)[1]], ", where ", listing(paste(names(inputs), "is", inputs[which(bad)[1], ])),
      "). Mend those values, or leave the rows out with --where \"", remedy, "\" (in R or Python, where = \"", remedy,
      "\")."
    )
  }
}
