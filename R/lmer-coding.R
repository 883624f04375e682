# Which columns are numbers and which are factors, and how each enters the model.

id_columns <- c("reader_id", "text_id", "trial_id", "word")
missing_marks <- c("NA", "NaN", "nan", ".")

# The functions whose arguments must be numbers.
arithmetic <- c(
  "<", ">", "<=", ">=", "+", "-", "*", "/", "^", "log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "round", "pmin",
  "pmax", "as.numeric", "as.integer", "scale", "poly", "ns", "bs", "cut", "mean", "median", "sd", "min", "max",
  "quantile"
)

is_text <- function(x) is.character(x) || is.factor(x)

# read.csv() leaves an empty cell of text as "", which would become a level.
blank_is_missing <- function(x) {
  if (is.factor(x) && "" %in% levels(x)) {
    return(factor(x, exclude = c("", NA)))
  }
  if (is.character(x)) replace(x, x %in% "", NA) else x
}

as_numbers <- function(text) suppressWarnings(as.numeric(text))

# The outcome and the predictors, as code.
model_variables <- function(plan) c(list(plan$roles$outcome), plan$roles$predictors)

# The columns that are themselves arguments of some calls.
bare_arguments <- function(calls) bare_names(unlist(lapply(calls, arguments)))

# Text where numbers are meant ----

check_text <- function(plan, data) {
  variables <- model_variables(plan)
  conditions <- lapply(plan$where, with_numbers, data)
  used_as_values <- c(bare_names(variables), bare_arguments(calls_to(arithmetic, c(variables, conditions))))
  text_columns <- intersect(used_as_values, names(Filter(is.character, data)))
  for (name in setdiff(text_columns, c(plan$factors, id_columns))) check_stray(data[[name]], name, plan$label)
  for (code in calls_to(arithmetic, conditions)) check_arithmetic(code, data)
  factors <- factor_columns(plan, data)
  for (code in calls_to(arithmetic, variables)) check_arithmetic(code, data, factors)
}

# One stray cell makes a column of numbers into text, and R would then fit a level for every number.
check_stray <- function(cells, name, label) {
  cells[cells %in% missing_marks] <- NA
  distinct <- unique(cells[!is.na(cells)])
  is_stray <- cells %in% distinct[is.na(as_numbers(distinct))]
  has_decimal_comma <- cells %in% distinct[grepl("^ *-?[0-9.]+,[0-9]+ *$", distinct)]
  is_mostly_numbers <- sum(is_stray & !has_decimal_comma) <= sum(!is.na(cells)) / 2
  or_a_factor <- paste0("If ", name, " is meant as a factor, say so with ", spell("factor", name), ".")
  if (any(is_stray) && is_mostly_numbers) {
    row <- which(is_stray)[1]
    remedy <- if (has_decimal_comma[row]) "Correct it (the decimal mark must be a point)" else "Correct it"
    refuse(
      label, ", row ", row, ": ", name, " holds '", cells[row], "', which is not a number. ", remedy,
      ", or leave the cell empty. ", or_a_factor
    )
  }
  if (length(distinct) > 20) {
    refuse(name, " is text, with ", count(length(distinct), "different value"), ". Make it numeric. ", or_a_factor)
  }
  if (length(distinct) && !any(is_stray)) {
    note(name, " holds numbers stored as text, and was taken as a factor.")
  }
}

# R compares text by the alphabet ("9" > "10"), and as.numeric() of a factor gives the numbers of its levels.
check_arithmetic <- function(code, data, factors = NULL) {
  is_conversion <- function_name(code) %in% c("as.numeric", "as.integer")
  for (name in intersect(bare_names(arguments(code)), c(names(Filter(is_text, data)), factors))) {
    values <- data[[name]]
    will_be_factor <- is.factor(values) || name %in% factors
    is_safe <- if (is_conversion) !will_be_factor || converts_to_ranks(values) else is.ordered(values)
    if (is_safe) next
    remedy <- if (will_be_factor) "put them in a column of their own." else paste0("write as.numeric(", name, ").")
    refuse("`", as_code(code), "` needs numbers, but ", name, " holds labels. If they spell numbers, ", remedy)
  }
}

# Whether as.numeric() of a factor can be meant to give the ranks of its levels. It cannot if they spell other numbers.
converts_to_ranks <- function(values) {
  if (!is.factor(values)) {
    return(FALSE)
  }
  numbers <- as_numbers(levels(values))
  anyNA(numbers) || all(numbers == seq_along(numbers))
}

# Factors and their levels ----

# The columns that the user called factors, and the text that the formula uses as one.
factor_columns <- function(plan, data) {
  variables <- model_variables(plan)
  used <- c(bare_names(variables), bare_arguments(calls_to(c("relevel", "dummy"), variables)))
  union(plan$factors, intersect(used, names(Filter(is_text, data))))
}

# Numbers by size and words by the alphabet, the same in every locale.
sorted_levels <- function(values) {
  if (is.factor(values)) {
    return(levels(values))
  }
  labels <- unique(as.character(unique(values[!is.na(values)])))
  numbers <- as_numbers(labels)
  key <- if (anyNA(numbers)) tolower(labels) else numbers
  labels[order(key, labels, method = "radix")]
}

make_factors <- function(plan, work) {
  work$factors <- factor_columns(plan, table_of(work))
  # factor() drops the contrasts that an R user has set, so they are kept for code_factors().
  coded <- Filter(function(values) !is.null(attr(values, "contrasts")), table_of(work)[work$factors])
  work$own_contrasts <- lapply(coded, stats::contrasts)
  for (name in work$factors) {
    values <- table_of(work)[[name]]
    if (name != "word" && is.null(plan$levels[[name]])) {
      check_marks(values, name)
    }
    set_levels(work, name, chosen_levels(values, name, plan))
  }
}

check_marks <- function(values, name) {
  marks <- intersect(missing_marks, values)
  if (length(marks)) {
    refuse(
      name, " holds '", marks[1], "', which may be a condition or the lack of one. To leave those rows out, use ",
      spell("where", paste0(name, " != '", marks[1], "'")), ". If the levels are right, list them with ",
      spell("levels"), "."
    )
  }
}

set_levels <- function(work, name, levels) {
  code <- call("factor", column_code(name), levels = levels)
  if (is.ordered(table_of(work)[[name]])) {
    code$ordered <- TRUE
  }
  set_column(work, name, code)
}

# A factor's levels in the order that the user asked for, with the reference where its coding expects it.
chosen_levels <- function(values, name, plan) {
  levels <- sorted_levels(values)
  given <- plan$levels[[name]]
  reference <- plan$reference[[name]]
  unknown <- setdiff(c(given, reference), levels)
  if (length(unknown)) {
    refuse(name, " has no level '", unknown[1], "'. ", nearest(unknown[1], levels))
  }
  if (!is.null(given)) {
    present <- intersect(levels, as.character(unique(values)))
    if (anyDuplicated(given) || !all(present %in% given)) {
      refuse(
        "The levels of ", name, " must list each of these once: ", listing(levels, 20), ". To exclude rows, use ",
        spell("where"), "."
      )
    }
    levels <- given
  }
  if (is.null(reference)) {
    return(levels)
  }
  if (length(reference) != 1) {
    refuse(name, " can have only one reference level.")
  }
  others <- setdiff(levels, reference)
  if (identical(plan$contrast[[name]], "sum")) c(others, reference) else c(reference, others)
}

# Contrasts ----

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
  for (name in work$factors) {
    has_lost_levels <- drop_empty_levels(name, plan, work)
    contrasts <- contrast_code(name, plan, work, has_lost_levels)
    if (is.null(contrasts)) next
    target <- call("contrasts", column_code(name))
    if (is.matrix(contrasts)) {
      # Unless it is told how many contrasts there are, R fills a narrow matrix with contrasts of its own.
      target <- call("contrasts", column_code(name), ncol(contrasts))
    }
    run_step(work, call("<-", target, contrasts))
  }
  wrapped <- setdiff(c(names(plan$contrast), hypothesis_factors(plan$hypotheses)), bare_names(plan$roles$predictors))
  if (length(wrapped)) {
    refuse(
      "A contrast or a hypothesis applies only where ", wrapped[1], " stands by itself as a predictor. Write it ",
      "without a function around it."
    )
  }
}

# Drops the levels that no row to be fitted has, and gives whether there were any.
drop_empty_levels <- function(name, plan, work) {
  values <- table_of(work)[[name]]
  present <- levels(droplevels(values[table_of(work)$.used]))
  check_levels_fitted(hypotheses_about(plan$hypotheses, name), setdiff(work$given_levels[[name]], present))
  if (length(present) < 2) {
    refuse(name, " has one level (", present, ") in the rows fitted. Take it out of the formula.")
  }
  absent <- setdiff(levels(values), present)
  if (!length(absent)) {
    return(FALSE)
  }
  if (any(plan$reference[[name]] %in% absent)) {
    refuse("No row fitted has the reference level of ", name, ". Choose another.")
  }
  note("No row fitted has ", name, " equal to ", listing(absent), ", so the factor has only its other levels.")
  set_levels(work, name, present)
  TRUE
}

# A factor's contrasts, as code, or as the matrix of its hypotheses or of an R user. NULL leaves them to R.
contrast_code <- function(name, plan, work, has_lost_levels) {
  levels <- levels(table_of(work)[[name]])
  hypotheses <- hypotheses_about(plan$hypotheses, name)
  if (length(hypotheses)) {
    return(planned_contrasts(hypotheses, levels))
  }
  own_contrasts <- work$own_contrasts[[name]]
  scheme <- plan$contrast[[name]]
  if (!is.null(plan$reference[[name]])) {
    scheme <- scheme %||% plan$usual_contrast %||% "treatment"
  } else if (is.null(own_contrasts) && name %in% bare_names(plan$roles$predictors)) {
    scheme <- scheme %||% plan$usual_contrast
  }
  if (!is.null(scheme)) {
    return(contrast_schemes[[scheme]](levels))
  }
  if (is.null(own_contrasts)) {
    return(NULL)
  }
  if (has_lost_levels) {
    refuse(
      "The contrasts set on ", name, " are for levels that the rows fitted lack. Use droplevels(), and set them again."
    )
  }
  own_contrasts[levels, , drop = FALSE]
}

# The coding that the fitted model really has, whoever set it.
coding_of <- function(model) {
  frame <- stats::model.frame(model)
  design <- whole_design(model)
  contrasts <- attr(design, "contrasts")
  # For each variable and term: 1 if the term has its contrasts, 2 if it has a column for every level, and else 0.
  layout <- attr(fixed_terms_of(model), "factors")
  lapply(intersect(names(contrasts), names(frame)), function(name) {
    values <- as.factor(frame[[name]])
    # R gives every level a column in `0 + cond`, and in `cond:x` when x is not there by itself.
    never_has_contrasts <- name %in% rownames(layout) && !any(layout[name, ] == 1)
    weights <- if (never_has_contrasts || all(paste0(name, levels(values)) %in% colnames(design))) {
      stats::contrasts(values, contrasts = FALSE)
    } else if (is.matrix(contrasts[[name]])) {
      contrasts[[name]]
    } else {
      stats::contrasts(values)
    }
    suffixes <- colnames(weights) %||% seq_len(ncol(weights))
    list(factor = name, levels = levels(values), terms = paste0(name, suffixes), matrix = unname(weights))
  })
}

# Scaling ----

# Scales and centres the columns, and gives a table of each one's `mean` and `std_dev`, which is NA if only centred.
scale_columns <- function(plan, work) {
  scaling <- data.frame(column = character(), mean = numeric(), std_dev = numeric())
  for (name in union(plan$scale, plan$center)) {
    values <- used_rows(work)[[name]]
    check_scalable(name, values, plan$roles)
    column <- as.name(name)
    code <- bquote(.(column) - mean(.(column)[.used]))
    std_dev <- NA_real_
    if (name %in% plan$scale) {
      code <- bquote((.(code)) / sd(.(column)[.used]))
      std_dev <- stats::sd(values)
    }
    set_column(work, name, call("with", quote(model_data), code))
    scaling <- rbind(scaling, data.frame(column = name, mean = mean(values), std_dev))
  }
  scaling
}

check_scalable <- function(name, values, roles) {
  if (!is.numeric(values) || name %in% names_in(roles$groups)) {
    refuse(name, " holds labels, so it cannot be scaled.")
  }
  if (!isTRUE(stats::sd(values) > 0)) {
    refuse(name, " does not vary, so it cannot be scaled. Take it out of the formula.")
  }
  for (code in unlist(lapply(roles$variables, calls_in))) {
    if (name %in% bare_names(arguments(code)) && !function_name(code) %in% c("^", "poly", "I")) {
      refuse("Scaling ", name, " would change what ", as_code(code), " means. Write scale() in the formula instead.")
    }
  }
}
