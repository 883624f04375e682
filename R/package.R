#' From Texts and an Eye Tracker's Export to a Mixed-Model Table
#'
#' Run [et_setup()] once. Then [et_features()] makes a table, [et_lmer()] fits it and [et_save()] writes the results.
#' [et_example_export()] gives data to practise on, and `vignette("eyetools")`, if it was built, goes through them.
#'
#' @section Python:
#' Models are fitted, tidied and drawn in R. The rest is done by the Python package, which starts on first use. Its
#' notes arrive as messages, and its errors as conditions of class `eyetools_error`.
#'
#' A flag of the command line is an argument here: `--cross-fit 3` is `cross_fit = 3`, and `--no-bos` is
#' `bos = FALSE`.
#'
#' A result that is no table, corpus, model or ggplot has class `et_object`. It prints, `names()` lists its parts, and
#' `$` gives each as an R value. It lasts for one R session: keep it with [et_save()], not `saveRDS`.
#' @keywords package
"_PACKAGE"

# A section of a help page, made from the options as Python declares them. Only roxygen2 calls this.
option_section <- function(name, title = "Options") {
  lines <- reticulate::py_to_r(python("r_bridge")$options_for_r(public(name)))
  if (name != "read_corpus") lines <- setdiff(lines, option_section("read_corpus"))
  c(paste0("@section ", title, ":"), lines)
}
