# Errors, notes and cautions: raising them, collecting them, and wording them.

refuse <- function(...) stop(errorCondition(in_real_text(paste0(...)), class = "eyetools_error"))

# A note tells what was done. A caution casts doubt on the fit, and is shown with every table.
note <- function(...) remark("notes", paste0(...))
caution <- function(...) remark("messages", paste0(...))

# A remark is a condition. If nothing is collecting remarks, it does nothing.
remark <- function(kind, text) {
  condition <- structure(list(message = text, kind = kind), class = c("eyetools_remark", "condition"))
  withRestarts(signalCondition(condition), heard = function() NULL)
}

# Does the work, and gives its `notes` and its `messages`. R's own warnings count among the messages.
collect_remarks <- function(work) {
  remarks <- list(messages = character(), notes = character())
  keep <- function(kind, text, restart) {
    remarks[[kind]] <<- union(remarks[[kind]], in_real_text(text))
    invokeRestart(restart)
  }
  withCallingHandlers(
    work,
    eyetools_remark = function(condition) keep(condition$kind, condition$message, "heard"),
    warning = function(condition) keep("messages", conditionMessage(condition), "muffleWarning")
  )
  remarks
}

# Does the work, and puts a prefix such as "In the smaller model: " before each of its remarks.
about <- function(prefix, work) {
  withCallingHandlers(work, eyetools_remark = function(condition) {
    remark(condition$kind, paste0(prefix, condition$message))
    invokeRestart("heard")
  })
}

# Does the work in silence, and gives its `value` and what it `said`. That is both its messages and its warnings, since
# lme4 reports a singular fit as the one and a failure to converge as the other. Only progress is let through.
overhear <- function(work) {
  said <- character()
  keep <- function(condition, restart) {
    said <<- union(said, gsub("\\s+", " ", trimws(conditionMessage(condition))))
    invokeRestart(restart)
  }
  value <- withCallingHandlers(
    work,
    warning = function(condition) keep(condition, "muffleWarning"),
    message = function(condition) if (!inherits(condition, "eyetools_progress")) keep(condition, "muffleMessage")
  )
  list(value = value, said = said)
}

first_line <- function(error) trimws(strsplit(trimws(conditionMessage(error)), "\n")[[1]][1])

# R code as text, on one line.
as_code <- function(x) paste(trimws(deparse(x, width.cutoff = 500), "left"), collapse = "")

# The first few items, and a count of the rest.
listing <- function(items, limit = 8) {
  text <- paste(utils::head(items, limit), collapse = ", ")
  if (length(items) > limit) paste(text, "and", length(items) - limit, "more") else text
}

# Such as "1,200 rows".
count <- function(n, noun = "row") {
  paste(format(n, big.mark = ",", scientific = FALSE), if (n == 1) noun else paste0(noun, "s"))
}

# A sentence that offers the names closest to a misspelt one, or lists what there is.
nearest <- function(name, known) {
  known <- rename(known, real_names())
  distance <- drop(utils::adist(name, known, ignore.case = TRUE))
  sorted_letters <- function(words) lapply(strsplit(tolower(words), ""), sort)
  is_typo <- distance <= max(1, nchar(name) / 3)
  is_anagram <- sorted_letters(known) %in% sorted_letters(name)
  is_prefix <- nchar(name) > 2 & startsWith(tolower(known), tolower(name))
  is_close <- is_typo | is_anagram | is_prefix
  if (!any(is_close)) {
    return(paste0("There are: ", listing(known, 20), "."))
  }
  closest <- utils::head(known[is_close][order(distance[is_close])], 3)
  paste0("Did you mean ", paste(closest, collapse = " or "), "?")
}

# What holds while a call runs: the `caller` (shell, python or r), the `stand_ins` for the columns' names, and the
# clock of its `progress`.
context <- list2env(list(caller = "r"))

with_context <- function(name, value, work) {
  before <- context[[name]]
  on.exit(context[[name]] <- before)
  context[[name]] <- value
  work
}

# An option, with a value if one is given, as the caller would type it. Messages name options only this way.
spell <- function(name, value = NULL) {
  if (is.character(value)) {
    value <- in_real_text(value)
  }
  if (context$caller == "shell") {
    return(spell_flag(name, value))
  }
  if (is.null(value)) {
    return(paste0("`", name, "`"))
  }
  if (context$caller == "r") {
    return(paste(name, "=", as_code(value)))
  }
  if (is.logical(value)) {
    return(paste0(name, "=", if (value) "True" else "False"))
  }
  paste0(name, "=", as_code(value))
}

spell_flag <- function(name, value) {
  name <- chartr("_", "-", name)
  if (isFALSE(value)) {
    return(paste0("--no-", name))
  }
  if (is.null(value) || is.logical(value)) {
    return(paste0("--", name))
  }
  if (is.character(value) && grepl("[^[:alnum:]_@%+=:,./-]", value)) {
    value <- shQuote(value, "sh")
  }
  paste0("--", name, " ", value)
}
