# Which columns are numbers and which are factors, and how each enters the model.

id_columns <- c("reader_id", "text_id", "trial_id", "word")
missing_marks <- c("NA", "NaN", "nan", ".")

arithmetic <- c(
  "<", ">", "<=", ">=", "+", "-", "*", "/", "^", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "round", "pmin",
  "pmax", "as.numeric", "as.integer", "scale", "poly", "ns", "bs", "cut", "mean", "median", "sd", "min", "max",
  "quantile"
)

is_text <- function(x) is.character(x) || is.factor(x)

# read.csv() leaves an empty cell of text as "", which would become a level.
blank_is_missing <- function(x) {
  if (is.factor(x) && "" %in% levels(x)) return(factor(x, exclude = c("", NA)))
  if (is.character(x)) replace(x, x %in% "", NA) else x
}

as_numbers <- function(text) suppressWarnings(as.numeric(text))

# One stray cell makes a column of numbers into text, and R would then fit a level for every number.
check_text <- function(plan, data) {
  codes <- c(list(plan$roles$outcome), plan$roles$predictors)
  conditions <- lapply(plan$where, with_numbers, data)
  sums <- calls_to(arithmetic, c(codes, conditions))
  as_values <- c(bare_names(codes), bare_names(unlist(lapply(sums, arguments))))
  for (name in setdiff(intersect(as_values, names(Filter(is.character, data))), c(plan$factors, id_columns))) {
    check_stray(data[[name]], name, plan$label)
  }
  factors <- factor_columns(plan, data)
  for (code in calls_to(arithmetic, conditions)) check_arithmetic(code, data)
  for (code in calls_to(arithmetic, codes)) check_arithmetic(code, data, factors)
}

check_stray <- function(cells, name, label) {
  cells[cells %in% missing_marks] <- NA
  distinct <- unique(cells[!is.na(cells)])
  stray <- cells %in% distinct[is.na(as_numbers(distinct))]
  as_factor <- paste0("If ", name, " is meant as a factor, say so with ", spell("factor", name), ".")
  with_commas <- cells %in% distinct[grepl("^ *-?[0-9.]+,[0-9]+ *$", distinct)]
  if (any(stray) && sum(stray & !with_commas) <= sum(!is.na(cells)) / 2) {
    row <- which(stray)[1]
    refuse(
      label, ", row ", row, ": ", name, " holds '", cells[row], "', which is not a number. Correct it",
      if (with_commas[row]) " (the decimal mark must be a point)", ", or leave the cell empty. ", as_factor
    )
  }
  if (length(distinct) > 20) {
    refuse(name, " is text, with ", count(length(distinct), "different value"), ". Make it numeric. ", as_factor)
  }
  if (length(distinct) && !any(stray)) note(name, " holds numbers stored as text, and was taken as a factor.")
}

# R compares text by the alphabet ("9" > "10"), and as.numeric() of a factor gives the numbers of its levels.
check_arithmetic <- function(code, data, factors = NULL) {
  converts <- function_name(code) %in% c("as.numeric", "as.integer")
  for (name in intersect(bare_names(arguments(code)), c(names(Filter(is_text, data)), factors))) {
    values <- data[[name]]
    # The numbers of a factor's levels may be what is meant, unless the levels spell other numbers.
    spelt <- as_numbers(levels(values))
    ranks <- is.factor(values) && (anyNA(spelt) || all(spelt == seq_along(spelt)))
    if (if (converts) ranks || !is.factor(values) && !name %in% factors else is.ordered(values)) next
    remedy <- if (converts || name %in% factors || is.factor(values)) {
      "put them in a column of their own."
    } else {
      paste0("write as.numeric(", name, ").")
    }
    refuse("`", as_code(code), "` needs numbers, but ", name, " holds labels. If they spell numbers, ", remedy)
  }
}

factor_columns <- function(plan, data) {
  codes <- c(list(plan$roles$outcome), plan$roles$predictors)
  inside <- bare_names(unlist(lapply(calls_to(c("relevel", "dummy"), codes), arguments)))
  union(plan$factors, intersect(c(bare_names(codes), inside), names(Filter(is_text, data))))
}

# Numbers by size and words by the alphabet, the same in every locale.
sorted_levels <- function(values) {
  if (is.factor(values)) return(levels(values))
  labels <- unique(as.character(unique(values[!is.na(values)])))
  if (!anyNA(as_numbers(labels))) return(labels[order(as_numbers(labels), labels, method = "radix")])
  labels[order(tolower(labels), labels, method = "radix")]
}

make_factors <- function(plan, work) {
  work$factors <- factor_columns(plan, table_of(work))
  work$own_contrasts <- lapply(table_of(work)[work$factors], function(x) {
    if (!is.null(attr(x, "contrasts"))) stats::contrasts(x)
  })
  for (name in work$factors) {
    values <- table_of(work)[[name]]
    if (name != "word" && is.null(plan$levels[[name]])) check_marks(values, name)
    set_levels(work, name, chosen_levels(sorted_levels(values), unique(as.character(values)), name, plan))
  }
}

check_marks <- function(values, name) {
  for (mark in intersect(missing_marks, values)) {
    refuse(
      name, " holds '", mark, "', which may be a condition or the lack of one. To leave those rows out, use ",
      spell("where", paste0(name, " != '", mark, "'")), ". If the levels are right, list them with ",
      spell("levels"), "."
    )
  }
}

set_levels <- function(work, name, levels) {
  ordered <- if (is.ordered(table_of(work)[[name]])) list(ordered = TRUE)
  set_column(work, name, as.call(c(quote(factor), column_code(name), list(levels = levels), ordered)))
}

chosen_levels <- function(levels, present, name, plan) {
  given <- plan$levels[[name]]
  reference <- plan$reference[[name]]
  for (level in setdiff(c(given, reference), levels)) {
    refuse(name, " has no level '", level, "'. ", nearest(level, levels))
  }
  if (!is.null(given)) {
    if (anyDuplicated(given) || !all(intersect(levels, present) %in% given)) {
      refuse(
        "The levels of ", name, " must list each of these once: ", listing(levels, 20), ". To exclude rows, use ",
        spell("where"), "."
      )
    }
    levels <- given
  }
  if (is.null(reference)) return(levels)
  if (length(reference) != 1) refuse(name, " can have only one reference level.")
  others <- setdiff(levels, reference)
  if (identical(plan$contrast[[name]], "sum")) c(others, reference) else c(reference, others)
}

# Each gives the code of a contrast matrix. R names a term after the matrix's column, or else numbers it.
# `half` is -0.5 and +0.5 for two levels. For more, it compares each level with the first, and is centred likewise, so
# that the other factors' effects are means over these levels.
contrast_schemes <- list(
  treatment = function(levels) call("contr.treatment", levels),
  sum = function(levels) call("contr.sum", levels),
  half = function(levels) bquote(contr.treatment(.(levels)) - 1 / .(as.numeric(length(levels)))),
  successive = function(levels) bquote(MASS::contr.sdif(.(levels))),
  helmert = function(levels) call("contr.helmert", levels)
)

code_factors <- function(plan, work) {
  used <- table_of(work)$.used
  for (name in work$factors) {
    values <- table_of(work)[[name]]
    levels <- levels(droplevels(values[used]))
    if (length(levels) < 2) {
      refuse(name, " has one level (", levels, ") in the rows fitted. Take it out of the formula.")
    }
    lost <- length(levels) < nlevels(values)
    if (lost) {
      absent <- setdiff(levels(values), levels)
      if (any(plan$reference[[name]] %in% absent)) {
        refuse("No row fitted has the reference level of ", name, ". Choose another.")
      }
      note("No row fitted has ", name, " equal to ", listing(absent), ", so the factor has only its other levels.")
      set_levels(work, name, levels)
    }
    coding <- contrast_code(name, levels, plan, work$own_contrasts[[name]], lost)
    # Unless told how many contrasts there are, R fills a narrow matrix with contrasts of its own.
    width <- if (is.matrix(coding)) ncol(coding)
    if (!is.null(coding)) run_step(work, call("<-", as.call(c(quote(contrasts), column_code(name), width)), coding))
  }
  for (name in setdiff(names(plan$contrast), bare_names(plan$roles$predictors))) {
    refuse(
      "A contrast applies only where ", name, " stands by itself as a predictor. Write it without a function around it."
    )
  }
}

contrast_code <- function(name, levels, plan, own, lost) {
  scheme <- plan$contrast[[name]]
  if (is.null(scheme) && !is.null(plan$reference[[name]])) scheme <- c(plan$usual_contrast, "treatment")[1]
  if (is.null(scheme) && is.null(own) && name %in% bare_names(plan$roles$predictors)) scheme <- plan$usual_contrast
  if (!is.null(scheme)) return(contrast_schemes[[scheme]](levels))
  if (is.null(own)) return(NULL)
  if (lost) {
    refuse(
      "The contrasts set on ", name, " are for levels that the rows fitted lack. Use droplevels(), and set them again."
    )
  }
  own[levels, , drop = FALSE]
}

scale_columns <- function(plan, work) {
  rows <- lapply(union(plan$scale, plan$center), function(name) {
    values <- used_rows(work)[[name]]
    check_scalable(name, values, plan$roles)
    column <- as.name(name)
    code <- bquote(.(column) - mean(.(column)[.used]))
    if (name %in% plan$scale) code <- bquote((.(code)) / sd(.(column)[.used]))
    set_column(work, name, call("with", quote(model_data), code))
    data.frame(column = name, mean = mean(values), std_dev = if (name %in% plan$scale) stats::sd(values) else NA_real_)
  })
  do.call(rbind, c(list(data.frame(column = character(), mean = numeric(), std_dev = numeric())), rows))
}

check_scalable <- function(name, values, roles) {
  if (!is.numeric(values) || name %in% names_in(roles$groups)) refuse(name, " holds labels, so it cannot be scaled.")
  if (!isTRUE(stats::sd(values) > 0)) {
    refuse(name, " does not vary, so it cannot be scaled. Take it out of the formula.")
  }
  for (code in unlist(lapply(roles$variables, calls_in))) {
    if (name %in% bare_names(arguments(code)) && !function_name(code) %in% c("^", "poly", "I")) {
      refuse("Scaling ", name, " would change what ", as_code(code), " means. Write scale() in the formula instead.")
    }
  }
}

# The coding that the fitted model really has, whoever set it.
coding_of <- function(model) {
  frame <- stats::model.frame(model)
  design <- whole_design(model)
  used <- attr(design, "contrasts")
  layout <- attr(stats::terms(model), "factors")
  lapply(intersect(names(used), names(frame)), function(name) {
    values <- if (is.factor(frame[[name]])) frame[[name]] else factor(frame[[name]])
    weights <- if (is.matrix(used[[name]])) used[[name]] else stats::contrasts(values)
    # R gives every level a term in `0 + cond`, and in `cond:x` when x is not there by itself.
    only_in_full <- name %in% rownames(layout) && !any(layout[name, ] == 1)
    if (only_in_full || all(paste0(name, levels(values)) %in% colnames(design))) {
      weights <- stats::contrasts(values, FALSE)
    }
    suffixes <- if (is.null(colnames(weights))) seq_len(ncol(weights)) else colnames(weights)
    list(factor = name, levels = levels(values), terms = paste0(name, suffixes), matrix = unname(weights))
  })
}
