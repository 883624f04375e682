sleep <- lme4::sleepstudy

test_that("et_lmer returns the published sleepstudy model, and lme4's own functions work on it", {
  expect_silent(model <- et_lmer(Reaction ~ Days + (Days | Subject), sleep))
  expect_s4_class(model, "lmerModLmerTest")
  expect_equal(unname(lme4::fixef(model)), c(251.405105, 10.467286), tolerance = 1e-8)
  expect_equal(lme4::REMLcrit(model), 1743.628272, tolerance = 1e-9)
  expect_equal(unname(predict(model, data.frame(Days = 1), re.form = NA)), 251.405105 + 10.467286, tolerance = 1e-8)
  expect_equal(anova(model)$NumDF, 1)
  smaller <- update(model, . ~ . - Days)
  expect_equal(suppressMessages(anova(model, smaller))$Chisq[2], 23.537, tolerance = 1e-4)
  expect_error(et_summary(smaller), "straight from et_lmer", class = "eyetools_error")
})

test_that("a family can be given as in glmer", {
  sick <- cbind(incidence, size - incidence) ~ period + (1 | herd)
  expect_message(model <- et_lmer(sick, lme4::cbpp, family = binomial), "Coding of period")
  # As glmmTMB gives it, and glmer with tolPwrss = 1e-12.
  expect_equal(as.numeric(logLik(model)), -92.026282, tolerance = 1e-7)
  expect_equal(nrow(summary(emmeans::emmeans(model, "period"))), 4)
})

test_that("contrasts that the user set are kept, or refused when their levels are gone", {
  cake <- lme4::cake
  contrasts(cake$recipe) <- cbind(ab = c(-0.5, 0.5, 0), c = c(-1, -1, 2) / 3)
  formula <- angle ~ recipe + temperature + (1 | replicate)
  expect_equal(lme4::fixef(suppressMessages(et_lmer(formula, cake))), lme4::fixef(lme4::lmer(formula, cake)))
  expect_error(et_lmer(formula, cake, where = ~ recipe != "C"), "droplevels")
})

test_that("a formula sees neither the workspace nor other functions", {
  outside <- sleep$Days
  expect_error(et_lmer(Reaction ~ outside, sleep), "no column outside", class = "eyetools_error")
  trace <- withr::local_tempfile()
  expect_error(et_lmer(bquote(Reaction ~ file.create(.(trace))), sleep), "not allowed")
  expect_false(file.exists(trace))
})

test_that("a singular fit is a warning, and dropped rows are a message", {
  shared <- data.frame(reader = rep(1:6, each = 4), gaze = c(200, 230, 190, 260))
  expect_match(capture_warnings(et_lmer(gaze ~ (1 | reader), shared)), "The fit is singular", all = FALSE)
  sleep$Days[1:3] <- NA
  expect_message(et_lmer(Reaction ~ Days + (1 | Subject), sleep), "177 rows.*3 rows \\(missing Days")
})

test_that("et_compare equals anova, and leaves the random numbers alone", {
  larger <- Reaction ~ Days + (1 | Subject)
  smaller <- Reaction ~ (1 | Subject)
  set.seed(5)
  before <- .Random.seed
  test <- et_compare(larger, smaller, dplyr::as_tibble(sleep), folds = 3, fold_by = "Subject")
  expect_identical(.Random.seed, before)
  by_hand <- suppressMessages(anova(lme4::lmer(larger, sleep), lme4::lmer(smaller, sleep)))
  expect_equal(test$chisq, by_hand$Chisq[2], tolerance = 1e-6)
  expect_gt(test$held_out_gain, 0)
})

test_that("a model is saved, plotted and refitted from a file through Python, without rpy2", {
  skip_without_python()
  folder <- withr::local_tempdir()
  et_save(sleep, file.path(folder, "sleep.csv"))
  model <- et_lmer(Reaction ~ Days + (Days | Subject), file.path(folder, "sleep.csv"))
  et_save(model, file.path(folder, "model.csv"), file.path(folder, "model.R"))
  expect_equal(read.csv(file.path(folder, "model.csv"))$estimate[1:2], c(251.405105, 10.467286), tolerance = 1e-8)
  script <- new.env()
  withr::with_options(list(contrasts = getOption("contrasts")), {
    capture.output(suppressMessages(source(file.path(folder, "model.R"), script)))
  })
  expect_equal(lme4::fixef(script$model), lme4::fixef(model))
  withr::with_pdf(NULL, expect_silent(print(et_plot(model, "residuals"))))
  expect_match(et_methods(model), "We analysed 180 observations")
  from_python <- call_python("lmer", Reaction ~ Days + (Days | Subject), sleep)
  expect_equal(lme4::fixef(from_python), lme4::fixef(model))
  expect_false(reticulate::py_eval("'rpy2' in __import__('sys').modules"))
})

test_that("other data are never fitted without the options", {
  model <- suppressMessages(et_lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy, where = ~ Days > 1))
  expect_error(update(model, data = lme4::sleepstudy), "used")
  expect_equal(nobs(update(model, . ~ . - Days)), 144)
})

test_that("lme4's habits and a lost record get a hint", {
  fit <- function(...) et_lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy, ...)
  expect_error(fit(REML = FALSE), "Use `reml`")
  expect_error(fit(where = Days > 2), "with a ~")
  expect_message(fit(scale = "Days"), "mean 4.5, SD 2.88")
  expect_equal(nrow(et_summary(suppressMessages(fit(factor = "Days", means = ~Days)))$means), 10)
  lost <- cbind(lme4::sleepstudy, text_id = 1, surprisal = 2)
  expect_message(et_lmer(Reaction ~ Days + (1 | Subject), lost), "lost eyetools' record")
})

test_that("where takes the caller's variables, and a column wins over one", {
  n_fitted <- function(where) nobs(suppressMessages(et_lmer(Reaction ~ 1, sleep, where = where)))
  for (day in c(2, 7)) expect_equal(n_fitted(~ Days >= day), 18 * (10 - day))
  readers <- list(few = factor(c("308", "309")))
  expect_equal(n_fitted(~ Subject %in% readers$few), 20)
  first_ids <- 1:310
  expect_equal(n_fitted(~ Subject %in% first_ids), 30)
  list2env(list(Days = 4), environment())
  expect_equal(n_fitted(~ Days == .env$Days), 18)
  expect_equal(nobs(suppressMessages(et_lmer(Reaction ~ 1, sleep, where = "Days < day"))), 126)
  expect_error(n_fitted(~ Days == Days), "write .env\\$Days", class = "eyetools_error")
  expect_error(n_fitted(~ Subject == readers$few), "several after %in%")
})

test_that("a model of columns with odd names takes the user's own table", {
  odd <- stats::setNames(sleep, c("RT (ms)", "day no.", "Reader Id"))
  model <- et_lmer(`RT (ms)` ~ `day no.` + (`day no.` || `Reader Id`), odd)
  plain <- et_lmer(Reaction ~ Days + (Days || Subject), sleep)
  expect_named(lme4::fixef(model), c("(Intercept)", "`day no.`"))
  expect_equal(unname(coef(summary(model))), unname(coef(summary(plain))))
  expect_equal(predict(model, odd), predict(plain, sleep))
  expect_equal(logLik(update(model, REML = FALSE)), logLik(update(plain, REML = FALSE)))
})

test_that("the options and their defaults are Python's", {
  skip_without_python()
  declared <- reticulate::py_to_r(python("options")$options_of(public("lmer")))
  expect_setequal(names(declared), names(default_settings()))
  expect_equal(lapply(declared, function(option) option$default), default_settings()[names(declared)])
})

test_that("et_power takes a formula, named sizes and the caller's variables", {
  skip_without_python()
  first <- 5
  result <- suppressMessages(et_power(
    Reaction ~ Days + (1 | Subject), sleep,
    where = ~ Days >= first, readers = c(4, 8), effect = c(Days = 100), simulations = 2, cores = 1
  ))
  expect_equal(
    result$table[c("readers", "n_obs", "power")], data.frame(readers = c(4, 8), n_obs = c(20, 40), power = 1)
  )
})

test_that("several formulas are compared on the same folds, as each would be alone", {
  formulas <- list(line = Reaction ~ Days + (1 | Subject), Reaction ~ log1p(Days) + (1 | Subject))
  baseline <- Reaction ~ (1 | Subject)
  compare <- function(formula) suppressMessages(et_compare(formula, baseline, sleep, folds = 3, fold_by = "Subject"))
  table <- compare(formulas)
  expect_identical(paste(table$model, table$against), c("line baseline", "log1p(Days) baseline", "line log1p(Days)"))
  alone <- vapply(formulas, function(formula) compare(formula)$held_out_gain, 0, USE.NAMES = FALSE)
  expect_equal(table$held_out_gain, c(alone, alone[1] - alone[2]))
  skip_without_python()
  withr::with_pdf(NULL, expect_silent(print(et_plot(table))))
})

test_that("a fixed factor of many levels says why it is slow", {
  table <- data.frame(y = sin(1:640), word = paste0("w", 1:320))
  said <- capture_messages(et_lmer(y ~ word, table))
  expect_match(said[1], "320 columns.*random term")
})

test_that("predict() scales new rows as the table was scaled", {
  sleep <- transform(lme4::sleepstudy, Days = Days + 20, slow = Reaction > 300)
  fit <- function(formula, ...) suppressWarnings(suppressMessages(et_lmer(formula, sleep, ...)))
  models <- list(
    fit(Reaction ~ Days + (Days | Subject), scale = "Days"), fit(Reaction ~ Days, center = "Days"),
    fit(slow ~ Days + (1 | Subject), family = "binomial", scale = "Days")
  )
  for (model in models) expect_equal(predict(model, sleep), predict(model))
  smaller <- update(models[[1]], . ~ Days + (1 | Subject))
  expect_equal(predict(smaller, sleep), fitted(smaller))
  by_hand <- transform(sleep, Days = c(scale(Days)))
  expect_error(predict(models[[1]], by_hand), "look scaled already")
  expect_equal(predict(models[[1]], by_hand, scaled = TRUE), fitted(models[[1]]))
})

test_that("predict() takes codes of conditions and reused ids as the table has them", {
  sleep <- transform(lme4::sleepstudy, phase = Days %/% 4, subject = as.integer(Subject) %% 9)
  sleep$site <- as.integer(sleep$Subject) > 9
  model <- suppressMessages(
    et_lmer(Reaction ~ phase + (1 | subject), sleep, factor = "phase", between_readers = "site")
  )
  by_hand <- lme4::lmer(Reaction ~ factor(phase) + (1 | Subject), sleep)
  expect_equal(predict(model, sleep), fitted(by_hand), tolerance = 1e-6)
})

test_that("codes for missing values, limits and reused ids need no Python", {
  sleep <- transform(lme4::sleepstudy, Reaction = replace(Reaction, 1:3, -999))
  fit <- function(...) suppressMessages(et_lmer(Reaction ~ Days + (1 | Subject), sleep, ...))
  expect_error(fit(), "missing = -999")
  expect_equal(nobs(fit(missing = -999)), 177)
  expect_equal(nobs(fit(limits = list(Reaction = c(0, 400)))), sum(sleep$Reaction > 0 & sleep$Reaction <= 400))
  sleep <- transform(lme4::sleepstudy, group = as.integer(Subject) > 9, Subject = as.integer(Subject) %% 9)
  expect_equal(et_summary(fit(between_readers = "group"))$groups$Subject, 18)
})
