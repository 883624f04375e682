# Errors, notes and cautions: raising them, collecting them, and wording them.

refuse <- function(...) stop(errorCondition(in_real_text(paste0(...)), class = "eyetools_error"))

# A note tells what was done. A caution casts doubt on the fit, and is shown with every table.
note <- function(...) remark("notes", paste0(...))
caution <- function(...) remark("messages", paste0(...))

remark <- function(kind, text) {
  condition <- structure(list(message = text, kind = kind), class = c("eyetools_remark", "condition"))
  withRestarts(signalCondition(condition), heard = function() NULL)
}

collect_remarks <- function(work) {
  said <- list(messages = character(), notes = character())
  keep <- function(kind, text, restart) {
    said[[kind]] <<- union(said[[kind]], in_real_text(text))
    invokeRestart(restart)
  }
  withCallingHandlers(
    work,
    eyetools_remark = function(remark) keep(remark$kind, remark$message, "heard"),
    warning = function(warning) keep("messages", conditionMessage(warning), "muffleWarning")
  )
  said
}

about <- function(prefix, work) {
  withCallingHandlers(work, eyetools_remark = function(said) {
    remark(said$kind, paste0(prefix, said$message))
    invokeRestart("heard")
  })
}

# lme4 reports singular fits and dropped columns as messages, and failures to converge as warnings.
overhear <- function(work) {
  said <- character()
  keep <- function(restart) {
    function(condition) {
      said <<- union(said, gsub("\\s+", " ", trimws(conditionMessage(condition))))
      invokeRestart(restart)
    }
  }
  value <- withCallingHandlers(work, warning = keep("muffleWarning"), message = keep("muffleMessage"))
  list(value = value, said = said)
}

first_line <- function(error) trimws(strsplit(trimws(conditionMessage(error)), "\n")[[1]][1])

as_code <- function(x) paste(trimws(deparse(x, width.cutoff = 500), "left"), collapse = "")

listing <- function(items, limit = 8) {
  rest <- length(items) - limit
  paste0(paste(utils::head(items, limit), collapse = ", "), if (rest > 0) paste(" and", rest, "more"))
}

count <- function(n, noun = "row") paste0(format(n, big.mark = ",", scientific = FALSE), " ", noun, if (n != 1) "s")

nearest <- function(name, known) {
  known <- rename(known, real_names())
  distance <- drop(utils::adist(name, known, ignore.case = TRUE))
  letters_of <- function(words) lapply(strsplit(tolower(words), ""), sort)
  close <- distance <= max(1, nchar(name) / 3) | letters_of(known) %in% letters_of(name) |
    nchar(name) > 2 & startsWith(tolower(known), tolower(name))
  if (!any(close)) return(paste0("There are: ", listing(known, 20), "."))
  paste0("Did you mean ", paste(utils::head(known[close][order(distance[close])], 3), collapse = " or "), "?")
}

# What holds while a call runs: who is calling (shell, python or r), and the stand-ins for the columns' names.
context <- list2env(list(caller = "r"))

with_context <- function(name, value, work) {
  before <- context[[name]]
  on.exit(context[[name]] <- before)
  context[[name]] <- value
  work
}

# An option, with a value if one is given, as the caller would type it. Messages name options only this way.
spell <- function(name, value = NULL) {
  if (is.character(value)) value <- in_real_text(value)
  if (context$caller == "shell") {
    if (is.character(value) && grepl("[^[:alnum:]_@%+=:,./-]", value)) value <- shQuote(value, "sh")
    flag <- paste0("--", if (isFALSE(value)) "no-", chartr("_", "-", name))
    return(paste(c(flag, if (!is.logical(value)) value), collapse = " "))
  }
  if (is.null(value)) return(paste0("`", name, "`"))
  if (context$caller == "r") return(paste(name, "=", as_code(value)))
  paste0(name, "=", if (is.logical(value)) c("False", "True")[1 + value] else as_code(value))
}

describe_rows <- function(result) {
  lost <- rbind(result$excluded, result$dropped)
  if (!nrow(lost)) return(NULL)
  reasons <- paste0(vapply(lost$n, count, ""), " (", lost$reason, ")", collapse = ", ")
  paste0("Fitted ", count(result$n_obs), ". Left out: ", reasons, ".")
}

describe_coding <- function(coding) {
  vapply(coding, function(one) {
    terms <- paste0(one$terms, " = ", apply(signif(one$matrix, 3), 2, listing))
    paste0("Coding of ", one$factor, " (", listing(one$levels), "): ", paste(utils::head(terms, 8), collapse = "; "))
  }, "")
}

describe_scaling <- function(result) {
  scaled <- result$scaling
  with_sd <- ifelse(is.na(scaled$std_dev), "", sprintf(", SD %.4g", scaled$std_dev))
  sprintf("Scaled %s (mean %.4g%s).", scaled$column, scaled$mean, with_sd)
}
