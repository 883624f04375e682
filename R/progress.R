# Showing that a long fit is getting on.

# Seconds before the first line, and between lines.
progress_interval <- 5

# Does the work, and lets tell_progress() speak while it lasts.
with_progress <- function(work) {
  now <- proc.time()[["elapsed"]]
  with_context("progress", list2env(list(started = now, last_told = now)), work)
}

# Says what the fit is at, unless something was said a moment ago. `at_once` is for a long stage that can say no more.
tell_progress <- function(..., at_once = FALSE) {
  clock <- context$progress
  now <- proc.time()[["elapsed"]]
  if (is.null(clock) || (!at_once && now - clock$last_told < progress_interval)) {
    return()
  }
  clock$last_told <- now
  text <- paste0("Fitting, ", round(now - clock$started), " s: ", ..., ".\n")
  message(structure(list(message = text), class = c("eyetools_progress", "message", "condition")))
}
