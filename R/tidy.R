# tidy(), glance() and augment() of a model from et_lmer(). tidy-results.R has those of the other results.
#
# broom and broom.mixed have methods for lm, glm, gam, glmmTMB and merMod. Ours are for other classes, so neither
# replaces the other: "et_model", which an S3 model is given, and the two classes that extend merMod.

#' Results as Tidy Tables
#'
#' `tidy` gives a row for each estimate, `glance` one row for the whole, and `augment` a row for each observation. They
#' are the generics that broom uses, with broom's names for columns, and they work with or without it.
#'
#' @section Models:
#' `tidy` has the figures of [et_summary()], so one that is withheld there is `NA` here. The `effect` of a row is
#' `"fixed"`, `"smooth"` or `"ran_pars"`, which are the SDs and correlations of the random effects. Intervals are
#' Wald's, with the `df` of the test.
#'
#' `augment` gives the rows fitted, with the model's columns as the table had them, the outcome as the formula has it,
#' `.fitted` and `.resid`. With `data`, it has all the table's columns.
#'
#' For an option that is not listed here, such as `conf.method` or `effects = "ran_vals"`, load broom or broom.mixed.
#' Their method then answers, unless a figure is withheld. They also answer for a model that did not come straight from
#' [et_lmer()], such as one from `update`.
#'
#' @section Other results:
#' | Result | `tidy` | `augment` |
#' |---|---|---|
#' | [et_compare()] | its rows; `p.value` is the likelihood-ratio test's | with `folds`, each row's gain |
#' | [et_experiment()] | `effects` | `observations` |
#' | [et_materials()] | `tests` | `regions` |
#' | [et_power()] | `table` | |
#' | [et_next_fixation()] | `effects` | `features` |
#' | [et_proficiency()] | `correlations` | `by_reader` |
#' | [et_predict_readers()] | `scores` | `predictions`, with `.fitted` and `.resid` |
#' | [et_eyelm_evaluate()] | `measures` | |
#' | [et_inspect()] | `readers` | `trials` |
#'
#' `glance` gives the sizes, how many fits were singular or did not converge, and whether the data are simulated.
#'
#' @param x A result.
#' @param effects Which rows to give: any of `"fixed"`, `"smooth"` and `"ran_pars"`.
#' @param conf.int,conf.level Whether to give `conf.low` and `conf.high`, and their level.
#' @param exponentiate Whether to give the fixed effects and their limits as ratios. `std.error` stays as it is.
#' @param data The table that the model was fitted to.
#' @param newdata New rows to predict, in the table's own units.
#' @param type.predict `"link"` or `"response"`: the scale of `.fitted`.
#' @param type.residuals The kind of `.resid`, as for [stats::residuals()]. By default it is `"response"` for a linear
#'   model, and `"deviance"` for any other.
#' @param table The name of another of the result's tables, as in `tidy(results, "simple_effects")`.
#' @param ... Options for broom's methods.
#' @return A data frame.
#' @examples
#' model <- et_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
#' tidy(model)
#' glance(model)
#' head(augment(model))
#' @importFrom generics tidy glance augment
#' @rawNamespace export(augment, glance, tidy)
#' @aliases tidy glance augment
#' @name et_tidiers
NULL

model_effects <- c("fixed", "smooth", "ran_pars")

# nolint start: object_name_linter. The options have broom's names.

#' @rdname et_tidiers
#' @export
tidy.et_model <- function(x, effects = c("fixed", "smooth", "ran_pars"), conf.int = TRUE, conf.level = 0.95,
                          exponentiate = FALSE, ...) {
  unknown <- c(option_names(...), if (!all(effects %in% model_effects)) paste("effects =", as_code(effects)))
  if (is_for_broom(x, "tidy", unknown)) {
    x <- without_model_class(x)
    return(NextMethod())
  }
  result <- et_summary(x)
  parts <- list(
    fixed = tidy_fixed(result$fixed, conf.level, exponentiate), smooth = tidy_smooths(result[["smooths"]]),
    ran_pars = if (length(result$groups)) tidy_random(result$random)
  )
  columns <- c("effect", "group", "term", "estimate", "std.error", "statistic", "df", "p.value")
  if (conf.int) {
    columns <- c(columns, "conf.low", "conf.high")
  }
  if (NROW(parts$smooth) && "smooth" %in% effects) {
    columns <- c(columns, "edf", "ref.df")
  }
  stacked_rows(parts[model_effects %in% effects], columns)
}

#' @rdname et_tidiers
#' @export
glance.et_model <- function(x, ...) {
  if (is_for_broom(x, "glance", option_names(...))) {
    x <- without_model_class(x)
    return(NextMethod())
  }
  result <- et_summary(x)
  residual_sd <- result$random$std_dev[result$random$group == "Residual" & is.na(result$random$term)]
  r_squared <- if (length(result$groups)) {
    list(r.squared.marginal = result$r_squared$marginal, r.squared.conditional = result$r_squared$conditional)
  } else {
    list(r.squared = result$r_squared$marginal)
  }
  data.frame(
    nobs = result$n_obs, sigma = c(residual_sd, NA_real_)[1], logLik = result$log_lik, AIC = result$aic,
    BIC = result$bic, REMLcrit = result$reml_criterion, df.residual = stats::df.residual(x), r_squared,
    singular = result$singular, converged = result$converged, n.warnings = length(result$messages),
    simulated = is_simulated(attr(x, "eyetools")$record)
  )
}

#' @rdname et_tidiers
#' @export
augment.et_model <- function(x, data = NULL, newdata = NULL, type.predict = "link", type.residuals = NULL, ...) {
  if (is_for_broom(x, "augment", option_names(...))) {
    x <- without_model_class(x)
    return(NextMethod())
  }
  require_kind(type.predict, c("link", "response"), "`type.predict`")
  result <- et_summary(x)
  # lm has no link, and calls both scales "response".
  type <- if (is_linear_result(result)) "response" else type.predict
  if (!is.null(newdata)) {
    newdata$.fitted <- as.numeric(stats::predict(x, newdata = newdata, type = type))
    return(newdata)
  }
  rows <- rows_fitted(x, data)
  outcome <- stats::model.frame(x)[[1]]
  if (is.call(str2lang(result$outcome)) && NCOL(outcome) == 1) {
    rows[[result$outcome]] <- as.vector(outcome)
  }
  rows$.fitted <- as.numeric(if (type == "response") stats::fitted(x) else stats::predict(x, type = "link"))
  # The engines' own defaults differ.
  usual_residuals <- if (is_linear_result(result)) "response" else "deviance"
  rows$.resid <- as.numeric(stats::residuals(x, type.residuals %||% usual_residuals))
  rows
}

#' @export
tidy.lmerModLmerTest <- tidy.et_model

#' @export
tidy.glmerMod <- tidy.et_model

#' @export
glance.lmerModLmerTest <- glance.et_model

#' @export
glance.glmerMod <- glance.et_model

#' @export
augment.lmerModLmerTest <- augment.et_model

#' @export
augment.glmerMod <- augment.et_model
# nolint end

# Whether the call is to go on to the method of broom or broom.mixed: for a model that is not ours, or for options that
# are `unknown` here. It refuses a call that nothing can answer. broom warns of a class that it does not know, so the
# model goes on without ours.
is_for_broom <- function(model, generic, unknown) {
  result <- attr(model, "eyetools")$result
  if (!is.null(result) && !length(unknown)) {
    # readRDS() does not load the package that has a model's methods.
    require_packages(engine_of(model)$package)
    return(FALSE)
  }
  has_method <- function(class) !is.null(utils::getS3method(generic, class, TRUE, asNamespace("generics")))
  classes <- setdiff(.class2(model), c("et_model", "lmerModLmerTest", "glmerMod"))
  if (is.null(result)) {
    if (any(vapply(c(classes, "default"), has_method, TRUE))) return(TRUE)
    refuse("This model did not come straight from et_lmer(). For ", generic, "() of it, load broom.mixed.")
  }
  cause <- paste0(generic, "() of a model from et_lmer() has no option `", unknown[1], "`")
  if (length(result$withheld)) {
    refuse(cause, ", and broom's would show figures that cannot be trusted. Leave it out.")
  }
  if (!any(vapply(classes, has_method, TRUE))) {
    refuse(cause, ". If it is one of broom's, load broom.mixed first.")
  }
  TRUE
}

tidy_fixed <- function(fixed, level, exponentiate) {
  check_level(level)
  margins <- stats::qt((1 + level) / 2, replace(fixed$df, is.na(fixed$df), Inf)) * fixed$std_error
  fixed$conf_low <- fixed$estimate - margins
  fixed$conf_high <- fixed$estimate + margins
  if (exponentiate) {
    fixed[c("estimate", "conf_low", "conf_high")] <- exp(fixed[c("estimate", "conf_low", "conf_high")])
  }
  with_broom_names(fixed)
}

check_level <- function(level) {
  if (!is.numeric(level) || length(level) != 1 || !isTRUE(level > 0 && level < 1)) {
    refuse("`conf.level` must lie between 0 and 1, as in 0.95.")
  }
}

tidy_smooths <- function(smooths) if (NROW(smooths)) with_broom_names(smooths)

# Under broom.mixed's names: sd__x, cor__x.z and sd__Observation.
tidy_random <- function(random) {
  is_correlation <- !is.na(random$with_term)
  sd_terms <- sprintf("sd__%s", replace(random$term, is.na(random$term), "Observation"))
  data.frame(
    group = random$group,
    term = ifelse(is_correlation, sprintf("cor__%s.%s", random$term, random$with_term), sd_terms),
    estimate = ifelse(is_correlation, random$correlation, random$std_dev)
  )
}

# The tables one below another, each with its name as its `effect`, and with NA in the `columns` that it lacks.
stacked_rows <- function(tables, columns) {
  blank_row <- stats::setNames(rep(list(NA_real_), length(columns)), columns)
  blank_row[c("effect", "group", "term")] <- NA_character_
  stacked <- list2DF(blank_row)[0, ]
  for (name in names(Filter(NROW, tables))) {
    rows <- c(list(effect = name), tables[[name]], blank_row)
    stacked <- rbind(stacked, as.data.frame(rows[columns]))
  }
  stacked
}

# The rows that a model was fitted to, as its table had them: those of `data`, or of the columns that the model keeps.
rows_fitted <- function(model, data = NULL) {
  kept <- attr(model, "eyetools")
  given <- kept$data
  names(given) <- rename(names(given), stats::setNames(names(kept$stand_ins), kept$stand_ins))
  if (is.null(data)) {
    data <- given
  } else {
    check_same_table(data, given, kept$sources)
  }
  fitted <- environment(stats::formula(model))$model_data
  rows <- data[match(rownames(fitted)[fitted$.used], rownames(given)), , drop = FALSE]
  # The model's own table has a computed column as it was scaled.
  scaling <- et_summary(model)$scaling
  for (name in intersect(computed_names(kept$computed), setdiff(names(fitted), names(rows)))) {
    rows[[name]] <- unscaled(fitted[[name]][fitted$.used], name, scaling)
  }
  rows
}

# Rows are matched by their places, so in any other table they would get the residuals of others.
check_same_table <- function(data, given, sources) {
  is_same <- function(name) {
    values <- data[[rename(name, sources)]]
    !is.null(values) && isTRUE(all.equal(as.vector(blank_is_missing(values)), as.vector(given[[name]])))
  }
  if (!is.data.frame(data) || nrow(data) != nrow(given) || !all(vapply(names(given), is_same, TRUE))) {
    refuse(
      "`data` must be the table that et_lmer() was given, with the same rows in the same order. For other rows, use ",
      "`newdata`."
    )
  }
}
