# What Python calls. A request and its reply are JSON, and a table comes as its columns' bytes, so no text of the user's
# is ever pasted into R code. A request for the action "fit" calls action_fit(), which may be in any file.
#
# `state` is an environment that lasts between requests. A raw value goes back as it is, and Python writes it to its
# file, because R would only warn of a full disk.

serve <- function(state, request, bytes) {
  before <- options(contrasts = c("contr.treatment", "contr.poly"), OutDec = ".", warn = 0)
  on.exit(options(before))
  # Compiling these files as they run would take seconds, and they would gain next to nothing.
  compiling <- compiler::enableJIT(0)
  on.exit(compiler::enableJIT(compiling), add = TRUE)
  if (!requireNamespace("jsonlite", quietly = TRUE)) {
    return('{"error": "R lacks jsonlite. In R, type: install.packages(\'jsonlite\')"}')
  }
  in_utf8({
    reply <- reply_to(state, jsonlite::parse_json(request), bytes)
    if (is.raw(reply$value)) {
      return(reply$value)
    }
    enc2utf8(unclass(jsonlite::toJSON(reply, auto_unbox = TRUE, na = "null", null = "null", digits = I(17))))
  })
}

# What each process of the pool runs. A request is two lines of standard input: its JSON, and its bytes in base64. The
# `mark` sets a reply apart from anything else that R prints.
serve_stdin <- function(mark) {
  # These load while Python is still reading the data.
  for (name in c("jsonlite", "lmerTest")) requireNamespace(name, quietly = TRUE)
  input <- file("stdin", "r")
  state <- new.env()
  repeat {
    lines <- readLines(input, 2)
    if (length(lines) < 2) break
    reply <- serve(state, lines[1], jsonlite::base64_dec(lines[2]))
    writeLines(c("", paste0(mark, reply)), useBytes = TRUE)
    flush(stdout())
  }
}

reply_to <- function(state, request, bytes) {
  action <- get(paste0("action_", request$action), environment(reply_to), inherits = FALSE)
  tryCatch(
    list(value = with_context("caller", request$caller, action(state, request, bytes))),
    eyetools_error = function(error) list(error = conditionMessage(error)),
    error = function(error) list(error = paste("R stopped:", conditionMessage(error)), unforeseen = TRUE),
    interrupt = function(interrupt) list(interrupted = TRUE)
  )
}

# A column of numbers is doubles. Any other is integer codes from 1, with 0 for a missing value.
decode_table <- function(request, bytes) {
  stream <- rawConnection(bytes)
  on.exit(close(stream))
  n_rows <- request$table$n_rows
  columns <- lapply(request$table$columns, function(column) {
    if (column$kind == "number") {
      values <- readBin(stream, "double", n_rows)
      return(replace(values, is.nan(values), NA))
    }
    codes <- readBin(stream, "integer", n_rows)
    codes[codes == 0L] <- NA
    levels <- as.character(column$levels)
    switch(column$kind,
      logical = codes == 2L,
      text = levels[codes],
      factor = structure(codes, levels = levels, class = "factor"),
      ordered = structure(codes, levels = levels, class = c("ordered", "factor"))
    )
  })
  list2DF(stats::setNames(columns, vapply(request$table$columns, `[[`, "", "name")), n_rows)
}

# Models ----
# In what follows, I() keeps a vector of one element from becoming a scalar in JSON.

# Which columns of a file a model needs, and which of those must be read as labels.
action_columns <- function(state, request, bytes) {
  plan <- make_plan(request$settings, as.character(request$known), request$label)
  list(columns = I(columns_to_read(plan)), labels = I(label_columns(plan)))
}

# The one request that fits a model. With `keep`, the model stays in R for the actions on a kept model below.
action_fit <- function(state, request, bytes) {
  data <- decode_table(request, bytes)
  known <- as.character(request$known)
  if (request$keep) {
    state$model <- fit_model(request$settings, data, request$label, known, request$record)
    return(action_result(state))
  }
  run <- run_model(request$settings, data, request$label, known, request$record)
  result_for_json(run$result, run$sources)
}

result_for_json <- function(result, sources) {
  vectors <- c("messages", "notes", "variables", "reason", "between_readers", "between_items")
  vectors <- intersect(vectors, names(result))
  result[vectors] <- lapply(result[vectors], I)
  result$coding <- coding_for_json(result$coding)
  if (!is.null(result$losses)) {
    result$losses <- with_condition_trees(result$losses)
  }
  list(result = result, sources = as.list(sources))
}

coding_for_json <- function(codings) {
  lapply(codings, function(coding) utils::modifyList(coding, list(terms = I(coding$terms))))
}

# The losses with a column `test`: each one's condition as a tree, which Python puts into words.
with_condition_trees <- function(losses) {
  has_condition <- losses$kind != "missing" & !is.na(losses$rule)
  trees <- as.list(rep(NA, nrow(losses)))
  trees[has_condition] <- lapply(losses$rule[has_condition], function(rule) tree_of(str2lang(rule)))
  losses$test <- trees
  losses
}

tree_of <- function(code) {
  if (is.name(code)) {
    list(column = as.character(code))
  } else if (is.call(code)) {
    list(call = function_name(code), arguments = unname(lapply(arguments(code), tree_of)))
  } else if (length(code) == 1) {
    list(value = code)
  } else {
    list(call = "c", arguments = lapply(code, tree_of))
  }
}

# The user's own random terms, once they are checked: their code, and the columns that they name.
action_random_terms <- function(state, request, bytes) {
  code <- read_random(request$text)
  list(code = as_code(code), columns = I(names_in(list(code))))
}

action_versions <- function(state, request, bytes) {
  require_packages(c("lme4", "lmerTest"))
  r_versions(c("lme4", "lmerTest"))
}

# A kept model ----

action_result <- function(state, request, bytes) {
  result_for_json(et_summary(state$model), attr(state$model, "eyetools")$sources)
}

# The different values in a column as it was given, by which Python checks it against the table's record.
action_values <- function(state, request, bytes) {
  kept <- attr(state$model, "eyetools")
  values <- kept$data[[rename(request$column, kept$stand_ins)]]
  values <- unique(values[!is.na(values)])
  I(if (is.numeric(values)) as.numeric(values) else as.character(values))
}

action_residuals <- function(state, request, bytes) {
  model <- state$model
  # readRDS() does not load the package that has a model's methods.
  require_packages(engine_of(model)$package)
  is_pearson <- needs_pearson(et_summary(model))
  residuals <- if (is_pearson) stats::residuals(model, type = "pearson") else stats::residuals(model)
  list(fitted = I(as.numeric(stats::fitted(model))), residual = I(as.numeric(residuals)))
}

# The numbers of the rows compared, and their folds and held-out gains.
action_per_row <- function(state, request, bytes) {
  kept <- attr(state$model, "eyetools")
  list(rows = I(kept$rows), columns = lapply(kept$per_row, I))
}

action_rds <- function(state, request, bytes) serialize(state$model, NULL)

action_script <- function(state, request, bytes) as_bytes(script_lines(state$model, request$data_name, request$verdict))

action_script_data <- function(state, request, bytes) {
  kept <- attr(state$model, "eyetools")
  as_bytes(csv_lines(kept$data, kept$stand_ins))
}

as_bytes <- function(lines) charToRaw(paste0(enc2utf8(lines), "\n", collapse = ""))

# Conditions ----

# For each condition, the table's own name for each column that it names.
action_where_columns <- function(state, request, bytes) {
  known <- as.character(request$known)
  lapply(request$where, function(text) {
    names <- columns_in(list(read_condition(text)), known)
    stats::setNames(lapply(names, require_column, known, request$label), names)
  })
}

# For each row, the number of the first condition that it fails, or 0. Tests of the columns `ignored` are left out.
action_where <- function(state, request, bytes) {
  data <- decode_table(request, bytes)
  data[] <- lapply(data, blank_is_missing)
  conditions <- lapply(request$where, function(text) {
    skipping_missing(rename_in_code(read_condition(text), unlist(request$sources)), data)
  })
  if (length(request$ignored)) {
    tests <- unlist(lapply(conditions, conjuncts))
    conditions <- Filter(function(test) !any(names_in(list(test)) %in% unlist(request$ignored)), tests)
  }
  work <- new_work(data)
  remarks <- collect_remarks({
    check_text(list(where = conditions, columns = names(data), label = request$label), data)
    check_arguments(conditions, work)
    chosen <- choose_rows(conditions, unlist(request$outcomes), work, unlist(request$spared))
  })
  losses <- with_condition_trees(with_totals(chosen$losses, nrow(data)))
  list(failed = I(chosen$failed), losses = losses, notes = I(remarks$notes))
}
