# predict() for a model whose table et_lmer() scaled: new rows come in the table's own units, and are scaled alike.

# The scaling is kept in the formula's environment, where a model from update() finds it too.
predicting_from_raw <- function(model) {
  scaling <- et_summary(model)$scaling
  if (!nrow(scaling)) return(model)
  scope <- environment(stats::formula(model))
  scope$.scaling <- scaling
  if (!isS4(model)) class(model) <- c("et_scaled", class(model))
  model
}

predict_scaled <- function(predict, object, newdata, scaled, ...) {
  if (is.null(newdata)) return(predict(object, ...))
  scope <- environment(stats::formula(object))
  scaling <- if (!isTRUE(scaled) && !".used" %in% names(newdata)) scope$.scaling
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
