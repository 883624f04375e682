# A fitted model as plain tables.

describe_fit <- function(fit, plan, work) {
  model <- fit$model
  mixed <- inherits(model, "merMod")
  reml <- mixed && lme4::isREML(model)
  blocks <- random_blocks(model)
  list(
    formula = as_code(plan$formula), outcome = as_code(plan$roles$outcome), family = plan$family, link = plan$link,
    engine = sub(".*::", "", as_code(fit$call[[1]])), reml = reml,
    variables = names_in(plan$roles$variables),
    fixed = fixed_effects(model), random = random_effects(model, blocks, plan),
    groups = if (mixed) lapply(lme4::getME(model, "flist"), nlevels) else stats::setNames(list(), character()),
    log_lik = fit$log_lik, aic = stats::AIC(model), bic = stats::BIC(model),
    reml_criterion = if (reml) lme4::REMLcrit(model) else NA_real_,
    r_squared = r_squared(model, blocks, plan), vif = variance_inflation(model),
    singular = fit$singular, converged = fit$converged,
    optimizer = if (mixed) fit$optimizer else NA_character_, attempts = attempts_table(fit$attempts),
    coding = coding_of(model), scaling = work$scaling
  )
}

fixed_estimates <- function(model) {
  estimates <- if (inherits(model, "merMod")) lme4::fixef(model) else stats::coef(model)
  estimates[!is.na(estimates)]
}

fixed_design <- function(model) stats::model.matrix(model)[, names(fixed_estimates(model)), drop = FALSE]

fixed_effects <- function(model) {
  heard <- overhear(if (length(fixed_estimates(model))) stats::coef(summary(model)) else matrix(0, 0, 4))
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
  design <- stats::model.matrix(model)
  columns <- names(fixed_estimates(model))
  term_of <- attr(design, "assign")[match(columns, colnames(design))]
  terms <- setdiff(term_of, 0)
  if (length(terms) < 2 || !0 %in% term_of) return(data.frame(term = character(), vif = numeric(), df = integer()))
  covariance <- suppressWarnings(as.matrix(stats::vcov(model)))[columns, columns][term_of > 0, term_of > 0]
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

# "a * b | c": the means of each a and b, compared within each c.
read_means <- function(text) {
  example <- "cond, or cond * group, or cond | group"
  code <- parse_code(text, "The request for means", example)
  sides <- if (function_name(code) == "|") arguments(code) else list(code)
  functions <- vapply(unlist(lapply(sides, calls_in)), function_name, "")
  if (!all(functions %in% c("*", ":", "+")) || !length(names_in(sides[1]))) {
    refuse("The request for means `", text, "` may only name factors, like this: ", example)
  }
  list(text = as_code(code), of = names_in(sides[1]), by = names_in(sides[-1]))
}

marginal_means <- function(model, plan, work) {
  if (!length(plan$means)) return(NULL)
  fixed <- variables_in(plan$formula[[3]], random = FALSE)
  factors <- names_in(Filter(function(code) !is.numeric(value_of(code, work)), fixed))
  tables <- lapply(plan$means, function(request) {
    for (name in setdiff(c(request$of, request$by), factors)) {
      if (name %in% names_in(fixed)) {
        refuse("Means need a factor, but ", name, " is a number. Use ", how("factor", name), ".")
      }
      refuse("Means were asked for ", name, ", which is not a fixed effect. ", nearest(name, names_in(fixed)))
    }
    heard <- overhear(tryCatch(means_of(model, request, plan$adjust, used_rows(work)), error = function(error) {
      refuse("emmeans could not work out the means of ", request$text, ": ", conditionMessage(error))
    }))
    for (text in heard$said) note("Means of ", request$text, ": ", sub("^NOTE: ", "", text))
    heard$value
  })
  lapply(c(means = "means", pairs = "pairs"), function(name) do.call(rbind, lapply(tables, `[[`, name)))
}

means_of <- function(model, request, adjust, data) {
  by <- if (length(request$by)) request$by
  # Above 3,000 rows emmeans would change to a z test, and disagree with the table of fixed effects.
  df <- if (inherits(model, "lmerMod")) list(lmer.df = "satterthwaite", lmerTest.limit = Inf)
  grid <- do.call(emmeans::emmeans, c(list(model, specs = request$of, by = by, data = data), df))
  label <- function(table, names) {
    if (!length(names)) return(NA_character_)
    do.call(paste, c(lapply(names, function(name) paste(name, "=", table[[name]])), sep = ", "))
  }
  numbers <- function(table) {
    estimate <- attr(table, "estName")
    limits <- attr(table, "clNames")
    data.frame(
      estimate = table[[estimate]], std_error = table$SE, df = replace(table$df, is.infinite(table$df), NA),
      conf_low = table[[limits[1]]], conf_high = table[[limits[2]]]
    )
  }
  means <- summary(grid, infer = c(TRUE, FALSE), type = "link")
  response <- if (is.null(grid@misc$tran)) NA_real_ else stats::predict(grid, type = "response")
  pairs <- summary(emmeans::contrast(grid, "pairwise"), infer = TRUE, adjust = adjust, type = "link")
  list(
    means = data.frame(
      of = request$text, level = label(means, request$of), by = label(means, by), numbers(means), response
    ),
    pairs = data.frame(
      of = request$text, contrast = as.character(pairs$contrast), by = label(pairs, by), numbers(pairs),
      statistic = pairs[[grep("^[tz][.]ratio$", names(pairs))]], p_value = pairs$p.value, adjust = attr(pairs, "adjust")
    )
  )
}
