# Smooths in a formula: reading them, checking them against the table, and writing the formula as mgcv takes it. The
# user writes random terms in lme4's way, and each becomes a smooth with bs = "re".

smooth_functions <- c("s", "te", "ti")
smooth_settings <- c("k", "bs", "m", "fx")
smooth_bases <- c("tp", "ts", "cr", "cs", "cc", "ps", "fs")

# mgcv keeps dense matrices with a row and a column for each random effect, so its time grows with their cube.
slow_random_effects <- 1000
most_random_effects <- 8000

is_smooth <- function(code) function_name(code) %in% smooth_functions

smooth_terms <- function(formula) Filter(is_smooth, summands(formula[[3]]))

has_smooths <- function(formula) length(smooth_terms(formula)) > 0

# The x and z of te(x, z, k = 4).
smoothed <- function(smooth) {
  given <- arguments(smooth)
  if (is.null(names(given))) given else unname(given[names(given) == ""])
}

# s(x, reader_id, bs = "fs") is a curve of x for each reader, which stands for a random slope that can bend.
is_random_smooth <- function(smooth) identical(smooth[["bs"]], "fs")

# The variables that a smooth is a function of, and any that it is multiplied `by`.
smooth_predictors <- function(smooth) {
  if (is_random_smooth(smooth)) smoothed(smooth)[1] else c(smoothed(smooth), smooth[["by"]])
}

smooth_groups <- function(formula) {
  lapply(Filter(is_random_smooth, smooth_terms(formula)), function(smooth) smoothed(smooth)[[2]])
}

# Reading ----

# The formula with its smooths checked. mgcv's own s(g, bs = "re") becomes (1 | g).
read_smooths <- function(formula, what) {
  all_smooths <- calls_to(smooth_functions, list(formula[[3]]))
  if (!length(all_smooths)) return(formula)
  if (length(all_smooths) > length(smooth_terms(formula))) {
    refuse(
      what, " has a smooth inside another term, and a smooth must stand by itself. For a curve in each condition, ",
      "write cond + s(x, by = cond); for each reader, s(x) + s(x, reader_id, bs = \"fs\"); and for two numbers, te(x, z)."
    )
  }
  read_term <- function(term) if (is_smooth(term)) read_smooth(term) else term
  formula[[3]] <- add_up(lapply(summands(formula[[3]]), read_term))
  formula
}

read_smooth <- function(smooth) {
  shown <- paste0("`", as_code(smooth), "`")
  variables <- smoothed(smooth)
  unknown <- setdiff(names(smooth), c("", "by", smooth_settings))
  if (length(unknown)) {
    refuse(shown, " has ", unknown[1], " =, but a smooth takes only by, ", listing(smooth_settings), ".")
  }
  if (!length(variables) || !all(lengths(lapply(variables, all.vars)) > 0)) {
    refuse(shown, " must name the columns to smooth, and give the rest by name, as in s(surprisal, k = 5).")
  }
  for (variable in c(variables, smooth[["by"]])) {
    if (function_name(variable) %in% formula_operators) {
      refuse("In ", shown, ", put the arithmetic inside I(): I(", as_code(variable), ").")
    }
    for (code in calls_to(pooling_functions, list(variable))) {
      refuse("In ", shown, ", mgcv could not repeat ", as_code(code), " for new rows. Make it a column: ", spell("compute"), ".")
    }
  }
  if (identical(smooth[["bs"]], "re")) {
    if (length(smooth) == 3) return(call("(", call("|", 1, variables[[1]])))
    refuse("Write ", shown, " in lme4's way: (0 + x | reader_id) for a slope, or (1 | a:b) for nested groups.")
  }
  check_smooth_settings(smooth, shown)
  smooth
}

check_smooth_settings <- function(smooth, shown) {
  settings <- arguments(smooth)[intersect(smooth_settings, names(smooth))]
  is_plain <- vapply(gather(settings, calls_in), function_name, "") %in% c("c", "-")
  if (!all(is_plain) || length(setdiff(names_in(settings), listed_constants))) {
    refuse("In ", shown, ", ", listing(smooth_settings), " take plain values, as in k = 5 and bs = \"cr\".")
  }
  values <- lapply(settings, eval, baseenv())
  for (basis in values[["bs"]]) {
    if (!basis %in% smooth_bases) refuse("In ", shown, ", bs must be one of ", listing(smooth_bases), ".")
  }
  is_for_groups <- function_name(smooth) == "s" && length(smoothed(smooth)) == 2 && is.name(smoothed(smooth)[[2]])
  if ("fs" %in% values[["bs"]] && !(is_for_groups && is_random_smooth(smooth) && is.null(smooth[["by"]]))) {
    refuse("Write ", shown, " with one number and then its group, as in s(surprisal, reader_id, bs = \"fs\").")
  }
  sizes <- values[["k"]] %||% 5
  if (!is.numeric(sizes) || !isTRUE(all(sizes <= limits$argument))) {
    refuse("In ", shown, ", k must be a number of at most ", limits$argument, ".")
  }
  if (function_name(smooth) != "s" && prod(rep_len(sizes, length(smoothed(smooth)))) > limits$fixed_columns) {
    refuse(shown, " would have over ", count(limits$fixed_columns, "column"), ", which is the limit. Lower its k.")
  }
}

# For the analyses that only lme4's models can serve.
refuse_smooths <- function(formula, what) {
  if (has_smooths(formula)) {
    refuse(what, " takes no smooths. For a curve, use a spline such as ns(x, 3).")
  }
}

# Checks against the table ----

check_smooths <- function(plan, work) {
  for (formula in formulas_of(plan)) {
    for (smooth in smooth_terms(formula)) check_smooth(smooth, formula, work)
    for (term in random_terms(formula)) check_independent_effects(term, work)
    check_pooled_predictors(fixed_variables(formula), plan$columns)
  }
  used_as_numbers <- names(Filter(is.numeric, table_of(work)[names_in(model_variables(plan))]))
  for (name in intersect(bare_names(all_groupings(plan)), used_as_numbers)) {
    refuse(name, " is both a number and a group, which mgcv cannot have. Group by a copy: ", spell("compute"), ".")
  }
}

check_smooth <- function(smooth, formula, work) {
  shown <- paste0("`", as_code(smooth), "`")
  numbers <- if (is_random_smooth(smooth)) smooth_predictors(smooth) else smoothed(smooth)
  for (variable in numbers) {
    values <- value_of(variable, work)
    if (!is.numeric(values) || NCOL(values) > 1) {
      refuse(
        shown, " needs a column of numbers, which ", as_code(variable), " is not. For a curve at each level of a ",
        "factor, write cond + s(x, by = cond)."
      )
    }
  }
  by <- smooth[["by"]]
  plain_terms <- labels(fixed_layout(formula, work$scope))
  if (!is.null(by) && !is.numeric(value_of(by, work))) {
    if (!is.name(by) || !is.factor(value_of(by, work))) {
      refuse("In ", shown, ", by must be a number or a factor. Make ", as_code(by), " one with ", spell("factor"), ".")
    }
    if (!as_code(by) %in% plain_terms) {
      refuse(
        "Each curve of ", shown, " has a mean of 0, so a difference between the levels would bend them. Add ",
        as_code(by), " to the formula."
      )
    }
  }
  # With `m` or `by`, or in ti(), the smooth may leave the line to another term.
  holds_line <- function_name(smooth) != "ti" && !any(c("m", "by") %in% names(smooth)) && !is_random_smooth(smooth)
  twice <- intersect(vapply(numbers, as_code, ""), plain_terms)
  if (holds_line && length(twice)) {
    refuse(
      shown, " holds the straight line of ", twice[1], " already. Take ", twice[1], " out of the formula. To test the ",
      "curve against the line, use ", spell("curve", names_in(numbers)[1]), "."
    )
  }
}

# mgcv's random effects are independent of each other, so a term that asks for more is refused and not changed.
check_independent_effects <- function(term, work) {
  bar <- bar_of(term)
  group <- as_code(bar[[3]])
  for (variable in variables_in(bar[[2]])) {
    if (!is.numeric(value_of(variable, work))) {
      refuse(
        "With smooths, a factor cannot be a random slope. To let the effect of ", as_code(variable), " vary, write ",
        "(1 | ", group, ") + (1 | ", group, ":", as_code(variable), ") in place of ", as_code(term), "."
      )
    }
    if (!is.name(variable)) {
      refuse("With smooths, a random slope must be a column. Make one of ", as_code(variable), ": ", spell("compute"), ".")
    }
  }
  is_independent <- identical(term, call("diag", bar)) || identical(term, call("(", call("||", bar[[2]], bar[[3]])))
  if (!is_independent && (function_name(term) != "(" || length(effects_in(bar)) > 1)) {
    refuse(
      "mgcv fits the smooths, and it cannot correlate random effects as ", as_code(term), " asks. Write (",
      as_code(bar[[2]]), " || ", group, "), or keep lme4 with a spline such as ns(x, 3)."
    )
  }
}

# Random terms for mgcv ----

# The effects of a bar: "(Intercept)", and each slope.
effects_in <- function(bar) {
  layout <- stats::terms(eval(call("~", bar[[2]])))
  c(if (attr(layout, "intercept") == 1) "(Intercept)", labels(layout))
}

# A list for each random effect of a formula, with its `effect` and `grouping`, and the `smooth` that stands for it.
random_effects_in <- function(formula) {
  found <- list()
  for (bar in bars_in(formula)) {
    for (grouping in groupings_in(bar[[3]])) {
      for (effect in effects_in(bar)) {
        slopes <- if (effect == "(Intercept)") list() else variables_in(str2lang(effect))
        smooth <- as.call(c(quote(s), slopes, as.name(group_column(grouping)), bs = "re"))
        found[[as_code(smooth)]] <- list(effect = effect, grouping = grouping, smooth = smooth)
      }
    }
  }
  unname(found)
}

# The column that holds a grouping as one factor. No column of the user's begins with a point: see is_plain_name().
group_column <- function(grouping) {
  if (is.name(grouping)) as.character(grouping) else paste0(".", paste(all.vars(grouping), collapse = "."))
}

groupings_of <- function(formula) unique(c(lapply(random_effects_in(formula), `[[`, "grouping"), smooth_groups(formula)))

all_groupings <- function(plan) unique(gather(formulas_of(plan), groupings_of))

# The code of a grouping's factor.
group_factor <- function(grouping) {
  if (is.name(grouping)) return(call("factor", grouping))
  call("factor", as.call(c(quote(paste), variables_in(grouping), sep = ":")))
}

# Gives the table those factors, and sets `work$n_random_effects` to the most that a formula has.
make_group_columns <- function(plan, work) {
  for (grouping in all_groupings(plan)) {
    name <- group_column(grouping)
    if (!is.factor(table_of(work)[[name]])) {
      set_column(work, name, call("with", quote(model_data), group_factor(grouping)))
    }
  }
  rows <- used_rows(work)
  work$n_random_effects <- max(vapply(formulas_of(plan), count_random_effects, 0, rows))
  if (work$n_random_effects > most_random_effects) {
    refuse(
      "The model has ", count(work$n_random_effects, "random effect"), ", and with smooths the limit is ",
      count(most_random_effects, "random effect"), ". Fit the words' means over readers, or use a spline such as ",
      "ns(x, 3), which lme4 fits."
    )
  }
  if (work$n_random_effects > slow_random_effects) {
    # This is a message, since a note would be shown only after the fit.
    message(
      "Note: With ", count(work$n_random_effects, "random effect"), ", each fit of mgcv's may take minutes. The words' ",
      "means over readers are far quicker, and so is a spline such as ns(x, 3)."
    )
  }
}

count_random_effects <- function(formula, rows) {
  n_levels <- function(grouping) n_distinct(rows[[group_column(grouping)]])
  of_bars <- vapply(random_effects_in(formula), function(effect) n_levels(effect$grouping), 0)
  of_curves <- vapply(Filter(is_random_smooth, smooth_terms(formula)), function(smooth) {
    n_levels(smoothed(smooth)[[2]]) * eval(smooth[["k"]] %||% 10, baseenv())[1]
  }, 0)
  sum(of_bars, of_curves)
}

mgcv_formula <- function(formula) with_random_terms(formula, lapply(random_effects_in(formula), `[[`, "smooth"))

# New rows with what mgcv's model needs of them: its stand-in names, and the factors of its groupings.
rows_for_mgcv <- function(model, rows) {
  stand_ins <- attr(model, "eyetools")$stand_ins
  names(rows) <- rename(names(rows), stand_ins)
  for (grouping in groupings_of(model$lme4_formula)) {
    if (all(all.vars(grouping) %in% names(rows))) {
      rows[[group_column(grouping)]] <- eval(group_factor(grouping), rows, environment(model$formula))
    }
  }
  rows
}
