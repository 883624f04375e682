# The rest of Python's public names. Arguments pass through unchanged, so Python alone checks them.

#' Save a Result
#'
#' Writes a result, whole or not at all.
#'
#' A model can be saved under several names at once, and each extension picks a form: `.csv`, `.tsv`, `.xlsx` and
#' `.parquet` for the tidy table; `.txt`, `.md`, `.tex`, `.docx` and `.json` for all the tables; `.html` for the report;
#' `.png`, `.svg` and `.pdf` for the coefficient plot; `.rds` for the model; `.R` for a script that repeats the fit
#' without eyetools. A name with no extension is a folder that gets every form.
#'
#' @param x A model, a table, a corpus, a figure, a ggplot or a study.
#' @param ... The name of the file or folder. A ggplot, which needs no Python, also takes a `width` and a `height` in
#'   inches.
#' @return `x`, invisibly.
#' @examples
#' \dontrun{
#' model <- et_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
#' et_save(model, "report.html", "model.tex")
#' et_save(et_plot(model, "residuals"), "residuals.png")
#' }
#' @export
et_save <- function(x, ...) {
  if (inherits(x, "ggplot")) {
    save_ggplot(x, ...)
  } else if (is_figure(x)) {
    call_python(python("style")$save_figure, x, ...)
  } else if (inherits(x, "et_corpus")) {
    checked <- et_read_corpus(x)
    call_python(to_python(checked)$save, ...)
  } else if (is.data.frame(x)) {
    call_python(python("io")$write_table, x, ..., record = record_of(x))
  } else {
    save <- python_method(x, "save")
    if (is.null(save)) refuse("et_save() takes a table, a corpus, a figure, a study or a model.")
    call_python(save, ...)
  }
  invisible(x)
}

#' Observed Means by Condition
#'
#' Averages each measure for each reader in each cell, and then over readers. A missing value is left out, never taken
#' as 0, and a yes-or-no measure gives a proportion.
#'
#' @param data A data frame from [et_features()], or the name of a table's file.
#' @param by The names of the columns that make the cells.
#' @param measures The names of the columns to average. By default, the table's reading measures.
#' @param where Conditions that a row must meet, as in [et_lmer()]. They can use your variables.
#' @param ... The options below.
#' @eval option_section("describe")
#' @return A data frame with `measure`, the cell, `mean`, the `std_dev` and `std_error` of the readers' means, `n`
#'   readers and `n_obs` rows.
#' @examples
#' \dontrun{
#' et_describe(regions, by = c("region", "cond"), measures = c("gaze", "skipped"))
#' }
#' @export
et_describe <- function(data, by = NULL, measures = NULL, ..., where = NULL) {
  call_with_definitions("describe", data, by, measures, ..., where = where_for_python(where, parent.frame()))
}

# As call_python(), with `compute` and `hypothesis` as the texts that Python takes.
call_with_definitions <- function(.target, ..., compute = NULL, hypothesis = NULL) {
  definitions <- list(
    compute = as_definitions(compute, "compute"), hypothesis = as_definitions(hypothesis, "hypothesis")
  )
  do.call(call_python, c(list(.target, ...), lapply(Filter(length, definitions), as.list)), quote = TRUE)
}

# Only Python knows a source's columns, and so which names are the caller's variables. It calls this back with them.
where_for_python <- function(where, caller) {
  force(caller)
  tryCatch(where, error = function(error) refuse("Begin `where` with a ~, as in where = ~ gaze >= 80."))
  if (!length(where)) return(NULL)
  python() # starts it, if need be
  reticulate::r_to_py(function(known) where_as_text(where, known, caller), convert = TRUE)
}

#' Analyse a Factorial Experiment, or Check Its Materials
#'
#' `et_experiment` fits a mixed model to every measure on every region, reducing the maximal random structure by one
#' rule, and writes the results up for a manuscript. `et_materials` compares the conditions' length, frequency,
#' surprisal and chance of a skip before anything is recorded.
#'
#' @param source For `et_experiment`, anything with fixations that [et_read_corpus()] takes, or a table of measures. For
#'   `et_materials`, the stimuli, with each text's item and conditions.
#' @param factors The names of the columns that hold the conditions.
#' @param where Conditions that a row must meet, as in [et_lmer()]. They can use your variables.
#' @param ... The options below.
#' @eval option_section("experiment", "Options of et_experiment")
#' @eval option_section("materials", "Options of et_materials")
#' @return Results, which print as a summary. `$tables` is a list of data frames and `$figures` a list of figures;
#'   [et_save()] writes them to a folder, with the write-up for Word, LaTeX and a browser. [et_plot()] draws the means
#'   as a ggplot, and [tidy()] gives the effects.
#' @examples
#' \dontrun{
#' results <- et_experiment(et_example_export(), c("freq", "plaus"), regions = c(target = "target"))
#' results$tables$effects
#' et_save(results, "results")
#' }
#' @export
et_experiment <- function(source = NULL, factors = NULL, ..., where = NULL) {
  call_with_definitions("experiment", source, factors, ..., where = where_for_python(where, parent.frame()))
}

#' @rdname et_experiment
#' @export
et_materials <- function(source, factors, ...) call_python("materials", source, factors, ...)

#' @rdname et_summary
#' @export
et_methods <- function(model) call_python(model_to_python(model)$methods)

#' Data Quality, and Every Trial Drawn
#'
#' Reports the quality of each reader's data, and finds the doubtful trials. With `output`, it writes one HTML page on
#' which every trial can be seen and marked for exclusion.
#'
#' @param source Anything with fixations that [et_read_corpus()] takes.
#' @param output The name of the .html file to write.
#' @param ... The options below.
#' @eval option_section("inspect")
#' @return An inspection, with the data frames `$readers` and `$trials`. [et_plot()] draws one of its trials.
#' @examples
#' \dontrun{
#' quality <- et_inspect("my-study", "quality.html")
#' et_plot(quality, reader = "s01", text = "12")
#' }
#' @export
et_inspect <- function(source, output = NULL, ...) call_python("inspect", source, output, ...)

#' EyeLM, a Model of Which Word a Reader Fixates Next
#'
#' Load a model, train one, adapt one to new readers, score a corpus's fixations, simulate readers of new texts, or
#' cross-validate against baselines.
#'
#' @param model An EyeLM, or the folder of one. By default, the one that comes with eyetools, but `et_eyelm_evaluate`
#'   then trains new ones on folds; it also takes a list of models, and `"bundled"`.
#' @param corpus,source Anything that [et_read_corpus()] takes. A corpus must have fixations.
#' @param ... The options below.
#' @eval option_section("EyeLM.train", "Options of et_eyelm_train")
#' @eval option_section("EyeLM.adapt", "Options of et_eyelm_adapt")
#' @eval option_section("EyeLM.score", "Options of et_eyelm_score")
#' @eval option_section("EyeLM.simulate", "Options of et_eyelm_simulate")
#' @eval option_section("EyeLM.evaluate", "Options of et_eyelm_evaluate")
#' @return `et_eyelm`, `et_eyelm_train` and `et_eyelm_adapt` give an EyeLM, which [et_save()] keeps and [et_features()]
#'   takes as `eyelm`. `et_eyelm_score` gives the fixations with `eyelm_predictability`, `eyelm_logit`,
#'   `eyelm_entropy`, `eyelm_p_refixation`, `eyelm_p_skip`, `eyelm_p_regression` and `eyelm_duration`.
#'   `et_eyelm_simulate` gives a corpus, and `et_eyelm_evaluate` a result that prints as a table. Its `$benchmarks` set
#'   simulated readers beside the humans; [et_plot()] draws them, and [et_save()] writes a folder.
#' @examples
#' \dontrun{
#' simulated <- et_eyelm_simulate(c("Owls hunt mice at night.", "Rain fell all day."), readers = 5)
#' head(simulated$fixations)
#' }
#' @export
et_eyelm <- function(model = NULL) call_python("EyeLM.load", model)

#' @rdname et_eyelm
#' @export
et_eyelm_train <- function(corpus, ...) call_python("EyeLM.train", corpus, ...)

#' @rdname et_eyelm
#' @export
et_eyelm_evaluate <- function(corpus, ..., model = NULL) call_python("EyeLM.evaluate", corpus, ..., eyelm = model)

#' @rdname et_eyelm
#' @export
et_eyelm_score <- function(corpus, ..., model = NULL) et_eyelm(model)$score(corpus, ...)

#' @rdname et_eyelm
#' @export
et_eyelm_simulate <- function(source, ..., model = NULL) et_eyelm(model)$simulate(source, ...)

#' @rdname et_eyelm
#' @export
et_eyelm_adapt <- function(corpus, ..., model = NULL) et_eyelm(model)$adapt(corpus, ...)

#' The Two Studies of the EyeLM Paper, on Any Corpus
#'
#' `et_next_fixation` relates the duration, landing position and next saccade of each fixation to EyeLM's scores.
#' `et_proficiency` relates EyeLM's entropy to readers' proficiency scores.
#'
#' @param corpus Anything with fixations that [et_read_corpus()] takes.
#' @param score The names of one or more columns of the readers table.
#' @param ... The options below.
#' @eval option_section("next_fixation", "Options of et_next_fixation")
#' @eval option_section("proficiency", "Options of et_proficiency")
#' @return A study, which prints as a summary. `$tables` is a list of data frames and `$figures` a list of figures;
#'   [et_save()] writes them to a folder.
#' @examples
#' \dontrun{
#' et_next_fixation("my-study")
#' et_proficiency("my-study", score = "lextale")
#' }
#' @export
et_next_fixation <- function(corpus, ...) call_python("next_fixation", corpus, ...)

#' @rdname et_next_fixation
#' @export
et_proficiency <- function(corpus, score, ...) call_python("proficiency", corpus, score, ...)

#' Predict a Reader's Score or Group
#'
#' Predicts it from one trial and from all of a reader's trials, for new readers and for new texts, beside speed alone
#' and the classic measures. It is for research on groups of readers, and is no diagnosis of anyone.
#'
#' @param corpus Anything with fixations that [et_read_corpus()] takes.
#' @param target A column of the readers: a score, as in `"lextale"`, or a group to tell from the rest, as in
#'   `"group=dyslexic"`.
#' @param ... The options below.
#' @eval option_section("predict_readers", "Options")
#' @return A study, which prints as a summary. `$tables` is a list of data frames and `$figures` a list of figures;
#'   [et_save()] writes them to a folder, with the methods.
#' @examples
#' \dontrun{
#' et_predict_readers("my-study", "group=dyslexic")
#' et_predict_readers("my-study", "lextale", hold_constant = "site")
#' }
#' @export
et_predict_readers <- function(corpus, target, ...) call_python("predict_readers", corpus, target, ...)

#' Predict the Five Reading Measures of CMCL 2021
#'
#' Load a model, predict `nFix`, `FFD`, `GPT`, `TRT` and `fixProp` for each word (on the task's scale of 0 to 100, not
#' in ms), train a model, score predictions, cross-validate, select features, or compare regressors.
#'
#' @param model The folder of a trained model. By default, the one that comes with eyetools.
#' @param source Texts, or a table of words.
#' @param table,predicted,gold Data frames or files with `sentence_id`, `word_id`, `word` and the five measures.
#' @param tables One such table, or a list of them.
#' @param ... The options below.
#' @eval option_section("cmcl.predict", "Options of et_cmcl_predict")
#' @eval option_section("cmcl.train", "Options of et_cmcl_train")
#' @eval option_section("cmcl.evaluate", "Options of et_cmcl_evaluate")
#' @eval option_section("cmcl.select", "Options of et_cmcl_select")
#' @eval option_section("cmcl.compare", "Options of et_cmcl_compare")
#' @return `et_cmcl` and `et_cmcl_train` give a model, and the others their tables as data frames.
#' @examples
#' \dontrun{
#' et_cmcl_predict(c("Owls hunt mice.", "Rain fell."))
#' }
#' @export
et_cmcl <- function(model = NULL) call_python("cmcl.load", model)

#' @rdname et_cmcl
#' @export
et_cmcl_predict <- function(source, ...) call_python("cmcl.predict", source, ...)

#' @rdname et_cmcl
#' @export
et_cmcl_train <- function(table, ...) call_python("cmcl.train", table, ...)

#' @rdname et_cmcl
#' @export
et_cmcl_evaluate <- function(table, ...) call_python("cmcl.evaluate", table, ...)

#' @rdname et_cmcl
#' @export
et_cmcl_score <- function(predicted, gold, ...) call_python("cmcl.score", predicted, gold, ...)

#' @rdname et_cmcl
#' @export
et_cmcl_select <- function(tables, ...) call_python("cmcl.select", tables, ...)

#' @rdname et_cmcl
#' @export
et_cmcl_compare <- function(table, ...) call_python("cmcl.compare", table, ...)
