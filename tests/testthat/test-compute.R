days <- transform(lme4::sleepstudy, phase = factor(c("early", "middle", "late")[1 + Days %/% 4]))

quietly <- function(work) suppressWarnings(suppressMessages(work))

test_that("computed columns can be texts, formulas, or hold the user's variables", {
  expected <- lme4::fixef(lme4::lmer(log(Reaction) ~ I(Days / 7) + (1 | Subject), days[days$Days / 7 > 0.2, ]))
  week <- 7
  weeks <- 100 # the computed column wins over it
  forms <- list(
    c("y=log(Reaction)", "weeks=Days / 7"), c(y = "log(Reaction)", weeks = "Days / 7"),
    list(y = ~ log(Reaction), weeks = ~ Days / .env$week), list(y ~ log(Reaction), "weeks=Days / 7")
  )
  for (compute in forms) {
    model <- quietly(et_lmer(y ~ weeks + (1 | Subject), days, compute = compute, where = ~ weeks > 0.2))
    expect_equal(unname(lme4::fixef(model)), unname(expected), tolerance = 1e-6)
  }
  expect_error(et_lmer(y ~ Days, days, compute = list(y = log(Reaction))), "begin it with a ~")
  expect_error(et_lmer(y ~ Days, days, compute = ~ log(Reaction)), "takes a name")
  expect_error(et_lmer(y ~ Days, days, compute = list(y = ~ .env$nothing)), "must be a variable of yours")
})

test_that("predict computes the columns of new rows, and update does not ignore them", {
  scores <- c(early = 0, middle = 1, late = 3)
  compute <- list(Days = ~ Days * 2, `my score` = ~ .env$scores[phase])
  by_hand <- transform(days, Days = Days * 2, score = scores[as.character(phase)])
  for (random in c("", "+ (1 | Subject)")) {
    model <- quietly(et_lmer(paste("Reaction ~ Days + `my score`", random), days, compute = compute))
    expected <- quietly(et_lmer(paste("Reaction ~ Days + score", random), by_hand))
    expect_equal(predict(model, days[c(1, 15, 30), ]), predict(expected, by_hand[c(1, 15, 30), ]))
  }
  expect_error(update(model, data = days))
  centred <- quietly(et_lmer(Reaction ~ z, days, compute = "z=Days - mean(Days)"))
  expect_error(predict(centred, days[1:2, ]), "all the table's rows")
})

test_that("a hypothesis matrix gives the contrasts that MASS has for it", {
  successive <- rbind(a = c(-1, 1, 0, 0), b = c(0, -1, 1, 0), c = c(0, 0, -1, 1))
  expect_equal(unname(hypothesis_contrasts(successive)), unname(MASS::contr.sdif(4)))
  completed <- hypothesis_contrasts(successive[1:2, ])
  expect_equal(colnames(completed), c("a", "b", "rest1"))
  expect_equal(unname(completed[, 1:2]), MASS::ginv(successive[1:2, ]))
  expect_equal(unname(crossprod(completed)[3, 1:2]), c(0, 0))
})

test_that("a hypothesis replaces the contrasts of an ordered factor, and emmeans agrees with it", {
  days$phase <- ordered(days$phase, c("early", "middle", "late"))
  planned <- list(slowing = ~ phase.late - (phase.early + phase.middle) / 2)
  model <- quietly(et_lmer(Reaction ~ phase + (1 | Subject), days, hypothesis = planned))
  fixed <- et_summary(model)$fixed
  expect_equal(fixed$term, c("(Intercept)", "slowing", "phase.rest1"))
  means <- emmeans::emmeans(model, "phase", lmer.df = "asymptotic")
  expected <- summary(emmeans::contrast(means, list(c(-0.5, -0.5, 1))))
  expect_equal(c(fixed$estimate[2], fixed$std_error[2]), c(expected$estimate, expected$SE))
})

test_that("both options reach Python", {
  skip_without_python()
  means <- et_describe(days, "late", "y", compute = list(y = ~ Reaction / 2, late = ~ Days > 4), where = ~ y > 0)
  expect_equal(means$mean, c(mean(days$Reaction[days$Days <= 4]), mean(days$Reaction[days$Days > 4])) / 2)
  model <- quietly(et_lmer(y ~ phase, days, compute = "y=Reaction", hypothesis = c(gap = "phase.late - phase.early")))
  expect_match(et_methods(model), "We computed y as Reaction.*so as to estimate gap \\(late")
  result <- quietly(et_power(
    y ~ phase + (1 | Subject), days,
    compute = list(y = ~ log(Reaction)), hypothesis = list(gap = ~ phase.late - phase.early), effect = c(gap = 1),
    where = ~ y > 0, readers = 6, simulations = 2, cores = 1
  ))
  expect_equal(result$table$term, "gap")
})
