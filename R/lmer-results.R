# A fitted model as plain tables. eyetools/estimates.py gives their types, for Python.

describe_fit <- function(fit, plan, work) {
  model <- fit$model
  criterion <- reml_criterion(model)
  blocks <- random_blocks(model)
  result <- list(
    formula = as_code(fit$formula),
    outcome = as_code(plan$roles$outcome),
    family = plan$family,
    link = plan$link,
    engine = engine_name(fit$call),
    reml = !is.na(criterion),
    variables = names_in(plan$roles$variables),
    fixed = fixed_effects(model),
    random = random_effects(model, blocks, plan),
    groups = engine_of(model)$group_sizes(model),
    log_lik = fit$log_lik,
    aic = stats::AIC(model),
    bic = stats::BIC(model),
    reml_criterion = criterion,
    r_squared = r_squared(model, blocks, plan, row_weights(plan, work)),
    vif = variance_inflation(model),
    singular = fit$singular,
    converged = fit$converged,
    optimizer = fit$optimizer,
    attempts = attempts_table(fit$attempts),
    coding = with_hypotheses(coding_of(model), model, plan)
  )
  result$weights <- plan$weights
  if (has_smooths(fit$formula)) {
    result$smooths <- smooth_table(model)
  }
  result$scaling <- work$scaling
  result$simplification <- fit$simplification
  result
}

# NA for a fit by maximum likelihood.
reml_criterion <- function(model) {
  if (inherits(model, "merMod") && lme4::isREML(model)) return(lme4::REMLcrit(model))
  if (inherits(model, "gam") && model$method != "ML") 2 * model$gcv.ubre[[1]] else NA_real_
}

lme4_group_sizes <- function(model) {
  if (is_mixed(model)) lapply(random_layout(model)$flist, nlevels) else stats::setNames(list(), character())
}

# A list for each random term of the model:
#
# group, levels  The name of its grouping factor, and that factor in the rows fitted.
# x              Its columns in the rows fitted: the intercept and the slopes.
# covariance     The covariance matrix of its effects.
# modes          Its conditional modes, a row for each level.
# structure      "us" if every correlation is free, and "diag" if there is none.
# key            What identifies the same term in another fit.
random_blocks <- function(model) engine_of(model)$random_blocks(model)

lme4_blocks <- function(model) {
  if (!is_mixed(model)) {
    return(list())
  }
  layout <- random_layout(model)
  covariances <- covariances_of(model)
  z <- lme4::getME(model, "Z")
  modes <- as.numeric(lme4::getME(model, "b"))
  groups <- layout$flist[attr(layout$flist, "assign")]
  # Z has the columns of one term after another, and within a term those of one level after another.
  term_of_column <- rep(seq_along(groups), lengths(layout$cnms) * vapply(groups, nlevels, 0))
  lapply(seq_along(groups), function(k) {
    group <- names(layout$cnms)[k]
    effects <- layout$cnms[[k]]
    positions <- matrix(which(term_of_column == k), ncol = length(effects), byrow = TRUE)
    colnames(positions) <- effects
    structure_class <- grep("^vcmat_", class(covariances[[k]]), value = TRUE)
    list(
      group = group,
      levels = groups[[k]],
      x = apply(positions, 2, function(columns) unname(Matrix::rowSums(z[, columns, drop = FALSE]))),
      covariance = matrix(as.numeric(as.matrix(unclass(covariances[[k]]))), length(effects)),
      modes = matrix(modes[positions], nrow(positions)),
      structure = if (length(structure_class)) sub("vcmat_", "", structure_class[1]) else "us",
      key = paste(c(group, effects), collapse = "\r")
    )
  })
}

# The fixed effects with their tests and 95% intervals. `df` is NA for a z test.
fixed_effects <- function(model) {
  table <- matrix(0, 0, 4)
  if (length(fixed_estimates(model))) {
    heard <- overhear(engine_of(model)$coefficient_table(model))
    for (text in heard$said) caution(text)
    table <- heard$value
  }
  df <- rep(Inf, nrow(table))
  if ("df" %in% colnames(table)) {
    df <- table[, "df"]
  } else if (inherits(model, "lm") && "t value" %in% colnames(table)) {
    df[] <- stats::df.residual(model)
  }
  # The columns' names depend on the engine, but the first two and the last two always mean the same.
  estimate <- table[, 1]
  std_error <- table[, 2]
  margin <- suppressWarnings(stats::qt(0.975, df)) * std_error
  data.frame(
    term = as.character(rownames(table)), estimate, std_error, df = replace(df, is.infinite(df), NA),
    statistic = table[, ncol(table) - 1], p_value = table[, ncol(table)],
    conf_low = estimate - margin, conf_high = estimate + margin, row.names = NULL
  )
}

random_rows <- function(group, term, with_term = NA_character_, variance = NA_real_, correlation = NA_real_) {
  data.frame(group, term, with_term, variance, std_dev = sqrt(variance), correlation)
}

# A row for each variance, and one for each correlation, whose second term is `with_term`.
random_effects <- function(model, blocks, plan) {
  residual_variance <- if (plan$any_smooth) model$sig2 else stats::sigma(model)^2
  residual <- random_rows("Residual", NA_character_, variance = residual_variance)
  has_residual <- plan$linear || (length(blocks) > 0 && families[[plan$family]]$has_dispersion)
  do.call(rbind, c(lapply(blocks, rows_of_block), list(residual[has_residual, ])))
}

rows_of_block <- function(block) {
  terms <- colnames(block$x)
  variances <- diag(block$covariance)
  rows <- random_rows(block$group, terms, variance = variances)
  pairs <- which(lower.tri(block$covariance) & block$covariance != 0, arr.ind = TRUE)
  if (!nrow(pairs)) {
    return(rows)
  }
  correlations <- (block$covariance / sqrt(tcrossprod(variances)))[pairs]
  rbind(rows, random_rows(block$group, terms[pairs[, "col"]], terms[pairs[, "row"]], correlation = correlations))
}

# The variance that a block adds to each row.
block_variance <- function(block, x = block$x) rowSums((x %*% block$covariance) * x)

# Nakagawa and Schielzeth (2013), with Johnson's (2014) random slopes. For binomial and Poisson models it is on the
# scale of the link. With `weights`, the residual variance is the mean of the rows' own.
r_squared <- function(model, blocks, plan, weights) {
  if (!length(blocks)) {
    return(list(marginal = if (plan$linear) plain_r_squared(model) else NA_real_, conditional = NA_real_))
  }
  fixed <- if (plan$any_smooth) {
    mgcv_fixed_variance(model, blocks)
  } else {
    stats::var(drop(fixed_design(model) %*% fixed_estimates(model)))
  }
  random <- sum(vapply(blocks, function(block) mean(block_variance(block)), 0))
  residual <- families[[plan$family]]$latent_variance(model, plan$link)
  total <- fixed + random + residual * if (plan$linear) mean(1 / weights) else 1
  list(marginal = fixed / total, conditional = (fixed + random) / total)
}

# lm's own, or mgcv's, which is adjusted for the smooths' degrees of freedom.
plain_r_squared <- function(model) {
  if (inherits(model, "gam")) summary(model, re.test = FALSE)$r.sq else suppressWarnings(summary(model))$r.squared
}

# Fox and Monette's (1992) generalised factor, which is the usual one for a term with one column.
variance_inflation <- function(model) {
  columns <- names(fixed_estimates(model))
  term_of <- term_numbers(model)
  terms <- setdiff(term_of, 0)
  if (length(terms) < 2 || !0 %in% term_of) {
    return(data.frame(term = character(), vif = numeric(), df = integer()))
  }
  slopes <- columns[term_of > 0]
  term_of <- term_of[term_of > 0]
  covariance <- fixed_covariance(model)[slopes, slopes]
  log_det <- function(kept) as.numeric(determinant(covariance[kept, kept, drop = FALSE])$modulus)
  data.frame(
    term = attr(fixed_terms_of(model), "term.labels")[terms],
    vif = vapply(terms, function(k) exp(log_det(term_of == k) + log_det(term_of != k) - log_det(slopes)), 0),
    df = vapply(terms, function(k) sum(term_of == k), 0L)
  )
}

attempts_table <- function(attempts) {
  data.frame(
    optimizer = vapply(attempts, `[[`, "", "optimizer"),
    converged = vapply(attempts, `[[`, TRUE, "converged"),
    singular = vapply(attempts, `[[`, TRUE, "singular"),
    log_lik = vapply(attempts, `[[`, 0, "log_lik")
  )
}

uncertainties <- c("std_error", "statistic", "p_value", "conf_low", "conf_high", "response_low", "response_high")

# Figures that cannot be trusted become missing, and the result's `withheld` says which and why.
withhold <- function(result, fit) {
  result$withheld <- list()
  infinite <- fit$separation$terms
  if (length(infinite)) {
    result$fixed <- blank(result$fixed, c("estimate", uncertainties), result$fixed$term %in% infinite)
    result$vif <- result$vif[0, ]
    result$r_squared[] <- NA_real_
    result$withheld <- withheld_entries(c("estimate", "p_value"), "separation", infinite)
  }
  if (is_uncalibrated(fit$model)) {
    for (name in intersect(c("fixed", "means", "pairs", "curves"), names(result))) {
      result[[name]] <- blank(result[[name]], uncertainties)
    }
    result$random <- blank(result$random, c("variance", "std_dev", "correlation"))
    if (!is.null(result$comparison)) {
      result$comparison[c("chisq", "p_value")] <- NA_real_
    }
    because <- "lme4 misjudges the variances of this family"
    result$withheld <- withheld_entries(c("std_error", "p_value", "random"), because)
  }
  result
}

blank <- function(table, columns, rows = TRUE) {
  table[rows, intersect(columns, names(table))] <- NA_real_
  table
}

withheld_entries <- function(figures, because, terms = character()) {
  lapply(figures, function(what) list(what = what, because = because, terms = I(terms)))
}
