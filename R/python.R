# Starting Python on first use, and carrying values and errors across.

session <- new.env()
python_environment <- "r-eyetools"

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
    if (!nzchar(Sys.getenv("RETICULATE_PYTHON")) && reticulate::virtualenv_exists(python_environment)) {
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
  theirs <- reticulate::import("eyetools")$`__version__`
  ours <- getNamespaceVersion("eyetools")[[1]]
  if (theirs != ours) {
    warning(
      "The R package is version ", ours, " and its Python half ", theirs, ". Run et_setup() to match them.",
      call. = FALSE
    )
  }
  session$started <- TRUE
}

# `.target` is a Python function, or a public name such as "cmcl.predict".
call_python <- function(.target, ...) {
  reply <- tryCatch(send(.target, list(...)), python.builtin.Exception = identity)
  if (inherits(reply, "python.builtin.Exception")) refuse("Python stopped: ", first_line(reply))
  for (text in reticulate::py_to_r(reply$get("told"))) message(text)
  for (text in reticulate::py_to_r(reply$get("notes"))) message("Note: ", text)
  problem <- reticulate::py_to_r(reply$get("error"))
  if (!is.null(problem)) refuse(problem)
  from_python(reply$get("value"))
}

public <- function(name) Reduce(reticulate::py_get_attr, strsplit(name, "[.]")[[1]], python())

send <- function(target, given) {
  if (is.character(target)) target <- public(target)
  labels <- if (is.null(names(given))) character(length(given)) else names(given)
  given <- lapply(with_r_home(given, labels), to_python)
  named <- nzchar(labels)
  python("r_bridge")$call_for_r(target, unname(given[!named]), stats::setNames(given[named], labels[named]))
}

# On Windows, R's ~ is the folder Documents and Python's is the one above it, so R expands the ~ of a path.
with_r_home <- function(given, labels) {
  for (k in seq_along(given)) {
    # Several strings as the source may be texts, and a lone ~ as an option may be a code for missing values.
    maybe_texts <- k == 1 && !nzchar(labels[k]) && (is.list(given[[k]]) || length(given[[k]]) > 1)
    pattern <- if (labels[k] %in% c("", "output", "folder")) "^~($|[/\\\\])" else "^~[/\\\\]"
    given[k] <- list(expand_paths(given[[k]], pattern, only_existing = maybe_texts))
  }
  given
}

expand_paths <- function(x, pattern, only_existing) {
  if (is.list(x) && !is.object(x)) return(lapply(x, expand_paths, pattern, only_existing))
  if (!is.character(x)) return(x)
  paths <- which(grepl(pattern, x, useBytes = TRUE))
  if (only_existing) paths <- paths[file.exists(x[paths])]
  replace(x, paths, path.expand(x[paths]))
}

to_python <- function(x) {
  if (inherits(x, "et_object")) return(living(.subset2(x, "python")))
  if (is.null(x) || reticulate::is_py_object(x)) return(x)
  if (is.data.frame(x)) return(frame_to_python(x))
  if (inherits(x, "et_corpus")) return(do.call(python()$Corpus, lapply(unclass(x), to_python)))
  if (is_model(x)) return(model_to_python(x))
  if (is.language(x)) return(as_code(x))
  if (is.list(x) || !is.null(names(x))) return(lapply(as.list(x), to_python))
  values_to_python(x)
}

living <- function(object) {
  if (reticulate::py_is_null_xptr(object)) refuse("This object ended with its R session. Keep one with et_save().")
  object
}

values_to_python <- function(x) {
  if (is.function(x)) refuse("An argument is an R function. Put names in quotes, as in add = \"length\".")
  if (is.factor(x)) x <- as.character(x)
  # reticulate would make NA the text "NA", or TRUE.
  if (anyNA(x)) refuse("An argument holds NA. Take it out, or use NULL for an option's default.")
  if (is.double(x) && all(abs(x) <= .Machine$integer.max & x == round(x))) as.integer(x) else x
}

frame_to_python <- function(x) {
  python()
  before <- options(reticulate.pandas_use_nullable_dtypes = TRUE)
  on.exit(options(before))
  record <- attr(x, "eyetools")
  x <- as.data.frame(x)
  rownames(x) <- NULL
  x[] <- lapply(x, plain_column)
  for (name in names(Filter(function(column) is.list(column) || is.matrix(column), x))) {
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
  et_summary(model)
  python("mixed")$Fit$from_r(list2env(list(model = model)), attr(model, "eyetools")$record)
}

from_python <- function(x) {
  is <- function(...) inherits(x, c(...))
  if (is("pandas.DataFrame", "pandas.core.frame.DataFrame")) return(frame_from_python(x))
  if (is("pandas.Series", "pandas.core.series.Series")) return(frame_from_python(x$to_frame())[[1]])
  if (is("eyetools.corpus.Corpus")) return(corpus_from_python(x))
  if (is("eyetools.mixed.fit.Fit")) return(model_from_python(x))
  wrapped <- structure(list(python = x), class = "et_object")
  if (reticulate::py_has_attr(x, "_fields")) return(wrapped)
  if (is("python.builtin.dict", "python.builtin.list", "python.builtin.tuple")) return(collection_from_python(x))
  if (is("python.builtin.method", "python.builtin.function")) return(function(...) call_python(x, ...))
  value <- reticulate::py_to_r(x)
  if (reticulate::is_py_object(value)) wrapped else value
}

collection_from_python <- function(x) {
  items_of <- function(items) reticulate::iterate(items, identity, simplify = FALSE)
  if (inherits(x, "python.builtin.dict")) {
    keys <- vapply(items_of(x$keys()), reticulate::py_str, "")
    return(stats::setNames(lapply(items_of(x$values()), from_python), keys))
  }
  values <- lapply(items_of(x), from_python)
  alike <- length(unique(lapply(values, class))) == 1 && is.atomic(values[[1]]) && all(lengths(values) == 1)
  if (alike) unlist(values) else values
}

record_from_python <- function(record) {
  jsonlite::parse_json(reticulate::py_to_r(python("r_bridge")$record_as_json(record)))
}

frame_from_python <- function(x) {
  converted <- reticulate::py_to_r(python("r_bridge")$for_r(x))
  table <- list2DF(stats::setNames(lapply(converted, identity), names(converted)), nrow(converted))
  attr(table, "eyetools") <- record_from_python(x$attrs$get("eyetools"))
  table
}

corpus_from_python <- function(x) {
  tables <- sapply(
    c("words", "fixations", "readers", "measures"), function(name) from_python(x[[name]]), simplify = FALSE
  )
  if (is.null(tables$measures)) tables$measures <- NULL
  structure(c(tables, list(record = record_from_python(x$record))), class = "et_corpus")
}

model_from_python <- function(x) {
  model <- reticulate::py_to_r(x$r_state)$model
  attr(model, "eyetools")$record <- record_from_python(x$to_dict()$get("features"))
  model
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
`+.et_object` <- function(e1, e2) refuse("This is not a ggplot. Print it, or keep it with et_save().")

#' @export
names.et_object <- function(x) grep("^_", reticulate::py_list_attributes(to_python(x)), value = TRUE, invert = TRUE)

#' @export
print.et_object <- function(x, ...) {
  if (inherits(to_python(x), "matplotlib.figure.Figure")) {
    grid::grid.newpage()
    grid::grid.raster(png::readPNG(as.raw(python("style")$figure_bytes(to_python(x)))))
  } else {
    cat(reticulate::py_str(to_python(x)), "\n", sep = "")
  }
  invisible(x)
}

#' @export
print.et_corpus <- function(x, ...) {
  cat("A corpus", if (isTRUE(x$record$simulated)) " of simulated fixations", ":\n", sep = "")
  for (name in names(Filter(is.data.frame, x))) {
    cat("$", name, ": ", count(nrow(x[[name]])), " of ", listing(names(x[[name]])), "\n", sep = "")
  }
  invisible(x)
}
