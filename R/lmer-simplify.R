# Reducing a random structure by one rule, if the fit is singular or does not converge:
#   1. Remove the correlations.
#   2. Remove the effects whose variance is zero, but for the last random term. That changes no test. A slope that has
#      some variance stays, even if the fit then stays singular, since without it its effect would be found too readily.
#   3. If no variance is zero, and the fit did not converge, remove the slope of highest order, the weakest first.

# lme4 calls a fit singular when a standard deviation, relative to the residual one, is below this.
zero_sd <- 1e-4

# `fit(formula, quick)` returns a list with `model` (NULL if it failed), `converged` and `singular`. A quick fit only
# has to show which variances are zero, so it may leave out the checks of convergence. With more correlations than
# `most_correlations`, they are removed before the first fit. A step's `std_dev` is what the effect added to a row.
simplify_random <- function(formula, data, fit, most_correlations = Inf) {
  blocks <- blocks_of_formula(formula, data)
  start <- formula
  steps <- data.frame(removed = "", group = "", because = "", std_dev = 0, formula = "")[0, ]
  take <- function(step, because) {
    blocks[[step$block]] <<- step$left
    formula <<- with_blocks(formula, blocks)
    std_dev <- if (is.null(step$share) || because == "failed") NA else sqrt(step$share) * sd_unit(result$model)
    steps[nrow(steps) + 1, ] <<- list(step$removed, as_code(step$left$group), because, std_dev, as_code(formula))
  }
  if (sum(vapply(blocks, count_correlations, 0)) > most_correlations) {
    for (step in uncorrelating_steps(blocks)) take(step, "too many correlations")
  }
  repeat {
    result <- fit(formula, quick = TRUE)
    # lmer's optimizer can stick at a variance of zero that is not the best. Only the full fit finds that out.
    has_doubtful_zeros <- inherits(result$model, "lmerMod") && !length(uncorrelating_steps(blocks))
    in_full <- !is.null(result$model) && (!result$singular || has_doubtful_zeros)
    if (in_full) result <- fit(formula, quick = FALSE)
    because <- why_unsound(result)
    following <- if (!is.null(because)) simplifying_steps(blocks, result$model, because == "singular")
    if (!length(following)) break
    for (step in following) take(step, because)
  }
  list(fit = if (in_full) result else fit(formula, quick = FALSE), formula = formula, start = start, steps = steps)
}

# The formula that the rule would try after this model, or NULL.
simpler_step <- function(formula, model, singular, data) {
  blocks <- blocks_of_formula(formula, data)
  steps <- simplifying_steps(blocks, model, singular)
  for (step in steps) blocks[[step$block]] <- step$left
  if (length(steps)) with_blocks(formula, blocks)
}

blocks_of_formula <- function(formula, data) {
  unlist(lapply(random_terms(formula), blocks_of_term, data = data), recursive = FALSE)
}

with_blocks <- function(formula, blocks) with_random_terms(formula, unlist(lapply(blocks, code_of_block)))

why_unsound <- function(result) {
  if (is.null(result$model)) "failed" else if (result$singular) "singular" else if (!result$converged) "not converged"
}

# A random term, taken apart. `columns` has the root mean square of each column of its design, by slope.
blocks_of_term <- function(term, data) {
  bar <- bar_of(term)
  layout <- stats::terms(eval(call("~", bar[[2]]), new_scope(data)))
  design <- stats::model.matrix(layout, data)
  colnames(design) <- in_any_order(colnames(design))
  slopes <- attr(layout, "term.labels")
  # || parts the slopes, but not the columns of one slope, such as the levels of a factor.
  splittable <- !length(attr(design, "contrasts")) && !anyDuplicated(attr(design, "assign"))
  parted <- function_name(term) == "diag" || function_name(bar) == "||" && splittable
  lapply(groupings_in(bar[[3]]), function(group) {
    list(
      group = group, wrapper = function_name(term), bar = function_name(bar), correlated = !parted,
      factors = names_in(lapply(names(attr(design, "contrasts")), str2lang)),
      splittable = splittable, intercept = attr(layout, "intercept") == 1,
      slopes = stats::setNames(attr(layout, "order"), slopes),
      columns = split(sqrt(colMeans(design^2)), c("(Intercept)", slopes)[attr(design, "assign") + 1])
    )
  })
}

# R calls one column a:b or b:a, by which of the two the formula names first.
in_any_order <- function(names) vapply(strsplit(names, ":"), function(parts) paste(sort(parts), collapse = ":"), "")

columns_of_block <- function(block) {
  unlist(unname(block$columns[c(if (block$intercept) "(Intercept)", names(block$slopes))]))
}

count_correlations <- function(block) if (block$correlated) choose(length(columns_of_block(block)), 2) else 0

code_of_block <- function(block) {
  if (!block$intercept && !length(block$slopes)) return(NULL)
  effects <- add_up(c(list(as.numeric(block$intercept)), lapply(names(block$slopes), str2lang)))
  if (length(columns_of_block(block)) == 1) return(call("(", call("|", effects, block$group)))
  call(block$wrapper, call(block$bar, effects, block$group))
}

# diag() means the same for a factor as for its numeric codes, which || does not.
uncorrelating_steps <- function(blocks) {
  has_diag <- has_covariance_structures()
  spelling <- if (has_diag) list(wrapper = "diag", bar = "|") else list(wrapper = "(", bar = "||")
  wanted <- vapply(blocks, function(block) count_correlations(block) > 0 && (has_diag || block$splittable), TRUE)
  lapply(which(wanted), function(k) {
    list(block = k, removed = "correlations", left = utils::modifyList(blocks[[k]], c(spelling, correlated = FALSE)))
  })
}

simplifying_steps <- function(blocks, model, singular) {
  steps <- uncorrelating_steps(blocks)
  if (length(steps)) return(steps)
  shares <- lapply(blocks, variance_shares, model = model)
  for (k in seq_along(blocks)) {
    # Without an effect of zero variance the fit is the same, so the next step needs no new fit.
    for (effect in removal_order(blocks[[k]], shares[[k]])) {
      step <- if (shares[[k]][[effect]] == 0) step_without(blocks, k, effect, 0)
      if (is.null(step)) next
      steps <- c(steps, list(step))
      blocks[[k]] <- step$left
    }
  }
  if (length(steps) || singular) return(steps)
  sloped <- which(lengths(lapply(blocks, `[[`, "slopes")) > 0)
  steps <- Filter(length, lapply(sloped, function(k) {
    effect <- removal_order(blocks[[k]], shares[[k]])[1]
    step_without(blocks, k, effect, shares[[k]][[effect]])
  }))
  utils::head(steps[order(-vapply(steps, `[[`, 0, "order"), vapply(steps, `[[`, 0, "share"))], 1)
}

# The slopes of highest order first, among those the weakest first, and last the intercept.
removal_order <- function(block, shares) {
  slopes <- names(block$slopes)[order(-block$slopes, shares[names(block$slopes)])]
  c(slopes, if (block$intercept) "(Intercept)")
}

# NULL where the effect must stay: as the last random term, or because R would give its columns to another slope.
step_without <- function(blocks, k, effect, share) {
  block <- blocks[[k]]
  step <- list(block = k, share = share, removed = effect, order = unname(block$slopes[effect]))
  if (effect == "(Intercept)") {
    step[c("removed", "order")] <- list("intercept", 0)
    block$intercept <- FALSE
  }
  block$slopes <- block$slopes[names(block$slopes) != effect]
  variables <- function(slope) if (slope == "(Intercept)") character() else all.vars(str2lang(slope))
  rests_on_it <- function(slope) {
    all(variables(effect) %in% variables(slope)) && any(setdiff(variables(slope), variables(effect)) %in% block$factors)
  }
  if (any(vapply(names(block$slopes), rests_on_it, TRUE))) return(NULL)
  blocks[[k]] <- block
  if (length(unlist(lapply(blocks, code_of_block)))) c(step, list(left = block))
}

# The variance that each effect adds to a row, whatever the unit of its predictor. A fit that failed shows nothing.
variance_shares <- function(block, model) {
  names <- names(unlist(unname(block$columns)))
  variances <- stats::setNames(rep(as.numeric(is.null(model)), length(names)), names)
  parts <- if (!is.null(model)) covariances_of(model)
  for (part in parts[names(parts) == as_code(block$group)]) {
    at <- match(in_any_order(rownames(part)), names, 0)
    variances[at] <- diag(as.matrix(unclass(part)))[at > 0] / sd_unit(model)^2
  }
  variances[variances < zero_sd^2] <- 0
  vapply(block$columns, function(sizes) sum(variances[names(sizes)] * sizes^2), 0)
}
