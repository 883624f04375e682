# Models on the same rows: likelihood-ratio tests, and the gain on held-out items.

compare_fits <- function(fit, plan, work) {
  if (plan$simplify) plan$against <- with_random_terms(plan$against, random_terms(fit$formula))
  folds <- if (!is.null(plan$folds)) deal_folds(plan, work)
  first <- against_smaller(fit, folds, plan, work)
  result <- first[c("comparison", if (!is.null(folds)) "held_out")]
  rivals <- lapply(plan$rivals, function(formula) {
    about(paste0("In ", as_code(formula), ": "), {
      against_smaller(fit_carefully(formula, plan, work), folds, plan, work, first$smaller)
    })
  })
  if (length(rivals)) result$gains <- table_of_gains(c(list(first), rivals), folds, plan)
  list(result = result, call = first$smaller$call)
}

# `fitted` is the smaller model as another comparison had it, which saves fitting it to every fold again.
against_smaller <- function(fit, folds, plan, work, fitted = NULL) {
  formula <- without_columns(plan$against, fit$formula, work)
  smaller <- fitted
  if (!identical(formula, plan$against) || !identical(formula, fitted$formula)) {
    smaller <- about("In the smaller model: ", fit_carefully(formula, plan, work))
    if (!is.null(folds)) {
      smaller$by_row <- about("In the smaller model: ", held_out_log_lik(smaller, folds$fold, plan, work))
    }
  }
  found <- list(fit = fit, smaller = smaller, comparison = likelihood_ratio(fit, smaller, plan))
  if (is.null(folds)) return(found)
  by_row <- held_out_log_lik(fit, folds$fold, plan, work)
  design <- list(
    unit = "nats", folds = plan$folds, fold_by = folds$by, n_groups = max(folds$unit), seed = plan$seed
  )
  c(found, list(by_row = by_row, held_out = c(paired_gain(by_row - smaller$by_row, folds$unit, plan$seed), design)))
}

# A row for each model against the baseline, and then one for each pair of models.
table_of_gains <- function(compared, folds, plan) {
  names <- model_names(lapply(compared, function(one) one$fit$formula), plan)
  row_of <- function(model, against, gain, sides, fits) {
    data.frame(
      model = model, against = against, held_out_gain = gain$gain, held_out_std_error = gain$std_error,
      held_out_p_value = gain$p_value, sides = sides, delta_log_lik = fits[[1]]$log_lik - fits[[2]]$log_lik,
      n_obs = length(folds$unit), singular = fits[[1]]$singular || fits[[2]]$singular,
      converged = fits[[1]]$converged && fits[[2]]$converged
    )
  }
  singles <- do.call(rbind, Map(compared, names, f = function(one, name) {
    row <- row_of(name, "baseline", one$held_out, 1L, list(one$fit, one$smaller))
    data.frame(row, one$comparison[c("chisq", "df", "p_value")], formula = as_code(one$fit$formula))
  }))
  pairs <- do.call(rbind, utils::combn(length(compared), 2, simplify = FALSE, function(at) {
    gain <- paired_gain(compared[[at[1]]]$by_row - compared[[at[2]]]$by_row, folds$unit, plan$seed, sides = 2)
    row <- row_of(names[at[1]], names[at[2]], gain, 2L, lapply(compared[at], `[[`, "fit"))
    data.frame(row, chisq = NA_real_, df = NA_integer_, p_value = NA_real_, formula = NA_character_)
  }))
  table <- rbind(singles, pairs)
  adjusted <- stats::ave(table$held_out_p_value, table$sides, FUN = function(p) stats::p.adjust(p, "holm"))
  data.frame(table[1:5], held_out_p_adjusted = adjusted, table[-(1:5)], row.names = NULL)
}

# A model without a name of its own is called after the first term that only it has.
model_names <- function(formulas, plan) {
  terms <- lapply(c(formulas, plan$against), function(formula) vapply(summands(formula[[3]]), as_code, ""))
  own <- vapply(seq_along(formulas), function(k) c(setdiff(terms[[k]], unlist(terms[-k])), paste("model", k))[1], "")
  given <- c(plan$models, character(length(own)))[seq_along(own)]
  names <- ifelse(nzchar(given), given, own)
  if (anyDuplicated(c(names, "baseline"))) refuse("Each model needs a name of its own, other than baseline.")
  names
}

# R makes up for a main effect that is left out: b + a:b is the same model as a * b. To test that main effect, the
# smaller model must be the larger one's columns without those of a (Levy 2014). That holds only if b's contrasts are
# centred.
without_columns <- function(smaller, larger, work) {
  layouts <- lapply(c(larger, smaller), fixed_layout, work$scope)
  codes <- lapply(layouts, attr, "factors")
  if (!all(lengths(codes)) || !all(vapply(layouts, attr, 0, "intercept") == 1)) return(smaller)
  members <- lapply(codes, function(one) apply(one, 2, function(code) toString(sort(rownames(one)[code > 0]))))
  kept <- match(members[[2]], members[[1]])
  if (anyNA(kept)) return(smaller)
  shared <- intersect(rownames(codes[[2]]), rownames(codes[[1]]))
  in_full <- rowSums(codes[[2]][shared, , drop = FALSE] > codes[[1]][shared, kept, drop = FALSE]) > 0
  frame <- stats::model.frame(layouts[[1]], table_of(work), na.action = stats::na.pass)
  factors <- Filter(Negate(is.numeric), frame[match(shared[in_full], rownames(codes[[1]]))])
  if (!length(factors)) return(smaller)
  uncentred <- names(Filter(function(x) any(abs(colSums(stats::contrasts(as.factor(x)))) > 1e-9), factors))
  if (length(uncentred)) {
    caution(
      "R puts the term left out of the smaller formula back, inside its interaction with ", listing(uncentred), ". To ",
      "test it as a main effect, give ", listing(uncentred), " the ", spell("contrast"), " half or sum."
    )
    return(smaller)
  }
  note(
    "The smaller model keeps an interaction without its lower terms, so it was given the larger model's columns ",
    "without ", listing(colnames(codes[[1]])[-kept]), ". The test is of the mean effect over the levels of ",
    listing(names(factors)), "."
  )
  columns <- which(attr(stats::model.matrix(layouts[[1]], frame), "assign") %in% kept)
  fixed <- with_random_terms(larger, NULL)[-2]
  design <- bquote(model.matrix(.(fixed), model.frame(.(fixed), model_data, na.action = na.pass)))
  set_column(work, ".kept", bquote(.(design)[, .(columns), drop = FALSE]))
  offsets <- calls_to("offset", variables_in(smaller[[3]], random = FALSE))
  call("~", smaller[[2]], add_up(c(quote(.kept), offsets, random_terms(smaller))))
}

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
      "Compare their AIC, or use ", spell("folds"), "."
    )
  } else if (delta < -same_optimum) {
    caution(
      "The larger model fits worse than the one nested in it, so it is not at its optimum. Try another optimizer."
    )
  } else if (!setequal(random_terms(fit$formula), random_terms(plan$against))) {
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
  outer_parts <- free_parts(outer)
  is_covered <- function(part) {
    any(vapply(outer_parts, function(other) {
      alike <- other$structure == part$structure && identical(other$x, part$x)
      same_groups <- identical(match(part$levels, part$levels), match(other$levels, other$levels))
      same_groups && (alike || other$structure == "us" && spans(other$x, part$x))
    }, TRUE))
  }
  spans(fixed_design(outer), cbind(fixed_design(inner), offset_of(inner) - offset_of(outer))) &&
    all(vapply(free_parts(inner), is_covered, TRUE))
}

# A model's random blocks, with an uncorrelated one taken as a block for each column. If its variances are all the
# same, they are tied together (hom = TRUE), and it stays whole.
free_parts <- function(model) {
  unlist(recursive = FALSE, lapply(random_blocks(model), function(block) {
    variances <- diag(block$covariance)
    if (block$structure != "diag" || ncol(block$x) > 1 && variances[1] > 0 && all(variances == variances[1])) {
      return(list(block))
    }
    lapply(
      seq_along(variances), function(k) list(levels = block$levels, x = block$x[, k, drop = FALSE], structure = "us")
    )
  }))
}

# Rows of one text are not independent, so the error and the test both work on the sums of whole texts.
paired_gain <- function(gains, unit, seed, sides = 1) {
  sums <- drop(rowsum(gains, unit))
  deviations <- sums - tabulate(unit) * mean(gains)
  list(
    gain = mean(gains), std_error = sqrt(sum(deviations^2) * length(sums) / (length(sums) - 1)) / length(gains),
    p_value = with_seed(seed, sign_flip_test(sums, if (sides == 2) abs else identity))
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
    trained <- fit_once(call, new_scope(data))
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

# How often do the texts' gains add up to as much when their signs are left to chance? With `size = abs`, two-sided.
sign_flip_test <- function(sums, size = identity, draws = 9999) {
  observed <- size(sum(sums)) - 1e-12 * sum(abs(sums))
  both_ways <- function(totals, x) c(totals + x, totals - x)
  if (2^length(sums) <= draws) return(mean(size(Reduce(both_ways, sums, 0)) >= observed))
  totals <- replicate(draws, sum(sums * sample(c(-1, 1), length(sums), replace = TRUE)))
  (1 + sum(size(totals) >= observed)) / (1 + draws)
}

# Leaves the session's own random numbers as they were.
with_seed <- function(seed, work) {
  session <- globalenv()
  before <- session$.Random.seed
  on.exit(if (is.null(before)) rm(".Random.seed", envir = session) else list2env(list(.Random.seed = before), session))
  set.seed(seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
  work
}
