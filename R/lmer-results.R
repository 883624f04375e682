# A fitted model as plain tables.

describe_fit <- function(fit, plan, work) {
  model <- fit$model
  reml <- inherits(model, "merMod") && lme4::isREML(model)
  blocks <- random_blocks(model)
  groups <- if (is_mixed(model)) lapply(random_layout(model)$flist, nlevels) else stats::setNames(list(), character())
  result <- list(
    formula = as_code(fit$formula), outcome = as_code(plan$roles$outcome), family = plan$family, link = plan$link,
    engine = sub(".*::", "", as_code(fit$call[[1]])), reml = reml, variables = names_in(plan$roles$variables),
    fixed = fixed_effects(model), random = random_effects(model, blocks, plan), groups = groups,
    log_lik = fit$log_lik, aic = stats::AIC(model), bic = stats::BIC(model),
    reml_criterion = if (reml) lme4::REMLcrit(model) else NA_real_,
    r_squared = r_squared(model, blocks, plan), vif = variance_inflation(model),
    singular = fit$singular, converged = fit$converged,
    optimizer = if (is_mixed(model)) fit$optimizer else NA_character_, attempts = attempts_table(fit$attempts),
    coding = coding_of(model), scaling = work$scaling
  )
  result$simplification <- fit$simplification
  result
}

is_mixed <- function(model) inherits(model, c("merMod", "glmmTMB"))

# glmmTMB gives each value for three submodels, of which only the first is used here.
main_part <- function(value, model) if (inherits(model, "glmmTMB")) value$cond else value

# With NA for a column that the others determine.
all_estimates <- function(model) {
  if (is_mixed(model)) main_part(lme4::fixef(model, add.dropped = TRUE), model) else stats::coef(model)
}

fixed_estimates <- function(model) Filter(Negate(is.na), all_estimates(model))

whole_design <- function(model) if (is_mixed(model)) lme4::getME(model, "X") else stats::model.matrix(model)

random_layout <- function(model) {
  if (inherits(model, "glmmTMB")) model$modelInfo$reTrms$cond else lme4::getME(model, c("cnms", "flist"))
}

covariances_of <- function(model) {
  stats::setNames(as.list(main_part(lme4::VarCorr(model), model)), names(random_layout(model)$cnms))
}

# Each random-effects block: its group, its columns in the rows fitted, its covariance and its conditional modes.
# Its `structure` is "us" if every correlation is free, and "diag" if there is none.
random_blocks <- function(model) {
  if (!is_mixed(model)) return(list())
  layout <- random_layout(model)
  covariances <- covariances_of(model)
  z <- lme4::getME(model, "Z")
  modes <- as.numeric(lme4::getME(model, "b"))
  groups <- layout$flist[attr(layout$flist, "assign")]
  block_of <- rep(seq_along(groups), lengths(layout$cnms) * vapply(groups, nlevels, 0))
  lapply(seq_along(groups), function(k) {
    columns <- layout$cnms[[k]]
    places <- matrix(which(block_of == k), ncol = length(columns), byrow = TRUE, dimnames = list(NULL, columns))
    list(
      group = names(layout$cnms)[k], key = paste(c(names(layout$cnms)[k], columns), collapse = "\r"),
      levels = groups[[k]], x = apply(places, 2, function(own) unname(Matrix::rowSums(z[, own, drop = FALSE]))),
      covariance = matrix(as.numeric(as.matrix(unclass(covariances[[k]]))), length(columns)),
      modes = matrix(modes[places], nrow(places)),
      structure = sub("vcmat_", "", c(grep("^vcmat_", class(covariances[[k]]), value = TRUE), "us")[1])
    )
  })
}

fixed_design <- function(model) whole_design(model)[, names(fixed_estimates(model)), drop = FALSE]

fixed_effects <- function(model) {
  heard <- overhear(
    if (length(fixed_estimates(model))) main_part(stats::coef(summary(model)), model) else matrix(0, 0, 4)
  )
  for (text in heard$said) caution(text)
  table <- heard$value
  df <- rep(Inf, nrow(table))
  if ("df" %in% colnames(table)) {
    df <- table[, "df"]
  } else if (inherits(model, "lm") && "t value" %in% colnames(table)) {
    df[] <- stats::df.residual(model)
  }
  margin <- suppressWarnings(stats::qt(0.975, df)) * table[, 2]
  data.frame(
    term = as.character(rownames(table)), estimate = table[, 1], std_error = table[, 2],
    df = replace(df, is.infinite(df), NA), statistic = table[, ncol(table) - 1], p_value = table[, ncol(table)],
    conf_low = table[, 1] - margin, conf_high = table[, 1] + margin, row.names = NULL
  )
}

# A row for each variance, and one for each correlation, whose second term is `with_term`.
random_effects <- function(model, blocks, plan) {
  rows <- function(group, term, with_term = NA_character_, variance = NA_real_, correlation = NA_real_) {
    data.frame(group, term, with_term, variance, std_dev = sqrt(variance), correlation)
  }
  tables <- lapply(blocks, function(block) {
    terms <- colnames(block$x)
    variances <- diag(block$covariance)
    pairs <- which(lower.tri(block$covariance) & block$covariance != 0, arr.ind = TRUE)
    correlations <- (block$covariance / sqrt(tcrossprod(variances)))[pairs]
    rbind(
      rows(block$group, terms, variance = variances),
      if (nrow(pairs)) rows(block$group, terms[pairs[, 2]], terms[pairs[, 1]], correlation = correlations)
    )
  })
  residual <- rows("Residual", NA_character_, variance = stats::sigma(model)^2)
  has_scale <- plan$linear || length(blocks) && !plan$family %in% c("binomial", "poisson")
  do.call(rbind, c(tables, list(residual[has_scale, ])))
}

# The variance that a block adds to each row.
block_variance <- function(block, x = block$x) rowSums((x %*% block$covariance) * x)

# Nakagawa and Schielzeth (2013), with Johnson's (2014) random slopes; on the latent scale for binomial and Poisson.
# The residual variances of the cloglog link and of counts are from Nakagawa, Johnson and Schielzeth (2017).
r_squared <- function(model, blocks, plan) {
  if (!length(blocks)) {
    ordinary <- if (plan$linear) suppressWarnings(summary(model))$r.squared else NA_real_
    return(list(marginal = ordinary, conditional = NA_real_))
  }
  residual <- switch(paste(plan$family, plan$link),
    "gaussian identity" = stats::sigma(model)^2,
    "binomial logit" = pi^2 / 3,
    "binomial probit" = 1,
    "binomial cloglog" = pi^2 / 6,
    "poisson log" = log1p(1 / mean(lme4::getME(model, "y"))),
    NA_real_
  )
  fixed <- stats::var(drop(fixed_design(model) %*% fixed_estimates(model)))
  random <- sum(vapply(blocks, function(block) mean(block_variance(block)), 0))
  total <- fixed + random + residual
  list(marginal = fixed / total, conditional = (fixed + random) / total)
}

# Fox and Monette's (1992) generalised factor, which is the usual one for a term with one column.
variance_inflation <- function(model) {
  design <- whole_design(model)
  columns <- names(fixed_estimates(model))
  term_of <- attr(design, "assign")[match(columns, colnames(design))]
  terms <- setdiff(term_of, 0)
  if (length(terms) < 2 || !0 %in% term_of) return(data.frame(term = character(), vif = numeric(), df = integer()))
  columns <- columns[term_of > 0]
  covariance <- as.matrix(main_part(overhear(stats::vcov(model))$value, model))[columns, columns]
  term_of <- term_of[term_of > 0]
  log_det <- function(keep) as.numeric(determinant(covariance[keep, keep, drop = FALSE])$modulus)
  data.frame(
    term = attr(stats::terms(model), "term.labels")[terms],
    vif = vapply(terms, function(k) exp(log_det(term_of == k) + log_det(term_of != k) - log_det(term_of > 0)), 0),
    df = vapply(terms, function(k) sum(term_of == k), 0L)
  )
}

attempts_table <- function(attempts) {
  field <- function(name, type) vapply(attempts, `[[`, type, name)
  data.frame(
    optimizer = field("optimizer", ""), converged = field("converged", TRUE), singular = field("singular", TRUE),
    log_lik = field("log_lik", 0)
  )
}

# Figures that cannot be trusted become missing, and `withheld` says which and why.
withhold <- function(result, fit) {
  blank <- function(table, columns, rows = TRUE) {
    if (!is.null(table)) table[rows, intersect(columns, names(table))] <- NA_real_
    table
  }
  entry <- function(what, because, terms = character()) list(what = what, because = because, terms = I(terms))
  result$withheld <- list()
  if (length(terms <- fit$separation$terms)) {
    result$fixed <- blank(result$fixed, c("estimate", uncertainties), result$fixed$term %in% terms)
    result$vif <- result$vif[0, ]
    result$r_squared[] <- NA_real_
    result$withheld <- lapply(c("estimate", "p_value"), entry, "separation", terms)
  }
  if (is_uncalibrated(fit$model)) {
    for (name in c("fixed", "means", "pairs", "curves")) result[[name]] <- blank(result[[name]], uncertainties)
    result$random <- blank(result$random, c("variance", "std_dev", "correlation"))
    if (!is.null(result$comparison)) result$comparison[c("chisq", "p_value")] <- NA_real_
    because <- "lme4 misjudges the variances of this family"
    result$withheld <- lapply(c("std_error", "p_value", "random"), entry, because)
  }
  result
}

uncertainties <- c("std_error", "statistic", "p_value", "conf_low", "conf_high", "response_low", "response_high")

# analyses/lmer_calibration.py shows it. glmmTMB, which fits the other families with a dispersion, lacks this one.
is_uncalibrated <- function(model) is_mixed(model) && stats::family(model)$family == "inverse.gaussian"
