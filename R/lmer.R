# The mixed models as R's users call them. lmer-model.R does the work.

#' Fit a Mixed Model
#'
#' Fits a formula with lme4, as `eyetools lmer` does, and returns the model itself. It counts the rows left out, prints
#' each factor's coding, and checks convergence at any number of rows. Given a data frame, it needs no Python.
#'
#' @param formula An lme4 formula, or the same as text. It may name only columns of `data` and common functions such as
#'   `log`, `scale` and `poly`. Without a random term, `lm` or `glm` fits it. With a smooth, `s()`, `te()` or `ti()`,
#'   mgcv does, and the random terms are still written in lme4's way.
#' @param data A data frame, or the name of a table's file.
#' @param family,link `"gaussian"`, `"binomial"`, `"poisson"`, `"gamma"` or `"inverse.gaussian"`, and its link; or a
#'   family such as `binomial("probit")`.
#' @param reml Whether a linear mixed model is fitted by REML. With `against` it never is.
#' @param where Conditions that a row must meet, as text or as formulas: `~ gaze >= 80`. A name that is not a column is
#'   looked up among your variables, as in `~ region == one` inside a loop. `.env$region` always means your variable.
#' @param factor Names of columns to take as labels rather than numbers.
#' @param levels The order of factors' levels, as in `list(cond = c("low", "high"))`.
#' @param contrast Factors' codings, as in `c(cond = "half")`: `"treatment"`, `"sum"`, `"half"` (-0.5 and +0.5),
#'   `"successive"` or `"helmert"`. Otherwise a factor keeps the contrasts it has.
#' @param reference Factors' baselines, as in `c(cond = "low")`.
#' @param scale,center Names of columns to standardise, or only to centre, over the rows fitted.
#' @param against,folds,fold_by,seed A smaller model to test against: see [et_compare()].
#' @param means,adjust Factors to give marginal means and pairwise contrasts for, as in `"cond"` or `"cond | group"`,
#'   and the adjustment of their p values.
#' @param optimizer `"nloptwrap"`, `"bobyqa"`, `"Nelder_Mead"` or `"nlminbwrap"`, to let lme4 search for the optimum.
#'   Otherwise it is found with the exact gradient, which is many times as fast, and lme4 checks it.
#' @param retry Where lme4 searches, whether to try its other optimizers when a fit is singular or does not converge.
#' @param simplify Whether to reduce the random effects of a fit that is singular or does not converge: first the
#'   correlations go, and then the effects whose variance is zero. Otherwise the formula is never changed.
#' @param trim_sd,trim_by Leave out outcomes more than `trim_sd` standard deviations from the mean of their cell of the
#'   columns `trim_by`, which by default is the reader.
#' @param labels Text to show in saved tables and figures for terms, columns or levels, as in `c(freq = "Frequency")`.
#' @param curve Names of numeric predictors whose fitted effect is to be traced, and tested against a straight line.
#' @param encoding,decimal,sheet For a file: its encoding, its decimal mark, and the sheet of a workbook.
#' @param region_columns For a file that has a column for each region: those columns. The table gets a row for each,
#'   with the columns `region` and one named after the file.
#' @param missing Numbers that stand for a missing value, as in `-999`, or `c(rt = 0)` for one column.
#' @param limits Values outside which a column of the formula is missing, as in `c(gaze = "80:1200")`.
#' @param reason Why rows were left out, for the methods, as in `c("gaze >= 80" = "too short for reading")`.
#' @param between_readers,between_items Columns across whose levels an id stands for another reader, or item.
#' @param repeated Whether the readers really read the same items more than once.
#' @param compute New columns, as in `list(gaze = ~ gdur - gsacc)` or `"gaze=gdur - gsacc"`. In a formula, `.env$x` is
#'   your variable `x`.
#' @param hypothesis Planned comparisons of a factor's levels, as in `list(cost = ~ cond.b - cond.a)`. They become its
#'   coding. [et_summary()] calls that term `cost`, and the model itself `cond.cost`.
#' @param weights The name of a column of weights. A row of weight n is the mean of n observations, or in a binomial
#'   model the share of n trials.
#' @param ... Nothing: an unknown option is refused, with a hint.
#' @return An `lmerModLmerTest`, `glmerMod`, `glmmTMB`, `gam`, `bam`, `lm` or `glm`, on which `summary`, `anova`,
#'   `predict`, `update` and emmeans work. `predict` scales new data as the table was scaled, unless you say
#'   `scaled = TRUE`. After `where` or any option that codes, scales or trims,
#'   `update` with other `data` stops (`.used` is not found), since it would ignore those
#'   options: call `et_lmer` again. [et_summary()] gives its tables, without any figure that cannot be trusted, and
#'   [et_save()] writes them.
#' @examples
#' model <- et_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy, where = ~ Days >= 2)
#' summary(model)
#' @export
et_lmer <- function(formula, data, family = "gaussian", link = NULL, reml = TRUE, where = NULL,
                    factor = NULL, levels = NULL, contrast = NULL, reference = NULL, scale = NULL, center = NULL,
                    against = NULL, folds = NULL, fold_by = NULL, seed = 1, means = NULL, adjust = "tukey",
                    optimizer = NULL, retry = TRUE, simplify = FALSE, trim_sd = NULL, trim_by = NULL, labels = NULL,
                    curve = NULL, encoding = NULL, decimal = NULL, sheet = NULL, ..., missing = NULL, limits = NULL,
                    reason = NULL, between_readers = NULL, between_items = NULL, repeated = FALSE, compute = NULL,
                    hypothesis = NULL, region_columns = NULL, weights = NULL) {
  if (...length()) {
    refuse_option(option_names(...)[1])
  }
  tryCatch(where, error = function(error) refuse("Begin `where` with a ~, as in where = ~ gaze >= 80."))
  tryCatch(weights, error = function(error) refuse("Put the column's name in quotes, as in weights = \"n_readers\"."))
  compute <- as_definitions(compute, "compute")
  hypothesis <- as_definitions(hypothesis, "hypothesis")
  settings <- c(list(formula = formula), mget(names(default_settings()), environment()))
  predicting_from_raw(fit_and_tell(settings, data, parent.frame())$model)
}

#' Test Models Against a Smaller One
#'
#' Fits the models by maximum likelihood to the rows that all can use, and makes likelihood-ratio tests. Models that are
#' not nested get no p value from that test. Several formulas are also compared on the same held-out folds.
#'
#' @param formula The formula of the larger model, or a list of such formulas, which may have names.
#' @param against The formula of the smaller model, the baseline.
#' @param data A data frame, or the name of a table's file.
#' @param ... Options of [et_lmer()]. `folds = 10` adds the gain in log-likelihood on held-out values of `fold_by`
#'   (items, by default), which `seed` deals into folds.
#' @param per_row The name of a file for the rows compared, with their `fold` and `gain_NAME` for each model. That needs
#'   Python, and `augment()` of the result gives the same rows without it.
#' @return A data frame of one row: `chisq`, `df`, `p_value`, `delta_log_lik`, `n_obs`, whether either fit is `singular`
#'   and both `converged`; and with `folds`, `held_out_gain` in nats a row, `held_out_std_error` and the one-sided
#'   `held_out_p_value`. For several formulas, `folds` is 10 unless you say, and there is a row for each `model`
#'   `against` the baseline and for each pair of models, with Holm's `held_out_p_adjusted`. [et_plot()] draws it.
#' @examples
#' et_compare(Reaction ~ Days + (1 | Subject), Reaction ~ (1 | Subject), lme4::sleepstudy,
#'            folds = 6, fold_by = "Subject")
#' @export
et_compare <- function(formula, against, data, ..., per_row = NULL) {
  if (is_model(formula)) {
    refuse("et_compare() takes two formulas. For two models, use anova().")
  }
  if (missing(against) || is.null(against)) {
    refuse("`against` must be the formula of the smaller model.")
  }
  unknown <- setdiff(option_names(...), names(default_settings()))
  if (length(unknown)) {
    refuse_option(unknown[1])
  }
  formulas <- if (is.language(formula)) list(formula) else as.list(formula)
  if (!length(formulas)) {
    refuse("`formula` must be a formula, or a list of them.")
  }
  settings <- list(formula = formulas[[1]], rivals = formulas[-1], models = names(formulas), against = against, ...)
  settings$needs_folds <- !is.null(per_row)
  fitted <- fit_and_tell(settings, data, parent.frame())
  result <- et_summary(fitted$model)
  table <- if (length(formulas) > 1) result$gains else comparison_row(result)
  table <- structure(table, class = c("et_comparison", "data.frame"), per_row = rows_compared(fitted))
  if (!is.null(per_row)) {
    if (is.character(data) && normalizePath(per_row, mustWork = FALSE) == normalizePath(data)) {
      refuse("`per_row` would replace the table ", data, ". Choose another name.")
    }
    et_save(attr(table, "per_row"), per_row)
  }
  table
}

# The user's rows with their folds and gains, or NULL without folds. As in features, a column of theirs keeps its name.
rows_compared <- function(fitted) {
  kept <- attr(fitted$model, "eyetools")
  if (is.null(kept$per_row)) return(NULL)
  rows <- as.data.frame(fitted$data)[kept$rows, , drop = FALSE]
  for (name in names(kept$per_row)) {
    rows[[if (name %in% names(rows)) paste0(name, "_eyetools") else name]] <- kept$per_row[[name]]
  }
  rows
}

# The table that compare gives for one formula.
comparison_row <- function(result) {
  row <- c(result$comparison, result["n_obs"])
  row$singular <- row$singular || result$singular
  row$converged <- row$converged && result$converged
  if (!is.null(result$held_out)) {
    figures <- c("gain", "std_error", "p_value")
    row[paste0("held_out_", figures)] <- result$held_out[figures]
  }
  list2DF(row)
}

#' A Model's Tables and Methods Paragraph
#'
#' The results that `eyetools lmer --json` prints, and a paragraph for a paper's methods section.
#'
#' @param model A model from [et_lmer()].
#' @return `et_summary` gives a list. It holds the data frames `fixed`, `random`, `vif` and `losses`; `n_obs`,
#'   `log_lik`, `aic`, `r_squared`, `singular`, `converged` and `messages`; and where they were asked for, `comparison`,
#'   `held_out`, `means`, `pairs`, `curves`, `curve_tests` and `simplification`. A model with smooths also has
#'   `smooths`, and their `curves` or `surfaces`. `et_methods` gives a string, and needs Python.
#' @examples
#' et_summary(et_lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy))$fixed
#' @export
et_summary <- function(model) {
  result <- attr(model, "eyetools")$result
  if (is.null(result)) {
    refuse("`model` must come straight from et_lmer(). After update(), call et_lmer() again.")
  }
  result
}

default_settings <- function() {
  settings <- as.list(formals(et_lmer))
  settings[setdiff(names(settings), c("formula", "data", "..."))]
}

# With "" for an option that has no name.
option_names <- function(...) ...names() %||% character(...length())

refuse_option <- function(name) {
  our_names <- c(REML = "reml", subset = "where", contrasts = "contrast", control = "optimizer")
  hint <- if (name %in% names(our_names)) {
    paste0("Use `", our_names[[name]], "`.")
  } else {
    nearest(name, names(default_settings()))
  }
  refuse("et_lmer() has no option `", name, "`. ", hint)
}

# The `model`, and the `data` that it was given. `caller` is the environment in which the conditions' variables are
# looked up.
fit_and_tell <- function(settings, data, caller) {
  file_options <- Filter(length, settings[c("encoding", "decimal", "sheet", "region_columns")])
  is_file <- is.character(data) && length(data) == 1
  if (!is_file && !is.data.frame(data)) {
    refuse("`data` must be a data frame or the name of a file, but it is of class ", class(data)[1], ".")
  }
  if (!is_file && length(file_options)) {
    refuse(spell(names(file_options)[1]), " is for a file, but `data` is a data frame.")
  }
  label <- if (is_file) data else "The table"
  known <- if (is_file) names_in_file(label, file_options) else names(data)
  settings["where"] <- list(with_caller_values(settings$where, with_computed_names(known, settings$compute), caller))
  if (is_file) {
    labels <- label_columns(in_utf8(make_plan(settings, known, label)))
    data <- call_python(python("mixed.user_table")$table_for_r, label, file_options, as.list(labels))
  }
  model <- fit_model(settings, data, label)
  tell_of_model(et_summary(model), data)
  list(model = model, data = data)
}

names_in_file <- function(path, file_options = list()) {
  as.character(unlist(call_python(python("mixed.user_table")$names_for_r, path, file_options)))
}

tell_of_model <- function(result, data) {
  for (text in c(describe_rows(result), describe_coding(result$coding), describe_scaling(result$scaling))) {
    message(text)
  }
  is_from_eyetools <- "text_id" %in% names(data) && any(grepl("^(mean_)?go_past$|^nscd$|^surprisal", names(data)))
  if (is_from_eyetools && is.null(attr(data, "eyetools"))) {
    message(
      "Note: This table has lost eyetools' record, so the methods paragraph will lack its cleaning and models. ",
      "In a merge or a join, give et_features()'s table first. See ?et_table."
    )
  }
  for (text in result$notes) message("Note: ", text)
  if (length(result$messages)) {
    warning(paste(result$messages, collapse = "\n"), call. = FALSE)
  }
}

describe_rows <- function(result) {
  lost <- rbind(result$excluded, result$dropped)
  if (!nrow(lost)) {
    return(character())
  }
  reasons <- paste0(vapply(lost$n, count, ""), " (", lost$reason, ")", collapse = ", ")
  paste0("Fitted ", count(result$n_obs), ". Left out: ", reasons, ".")
}

describe_coding <- function(codings) {
  vapply(codings, function(coding) {
    weights <- paste0(coding$terms, " = ", apply(signif(coding$matrix, 3), 2, listing))
    shown <- paste(utils::head(weights, 8), collapse = "; ")
    paste0("Coding of ", coding$factor, " (", listing(coding$levels), "): ", shown)
  }, "")
}

describe_scaling <- function(scaling) {
  std_devs <- ifelse(is.na(scaling$std_dev), "", sprintf(", SD %.4g", scaling$std_dev))
  sprintf("Scaled %s (mean %.4g%s).", scaling$column, scaling$mean, std_devs)
}
