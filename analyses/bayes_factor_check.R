# For bayes_factor_check.py: Rscript bayes_factor_check.R PROGRAMS.rds FOLDER...
#
# Each folder is an analysis with one effect. The functions of its own brms.R fit the model with and without that
# effect, and sampled.csv gets a row for each prior. PROGRAMS.rds keeps the compiled Stan programs.

options(eyetools.define_only = TRUE)
arguments <- commandArgs(trailingOnly = TRUE)
store <- arguments[1]
programs <- if (file.exists(store)) readRDS(store) else new.env()

# Only the widest prior is sampled. Any other's marginal likelihood is that one's, times the posterior mean of the ratio
# of the two priors. `effective` says how many draws that mean rests on.
sampled <- function(script, folder) {
  model <- script$models[[1]]
  design <- script$brms_design(model, script$read_observations(folder))
  widest <- model$priors[[which.max(vapply(model$priors, `[[`, 0, "sd"))]]
  fit <- script$fit_model(model, design, 1, widest)
  with_it <- script$marginal_likelihood(fit)
  without <- script$marginal_likelihood(script$fit_model(model, design, 1, widest, keep = FALSE))
  draws <- as.matrix(fit, variable = "b_b1")[, 1] * design$unit
  rows <- lapply(model$priors, function(prior) {
    ratio <- dnorm(draws, prior[["mean"]], prior[["sd"]]) / dnorm(draws, widest[["mean"]], widest[["sd"]])
    data.frame(
      prior_mean = prior[["mean"]], prior_sd = prior[["sd"]], log_brms = with_it$log - without$log + log(mean(ratio)),
      effective = sum(ratio)^2 / sum(ratio^2), error = sqrt(with_it$error^2 + without$error^2),
      rhat = max(with_it$rhat, without$rhat), divergent = with_it$divergent + without$divergent,
      posterior_mean = mean(draws), posterior_sd = sd(draws), brms = format(packageVersion("brms"))
    )
  })
  do.call(rbind, rows)
}

for (folder in arguments[-1]) {
  script <- new.env()
  sys.source(file.path(folder, "brms.R"), script)
  script$compiled <- programs
  script$settings[c("chains", "warmup", "draws", "adapt_delta", "cores")] <- list(2, 400, 2500, 0.9, 1)
  n_programs <- length(programs)
  seconds <- system.time(tryCatch(
    rows <- suppressWarnings(suppressMessages(sampled(script, folder))),
    finally = if (length(programs) > n_programs) saveRDS(programs, store)
  ))
  # A run that is stopped must not leave half a file, which would count as done.
  write.csv(rows, file.path(folder, "sampled.tmp"), row.names = FALSE)
  file.rename(file.path(folder, "sampled.tmp"), file.path(folder, "sampled.csv"))
  message(basename(folder), ": ", round(seconds[["elapsed"]]), " s")
}
