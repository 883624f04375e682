sleep <- transform(lme4::sleepstudy, slow = Reaction > 300)
model <- et_lmer(Reaction ~ Days + (Days | Subject), sleep)

test_that("tidy and glance give the published figures of sleepstudy, under broom's names", {
  # Bates, Maechler, Bolker and Walker (2015), J. Stat. Softw. 67(1).
  table <- tidy(model)
  expect_named(table, c(
    "effect", "group", "term", "estimate", "std.error", "statistic", "df", "p.value", "conf.low", "conf.high"
  ))
  expect_identical(table$term[-(1:2)], c("sd__(Intercept)", "sd__Days", "cor__(Intercept).Days", "sd__Observation"))
  expect_equal(table$estimate, c(251.405, 10.467, 24.740, 5.922, 0.066, 25.592), tolerance = 1e-4)
  narrow <- tidy(model, effects = "fixed", conf.level = 0.5)
  expect_equal(narrow$conf.high, c(251.405, 10.467) + qt(0.75, 17) * c(6.825, 1.546), tolerance = 1e-4)
  published <- data.frame(nobs = 180, sigma = 25.592, REMLcrit = 1743.6)
  expect_equal(glance(model)[names(published)], published, tolerance = 1e-4)
})

test_that("each engine's model gives its own coefficients, fitted values and residuals", {
  fit <- function(...) quietly(et_lmer(..., data = sleep, where = ~ Days > 0, center = "Days"))
  models <- list(
    fit(Reaction ~ Days), fit(slow ~ Days, family = "binomial"), fit(slow ~ Days + (1 | Subject), family = "binomial"),
    fit(Reaction ~ Days + (1 | Subject), family = "gamma", link = "log"), fit(Reaction ~ s(Days, k = 4) + (1 | Subject))
  )
  for (one in models) {
    expect_equal(tidy(one, "fixed")$p.value, et_summary(one)$fixed$p_value)
    expect_equal(glance(one)$AIC, AIC(one))
    rows <- augment(one, type.predict = "response", type.residuals = "response")
    expect_identical(rows$Days, sleep$Days[sleep$Days > 0])
    expect_equal(rows$.fitted + rows$.resid, as.numeric(rows[[all.vars(formula(one))[1]]]))
    expect_equal(augment(one, newdata = sleep[2:3, ])$.fitted, augment(one)$.fitted[1:2])
    again <- quietly(update(one, . ~ .))
    expect_equal(predict(again, sleep[2:3, ]), predict(one, sleep[2:3, ]), tolerance = 1e-3)
    expect_error(et_summary(again), "straight from et_lmer")
  }
  expect_equal(tidy(models[[5]], "smooth")$edf, unname(summary(models[[5]])$edf[1]))
  expect_equal(tidy(models[[2]], exponentiate = TRUE)$estimate, unname(exp(coef(models[[2]]))))
})

test_that("augment gives the user's own rows, in their own units", {
  odd <- stats::setNames(sleep[180:1, ], c("RT (ms)", "Days", "Subject", "slow"))
  odd$Days[2] <- NA
  one <- quietly(et_lmer(log(`RT (ms)`) ~ Days + (1 | Subject), odd, scale = "Days", where = ~ `RT (ms)` < 400))
  used <- odd[which(odd$`RT (ms)` < 400 & !is.na(odd$Days)), ]
  rows <- augment(one, data = odd)
  expect_identical(rows[names(odd)], used)
  expect_equal(rows$.fitted + rows$.resid, log(used$`RT (ms)`))
  expect_equal(rows$`log(\`RT (ms)\`)`, log(used$`RT (ms)`))
  expect_error(augment(one, data = odd[180:1, ]), "same rows in the same order")
  computed <- quietly(et_lmer(Reaction ~ weeks, sleep, compute = list(weeks = ~ Days / 7), scale = "weeks"))
  expect_equal(augment(computed)$weeks, sleep$Days / 7)
})

test_that("a withheld figure stays withheld, with broom too", {
  loadNamespace("broom")
  separated <- quietly(et_lmer(y ~ x, data.frame(y = rep(0:1, each = 10), x = 1:20), family = "binomial"))
  expect_true(all(is.na(broom::tidy(separated)[2, c("estimate", "std.error", "p.value", "conf.low")])))
  expect_error(broom::tidy(separated, conf.method = "profile"), "cannot be trusted")
})

test_that("other models are left to broom, and an updated one has no stale results", {
  loadNamespace("broom")
  expect_s3_class(tidy(lm(Reaction ~ Days, sleep)), "tbl_df")
  smaller <- update(quietly(et_lmer(Reaction ~ Days, sleep)), . ~ 1)
  expect_equal(expect_silent(tidy(smaller))$estimate, mean(sleep$Reaction))
  refits <- list(update(model, . ~ . - Days), lme4::refit(model, rev(sleep$Reaction)), lme4::refitML(model))
  for (refit in refits) expect_error(et_summary(refit), "straight from et_lmer")
})

test_that("a comparison keeps its two tests apart, and has each row's gain", {
  test <- et_compare(Reaction ~ Days + (1 | Subject), Reaction ~ (1 | Subject), sleep, folds = 3, fold_by = "Subject")
  row <- tidy(test)
  expect_equal(row$p.value, pchisq(row$statistic, 1, lower.tail = FALSE))
  expect_equal(row$held.out.conf.low, test$held_out_gain - 1.959964 * test$held_out_std_error)
  expect_equal(glance(test)[c("nobs", "n.models", "n.folds")], data.frame(nobs = 180, n.models = 1, n.folds = 3))
  rows <- augment(test)
  expect_equal(mean(rows[[grep("^gain", names(rows))]]), test$held_out_gain)
  expect_error(augment(quietly(et_compare(Reaction ~ Days, Reaction ~ 1, sleep))), "folds = 10")
})

test_that("a study's tables are tidied, and an option that would be ignored is refused", {
  skip_without_python()
  texts <- list("Owls hunt small rodents after dark.", "Rain fell on the old town all day.", "We left before noon.")
  corpus <- quietly(et_eyelm_simulate(c(texts, "Her brother keeps bees in the garden."), readers = 12))
  ids <- unique(corpus$fixations$reader_id)
  corpus$readers <- data.frame(reader_id = ids, score = withr::with_seed(1, sample(12)))

  quality <- quietly(et_inspect(corpus))
  expect_equal(sum(tidy(quality)$n_fixations), nrow(corpus$fixations))
  expect_equal(glance(quality)[c("nobs", "n.readers")], data.frame(nobs = 48, n.readers = 12))

  study <- quietly(et_proficiency(corpus, "score"))
  first <- subset(tidy(study), measure == "mean_entropy" & adjusted_for == "none")
  by_hand <- cor.test(~ mean_entropy + score, augment(study))
  expect_equal(c(first$estimate, first$p.value), unname(c(by_hand$estimate, by_hand$p.value)))
  expect_true(glance(study)$simulated)
  expect_error(tidy(study, exponentiate = TRUE), "no option `exponentiate`")
  expect_error(augment(study, newdata = corpus$readers), "no option `newdata`")
  expect_error(tidy(study, "effects"), "There are: correlations")

  predicted <- quietly(et_predict_readers(corpus, "score", folds = 2, shuffles = 0))
  rows <- augment(predicted)
  expect_equal(rows$.fitted + rows$.resid, corpus$readers$score[match(rows$reader_id, ids)])
  expect_equal(tidy(predicted, "gains")$estimate, predicted$tables$gains$gain)
  expect_equal(glance(predicted)$n.readers, 12)
})
