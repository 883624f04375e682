# Numbers that are not values: codes such as -999 for a missing one, and zeros for a skip. The rules are missing.py's.

# The option `missing` as a data frame of `column` and `value`. It may be given as -999, c(rt = -999) or "rt=-999".
# An empty `column` means any.
read_codes <- function(given) {
  texts <- as_pairs(given)
  values <- as_numbers(sub(".*=", "", texts))
  if (anyNA(values)) {
    refuse(spell("missing"), " takes a number such as -999, not ", texts[is.na(values)][1], ".")
  }
  data.frame(column = trimws(sub("=?[^=]*$", "", texts)), value = values)
}

# Texts such as "NAME=VALUE" from a named vector or list. A value without a name stands by itself.
as_pairs <- function(given, collapse = NULL) {
  given <- as.list(given)
  pairs <- character()
  for (k in seq_along(given)) {
    text <- paste(unlist(given[[k]]), collapse = collapse)
    name <- names(given)[k]
    if (!is.null(name) && nzchar(name)) {
      text <- paste0(name, "=", text)
    }
    pairs <- c(pairs, text)
  }
  pairs
}

# The option `limits` as a list of conditions. A limit makes a value missing, and a model leaves out a row with a
# missing value, so for the model's own `variables` the two come to the same.
read_limits <- function(given, variables) {
  unlist(lapply(as_pairs(given, ":"), read_limit, variables), use.names = FALSE)
}

# The conditions gaze >= 80 and gaze <= 1200 for "gaze=80:1200".
read_limit <- function(text, variables) {
  parts <- trimws(regmatches(text, regexec("^(.+)=([^=:]*):([^=:]*)$", text))[[1]])
  name <- parts[2]
  is_open <- parts[3:4] %in% c("", "NA", "inf", "-inf", "Inf", "-Inf")
  ends <- as_numbers(parts[3:4])
  if (!length(parts) || anyNA(ends[!is_open])) {
    refuse(spell("limits"), " takes a measure and its limits, as in gaze=80:1200, not ", text, ".")
  }
  if (!fold_name(name) %in% fold_name(variables)) {
    refuse(spell("limits"), " names ", name, ", which the formula does not use. Use ", spell("where"), ".")
  }
  conditions <- list(call(">=", as.name(name), ends[1]), call("<=", as.name(name), ends[2]))
  conditions[!is_open]
}

# Whether each value is -99, 999, -999, 9999 or the like.
is_nines <- function(values) grepl("^(-99+|999+)$", sprintf("%.15g", values))

# Whether the values look like times in ms. A few below 0 may be codes, but many mean residuals or differences.
in_ms <- function(values) {
  values <- values[!is.na(values)]
  is_long_enough <- isTRUE(stats::median(values[values > 0]) >= shortest_typical_ms)
  negative <- values[values < 0]
  has_few_negative <- n_distinct(negative) <= 2 || length(negative) < 0.05 * length(values)
  is_long_enough && has_few_negative
}

# Whether the column is a time such as gaze, which cannot be 0 for a word that was fixated.
zero_is_skip <- function(values, name) {
  name <- fold_name(name)
  if (name %in% times_never_zero) {
    return(in_ms(values) || !any(values < 0, na.rm = TRUE))
  }
  spellings <- c(name, sub(time_ending, "", name))
  any(spellings %in% c(times_never_zero, aliases_never_zero)) && in_ms(values)
}

# Whether a code that was given for any column applies to this one. It must spare the 0 of a yes-or-no measure or a
# count, and the -1 of a contrast.
can_be_code <- function(code, values, name, is_outcome) {
  others <- setdiff(values, c(code, NA))
  if (code == 0) {
    has_real_zero <- fold_name(name) %in% measures_with_real_zero || all(others == 1)
    return(is_outcome && !has_real_zero)
  }
  if (is_outcome || is_nines(code)) return(TRUE)
  length(others) > 2 && (code < min(others) - 1 || code > max(others) + 1)
}

# The names of the model's columns of numbers, the outcome's included.
numeric_variables <- function(plan, work) {
  data <- table_of(work)
  names <- intersect(names_in(model_variables(plan)), plan$columns)
  Filter(function(name) is.numeric(data[[name]]) && !is.matrix(data[[name]]), names)
}

# Makes the codes and the zeros for skips missing. Returns a row for each: its `column`, `value` and count `n`.
blank_codes <- function(plan, work) {
  names <- numeric_variables(plan, work)
  # A code may also be named for a column that is computed, or computed from.
  computing <- union(computed_inputs(plan$compute), computed_names(plan$compute))
  has_code <- computing[fold_name(plan$sources[computing]) %in% fold_name(plan$missing$column)]
  names <- union(names, Filter(function(name) is.numeric(table_of(work)[[name]]), has_code))
  only_inputs <- setdiff(computed_inputs(plan$compute), names_in(c(plan$roles$variables, plan$where)))
  for (name in setdiff(plan$missing$column, "")) {
    if (!fold_name(name) %in% fold_name(plan$sources[c(names, only_inputs)])) {
      refuse(spell("missing"), " names ", name, ", which is no column of numbers in the formula.")
    }
  }
  blanked <- data.frame(column = character(), value = numeric(), n = integer())
  for (name in names) {
    values <- table_of(work)[[name]]
    codes <- codes_in_column(name, values, plan)
    if (!length(codes)) next
    column <- column_code(name)
    set_column(work, name, bquote(replace(.(column), .(column) %in% .(codes), NA)))
    blanked <- rbind(blanked, data.frame(column = name, value = codes, n = occurrences(codes, values)))
  }
  blanked
}

# How often each of the `codes` is among the `values`.
occurrences <- function(codes, values) vapply(codes, function(code) sum(values %in% code), 0L)

# Those of a column's values that stand for a missing one.
codes_in_column <- function(name, values, plan) {
  source <- plan$sources[[name]]
  is_outcome <- name %in% names_in(list(plan$roles$outcome))
  for_this_column <- plan$missing$value[fold_name(plan$missing$column) == fold_name(source)]
  for_any_column <- plan$missing$value[plan$missing$column == ""]
  codes <- c(for_this_column, Filter(function(code) can_be_code(code, values, source, is_outcome), for_any_column))
  # A formula such as I(gaze == 0) ~ cond reads the zeros itself.
  compared <- names_in(calls_to(c("==", "!=", ">", "<", "<=", ">="), plan$roles$variables))
  if (!name %in% compared && zero_is_skip(values, source)) {
    codes <- c(0, codes)
  }
  intersect(codes, values)
}

# Numbers that can hardly be values: -1 or the like among times, and -999 or 9999 far from the rest.
suspected_codes <- function(values) {
  distinct <- sort(unique(values))
  n <- length(distinct)
  if (n < 2) return(numeric())

  negative <- numeric()
  if (in_ms(values) && sum(distinct < 0) <= 2) {
    negative <- distinct[which(distinct < 0 & distinct %% 1 == 0)]
    negative <- negative[occurrences(negative, values) > 1 | negative == -1 | is_nines(negative)]
  }
  # A number that recurs need not be so far from its neighbour.
  ends <- distinct[c(1, n)]
  neighbours <- distinct[c(2, n - 1)]
  least_ratio <- ifelse(occurrences(ends, values) > 2, 1.25, 3)
  is_far <- abs(ends) > least_ratio * abs(neighbours)
  union(negative, ends[is_nines(ends) & is_far])
}

# The suspected codes among small numbers, such as ratings or seconds: -9, -1 and 99.
short_codes <- function(values, name) {
  distinct <- sort(unique(values))
  n <- length(distinct)
  if (n < 5 || fold_name(name) %in% position_measures) return(numeric())
  codes <- numeric()
  if (distinct[1] == -9 && distinct[2] >= 0) {
    codes <- -9
  }
  lowest_is_rare <- mean(values == distinct[1], na.rm = TRUE) < 0.1
  if (distinct[1] == -1 && distinct[2] > 0 && lowest_is_rare) {
    codes <- -1
  }
  if (distinct[n] == 99 && distinct[n - 1] < 20) {
    codes <- c(codes, 99)
  }
  codes
}

# Refuses what looks like a code that the user did not declare, and cautions against an outcome's zeros.
check_codes_for_missing <- function(plan, work) {
  data <- table_of(work)
  for (name in numeric_variables(plan, work)) {
    values <- data[[name]]
    codes <- union(suspected_codes(values), short_codes(values, plan$sources[[name]]))
    if (length(codes)) {
      refuse_code(name, codes, rownames(data)[values %in% codes])
    }
    is_outcome <- identical(as.name(name), plan$roles$outcome)
    if (is_outcome && in_ms(values) && min(values, na.rm = TRUE) == 0) {
      caution(
        name, " is 0 in ", count(sum(values %in% 0)), ", which were fitted as real values. If they are skips, say ",
        spell("missing", 0), "."
      )
    }
  }
}

refuse_code <- function(name, codes, rows) {
  refuse(
    name, " is ", paste(codes, collapse = " or "), " in ", count(length(rows)), ", the first being row ", rows[1],
    ". That is no possible value, and it would decide the result. If it stands for a missing one, say ",
    spell("missing", codes[1]), "."
  )
}

# Whether rows with one outcome are `lacking` a value over five times as often as the others, and not by chance.
missing_with_outcome <- function(lacking, outcome) {
  has_outcome <- !is.na(outcome)
  lacking <- lacking[has_outcome]
  outcome <- match(outcome, outcome)[has_outcome]
  if (sum(lacking) < 10) return(FALSE)
  most_lacking <- order(-tabulate(outcome[lacking], max(outcome)))
  for (value in utils::head(most_lacking, 2)) {
    has_value <- outcome == value
    p_value <- stats::pbinom(sum(lacking & has_value) - 1, sum(lacking), mean(has_value), lower.tail = FALSE)
    if (p_value < 1e-4 && mean(lacking[has_value]) > 0.1 + 5 * mean(lacking[!has_value])) return(TRUE)
  }
  FALSE
}

# A skipped word has no first fixation, and so no predictor that is measured on one. A model of skipping with such a
# predictor would be fitted to the exceptions alone.
check_missing_with_outcome <- function(plan, work) {
  data <- table_of(work)
  outcome <- value_of(plan$roles$outcome, work)
  if (NCOL(outcome) > 1 || NROW(outcome) != nrow(data)) return()
  # A formula with is.na(x) deals with the missing values itself.
  handled <- names_in(calls_to("is.na", plan$roles$predictors))
  for (name in setdiff(intersect(names_in(plan$roles$predictors), names(data)), handled)) {
    lacking <- any_in_row(is.na(data[[name]]))
    if (!missing_with_outcome(lacking, outcome)) next
    example <- if (startsWith(name, "eyelm")) ", such as eyelm_p_skipped" else ""
    refuse(
      "Whether ", name, " has a value depends on the outcome ", as_code(plan$roles$outcome), ": it is missing in ",
      count(sum(lacking)), ", and far more often for one outcome than for the others. The rows that are left would ",
      "give an effect that is not there. Use a predictor that every row has", example, "."
    )
  }
}

# Likewise `gaze < 800` chooses among the words that were fixated, and so changes the rate of skips.
check_conditions_on_times <- function(plan, work) {
  if (plan$family != "binomial") return()
  data <- table_of(work)
  outcome_name <- names_in(list(plan$roles$outcome))
  if (length(outcome_name) != 1) return()
  outcome <- data[[outcome_name]]
  if (n_distinct(stats::na.omit(outcome)) != 2) return()
  for (name in intersect(names_in(plan$where), names(Filter(is.numeric, data)))) {
    values <- data[[name]]
    if (in_ms(values) && missing_with_outcome(values %in% c(0, NA), outcome)) {
      refuse(
        "Whether there is a ", name, " depends on ", outcome_name, ", so a condition on it would change the rate of ",
        outcome_name, ". Take it out of ", spell("where"), "."
      )
    }
  }
}
