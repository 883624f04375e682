# The statistics of a factorial experiment. Python chooses each model's rows, and asks for the actions below, in as many
# R processes as there are cores. Each process gets the table once.

# A fit with more correlations than this takes many minutes, and is all but certain to be singular.
most_correlations <- function(family, n_rows) if (family == "binomial" && n_rows > 2000) 6 else 30

action_experiment_table <- function(state, request, bytes) {
  require_packages(c("lme4", "lmerTest"))
  state$table <- decode_table(request, bytes)
  NULL
}

# Python counts rows from 0.
rows_asked <- function(state, request) state$table[unlist(request$rows) + 1, , drop = FALSE]

# The columns that the user's own random terms name.
action_random_columns <- function(state, request, bytes) I(names_in(read_random(request$random)))

action_experiment_versions <- function(state, request, bytes) {
  packages <- sapply(c("lme4", "lmerTest"), utils::packageDescription, fields = "Version", simplify = FALSE)
  c(list(R = format(getRversion()), R_year = R.version$year), packages)
}

# Whether each row lies too far from the mean of their reader and condition.
action_experiment_outliers <- function(state, request, bytes) {
  table <- rows_asked(state, request)
  values <- table[[request$measure]]
  I(outlying(if (request$transform == "log") log(values) else values, table[unlist(request$by)], request$sds))
}

action_experiment_model <- function(state, request, bytes) {
  said <- collect_remarks(result <- tryCatch(
    fit_experiment_model(rows_asked(state, request), request),
    eyetools_error = function(error) {
      note(conditionMessage(error))
      NULL
    }
  ))
  list(result = result, problems = I(said$notes))
}

# p values corrected within their families. A missing one is no member of its family.
action_experiment_adjust <- function(state, request, bytes) {
  table <- decode_table(request, bytes)
  I(stats::ave(table$p_value, table$family, FUN = function(p) stats::p.adjust(p, request$method)))
}

# For each step, Pearson's test that the conditions lose the same share.
action_experiment_uneven <- function(state, request, bytes) {
  table <- decode_table(request, bytes)
  I(unname(vapply(split(table, table$step), function(cells) {
    counts <- cbind(cells$n_lost, cells$n_before - cells$n_lost)
    if (nrow(counts) < 2 || any(colSums(counts) == 0)) return(NA_real_)
    suppressWarnings(stats::chisq.test(counts, correct = FALSE))$p.value
  }, 0)))
}

read_random <- function(text) {
  if (text %in% c("maximal", "intercepts")) return(list())
  terms <- summands(parse_code(text, "The random structure", "(1 + freq | reader_id) + (1 | item)"))
  for (term in Filter(Negate(is_random), terms)) {
    refuse(spell("random"), " takes only random terms, such as (1 | item), but it has ", as_code(term), ".")
  }
  summands(read_formula(call("~", quote(y), add_up(terms)), "The random structure")[[3]])
}

# One measure on one region. What stops the model is refused, and what changes it is noted.
fit_experiment_model <- function(table, task) {
  coded <- code_experiment(table, task)
  data <- coded$data
  named <- function(code) as_code(rename_in_code(code, coded$names))
  outcome <- as.name(names(coded$names)[1])
  family <- if (task$transform == "binomial") "binomial" else "gaussian"
  terms <- estimable_terms(task$terms, coded, table)
  formula <- call("~", if (task$transform == "log") call("log", outcome) else outcome, fixed_code(terms, coded$factors))
  separated <- if (family == "binomial") separated_terms(formula, coded, table)
  structures <- list(
    maximal = random_code(task$allowed, terms, coded),
    intercepts = random_code(task$allowed, list(), coded)
  )
  own <- lapply(read_random(task$random), rename_in_code, stats::setNames(names(coded$names), coded$names))
  start <- if (length(own)) own else structures[[task$random]]
  if (!length(start)) note("The rows allow no random effects, so the model has none.")
  for (lost in setdiff(names_in(start), names(data))) {
    refuse("The random terms use ", coded$names[[lost]], ", which has one value in these rows.")
  }
  formula[[3]] <- add_up(c(summands(formula[[3]]), start))
  fit <- function(formula, quick) {
    optimizer <- if (family == "binomial" && !quick && length(start)) "bobyqa"
    fit_formula(formula, data, family, optimizer = optimizer, retry = "unconverged", quick = quick)
  }
  reduced <- if (task$simplify && length(start)) {
    simplify_random(formula, data, fit, most_correlations(family, nrow(data)))
  } else {
    list(fit = fit(formula, quick = FALSE), formula = formula)
  }
  final <- reduced$fit
  if (is.null(final$model)) refuse("R could not fit the model: ", in_own_words(final$error, coded$names), ".")
  steps <- lapply(seq_len(NROW(reduced$steps)), function(k) {
    step <- as.list(reduced$steps[k, ])
    texts <- c("removed", "group", "formula")
    replace(step, texts, lapply(step[texts], function(text) named(str2lang(text))))
  })
  structures$reduced <- Filter(is_random, summands(reduced$formula[[3]]))
  list(
    formula = named(reduced$formula), mean = mean(data[[1]]), cells = fitted_cells(final$model, coded, table),
    random = lapply(structures, function(terms) if (length(terms)) named(add_up(terms)) else ""),
    fixed = experiment_effects(final$model, coded, separated), tests = omnibus_tests(final$model, coded, separated),
    levels = lapply(coded$levels, I), simplification = list(start = named(formula), steps = steps),
    n_obs = nrow(data), singular = final$singular, converged = final$converged,
    optimizer = c(final$optimizer, NA)[1], messages = I(in_own_words(final$said, coded$names))
  )
}

# The model's columns under stand-in names, since lme4 would run a name as code. The outcome is the first.
code_experiment <- function(table, task) {
  parts <- c("measure", "groups", "factors", "moderators", "covariates", "others")
  real <- unique(unlist(task[parts], use.names = FALSE))
  own <- stats::setNames(real, paste0("v", seq_along(real), "_"))
  data <- stats::setNames(droplevels(table[real]), names(own))
  stand_ins <- function(names) names(own)[match(unlist(names), own)]
  if (length(unique(data[[1]])) < 2) refuse(task$measure, " is ", data[[1]][1], " in every row.")
  coded <- list(names = own, levels = list(), units = list())
  for (name in stand_ins(c(task$factors, task$moderators, task$covariates))) {
    values <- data[[name]]
    if (length(unique(values)) < 2) {
      kind <- if (is.factor(values)) "level " else "value "
      note(own[[name]], " has only the ", kind, as.character(values[1]), ", and is left out.")
      data[[name]] <- NULL
    } else if (is.factor(values)) {
      coded$levels[[own[[name]]]] <- levels(values)
      weights <- unname(eval(contrast_schemes[[task$contrasts[[own[[name]]]]]](levels(values))))
      data[[name]] <- if (ncol(weights) == 1) weights[as.integer(values)] else stats::C(values, weights)
    } else if (own[[name]] %in% setdiff(unlist(task$covariates), unscaled_slopes(read_random(task$random)))) {
      # Large units keep glmer from converging. The estimates are given in the original ones.
      coded$units[[name]] <- stats::sd(values)
      data[[name]] <- values / stats::sd(values)
    }
  }
  roles <- lapply(task[c("groups", "factors", "covariates")], function(names) intersect(stand_ins(names), names(data)))
  if (!length(roles$factors)) refuse("No factor is left to test.")
  c(coded, roles, list(data = data))
}

unscaled_slopes <- function(terms) {
  slopes <- unlist(lapply(terms, function(term) variables_in(bar_of(term)[[2]])))
  names_in(Filter(function(code) function_name(code) != "scale", slopes))
}

in_own_words <- function(texts, names) {
  texts <- as.character(texts)
  found <- gregexpr("v[0-9]+_", texts)
  regmatches(texts, found) <- lapply(regmatches(texts, found), function(safe) unname(names[safe]))
  texts
}

# A term is a vector of column names, and stands for their interaction.
term_code <- function(term, sign = ":") Reduce(function(a, b) call(sign, a, b), lapply(term, as.name))

as_stand_ins <- function(columns, coded) names(coded$names)[match(unlist(columns), coded$names)]

design_of <- function(terms, data) stats::model.matrix(eval(call("~", add_up(lapply(terms, term_code)))), data)

margins_of <- function(term, terms) Filter(function(other) all(other %in% term) && length(other) < length(term), terms)

fixed_code <- function(terms, factors) {
  if (!any(vapply(terms, identical, TRUE, factors))) return(add_up(lapply(terms, term_code)))
  add_up(c(term_code(factors, "*"), lapply(Filter(function(term) !all(term %in% factors), terms), term_code)))
}

# The terms that were asked for, in their order, as far as the rows can tell them apart. lme4 would drop
# single columns instead, and the terms that it kept would change their meaning unseen.
estimable_terms <- function(terms, coded, table) {
  wanted <- Filter(function(term) all(term %in% names(coded$data)), lapply(terms, as_stand_ins, coded))
  kept <- list()
  for (term in wanted) {
    design <- design_of(c(kept, list(term)), coded$data)
    whole <- length(margins_of(term, kept)) == length(margins_of(term, wanted))
    if (whole && qr(design)$rank == ncol(design)) kept <- c(kept, list(term))
  }
  lost <- vapply(setdiff(wanted, kept), function(term) paste(coded$names[term], collapse = ":"), "")
  empty <- cells_where(table[coded$names[coded$factors]], coded$data[[1]], function(values) !length(values))
  if (length(empty)) note("No row has ", listing(empty, 4), ".")
  if (length(lost)) note("The model leaves out ", listing(lost), ", which these rows cannot tell from its other terms.")
  if (nrow(coded$data) <= ncol(design_of(kept, coded$data))) refuse("There are only ", count(nrow(coded$data)), ".")
  kept
}

cells_where <- function(factors, values, test) {
  factors <- droplevels(factors)
  found <- vapply(split(values, lapply(factors, as.integer)), test, TRUE)
  cells <- expand.grid(lapply(factors, levels))[found, , drop = FALSE]
  if (nrow(cells)) do.call(paste, c(unname(Map(paste, names(cells), "=", cells)), sep = " with "))
}

# The coefficients that are infinite, because a condition always has the same outcome.
separated_terms <- function(formula, coded, table) {
  plain <- fit_formula(formula, coded$data, "binomial")
  terms <- plain$separation$terms
  if (!length(terms)) return(NULL)
  factors <- table[coded$names[coded$factors]]
  cells <- cells_where(factors, coded$data[[1]], function(values) length(unique(values)) == 1)
  where <- if (length(cells)) paste("never varies where", listing(cells, 4)) else "is predicted perfectly in some rows"
  cause <- paste0(coded$names[[1]], " ", where, " (separation), so ")
  effects <- Filter(function(name) any(startsWith(name, coded$factors)), names(stats::coef(plain$model)))
  if (all(effects %in% terms)) refuse(cause, "its effects have no finite estimates.")
  note(cause, "the effects that depend on those rows have no finite estimates, and are withheld.")
  terms
}

# The random terms that the design allows, with the slopes of those fixed `terms` that the model has.
random_code <- function(allowed, terms, coded) {
  allowed <- Filter(function(one) all(as_stand_ins(one$group, coded) %in% names(coded$data)), allowed)
  lapply(allowed, function(one) {
    slopes <- intersect(lapply(one$slopes, as_stand_ins, coded), terms)
    effects <- if (length(slopes)) summands(fixed_code(slopes, intersect(coded$factors, unlist(slopes))))
    # Once its correlation with the intercept is removed, a slope means something only if its covariate is centred.
    numbers <- setdiff(coded$covariates, as_stand_ins(names(coded$levels), coded))
    effects <- lapply(effects, function(code) if (as_code(code) %in% numbers) call("scale", code) else code)
    call("(", call("|", add_up(c(1, effects)), term_code(as_stand_ins(one$group, coded))))
  })
}

# The mean of each cell of the factors on the model's scale, with the other predictors at their means.
fitted_cells <- function(model, coded, table) {
  design <- fixed_design(model)
  parts <- strsplit(gsub("_[0-9]+", "_", colnames(design)), ":")
  for (column in which(!vapply(parts, function(names) all(names %in% coded$factors), TRUE))) {
    design[, column] <- mean(design[, column])
  }
  fitted <- drop(design %*% fixed_estimates(model))
  factors <- table[coded$names[coded$factors]]
  lapply(which(!duplicated(factors)), function(row) {
    list(levels = lapply(factors[row, , drop = FALSE], as.character), mean = fitted[[row]])
  })
}

# A logistic model has no degrees of freedom of its own, and Wald's z finds an effect too readily if it rests on few
# readers or items: if it is between them, or has a slope over them. Such a coefficient gets their number, less that of
# the coefficients between them. Others get Inf.
logistic_df <- function(model, coded) {
  design <- fixed_design(model)
  df <- rep(Inf, ncol(design))
  columns_in <- function(names) lapply(regmatches(names, gregexpr("v[0-9]+_", names)), sort)
  for (group in if (inherits(model, "glmerMod")) coded$groups) {
    units <- coded$data[[group]]
    between <- apply(design, 2, constant_within, groups = units)
    if (!anyDuplicated(units) || nlevels(units) <= sum(between)) next
    random <- lme4::getME(model, "cnms")
    slopes <- columns_in(as.character(unlist(random[names(random) == group])))
    of_units <- names(Filter(function(values) constant_within(values, units), coded$data))
    # The interaction of a group with a condition rests on the condition's slope.
    has_slope <- lapply(columns_in(colnames(design)), setdiff, of_units) %in% slopes
    df[between | has_slope] <- pmin(df[between | has_slope], nlevels(units) - sum(between))
  }
  replace(df, colnames(design) == "(Intercept)", Inf)
}

# Each coefficient's `parts` are the columns that it multiplies, each with the number of its contrast.
experiment_effects <- function(model, coded, separated) {
  fixed <- fixed_effects(model)
  df <- logistic_df(model, coded)
  for (k in which(is.finite(df))) {
    margin <- stats::qt(0.975, df[k]) * fixed$std_error[k]
    fixed[k, c("df", "p_value")] <- c(df[k], 2 * stats::pt(-abs(fixed$statistic[k]), df[k]))
    fixed[k, c("conf_low", "conf_high")] <- fixed$estimate[k] + c(-margin, margin)
  }
  sizes <- c("estimate", "std_error", "conf_low", "conf_high")
  for (name in names(coded$units)) {
    fixed[fixed$term == name, sizes] <- fixed[fixed$term == name, sizes] / coded$units[[name]]
  }
  fixed[fixed$term %in% separated, c(sizes, "statistic", "p_value")] <- NA
  lapply(seq_len(nrow(fixed)), function(k) {
    pieces <- strsplit(setdiff(strsplit(fixed$term[k], ":")[[1]], "(Intercept)"), "(?<=_)", perl = TRUE)
    parts <- lapply(pieces, function(piece) list(coded$names[[piece[1]]], as.integer(c(piece[-1], 1)[1])))
    c(as.list(fixed[k, c(sizes, "df", "statistic", "p_value")]), list(parts = parts))
  })
}

# A term with several coefficients is also tested as a whole: by F, or without df by Wald's chi-squared.
omnibus_tests <- function(model, coded, separated) {
  table <- stats::coef(summary(model))
  terms <- gsub("_[0-9]+", "_", rownames(table))
  lapply(setdiff(unique(terms[duplicated(terms)]), terms[rownames(table) %in% separated]), function(term) {
    own <- terms == term
    statistic <- drop(table[own, 1] %*% solve(as.matrix(stats::vcov(model))[own, own], table[own, 1]))
    df <- NA_real_
    p_value <- stats::pchisq(statistic, sum(own), lower.tail = FALSE)
    if (stats::family(model)$family == "gaussian") {
      contrasts <- diag(length(own))[own, ]
      df <- if (inherits(model, "lm")) stats::df.residual(model) else lmerTest::contestMD(model, contrasts)$DenDF
    } else if (is.finite(least <- min(logistic_df(model, coded)[own]))) {
      df <- least
    }
    if (!is.na(df)) {
      statistic <- statistic / sum(own)
      p_value <- stats::pf(statistic, sum(own), df, lower.tail = FALSE)
    }
    parts <- I(unname(coded$names[strsplit(term, ":")[[1]]]))
    list(parts = parts, statistic = statistic, df = sum(own), df_residual = df, p_value = p_value)
  })
}
