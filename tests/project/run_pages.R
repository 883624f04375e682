# Runs page.R in each folder that is named on the standard input, for test_docs.py.
# One process serves all pages, because loading lme4, pandas and torch takes longer than most pages do.
local({
  requests <- file("stdin", "r")
  attached_at_start <- search()
  repeat {
    folder <- readLines(requests, 1)
    if (length(folder) == 0) break
    setwd(folder)
    result <- try(source("page.R", print.eval = TRUE, encoding = "UTF-8"))
    outcome <- if (inherits(result, "try-error")) "failed" else "ran"
    cat("\nThe page ", outcome, ".\n", sep = "")
    flush(stdout())

    # No page may rely on the variables or the packages of another.
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    for (name in setdiff(search(), attached_at_start)) detach(name, character.only = TRUE)
  }
})
