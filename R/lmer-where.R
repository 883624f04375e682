# The conditions of `where`: reading them, putting in the values of an R user's variables, and applying them to rows.

equality_operators <- c("==", "!=", "%in%")

# Reading ----

# A list, whether one condition was given or several.
as_conditions <- function(where) if (is.language(where)) list(where) else unname(as.list(where))

is_one_sided <- function(condition) inherits(condition, "formula") && length(condition) == 2

# A condition as checked code.
read_condition <- function(text) {
  if (is_one_sided(text)) {
    text <- text[[2]]
  }
  code <- parse_code(text, "The condition", "gaze >= 80 & cond != 'filler'")
  check_functions(code, "The condition")
  code
}

# An R user's conditions as code, with the value of their variable in place of each name that is not a `known` column.
with_caller_values <- function(where, known, caller) {
  lapply(as_conditions(where), function(condition) {
    # An index is run as code. So only a formula, which the user wrote, may have one. Text may come from a file.
    may_index <- is_one_sided(condition)
    if (may_index) {
      code <- condition[[2]]
      home <- environment(condition)
    } else {
      code <- parse_code(condition, "The condition", "~ gaze >= 80")
      home <- caller
    }
    check_self_comparison(code)
    fill_in_variables(code, known, home, may_index)
  })
}

# The same as text, for a function that Python carries out. NULL if there are no conditions.
where_as_text <- function(where, known, caller) {
  if (!length(where)) return(NULL)
  lapply(with_caller_values(where, known, caller), as_code)
}

check_self_comparison <- function(code) {
  for (test in calls_to(equality_operators, list(code))) {
    if (is.name(test[[2]]) && identical(test[[2]], test[[3]])) {
      refuse(
        "`", as_code(test), "` compares a column with itself. For your variable, write .env$", test[[2]],
        ", in a condition that begins with ~ and has no quotes."
      )
    }
  }
}

# `home` is the environment of the user's variables. A variable may hold several values only if it is `in_set`.
fill_in_variables <- function(code, known, home, may_index, in_set = FALSE) {
  name <- leading_name(code, may_index)
  if (nzchar(name) && !name %in% known) {
    return(value_of_variable(code, name, home, in_set))
  }
  if (!is.call(code)) return(code)
  parts <- arguments(code)
  is_set <- rep(function_name(code) == "c", length(parts))
  if (function_name(code) == "%in%") {
    is_set <- seq_along(parts) == 2
  }
  fill_in <- function(part, in_set) fill_in_variables(part, known, home, may_index, in_set)
  with_arguments(code, Map(fill_in, parts, is_set))
}

# "x" for x, and with `may_index` for x$a or x[[1]] too. "" for any other code.
leading_name <- function(code, may_index) {
  while (may_index && function_name(code) %in% c("$", "[", "[[")) {
    code <- code[[2]]
  }
  if (is.name(code)) as.character(code) else ""
}

# The value of code such as x, x[1] or .env$x. If the user has no such variable, the code itself.
value_of_variable <- function(code, name, home, in_set) {
  is_variable <- name == ".env" || (exists(name, home) && !is.function(get(name, home)))
  if (!is_variable) return(code)
  variables <- mget(all.vars(code), home, ifnotfound = list(NULL), inherits = TRUE)
  value <- eval(code, list(.env = as.list(variables)), home)
  has_right_length <- length(value) == 1 || (in_set && length(value) > 1)
  if (!is.atomic(value) || !has_right_length) {
    refuse("`", as_code(code), "` is no column, and as your variable it must hold one value, or several after %in%.")
  }
  as.vector(value)
}

# Applying ----

# Applies each condition in turn to the table of `work`. Returns for each row the number of the condition that it
# `failed`, or 0; the rows `excluded` by each condition; and the `losses` as a paper counts them. A test of a column
# that is `spared` keeps the rows that have no value in it.
choose_rows <- function(conditions, outcomes, work, spared = character()) {
  whole <- table_of(work)
  rows <- seq_len(nrow(whole))
  failed <- integer(nrow(whole))
  excluded <- tally()
  rules <- list()
  for (number in seq_along(conditions)) {
    condition <- conditions[[number]]
    check_labels(condition, whole)
    parts_as_typed <- conjuncts(condition)
    parts_to_run <- lapply(parts_as_typed, function(code) sparing(with_numbers(code, whole), spared))
    joint_test <- Reduce(function(left, right) call("&", left, right), parts_to_run)
    text <- as_code(condition)
    keep <- rows_meeting(joint_test, text, work)

    # Each part of a & b is also judged on the whole table, so that losses_of() can count the parts in another order.
    for (k in seq_along(parts_as_typed)) {
      rule <- list(code = parts_as_typed[[k]], passes = verdicts_on_whole(parts_to_run[[k]], whole, rows, work))
      rules <- c(rules, list(rule))
    }
    excluded <- rbind(excluded, tally(paste(text, "is false"), sum(keep %in% FALSE)))
    if (anyNA(keep)) {
      excluded <- rbind(excluded, tally(paste(text, "is unknown, for a missing value"), sum(is.na(keep))))
    }
    keep_rows(work, joint_test)
    failed[rows[!keep %in% TRUE]] <- number
    rows <- rows[which(keep)]
  }
  list(failed = failed, excluded = excluded, losses = losses_of(rules, outcomes, whole))
}

# A list of a, b and c for a & (b & c).
conjuncts <- function(code) {
  if (function_name(code) %in% c("&", "(")) gather(arguments(code), conjuncts) else list(code)
}

# TRUE, FALSE or NA for each row that is left.
rows_meeting <- function(test, text, work) {
  keep <- value_of(test, work)
  if (!is.logical(keep) || length(keep) != nrow(table_of(work))) {
    refuse("The condition `", text, "` must be true or false for each row, like this: gaze >= 80")
  }
  if (!any(keep, na.rm = TRUE)) {
    refuse("No row meets the condition `", text, "`. Loosen it.")
  }
  c(keep)
}

# TRUE, FALSE or NA for each row of the whole table, also for those that an earlier condition left out.
verdicts_on_whole <- function(test, whole, rows_left, work) {
  # A mean is that of the rows left so far, so a test with one applies only to those.
  is_pooled <- length(calls_to(pooling_functions, list(test))) > 0
  rows <- if (is_pooled) rows_left else seq_len(nrow(whole))
  verdicts <- rep(TRUE, nrow(whole))
  verdicts[rows] <- as.logical(value_of(test, work, inputs_of(test, whole)[rows, , drop = FALSE]))
  verdicts
}

# The test, widened to pass rows that lack a `spared` column. A skipped word has no time to test, and must stay, or
# `gaze < 800` would make every skip rate 0.
sparing <- function(code, spared) {
  tested <- intersect(names_in(list(code)), spared)
  # `gaze > 0` and is.na(gaze) are about whether there is a value at all.
  excludes_zero <- function_name(code) %in% c(">", "!=") && identical(code[[3]], 0)
  uses_is_na <- length(calls_to("is.na", list(code))) > 0
  if (!length(tested) || excludes_zero || uses_is_na) return(code)
  test <- call("(", code)
  for (name in tested) {
    test <- call("|", test, call("is.na", as.name(name)))
  }
  test
}

# The code with labels made numbers where it needs numbers. Ids are read as labels, but `item <= 8` and `item == 8`
# mean the numbers that those labels spell.
with_numbers <- function(code, data) {
  if (!is.call(code)) return(code)
  parts <- lapply(arguments(code), with_numbers, data)
  is_equality <- function_name(code) %in% equality_operators
  # If a quoted text occurs anywhere in it, as in item == "01", then labels are compared as labels.
  has_text <- any(rapply(lapply(calls_in(code), arguments), is.character, "character"))
  computes <- function_name(code) %in% c(setdiff(arithmetic, c("as.numeric", "as.integer")), "%%", "%/%")
  if (computes || (is_equality && !has_text)) {
    for (k in which(vapply(parts, is.name, TRUE))) {
      # To ==, readers 01 and 1 must stay two readers.
      if (labels_are_numbers(data[[as.character(parts[[k]])]], must_differ = is_equality)) {
        parts[[k]] <- bquote(as.numeric(as.character(.(parts[[k]]))))
      }
    }
  }
  with_arguments(code, parts)
}

labels_are_numbers <- function(values, must_differ) {
  if (!is_text(values) || is.ordered(values)) return(FALSE)
  numbers <- as_numbers(as.character(unique(values[!is.na(values)])))
  !anyNA(numbers) && !(must_differ && anyDuplicated(numbers))
}

# Refuses a label that no row has. cond != "filer" excludes nothing, and looks as if it had worked.
check_labels <- function(condition, data) {
  for (test in calls_to(equality_operators, list(condition))) {
    name <- intersect(bare_names(arguments(test)), names(data))
    if (length(name) != 1) next
    values <- data[[name]]
    if (!is_text(values) && !fold_name(name) %in% c(reader_names, item_names)) next
    present <- union(levels(values), stats::na.omit(as.character(values)))
    for (label in labels_in(test)) {
      comparable <- if (is.numeric(label)) as_numbers(present) else present
      if (!label %in% c(comparable, NA)) {
        refuse(
          "No row has ", name, " equal to '", label, "'. ", nearest(as.character(label), present),
          " Correct it, or take it out of the condition."
        )
      }
    }
  }
}

# A list of the single texts and numbers that a test compares with. A range such as 1:40 is left out, whether it is
# typed or is a variable of the user's, since it need not hold only numbers that there are.
labels_in <- function(test) {
  is_range <- function(side) is.numeric(side) && length(side) > 2 && all(diff(side) == 1)
  sides <- Filter(Negate(is_range), arguments(test))
  parts <- gather(sides, function(side) if (function_name(side) == "c") arguments(side) else list(side))
  Filter(function(part) is.character(part) || is.numeric(part), as.list(parts))
}

# The rows lost to each rule, each row counted once. A test of an outcome trims, and any other selects. In whatever
# order they were given, these count the selection first, then the values that they lack, and then what they trim.
losses_of <- function(rules, outcomes, whole) {
  is_trim <- vapply(rules, function(rule) any(names_in(list(rule$code)) %in% outcomes), TRUE)
  steps <- c(
    lapply(rules[!is_trim], rows_failing, "selection"),
    lapply(rules, rows_lacking_inputs, whole),
    lapply(rules[is_trim], rows_failing, "trim")
  )
  losses <- loss("selection") # with no rows yet
  is_left <- rep(TRUE, nrow(whole))
  for (step in steps) {
    n <- sum(is_left & step$is_lost)
    is_left <- is_left & !step$is_lost
    if (n > 0 || step$kind != "missing") {
      losses <- rbind(losses, loss(step$kind, step$rule, n))
    }
  }
  losses
}

rows_failing <- function(rule, kind) list(kind = kind, rule = as_code(rule$code), is_lost = rule$passes %in% FALSE)

rows_lacking_inputs <- function(rule, whole) {
  inputs <- inputs_of(rule$code, whole)
  # For a missing value, !is.na(gaze) is FALSE and not NA. That row counts as missing too.
  is_lost <- is.na(rule$passes) | (!rule$passes & !stats::complete.cases(inputs))
  list(kind = "missing", rule = what_is_missing(inputs, rule$code), is_lost = is_lost)
}
