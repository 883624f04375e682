# The rest of Python's public names. Arguments pass through unchanged, so Python alone checks them.

et_save <- function(x, ...) {
  if (inherits(x, "et_object") && inherits(to_python(x), "matplotlib.figure.Figure")) {
    call_python(python("figures")$save_figure, x, ...)
  } else if (inherits(x, "et_corpus")) {
    call_python(to_python(et_read_corpus(x))$save, ...)
  } else if (inherits(x, c("merMod", "lm", "et_object")) && reticulate::py_has_attr(object <- to_python(x), "save")) {
    call_python(object$save, ...)
  } else if (is.data.frame(x)) {
    call_python(python("tables")$write_table, x, ..., record = attr(x, "eyetools"))
  } else {
    refuse("et_save() takes a table, a corpus, a figure, a study or a model.")
  }
  invisible(x)
}

et_describe <- function(data, by = NULL, measures = NULL, ...) call_python("describe", data, by, measures, ...)

et_methods <- function(model) call_python(model_to_python(model)$methods)

et_plot <- function(x, ...) {
  if (inherits(x, c("merMod", "lm"))) call_python(model_to_python(x)$plot, ...) else call_python("plot", x, ...)
}

read_model_table <- function(path, labels) call_python(python("mixed.transfer")$read_for_r, path, as.list(labels))

et_eyelm <- function(model = NULL) call_python("EyeLM.load", model)

et_eyelm_train <- function(corpus, ...) call_python("EyeLM.train", corpus, ...)

et_eyelm_evaluate <- function(corpus, ..., model = NULL) call_python("EyeLM.evaluate", corpus, ..., eyelm = model)

et_eyelm_score <- function(corpus, ..., model = NULL) et_eyelm(model)$score(corpus, ...)

et_eyelm_simulate <- function(source, ..., model = NULL) et_eyelm(model)$simulate(source, ...)

et_eyelm_adapt <- function(corpus, ..., model = NULL) et_eyelm(model)$adapt(corpus, ...)

et_next_fixation <- function(corpus, ...) call_python("next_fixation", corpus, ...)

et_proficiency <- function(corpus, score, ...) call_python("proficiency", corpus, score, ...)

et_cmcl <- function(model = NULL) call_python("cmcl.load", model)

et_cmcl_predict <- function(source, ...) call_python("cmcl.predict", source, ...)

et_cmcl_train <- function(table, ...) call_python("cmcl.train", table, ...)

et_cmcl_evaluate <- function(table, ...) call_python("cmcl.evaluate", table, ...)

et_cmcl_score <- function(predicted, gold, ...) call_python("cmcl.score", predicted, gold, ...)

et_cmcl_select <- function(tables, ...) call_python("cmcl.select", tables, ...)

et_cmcl_compare <- function(table, ...) call_python("cmcl.compare", table, ...)
