# What Python calls. Requests and replies are JSON, and a table is its columns' bytes, so no text of the user's is ever
# pasted into R code. The request for "fit" calls action_fit(), which may be in any file. `state` is an environment that
# is kept between requests. A raw value goes back as it is: R writes no file, since it only warns of a full disk.

serve <- function(state, request, bytes) {
  before <- options(contrasts = c("contr.treatment", "contr.poly"), OutDec = ".", warn = 0)
  on.exit(options(before))
  if (!requireNamespace("jsonlite", quietly = TRUE)) {
    return('{"error": "R lacks jsonlite. In R, type: install.packages(\'jsonlite\')"}')
  }
  in_utf8({
    request <- jsonlite::parse_json(request)
    action <- get(paste0("action_", request$action), parent.env(environment()), inherits = FALSE)
    reply <- tryCatch(
      list(value = with_context("caller", request$caller, action(state, request, bytes))),
      error = function(error) {
        list(error = paste0(if (!inherits(error, "eyetools_error")) "R stopped: ", conditionMessage(error)))
      },
      interrupt = function(interrupt) list(interrupted = TRUE)
    )
    if (is.raw(reply$value)) return(reply$value)
    enc2utf8(unclass(jsonlite::toJSON(reply, auto_unbox = TRUE, na = "null", null = "null", digits = I(17))))
  })
}

decode_table <- function(request, bytes) {
  stream <- rawConnection(bytes)
  on.exit(close(stream))
  n_rows <- request$table$n_rows
  decoded <- lapply(request$table$columns, function(column) {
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
      structure(codes, levels = levels, class = c(if (column$kind == "ordered") "ordered", "factor"))
    )
  })
  list2DF(stats::setNames(decoded, vapply(request$table$columns, `[[`, "", "name")), n_rows)
}

action_columns <- function(state, request, bytes) {
  plan <- make_plan(request$settings, as.character(request$known), request$label)
  list(columns = I(columns_to_read(plan)), labels = I(label_columns(plan)))
}

action_fit <- function(state, request, bytes) {
  data <- decode_table(request, bytes)
  state$model <- fit_model(request$settings, data, request$label, as.character(request$known), request$record)
  NULL
}

# The table's own name for each column of some conditions.
action_where_columns <- function(state, request, bytes) {
  names <- setdiff(names_in(lapply(request$where, read_condition)), setdiff(listed_constants, unlist(request$known)))
  as.list(vapply(names, require_column, "", as.character(request$known), request$label))
}

action_where <- function(state, request, bytes) {
  data <- decode_table(request, bytes)
  data[] <- lapply(data, blank_is_missing)
  conditions <- lapply(request$where, function(text) {
    skipping_missing(rename_in_code(read_condition(text), unlist(request$sources)), data)
  })
  if (length(ignored <- unlist(request$ignored))) {
    conditions <- Filter(function(test) !any(names_in(list(test)) %in% ignored), unlist(lapply(conditions, conjuncts)))
  }
  work <- new_work(data)
  said <- collect_remarks({
    check_text(list(where = conditions, columns = names(data), label = request$label), data)
    check_arguments(conditions, work)
    chosen <- choose_rows(conditions, unlist(request$outcomes), work, unlist(request$spared))
  })
  losses <- with_tests(with_totals(chosen$losses, nrow(data)))
  list(rows = I(chosen$rows), losses = losses, notes = I(said$notes))
}

action_result <- function(state, request, bytes) {
  result <- et_summary(state$model)
  lists <- c("messages", "notes", "variables", "reason", "between_readers", "between_items")
  lists <- intersect(lists, names(result))
  if (!is.null(result$losses)) result$losses <- with_tests(result$losses)
  result[lists] <- lapply(result[lists], I)
  result$coding <- coding_for_json(result$coding)
  c(result, list(sources = as.list(attr(state$model, "eyetools")$sources)))
}

# Each loss's condition as a tree, which Python puts into words.
with_tests <- function(losses) {
  tree_of <- function(code) {
    if (is.name(code)) return(list(column = as.character(code)))
    if (is.call(code)) return(list(call = function_name(code), arguments = unname(lapply(arguments(code), tree_of))))
    if (length(code) == 1) list(value = code) else list(call = "c", arguments = lapply(code, tree_of))
  }
  has_condition <- losses$kind != "missing" & !is.na(losses$rule)
  losses$test <- unname(Map(function(rule, has) if (has) tree_of(str2lang(rule)) else NA, losses$rule, has_condition))
  losses
}

coding_for_json <- function(coding) lapply(coding, function(one) utils::modifyList(one, list(terms = I(one$terms))))

# The different numbers in a column as it was given, by which Python checks it against the table's record.
action_values <- function(state, request, bytes) {
  kept <- attr(state$model, "eyetools")
  values <- kept$data[[rename(request$column, kept$stand_ins)]]
  writeBin(if (is.numeric(values)) unique(as.numeric(values)) else numeric(), raw())
}

action_residuals <- function(state, request, bytes) {
  model <- state$model
  linear <- et_summary(model)$engine %in% c("lm", "lmer")
  residuals <- if (linear) stats::residuals(model) else stats::residuals(model, type = "pearson")
  list(fitted = I(as.numeric(stats::fitted(model))), residual = I(as.numeric(residuals)))
}

action_rds <- function(state, request, bytes) serialize(state$model, NULL)

action_script <- function(state, request, bytes) as_bytes(script_lines(state$model, request$data_name, request$verdict))

action_script_data <- function(state, request, bytes) {
  kept <- attr(state$model, "eyetools")
  as_bytes(csv_lines(kept$data, kept$stand_ins))
}

as_bytes <- function(lines) charToRaw(paste0(enc2utf8(lines), "\n", collapse = ""))
