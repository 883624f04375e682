# predict() and update() for a model whose table et_lmer() changed: new rows come as the table was given, and are
# changed alike.

# The model, set up to predict from such rows. The changes are kept in the formula's environment, where a model from
# update() finds them too.
predicting_from_raw <- function(model) {
  result <- et_summary(model)
  scope <- environment(stats::formula(model))
  scope$.scaling <- result$scaling
  scope$.computed <- attr(model, "eyetools")$computed
  scope$.factors <- names(Filter(is.factor, scope$model_data))
  # For reused ids: the id's column, and then the columns that were added to it.
  units <- design_columns(all.vars(stats::formula(model)), names(scope$model_data))
  ids <- list(c(units$reader, result$between_readers), c(units$item, result$between_items))
  scope$.ids <- ids[lengths(ids) > 1]
  with_model_class(model)
}

# lme4's models reach the methods below, and those of tidy.R, by their own classes. Any other needs a class for that.
with_model_class <- function(model) {
  if (!isS4(model)) {
    class(model) <- union("et_model", class(model))
  }
  model
}

without_model_class <- function(model) {
  if (!isS4(model)) {
    class(model) <- setdiff(class(model), c("et_model", "et_scaled"))
  }
  model
}

# The new rows with each computed column that they lack, or that was computed from itself.
with_fitted_computations <- function(newdata, scope) {
  for (computation in scope$.computed) {
    name <- computation$name
    is_wanted <- !name %in% names(newdata) || name %in% computation$inputs || computation$replaces
    if (!is_wanted || !all(computation$inputs %in% names(newdata))) next
    if (is_pooled_code(computation$code)) {
      refuse(
        name, " was computed from all the table's rows, which cannot be repeated for new ones. Give it as the model ",
        "has it, and say scaled = TRUE."
      )
    }
    # The code was translated for a table with text, where these rows may have a factor.
    inputs <- lapply(newdata[computation$inputs], as.vector)
    newdata[[name]] <- suppressWarnings(eval(computation$translated, inputs, scope))
  }
  newdata
}

# The new rows with reused ids told apart, and with numeric codes as the factors that they were fitted as.
with_fitted_labels <- function(newdata, scope) {
  for (columns in scope$.ids) {
    if (all(columns %in% names(newdata))) {
      newdata[[columns[1]]] <- do.call(paste, c(unname(newdata[columns]), sep = "_"))
    }
  }
  for (name in intersect(scope$.factors, names(Filter(is.numeric, newdata)))) {
    levels <- union(levels(scope$model_data[[name]]), stats::na.omit(newdata[[name]]))
    newdata[[name]] <- factor(newdata[[name]], levels)
  }
  newdata
}

# The new rows scaled as the table was. With `check`, values that seem to be scaled already are refused.
with_fitted_scaling <- function(newdata, scope, check) {
  for (k in which(scope$.scaling$column %in% names(newdata))) {
    scaling <- scope$.scaling[k, ]
    name <- scaling$column
    given <- newdata[[name]]
    newdata[[name]] <- (given - scaling$mean) / divisor_of(scaling)

    fitted_range <- range(scope$model_data[[name]], na.rm = TRUE)
    share_in_range <- function(values) mean(values >= fitted_range[1] & values <= fitted_range[2], na.rm = TRUE)
    looks_scaled <- isTRUE(share_in_range(given) > 0.9 && share_in_range(newdata[[name]]) < 0.5)
    if (check && looks_scaled) {
      refuse(
        "predict() takes ", name, " in the table's own units, but these values look scaled already. If they are, say ",
        "scaled = TRUE. If they are not, say scaled = FALSE."
      )
    }
  }
  newdata
}

# What the model's own method, `predict`, gives once the new rows are changed. `scaled` is NA unless the user said.
predict_scaled <- function(predict, object, newdata, scaled, ...) {
  if (is.null(newdata)) return(predict(object, ...))
  # Rows with the column .used come from the model's own table, and have been changed already.
  if (!".used" %in% names(newdata)) {
    scope <- environment(stats::formula(object))
    if (!isTRUE(scaled)) {
      newdata <- with_fitted_computations(newdata, scope)
    }
    newdata <- with_fitted_labels(newdata, scope)
    if (!isTRUE(scaled)) {
      newdata <- with_fitted_scaling(newdata, scope, check = is.na(scaled))
    }
    if (inherits(object, "gam")) {
      newdata <- rows_for_mgcv(object, newdata)
    }
  }
  predict(object, newdata = newdata, ...)
}

#' @exportS3Method stats::predict
predict.lmerModLmerTest <- function(object, newdata = NULL, ..., scaled = NA) {
  predict_scaled(utils::getS3method("predict", "merMod"), object, newdata, scaled, ...)
}

#' @exportS3Method stats::predict
predict.glmerMod <- function(object, newdata = NULL, ..., scaled = NA) {
  predict_scaled(utils::getS3method("predict", "merMod"), object, newdata, scaled, ...)
}

#' @exportS3Method stats::predict
predict.et_model <- function(object, newdata = NULL, ..., scaled = NA) {
  object <- without_model_class(object)
  # glmmTMB would look for the column .used in the new rows.
  if (!is.null(newdata)) {
    object$call$subset <- NULL
  }
  predict_scaled(engine_predict, object, newdata, scaled, ...)
}

engine_predict <- function(object, newdata = NULL, ...) {
  if (is.null(newdata)) return(stats::predict(object, ...))
  if (inherits(object, "bam") && !"discrete" %in% ...names()) {
    # bam()'s quick way rounds the new rows, and fails on a plain term such as log(length).
    return(stats::predict(object, newdata = newdata, discrete = FALSE, ...))
  }
  if (inherits(object, "glmmTMB")) {
    # Its weights are in its dispersion, which it works out even for a prediction of the mean.
    newdata[setdiff(all.vars(object$call$dispformula), names(newdata))] <- 1
  }
  stats::predict(object, newdata = newdata, ...)
}

# The class of the models that users saved with version 0.2.
#' @exportS3Method stats::predict
predict.et_scaled <- predict.et_model

# R's own method would look for the model's table among the caller's variables. The new model has no results of ours.
#' @exportS3Method stats::update
update.et_model <- function(object, ..., evaluate = TRUE) {
  asked <- match.call()
  asked[[1]] <- quote(stats::update.default)
  asked[c("object", "evaluate")] <- list(object, FALSE)
  call <- eval(asked, parent.frame())
  if (!evaluate) return(call)
  scope <- environment(stats::formula(object))
  call$formula <- stats::as.formula(call$formula, scope)
  # glmmTMB makes this the formula's environment, so it needs all that predict() looks for there.
  inner <- list2env(c(as.list(scope, all.names = TRUE), ns = splines::ns, bs = splines::bs), parent = parent.frame())
  model <- mended(eval(call, inner))
  if (inherits(model, "gam")) {
    # What rows_for_mgcv() needs. mgcv puts the global environment in the place of the formula's.
    environment(model$formula) <- scope
    model$lme4_formula <- object$lme4_formula
    attr(model, "eyetools") <- attr(object, "eyetools")["stand_ins"]
  }
  with_model_class(model)
}
