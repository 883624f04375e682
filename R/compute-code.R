# An expression of `compute`, translated into R code that means what its author meant. R by itself would recycle a short
# vector, take a factor for its codes, drop the rows whose index is 0, and turn a missing value into FALSE or "NA".
#
# A `part` of an expression has its `typed` text, its translated `code`, its `value`, and whether that is `per_row`.
# Each part is checked before the call around it is worked out, so nothing large is ever made.

# The functions that an expression may call, each with what its arguments must be. A "number", "text", "truth" or "any"
# is one value, or one for each row. A "list" is the same for all rows, and a "setting" is a list of one value.
computing_functions <- local({
  each <- function(names, arguments) stats::setNames(rep(list(arguments), length(names)), names)
  on_a_number <- c(
    "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "sin", "cos", "asin", "tanh", "floor", "ceiling",
    "qlogis", "plogis", "qnorm"
  )
  how_to_match <- c(ignore.case = "setting", fixed = "setting")
  c(
    each(c("+", "-", "*", "/", "^", "%%", "%/%", "<", ">", "<=", ">="), c(... = "number")),
    each(c("!", "&", "|"), c(... = "truth")),
    each(c("==", "!="), c(x = "any", y = "any")),
    each(on_a_number, c(... = "number")),
    each(c("(", "I", "is.na", "as.numeric", "as.integer", "as.logical"), c(x = "any")),
    each(c("as.character", "as.factor", "nchar", "toupper", "tolower"), c(x = "text")),
    each(c("mean", "median", "sd", "min", "max"), c(x = "number", na.rm = "setting")),
    each(c("pmin", "pmax"), c(... = "number", na.rm = "setting")),
    each(c("paste", "interaction"), c(... = "text", sep = "setting")),
    list(
      `%in%` = c(x = "any", y = "list"), `[` = c(x = "list", i = "any"), `:` = c(from = "setting", to = "setting"),
      c = c(... = "list"), ifelse = c(test = "truth", yes = "any", no = "any"),
      log = c(x = "number", base = "setting"), round = c(x = "number", digits = "setting"),
      scale = c(x = "number", center = "setting", scale = "setting"),
      quantile = c(x = "number", probs = "list", na.rm = "setting"),
      cut = c(x = "number", breaks = "list", labels = "list", include.lowest = "setting", right = "setting"),
      factor = c(x = "text", levels = "list", labels = "list"), paste0 = c(... = "text"),
      substr = c(x = "text", start = "number", stop = "number"),
      startsWith = c(x = "text", prefix = "text"), endsWith = c(x = "text", suffix = "text"),
      sub = c(pattern = "setting", replacement = "setting", x = "text", how_to_match),
      grepl = c(pattern = "setting", x = "text", how_to_match)
    )
  )
})

longest_text <- 2000
longest_list <- 1e5

# What translated code may call. These are copied into the standalone script, so they can call no other of this package.
computing_helpers <- list(
  as_label = function(x) ifelse(is.na(x), NA_character_, if (is.numeric(x)) sprintf("%.15g", x) else as.character(x)),
  is_among = function(x, set) ifelse(is.na(x) & !anyNA(set), NA, x %in% set),
  has_pattern = function(pattern, x, ...) ifelse(is.na(x), NA, grepl(pattern, x, ...)),
  join_labels = function(..., sep) ifelse(Reduce(`|`, lapply(list(...), is.na)), NA_character_, paste(..., sep = sep)),
  look_up = function(values, index, keys = seq_along(values)) unname(values[match(index, keys)])
)

# The part for some checked code, on a table that has its columns.
translate <- function(code, data) {
  if (is.name(code) && as.character(code) %in% names(data)) {
    return(column_part(code, data[[as.character(code)]]))
  }
  if (!is.call(code)) {
    return(list(typed = as_code(code), code = code, value = eval(code, baseenv()), per_row = FALSE))
  }
  name <- function_name(code)
  typed <- as_code(code)
  parts <- lapply(matched_arguments(code), translate, data)
  parts <- Map(as_argument, parts, argument_kinds(name, names(parts)), typed)
  part <- translate_call(name, parts, typed)
  part$typed <- typed
  if (name == "c") {
    # Only look_up() needs the names, and it gets them as texts, which a script can hold in any locale.
    names(part$code) <- NULL
  }
  part
}

column_part <- function(code, values) {
  part <- list(typed = as.character(code), code = code, value = values, per_row = TRUE)
  if (NCOL(values) > 1 || !(is.numeric(values) || is.logical(values) || is_text(values))) {
    refuse(part$typed, " holds neither numbers nor labels, so nothing can be computed from it. Convert it first.")
  }
  if (is.factor(values)) {
    return(converted(part, "as.character"))
  }
  # A product of integers can overflow, and scale() leaves a matrix.
  if (is.integer(values) || is.matrix(values)) converted(part, "as.numeric") else part
}

# A call's arguments under their full names. Those of `...` have none, but for the names in c().
matched_arguments <- function(code) {
  name <- function_name(code)
  if (name == "c") return(arguments(code))
  known <- names(computing_functions[[name]])
  unknown <- setdiff(names(code), c(known, ""))
  if (length(unknown)) {
    refuse(
      "In `", as_code(code), "`, ", name, "() takes no argument called ", unknown[1], ". To test for equality, write ",
      "==, not =."
    )
  }
  model <- as.function(c(stats::setNames(vector("list", length(known)), known), list(NULL)))
  tryCatch(arguments(match.call(model, code)), error = function(error) {
    refuse("`", as_code(code), "` has too many arguments. ", name, " takes ", listing(known), ".")
  })
}

argument_kinds <- function(name, argument_names) {
  kinds <- computing_functions[[name]]
  if (name == "c" || is.null(argument_names)) {
    return(unname(kinds["..."]))
  }
  unname(kinds[replace(argument_names, argument_names == "", "...")])
}

# The part as an argument of that `kind`, in the call that was typed as `within`.
as_argument <- function(part, kind, within) {
  if (kind %in% c("list", "setting") && part$per_row) {
    refuse(
      "In `", within, "`, ", part$typed, " has a value for each row, where only fixed values can stand. To choose ",
      "between columns use ifelse(), and for the least or greatest of them pmin() or pmax()."
    )
  }
  if (kind != "list" && !part$per_row && length(part$value) != 1) {
    refuse(
      "In `", within, "`, ", part$typed, " has several values, which R would deal out over the rows in turn. To test ",
      "for any of them use %in%, and to pick one by a column write c(10, 20)[cond]."
    )
  }
  switch(kind,
    number = as_number_part(part, within),
    truth = as_truth_part(part, within),
    text = as_text_part(part),
    part
  )
}

# Kinds of value ----

# The part for a call of `name` on some parts.
called_on <- function(name, parts, typed, per_row = any(vapply(parts, `[[`, TRUE, "per_row"))) {
  method <- computing_helpers[[name]] %||% get(name, asNamespace("stats"), mode = "function")
  values <- lapply(parts, `[[`, "value")
  value <- tryCatch(suppressWarnings(do.call(method, values)), error = function(error) {
    refuse("`", typed, "` cannot be worked out: ", first_line(error), ". Check its arguments.")
  })
  list(typed = typed, code = as.call(c(as.name(name), lapply(parts, `[[`, "code"))), value = value, per_row = per_row)
}

converted <- function(part, name) called_on(name, list(part), part$typed)

fixed_part <- function(value) list(typed = as_code(value), code = value, value = value, per_row = FALSE)

# The labels that are neither numbers nor marks of a missing value.
stray_labels <- function(labels) {
  distinct <- setdiff(labels, c(missing_marks, NA))
  distinct[is.na(as_numbers(distinct))]
}

spells_numbers <- function(part) is.character(part$value) && !length(stray_labels(part$value))

as_number_part <- function(part, within) {
  if (!is.character(part$value)) return(part)
  stray <- stray_labels(part$value)
  if (length(stray)) {
    place <- if (part$per_row) paste(" in row", match(stray[1], part$value)) else ""
    refuse(
      "`", within, "` needs numbers, but ", part$typed, " is '", stray[1], "'", place, ". Correct that, or test ",
      "labels with == or %in%."
    )
  }
  converted(part, "as.numeric")
}

as_text_part <- function(part) if (is.character(part$value)) part else converted(part, "as_label")

as_truth_part <- function(part, within) {
  if (is.logical(part$value)) return(part)
  if (spells_numbers(part)) {
    part <- converted(part, "as.numeric")
  }
  present <- unique(part$value[!is.na(part$value)])
  is_unclear <- if (is.numeric(present)) !present %in% 0:1 else is.na(as.logical(present))
  if (any(is_unclear)) {
    refuse(
      "In `", within, "`, ", part$typed, " must be true or false, but it holds ", present[is_unclear][1],
      ". Compare it with a value, as in ", part$typed, " == ", as_code(present[1]), "."
    )
  }
  converted(part, "as.logical")
}

# Calls ----

translate_call <- function(name, parts, typed) {
  if (name %in% equality_operators) return(translate_equality(name, parts, typed))
  if (name %in% summary_functions) return(translate_summary(name, parts, typed))
  if (name %in% c("paste", "paste0", "interaction")) return(translate_paste(name, parts, typed))
  if (name %in% c("(", "I") && length(parts)) return(called_on("(", unname(parts), typed))
  if (name %in% c("as.character", "as.factor") && length(parts)) return(parts$x)
  # Here a column has no order of levels, so the labels could fall on the wrong values.
  if (name == "factor" && !is.null(parts$labels) && is.null(parts$levels)) {
    refuse("`", typed, "` does not say which value gets which label. Add them in that order, as in levels = c(1, 2).")
  }
  check_size(name, lapply(parts, `[[`, "value"), typed)
  switch(name,
    `[` = translate_index(parts$x, parts$i, typed),
    `:` = called_on(name, unname(parts), typed),
    ifelse = translate_ifelse(parts, typed),
    grepl = called_on("has_pattern", parts, typed),
    substr = called_on("substring", stats::setNames(parts, rename(names(parts), substring_arguments)), typed),
    scale = converted(called_on(name, parts, typed), "as.numeric"),
    as.logical = as_truth_part(parts$x, typed),
    cut = ,
    factor = converted(called_on(name, parts, typed), "as.character"),
    called_on(name, parts, typed)
  )
}

# Unlike substr(), substring() gives a value for each row when only the positions vary.
substring_arguments <- c(x = "text", start = "first", stop = "last")

# Refuses a call whose value could fill the memory.
check_size <- function(name, values, typed) {
  too_large <- switch(name,
    `:` = !isTRUE(abs(as_numbers(values$to) - as_numbers(values$from)) < longest_list),
    c = sum(lengths(values)) > longest_list,
    cut = length(values$breaks) > limits$argument || isTRUE(as_numbers(values$breaks) > limits$argument),
    grepl = n_repetitions(values$pattern) > longest_text,
    sub = {
      n_copies <- 1 + n_matches("\\\\[0-9]", values$replacement)
      n_repetitions(values$pattern) > longest_text ||
        (n_copies > 2 && n_copies * widest(values$x) > longest_text) ||
        widest(values$x) + widest(values$replacement) > longest_text
    },
    FALSE
  )
  if (too_large) {
    refuse_size(typed)
  }
}

refuse_size <- function(typed) {
  refuse(
    "`", typed, "` asks for too much. The limits are ", count(longest_list, "value"), " in a list, ",
    count(limits$argument, "break"), ", and ", count(longest_text, "character"), " in a text."
  )
}

widest <- function(texts) max(0, nchar(texts, "bytes"), na.rm = TRUE)

matches_of <- function(pattern, text) {
  text <- as.character(text)
  unlist(regmatches(text, gregexpr(pattern, text, perl = TRUE)))
}

n_matches <- function(pattern, text) length(matches_of(pattern, text))

# R writes out the repeats of a pattern such as (a{200}){200} before it matches anything.
n_repetitions <- function(pattern) prod(pmax(1, as.numeric(matches_of("[0-9]+(?=,?\\})", pattern))))

translate_summary <- function(name, parts, typed) {
  has_stray_argument <- !is.null(parts$na.rm) && !is.logical(parts$na.rm$value)
  if (is.null(parts$x) || has_stray_argument) {
    refuse("`", typed, "` sums up one whole column. For the least or greatest in each row, use pmin() or pmax().")
  }
  parts$na.rm <- fixed_part(TRUE)
  names(parts)[names(parts) == "x"] <- ""
  called_on(name, parts, typed, per_row = FALSE)
}

translate_paste <- function(name, parts, typed) {
  parts$sep <- parts$sep %||% fixed_part(c(paste = " ", paste0 = "", interaction = ".")[[name]])
  widths <- vapply(parts, function(part) widest(part$value), 0)
  if (sum(widths) + length(parts) * widths[["sep"]] > longest_text) {
    refuse_size(typed)
  }
  called_on("join_labels", parts, typed)
}

translate_ifelse <- function(parts, typed) {
  if (length(parts) < 3) {
    refuse("`", typed, "` needs a test, a value for where it holds, and one for where it does not, which may be NA.")
  }
  if (!parts$test$per_row) {
    refuse("The test in `", typed, "` is the same for all rows, so R would give one value. Test a column.")
  }
  branches <- parts[c("yes", "no")]
  is_number <- vapply(branches, function(part) is.numeric(part$value), TRUE)
  is_label <- vapply(branches, function(part) is.character(part$value), TRUE)
  if (any(is_number) && any(is_label)) {
    labelled <- branches[[which(is_label)]]
    wants_numbers <- labelled$per_row && spells_numbers(labelled)
    branches <- if (wants_numbers) lapply(branches, as_number_part, typed) else lapply(branches, as_text_part)
  }
  called_on("ifelse", unname(c(parts["test"], branches)), typed)
}

# Labels that spell numbers are compared with numbers as numbers, and with quoted text as text.
translate_equality <- function(name, parts, typed) {
  parts <- unname(parts)
  is_fixed <- !vapply(parts, `[[`, TRUE, "per_row")
  if (name != "%in%" && anyNA(lapply(parts[is_fixed], `[[`, "value"))) {
    refuse("`", typed, "` is never true, since a missing value equals nothing. Use is.na().")
  }
  is_label <- vapply(parts, function(part) is.character(part$value), TRUE)
  if (sum(is_label) == 1) {
    parts <- comparable_parts(parts, which(is_label), typed)
  }
  if (sum(is_fixed) == 1) {
    column <- parts[[which(!is_fixed)]]
    test <- call("==", as.name(column$typed), parts[[which(is_fixed)]]$value)
    check_labels(test, stats::setNames(list(column$value), column$typed))
  }
  called_on(if (name == "%in%") "is_among" else name, parts, typed)
}

# The two sides of a test as values of one kind, where only the side `labelled` is text.
comparable_parts <- function(parts, labelled, typed) {
  labels <- parts[[labelled]]
  if (is.logical(parts[[3 - labelled]]$value)) {
    return(lapply(parts, as_truth_part, typed))
  }
  # Readers 01 and 1 must stay two readers.
  are_distinct <- !anyDuplicated(stats::na.omit(as_numbers(unique(labels$value))))
  if (!labels$per_row || (spells_numbers(labels) && are_distinct)) {
    return(lapply(parts, as_number_part, typed))
  }
  lapply(parts, as_text_part)
}

# c(a = 1, b = 2)[cond] goes by cond's labels, and c(1, 2)[cond] by its numbers. Any other row gets no value.
translate_index <- function(table, index, typed) {
  if (is.null(index) || is.logical(index$value)) {
    refuse("The index in `", typed, "` must be a label or a number from 1. For a test, use ifelse().")
  }
  keys <- names(table$value)
  if (anyDuplicated(keys) || "" %in% keys) {
    refuse("In `", typed, "`, give each value a name of its own, or give none a name.")
  }
  is_numeric <- is.numeric(index$value) || spells_numbers(index)
  keys_are_numbers <- length(keys) && !anyNA(as_numbers(keys))
  goes_by_place <- is.null(keys) || (is_numeric && !keys_are_numbers && !any(keys %in% index$value))
  if (goes_by_place) {
    return(look_up_by_place(table, index, typed))
  }
  if (is_numeric && keys_are_numbers && !anyDuplicated(as_numbers(keys))) {
    index <- as_number_part(index, typed)
    keys <- as_numbers(keys)
  } else {
    index <- as_text_part(index)
  }
  unmatched <- setdiff(index$value, c(keys, NA))
  unused <- setdiff(keys, index$value)
  if (length(unmatched) && length(unused)) {
    refuse(
      "In `", typed, "`, no row has ", index$typed, " equal to '", unused[1], "'. ",
      nearest(as.character(unused[1]), as.character(unmatched))
    )
  }
  called_on("look_up", list(table, index, fixed_part(keys)), typed)
}

look_up_by_place <- function(table, index, typed) {
  if (is.character(index$value) && !spells_numbers(index)) {
    label <- stray_labels(index$value)[1]
    refuse(
      "In `", typed, "`, ", index$typed, " holds labels, such as '", label, "'. Name each value after its label, as ",
      "in c(", as_code(label), " = ", as_code(unname(table$value[1])), ", ...)."
    )
  }
  index <- as_number_part(index, typed)
  if (0 %in% index$value && !length(table$value) %in% index$value) {
    refuse(
      "In `", typed, "`, ", index$typed, " counts from 0, but the first value is number 1. Write [", index$typed,
      " + 1]."
    )
  }
  called_on("look_up", list(table, index), typed)
}
