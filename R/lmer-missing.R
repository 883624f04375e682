# Which of a model's numbers are no values: codes for a missing one, and zeros for a skip. The rules are missing.py's.

# `missing = -999`, `c(rt = -999)` and "rt=-999" all become rows of a `column`, empty for any, and a `value`.
read_codes <- function(given) {
  texts <- as_pairs(given)
  values <- as_numbers(sub(".*=", "", texts))
  if (anyNA(values)) refuse(spell("missing"), " takes a number such as -999, not ", texts[is.na(values)][1], ".")
  data.frame(column = trimws(sub("=?[^=]*$", "", texts)), value = values)
}

# Named values as NAME=VALUE.
as_pairs <- function(given, collapse = NULL) {
  pairs <- Map(as.list(given), c(names(given), character(length(given)))[seq_along(given)], f = function(value, name) {
    paste0(if (nzchar(name)) paste0(name, "="), paste(unlist(value), collapse = collapse))
  })
  as.character(unlist(pairs))
}

# Limits as conditions. A model leaves out a row without a value, so for its own columns the two are the same.
read_limits <- function(given, variables) {
  unlist(lapply(as_pairs(given, ":"), function(text) {
    parts <- trimws(regmatches(text, regexec("^(.+)=([^=:]*):([^=:]*)$", text))[[1]][-1])
    is_open <- parts[-1] %in% c("", "NA", "inf", "-inf", "Inf", "-Inf")
    limits <- as_numbers(parts[-1])
    if (!length(parts) || anyNA(limits[!is_open])) {
      refuse(spell("limits"), " takes a measure and its limits, as in gaze=80:1200, not ", text, ".")
    }
    if (!fold_name(parts[1]) %in% fold_name(variables)) {
      refuse(spell("limits"), " names ", parts[1], ", which the formula does not use. Use ", spell("where"), ".")
    }
    Map(function(sign, limit) call(sign, as.name(parts[1]), limit), c(">=", "<=")[!is_open], limits[!is_open])
  }), use.names = FALSE)
}

is_nines <- function(values) grepl("^(-99+|999+)$", sprintf("%.15g", values))

in_ms <- function(values) {
  values <- values[!is.na(values)]
  below <- values[values < 0]
  isTRUE(stats::median(values[values > 0]) >= shortest_typical_ms) &&
    (length(unique(below)) <= 2 || length(below) < 0.05 * length(values))
}

zero_is_skip <- function(values, name) {
  if (fold_name(name) %in% times_never_zero) return(in_ms(values) || !any(values < 0, na.rm = TRUE))
  spellings <- c(fold_name(name), sub(time_ending, "", fold_name(name)))
  any(spellings %in% c(times_never_zero, aliases_never_zero)) && in_ms(values)
}

# A code for any column must spare the 0 of a yes-or-no measure or a count, and the -1 of a contrast.
can_be_code <- function(code, values, name, is_outcome) {
  others <- setdiff(values, c(code, NA))
  if (code == 0) return(is_outcome && !fold_name(name) %in% measures_with_real_zero && !all(others == 1))
  is_outcome || is_nines(code) || length(others) > 2 && (code < min(others) - 1 || code > max(others) + 1)
}

numeric_variables <- function(plan, work) {
  names <- intersect(names_in(c(list(plan$roles$outcome), plan$roles$predictors)), plan$columns)
  Filter(function(name) is.numeric(table_of(work)[[name]]) && !is.matrix(table_of(work)[[name]]), names)
}

# Makes them missing, and returns each `column` and `value` with its count `n`.
blank_codes <- function(plan, work) {
  names <- numeric_variables(plan, work)
  for (name in setdiff(plan$missing$column, "")) {
    if (!fold_name(name) %in% fold_name(plan$sources[names])) {
      refuse(spell("missing"), " names ", name, ", which is no column of numbers in the formula.")
    }
  }
  # A formula such as I(gaze == 0) ~ cond reads the zeros itself.
  compared <- names_in(calls_to(c("==", "!=", ">", "<", "<=", ">="), plan$roles$variables))
  found <- lapply(names, function(name) {
    values <- table_of(work)[[name]]
    source <- plan$sources[[name]]
    is_outcome <- name %in% names_in(list(plan$roles$outcome))
    general <- plan$missing$value[plan$missing$column == ""]
    codes <- c(
      if (!name %in% compared && zero_is_skip(values, source)) 0,
      plan$missing$value[fold_name(plan$missing$column) == fold_name(source)],
      Filter(function(code) can_be_code(code, values, source, is_outcome), general)
    )
    if (!length(codes <- intersect(codes, values))) return(NULL)
    set_column(work, name, bquote(replace(.(column_code(name)), .(column_code(name)) %in% .(codes), NA)))
    data.frame(column = name, value = codes, n = vapply(codes, function(code) sum(values %in% code), 0L))
  })
  do.call(rbind, c(list(data.frame(column = character(), value = numeric(), n = integer())), found))
}

# Numbers that can hardly be values, such as -999 or 9999 far from the rest, or -1 among times.
suspected_codes <- function(values) {
  distinct <- sort(unique(values))
  if (length(distinct) < 2) return(numeric())
  times_of <- function(codes) vapply(codes, function(code) sum(values %in% code), 0)
  below <- if (in_ms(values) && sum(distinct < 0) <= 2) distinct[distinct < 0] else numeric()
  ends <- distinct[c(1, length(distinct))]
  neighbours <- abs(distinct[c(2, length(distinct) - 1)])
  far <- abs(ends) > 3 * neighbours | times_of(ends) > 2 & abs(ends) > 1.25 * neighbours
  union(below[below %% 1 == 0 & (times_of(below) > 1 | below == -1 | is_nines(below))], ends[is_nines(ends) & far])
}

# The codes that go with small numbers, such as ratings or seconds.
short_codes <- function(values, name) {
  distinct <- sort(unique(values))
  if (length(distinct) < 5 || fold_name(name) %in% position_measures) return(numeric())
  is_rare <- mean(values == distinct[1], na.rm = TRUE) < 0.1
  is_low_code <- distinct[1] == -9 && distinct[2] >= 0 || distinct[1] == -1 && distinct[2] > 0 && is_rare
  is_high_code <- max(distinct) == 99 && rev(distinct)[2] < 20
  c(distinct[1], 99)[c(is_low_code, is_high_code)]
}

# Whether one outcome lacks a value over five times as often as the others do, and chance cannot account for that.
missing_with_outcome <- function(lacking, outcome) {
  lacking <- lacking[!is.na(outcome)]
  outcome <- match(outcome, outcome)[!is.na(outcome)]
  if (sum(lacking) < 10) return(FALSE)
  commonest <- order(-tabulate(outcome[lacking], max(outcome)))
  any(vapply(utils::head(commonest, 2), function(value) {
    has_value <- outcome == value
    by_chance <- stats::pbinom(sum(lacking & has_value) - 1, sum(lacking), mean(has_value), lower.tail = FALSE)
    by_chance < 1e-4 && mean(lacking[has_value]) > 0.1 + 5 * mean(lacking[!has_value])
  }, TRUE))
}

# A skipped word has no first fixation, and so no score of one. A model of skipping would get only the exceptions.
check_missing_with_outcome <- function(plan, work) {
  outcome <- value_of(plan$roles$outcome, work)
  if (NCOL(outcome) > 1 || NROW(outcome) != nrow(table_of(work))) return()
  for (name in intersect(names_in(plan$roles$predictors), names(table_of(work)))) {
    lacking <- by_row(is.na(table_of(work)[[name]]))
    if (name %in% names_in(calls_to("is.na", plan$roles$predictors)) || !missing_with_outcome(lacking, outcome)) next
    refuse(
      "Whether ", name, " has a value depends on the outcome ", as_code(plan$roles$outcome), ": it is missing in ",
      count(sum(lacking)), ", and far more often for one outcome than for the others. The rows that are left would ",
      "give an effect that is not there. Use a predictor that every row has",
      if (startsWith(name, "eyelm")) ", such as eyelm_skip_probability from a table per word", "."
    )
  }
}

# Likewise `gaze < 800` chooses among the words that were fixated, and so changes the rate of skips.
check_conditions_on_times <- function(plan, work) {
  outcome <- if (plan$family == "binomial") table_of(work)[names_in(list(plan$roles$outcome))]
  if (length(outcome) != 1 || length(unique(stats::na.omit(outcome[[1]]))) != 2) return()
  for (name in intersect(names_in(plan$where), names(Filter(is.numeric, table_of(work))))) {
    values <- table_of(work)[[name]]
    if (!in_ms(values) || !missing_with_outcome(values %in% c(0, NA), outcome[[1]])) next
    refuse(
      "Whether there is a ", name, " depends on ", names(outcome), ", so a condition on it would change the rate of ",
      names(outcome), ". Take it out of ", spell("where"), "."
    )
  }
}

check_codes_for_missing <- function(plan, work) {
  for (name in numeric_variables(plan, work)) {
    values <- table_of(work)[[name]]
    if (length(codes <- union(suspected_codes(values), short_codes(values, plan$sources[[name]])))) {
      refuse(
        name, " is ", paste(codes, collapse = " or "), " in ", count(sum(values %in% codes)), ", the first being row ",
        rownames(table_of(work))[match(TRUE, values %in% codes)], ". That is no possible value, and it would decide ",
        "the result. If it stands for a missing one, say ", spell("missing", codes[1]), "."
      )
    }
    if (identical(as.name(name), plan$roles$outcome) && in_ms(values) && min(values, na.rm = TRUE) == 0) {
      caution(
        name, " is 0 in ", count(sum(values %in% 0)), ", which were fitted as real values. If they are skips, say ",
        spell("missing", 0), "."
      )
    }
  }
}
