# The simulated studies of smooth_calibration.py. Prints a row of CSV for each.
#
# Rscript smooth_calibration.R SCRIPTS DESIGN STUDIES

given <- as.list(setNames(commandArgs(TRUE), c("scripts", "design", "studies")))
for (file in list.files(given$scripts, "[.]R$", full.names = TRUE)) source(file)

# Surprisal has a straight effect, and `idle` none. Both belong to the word, and are skewed as surprisal is.
simulate_readings <- function(n_readers, n_texts) {
  words <- expand.grid(word_index = 1:10, text_id = seq_len(n_texts))
  n_words <- nrow(words)
  words$surprisal <- rgamma(n_words, 2, 1 / 3)
  words$idle <- rgamma(n_words, 2, 1 / 3)
  words$effect <- 3 * words$surprisal + rnorm(n_words, 0, 20)
  readings <- merge(data.frame(reader_id = seq_len(n_readers), speed = rnorm(n_readers, 0, 35)), words)
  readings$gaze <- 240 + readings$speed + readings$effect + 50 * (rgamma(nrow(readings), 2) - 2)
  readings$skipped <- rbinom(nrow(readings), 1, plogis(-0.3 - (readings$speed + readings$effect) / 50))
  readings
}

designs <- list(
  means = list(size = c(20, 40), outcome = "gaze", random = "", family = "gaussian"),
  readings = list(size = c(20, 25), outcome = "gaze", random = "+ (1 | reader_id) + (1 | text_id:word_index)"),
  skips = list(
    size = c(20, 25), outcome = "skipped", random = "+ (1 | reader_id) + (1 | text_id:word_index)", family = "binomial"
  ),
  `no-words` = list(size = c(60, 20), outcome = "gaze", random = "+ (1 | reader_id)")
)
design <- designs[[given$design]]

one_study <- function(seed) {
  set.seed(seed)
  data <- simulate_readings(design$size[1], design$size[2])
  if (given$design == "means") {
    data <- aggregate(gaze ~ text_id + word_index + surprisal + idle, data, mean)
  }
  fit <- function(terms, ...) {
    formula <- function(terms) paste(design$outcome, "~", terms, design$random)
    settings <- list(formula = formula(terms[1]), against = formula(terms[2]), family = design$family, ...)
    run_model(settings, data, "The table", names(data), NULL)$result
  }
  bent <- fit(c("s(surprisal)", "surprisal"), curve = "surprisal", folds = 5)
  added <- fit(c("surprisal + s(idle)", "surprisal"))
  plain <- fit(c("s(surprisal) + idle", "s(surprisal)"))
  data.frame(
    engine = bent$engine, smooth = added$smooths$p_value, linearity = bent$curve_tests$p_value %||% NA,
    ratio_bend = bent$comparison$p_value, ratio_smooth = added$comparison$p_value,
    ratio_line = plain$comparison$p_value, held_out = bent$held_out$p_value
  )
}

write.csv(do.call(rbind, lapply(seq_len(as.integer(given$studies)), one_study)), row.names = FALSE)
