# Fitting a formula with smooths by mgcv, and reading its model. These are the parts of two engines in engines.R.

# Past either of these, gam() takes many seconds for what bam() does in one.
most_for_gam <- list(rows = 10000, random_effects = 200)

is_large_for_gam <- function(work) {
  sum(table_of(work)$.used) > most_for_gam$rows || work$n_random_effects > most_for_gam$random_effects
}

gam_call <- function(shared, method) {
  shared$formula <- mgcv_formula(shared$formula)
  as.call(c(quote(mgcv::gam), shared, method = if (method$reml) "REML" else "ML"))
}

# bam() is quick only by REML.
bam_call <- function(shared) {
  shared$formula <- mgcv_formula(shared$formula)
  as.call(c(quote(mgcv::bam), shared, method = "fREML", discrete = TRUE))
}

judge_mgcv <- function(fit, scope) {
  model <- fit$model
  # mgcv puts the global environment in the place of the formula's, where ns() would not be found again.
  for (part in c("formula", "pred.formula", "terms", "pterms")) {
    environment(model[[part]]) <- scope
  }
  model$lme4_formula <- fit$formula
  fit$model <- model
  fit$optimizer <- NA_character_
  warned <- any(grepl("not converge|step failure|[Ii]teration limit|[Pp]ossible divergence", fit$said))
  fit$converged <- !warned && !isFALSE(model$converged)
  # mgcv says this of every curve that has a random curve beside it, which is how such a model is meant to be written.
  if (length(smooth_groups(fit$formula))) {
    fit$said <- grep("repeated 1-d smooths", fit$said, value = TRUE, invert = TRUE)
  }
  fit
}

# bam() keeps R, a root of X'WX, from a pivoted Cholesky factorisation, and leaves the rows past its rank as they were.
# mgcv's tests read it. Where a random term spans a smooth, as the words' intercepts do any smooth of surprisal, their p
# values are then too large, up to 1 for a clear bend. With those rows at 0, they are gam()'s.
# This function is copied into the standalone script, so it can call no other of this package.
with_true_root <- function(model) {
  if (inherits(model, "bam") && !is.null(attr(model$R, "rank"))) {
    model$R[-seq_len(attr(model$R, "rank")), ] <- 0
  }
  model
}

# The plain terms ----

plain_columns <- function(model) seq_len(model$nsdf)

# mgcv gives a coefficient that the others determine as 0, with no variance.
mgcv_estimates <- function(model) {
  columns <- plain_columns(model)
  replace(stats::coef(model)[columns], diag(model$Vp)[columns] == 0, NA)
}

mgcv_design <- function(model) stats::model.matrix(model$pterms, model$model, contrasts.arg = model$contrasts)

mgcv_coefficient_table <- function(model) {
  summary(model, re.test = FALSE)$p.table[names(fixed_estimates(model)), , drop = FALSE]
}

mgcv_covariance <- function(model) {
  columns <- plain_columns(model)
  names <- names(stats::coef(model))[columns]
  matrix(model$Vp[columns, columns], length(columns), dimnames = list(names, names))
}

# The random terms ----

columns_of_smooth <- function(smooth) smooth$first.para:smooth$last.para

is_random_effect <- function(smooth) inherits(smooth, "random.effect")

is_random_curve <- function(smooth) inherits(smooth, "fs.interaction")

fixed_smooths <- function(model) {
  Filter(function(smooth) !is_random_effect(smooth) && !is_random_curve(smooth), model$smooth)
}

smooth_labels <- function(smooths) vapply(smooths, `[[`, "", "label")

# As random_blocks() gives them for lme4, with a block for each effect.
mgcv_blocks <- function(model) {
  scale <- if (isTRUE(is.finite(model$reml.scale))) model$reml.scale else model$sig2
  Map(function(smooth, effect) {
    slopes <- model$model[setdiff(smooth$term, group_column(effect$grouping))]
    x <- Reduce(`*`, slopes, rep(1, nrow(model$model)))
    group <- as_code(effect$grouping)
    list(
      group = group,
      levels = model$model[[group_column(effect$grouping)]],
      x = matrix(x, dimnames = list(NULL, effect$effect)),
      # The penalty is the inverse of the variance, on a scale of mgcv's own.
      covariance = matrix(scale * smooth$S.scale / model$sp[[smooth$label]]),
      modes = matrix(stats::coef(model)[columns_of_smooth(smooth)]),
      structure = "us",
      key = paste(group, effect$effect, sep = "\r")
    )
  }, Filter(is_random_effect, model$smooth), random_effects_in(model$lme4_formula))
}

mgcv_group_sizes <- function(model) {
  groupings <- groupings_of(model$lme4_formula)
  sizes <- lapply(groupings, function(grouping) nlevels(model$model[[group_column(grouping)]]))
  stats::setNames(sizes, vapply(groupings, as_code, ""))
}

# What predict() gives for some rows without the `excluded` smooths. mgcv still reads their columns, and warns of a
# level that it has not seen, so those that only they need get a value that it has seen.
predict_without <- function(model, rows, excluded, type) {
  kept <- Filter(function(smooth) !smooth$label %in% smooth_labels(excluded), model$smooth)
  in_smooths <- gather(kept, function(smooth) all.vars(str2expression(c(smooth$term, smooth$by))))
  needed <- c(all.vars(model$pterms), in_smooths)
  for (name in setdiff(all.vars(model$pred.formula), needed)) {
    # The summary is of the whole table, so its level may have no row that was fitted.
    rows[[name]] <- model$model[[name]][1] %||% model$var.summary[[name]][1]
  }
  # bam() would round the new rows' values as well.
  stats::predict(model, rows, type = type, exclude = smooth_labels(excluded), discrete = FALSE)
}

# The linear predictor of held-out rows, without the random effects, which predict_rows() adds.
mgcv_fixed_part <- function(model, rows) {
  for (group in smooth_groups(model$lme4_formula)) {
    name <- as.character(group)
    if (!all(rows[[name]] %in% model$model[[name]])) {
      refuse("A held-out ", name, " has no curve of its own to predict with. Make the folds by another column.")
    }
  }
  as.numeric(predict_without(model, rows, Filter(is_random_effect, model$smooth), "link"))
}

# The variance of the fixed part over the rows fitted. A random curve has no one variance to set beside it.
mgcv_fixed_variance <- function(model, blocks) {
  if (length(smooth_groups(model$lme4_formula))) return(NA_real_)
  random_parts <- lapply(blocks, function(block) drop(block$x) * block$modes[as.integer(block$levels)])
  stats::var(as.numeric(model$linear.predictors) - offset_of(model) - Reduce(`+`, random_parts))
}

# The smooths ----

# mgcv's test of each smooth against no effect at all. A random curve has only its `edf`.
smooth_table <- function(model) {
  smooths <- Filter(Negate(is_random_effect), model$smooth)
  term <- smooth_labels(smooths)
  tests <- summary(model, re.test = needs_random_tests(model))$s.table
  # A last row of NA serves the smooths that have no test.
  tests <- rbind(tests, matrix(NA_real_, 1, 4))
  rows <- match(term, rownames(tests), nomatch = nrow(tests))
  rows[!term %in% smooth_labels(fixed_smooths(model))] <- nrow(tests)
  data.frame(
    term, edf = vapply(smooths, function(smooth) sum(model$edf[columns_of_smooth(smooth)]), 0),
    ref_df = tests[rows, 2], statistic = tests[rows, 3], p_value = tests[rows, 4], row.names = NULL
  )
}

# A smooth that can shrink to nothing is tested only together with the random effects, which is slow.
needs_random_tests <- function(model) any(vapply(fixed_smooths(model), `[[`, 0, "null.space.dim") == 0)

explain_smooths <- function(model) {
  for (smooth in fixed_smooths(model)) {
    columns <- columns_of_smooth(smooth)
    if (any(diag(model$Vp)[columns] == 0)) {
      caution("Other terms determine a part of ", smooth$label, ", so their tests share it out by chance. Remove one.")
    }
    edf <- sum(model$edf[columns])
    if (length(smooth$S) && length(columns) > 3 && edf > 0.9 * length(columns)) {
      note(
        smooth$label, " uses ", round(edf, 1), " of its ", length(columns), " degrees of freedom, so the true curve ",
        "may bend more. Give it a larger k."
      )
    }
  }
}
