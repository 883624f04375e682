# Comparing models on the same rows, by likelihood-ratio tests. The gain on held-out items is in lmer-held-out.R.

# Tests a fit, and each of the plan's rivals, against the smaller model. Returns the smaller model's `call`, and a
# `result` with the first fit's `comparison` and `held_out` gain, and with a table of `gains` if there are rivals.
# With folds it also returns `per_row`: each row's fold, and its gain under each model.
compare_fits <- function(fit, plan, work) {
  if (plan$simplify) {
    plan$against <- with_random_terms(plan$against, random_terms(fit$formula))
  }
  folds <- NULL
  if (!is.null(plan$folds)) {
    folds <- deal_folds(plan, work)
  }
  first <- against_smaller(fit, folds, plan, work)
  rivals <- lapply(plan$rivals, function(formula) {
    about(paste0("In ", as_code(formula), ": "), {
      rival <- fit_carefully(formula, plan, work)
      against_smaller(rival, folds, plan, work, first$smaller)
    })
  })

  result <- list(comparison = first$comparison)
  if (is.null(folds)) {
    return(list(result = result, call = first$smaller$call))
  }
  result$held_out <- first$held_out
  compared <- c(list(first), rivals)
  names <- model_names(lapply(compared, function(model) model$fit$formula), plan)
  if (length(rivals)) {
    result$gains <- table_of_gains(compared, names, folds, plan)
  }
  gains <- lapply(compared, function(model) unname(model$by_row - model$smaller$by_row))
  names(gains) <- paste0("gain_", in_real_text(names))
  list(result = result, call = first$smaller$call, per_row = list2DF(c(list(fold = folds$fold), gains)))
}

# A list of the `fit`, the `smaller` fit and their `comparison`. With folds it also has the fit's held-out
# log-likelihood `by_row`, and the `held_out` gain. The smaller fit of an `earlier` comparison is used again if it can
# be, which saves fitting it to every fold.
against_smaller <- function(fit, folds, plan, work, earlier = NULL) {
  fit$comparable <- comparable_log_lik(fit, plan)
  formula <- smaller_formula(plan$against, fit$formula, work)
  if (identical(formula, plan$against) && identical(formula, earlier$formula)) {
    smaller <- earlier
  } else {
    smaller <- about("In the smaller model: ", fit_smaller(formula, folds, plan, work))
  }
  compared <- list(fit = fit, smaller = smaller, comparison = likelihood_ratio(fit, smaller, plan))
  if (is.null(folds)) return(compared)

  compared$by_row <- held_out_log_lik(fit, folds$fold, plan, work)
  compared$held_out <- c(
    paired_gain(compared$by_row - smaller$by_row, folds$unit, plan$seed),
    list(unit = "nats", folds = plan$folds, fold_by = folds$by, n_groups = max(folds$unit), seed = plan$seed)
  )
  compared
}

fit_smaller <- function(formula, folds, plan, work) {
  smaller <- fit_carefully(formula, plan, work)
  smaller$comparable <- comparable_log_lik(smaller, plan)
  if (!is.null(folds)) {
    smaller$by_row <- held_out_log_lik(smaller, folds$fold, plan, work)
  }
  smaller
}

# The table of several models ----

# A row for each model against the baseline, and then one for each pair of models. `compared` has what
# against_smaller() gave for each.
table_of_gains <- function(compared, names, folds, plan) {
  rows <- list()
  for (k in seq_along(compared)) {
    model <- compared[[k]]
    rows[[k]] <- data.frame(
      model = names[k], against = "baseline", gain_columns(model$held_out, 1L, model$fit, model$smaller, folds),
      model$comparison[c("chisq", "df", "p_value")], formula = as_code(model$fit$formula)
    )
  }
  for (pair in utils::combn(length(compared), 2, simplify = FALSE)) {
    first <- compared[[pair[1]]]
    second <- compared[[pair[2]]]
    gain <- paired_gain(first$by_row - second$by_row, folds$unit, plan$seed, two_sided = TRUE)
    rows[[length(rows) + 1]] <- data.frame(
      model = names[pair[1]], against = names[pair[2]], gain_columns(gain, 2L, first$fit, second$fit, folds),
      chisq = NA_real_, df = NA_integer_, p_value = NA_real_, formula = NA_character_
    )
  }
  table <- do.call(rbind, rows)
  # The one-sided tests against the baseline are one family, and the two-sided tests of pairs are another.
  holm <- function(p) stats::p.adjust(p, "holm")
  table$held_out_p_adjusted <- stats::ave(table$held_out_p_value, table$sides, FUN = holm)
  table
}

gain_columns <- function(gain, sides, fit, other, folds) {
  data.frame(
    held_out_gain = gain$gain,
    held_out_std_error = gain$std_error,
    held_out_p_value = gain$p_value,
    held_out_p_adjusted = NA_real_,
    sides = sides,
    delta_log_lik = fit$comparable - other$comparable,
    n_obs = length(folds$unit),
    singular = fit$singular || other$singular,
    converged = fit$converged && other$converged
  )
}

# The user's name for each model. One without a name is called after the first term that only it has.
model_names <- function(formulas, plan) {
  terms <- lapply(c(formulas, plan$against), function(formula) vapply(summands(formula[[3]]), as_code, ""))
  name_of <- function(k) {
    if (k <= length(plan$models) && nzchar(plan$models[k])) return(plan$models[k])
    unshared <- setdiff(terms[[k]], unlist(terms[-k]))
    if (length(unshared)) unshared[1] else paste("model", k)
  }
  names <- vapply(seq_along(formulas), name_of, "")
  if (anyDuplicated(c(names, "baseline"))) {
    refuse("Each model needs a name of its own, other than baseline.")
  }
  names
}

# Testing a main effect under an interaction ----

# The formula to fit for the smaller model, which is nearly always `smaller` itself. But R makes up for a main effect
# that is left out: b + a:b is the same model as a * b. To test that main effect, the smaller model must be the larger
# one's columns without those of a (Levy 2014). That holds only if b's contrasts are centred.
smaller_formula <- function(smaller, larger, work) {
  larger_layout <- fixed_layout(larger, work$scope)
  smaller_layout <- fixed_layout(smaller, work$scope)
  if (!has_intercept_and_terms(larger_layout) || !has_intercept_and_terms(smaller_layout)) return(smaller)
  larger_coding <- attr(larger_layout, "factors")
  smaller_coding <- attr(smaller_layout, "factors")
  kept <- match(variables_of_terms(smaller_coding), variables_of_terms(larger_coding))
  if (anyNA(kept)) return(smaller)

  # R makes up for a term by coding a factor of the interaction with every level (2) in place of its contrasts (1).
  shared <- intersect(rownames(smaller_coding), rownames(larger_coding))
  is_recoded <- rowSums(smaller_coding[shared, , drop = FALSE] > larger_coding[shared, kept, drop = FALSE]) > 0
  frame <- stats::model.frame(larger_layout, table_of(work), na.action = stats::na.pass)
  factors <- Filter(Negate(is.numeric), frame[match(shared[is_recoded], rownames(larger_coding))])
  if (!length(factors)) return(smaller)

  uncentred <- names(Filter(Negate(has_centred_contrasts), factors))
  if (length(uncentred)) {
    caution(
      "R puts the term left out of the smaller formula back, inside its interaction with ", listing(uncentred), ". To ",
      "test it as a main effect, give ", listing(uncentred), " the ", spell("contrast"), " half or sum."
    )
    return(smaller)
  }
  note(
    "The smaller model keeps an interaction without its lower terms, so it was given the larger model's columns ",
    "without ", listing(colnames(larger_coding)[-kept]), ". The test is of the mean effect over the levels of ",
    listing(names(factors)), "."
  )
  columns <- which(attr(stats::model.matrix(larger_layout, frame), "assign") %in% kept)
  fixed <- fixed_side(larger)
  design <- bquote(model.matrix(.(fixed), model.frame(.(fixed), model_data, na.action = na.pass)))
  set_column(work, ".kept", bquote(.(design)[, .(columns), drop = FALSE]))
  offsets <- calls_to("offset", fixed_variables(smaller))
  call("~", smaller[[2]], add_up(c(quote(.kept), offsets, smooth_terms(smaller), random_terms(smaller))))
}

has_intercept_and_terms <- function(layout) attr(layout, "intercept") == 1 && length(attr(layout, "factors")) > 0

# A text for each term that lists its variables in order, so that a:b and b:a match.
variables_of_terms <- function(coding) apply(coding, 2, function(term) toString(sort(rownames(coding)[term > 0])))

has_centred_contrasts <- function(values) all(abs(colSums(stats::contrasts(as.factor(values)))) <= 1e-9)

# The likelihood-ratio test ----

n_parameters <- function(model) attr(stats::logLik(model), "df")

# The log-likelihood by which a fit is compared with another.
comparable_log_lik <- function(fit, plan) if (plan$any_smooth) marginal_log_lik(fit$model) else fit$log_lik

# The `df` of a test of two models, whether the smaller `is_nested` in the larger, and whether that `is_reversed`.
plain_nesting <- function(larger, smaller) {
  df <- n_parameters(larger) - n_parameters(smaller)
  list(df = df, is_nested = df > 0 && is_nested(smaller, larger), is_reversed = df < 0 && is_nested(larger, smaller))
}

# The test of two fits, as a list. Its `chisq` and `p_value` are NA unless the models are nested.
likelihood_ratio <- function(fit, smaller, plan) {
  nesting <- if (plan$any_smooth) smooth_nesting(fit$model, smaller$model) else plain_nesting(fit$model, smaller$model)
  df <- nesting$df
  gain <- fit$comparable - smaller$comparable
  if (nesting$is_reversed) {
    refuse("The model to compare against, ", as_code(plan$against), ", is the larger of the two. Swap the formulas.")
  }
  if (nesting$is_nested) {
    explain_test(gain, fit, plan)
  } else if (is.null(plan$folds)) {
    caution(
      "The smaller model is not the larger with terms left out, so a likelihood-ratio test does not apply. ",
      "Compare their AIC, or use ", spell("folds"), "."
    )
  }
  chisq <- if (nesting$is_nested) max(0, 2 * gain) else NA_real_
  list(
    chisq = chisq,
    df = as.integer(df),
    p_value = stats::pchisq(chisq, df, lower.tail = FALSE),
    delta_log_lik = gain,
    against = as_code(plan$against),
    nested = nesting$is_nested,
    log_lik_against = smaller$log_lik,
    aic_against = stats::AIC(smaller$model),
    singular = smaller$singular,
    converged = smaller$converged
  )
}

explain_test <- function(gain, fit, plan) {
  # A smooth that is shrunk to a line, or fitted by REML, can end a little below the line's own likelihood.
  if (gain < -same_optimum && !plan$any_smooth) {
    caution(
      "The larger model fits worse than the one nested in it, so it is not at its optimum. Try another optimizer."
    )
  } else if (!setequal(random_terms(fit$formula), random_terms(plan$against))) {
    note("The models differ in random effects. A variance cannot be below 0, so the test's p value is conservative.")
  }
}

# Whether each column of the matrix `inner` is a weighted sum of the columns of `outer`.
spans <- function(outer, inner) all(colSums(qr.resid(qr(outer), inner)^2) <= 1e-12 * colSums(inner^2))

# Each row's offset, which is 0 in a model without one.
offset_of <- function(model) {
  offset <- stats::model.offset(stats::model.frame(model))
  if (is.null(offset)) numeric(stats::nobs(model)) else as.numeric(offset)
}

# Whether `outer` can express all that `inner` can. This goes by columns, not by names: x is nested in poly(x, 2).
is_nested <- function(inner, outer) {
  inner_columns <- cbind(fixed_design(inner), offset_of(inner) - offset_of(outer))
  if (!spans(fixed_design(outer), inner_columns)) return(FALSE)
  outer_blocks <- independent_blocks(outer)
  for (block in independent_blocks(inner)) {
    if (!any(vapply(outer_blocks, block_covers, TRUE, block))) return(FALSE)
  }
  TRUE
}

# Whether one block of random effects can express all that another can. "us" is an unstructured covariance.
block_covers <- function(outer, inner) {
  same_groups <- identical(match(inner$levels, inner$levels), match(outer$levels, outer$levels))
  if (!same_groups) return(FALSE)
  is_same <- outer$structure == inner$structure && identical(outer$x, inner$x)
  is_same || (outer$structure == "us" && spans(outer$x, inner$x))
}

# A model's blocks of random effects, with an uncorrelated one taken as a block for each column.
independent_blocks <- function(model) {
  blocks <- list()
  for (block in random_blocks(model)) {
    variances <- diag(block$covariance)
    # Variances that are all the same were tied together by hom = TRUE, and such a block stays whole.
    are_tied <- ncol(block$x) > 1 && variances[1] > 0 && all(variances == variances[1])
    if (block$structure != "diag" || are_tied) {
      blocks <- c(blocks, list(block))
      next
    }
    for (k in seq_along(variances)) {
      column <- list(levels = block$levels, x = block$x[, k, drop = FALSE], structure = "us")
      blocks <- c(blocks, list(column))
    }
  }
  blocks
}
