quietly <- function(work) suppressWarnings(suppressMessages(work))
