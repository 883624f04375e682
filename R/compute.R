# The option `compute`: reading each NAME=EXPRESSION, and making its column. compute-code.R translates the expression.
#
# A `computation` has the `name` of its column, its `code`, and its `text` as the user gave it.

computing_example <- "gaze=gdur - gsacc"

# Reading ----

# Texts of the form NAME=EXPRESSION, from such texts, or from a named vector or list of texts and one-sided formulas.
# In a formula, .env$x stands for the value of the user's variable x.
as_definitions <- function(given, option) {
  given <- tryCatch(given, error = function(error) {
    refuse("In ", spell(option), ", put each expression in quotes, or begin it with a ~.")
  })
  given <- if (is.language(given)) list(given) else as.list(given)
  names <- names(given) %||% character(length(given))
  as.character(unlist(Map(as_definition, given, names, option)))
}

as_definition <- function(value, name, option) {
  if (inherits(value, "formula")) {
    if (length(value) == 3) {
      name <- as_code(value[[2]])
    }
    value <- with_env_values(value[[length(value)]], environment(value))
  }
  if (is.language(value)) {
    value <- deparse1(value, backtick = TRUE, width.cutoff = 500)
  }
  if (!is.atomic(value) || length(value) != 1 || is.na(value)) {
    refuse(spell(option), " takes one text or one-sided formula for each name.")
  }
  if (!nzchar(name)) {
    return(as.character(value))
  }
  definition_text(name, value)
}

definition_text <- function(name, expression) {
  paste0(if (grepl("[=<>!()'\"~]", name)) paste0("`", name, "`") else name, "=", expression)
}

with_env_values <- function(code, home) {
  if (function_name(code) == "$" && identical(code[[2]], quote(.env))) {
    value <- get0(as.character(code[[3]]), home)
    if (is.null(value) || !is.atomic(value) || is.object(value)) {
      refuse("`", as_code(code), "` must be a variable of yours that holds numbers or texts.")
    }
    return(value)
  }
  if (is.call(code)) with_arguments(code, lapply(arguments(code), with_env_values, home)) else code
}

# The `name` and the `expression` of such a text. An = after a bracket or a quote, or in ==, is the expression's own.
split_definition <- function(text, option, example) {
  pattern <- "(?s)^\\s*(`[^`]+`|[^=<>!()'\"`~]+?)\\s*=(?!=)\\s*(\\S.*?)\\s*$"
  found <- regmatches(text, regexec(pattern, text, perl = TRUE))[[1]]
  if (!length(found) || !nzchar(trimws(found[2]))) {
    refuse(spell(option), " takes a name, = and an expression, as in ", spell(option, example), ", not '", text, "'.")
  }
  list(name = gsub("`", "", found[2]), expression = found[3])
}

read_computations <- function(given) lapply(as_definitions(given, "compute"), read_computation)

read_computation <- function(text) {
  definition <- split_definition(text, "compute", computing_example)
  name <- definition$name
  if (name %in% c(".used", ".", "...")) {
    refuse("A computed column cannot be called ", name, ". Choose another name.")
  }
  what <- paste("The expression for", name)
  code <- parse_code(definition$expression, what, "ifelse(cond > 2, 'big', 'small'), with one expression for each name")
  check_computing_code(code, what)
  list(name = name, code = code, text = definition_text(name, definition$expression))
}

# Refuses all but the listed functions, called with arguments that they have, on columns, numbers and quoted labels.
check_computing_code <- function(code, what, depth = 0) {
  if (!is.call(code)) {
    if (!is.name(code) && !(is.numeric(code) || is.character(code) || is.logical(code))) {
      refuse(what, " has ", as_code(code), ", which is no column, number or label. For a missing value, write NA.")
    }
    return()
  }
  name <- function_name(code)
  if (!is.name(code[[1]]) || !name %in% names(computing_functions)) {
    refuse(what, " uses `", name, "`, which is not allowed, so nothing was run. ", computing_hint(name))
  }
  if (length(code) == 1 || any(vapply(arguments(code), is_left_out, TRUE))) {
    refuse(what, " lacks an argument in `", as_code(code), "`. Check its commas and brackets.")
  }
  if (depth > 50) {
    refuse(what, " is nested too deeply. Compute it in several steps.")
  }
  for (argument in matched_arguments(code)) check_computing_code(argument, what, depth + 1)
}

is_left_out <- function(argument) is.name(argument) && !nzchar(as.character(argument))

computing_hint <- function(name) {
  instead <- c(
    `=` = "== to test for equality", `&&` = "&", `||` = "|", `if` = "ifelse()", `[[` = "single brackets",
    `<-` = "a space in < -", `$` = "the column's name by itself", gsub = "sub()", substring = "substr()"
  )
  if (name %in% names(instead)) {
    return(paste0("Write ", instead[[name]], "."))
  }
  allowed <- names(computing_functions)
  is_function <- grepl("^[A-Za-z]", allowed)
  paste0(
    "Use these functions: ", toString(sort(allowed[is_function])), "; and these operators: ",
    paste(allowed[!is_function], collapse = " ")
  )
}

# Whether a row's value depends on which other rows there are.
is_pooled_code <- function(code) {
  has_own_breaks <- function(call) function_name(matched_arguments(call)$breaks) %in% c("c", ":")
  length(calls_to(c("scale", summary_functions), list(code))) > 0 ||
    !all(vapply(calls_to("cut", list(code)), has_own_breaks, TRUE))
}

# The columns that are read as text, and so must keep their spelling when they come from a file.
text_inputs <- function(code) {
  in_call <- function(call) {
    given <- matched_arguments(call)
    given[argument_kinds(function_name(call), names(given)) == "text"]
  }
  bare_names(gather(calls_in(code), in_call))
}

# The computations with the table's own spelling of each column, and whether each `replaces` one.
with_table_spellings <- function(computations, known, label) {
  for (k in seq_along(computations)) {
    computation <- computations[[k]]
    typed <- columns_in(list(computation$code), known)
    spellings <- vapply(typed, find_column, "", known, label)
    if (anyNA(spellings)) {
      name <- typed[is.na(spellings)][1]
      refuse(
        label, " has no column ", name, ", which the expression for ", computation$name, " uses. ",
        nearest(name, known), " A label needs quotes, and a computed column must come before its use."
      )
    }
    computations[[k]]$code <- rename_in_code(computation$code, spellings)
    computations[[k]]$inputs <- unique(unname(spellings))
    computations[[k]]$replaces <- computation$name %in% known
    known <- union(known, computation$name)
  }
  computations
}

rename_in_computation <- function(computation, new) {
  computation$code <- rename_in_code(computation$code, new)
  computation$translated <- rename_in_code(computation$translated, new)
  computation$name <- rename(computation$name, new)
  computation$inputs <- rename(computation$inputs, new)
  computation
}

computed_names <- function(computations) vapply(computations, `[[`, "", "name")

# The `known` columns, and those of the option `compute`.
with_computed_names <- function(known, compute) union(known, computed_names(read_computations(compute)))

computed_inputs <- function(computations) as.character(unique(gather(computations, `[[`, "inputs")))

# The columns that are computed before anything reads them, so that the table need not have them.
made_columns <- function(computations) {
  read <- made <- character()
  for (computation in computations) {
    read <- union(read, setdiff(computation$inputs, made))
    made <- union(made, setdiff(computation$name, read))
  }
  made
}

# Making the columns ----

# Makes each column in the table of `work`. `missing` is as read_codes() gives it. Sets `work$codes` to those that
# were blanked in the inputs, and returns the part of `missing` that is left for the finished table.
compute_columns <- function(computations, missing, work) {
  blanked <- data.frame(column = character(), value = numeric(), n = integer())
  for (computation in computations) {
    blanked <- rbind(blanked, compute_column(computation, missing, work))
    # After gbck=2 - gbck, the code that was given for gbck is a real value.
    if (computation$name %in% computation$inputs) {
      missing <- missing[fold_name(missing$column) != fold_name(rename(computation$name, real_names())), ]
    }
  }
  work$codes <- without_repeats(blanked)
  missing
}

# A column's code is counted once, however many expressions read it.
without_repeats <- function(codes) data.frame(unique(codes), row.names = NULL)

compute_column <- function(computation, missing, work) {
  inputs <- table_of(work)[computation$inputs]
  blanking <- list()
  blanked <- data.frame(column = character(), value = numeric(), n = integer())
  for (name in names(inputs)) {
    numbers <- numbers_in(inputs[[name]])
    codes <- codes_in_input(numbers, name, computation$code, missing)
    if (!length(codes)) next
    cells <- unique(as.vector(inputs[[name]][numbers %in% codes]))
    blanking <- c(blanking, bquote(.(as.name(name)) <- replace(.(as.name(name)), .(as.name(name)) %in% .(cells), NA)))
    blanked <- rbind(blanked, data.frame(column = name, value = codes, n = occurrences(codes, numbers)))
    inputs[[name]][numbers %in% codes] <- NA
  }

  part <- translate(computation$code, inputs)
  if (!part$per_row && length(part$value) != 1) {
    refuse(
      "The expression for ", computation$name, " gives ", count(length(part$value), "value"), ", and not one for each ",
      "row. To pick one by a column, write c(10, 20)[cond]."
    )
  }
  for (name in intersect(names(computing_helpers), all.names(part$code))) {
    if (exists(name, work$scope, inherits = FALSE)) next
    helper <- computing_helpers[[name]]
    run_step(work, call("<-", as.name(name), call("function", formals(helper), body(helper))))
  }
  code <- part$code
  if (length(blanking)) {
    code <- as.call(c(quote(`{`), blanking, code))
  }
  set_column(work, computation$name, call("with", quote(model_data), code))
  computation$translated <- code
  work$computed <- c(work$computed, list(computation))
  check_computed(table_of(work)[[computation$name]], computation, inputs, missing)
  blanked
}

# The numbers that a column holds or spells. NULL if it has other values.
numbers_in <- function(values) {
  if (is.numeric(values) && NCOL(values) == 1) return(as.numeric(values))
  if (is_text(values) && !length(stray_labels(as.character(values)))) as_numbers(as.character(values))
}

# Those of an input's numbers that stand for a missing value. A 0 that was given for any column does not, since it may
# be a real amount to subtract. It applies to the result.
codes_in_input <- function(numbers, name, code, missing) {
  if (all(is.na(numbers))) return(numeric())
  source <- rename(name, real_names())
  codes <- missing$value[fold_name(missing$column) == fold_name(source)]
  if (!is_id_name(source)) {
    for_any_column <- setdiff(missing$value[missing$column == ""], 0)
    codes <- c(codes, Filter(function(value) stands_apart(value, numbers), for_any_column))
  }
  # skipped=gaze == 0 reads the zeros itself.
  if (zero_is_skip(numbers, source) && !any(numbers_compared(name, code) %in% 0:1)) {
    codes <- c(0, codes)
  }
  intersect(codes, numbers)
}

is_id_name <- function(name) fold_name(name) %in% c(reader_names, item_names)

# Whether a code that was given for any column cannot be one of this column's values, as the -1 of a contrast is.
stands_apart <- function(code, numbers) {
  others <- setdiff(numbers, c(code, NA))
  if (is_nines(code) || !length(others)) return(is_nines(code))
  is_contrast <- all(others %in% c(0, -code))
  !is_contrast && (code > max(others) + 1 || code < min(others) - 1 || (code < 0 && min(others) >= 0))
}

# The numbers that the code compares a column with.
numbers_compared <- function(name, code) {
  tests <- calls_to(c(equality_operators, "<", ">", "<=", ">="), list(code))
  sides <- gather(Filter(function(test) name %in% bare_names(arguments(test)), tests), arguments)
  sides <- gather(sides, function(side) if (function_name(side) == "c") arguments(side) else list(side))
  numbers <- as_numbers(vapply(as.list(sides), as_code, ""))
  numbers[!is.na(numbers)]
}

# Checks of the result ----

check_computed <- function(values, computation, inputs, missing) {
  name <- computation$name
  for (input in names(inputs)) {
    check_input_codes(numbers_in(inputs[[input]]), input, values, computation, missing)
  }
  has_inputs <- if (length(inputs)) stats::complete.cases(inputs) else TRUE
  is_infinite <- if (is.numeric(values)) is.infinite(values) | (is.nan(values) & has_inputs) else FALSE
  if (any(is_infinite)) {
    refuse(
      name, " is not a finite number in ", rows_with_example(is_infinite, inputs), ". If a number there stands for a ",
      "missing value, name it with its column in ", spell("missing"), ". Or give those rows no value, as in ",
      "ifelse(x > 0, log(x), NA)."
    )
  }
  is_lost <- is.na(values) & has_inputs
  if (all(is.na(values)) && any(is_lost)) {
    refuse(name, " would have no value in any of the ", rows_with_example(is_lost, inputs), ". Check its expression.")
  }
  asks_for_missing <- any(grepl("^NA(_[a-z]+_)?$", vapply(leaves_of(computation$code), as_code, "")))
  if (any(is_lost) && !asks_for_missing) {
    note(name, " has no value in ", rows_with_example(is_lost, inputs), ", since its expression gives none there.")
  }
}

leaves_of <- function(code) {
  if (is.call(code)) do.call(c, lapply(unname(arguments(code)), leaves_of)) else list(code)
}

# Such as "3 rows (the first is row 7, where gaze is 0)".
rows_with_example <- function(flags, inputs) {
  if (!length(inputs)) return(count(length(flags)))
  first <- which(flags)[1]
  cells <- vapply(inputs, function(values) as.character(values[first]), "")
  paste0(
    count(sum(flags)), " (the first is row ", rownames(inputs)[first], ", where ",
    listing(paste(names(inputs), "is", cells)), ")"
  )
}

# Refuses an input's undeclared code, unless the expression deals with it.
check_input_codes <- function(numbers, input, values, computation, missing) {
  source <- rename(input, real_names())
  if (all(is.na(numbers)) || is_id_name(source)) return()
  suspected <- union(suspected_codes(numbers), short_codes(numbers, source))
  for (code in setdiff(suspected, numbers_compared(input, computation$code))) {
    rows <- which(numbers %in% code & !is.na(values))
    if (length(rows)) {
      refuse_code(input, code, rows)
    }
  }
  # Saccades, which can really take no time, are far shorter than this.
  is_reading_time <- isTRUE(stats::median(numbers[which(numbers > 0)]) >= 3 * shortest_typical_ms)
  has_bare_zero <- any(missing$column == "" & missing$value == 0)
  n_zeros <- sum(numbers %in% 0 & !values %in% c(0, NA, Inf, -Inf))
  if (has_bare_zero && is_reading_time && n_zeros && !0 %in% numbers_compared(input, computation$code)) {
    note(
      computation$name, " was computed from a ", input, " of 0 in ", count(n_zeros), ". If those are skips, say ",
      spell("missing", paste0(source, "=0")), "."
    )
  }
}

# A table with its computed columns, for a look at them before any model is fitted.
with_computed_columns <- function(data, settings, label) {
  computations <- with_table_spellings(read_computations(settings$compute), names(data), label)
  inputs <- intersect(computed_inputs(computations), names(data))
  data[inputs] <- lapply(data[inputs], blank_is_missing)
  work <- new_work(data)
  compute_columns(computations, read_codes(settings$missing), work)
  table_of(work)
}

# What a result says of each computation.
computed_for_report <- function(plan) {
  lapply(plan$compute, function(computation) {
    c(computation[c("text", "replaces")], list(name = plan$sources[[computation$name]], inputs = I(computation$inputs)))
  })
}

# For Python ----

action_read_computations <- function(state, request, bytes) {
  lapply(read_computations(request$texts), function(computation) {
    code <- computation$code
    list(
      name = computation$name, code = split_definition(computation$text, "compute", computing_example)$expression,
      inputs = I(columns_in(list(code), NULL)), text_inputs = I(text_inputs(code)), is_pooled = is_pooled_code(code)
    )
  })
}

# The table's name for each column that one computation reads.
action_computation_inputs <- function(state, request, bytes) {
  I(with_table_spellings(read_computations(request$text), as.character(request$known), request$label)[[1]]$inputs)
}

action_compute <- function(state, request, bytes) {
  data <- decode_table(request, bytes)
  data[] <- lapply(data, blank_is_missing)
  computations <- with_table_spellings(read_computations(request$text), names(data), request$label)
  work <- new_work(data)
  remarks <- collect_remarks(compute_columns(computations, read_codes(request$missing), work))
  values <- table_of(work)[[computations[[1]]$name]]
  list(values = I(values), kind = mode(values), codes = work$codes, notes = I(remarks$notes))
}
