# A script that repeats the fit with nothing but R and lme4, from a table that is written beside it.

write_script <- function(model, path, data_name, verdict) {
  kept <- attr(model, "eyetools")
  write_script_data(kept$data, file.path(dirname(path), data_name))
  result <- kept$result
  comments <- c(
    paste0("Fits ", result$formula, " to the table ", data_name, ", which must lie beside this script."),
    paste0("First fitted with ", paste(names(result$versions), result$versions, collapse = ", "), "."),
    describe_rows(result), verdict[nzchar(verdict)], result$messages, result$notes
  )
  steps <- c(
    read_step(kept$data, data_name), restore_factors(kept$data), kept$steps,
    Map(function(name, call) call("<-", as.name(name), call), names(kept$calls), kept$calls),
    quote(print(summary(model), digits = 7)),
    if (isTRUE(result$comparison$nested)) quote(chisq <- 2 * as.numeric(logLik(model) - logLik(smaller))),
    if (isTRUE(result$comparison$nested)) {
      bquote(print(c(chisq = chisq, p_value = pchisq(chisq, df = .(result$comparison$df), lower.tail = FALSE))))
    }
  )
  code <- unlist(lapply(steps, function(step) {
    deparse(step, width.cutoff = 100, control = c("keepNA", "niceNames", "showAttributes", "digits17"))
  }))
  lines <- c(
    strwrap(gsub("[[:cntrl:]]", " ", comments), 110, prefix = "# "), "",
    "library(splines)", "library(lme4)", as_code(call("options", contrasts = kept$contrasts)), "", locate_script, "",
    code
  )
  writeLines(enc2utf8(lines), path, useBytes = TRUE)
}

locate_script <- c(
  "# The folder of this script, whether it is sourced or run by Rscript; otherwise the working directory.",
  "sourced <- unlist(lapply(sys.frames(), function(frame) if (is.character(frame$ofile)) frame$ofile))",
  "started <- gsub('~+~', ' ', sub('^--file=', '', grep('^--file=', commandArgs(), value = TRUE)), fixed = TRUE)",
  "folder <- c(Filter(dir.exists, dirname(c(rev(sourced), started))), '.')[1]"
)

read_step <- function(data, data_name) {
  kind <- function(x) if (is.logical(x)) "logical" else if (is.numeric(x)) "numeric" else "character"
  bquote(model_data <- read.csv(
    file.path(folder, .(data_name)),
    colClasses = .(vapply(data, kind, "")), na.strings = "", check.names = FALSE, encoding = "UTF-8"
  ))
}

restore_factors <- function(data) {
  lapply(names(Filter(is.factor, data)), function(name) {
    values <- data[[name]]
    column <- column_code(name)
    bquote(.(column) <- factor(.(column), levels = .(levels(values)), ordered = .(is.ordered(values))))
  })
}

# write.csv() would round to 15 digits.
write_script_data <- function(data, path) {
  quoted <- function(text) paste0('"', gsub('"', '""', enc2utf8(text), fixed = TRUE), '"')
  cells <- lapply(data, function(x) {
    text <- if (is.numeric(x)) sprintf("%.17g", as.numeric(x)) else as.character(x)
    replace(if (is_text(x)) quoted(text) else text, is.na(x), "")
  })
  lines <- c(paste(quoted(names(data)), collapse = ","), do.call(paste, c(unname(cells), sep = ",")))
  writeLines(lines, path, useBytes = TRUE)
}
