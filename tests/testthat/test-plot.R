sleep <- lme4::sleepstudy
model <- quietly(et_lmer(
  log(Reaction) ~ Days + (1 | Subject), sleep,
  curve = "Days", labels = c(Days = "days awake", Reaction = "reaction time")
))

# What the first layer of a kind draws.
drawn <- function(plot, geom) {
  ggplot2::layer_data(plot, Position(function(layer) inherits(layer$geom, geom), plot$layers))
}

test_that("a model's figures show its tables under the user's labels, and can be restyled", {
  result <- et_summary(model)
  plot <- et_plot(model) + ggplot2::theme_bw() + ggplot2::aes(colour = term) + ggplot2::scale_colour_grey()
  expect_equal(
    unlist(drawn(plot, "GeomPointrange")[c("x", "xmin", "xmax")]),
    unlist(result$fixed[2, c("estimate", "conf_low", "conf_high")]),
    ignore_attr = TRUE
  )
  expect_identical(c(levels(plot$data$label), plot$labels$x), c("days awake", "Effect on log reaction time (95% CI)"))
  curves <- et_plot(model, "curves")
  expect_equal(drawn(curves, "GeomRibbon")$ymax, exp(result$curves$conf_high))
  expect_identical(c(curves$labels$x, curves$labels$y), c("Days awake", "Reaction time (ms)"))
  points <- drawn(et_plot(model, "residuals"), "GeomPoint")
  expect_equal(points$y[points$PANEL == 1], unname(residuals(model)))
  expect_equal(points$x[points$PANEL == 2], qnorm(ppoints(180)))
  expect_error(et_plot(model, "curve"), "There are: coefficients, curves")
})

test_that("smooths are drawn for each level, and as surfaces", {
  table <- withr::with_seed(1, data.frame(x = runif(200), z = runif(200), group = c("a", "b"), y = rnorm(200)))
  by_level <- quietly(et_lmer(y ~ group + s(x, by = group, k = 4), table, labels = c(group.b = "second")))
  plot <- et_plot(by_level, "curves")
  expect_identical(levels(plot$data$level), c("group a", "second"))
  expect_length(unique(drawn(plot, "GeomLine")$colour), 2)
  surface <- quietly(et_lmer(y ~ te(x, z, k = 3), table))
  expect_equal(drawn(et_plot(surface, "surfaces"), "GeomTile")$y, et_summary(surface)$surfaces$other_value)
})

test_that("a withheld estimate is not drawn, and the fit's trouble survives a new theme and title", {
  table <- data.frame(y = c(rep(0:1, 10), rep(1, 10)), x = rep(c("a", "b"), c(20, 10)))
  plot <- et_plot(quietly(et_lmer(y ~ x, table, family = "binomial"))) + ggplot2::theme_bw() + ggplot2::ggtitle("Mine")
  expect_identical(drawn(plot, "GeomText")$label, "withheld")
  expect_true(is.na(drawn(plot, "GeomPointrange")$x))
  expect_match(plot$labels$subtitle, "^The fit")
})

test_that("gains are drawn with their intervals", {
  formulas <- list(line = Reaction ~ Days, log = Reaction ~ log1p(Days))
  attr(sleep, "eyetools") <- list(corpus = list(simulated = TRUE))
  gains <- quietly(et_compare(formulas, Reaction ~ 1, sleep, folds = 3, fold_by = "Subject"))
  plot <- et_plot(gains)
  expect_identical(plot$labels$subtitle, "The data are simulated.")
  expect_identical(as.character(plot$data$label), c("line", "log", "line - log"))
  expect_equal(drawn(plot, "GeomPointrange")$xmin, gains$held_out_gain - 1.959964 * gains$held_out_std_error)
})

test_that("et_save writes a ggplot under each name, or changes nothing", {
  withr::local_dir(withr::local_tempdir())
  et_save(et_plot(model) + ggplot2::labs(title = "Mine"), "50%.png", "a.pdf", width = 3, height = 2)
  expect_identical(dim(png::readPNG("50%.png"))[1:2], c(400L, 600L))
  before <- tools::md5sum(c("50%.png", "a.pdf"))
  expect_error(et_save(et_plot(model, "curves"), "a.pdf", "b.jpg"), "End it in one of")
  expect_error(et_save(et_plot(model) + ggplot2::aes(colour = absent), "a.pdf"), "absent")
  expect_identical(tools::md5sum(list.files(all.files = TRUE, no.. = TRUE)), before)
})

test_that("columns and coefficients have the names that Python's figures give them", {
  skip_without_python()
  given <- list(freq = "word frequency", rt = "reading time", total_time = "TT")
  in_python <- python("report.labels")$Labels(given)
  names <- c(
    "gaze", "GD", "rt", "total_time", "freq_lag2", "eyelm_logit_lag1", "mean_gaze", "mean_skipped", "n_readers_gaze",
    "mean_x", "surprisal_context5_layer2_gpt2", "lm_entropy_layer0", "surprisal_gpt2", "RT (ms)", "pH", "skipped"
  )
  for (name in names) {
    expect_identical(measure_label(name, 250, given), reticulate::py_to_r(in_python$measure(name, list(250))))
  }
  cake <- transform(lme4::cake, size = factor(temp > 200, labels = c("1:2", "big")))
  names(cake)[1] <- "the batch"
  fit <- function(...) quietly(et_lmer(..., data = cake))
  models <- list(
    fit(angle ~ recipe * size + log(temp), labels = c(recipe.B = "new", size = "Tin", "log(temp)" = "heat")),
    fit(angle ~ recipe * size, contrast = c(recipe = "sum", size = "half")), fit(angle ~ 0 + recipe + recipe:temp),
    fit(angle ~ temperature + recipe + `the batch`, contrast = c(recipe = "helmert"), where = ~ temp < 220),
    fit(angle ~ recipe * temp, hypothesis = list(ab = ~ (recipe.A + recipe.B) / 2 - recipe.C)),
    fit(angle ~ recipe, hypothesis = list(odd = ~ recipe.C - recipe.A / 3 - 2 * recipe.B / 3))
  )
  for (one in models) {
    ticks <- model_to_python(one)$plot()$axes[0]$get_yticklabels()
    expected <- vapply(python_items(ticks), function(tick) reticulate::py_to_r(tick$get_text()), "")
    expect_identical(wrapped(et_plot(one)$data$label |> as.character(), 200), wrapped(expected, 200))
  }
})

test_that("an experiment's means are drawn with their intervals, and its tables are tidied", {
  skip_without_python()
  cells <- expand.grid(reader_id = 1:8, item = 1:8)
  cells$cond <- c("easy", "hard")[(cells$reader_id + cells$item) %% 2 + 1]
  cells$gaze <- withr::with_seed(1, round(rnorm(64, 250 + 20 * cells$reader_id + 10 * cells$item, 20)))
  results <- quietly(et_experiment(cells, "cond", random = "intercepts", cores = 1, labels = c(cond.hard = "rare")))
  plot <- et_plot(results) + ggplot2::theme_bw()
  expect_identical(levels(plot$data$cond), c("easy", "rare"))
  # With two conditions, the interval within readers is that of their difference over the root of 2.
  by_reader <- tapply(cells$gaze, cells[c("reader_id", "cond")], mean)
  margin <- diff(t.test(by_reader[, 1] - by_reader[, 2])$conf.int) / 2 / sqrt(2)
  expect_equal(drawn(plot, "GeomLinerange")$ymax, unname(colMeans(by_reader)) + margin)
  expect_error(results + ggplot2::theme_bw(), "et_plot\\(results\\)")
  expect_identical(tidy(results)$adj.p.value, results$tables$effects$p_adjusted)
  expect_equal(glance(results)[c("nobs", "n.readers", "n.models")], data.frame(nobs = 64, n.readers = 8, n.models = 1))
  expect_equal(sort(augment(results)$gaze), sort(cells$gaze))
})

test_that("power is drawn and tidied", {
  skip_without_python()
  power <- quietly(et_power(Reaction ~ Days + (1 | Subject), sleep, readers = c(4, 8), simulations = 2, cores = 1))
  expect_equal(drawn(et_plot(power), "GeomPointrange")$ymin, tidy(power)$conf.low)
  expect_equal(glance(power)$simulations, 2)
})
