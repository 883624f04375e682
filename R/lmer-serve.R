# What Python calls. Requests and replies are JSON, and a table is its columns' bytes, so no text of the user's is ever
# pasted into R code. `state` is an environment that keeps one model between calls.

serve <- function(state, request, bytes) {
  before <- options(contrasts = c("contr.treatment", "contr.poly"), OutDec = ".", warn = 0)
  on.exit(options(before))
  if (!requireNamespace("jsonlite", quietly = TRUE)) {
    return('{"error": "R lacks jsonlite. In R, type: install.packages(\'jsonlite\')"}')
  }
  in_utf8({
    request <- jsonlite::parse_json(request)
    reply <- tryCatch(
      list(value = actions[[request$action]](state, request, bytes)),
      error = function(error) {
        list(error = paste0(if (!inherits(error, "eyetools_error")) "R stopped: ", conditionMessage(error)))
      },
      interrupt = function(interrupt) list(interrupted = TRUE)
    )
    enc2utf8(unclass(jsonlite::toJSON(reply, auto_unbox = TRUE, na = "null", null = "null", digits = I(17))))
  })
}

actions <- list(
  columns = function(state, request, bytes) {
    require_packages(c("lme4", "lmerTest"))
    known <- if (!is.null(request$known)) as.character(request$known)
    plan <- make_plan(request$settings, known, request$label)
    list(columns = I(plan$columns), labels = I(label_columns(plan)))
  },
  fit = function(state, request, bytes) {
    data <- decode_table(request$columns, request$n_rows, bytes)
    state$model <- analyse(request$settings, data, request$label, as.character(request$known), request$notes)
    NULL
  },
  result = function(state, request, bytes) {
    result <- et_summary(state$model)
    lists <- c("messages", "notes", "variables")
    result[lists] <- lapply(result[lists], I)
    result$coding <- lapply(result$coding, function(one) utils::modifyList(one, list(terms = I(one$terms))))
    result
  },
  residuals = function(state, request, bytes) {
    model <- state$model
    linear <- et_summary(model)$engine %in% c("lm", "lmer")
    residuals <- if (linear) stats::residuals(model) else stats::residuals(model, type = "pearson")
    list(fitted = I(as.numeric(stats::fitted(model))), residual = I(as.numeric(residuals)))
  },
  rds = function(state, request, bytes) saveRDS(state$model, request$path),
  script = function(state, request, bytes) write_script(state$model, request$path, request$data_name, request$verdict)
)

decode_table <- function(columns, n_rows, bytes) {
  stream <- rawConnection(bytes)
  on.exit(close(stream))
  decoded <- lapply(columns, function(column) {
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
  list2DF(stats::setNames(decoded, vapply(columns, `[[`, "", "name")), n_rows)
}
