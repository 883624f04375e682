# Two models on the same rows: a likelihood-ratio test, and the gain on held-out texts.

likelihood_ratio <- function(fit, smaller, plan) {
  df <- attr(stats::logLik(fit$model), "df") - attr(stats::logLik(smaller$model), "df")
  delta <- fit$log_lik - smaller$log_lik
  if (df < 0 && is_nested(fit$model, smaller$model)) {
    refuse("The model to compare against, ", as_code(plan$against), ", is the larger of the two. Swap the formulas.")
  }
  nested <- df > 0 && is_nested(smaller$model, fit$model)
  if (!nested) {
    caution(
      "The smaller model is not the larger with terms left out, so a likelihood-ratio test does not apply. ",
      "Compare their AIC, or use `folds`."
    )
  } else if (delta < -same_optimum) {
    caution(
      "The larger model fits worse than the one nested in it, so it is not at its optimum. Try another optimizer."
    )
  } else if (!setequal(bars_in(plan$formula), bars_in(plan$against))) {
    note("The models differ in random effects. A variance cannot be below 0, so the test's p value is conservative.")
  }
  chisq <- if (nested) max(0, 2 * delta) else NA_real_
  list(
    chisq = chisq, df = as.integer(df), p_value = stats::pchisq(chisq, df, lower.tail = FALSE),
    delta_log_lik = delta, against = as_code(plan$against), nested = nested,
    log_lik_against = smaller$log_lik, aic_against = stats::AIC(smaller$model),
    singular = smaller$singular, converged = smaller$converged
  )
}

spans <- function(outer, inner) all(colSums(qr.resid(qr(outer), inner)^2) <= 1e-12 * colSums(inner^2))

offset_of <- function(model) {
  offset <- stats::model.offset(stats::model.frame(model))
  if (is.null(offset)) numeric(stats::nobs(model)) else as.numeric(offset)
}

# By what the columns can express, not by their names: x is nested in poly(x, 2).
is_nested <- function(inner, outer) {
  outer_blocks <- random_blocks(outer)
  is_covered <- function(block) {
    any(vapply(outer_blocks, function(other) {
      identical(match(block$levels, block$levels), match(other$levels, other$levels)) && spans(other$x, block$x)
    }, TRUE))
  }
  spans(fixed_design(outer), cbind(fixed_design(inner), offset_of(inner) - offset_of(outer))) &&
    all(vapply(random_blocks(inner), is_covered, TRUE))
}

held_out_gain <- function(fit, smaller, plan, work) {
  if (!plan$linear && !paste(plan$family, plan$link) %in% c(paste("binomial", family_links$binomial), "poisson log")) {
    refuse("Folds work for linear, binomial and log-Poisson models, not for this family and link. Leave `folds` out.")
  }
  units <- used_rows(work)[[plan$fold_by]]
  if (anyNA(units)) {
    refuse(plan$fold_by, " is missing in ", count(sum(is.na(units))), ", which then have no fold. Fill it in.")
  }
  unit <- match(as.character(units), sorted_levels(as.character(units)))
  if (max(unit) < plan$folds) {
    refuse("There are only ", max(unit), " values of ", plan$fold_by, " for ", plan$folds, " folds. Use fewer folds.")
  }
  fold <- with_seed(plan$seed, sample(rep_len(seq_len(plan$folds), max(unit))))[unit]
  gains <- held_out_log_lik(fit, fold, plan, work) -
    about("In the smaller model: ", held_out_log_lik(smaller, fold, plan, work))
  # Rows of one text are not independent, so the error and the test both work on the sums of whole texts.
  sums <- drop(rowsum(gains, unit))
  deviations <- sums - tabulate(unit) * mean(gains)
  list(
    gain = mean(gains), std_error = sqrt(sum(deviations^2) * length(sums) / (length(sums) - 1)) / length(gains),
    p_value = with_seed(plan$seed, sign_flip_test(sums)), unit = "nats", folds = plan$folds, fold_by = plan$fold_by,
    n_groups = length(sums), seed = plan$seed
  )
}

held_out_log_lik <- function(fit, fold, plan, work) {
  used <- table_of(work)$.used
  log_lik <- numeric(length(fold))
  troubled <- 0
  call <- fit$call
  if (identical(call[[1]], quote(lmerTest::lmer))) call[[1]] <- quote(lme4::lmer)
  call$subset <- quote(.training)
  whole <- list(x = fixed_design(fit$model), offset = offset_of(fit$model), blocks = random_blocks(fit$model))
  for (k in seq_len(plan$folds)) {
    data <- table_of(work)
    data$.training <- replace(used, used, fold != k)
    trained <- fit_once(call, list(scope = new_scope(data)))
    if (is.null(trained$model) || !same_terms(trained$model, whole)) {
      refuse(
        "The model cannot be fitted without fold ", k, ": ",
        if (is.null(trained$model)) trained$error else "a term or a factor's level occurs only there",
        ". Take that term out, or make the folds by another column."
      )
    }
    troubled <- troubled + !is_sound(trained)
    log_lik[fold == k] <- log_density(fit$model, fold == k, predict_rows(trained$model, whole, fold == k), plan)
  }
  if (troubled) caution("In ", troubled, " of ", plan$folds, " folds the fit was singular or did not converge.")
  log_lik
}

block_keys <- function(blocks) vapply(blocks, `[[`, "", "key")

same_terms <- function(model, whole) {
  identical(as.character(names(fixed_estimates(model))), as.character(colnames(whole$x))) &&
    setequal(block_keys(random_blocks(model)), block_keys(whole$blocks))
}

# A group seen in training gets its own effect. One not seen gets none, and its variance instead.
predict_rows <- function(model, whole, rows) {
  mean <- drop(whole$x[rows, , drop = FALSE] %*% fixed_estimates(model)) + whole$offset[rows]
  variance <- numeric(length(mean))
  for (block in random_blocks(model)) {
    new <- whole$blocks[[match(block$key, block_keys(whole$blocks))]]
    x <- new$x[rows, , drop = FALSE]
    seen <- match(as.character(new$levels[rows]), levels(block$levels))
    mean <- mean + ifelse(is.na(seen), 0, rowSums(x * block$modes[seen, , drop = FALSE]))
    variance <- variance + is.na(seen) * block_variance(block, x)
  }
  residual <- if (inherits(model, "merMod")) stats::sigma(model)^2 else mean(stats::residuals(model)^2)
  list(mean = mean, variance = variance, residual = residual)
}

log_density <- function(model, rows, predicted, plan) {
  y <- stats::model.response(stats::model.frame(model))
  y <- as.matrix(if (is.factor(y)) as.integer(y) - 1 else y + 0)[rows, , drop = FALSE]
  if (plan$linear) {
    return(stats::dnorm(y[, 1], predicted$mean, sqrt(predicted$residual + predicted$variance), log = TRUE))
  }
  # There is no residual to add the variance to, so the unseen effects are integrated out.
  nodes <- lme4::GHrule(100)
  expected <- stats::family(model)$linkinv(predicted$mean + outer(sqrt(predicted$variance), nodes[, "z"]))
  trials <- if (ncol(y) == 2) rowSums(y) else 1
  density <- if (plan$family == "poisson") {
    stats::dpois(y[, 1], expected, log = TRUE)
  } else {
    stats::dbinom(y[, 1], trials, expected, log = TRUE)
  }
  density <- matrix(density, nrow(y))
  peak <- apply(density, 1, max)
  peak + log(drop(exp(density - peak) %*% nodes[, "w"]))
}

# One-sided: how often do the texts' gains add up to as much when their signs are left to chance?
sign_flip_test <- function(sums, draws = 9999) {
  observed <- sum(sums) - 1e-12 * sum(abs(sums))
  if (2^length(sums) <= draws) return(mean(Reduce(function(totals, x) c(totals + x, totals - x), sums, 0) >= observed))
  totals <- replicate(draws, sum(sums * sample(c(-1, 1), length(sums), replace = TRUE)))
  (1 + sum(totals >= observed)) / (1 + draws)
}

# Leaves the session's own random numbers as they were.
with_seed <- function(seed, work) {
  session <- globalenv()
  before <- session$.Random.seed
  on.exit(if (is.null(before)) rm(".Random.seed", envir = session) else list2env(list(.Random.seed = before), session))
  set.seed(seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
  work
}
