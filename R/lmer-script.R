# A script that repeats the fit with nothing but R and its engine, from a table that is written beside it.

script_lines <- function(model, data_name, verdict) {
  kept <- attr(model, "eyetools")
  comments <- gsub("[[:cntrl:]]", " ", script_comments(kept, data_name, verdict))
  code <- unlist(lapply(script_steps(model, data_name), function(step) {
    deparse(step, width.cutoff = 90, control = c("keepNA", "niceNames", "showAttributes", "digits17"))
  }))
  package <- if (inherits(model, "gam")) "library(mgcv)" else "library(lme4)"
  setup <- c("library(splines)", package, as_code(call("options", contrasts = kept$contrasts)))
  if (!identical(code, in_ascii(code))) {
    setup <- c(setup, 'if (!l10n_info()[["UTF-8"]]) invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))')
  }
  c(in_ascii(strwrap(comments, 110, prefix = "# ")), "", setup, "", locate_script, "", in_ascii(code))
}

script_comments <- function(kept, data_name, verdict) {
  result <- kept$result
  versions <- result$versions[!endsWith(names(result$versions), "_year")]
  c(
    paste0("Fits ", result$formula, " to the table ", data_name, ", which must lie beside this script."),
    paste0("First fitted with ", paste(names(versions), versions, collapse = ", "), "."),
    sprintf("%s stands for the column %s.", kept$stand_ins, names(kept$stand_ins)),
    sprintf("The term %s is the hypothesis %s.", names(kept$planned_terms), kept$planned_terms),
    search_comments(kept$calls),
    sprintf("%s() %s", names(script_mendings(kept)), script_mendings(kept)),
    describe_rows(result), verdict[nzchar(verdict)], result$messages, result$notes
  )
}

# What each function of mended() that the script needs does, under its name.
script_mendings <- function(kept) {
  used <- vapply(kept$calls, engine_name, "")
  is_skewed <- kept$result$family %in% c("Gamma", "inverse.gaussian")
  c(
    with_true_root = if ("bam" %in% used) "clears the stray numbers that bam() leaves where its tests read.",
    with_true_likelihood = if (is_skewed && !is.null(kept$result$weights) && !"glmmTMB" %in% used) {
      "takes a row of weight n as the mean of n observations, where logLik() would take it as n rows."
    }
  )
}

search_comments <- function(calls) {
  if (!any(vapply(calls, starts_at_optimum, TRUE))) {
    return(character())
  }
  found <- "eyetools found the optimum with the exact gradient of lme4's criterion."
  if (any(vapply(calls, stays_at_optimum, TRUE))) {
    return(paste(
      found, "The predictors' scales are too uneven for glmer's own search and Hessian, so here it only works out the",
      "model at that optimum, and any Hessian below is eyetools'. To let it fit other data, scale the predictors, and",
      "take out `start`, `control` and the Hessian."
    ))
  }
  paste(found, "Here lme4 starts there, and searches on. To let it search by itself, take out `start` and `control`.")
}

# The script's code, as a list of calls.
script_steps <- function(model, data_name) {
  kept <- attr(model, "eyetools")
  result <- kept$result
  fitting <- Map(function(name, code) call("<-", as.name(name), code), names(kept$calls), kept$calls)
  steps <- c(read_step(kept$data, data_name), restore_factors(kept$data), kept$steps, fitting)
  for (mending in names(script_mendings(kept))) {
    mend <- function(name) call("<-", as.name(name), call(mending, as.name(name)))
    steps <- c(steps, definition_of(mending), lapply(names(kept$calls), mend))
  }
  if (result$engine == "glmer" && is.null(model@optinfo$derivs)) {
    # The standard errors take the variances as known: the fit is singular, or judge_lme4() found the others unsound.
    steps <- c(steps, quote(model@optinfo$derivs <- NULL))
  } else if (stays_at_optimum(kept$calls$model)) {
    steps <- c(steps, bquote(model@optinfo$derivs <- list(Hessian = .(model@optinfo$derivs$Hessian))))
  }
  steps <- c(steps, bquote(stopifnot(nobs(model) == .(result$n_obs))))
  c(steps, summary_steps(model), test_steps(model, result$comparison))
}

# The code that defines one of this package's functions.
definition_of <- function(name) {
  copied <- get(name, environment(definition_of))
  call("<-", as.name(name), call("function", formals(copied), body(copied)))
}

summary_steps <- function(model) {
  if (!inherits(model, "gam")) return(quote(print(summary(model), digits = 7)))
  c(
    bquote(print(summary(model, re.test = .(needs_random_tests(model))), digits = 7)),
    if (length(random_blocks(model))) quote(print(gam.vcomp(model)))
  )
}

test_steps <- function(model, comparison) {
  if (!isTRUE(comparison$chisq >= 0)) return(list())
  difference <- c(quote(chisq <- 2 * as.numeric(logLik(model) - logLik(smaller))))
  if (inherits(model, "gam")) {
    difference <- c(
      definition_of("marginal_log_lik"),
      quote(chisq <- max(0, 2 * (marginal_log_lik(model) - marginal_log_lik(smaller))))
    )
  }
  c(
    difference,
    bquote(print(c(chisq = chisq, p_value = pchisq(chisq, .(comparison$df), lower.tail = FALSE))))
  )
}

# Other characters become escapes, so that the script parses in every locale. They occur only in quoted text, since
# the columns have plain names.
in_ascii <- function(lines) {
  places <- gregexpr("[^\\x01-\\x7f]", lines, perl = TRUE)
  regmatches(lines, places) <- lapply(regmatches(lines, places), function(found) {
    sprintf("\\U{%x}", vapply(found, utf8ToInt, 0L))
  })
  lines
}

locate_script <- c(
  "# The folder of this script, whether it is sourced or run by Rscript; otherwise the working directory.",
  "sourced <- unlist(lapply(sys.frames(), function(frame) if (is.character(frame$ofile)) frame$ofile))",
  "started <- gsub('~+~', ' ', sub('^--file=', '', grep('^--file=', commandArgs(), value = TRUE)), fixed = TRUE)",
  "folder <- c(Filter(dir.exists, dirname(c(rev(sourced), started))), '.')[1]"
)

read_step <- function(data, data_name) {
  classes <- unname(vapply(data, class_to_read, ""))
  bquote(model_data <- read.csv(
    file.path(folder, .(data_name)),
    col.names = .(names(data)), colClasses = .(classes), na.strings = "", check.names = FALSE, encoding = "UTF-8"
  ))
}

class_to_read <- function(values) {
  if (is.logical(values)) {
    return("logical")
  }
  if (is.numeric(values)) "numeric" else "character"
}

restore_factors <- function(data) {
  lapply(names(Filter(is.factor, data)), function(name) {
    values <- data[[name]]
    column <- column_code(name)
    bquote(.(column) <- factor(.(column), levels = .(levels(values)), ordered = .(is.ordered(values))))
  })
}

# write.csv() would round to 15 digits.
csv_lines <- function(data, stand_ins) {
  header <- rename(names(data), stats::setNames(names(stand_ins), stand_ins))
  cells <- unname(lapply(data, csv_cells))
  c(paste(csv_quote(header), collapse = ","), do.call(paste, c(cells, sep = ",")))
}

csv_cells <- function(values) {
  text <- if (is.numeric(values)) sprintf("%.17g", as.numeric(values)) else as.character(values)
  if (is_text(values)) {
    text <- csv_quote(text)
  }
  replace(text, is.na(values), "")
}

csv_quote <- function(text) paste0('"', gsub('"', '""', enc2utf8(text), fixed = TRUE), '"')
