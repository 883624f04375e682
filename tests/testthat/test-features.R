words <- data.frame(
  text_id = c(100000, 100000), word_index = 1:2, word = c("NA", "\u017dofie"),
  gaze = c(200L, NA), skipped = c(FALSE, NA), cond = factor(c("a", NA), levels = c("b", "a")),
  size = ordered(c("s", "m"), c("s", "m", "l")), cloze = c(0.1, NA), remark = c(NA, "007"),
  day = as.Date(c("2020-02-29", NA))
)

test_that("columns come back identical", {
  skip_without_python()
  table <- et_features(words, add = "length")
  expect_identical(class(table), c("et_table", "data.frame"))
  expect_identical(without_record(table[names(words)]), words)
  expect_equal(table$length, c(2, 5))
  from_tibble <- et_features(dplyr::as_tibble(words[1, ]), add = "length")
  expect_identical(without_record(from_tibble[names(words)]), words[1, ])
  expect_identical(attr(table, "eyetools")$options$add, list("length"))
})

test_that("reticulate alone gives an ordinary data frame", {
  skip_without_python()
  kept <- c("word", "gaze", "skipped", "cond", "size", "cloze", "remark")
  table <- reticulate::import("eyetools")$features(words[names(words) != "day"], add = "length", lags = 1)
  expect_identical(as.list(table[kept]), as.list(words[kept]))
  expect_identical(is.na(table$length_lag1) & !is.nan(table$length_lag1), c(TRUE, FALSE))
})

test_that("reticulate alone converts the tables inside a result", {
  skip_without_python()
  texts <- data.frame(text_id = "07", word_index = 1:2, word = c("Owls", "hunt."))
  corpus <- reticulate::import("eyetools")$read_corpus(texts)
  expect_equal(as.list(corpus$words), as.list(texts), ignore_attr = TRUE)
})

test_that("the data frames of other Python code keep their values and their index", {
  skip_without_python()
  python()
  made <- reticulate::py_run_string(local = TRUE, "
import pandas as pd
columns = {'x': [1, None], 'n': [1, 2], 'large': pd.array([2**40, None]), 'id': [2**53 + 1, 1], 'text': ['a', None]}
results = {'table': pd.DataFrame(columns, index=[5, 7])}
")$results
  expected <- list(x = c(1, NaN), n = c(1, 2), large = c(2^40, NA), id = c("9007199254740993", "1"), text = c("a", NA))
  expect_identical(lapply(made$table, identity), expected)
  expect_identical(rownames(made$table), c("5", "7"))
})

test_that("a corpus can be edited in R, and its record reaches the methods paragraph", {
  skip_without_python()
  fixations <- data.frame(
    subject = "01", text_id = 1, fixation_index = 1:5, word_index = c(1, 3, 2, 2, 3),
    duration = c(200, 210, 250, 20, 90)
  )
  texts <- data.frame(text_id = 1, word_index = 1:3, word = c("An", "owl", "hunts."))
  expect_message(
    corpus <- et_corpus(texts, fixations, columns = c(reader_id = "subject"), drop_short = 80), "Removed 1"
  )
  expect_output(print(corpus), "fixations: 4 rows")
  corpus$fixations$duration[1] <- 300
  table <- et_features(corpus, per = "reader-word", add = "length")
  expect_equal(table$total_time, c(300, 250, 300))
  expect_identical(table$skipped, c(FALSE, TRUE, FALSE))
  expect_match(et_methods(suppressMessages(et_lmer(total_time ~ 1, table))), "under 80 ms \\(1 fixation, 20.0%\\)")
  folder <- withr::local_tempdir()
  et_save(corpus, folder)
  expect_identical(et_read_corpus(folder)$fixations$reader_id, rep("01", 4))
})

test_that("Python's errors are plain conditions", {
  skip_without_python()
  error <- expect_error(et_features("no such file.txt"), "no such file.txt", class = "eyetools_error")
  expect_no_match(conditionMessage(error), "Traceback|py_last_error|InputError")
  expect_error(et_eyelm()$save(colour = "red"), "colour", class = "eyetools_error")
  expect_error(et_features(c("Owls hunt.", NA)), "holds NA")
})

test_that("et_surprisal keeps the order of the rows, inside mutate too", {
  skip_without_python()
  whole <- et_features(c("Owls hunt mice.", "Rain fell."), add = "surprisal")
  mixed <- c(4, 1, 2, 5, 3)
  scored <- dplyr::mutate(whole[mixed, ], again = et_surprisal(word, by = text_id))
  expect_equal(scored$again, scored$surprisal, tolerance = 1e-4)
  readers <- whole[c(5:1, mixed), ]
  in_nats <- et_surprisal(readers$word, by = readers["text_id"], position = readers$word_index, unit = "nats")
  expect_equal(in_nats, readers$surprisal * log(2), tolerance = 1e-4)
  expect_warning(et_surprisal(rep(c("Rain", "fell."), 2)), "same words repeat")
})

test_that("et_surprisal refuses texts that it would score in the wrong context", {
  expect_error(et_surprisal(c("Owls", "mice."), position = c(1, 3)), "Words are missing")
  expect_error(et_surprisal(c("Owls", "Rain"), position = c(1, 1)), "share a text and a position")
  expect_error(et_surprisal(c("Owls", "hunt."), by = "text_id"), "not in quotes")
  expect_error(et_surprisal(c("Owls", NA)), "without NA")
})

test_that("EyeLM simulates readers and scores them", {
  skip_without_python()
  corpus <- suppressMessages(et_eyelm_simulate(list("Owls hunt small rodents after dark."), readers = 3))
  expect_length(unique(corpus$fixations$reader_id), 3)
  scores <- suppressMessages(et_eyelm_score(corpus, model = et_eyelm()))
  expect_identical(scores$word_index, corpus$fixations$word_index)
  expect_true(all(scores$eyelm_predictability < 0))
  picture <- withr::local_tempfile(fileext = ".png")
  figure <- suppressMessages(et_plot(corpus, "field"))
  expect_error(figure + ggplot2::theme_bw(), "not a ggplot", class = "eyetools_error")
  et_save(figure, picture)
  expect_gt(nrow(png::readPNG(picture)), 100)
})

test_that("every public name of Python has an et_ function", {
  skip_without_python()
  public <- setdiff(reticulate::import("eyetools")$`__all__`, c("InputError", "__version__"))
  expect_identical(setdiff(paste0("et_", tolower(public)), getNamespaceExports("eyetools")), character())
  in_cmcl <- setdiff(reticulate::import("eyetools.cmcl")$`__all__`, c("MEASURES", "Model", "load"))
  expect_identical(setdiff(paste0("et_cmcl_", in_cmcl), getNamespaceExports("eyetools")), character())
})

test_that("et_setup installs from where the R package came from, and never by name", {
  github <- list(RemoteType = "github", RemoteUsername = "lab", RemoteRepo = "tools", RemoteSha = "abc")
  expect_identical(python_requirement(NULL, github), "git+https://github.com/lab/tools@abc")
  expect_error(python_requirement(NULL, list()), "Say where")
  withr::local_dir(withr::local_tempdir())
  expect_error(python_requirement("eyetools"), "Say where")
  file.create("pyproject.toml")
  expect_identical(python_requirement(NULL, list(RemoteType = "local", RemoteUrl = ".")), normalizePath(".", "/"))
})

test_that("et_setup asks for torch's small build first, unless a GPU is wanted", {
  skip_on_os(c("windows", "mac"))
  asked <- character()
  local_mocked_bindings(
    virtualenv_exists = function(...) TRUE, virtualenv_python = function(...) "python",
    virtualenv_install = function(environment, packages, pip_options = NULL) asked <<- c(asked, packages, pip_options),
    py_list_packages = function(...) data.frame(package = "torch", version = "2.8.0+cpu"),
    virtualenv_remove = function(environment, packages, ...) asked <<- c(asked, paste("remove", packages)),
    .package = "reticulate"
  )
  suppressMessages(et_setup("git+file:///source"))
  expect_match(paste(asked, collapse = " "), "^torch --index-url .*/cpu git\\+file:///source$")
  asked <- character()
  suppressMessages(et_setup("git+file:///source", gpu = TRUE))
  expect_identical(asked, c("remove torch", "git+file:///source"))
})

test_that("a misspelt option names the right one", {
  skip_without_python()
  expect_error(et_eyelm_simulate(list("Owls hunt."), reeders = 2), "Did you mean readers")
  expect_error(et_eyelm_train(list("Owls hunt."), epoch = 2), "Did you mean epochs")
  expect_error(et_eyelm_score(list("Owls hunt."), "my-model"), "by name")
  expect_error(et_features(data.frame(wort = "Owls")), 'columns = c(word = "NAME")', fixed = TRUE)
})

test_that("the CMCL functions train, predict, score and search", {
  skip_without_python()
  task <- data.frame(sentence_id = rep(1:30, each = 3), word_id = 0:2, word = c("An", "owl", "screeched."))
  task[c("nFix", "FFD", "GPT", "TRT", "fixProp")] <- 10 * nchar(sub("[.]", "", task$word))
  suppressMessages({
    model <- et_cmcl_train(task, recipe = "paper", add = "length")
    folder <- file.path(withr::local_tempdir(), "model")
    et_save(model, folder)
    predicted <- et_cmcl_predict(task[1:3], model = et_cmcl(folder))
    expect_identical(predicted[1:3], task[1:3], ignore_attr = TRUE)
    expect_lt(max(et_cmcl_score(predicted, task)$mae), 0.01)
    expect_lt(max(et_cmcl_evaluate(task, recipe = "paper", add = "length", folds = 2)$mae), 0.01)
    expect_lt(et_cmcl_compare(task, regressors = "linear", add = "none")$mean, 1e-6)
    ranked <- et_cmcl_select(task, add = "none")
    expect_equal(ranked$mean[ranked$feature == "length"], 1)
  })
})
