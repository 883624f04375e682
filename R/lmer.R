# The mixed model from start to finish. R users call this natively; Python reaches it through lmer-serve.R.
# Given a data frame, the lmer*.R files need neither Python nor anything else in this folder.

et_lmer <- function(formula, data, family = "gaussian", link = NULL, reml = TRUE, where = NULL,
                    factor = NULL, levels = NULL, contrast = NULL, reference = NULL, scale = NULL, center = NULL,
                    against = NULL, folds = NULL, fold_by = "text_id", seed = 1, means = NULL, adjust = "tukey",
                    optimizer = NULL, retry = TRUE, ...) {
  options <- setdiff(names(formals()), c("data", "..."))
  if (...length()) refuse_option(c(...names(), "")[1], options)
  tryCatch(where, error = function(error) refuse("Begin `where` with a ~, as in where = ~ gaze >= 80."))
  settings <- mget(options, envir = environment())
  label <- "The table"
  if (is.character(data) && length(data) == 1) {
    label <- data
    data <- read_model_table(data, label_columns(make_plan(settings, NULL, label)))
  }
  if (!is.data.frame(data)) {
    refuse("`data` must be a data frame or the name of a file, but it is of class ", class(data)[1], ".")
  }
  model <- in_utf8(analyse(settings, as.data.frame(data), label))
  attr(model, "eyetools")$record <- attr(data, "eyetools")
  result <- et_summary(model)
  for (text in c(describe_rows(result), describe_coding(result$coding), describe_scaling(result))) message(text)
  if (is.null(attr(data, "eyetools")) && "text_id" %in% names(data) && any(own_columns %in% names(data))) {
    message(
      "Note: This table has lost eyetools' record, so the methods paragraph will lack its cleaning and models. ",
      "Copy it from et_features()'s table: attr(new, \"eyetools\") <- attr(old, \"eyetools\")"
    )
  }
  for (text in result$notes) message("Note: ", text)
  if (length(result$messages)) warning(paste(result$messages, collapse = "\n"), call. = FALSE)
  model
}

own_columns <- c("go_past", "nscd", "surprisal")
lme4_options <- c(REML = "reml", subset = "where", contrasts = "contrast", control = "optimizer")

refuse_option <- function(name, options) {
  hint <- if (name %in% names(lme4_options)) paste0("Use `", lme4_options[[name]], "`.") else nearest(name, options)
  refuse("et_lmer() has no option `", name, "`. ", hint)
}

et_summary <- function(model) {
  result <- attr(model, "eyetools")$result
  if (is.null(result)) refuse("`model` must come straight from et_lmer(). After update(), call et_lmer() again.")
  result
}

et_compare <- function(formula, against, data, ...) {
  if (inherits(formula, c("merMod", "lm"))) refuse("et_compare() takes two formulas. For two models, use anova().")
  if (missing(against) || is.null(against)) refuse("`against` must be the formula of the smaller model.")
  result <- et_summary(et_lmer(formula, data, against = against, ...))
  row <- c(result$comparison, result["n_obs"])
  row$singular <- row$singular || result$singular
  row$converged <- row$converged && result$converged
  held_out <- result$held_out[c("gain", "std_error", "p_value")]
  if (!is.null(held_out)) row[paste0("held_out_", names(held_out))] <- held_out
  list2DF(row)
}

# Returns the fitted model. Its attribute "eyetools" holds the results, and what a standalone script needs.
analyse <- function(settings, data, label, known = names(data), table_notes = attr(data, "eyetools")$notes) {
  force(known)
  force(table_notes)
  require_packages(c("lme4", "lmerTest", if (length(settings$means)) "emmeans"))
  plan <- make_plan(settings, names(data), label)
  data[plan$columns] <- lapply(data[plan$columns], blank_is_missing)
  remarks <- collect_remarks({
    check_namesakes(plan, known)
    check_in_sample(plan, table_notes)
    work <- prepare(plan, data)
    check_design(plan, work)
    fit <- fit_carefully(plan$formula, plan, work)
    result <- c(work$counts, describe_fit(fit, plan, work))
    if (!is.null(plan$against)) {
      smaller <- about("In the smaller model: ", fit_carefully(plan$against, plan, work))
      result$comparison <- likelihood_ratio(fit, smaller, plan)
      if (!is.null(plan$folds)) result$held_out <- held_out_gain(fit, smaller, plan, work)
    }
    result <- c(result, marginal_means(fit$model, plan, work))
  })
  model <- fit$model
  attr(model, "eyetools") <- list(
    result = c(result, remarks, list(versions = r_versions(plan))),
    data = data[plan$columns],
    steps = work$steps,
    calls = c(list(model = fit$call), if (!is.null(plan$against)) list(smaller = smaller$call)),
    contrasts = unname(getOption("contrasts"))
  )
  model
}

# Outside a UTF-8 locale, R turns an accented name into <U+00E9>.
in_utf8 <- function(work) {
  if (!l10n_info()[["UTF-8"]]) {
    before <- Sys.getlocale("LC_CTYPE")
    on.exit(Sys.setlocale("LC_CTYPE", before))
    for (locale in c("C.UTF-8", "en_US.UTF-8", ".UTF-8")) {
      if (nzchar(suppressWarnings(Sys.setlocale("LC_CTYPE", locale)))) break
    }
  }
  work
}

require_packages <- function(packages) {
  absent <- Filter(function(name) !suppressMessages(requireNamespace(name, quietly = TRUE)), packages)
  if (length(absent)) refuse("R lacks ", listing(absent), ". In R, type: install.packages(", as_code(absent), ")")
}

r_versions <- function(plan) {
  packages <- c("lme4", "lmerTest", if (length(plan$means)) "emmeans")
  c(list(R = format(getRversion())), sapply(packages, utils::packageDescription, fields = "Version", simplify = FALSE))
}
