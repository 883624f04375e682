# Smooths in a formula: their parts, and reading them.

smooth_functions <- c("s", "te", "ti")
smooth_settings <- c("k", "bs", "m", "fx")
smooth_bases <- c("tp", "ts", "cr", "cs", "cc", "ps", "fs")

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
      "write cond + s(x, by = cond); for each reader, s(x) + s(x, reader_id, bs = \"fs\"); and for two ",
      "numbers, te(x, z)."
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
      refuse(
        "In ", shown, ", mgcv could not repeat ", as_code(code), " for new rows. Make it a column, with ",
        spell("compute"), "."
      )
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
