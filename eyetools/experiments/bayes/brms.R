# Bayes factors by bridge sampling, for the models and priors of the eyetools analysis in this folder.
#
# Run it with `Rscript brms.R`, or with source(). It needs the packages brms and bridgesampling, and a C++ compiler. It
# reads observations.csv, and writes brms_bayes_factors.csv, where the effects that are done are saved as it goes.
# Each effect takes one fit for each prior and one without it, and a fit takes minutes.

settings <- list(
  # "start" keeps every random term that the analysis began with. "fitted" takes those that lme4 ended with.
  random_terms = "start",
  # Bridge sampling needs many more draws than an estimate does. Repeat it with another seed to see that they suffice.
  chains = 4,
  warmup = 1000,
  draws = 10000,
  adapt_delta = 0.95,
  cores = getOption("mc.cores", 1),
  seed = 1
)

# A coefficient is the product of its `columns`, each coded by one of its `contrasts`. Those with a `term` are tested.
models <- list()

# The data of one model ------------------------------------------------------------------------------------------------

read_observations <- function(folder) {
  # All is read as text, so that a level such as 007 or NA stays what it is.
  utils::read.csv(
    file.path(folder, "observations.csv"),
    colClasses = "character", na.strings = character(), check.names = FALSE, strip.white = FALSE, encoding = "UTF-8"
  )
}

# The rows that the model had, with its factors coded as in the analysis.
coded_rows <- function(model, observations) {
  rows <- observations[observations[["region"]] == model$region & nzchar(observations[[model$measure]]), ]
  factors <- vapply(model$factors, function(coding) coding$column, "")
  for (column in setdiff(names(rows), c(factors, model$ids))) {
    rows[[column]] <- utils::type.convert(rows[[column]], na.strings = "", as.is = TRUE)
  }
  for (coding in model$factors) {
    level <- match(rows[[coding$column]], coding$levels)
    stopifnot(!anyNA(level))
    rows[[coding$column]] <- if (ncol(coding$weights) == 1) {
      coding$weights[level]
    } else {
      stats::C(factor(level, seq_along(coding$levels)), coding$weights, ncol(coding$weights))
    }
  }
  rows
}

coefficient_column <- function(coefficient, rows) {
  coded <- function(column, contrast) {
    values <- rows[[column]]
    if (is.factor(values)) stats::contrasts(values)[as.integer(values), contrast] else values
  }
  unname(Reduce(`*`, Map(coded, coefficient$columns, coefficient$contrasts)))
}

# brms refuses many names, so the columns become v1, v2 and so on. A function of the same name is left alone.
with_plain_names <- function(code, columns) {
  if (is.name(code)) {
    return(as.name(paste0("v", match(as.character(code), columns))))
  }
  if (is.call(code)) {
    code[-1] <- lapply(as.list(code)[-1], with_plain_names, columns)
  }
  code
}

# The random terms of a formula's right side, each with its `effects`, its `group`, and the `bar` for brms.
random_terms <- function(code, correlated = TRUE) {
  operator <- if (is.call(code)) deparse(code[[1]]) else ""
  if (operator %in% c("+", "(", "us", "diag")) {
    return(do.call(c, lapply(as.list(code)[-1], random_terms, correlated && operator != "diag")))
  }
  if (!operator %in% c("|", "||")) {
    if ("|" %in% all.names(code)) stop("This script cannot translate the random term ", deparse(code), ".")
    return(list())
  }
  # a/b stands for the two groups a and a:b.
  groups <- attr(stats::terms(stats::as.formula(call("~", code[[3]]))), "term.labels")
  lapply(strsplit(groups, ":", fixed = TRUE), function(group) {
    list(effects = code[[2]], group = group, bar = if (correlated) operator else "||")
  })
}

# The formula and the table for brms: y is the outcome, b1 the first coefficient, g1 the first group, and z1x2 its
# second random effect. An outcome with the identity link is divided by its SD, the `unit`. So is each prior, which
# leaves the Bayes factor as it is, and lets the same priors on the other parameters suit every measure.
brms_design <- function(model, observations) {
  rows <- coded_rows(model, observations)
  columns <- lapply(model$coefficients, coefficient_column, rows)
  data <- as.data.frame(stats::setNames(columns, paste0("b", seq_along(columns))))
  terms <- names(data)

  formula <- with_plain_names(str2lang(model[[settings$random_terms]]), names(rows))
  names(rows) <- paste0("v", seq_along(rows))
  random <- random_terms(formula[[3]])
  for (k in seq_along(random)) {
    effects <- stats::model.matrix(stats::as.formula(call("~", random[[k]]$effects)), rows)
    effect_names <- paste0("z", k, "x", seq_len(ncol(effects)))
    data[effect_names] <- as.data.frame(effects)
    data[[paste0("g", k)]] <- do.call(paste, lapply(rows[random[[k]]$group], function(ids) match(ids, unique(ids))))
    terms <- c(terms, sprintf("(0 + %s %s g%d)", paste(effect_names, collapse = " + "), random[[k]]$bar, k))
  }

  outcome <- eval(formula[[2]], rows, baseenv())
  unit <- if (model$link == "identity") stats::sd(outcome) else 1
  data$y <- outcome / unit
  list(formula = stats::reformulate(terms, "y"), data = data, unit = unit, n_coefficients = length(columns))
}

# Fitting --------------------------------------------------------------------------------------------------------------

# The priors on the coefficients are data, so models of one shape share a Stan program, which is compiled once.
compiled <- new.env()

# The model with `prior` on its coefficient number `tested`. For the model without that coefficient, `keep` is FALSE.
# Its column is then 0, so it leaves the likelihood, and its prior integrates to 1.
fit_model <- function(model, design, tested, prior, keep = TRUE) {
  data <- design$data
  # The other coefficients get wide priors, the same in both models.
  means <- rep(0, design$n_coefficients)
  sds <- 5 / vapply(data[seq_along(means)], stats::sd, 0, USE.NAMES = FALSE)
  means[tested] <- prior[["mean"]] / design$unit
  sds[tested] <- prior[["sd"]] / design$unit
  if (!keep) data[[tested]] <- 0
  centre <- stats::make.link(model$link)$linkfun(mean(data$y))

  family <- brms::brmsfamily(model$family, link = model$link)
  stanvars <- brms::stanvar(as.array(means), "prior_mean", scode = "vector[K - 1] prior_mean;") +
    brms::stanvar(as.array(sds), "prior_sd", scode = "vector[K - 1] prior_sd;") +
    brms::stanvar(centre, "centre", scode = "real centre;")
  priors <- brms::set_prior("normal(prior_mean, prior_sd)", class = "b") +
    brms::set_prior("normal(centre, 5)", class = "Intercept")
  others <- c(sd = "normal(0, 2)", sigma = "normal(0, 2)", cor = "lkj(2)", shape = "gamma(2, 0.1)")
  for (class in intersect(names(others), brms::get_prior(design$formula, data, family)$class)) {
    priors <- priors + brms::set_prior(others[[class]], class = class)
  }

  shape <- paste(model$family, model$link, deparse1(design$formula))
  if (is.null(compiled[[shape]])) {
    compiled[[shape]] <- brms::brm(
      design$formula, data, family,
      prior = priors, stanvars = stanvars, save_pars = brms::save_pars(all = TRUE), backend = "rstan", chains = 0
    )
  }
  stats::update(
    compiled[[shape]],
    newdata = data, stanvars = stanvars, recompile = FALSE, save_pars = brms::save_pars(all = TRUE),
    chains = settings$chains, warmup = settings$warmup, iter = settings$warmup + settings$draws,
    cores = settings$cores, seed = settings$seed, control = list(adapt_delta = settings$adapt_delta),
    init = function() list(Intercept = centre), init_r = 0.1, refresh = 0
  )
}

# The log of a fit's marginal likelihood, with the signs of a fit that cannot be trusted.
marginal_likelihood <- function(fit) {
  set.seed(settings$seed)
  bridge <- bridgesampling::bridge_sampler(fit, silent = TRUE)
  list(
    log = bridge$logml,
    error = bridgesampling::error_measures(bridge)$cv,
    rhat = max(brms::rhat(fit, pars = grep("^(b|sd)_", brms::variables(fit), value = TRUE))),
    divergent = sum(rstan::get_divergent_iterations(fit$fit))
  )
}

# A row for each prior on one coefficient. `error` is the relative error of bf10. `rhat` should be below 1.01, and few
# draws `divergent`.
test_coefficient <- function(model, design, tested) {
  without <- marginal_likelihood(fit_model(model, design, tested, model$priors[[1]], keep = FALSE))
  rows <- lapply(model$priors, function(prior) {
    with_it <- marginal_likelihood(fit_model(model, design, tested, prior))
    data.frame(
      region = model$region, measure = model$measure, term = model$coefficients[[tested]]$term,
      prior_mean = prior[["mean"]], prior_sd = prior[["sd"]], bf10 = exp(with_it$log - without$log),
      error = sqrt(with_it$error^2 + without$error^2), rhat = max(with_it$rhat, without$rhat),
      divergent = with_it$divergent + without$divergent
    )
  })
  do.call(rbind, rows)
}

run_all <- function(folder) {
  if (!l10n_info()[["UTF-8"]]) Sys.setlocale("LC_CTYPE", "C.UTF-8")
  observations <- read_observations(folder)
  results <- NULL
  for (model in models) {
    design <- brms_design(model, observations)
    for (tested in seq_along(model$coefficients)) {
      if (is.null(model$coefficients[[tested]]$term)) next
      rows <- test_coefficient(model, design, tested)
      print(rows, row.names = FALSE)
      results <- rbind(results, rows)
      utils::write.csv(results, file.path(folder, "brms_bayes_factors.csv"), row.names = FALSE)
    }
  }
  invisible(results)
}

# The folder of this file, under source() or Rscript. Pasted into R, it is the working folder.
own_folder <- function() {
  sourced <- Filter(is.character, lapply(rev(sys.frames()), function(frame) frame$ofile))
  # Rscript passes a space in the path as ~+~.
  run <- gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE)
  dirname(c(unlist(sourced), run, "brms.R")[1])
}

# With options(eyetools.define_only = TRUE), the functions above can be used without fitting everything.
if (!isTRUE(getOption("eyetools.define_only"))) run_all(own_folder())
