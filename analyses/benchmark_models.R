# One model of benchmark_models.py, fitted as an R user would fit it. Prints what `eyetools lmer --json` also has.
#
# Rscript benchmark_models.R FITTER TABLE FORMULA FAMILY LIBRARY

given <- as.list(setNames(commandArgs(TRUE), c("fitter", "table", "formula", "family", "library")))
data <- read.csv(given$table)
formula <- as.formula(given$formula)

if (given$fitter == "et_lmer") {
  library(eyetools, lib.loc = given$library)
  result <- et_summary(et_lmer(formula, data, family = given$family))
} else {
  model <- switch(given$fitter,
    lmerTest = lmerTest::lmer(formula, data),
    glmer = lme4::glmer(formula, data, given$family, control = lme4::glmerControl("bobyqa")),
    glmmTMB = glmmTMB::glmmTMB(formula, data, given$family, REML = given$family == "gaussian")
  )
  # lmerTest works out its degrees of freedom here.
  coefficients <- coef(summary(model))
  # logLik() gives NA for a singular fit by glmmTMB.
  log_lik <- if (given$fitter == "glmmTMB") -model$fit$objective else as.numeric(logLik(model))
  result <- list(log_lik = log_lik, n_obs = nobs(model))
}
shown <- intersect(c("log_lik", "n_obs", "optimizer"), names(result))
cat(jsonlite::toJSON(result[shown], auto_unbox = TRUE, na = "null", digits = I(17)))
