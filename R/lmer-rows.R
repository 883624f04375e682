# Choosing the rows to fit. Each change to the table is a piece of R code that is both run here and written to the
# standalone script, so the two cannot drift apart.

prepare <- function(plan, data) {
  if (!nrow(data)) refuse(plan$label, " has no rows.")
  work <- new_work(data)
  check_text(plan, data)
  check_arguments(c(plan$roles$variables, plan$where), work)
  work$codes <- blank_codes(plan, work)
  check_conditions_on_times(plan, work)
  chosen <- choose_rows(plan$where, names_in(list(plan$roles$outcome)), work)
  check_codes_for_missing(plan, work)
  check_missing_with_outcome(plan, work)
  tell_ids_apart(plan, work)
  make_factors(plan, work)
  dropped <- drop_incomplete(plan, work)
  losses <- rbind(chosen$losses, loss("missing", sub("^missing ", "", dropped$reason), dropped$n))
  excluded <- chosen$excluded
  n <- if (!is.null(plan$trim_sd)) trim_rows(plan, work)
  if (!is.null(n)) {
    losses <- rbind(losses, loss("trim", NA_character_, n, plan$trim_sd, plan$trim_by))
    reason <- paste(
      as_code(plan$roles$outcome), "is over", plan$trim_sd, "SD from the mean of its", listing(plan$trim_by)
    )
    excluded <- rbind(excluded, tally(reason, n))
  }
  code_factors(plan, work)
  work$scaling <- scale_columns(plan, work)
  work$counts <- list(
    n_obs = sum(table_of(work)$.used), n_dropped = sum(dropped$n), dropped = dropped, n_excluded = sum(excluded$n),
    excluded = excluded, n_rows = nrow(data), losses = with_totals(losses, nrow(data)), codes = work$codes
  )
  work
}

new_work <- function(data) list2env(list(scope = new_scope(data), steps = list()))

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

value_of <- function(code, work, data = table_of(work)) {
  tryCatch(suppressWarnings(eval(code, data, work$scope)), error = function(error) {
    refuse(
      "`", as_code(code), "` cannot be worked out: ", conditionMessage(error), ". Check its columns and arguments."
    )
  })
}

tally <- function(reason = character(), n = integer()) data.frame(reason = reason, n = n)

# Rows lost by `kind`: to a selection, to a missing value, or to trimming by a rule or at `sd` SDs within `by`.
loss <- function(kind, rule = character(), n = integer(), sd = NA_real_, by = character()) {
  data.frame(kind = rep(kind, length(n)), rule, n, sd = rep(sd, length(n)), by = I(rep(list(by), length(n))))
}

with_totals <- function(losses, n_rows) data.frame(losses, of = n_rows - cumsum(losses$n) + losses$n)

# Applies each condition in turn. `rows` are the numbers of the rows that are left. A test of a column that is
# `spared` keeps the rows that have no value in it.
choose_rows <- function(conditions, outcomes, work, spared = character()) {
  whole <- table_of(work)
  as_test <- function(code) sparing(with_numbers(code, whole), spared)
  rows <- seq_len(nrow(whole))
  excluded <- tally()
  parts <- list()
  for (condition in conditions) {
    check_labels(condition, whole)
    test <- Reduce(function(a, b) call("&", a, b), lapply(conjuncts(condition), as_test))
    keep <- verdicts_of(test, as_code(condition), work)
    for (code in conjuncts(condition)) {
      # A mean is that of the rows left so far. Any other test can be put to every row.
      own <- if (length(calls_to(pooling_functions, list(code)))) rows else seq_len(nrow(whole))
      verdicts <- as.logical(value_of(as_test(code), work, inputs_of(code, whole)[own, , drop = FALSE]))
      parts <- c(parts, list(list(code = code, verdicts = replace(rep(TRUE, nrow(whole)), own, verdicts))))
    }
    reasons <- paste(as_code(condition), c("is false", "is unknown, for a missing value"))
    excluded <- rbind(excluded, tally(reasons, c(sum(keep %in% FALSE), sum(is.na(keep))))[c(TRUE, anyNA(keep)), ])
    keep_rows(work, test)
    rows <- rows[which(keep)]
  }
  list(rows = rows, excluded = excluded, losses = losses_of(parts, outcomes, whole))
}

conjuncts <- function(code) {
  if (!function_name(code) %in% c("&", "(")) return(list(code))
  unlist(lapply(arguments(code), conjuncts), use.names = FALSE)
}

# A skipped word has no time to test, and must stay, or `gaze < 800` would make every skip rate 0.
sparing <- function(code, spared) {
  tested <- intersect(names_in(list(code)), spared)
  asks_for_a_value <- function_name(code) %in% c(">", "!=") && identical(code[[3]], 0)
  if (!length(tested) || asks_for_a_value || length(calls_to("is.na", list(code)))) return(code)
  Reduce(function(test, name) call("|", test, call("is.na", as.name(name))), tested, call("(", code))
}

# Ids are read as labels, but `item <= 8` and `item == 8` mean the numbers that those spell.
with_numbers <- function(code, data) {
  if (!is.call(code)) return(code)
  parts <- lapply(arguments(code), with_numbers, data)
  is_equality <- function_name(code) %in% c("==", "!=", "%in%")
  has_text <- any(rapply(lapply(calls_in(code), arguments), is.character, "character"))
  computes <- function_name(code) %in% c(setdiff(arithmetic, c("as.numeric", "as.integer")), "%%", "%/%")
  for (k in which((computes || is_equality && !has_text) & vapply(parts, is.name, TRUE))) {
    values <- data[[as.character(parts[[k]])]]
    if (!is_text(values) || is.ordered(values)) next
    spelt <- as_numbers(as.character(unique(values[!is.na(values)])))
    # Readers 01 and 1 are two readers.
    if (anyNA(spelt) || is_equality && anyDuplicated(spelt)) next
    parts[[k]] <- bquote(as.numeric(as.character(.(parts[[k]]))))
  }
  as.call(c(code[[1]], parts))
}

verdicts_of <- function(test, text, work) {
  keep <- value_of(test, work)
  if (!is.logical(keep) || length(keep) != nrow(table_of(work))) {
    refuse("The condition `", text, "` must be true or false for each row, like this: gaze >= 80")
  }
  if (!any(keep, na.rm = TRUE)) refuse("No row meets the condition `", text, "`. Loosen it.")
  c(keep)
}

# A test of an outcome trims, and any other selects. In whatever order they were given, a paper counts the selection
# first, then the missing values, and then what was trimmed of the rest.
losses_of <- function(parts, outcomes, whole) {
  left <- rep(TRUE, nrow(whole))
  lose <- function(kind, rule, lost) {
    n <- sum(left & lost)
    left <<- left & !lost
    if (n || kind != "missing") loss(kind, rule, n)
  }
  trims <- vapply(parts, function(part) any(names_in(list(part$code)) %in% outcomes), TRUE)
  failing <- function(part, kind) lose(kind, as_code(part$code), part$verdicts %in% FALSE)
  lacking <- function(part) {
    inputs <- inputs_of(part$code, whole)
    absent <- is.na(part$verdicts) | !part$verdicts & !stats::complete.cases(inputs)
    lose("missing", paste(lacking_in(inputs, part$code), collapse = " or "), absent)
  }
  selected <- lapply(parts[!trims], failing, "selection")
  missing <- lapply(parts, lacking)
  do.call(rbind, c(list(loss("selection")), selected, missing, lapply(parts[trims], failing, "trim")))
}

lacking_in <- function(inputs, code) if (anyNA(inputs)) names(Filter(anyNA, inputs)) else as_code(code)

# Whether each value lies more than `sds` standard deviations from the mean of its cell. `by` is a list of columns.
outlying <- function(values, by, sds) {
  cells <- do.call(paste, lapply(unname(by), function(column) match(column, column)))
  z <- stats::ave(as.numeric(values), cells, FUN = function(own) (own - mean(own, na.rm = TRUE)) / stats::sd(own, TRUE))
  !is.na(z) & abs(z) > sds
}

# Once, on the scale of the formula's outcome. Returns how many rows went, or NULL if none could.
trim_rows <- function(plan, work) {
  outcome <- plan$roles$outcome
  values <- value_of(outcome, work)
  if (plan$family == "binomial" || !is.numeric(values) || NCOL(values) > 1) {
    refuse(spell("trim_sd"), " is for an outcome such as a reading time, which ", as_code(outcome), " is not.")
  }
  cells <- used_rows(work)[plan$trim_by]
  for (name in names(Filter(anyNA, cells))) refuse(name, " is missing in some rows, which then cannot be trimmed.")
  size <- max(table(group_codes(cells)))
  if ((size - 1) / sqrt(size) <= plan$trim_sd) {
    note(
      "No ", listing(plan$trim_by), " has more than ", count(size), ", too few for any to lie ", plan$trim_sd,
      " SD out. Nothing is trimmed."
    )
    return(NULL)
  }
  run_step(work, call("<-", quote(outlying), call("function", formals(outlying), body(outlying))))
  by <- as.call(c(quote(list), lapply(plan$trim_by, as.name)))
  keep_rows(work, bquote(!outlying(ifelse(.used, .(outcome), NA), .(by), .(plan$trim_sd))))
  nrow(cells) - sum(table_of(work)$.used)
}

# cond != "filer" excludes nothing, and looks as if it had worked.
check_labels <- function(condition, data) {
  for (test in calls_to(c("==", "!=", "%in%"), list(condition))) {
    name <- intersect(bare_names(arguments(test)), names(data))
    if (length(name) != 1) next
    if (!is_text(data[[name]]) && !fold_name(name) %in% c(reader_names, item_names)) next
    parts <- unlist(lapply(arguments(test), function(x) if (function_name(x) == "c") arguments(x) else list(x)))
    known <- union(levels(data[[name]]), stats::na.omit(as.character(data[[name]])))
    # A variable of the user's that holds a run of numbers need not list only those that there are.
    for (part in Filter(function(part) is.character(part) || is.numeric(part) && length(part) == 1, as.list(parts))) {
      for (label in part[!part %in% c(if (is.numeric(part)) as_numbers(known) else known, NA)]) {
        refuse(
          "No row has ", name, " equal to '", label, "'. ", nearest(as.character(label), known),
          " Correct it, or take it out of the condition."
        )
      }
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
    ", before those with missing values were dropped. ", spell("scale"), " uses the fitted rows only."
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
  list(rows = rows, name = paste(lacking_in(inputs, variable), collapse = " or "))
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
      "). Mend those values, or leave the rows out with ", spell("where", remedy), "."
    )
  }
}
