# All data here are simulated, but for lme4's own.

# An unbalanced experiment, with trials nested in readers, a covariate far from 0, and outcomes of each family.
simulated_study <- function(seed, n_readers = 12, n_items = 10, slope_sd = 0.4) {
  with_seed(seed, {
    rows <- expand.grid(reader = factor(seq_len(n_readers)), item = factor(seq_len(n_items)), word = 1:3)
    rows <- rows[runif(nrow(rows)) < 0.8, ]
    n <- nrow(rows)
    effect <- function(group, sd) rnorm(nlevels(group), 0, sd)[group]
    rows$a <- (as.integer(rows$reader) + as.integer(rows$item)) %% 2 - 0.5
    rows$f <- factor(sample(c("x", "y", "z"), n, TRUE))
    rows$year <- 2000 + rnorm(n, 0, 5)
    rows$o <- runif(n, -0.3, 0.3)
    mean <- rows$o + effect(rows$reader, 0.7) + effect(rows$item, 0.5) + effect(rows$reader:rows$item, 0.4) +
      rows$a * (0.3 + effect(rows$reader, slope_sd) + effect(rows$item, slope_sd))
    transform(rows, y = mean + rnorm(n), yes = rbinom(n, 1, plogis(mean)), of_5 = rbinom(n, 5, plogis(mean)),
              count = rpois(n, exp(mean)))
  })
}

quietly <- function(work) suppressWarnings(suppressMessages(work))

fitted_by_default <- function(formula, data, ...) quietly(et_lmer(formula, data, repeated = TRUE, ...))

# With the checks and the Hessian at any size, and with modes that are exact.
glmer_by_hand <- function(formula, data, family) {
  control <- lme4::glmerControl("bobyqa", calc.derivs = TRUE, tolPwrss = 1e-12)
  quietly(lme4::glmer(formula, data, family, control = control))
}

# A model's criterion beside lme4's, as functions of lme4's parameters, and a random value of those.
both_criteria <- function(formula, data, family = NULL, reml = TRUE, solver = solver_for) {
  if (is.null(family)) {
    parsed <- lme4::lFormula(formula, data, REML = reml)
    theirs <- quietly(lme4::lmer(formula, data, REML = reml, devFunOnly = TRUE))
  } else {
    parsed <- lme4::glFormula(formula, data, family)
    control <- lme4::glmerControl(tolPwrss = 1e-13)
    theirs <- quietly(lme4::glmer(formula, data, family, control = control, devFunOnly = TRUE))
  }
  layout <- effects_layout(parsed$reTrms)
  criterion <- criterion_of(parsed, layout, solver(layout))
  of_root <- seq_along(layout$places)
  map <- block_diagonal(list(theta_map(layout), criterion$fixed_map))
  list(
    layout = layout, criterion = criterion, theirs = function(whitened) theirs(drop(map %*% whitened)),
    ours = function(whitened) criterion$at(as_triangle(whitened[of_root], layout), whitened[-of_root]),
    whitened = c(runif(length(of_root), 0.1, 0.8), criterion$fixed + rnorm(length(criterion$fixed), 0, 0.1))
  )
}

expect_lme4s_gradient <- function(both, tolerance) {
  at <- both$whitened
  point <- both$ours(at)
  expect_equal(point$value, both$theirs(at), tolerance = tolerance / 100)
  root <- as_triangle(at[seq_along(both$layout$places)], both$layout)
  differences <- vapply(seq_along(at), function(k) {
    (both$ours(replace(at, k, at[k] + 1e-4))$value - both$ours(replace(at, k, at[k] - 1e-4))$value) / 2e-4
  }, 0)
  gradient <- c(2 * (point$gradient %*% root)[both$layout$places], point$fixed_gradient)
  expect_equal(gradient, differences, tolerance = 1e-5)
}

random_parts <- c(
  "(a | reader) + (a + f | item)", "(a + year || reader) + (1 | item)", "(1 | reader / item) + (0 + f | item)",
  "(year | reader) + (1 | word)"
)

test_that("the criteria are lme4's, and their gradients are the finite differences, with either solver", {
  withr::local_seed(1)
  for (seed in seq_along(random_parts)) {
    study <- simulated_study(seed)
    of <- function(outcome) as.formula(paste(outcome, "~ a + f + offset(o) +", random_parts[seed]))
    for (solver in list(dense_solver, sparse_solver)) {
      expect_lme4s_gradient(both_criteria(of("y"), study, reml = seed %% 2 == 0, solver = solver), 1e-8)
      family <- list(binomial(), binomial("probit"), binomial("cloglog"), poisson())[[seed]]
      outcome <- c("yes", "cbind(of_5, 5 - of_5)", "yes", "count")[seed]
      expect_lme4s_gradient(both_criteria(of(outcome), study, family, solver = solver), 1e-5)
    }
  }
})

test_that("the solvers give the same gradient where a variance is zero", {
  withr::local_seed(1)
  formula <- y ~ a + (a + f | reader) + (a | item)
  gradient_by <- function(solver) {
    both <- both_criteria(formula, simulated_study(1), solver = solver)
    both$criterion$at(diag(c(0.5, 0, 0.3, 0.2, 0.4, 0)), numeric())$gradient
  }
  expect_equal(gradient_by(dense_solver), gradient_by(sparse_solver), tolerance = 1e-9)
})

test_that("groups that seldom meet give the same gradient", {
  withr::local_seed(1)
  rows <- data.frame(reader = factor(sample(70, 300, TRUE)), word = factor(sample(60, 300, TRUE)), x = rnorm(300))
  rows <- transform(rows, y = rnorm(300), yes = rbinom(300, 1, 0.5))
  expect_lme4s_gradient(both_criteria(y ~ x + (x | reader) + (1 | word), rows), 1e-8)
  expect_lme4s_gradient(both_criteria(yes ~ x + (x | reader) + (1 | word), rows, binomial()), 1e-5)
})

test_that("the formula for the curvature gives the gradient's differences", {
  withr::local_seed(1)
  for (reml in c(TRUE, FALSE)) {
    both <- both_criteria(y ~ a + f + (a + year | reader) + (a || item) + (1 | word), simulated_study(1), reml = reml)
    point <- c(both$ours(both$whitened), both["whitened"])
    expected <- differenced_curvature(point, both$criterion, both$layout)
    expect_equal(exact_curvature(point, both$criterion, both$layout), expected, tolerance = 1e-4)
  }
})

test_that("linear fits are lmerTest's, with their degrees of freedom", {
  for (seed in 1:6) {
    study <- simulated_study(seed, n_readers = 16, n_items = 14, slope_sd = 0.8)
    formula <- if (seed <= 3) y ~ a * f + (a | reader) + (a | item) else y ~ a + offset(o) + (a || reader / item)
    model <- fitted_by_default(formula, study, reml = seed %% 2 == 0)
    by_hand <- quietly(lmerTest::lmer(formula, study, REML = seed %% 2 == 0, control = lme4::lmerControl("bobyqa")))
    expect_equal(et_summary(model)$optimizer, "gradient")
    expect_gte(as.numeric(logLik(model)), as.numeric(logLik(by_hand)) - 1e-6)
    if (seed <= 3) {
      expect_equal(coef(summary(model)), coef(summary(by_hand)), tolerance = 1e-4)
      expect_equal(anova(model)$DenDF, anova(by_hand)$DenDF, tolerance = 1e-3)
      expect_equal(model@vcov_varpar, by_hand@vcov_varpar, tolerance = 1e-3)
    }
  }
})

test_that("binomial and Poisson fits are glmer's", {
  study <- simulated_study(2, slope_sd = 1)
  for (family in list(binomial(), binomial("probit"), binomial("cloglog"), poisson())) {
    outcome <- if (family$family == "poisson") "count" else "cbind(of_5, 5 - of_5)"
    formula <- as.formula(paste(outcome, "~ a + offset(o) + (a | reader) + (1 | item)"))
    model <- fitted_by_default(formula, study, family = family)
    by_hand <- glmer_by_hand(formula, study, family)
    expect_equal(et_summary(model)$optimizer, "gradient")
    expect_equal(logLik(model), logLik(by_hand), tolerance = 1e-6)
    expect_equal(coef(summary(model))[, 1:2], coef(summary(by_hand))[, 1:2], tolerance = 2e-3)
    expect_equal(predict(model), predict(by_hand), tolerance = 1e-3)
  }
})

test_that("a predictor's unit and origin change no fit", {
  study <- simulated_study(3, slope_sd = 0.8)
  plain <- fitted_by_default(y ~ a + (a | reader) + (1 | item), study)
  moved <- fitted_by_default(y ~ a + (b | reader) + (1 | item), transform(study, b = 20 * a + 50, y = y + 1e6))
  expect_equal(et_summary(moved)$log_lik, et_summary(plain)$log_lik, tolerance = 1e-7)
  expect_equal(et_summary(moved)$fixed$df, et_summary(plain)$fixed$df, tolerance = 1e-3)
})

test_that("they change no test of a logistic model either", {
  study <- simulated_study(2, slope_sd = 1)
  tests_with <- function(values) {
    formula <- cbind(of_5, 5 - of_5) ~ b + (b | reader) + (1 | item)
    result <- et_summary(fitted_by_default(formula, transform(study, b = values), family = "binomial"))
    c(result[c("singular", "converged", "optimizer", "log_lik")], z = result$fixed$statistic[2])
  }
  plain <- tests_with(study$a)
  expect_false(plain$singular)
  for (values in list(study$a * 1e-4, study$a * 123457, study$a + 100)) {
    expect_equal(tests_with(values), plain, tolerance = 1e-3)
  }
})

test_that("a start keeps its fixed effects under odd names", {
  odd <- stats::setNames(simulated_study(1)[c("yes", "o", "reader")], c("yes", "my x", "reader"))
  roles <- list(covariates = "my x", groups = "reader")
  settings <- list(formula = "yes ~ `my x` + (1 | reader)", family = "binomial", factorial = roles)
  first <- run_model(settings, odd, "", names(odd), NULL)
  settings$start <- jsonlite::parse_json(jsonlite::toJSON(first$result$factorial$start, auto_unbox = TRUE, digits = NA))
  expect_gt(first$model@optinfo$feval, 2)
  expect_equal(run_model(settings, odd, "", names(odd), NULL)$model@optinfo$feval, 1)
})

test_that("a variance whose best value is zero is exactly zero, and no optimizer is tried after it", {
  model <- fitted_by_default(Yield ~ (1 | Batch), lme4::Dyestuff2)
  expect_identical(model@theta, 0)
  expect_equal(et_summary(model)$attempts[1:3], data.frame(optimizer = "gradient", converged = TRUE, singular = TRUE))
  expect_equal(et_summary(model)$fixed$df, 29)
})

test_that("a variance that starts at zero grows if it should", {
  method <- fitting_method("gaussian", NULL, TRUE, NULL, any_mixed = TRUE)
  call <- model_call(quote(Reaction ~ Days + (Days | Subject)), method, NULL)
  start <- list(effects = c("Subject (Intercept)", "Subject Days"), covariance = matrix(0, 2, 2))
  fit <- gradient_fit(call, new_scope(lme4::sleepstudy), start)
  expect_equal(lme4::REMLcrit(fit$model), 1743.628272, tolerance = 1e-9)
  # From the optimum, there is nothing left to do.
  expect_equal(gradient_fit(call, new_scope(lme4::sleepstudy), start_of(fit$model))$model@optinfo$feval, 1)
})

test_that("lme4's optimizers take over where lme4 does not accept the optimum", {
  formula <- Reaction ~ Days + (Days | Subject)
  # A search that stops early, and claims a minimum.
  local_mocked_bindings(least_gain = 1)
  result <- et_summary(fitted_by_default(formula, lme4::sleepstudy))
  expect_equal(result$attempts$optimizer, c("gradient", "nloptwrap"))
  expect_equal(result$attempts$converged, c(FALSE, TRUE))
  expect_match(c(result$notes, result$messages), "those of nloptwrap, which .* the gradient search", all = FALSE)
  expect_equal(result$optimizer, "nloptwrap")
  expect_equal(result$reml_criterion, 1743.628272, tolerance = 1e-9)
})

test_that("lme4's optimizers take over where its criterion is not ours", {
  original <- linear_criterion
  local_mocked_bindings(linear_criterion = function(layout, solver, x, y, reml) original(layout, solver, x, y, !reml))
  expect_equal(et_summary(fitted_by_default(Yield ~ (1 | Batch), lme4::Dyestuff2))$optimizer, "nloptwrap")
})

test_that("lme4 alone fits what the search does not take, and what the user gives to an optimizer", {
  optimizers <- function(...) et_summary(fitted_by_default(..., retry = FALSE))$attempts$optimizer
  sleep <- lme4::sleepstudy
  expect_equal(optimizers(Reaction ~ Days + (1 | Subject), sleep, optimizer = "bobyqa"), "bobyqa")
  expect_equal(optimizers(Reaction ~ 0 + (1 | Subject), sleep), "nloptwrap")
  expect_equal(optimizers(round(Reaction) ~ Days + (1 | Subject), sleep, family = poisson("sqrt")), "Nelder_Mead")
  if (has_covariance_structures()) {
    expect_equal(optimizers(Reaction ~ Days + cs(Days | Subject), sleep), "nloptwrap")
    expect_equal(optimizers(Reaction ~ Days + diag(Days | Subject, hom = TRUE), sleep), "nloptwrap")
    expect_equal(optimizers(Reaction ~ Days + diag(Days | Subject), sleep), "gradient")
  }
})

test_that("lme4's functions that search again work on the model", {
  model <- fitted_by_default(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
  expect_equal(lme4::fixef(lme4::refit(model, 2 * lme4::sleepstudy$Reaction)), 2 * lme4::fixef(model))
  expect_equal(as.vector(quietly(confint(model, "Days"))), c(7.358653, 13.57592), tolerance = 1e-5)
  expect_equal(lmerTest::ranova(model)$LRT[2], 42.837, tolerance = 1e-4)
  means <- summary(emmeans::emmeans(model, "Days", lmer.df = "satterthwaite"))
  expect_equal(means$df, 17, tolerance = 1e-4)
})

test_that("a long fit shows its progress", {
  local_mocked_bindings(progress_interval = 0)
  said <- capture_messages(et_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy))
  expect_match(said, "^Fitting, [0-9]+ s: ")
  expect_match(said, "step [0-9]+, log-likelihood -871.814", all = FALSE)
  expect_match(capture_messages(et_lmer(Reaction ~ (1 | Subject), lme4::sleepstudy, optimizer = "bobyqa")), "bobyqa")
})
