# One model of benchmark_smooths.py, fitted as an R user would fit it. Prints what `eyetools lmer --json` also has.
#
# Rscript benchmark_smooths.R FITTER TABLE FORMULA LIBRARY

given <- as.list(setNames(commandArgs(TRUE), c("fitter", "table", "formula", "library")))
data <- read.csv(given$table)
formula <- as.formula(given$formula)
library(mgcv)

if (given$fitter == "et_lmer") {
  library(eyetools, lib.loc = given$library)
  result <- et_summary(et_lmer(formula, data))
} else {
  data <- transform(
    data, reader_id = factor(reader_id), text_id = factor(text_id), word = factor(paste(text_id, word_index))
  )
  # The quickest way that mgcv has: the discrete method, and no tests of the random effects.
  model <- bam(formula, data = data, discrete = TRUE)
  tests <- summary(model, re.test = FALSE)$s.table
  result <- list(log_lik = as.numeric(logLik(model)), n_obs = nobs(model), smooths = data.frame(edf = tests[, "edf"]))
}
cat(jsonlite::toJSON(result[c("log_lik", "n_obs", "smooths")], auto_unbox = TRUE, na = "null", digits = I(17)))
