# Preparing the rows to fit. Each change to the table is a piece of R code, a step, that is both run here and written
# to the standalone script, so the two cannot drift apart.

# Makes the table of `work` ready to fit, once it has its computed columns. `work$counts` then says which rows were left
# out and why.
prepare <- function(plan, work) {
  data <- table_of(work)
  check_text(plan, data)
  check_arguments(c(plan$roles$variables, plan$where), work)
  work$codes <- without_repeats(rbind(work$codes, blank_codes(plan, work)))
  work$given_levels <- lapply(data[hypothesis_factors(plan$hypotheses)], sorted_levels)
  check_conditions_on_times(plan, work)
  chosen <- choose_rows(plan$where, names_in(list(plan$roles$outcome)), work)
  check_codes_for_missing(plan, work)
  check_missing_with_outcome(plan, work)
  tell_ids_apart(plan, work)
  make_factors(plan, work)
  lacking <- drop_incomplete(plan, work)
  dropped <- tally(sprintf("missing %s", lacking$reason), lacking$n)

  losses <- rbind(chosen$losses, loss("missing", lacking$reason, lacking$n))
  excluded <- chosen$excluded
  n_trimmed <- trim_rows(plan, work)
  if (!is.null(n_trimmed)) {
    losses <- rbind(losses, loss("trim", NA_character_, n_trimmed, plan$trim_sd, plan$trim_by))
    outcome <- as_code(plan$roles$outcome)
    reason <- paste(outcome, "is over", plan$trim_sd, "SD from the mean of its", listing(plan$trim_by))
    excluded <- rbind(excluded, tally(reason, n_trimmed))
  }

  code_factors(plan, work)
  work$scaling <- scale_columns(plan, work)
  work$counts <- list(
    n_obs = sum(table_of(work)$.used),
    n_dropped = sum(dropped$n),
    dropped = dropped,
    n_excluded = sum(excluded$n),
    excluded = excluded,
    n_rows = nrow(data),
    losses = with_totals(losses, nrow(data)),
    codes = work$codes
  )
}

# The table and its steps ----

# An environment with the `scope` that holds the table, and the `steps` that have been run on it.
new_work <- function(data) list2env(list(scope = new_scope(data), steps = list()))

# The formula's environment. It travels with the model, so that update() and emmeans find the data later.
new_scope <- function(data) {
  functions <- list2env(list(ns = splines::ns, bs = splines::bs), parent = asNamespace("stats"))
  # lme4 is slow to load, and a model with smooths does not need it.
  delayedAssign("dummy", lme4::dummy, baseenv(), functions)
  list2env(list(model_data = data), parent = functions)
}

table_of <- function(work) work$scope$model_data

# The rows to be fitted, which the column .used marks.
used_rows <- function(work) {
  data <- table_of(work)
  if (all(data$.used)) data else data[data$.used, , drop = FALSE]
}

run_step <- function(work, step) {
  suppressWarnings(eval(step, work$scope))
  work$steps <- c(work$steps, step)
}

# The code model_data$name.
column_code <- function(name) call("$", quote(model_data), as.name(name))

set_column <- function(work, name, value) run_step(work, call("<-", column_code(name), value))

keep_rows <- function(work, condition) run_step(work, bquote(model_data <- subset(model_data, .(condition))))

# What some code gives on the table.
value_of <- function(code, work, data = table_of(work)) {
  tryCatch(suppressWarnings(eval(code, data, work$scope)), error = function(error) {
    refuse(
      "`", as_code(code), "` cannot be worked out: ", conditionMessage(error), ". Check its columns and arguments."
    )
  })
}

# The columns that some code uses, as a data frame. It always has a column, which complete.cases() needs.
inputs_of <- function(code, data) {
  inputs <- data[intersect(names_in(list(code)), names(data))]
  if (length(inputs)) inputs else data.frame(constant = logical(nrow(data)))
}

# Counting what is left out ----

# A data frame of how many rows were left out for each reason.
tally <- function(reason = character(), n = integer()) data.frame(reason = reason, n = n)

# Rows of the table of losses. `kind` is "selection", "missing" or "trim". Trimming is by a `rule`, or else at `sd`
# standard deviations within the columns `by`.
loss <- function(kind, rule = character(), n = integer(), sd = NA_real_, by = character()) {
  data.frame(kind = rep(kind, length(n)), rule, n, sd = rep(sd, length(n)), by = I(rep(list(by), length(n))))
}

# The losses with a column `of`: how many rows there were before each.
with_totals <- function(losses, n_rows) data.frame(losses, of = n_rows - cumsum(losses$n) + losses$n)

# Trimming ----

# Whether each value lies more than `sds` standard deviations from the mean of its cell. `by` is a list of columns.
# A value that lies just at the limit stays, however its z score was rounded.
# An experiment applies the same rule in Python: see `Trimming`.
# This function is copied into the standalone script, so it can call no other of this package.
outlying <- function(values, by, sds) {
  cells <- do.call(paste, lapply(unname(by), function(column) match(column, column)))
  z <- stats::ave(as.numeric(values), cells, FUN = function(own) (own - mean(own, na.rm = TRUE)) / stats::sd(own, TRUE))
  !is.na(z) & abs(z) > sds + 10^-9
}

# Trims once, on the scale of the formula's outcome. Returns how many rows went, or NULL if there was no trimming.
trim_rows <- function(plan, work) {
  if (is.null(plan$trim_sd)) return(NULL)
  outcome <- plan$roles$outcome
  values <- value_of(outcome, work)
  if (plan$family == "binomial" || !is.numeric(values) || NCOL(values) > 1) {
    refuse(spell("trim_sd"), " is for an outcome such as a reading time, which ", as_code(outcome), " is not.")
  }
  cells <- used_rows(work)[plan$trim_by]
  incomplete <- names(Filter(anyNA, cells))
  if (length(incomplete)) {
    refuse(incomplete[1], " is missing in some rows, which then cannot be trimmed.")
  }
  # Of n values, none can lie further than (n - 1) / sqrt(n) standard deviations from their mean.
  largest_cell <- max(table(group_codes(cells)))
  if ((largest_cell - 1) / sqrt(largest_cell) <= plan$trim_sd) {
    note(
      "No ", listing(plan$trim_by), " has more than ", count(largest_cell), ", too few for any to lie ", plan$trim_sd,
      " SD out. Nothing is trimmed."
    )
    return(NULL)
  }
  run_step(work, definition_of("outlying"))
  by <- as.call(c(quote(list), lapply(plan$trim_by, as.name)))
  keep_rows(work, bquote(!outlying(ifelse(.used, .(outcome), NA), .(by), .(plan$trim_sd))))
  nrow(cells) - sum(table_of(work)$.used)
}

# Rows without a value ----

# Sets the column .used, and returns a tally() of the other rows, each under the name of the first column it lacks.
drop_incomplete <- function(plan, work) {
  variables <- plan$roles$variables
  dropped <- tally()
  # poly() cannot be worked out at all while a value is missing.
  for (name in names_in(calls_to("poly", variables))) {
    n_missing <- sum(is.na(table_of(work)[[name]]))
    if (n_missing > 0) {
      dropped <- rbind(dropped, tally(name, n_missing))
      keep_rows(work, bquote(!is.na(.(as.name(name)))))
    }
  }

  used <- rep(TRUE, nrow(table_of(work)))
  for (variable in variables) {
    is_lost <- used & rows_without_value(variable, work)
    if (any(is_lost)) {
      reason <- what_is_missing(inputs_of(variable, table_of(work)), variable)
      dropped <- rbind(dropped, tally(reason, sum(is_lost)))
      used <- used & !is_lost
    }
  }
  if (!any(used)) {
    reasons <- listing(paste("missing", dropped$reason, "in", vapply(dropped$n, count, "")))
    refuse("No row has every variable of the model (", reasons, "). Take the empty column out of the formula.")
  }
  for (variable in variables) check_finite(variable, used, work)

  is_complete <- as.call(c(quote(complete.cases), variables))
  set_column(work, ".used", call("with", quote(model_data), is_complete))
  if (!all(used)) {
    remove_unused_rows(variables, work)
  }
  dropped
}

# R works out scale() and the like before it drops rows. To agree with lme4 run by hand, the rows then have to stay.
remove_unused_rows <- function(variables, work) {
  pooled <- calls_to(pooling_functions, variables)
  if (length(pooled)) {
    note(
      listing(unique(vapply(pooled, as_code, ""))), ": as always in R, worked out over all ",
      count(nrow(table_of(work))), ", before those with missing values were dropped. ", spell("scale"),
      " uses the fitted rows only."
    )
  } else {
    keep_rows(work, quote(.used))
  }
}

# Such as "gaze or length": the `inputs` that have missing values, or the code itself if none has.
what_is_missing <- function(inputs, code) {
  if (anyNA(inputs)) paste(names(Filter(anyNA, inputs)), collapse = " or ") else as_code(code)
}

# A variable such as poly(x, 2) is a matrix, with several flags for a row.
any_in_row <- function(flags) if (is.matrix(flags)) rowSums(flags) > 0 else flags

not_finite <- function(values) if (is.numeric(values)) any_in_row(is.nan(values) | is.infinite(values)) else FALSE

# Whether each row lacks a variable of the formula.
rows_without_value <- function(variable, work) {
  data <- table_of(work)
  values <- tryCatch(value_of(variable, work), eyetools_error = function(error) {
    # The cause may be an infinite value further in, as in poly(log(x), 2), and that has a better message.
    for (inner in utils::head(calls_in(variable), -1)) {
      check_finite(inner, stats::complete.cases(inputs_of(inner, data)), work)
    }
    stop(error)
  })
  if (NROW(values) != nrow(data) || !is.atomic(values)) {
    refuse("`", as_code(variable), "` does not give one value for each row. Take it out of the formula.")
  }
  # log(-1) is NaN, which R would drop as if it were missing. check_finite() refuses it instead.
  is_undefined <- not_finite(values) & stats::complete.cases(inputs_of(variable, data))
  any_in_row(is.na(values)) & !is_undefined
}

# Refuses a variable that is infinite or NaN in a row that is `used`, and names the innermost part that makes it so.
check_finite <- function(variable, used, work) {
  if (!any(not_finite(value_of(variable, work)) & used)) return()
  parts <- c(lapply(names_in(list(variable)), as.name), calls_in(variable))
  for (part in parts) {
    inputs <- inputs_of(part, table_of(work))
    is_bad <- not_finite(value_of(part, work)) & stats::complete.cases(inputs)
    # An inner part counts in every row, since scale() and the like spread one bad value over all.
    if (identical(part, variable)) {
      is_bad <- is_bad & used
    }
    if (!any(is_bad)) next
    is_log <- function_name(part) %in% c("log", "log2", "log10") && is.name(part[[2]])
    remedy <- if (is_log) paste(as_code(part[[2]]), "> 0") else paste0("abs(", as_code(part), ") < Inf")
    first <- which(is_bad)[1]
    refuse(
      as_code(part), " is not a finite number in ", count(sum(is_bad)), " (the first is row ", rownames(inputs)[first],
      ", where ", listing(paste(names(inputs), "is", inputs[first, ])), "). Mend those values, or leave the rows out ",
      "with ", spell("where", remedy), "."
    )
  }
}
