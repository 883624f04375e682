# Simulated: 210 words with three readings each, which are enough random effects for bam().
readings <- with_seed(1, {
  word <- rep(1:210, 3)
  size <- sample(2:9, 210, replace = TRUE)[word]
  x <- runif(210, 0, 6)[word]
  gaze <- 200 + 20 * sin(x) + 30 * log(size) + rnorm(210, 0, 10)[word] + rnorm(630, 0, 20)
  data.frame(token = word, size, x, gaze, n = sample(1:9, 630, replace = TRUE))
})

test_that("a bam predicts new rows with a transformed term, and update() keeps its tests", {
  model <- suppressMessages(et_lmer(gaze ~ log(size) + s(x) + (1 | token), readings))
  expect_s3_class(model, "bam")
  expect_equal(c(predict(model, readings[1:5, ])), fitted(model)[1:5], ignore_attr = TRUE)
  expect_equal(summary(update(model), re.test = FALSE)$s.table[1, "F"], et_summary(model)$smooths$statistic)
})

test_that("a weighted gamma model predicts rows that have no weight", {
  quietly(skip_if_not_installed("glmmTMB", "1.1.11"))
  model <- quietly(et_lmer(gaze ~ size + (1 | token), readings, family = "gamma", link = "log", weights = "n"))
  expect_equal(predict(model, readings[1:5, c("size", "token")], type = "response"), unname(fitted(model)[1:5]))
})

test_that("power refuses smooths", {
  expect_error(read_study(list(settings = list(formula = "gaze ~ s(x) + (1 | reader_id)"))), "takes no smooths")
})
