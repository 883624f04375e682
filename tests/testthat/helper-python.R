# Where RETICULATE_PYTHON is set, as ./run sets it, a Python that does not start is a failure rather than a skip.
skip_without_python <- function() {
  if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) return(invisible())
  tryCatch(python(), eyetools_error = function(error) testthat::skip("the Python half is not installed"))
}
