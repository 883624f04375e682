# The fits of gradient_agreement.py, which runs this file in its own folder. Each case is printed as a line of JSON.
#
# Rscript gradient_agreement.R FOLDER CORPORA PATTERN [R_FOLDER]
#
# Only the cases whose names match PATTERN are fitted. Without R_FOLDER, eyetools' R code, only lme4 fits them.

source("gradient_agreement_simulated.R")
source("gradient_agreement_real.R")

new_case <- function(name, formula, data, family = "gaussian", link = NULL, reml = FALSE, origin = "real") {
  link <- link %||% match.fun(family)()$link
  method <- if (family != "gaussian") paste(family, link, sep = "_") else if (reml) "reml" else "ml"
  data <- data[complete.cases(data[all.vars(str2lang(formula))]), all.vars(str2lang(formula))]
  rownames(data) <- NULL
  list(
    name = paste(name, method, sep = "-"), origin = origin, formula = formula, family = family, link = link,
    reml = reml, data = data
  )
}

# lme4 2.0 skips its checks of convergence on large models, and glmer's Hessian with them, unless it is told not to.
all_checks <- list(calc.derivs = TRUE, check.conv.nobsmax = Inf, check.conv.nparmax = Inf)

fit_by_hand <- function(case) {
  formula <- as.formula(case$formula)
  if (case$family == "gaussian") {
    model <- lmerTest::lmer(formula, case$data, REML = case$reml, control = do.call(lme4::lmerControl, all_checks))
  } else {
    settings <- c(all_checks, optimizer = "bobyqa", list(optCtrl = list(maxfun = 1e5)), tolPwrss = case$tolerance)
    control <- do.call(lme4::glmerControl, settings)
    model <- lme4::glmer(formula, case$data, match.fun(case$family)(case$link), control = control)
  }
  table <- coef(summary(model))
  checks <- model@optinfo$conv
  # lme4 may keep only the code of its last complaint, so the messages are read too.
  complained <- any(grepl("failed to converge|unable to evaluate", unlist(checks$lme4$messages)))
  list(
    fixed = data.frame(
      term = rownames(table), estimate = table[, 1], std_error = table[, 2],
      df = if (case$family == "gaussian") table[, "df"] else NA, row.names = NULL
    ),
    log_lik = as.numeric(logLik(model)), n_obs = nobs(model), singular = lme4::isSingular(model),
    converged = all(checks$opt == 0) && all(checks$lme4$code >= 0) && !complained,
    theta = unname(lme4::getME(model, "theta"))
  )
}

fit_by_eyetools <- function(case, eyetools) {
  model <- eyetools$et_lmer(
    case$formula, case$data, family = case$family, link = case$link, reml = case$reml, repeated = TRUE
  )
  result <- eyetools$et_summary(model)
  fixed <- result$fixed[c("term", "estimate", "std_error", "df")]
  c(list(fixed = fixed), result[c("log_lik", "n_obs", "singular", "converged", "optimizer")])
}

# A fit with its time and its warnings. An error is a result too, so that no case is lost.
observed <- function(fitting) {
  warnings <- character()
  keep <- function(warning) {
    warnings <<- c(warnings, conditionMessage(warning))
    invokeRestart("muffleWarning")
  }
  start <- proc.time()[["elapsed"]]
  fit <- tryCatch(
    withCallingHandlers(suppressMessages(fitting), warning = keep),
    error = function(error) list(error = conditionMessage(error))
  )
  c(fit, seconds = proc.time()[["elapsed"]] - start, warnings = paste(unique(warnings), collapse = " | "))
}

# lme4's fit is saved with its case, and used again for as long as the case stays the same.
reference_for <- function(case, folder) {
  path <- file.path(folder, "cases", paste0(case$name, ".rds"))
  saved <- if (file.exists(path)) readRDS(path)
  if (identical(saved[names(case)], case)) {
    return(saved$reference)
  }
  reference <- observed(fit_by_hand(case))
  # A run that is stopped must not leave half a file.
  unfinished <- tempfile(tmpdir = dirname(path))
  saveRDS(c(case, list(reference = reference)), unfinished)
  file.rename(unfinished, path)
  reference
}

# As eyetools/mixed/requests.py loads it.
load_eyetools <- function(folder) {
  home <- new.env(parent = asNamespace("stats"))
  for (file in list.files(folder, "[.]R$", full.names = TRUE)) sys.source(file, home, keep.source = FALSE)
  home
}

main <- function(folder, corpora, pattern, r_folder = NULL) {
  # Loaded now, so that the first fit's time does not include it.
  loadNamespace("lmerTest")
  eyetools <- if (!is.null(r_folder)) load_eyetools(r_folder)
  cases <- c(simulated_cases(), real_cases(corpora))
  stopifnot(!anyDuplicated(vapply(cases, `[[`, "", "name")))
  cases <- Filter(function(case) grepl(pattern, case$name), cases)
  dir.create(file.path(folder, "cases"), showWarnings = FALSE, recursive = TRUE)
  for (k in seq_along(cases)) {
    case <- cases[[k]]
    message(k, "/", length(cases), " ", case$name)
    fits <- list(reference = reference_for(case, folder))
    if (!is.null(eyetools)) {
      fits$product <- observed(fit_by_eyetools(case, eyetools))
    }
    if (case$family != "gaussian") {
      # By default, glmer stops looking for the modes early, and its criterion is then only near Laplace's.
      exact_case <- modifyList(case, list(name = paste0(case$name, "-exact"), tolerance = 1e-12))
      fits$exact <- reference_for(exact_case, folder)
    }
    line <- c(case[names(case) != "data"], fits)
    writeLines(jsonlite::toJSON(line, auto_unbox = TRUE, na = "null", digits = I(17)))
  }
}

do.call(main, as.list(commandArgs(TRUE)))
