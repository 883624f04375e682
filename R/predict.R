# predict() for a model whose table et_lmer() changed: new rows come as the table was given, and are changed alike.

# The changes are kept in the formula's environment, where a model from update() finds them too.
predicting_from_raw <- function(model) {
  result <- et_summary(model)
  scope <- environment(stats::formula(model))
  scope$.scaling <- result$scaling
  scope$.factors <- names(Filter(is.factor, scope$model_data))
  units <- design_columns(all.vars(stats::formula(model)), names(scope$model_data))
  scope$.ids <- Filter(function(columns) length(columns) > 1, list(
    c(units$reader, result$between_readers), c(units$item, result$between_items)
  ))
  if (!isS4(model) && nrow(result$scaling)) class(model) <- c("et_scaled", class(model))
  model
}

# Codes become the factors that they were fitted as, and reused ids get their groups.
with_fitted_labels <- function(newdata, scope) {
  for (columns in Filter(function(columns) all(columns %in% names(newdata)), scope$.ids)) {
    newdata[[columns[1]]] <- do.call(paste, c(unname(newdata[columns]), sep = "_"))
  }
  for (name in intersect(scope$.factors, names(Filter(is.numeric, newdata)))) {
    newdata[[name]] <- factor(newdata[[name]], union(levels(scope$model_data[[name]]), stats::na.omit(newdata[[name]])))
  }
  newdata
}

predict_scaled <- function(predict, object, newdata, scaled, ...) {
  if (is.null(newdata)) return(predict(object, ...))
  scope <- environment(stats::formula(object))
  is_raw <- !".used" %in% names(newdata)
  if (is_raw) newdata <- with_fitted_labels(newdata, scope)
  scaling <- if (!isTRUE(scaled) && is_raw) scope$.scaling
  for (k in which(scaling$column %in% names(newdata))) {
    name <- scaling$column[k]
    given <- newdata[[name]]
    newdata[[name]] <- (given - scaling$mean[k]) / if (is.na(scaling$std_dev[k])) 1 else scaling$std_dev[k]
    fitted <- range(scope$model_data[[name]], na.rm = TRUE)
    inside <- function(values) mean(values >= fitted[1] & values <= fitted[2], na.rm = TRUE)
    if (is.na(scaled) && isTRUE(inside(given) > 0.9 && inside(newdata[[name]]) < 0.5)) {
      refuse(
        "predict() takes ", name, " in the table's own units, but these values look scaled already. If they are, say ",
        "scaled = TRUE. If they are not, say scaled = FALSE."
      )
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
predict.et_scaled <- function(object, newdata = NULL, ..., scaled = NA) {
  class(object) <- setdiff(class(object), "et_scaled")
  predict_scaled(stats::predict, object, newdata, scaled, ...)
}
