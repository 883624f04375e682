# Column names. lme4 and emmeans paste names into R code, so a name that is not a plain word never reaches them. It
# gets a stand-in, and the real name is put back in messages, results and the model.

# Plain words that emmeans, or this package, would mistake for its own.
reserved_names <- c(
  "model_data", "pi", "T", "F", "contrast", "estimate", "emmean", "response", "prob", "rate", "SE", "df", "p.value"
)

# A name without what varies between files: case, and spaces for underscores.
fold_name <- function(names) gsub("\\s+", "_", trimws(tolower(names)))

# The table's column for a name that the user typed, or NA. An exact match wins.
find_column <- function(name, known, label) {
  found <- if (name %in% known) known[known %in% name] else known[fold_name(known) %in% fold_name(name)]
  if (anyDuplicated(found)) {
    refuse(label, " has two columns called ", name, ". Rename one.")
  }
  if (length(found) > 1) {
    refuse(label, " has ", paste(found, collapse = " and "), ". Say which is ", name, ".")
  }
  found[1]
}

require_column <- function(name, known, label) {
  found <- find_column(name, known, label)
  if (is.na(found)) {
    refuse(label, " has no column ", name, ". ", nearest(name, known))
  }
  found
}

# `new` is a vector of new names, named by the old ones. Other names stay.
rename <- function(names, new) {
  positions <- match(names, names(new))
  is_renamed <- !is.na(positions)
  if (any(is_renamed)) {
    names[is_renamed] <- new[positions[is_renamed]]
  }
  names
}

rename_in_code <- function(code, new) {
  if (is.name(code) && as.character(code) %in% names(new)) {
    return(as.name(rename(as.character(code), new)))
  }
  if (is.call(code)) with_arguments(code, lapply(arguments(code), rename_in_code, new)) else code
}

is_plain_name <- function(names) {
  grepl("^[A-Za-z][A-Za-z0-9_.]*\\z", names, perl = TRUE) & names == make.names(names) & !names %in% reserved_names
}

# The stand-ins, named by the real names, such as X1_Reader_Id_ for `Reader Id`. NULL if none is needed.
stand_ins_for <- function(plan, data) {
  # All of an experiment's columns get one, or the second contrast of `cond` would have the name of a column `cond2`.
  real <- if (is.null(plan$factorial)) plan$columns[!is_plain_name(plan$columns)] else plan$columns
  if (!length(real)) {
    return(NULL)
  }
  # The prefix must occur in no name, label or formula, so that each stand-in can be found again in a text.
  labels <- lapply(Filter(is_text, data[plan$columns]), function(values) union(levels(values), values))
  definitions <- gather(c(plan$compute, plan$hypotheses), `[[`, "text")
  texts <- c(names(data), unlist(labels), vapply(c(formulas_of(plan), plan$where), as_code, ""), definitions)
  prefix <- "X"
  while (any(grepl(paste0(prefix, "[0-9]+_"), texts, useBytes = TRUE))) {
    prefix <- paste0(prefix, "X")
  }
  # A hint of the real name keeps the standalone script readable.
  hints <- substr(gsub("[^A-Za-z0-9]+|X", "_", real, perl = TRUE), 1, 30)
  stats::setNames(gsub("_+", "_", paste0(prefix, seq_along(real), "_", hints, "_")), real)
}

# The real names, named by their stand-ins.
real_names <- function() stats::setNames(names(context$stand_ins), context$stand_ins)

# Text with the real names. A text that is just a stand-in becomes the bare name. Inside code, and in the name of a
# term, the real name has backticks if it needs them.
in_real_text <- function(text, is_term = FALSE) {
  if (is.null(context$stand_ins)) {
    return(text)
  }
  real <- real_names()
  if (!is_term) {
    text[] <- rename(text, real)
  }
  pattern <- paste(names(real), collapse = "|")
  quoted <- vapply(real, function(name) deparse1(as.name(name), backtick = TRUE), "")
  with_stand_ins <- which(grepl(pattern, text))
  places <- gregexpr(pattern, text[with_stand_ins])
  regmatches(text[with_stand_ins], places) <- lapply(regmatches(text[with_stand_ins], places), rename, quoted)
  text
}

# The elements and attributes, of our results and of lme4's models, that hold the names of terms.
term_fields <- c("term", "terms", "with_term", "removed", "dimnames", "term.labels", "cnms")

# Any R value with the real names in its text, its code and its attributes, which include an S4 object's slots.
in_real_names <- function(x, is_term = FALSE) {
  if (is.null(context$stand_ins) || is.environment(x) || is.function(x)) {
    return(x)
  }
  if (is.name(x)) {
    return(rename_in_code(x, real_names()))
  }
  original_attributes <- attributes(x)
  if (is.character(x)) {
    x <- in_real_text(x, is_term)
  } else if (is.call(x)) {
    attributes(x) <- NULL
    x <- rename_in_code(x, real_names())
  } else if (is.list(x)) {
    x <- list_in_real_names(x, is_term)
  }
  for (name in names(original_attributes)) {
    value <- original_attributes[[name]]
    if (name != "row.names") {
      # The names of a vector of numbers are those of coefficients.
      value <- in_real_names(value, is_term = name %in% term_fields || (name == "names" && is.numeric(x)))
    }
    attr(x, name) <- value
  }
  x
}

# The elements of a list with the real names, and without the list's own attributes.
list_in_real_names <- function(x, is_term) {
  elements <- unclass(x)
  are_terms <- rep(is_term, length(elements))
  if (!is.null(names(x))) {
    are_terms <- are_terms | names(x) %in% term_fields
  }
  unname(Map(in_real_names, elements, are_terms))
}

# The model as if it had been fitted under the real names, so that predict() and update() take the user's own table.
with_real_names <- function(model) {
  if (is.null(context$stand_ins)) {
    return(model)
  }
  scope <- environment(stats::formula(model))
  if (inherits(model, "gam")) {
    # mgcv takes only plain names, so its model keeps the stand-ins, and predict() puts them in: see rows_for_mgcv().
    scope$model_data[real_names()] <- scope$model_data[names(real_names())]
    return(model)
  }
  names(scope$model_data) <- rename(names(scope$model_data), real_names())
  # The model matrix is inside an environment, which in_real_names() does not enter.
  if (inherits(model, "glmmTMB")) {
    model$obj$env$data$X <- in_real_names(model$obj$env$data$X)
  } else if (inherits(model, "merMod")) {
    fields <- mget(setdiff(names(lme4::merPredD$fields()), "Ptr"), as.environment(model@pp))
    fields$X <- in_real_names(fields$X)
    model@pp <- do.call(lme4::merPredD$new, c(fields, n = nrow(fields$V)))
    # lme4 would expand || again in update() and predict(), by pasting the real name of the group into code.
    formula <- stats::formula(model)
    formula[[3]] <- suppressWarnings(lme4::expandDoubleVerts(formula[[3]]))
    model@call$formula <- formula
    attr(model@frame, "formula") <- formula
  }
  in_real_names(model)
}
