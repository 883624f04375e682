# What test_smooths.py expects: mgcv run by hand on study.csv, printed as JSON.
suppressMessages(library(mgcv))
d <- read.csv("study.csv", stringsAsFactors = TRUE)
d$word <- factor(paste(d$text_id, d$word_index))
tables <- function(model, ...) {
  tests <- summary(model, ...)
  list(
    fixed = unname(tests$p.table), smooths = unname(tests$s.table), log_lik = logLik(model)[1], aic = AIC(model)
  )
}
out <- list()

model <- gam(
  log(gaze) ~ cond + s(x) + te(z, u, k = 3) + s(reader_id, bs = "re") + s(x, reader_id, bs = "re"),
  data = d, method = "REML"
)
out$small <- tables(model)
invisible(capture.output(out$std_devs <- unname(gam.vcomp(model)$vc[4:6, 1])))
at <- function(...) {
  rows <- expand.grid(modifyList(list(x = mean(d$x), z = mean(d$z), u = mean(d$u)), list(...)))
  design <- function(cond) {
    predict(model, cbind(rows, cond, reader_id = "r0"), "lpmatrix", exclude = c("s(reader_id)", "s(x,reader_id)"))
  }
  x <- (design("a") + design("b")) / 2
  list(estimate = drop(x %*% coef(model)), std_error = sqrt(rowSums((x %*% model$Vp) * x)))
}
ends <- function(values) quantile(values, c(0.01, 0.99), type = 1, names = FALSE)
along <- function(values, n) seq(ends(values)[1], ends(values)[2], length.out = n)
out$curve <- at(x = along(d$x, 41))
out$surface <- at(z = along(d$z, 25), u = along(d$u, 25))

by_level <- gam(gaze ~ cond + s(x, by = cond), data = d, weights = n, method = "REML")
out$by_level <- tables(by_level)
out$level_b <- predict(by_level, data.frame(cond = "b", x = ends(d$x[d$cond == "b"])))
out$shares <- tables(gam(share ~ s(x) + s(reader_id, bs = "re"), binomial, d, weights = n, method = "REML"))
out$random_curves <- tables(suppressWarnings(
  gam(gaze ~ s(x) + s(x, reader_id, bs = "fs", k = 4, m = 1), data = d, method = "REML")
))

# A word has three readings, so these are slow enough by gam() and are left to bam() by eyetools.
with_words <- gaze ~ s(x) + s(word, bs = "re")
out$large <- tables(bam(with_words, data = d, discrete = TRUE), re.test = FALSE)
out$large_by_gam <- tables(gam(with_words, data = d, method = "REML"), re.test = FALSE)
out$bend <- summary(gam(gaze ~ x + s(x, m = c(2, 0)) + s(word, bs = "re"), data = d, method = "REML"))$s.table[1, ]

score <- function(formula) -gam(formula, data = d, method = "ML")$gcv.ubre[[1]]
out$gain <- score(gaze ~ s(x) + s(text_id, bs = "re")) - score(gaze ~ x + s(text_id, bs = "re"))
out$large_gain <- score(with_words) - score(gaze ~ x + s(word, bs = "re"))

# Leave one text out. That text is new, and the readers are not.
held_out <- function(formula) {
  unsplit(lapply(split(d, d$text_id), function(test) {
    training <- droplevels(d[d$text_id != test$text_id[1], ])
    model <- gam(formula, data = training, weights = n, method = "ML")
    invisible(capture.output(of_texts <- gam.vcomp(model)))
    of_texts <- (if (is.list(of_texts)) of_texts$vc else of_texts)["s(text_id)", 1]^2
    means <- predict(model, transform(test, text_id = training$text_id[1]), exclude = "s(text_id)")
    dnorm(test$gaze, means, sqrt(model$sig2 / test$n + of_texts), log = TRUE)
  }), d$text_id)
}
out$per_row <- held_out(gaze ~ s(x) + s(reader_id, bs = "re") + s(text_id, bs = "re")) -
  held_out(gaze ~ x + s(reader_id, bs = "re") + s(text_id, bs = "re"))

cat(jsonlite::toJSON(out, auto_unbox = TRUE, digits = I(17)))
