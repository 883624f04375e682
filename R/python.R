# Starting Python on first use, and carrying values and errors across.

session <- new.env()
python_environment <- "r-eyetools"
pandas_frame <- c("pandas.DataFrame", "pandas.core.frame.DataFrame")

python <- function(module = NULL) {
  if (is.null(session$started)) start_python()
  reticulate::import(paste(c("eyetools", module), collapse = "."), convert = FALSE)
}

start_python <- function() {
  # Earlier versions crash on the data frames of pandas 3, and R checks this only when it installs a package.
  if (utils::packageVersion("reticulate") < "1.45") {
    refuse("eyetools needs reticulate 1.45 or later. Type install.packages(\"reticulate\"), and restart R.")
  }
  if (!reticulate::py_available()) {
    is_chosen <- nzchar(Sys.getenv("RETICULATE_PYTHON"))
    if (!is_chosen && reticulate::virtualenv_exists(python_environment)) {
      reticulate::use_virtualenv(python_environment, required = FALSE)
    }
    # Otherwise reticulate would download a Python of its own, which lacks eyetools too.
    if (!nzchar(Sys.getenv("RETICULATE_USE_MANAGED_VENV"))) {
      Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
      on.exit(Sys.unsetenv("RETICULATE_USE_MANAGED_VENV"))
    }
  }
  tryCatch(reticulate::import("eyetools.r_bridge"), error = function(error) {
    refuse(
      "The Python half of eyetools could not be loaded (", first_line(error), "). ",
      "Run et_setup() once, and restart R. If it is installed already, set RETICULATE_PYTHON to that Python first."
    )
  })
  check_versions_match()
  session$started <- TRUE
}

check_versions_match <- function() {
  python_version <- reticulate::import("eyetools")$`__version__`
  r_version <- getNamespaceVersion("eyetools")[[1]]
  if (python_version != r_version) {
    warning(
      "The R package is version ", r_version, " and its Python half ", python_version,
      ". Run et_setup() to match them.",
      call. = FALSE
    )
  }
}

# `.target` is a Python function, or a public name such as "cmcl.predict".
call_python <- function(.target, ...) {
  reply <- tryCatch(send(.target, list(...)), python.builtin.Exception = identity)
  if (inherits(reply, "python.builtin.Exception")) refuse("Python stopped: ", first_line(reply))
  for (text in reticulate::py_to_r(reply$get("reports"))) message(text)
  for (text in reticulate::py_to_r(reply$get("notes"))) message("Note: ", text)
  problem <- reticulate::py_to_r(reply$get("error"))
  if (!is.null(problem)) refuse(problem)
  from_python(reply$get("value"))
}

# The Python object that has a public name, such as "cmcl.predict".
public <- function(name) {
  object <- python()
  for (part in strsplit(name, ".", fixed = TRUE)[[1]]) object <- reticulate::py_get_attr(object, part)
  object
}

send <- function(target, arguments) {
  if (is.character(target)) target <- public(target)
  labels <- names(arguments)
  if (is.null(labels)) labels <- character(length(arguments))
  arguments <- lapply(with_r_home(arguments, labels), to_python)
  is_named <- nzchar(labels)
  positional <- unname(arguments[!is_named])
  keywords <- stats::setNames(arguments[is_named], labels[is_named])
  python("r_bridge")$call_for_r(target, positional, keywords)
}

# On Windows, R's ~ is the folder Documents and Python's is the one above it, so R expands the ~ of a path.
with_r_home <- function(arguments, labels) {
  for (k in seq_along(arguments)) {
    value <- arguments[[k]]
    # Several strings as the source may be texts, so only those that name a file are expanded.
    is_source <- k == 1 && !nzchar(labels[k])
    maybe_texts <- is_source && (is.list(value) || length(value) > 1)
    # A lone ~ as an option may be a code for missing values.
    lone_tilde_is_path <- labels[k] %in% c("", "output", "folder")
    pattern <- if (lone_tilde_is_path) "^~($|[/\\\\])" else "^~[/\\\\]"
    arguments[k] <- list(expand_paths(value, pattern, only_existing = maybe_texts))
  }
  arguments
}

expand_paths <- function(x, pattern, only_existing) {
  if (is.list(x) && !is.object(x)) return(lapply(x, expand_paths, pattern, only_existing))
  if (!is.character(x)) return(x)
  paths <- which(grepl(pattern, x, useBytes = TRUE))
  if (only_existing) paths <- paths[file.exists(x[paths])]
  replace(x, paths, path.expand(x[paths]))
}

to_python <- function(x) {
  if (inherits(x, "et_object")) return(checked_alive(.subset2(x, "python")))
  if (is.null(x) || reticulate::is_py_object(x)) return(x)
  if (is.data.frame(x)) return(frame_to_python(x))
  if (inherits(x, "et_corpus")) return(do.call(python()$Corpus, lapply(unclass(x), to_python)))
  if (is_model(x)) return(model_to_python(x))
  if (is.language(x)) return(as_code(x))
  if (is.list(x) || !is.null(names(x))) return(lapply(as.list(x), to_python))
  values_to_python(x)
}

checked_alive <- function(object) {
  if (reticulate::py_is_null_xptr(object)) refuse("This object ended with its R session. Keep one with et_save().")
  object
}

values_to_python <- function(x) {
  if (is.function(x)) refuse("An argument is an R function. Put names in quotes, as in add = \"length\".")
  if (is.factor(x)) x <- as.character(x)
  # reticulate would make NA the text "NA", or TRUE.
  if (anyNA(x)) refuse("An argument holds NA. Take it out, or use NULL for an option's default.")
  # R users type 16 for 16L, and Python wants whole numbers as integers.
  is_whole <- is.double(x) && all(abs(x) <= .Machine$integer.max & x == round(x))
  if (is_whole) as.integer(x) else x
}

frame_to_python <- function(x) {
  python() # starts it, if need be
  before <- options(reticulate.pandas_use_nullable_dtypes = TRUE)
  on.exit(options(before))
  record <- record_of(x)
  x <- as.data.frame(x)
  rownames(x) <- NULL
  x[] <- lapply(x, plain_column)
  is_nested <- vapply(x, function(column) is.list(column) || is.matrix(column), logical(1))
  if (any(is_nested)) {
    name <- names(x)[is_nested][1]
    refuse("The column ", name, " holds a list or a matrix, which a plain table cannot. Leave it out.")
  }
  table <- reticulate::r_to_py(x, convert = FALSE)
  if (!is.null(record)) table$attrs$update(list(eyetools = record))
  table
}

# scale() leaves a matrix of one column, and reticulate fails on a missing date.
plain_column <- function(column) {
  if (is.matrix(column) && ncol(column) == 1) return(c(column))
  if (inherits(column, "POSIXt")) return(format(column, "%Y-%m-%d %H:%M:%OS6%z"))
  if (inherits(column, "Date")) format(column) else column
}

model_to_python <- function(model) {
  et_summary(model) # refuses a model that et_lmer() did not fit
  python("mixed")$Fit$from_r(list2env(list(model = model)), attr(model, "eyetools")$record)
}

from_python <- function(x) {
  if (inherits(x, pandas_frame)) return(frame_from_python(x))
  if (inherits(x, c("pandas.Series", "pandas.core.series.Series"))) return(frame_from_python(x$to_frame())[[1]])
  if (inherits(x, "eyetools.corpus.Corpus")) return(corpus_from_python(x))
  if (inherits(x, "eyetools.mixed.fit.Fit")) return(model_from_python(x))
  is_named_tuple <- reticulate::py_has_attr(x, "_fields")
  if (is_named_tuple) return(as_et_object(x))
  if (inherits(x, "python.builtin.dict")) return(dict_from_python(x))
  if (inherits(x, c("python.builtin.list", "python.builtin.tuple"))) return(sequence_from_python(x))
  if (inherits(x, c("python.builtin.method", "python.builtin.function"))) return(function(...) call_python(x, ...))
  value <- reticulate::py_to_r(x)
  if (reticulate::is_py_object(value)) as_et_object(x) else value
}

as_et_object <- function(x) structure(list(python = x), class = "et_object")

python_items <- function(iterable) reticulate::iterate(iterable, identity, simplify = FALSE)

dict_from_python <- function(x) {
  keys <- vapply(python_items(x$keys()), reticulate::py_str, character(1))
  values <- lapply(python_items(x$values()), from_python)
  stats::setNames(values, keys)
}

# Single values of one type become a vector, and anything else a list.
sequence_from_python <- function(x) {
  values <- lapply(python_items(x), from_python)
  is_one_type <- length(unique(lapply(values, class))) == 1
  are_scalars <- is_one_type && is.atomic(values[[1]]) && all(lengths(values) == 1)
  if (are_scalars) unlist(values) else values
}

record_from_python <- function(record) {
  jsonlite::parse_json(reticulate::py_to_r(python("r_bridge")$record_as_json(record)))
}

frame_from_python <- function(x) {
  converted <- reticulate::py_to_r(python("r_bridge")$for_r(x))
  # lapply() keeps the columns, and drops the attribute in which reticulate keeps pandas' index.
  table <- list2DF(lapply(converted, identity), nrow(converted))
  with_new_record(table, record_from_python(x$attrs$get("eyetools")))
}

corpus_from_python <- function(x) {
  corpus <- list(words = from_python(x$words), fixations = from_python(x$fixations), readers = from_python(x$readers))
  measures <- from_python(x$measures)
  if (!is.null(measures)) corpus$measures <- measures
  corpus["record"] <- list(record_from_python(x$record))
  structure(corpus, class = "et_corpus")
}

model_from_python <- function(x) {
  model <- reticulate::py_to_r(x$r_state)$model
  attr(model, "eyetools")$record <- record_from_python(x$to_dict()$get("features"))
  model
}

# Whether it is a result of one of these classes of Python's.
is_python <- function(x, classes) inherits(x, "et_object") && inherits(to_python(x), classes)

is_figure <- function(x) is_python(x, "matplotlib.figure.Figure")

# A method of the Python object behind a model or another result, or NULL if there is no such method.
python_method <- function(x, name) {
  if (!is_model(x) && !inherits(x, "et_object")) return(NULL)
  object <- to_python(x)
  if (!reticulate::py_has_attr(object, name)) return(NULL)
  reticulate::py_get_attr(object, name)
}

# Any other result of Python's: `$` reaches its tables and methods, as R values.
#' @export
`$.et_object` <- function(x, name) {
  if (!reticulate::py_has_attr(to_python(x), name)) {
    refuse("It has no part called ", name, ". ", nearest(name, names(x)))
  }
  call_python(reticulate::import_builtins(convert = FALSE)$getattr, x, name)
}

#' @export
`[[.et_object` <- function(x, name) `$.et_object`(x, name)

#' @export
`+.et_object` <- function(e1, e2) {
  if (is_figure(e1) || is_figure(e2)) {
    refuse(
      "This figure is matplotlib's, not a ggplot, so + cannot change it. Print it, or keep it with et_save(). ",
      "et_plot() gives a ggplot of a model, a comparison, an experiment's means or a power analysis."
    )
  }
  refuse("This is a result, not a ggplot. Draw it first, as in et_plot(results) + ggplot2::theme_bw().")
}

# Where ggplot2 has a method for + too, R would use neither, or that one, which gives NULL.
#' @export
chooseOpsMethod.et_object <- function(x, y, mx, my, cl, reverse) TRUE

#' @export
names.et_object <- function(x) grep("^_", reticulate::py_list_attributes(to_python(x)), value = TRUE, invert = TRUE)

#' @export
print.et_object <- function(x, ...) {
  if (is_figure(x)) {
    bytes <- as.raw(python("style")$figure_bytes(to_python(x)))
    grid::grid.newpage()
    grid::grid.raster(png::readPNG(bytes))
  } else {
    cat(reticulate::py_str(to_python(x)), "\n", sep = "")
  }
  invisible(x)
}

#' @export
print.et_corpus <- function(x, ...) {
  heading <- if (isTRUE(x$record$simulated)) "A corpus of simulated fixations" else "A corpus"
  cat(heading, ":\n", sep = "")
  for (name in names(Filter(is.data.frame, x))) {
    cat("$", name, ": ", count(nrow(x[[name]])), " of ", listing(names(x[[name]])), "\n", sep = "")
  }
  invisible(x)
}
