# The gain in log-likelihood on held-out items: the folds, a model's predictions for each, and the test of the gain.

# For each fitted row, the number of its `unit` and that unit's `fold`. `by` is the column that gave the units.
deal_folds <- function(plan, work) {
  units <- fold_units(plan, used_rows(work))
  if (anyNA(units$ids)) {
    refuse(units$by, " is missing in ", count(sum(is.na(units$ids))), ", which then have no fold. Fill it in.")
  }
  unit <- match(units$ids, sorted_levels(units$ids))
  n_units <- max(unit)
  if (n_units < plan$folds) {
    refuse(
      "There are only ", n_units, " values of ", units$by, " for ", plan$folds, " folds. Lower ", spell("folds"), "."
    )
  }
  fold_of_unit <- with_seed(plan$seed, sample(rep_len(seq_len(plan$folds), n_units)))
  list(unit = unit, by = units$by, fold = fold_of_unit[unit])
}

# The `ids` of what is held out together, and the column that they come from (`by`). Unless the user chose the column,
# these are items, and an item's versions stay together.
fold_units <- function(plan, rows) {
  by <- plan$fold_by
  ids <- as.character(rows[[by]])
  if (!plan$folds_by_item) return(list(by = by, ids = ids))

  if (!is.null(plan$design$text)) {
    text_column <- planned_name(plan$design$text, plan)
    texts <- as.character(rows[[text_column]])
    # A column such as sentence_id may count the sentences within each passage.
    if (by == text_column || !constant_within(ids, texts)) {
      by <- text_column
      ids <- texts
    } else {
      # A filler may have no item.
      ids <- ifelse(is.na(ids), paste("text", texts), ids)
    }
  }
  if (!is.null(plan$design$reader) && !anyNA(ids)) {
    ids <- joined_versions(ids, rows[[planned_name(plan$design$reader, plan)]])
  }
  list(by = by, ids = ids)
}

# Ids such as 1a and 1b, or high1 and low1, become one item if no reader has two of them.
joined_versions <- function(ids, readers) {
  number_then_version <- "^(\\D*\\d+)[^[:alnum:]]*[[:alpha:]]\\w*$"
  version_then_number <- "^[[:alpha:]]+[^[:alnum:]]*(\\d+)$"
  items <- sub(paste0(number_then_version, "|", version_then_number), "\\1\\2", ids)
  one_version_each <- n_groups(list(readers, items)) == n_groups(list(readers, ids))
  many_have_versions <- n_distinct(ids) >= 1.5 * n_distinct(items)
  if (one_version_each && many_have_versions) items else ids
}

# Each fitted row's log-likelihood under the model fitted without that row's fold.
held_out_log_lik <- function(fit, fold, plan, work) {
  method <- utils::modifyList(method_for(plan, work), list(subset = quote(.training), retry = "never", tests = FALSE))
  if (fit$optimizer %in% engines$lmer$optimizers) {
    method$first_optimizer <- fit$optimizer
  }
  start <- start_of(fit$model)
  whole <- list(
    rows = used_rows(work), x = fixed_design(fit$model), offset = offset_of(fit$model),
    blocks = random_blocks(fit$model)
  )
  weights <- row_weights(plan, work)

  data <- table_of(work)
  log_lik <- numeric(length(fold))
  n_unsound <- 0
  for (k in seq_len(plan$folds)) {
    is_held_out <- fold == k
    data$.training <- replace(data$.used, data$.used, !is_held_out)
    trained <- best_fit(fit$formula, method, new_scope(data), start)
    check_fold(trained, whole, k)
    if (!is_sound(trained)) {
      n_unsound <- n_unsound + 1
    }
    predicted <- predict_rows(trained$model, whole, is_held_out)
    log_lik[is_held_out] <- log_density(fit$model, is_held_out, predicted, weights[is_held_out], plan)
  }
  if (n_unsound > 0) {
    caution("In ", n_unsound, " of ", plan$folds, " folds the fit was singular or did not converge.")
  }
  log_lik
}

check_fold <- function(trained, whole, k) {
  if (is.null(trained$model)) {
    reason <- trained$error
  } else if (!same_terms(trained$model, whole)) {
    reason <- "a term or a factor's level occurs only there"
  } else {
    return()
  }
  refuse(
    "The model cannot be fitted without fold ", k, ": ", reason, ". Take that term out, or make the folds by another ",
    "column."
  )
}

block_keys <- function(blocks) vapply(blocks, `[[`, "", "key")

# Whether a fold's model has the fixed and random terms of the model of the `whole` table.
same_terms <- function(model, whole) {
  same_fixed <- identical(as.character(names(fixed_estimates(model))), as.character(colnames(whole$x)))
  same_fixed && setequal(block_keys(random_blocks(model)), block_keys(whole$blocks))
}

# The `mean` and `variance` of the linear predictor in some rows of the `whole` table, and the `residual` variance.
# A group that was seen in training gets its own effect. One that was not gets none, and adds to the variance instead.
predict_rows <- function(model, whole, rows) {
  means <- engine_of(model)$fixed_part(model, whole, rows)
  variances <- numeric(length(means))
  for (block in random_blocks(model)) {
    whole_block <- whole$blocks[[match(block$key, block_keys(whole$blocks))]]
    x <- whole_block$x[rows, , drop = FALSE]
    group <- match(as.character(whole_block$levels[rows]), levels(block$levels))
    is_new <- is.na(group)
    means <- means + ifelse(is_new, 0, rowSums(x * block$modes[group, , drop = FALSE]))
    variances <- variances + ifelse(is_new, block_variance(block, x), 0)
  }
  list(mean = means, variance = variances, residual = engine_of(model)$residual_variance(model))
}

# The log density of the outcome in some of a model's rows, given what predict_rows() `predicted` for them.
log_density <- function(model, rows, predicted, weights, plan) {
  y <- stats::model.response(stats::model.frame(model))
  if (is.factor(y)) {
    y <- as.integer(y) - 1
  }
  y <- as.matrix(y)[rows, , drop = FALSE]
  storage.mode(y) <- "double"
  if (plan$linear) {
    return(stats::dnorm(y[, 1], predicted$mean, sqrt(predicted$residual / weights + predicted$variance), log = TRUE))
  }

  # There is no residual to add the variance to, so the unseen effects are integrated out by Gauss-Hermite quadrature.
  nodes <- lme4::GHrule(100)
  expected <- stats::family(model)$linkinv(predicted$mean + outer(sqrt(predicted$variance), nodes[, "z"]))
  if (plan$family == "poisson") {
    at_nodes <- stats::dpois(y[, 1], expected, log = TRUE)
  } else if (ncol(y) == 2) {
    at_nodes <- stats::dbinom(y[, 1], rowSums(y), expected, log = TRUE)
  } else {
    at_nodes <- stats::dbinom(round(y[, 1] * weights), round(weights), expected, log = TRUE)
  }
  at_nodes <- matrix(at_nodes, nrow(y))
  # Taking out each row's largest term keeps exp() from giving 0.
  largest <- apply(at_nodes, 1, max)
  largest + log(drop(exp(at_nodes - largest) %*% nodes[, "w"]))
}

# The mean `gain` of a row, with its `std_error` and `p_value`. Rows of one text are not independent, so the error and
# the test both work on the sums of whole units.
paired_gain <- function(gains, unit, seed, two_sided = FALSE) {
  sums <- drop(rowsum(gains, unit))
  n_units <- length(sums)
  deviations <- sums - tabulate(unit) * mean(gains)
  list(
    gain = mean(gains),
    std_error = sqrt(sum(deviations^2) * n_units / (n_units - 1)) / length(gains),
    p_value = with_seed(seed, sign_flip_test(sums, two_sided))
  )
}

# A p value: how often the units' gains add up to as much when their signs are left to chance.
sign_flip_test <- function(sums, two_sided, draws = 9999) {
  size <- if (two_sided) abs else identity
  # The margin lets a total that differs only by rounding count as equal.
  observed <- size(sum(sums)) - 1e-12 * sum(abs(sums))
  if (2^length(sums) <= draws) {
    every_total <- 0
    for (gain in sums) {
      every_total <- c(every_total + gain, every_total - gain)
    }
    return(mean(size(every_total) >= observed))
  }
  totals <- replicate(draws, sum(sums * sample(c(-1, 1), length(sums), replace = TRUE)))
  (1 + sum(size(totals) >= observed)) / (1 + draws)
}

# The value of `work` under a seed. The session's own random numbers are left as they were.
with_seed <- function(seed, work) {
  session <- globalenv()
  before <- session$.Random.seed
  on.exit({
    if (is.null(before)) {
      rm(".Random.seed", envir = session)
    } else {
      list2env(list(.Random.seed = before), session)
    }
  })
  set.seed(seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
  work
}
