# The peer of `eyetools power` in benchmark_models.py: a plain loop that simulates a 2 x 2 in a Latin square, and fits
# each study with lmerTest. Prints the power for each effect.
#
# Rscript benchmark_models_power.R DESIGN_AS_JSON

suppressMessages(library(lmerTest))
design <- jsonlite::fromJSON(commandArgs(TRUE))
data <- expand.grid(reader_id = seq_len(design$readers), item = seq_len(design$items))
cell <- (data$reader_id + data$item) %% 4
data <- transform(data, a = cell %% 2 - 0.5, b = cell %/% 2 - 0.5)
x <- model.matrix(~ a * b, data)
effects <- unlist(design$effects)

random_part <- function(group) {
  sds <- unlist(design$sds[c(group, paste0(group, ":", colnames(x)[-1]))])
  draws <- matrix(rnorm(max(data[[group]]) * ncol(x)), ncol = ncol(x)) %*% diag(sds)
  rowSums(x * draws[data[[group]], ])
}

one_study <- function(seed) {
  set.seed(seed)
  fixed_part <- drop(x[, names(effects)] %*% effects)
  data$gaze <- fixed_part + random_part("reader_id") + random_part("item") + rnorm(nrow(data), 0, design$sds$residual)
  model <- suppressMessages(suppressWarnings(lmer(as.formula(design$formula), data)))
  coef(summary(model))[names(effects), "Pr(>|t|)"]
}

p_values <- do.call(rbind, parallel::mclapply(seq_len(design$simulations), one_study, mc.cores = design$cores))
stopifnot(is.numeric(p_values))
cat(jsonlite::toJSON(as.list(colMeans(p_values < 0.05)), auto_unbox = TRUE))
