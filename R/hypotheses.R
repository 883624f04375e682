# The option `hypothesis`: weighted sums of a factor's levels, and the coding under which each is a coefficient
# (Schad, Vasishth, Hohenstein and Kliegl, 2020).
#
# A `hypothesis` has a `name`, its `text`, and `weights`. Those are named as typed, such as cond.a, until with_factor()
# gives it a `factor`, and names them by the levels alone.

hypothesis_example <- "effect=cond.b - cond.a"
negligible_weight <- 1e-9

# Reading ----

read_hypotheses <- function(given) {
  hypotheses <- lapply(as_definitions(given, "hypothesis"), read_hypothesis)
  names <- hypothesis_names(hypotheses)
  if (anyDuplicated(names)) {
    refuse("Two hypotheses are called ", names[duplicated(names)][1], ". Give each a name of its own.")
  }
  hypotheses
}

hypothesis_names <- function(hypotheses) vapply(hypotheses, `[[`, "", "name")

read_hypothesis <- function(text) {
  definition <- split_definition(text, "hypothesis", hypothesis_example)
  name <- definition$name
  if (grepl("[:\\\\[:cntrl:]]", name) || tolower(name) %in% c("intercept", "(intercept)")) {
    refuse("A hypothesis cannot be called ", name, ", since that could not be told from other terms. Rename it.")
  }
  what <- paste("The hypothesis", name)
  code <- tryCatch(str2lang(with_quoted_levels(definition$expression)), error = function(error) {
    refuse(
      what, ", `", definition$expression, "`, cannot be read. Write it like this: (cond.a + cond.b)/2 - cond.c, ",
      "with * after a weight, and backticks around a level that has spaces or signs: cond.`very low`."
    )
  })
  weights <- weights_of(code, what)
  if (is.null(names(weights))) {
    refuse(what, " names no level. Write it like this: ", hypothesis_example)
  }
  if (!all(is.finite(weights))) {
    refuse(what, " has a weight that is not a finite number. Check its divisions.")
  }
  without_dot <- names(weights)[!grepl(".", names(weights), fixed = TRUE)]
  if (length(without_dot)) {
    refuse(
      what, " has ", without_dot[1], ", which is not a factor, a dot and a level, as cond.a is. A level that has ",
      "spaces or signs needs backticks: cond.`low-freq`."
    )
  }
  list(name = name, text = text, weights = weights)
}

# The text with each level as one name of R's, whether it was typed as cond.a, cond.`a b` or `cond.a b`.
with_quoted_levels <- function(text) {
  number <- "(?:[0-9]+\\.?[0-9]*|\\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
  letter <- "[\\p{L}\\p{M}\\p{N}_.]"
  places <- gregexpr(paste0(number, "(?!", letter, "|`)|(?:`[^`]*`|", letter, ")+|\u2212|\\s"), text, perl = TRUE)
  quoted <- function(token) {
    if (token == "\u2212") return("-")
    if (grepl("^\\s$", token, perl = TRUE)) return(" ")
    if (grepl(paste0("^", number, "$"), token, perl = TRUE)) return(token)
    paste0("`", gsub("\\", "\\\\", gsub("`", "", token), fixed = TRUE), "`")
  }
  regmatches(text, places) <- list(vapply(regmatches(text, places)[[1]], quoted, ""))
  text
}

# The weight that some code gives to each name in it; or, without names, the number that it comes to. It is not run.
weights_of <- function(code, what) {
  if (is.name(code)) return(stats::setNames(1, as.character(code)))
  if (is.numeric(code)) return(code)
  operator <- function_name(code)
  if (!operator %in% c("+", "-", "*", "/", "(") || !length(code) %in% 2:3) {
    refuse(
      what, " has `", as_code(code), "`, but it can only add and subtract levels, and multiply or divide them by ",
      "numbers. Write the difference that would be 0 if there were no effect, as in ", hypothesis_example, "."
    )
  }
  sides <- lapply(unname(arguments(code)), weights_of, what)
  has_levels <- !vapply(lapply(sides, names), is.null, TRUE)
  if (length(sides) == 1 || !any(has_levels)) return(do.call(operator, sides))
  if (operator %in% c("*", "/")) {
    if (all(has_levels) || (operator == "/" && has_levels[2])) {
      refuse(
        what, " multiplies or divides by a level in `", as_code(code), "`, so it is no weighted sum. For an ",
        "interaction, give each factor its own hypotheses, and cross the factors in the model."
      )
    }
    return(do.call(operator, sides))
  }
  if (!all(has_levels)) {
    refuse(what, " has a constant in `", as_code(code), "`. A hypothesis is tested against 0, so take that out.")
  }
  both <- c(sides[[1]], do.call(operator, sides[2]))
  vapply(split(both, factor(names(both), unique(names(both)))), sum, 0)
}

# Factors and levels ----

# The hypothesis with the one of the `factors` that it is about. Their `levels`, if known, settle whether a.b.c is a
# level of a or of a.b. Otherwise the longer name is taken.
with_factor <- function(hypothesis, factors, levels = list()) {
  typed <- names(hypothesis$weights)
  what <- paste("The hypothesis", hypothesis$name)
  factors_of <- lapply(typed, function(text) Filter(function(name) !is.na(level_in(text, name)), factors))
  unknown <- typed[lengths(factors_of) == 0]
  if (length(unknown)) {
    hint <- nearest(sub("[.].*", "", unknown[1]), factors)
    refuse(what, " has ", unknown[1], ", which begins with no factor of the model. ", hint)
  }
  shared <- Reduce(intersect, factors_of)
  if (!length(shared)) {
    refuse(
      what, " has levels of ", paste(unique(unlist(factors_of)), collapse = " and "), ", and can be about only one ",
      "factor. Give each its own hypotheses, or join them into one factor with ",
      spell("compute", "ab=paste(a, b)"), "."
    )
  }
  fitting <- Filter(function(name) all(level_in(typed, name) %in% levels[[name]]), shared)
  has_same_case <- vapply(shared, function(name) all(startsWith(typed, name)), TRUE)
  if (n_distinct(fold_name(fitting)) > 1) {
    refuse(what, " could be about ", paste(fitting, collapse = " or "), ". Rename one of those columns.")
  }
  hypothesis$factor <- shared[order(!shared %in% fitting, -nchar(shared), !has_same_case)][1]
  weights <- hypothesis$weights
  levels_typed <- level_in(typed, hypothesis$factor)
  hypothesis$weights <- vapply(split(unname(weights), factor(levels_typed, unique(levels_typed))), sum, 0)
  hypothesis
}

# What follows the factor's name and a dot in each text, or NA. As any column, the factor may be typed in any case.
level_in <- function(typed, factor) {
  has_prefix <- fold_name(substr(typed, 1, nchar(factor) + 1)) == fold_name(paste0(factor, "."))
  ifelse(has_prefix, substring(typed, nchar(factor) + 2), NA)
}

check_balance <- function(hypothesis) {
  weights <- hypothesis$weights
  if (all(abs(weights) < negligible_weight)) {
    refuse("The levels in the hypothesis ", hypothesis$name, " cancel out. Compare different levels.")
  }
  if (abs(sum(weights)) > negligible_weight * sum(abs(weights))) {
    refuse(
      "The weights of the hypothesis ", hypothesis$name, " sum to ", signif(sum(weights), 3), " and not to 0 (",
      listing(paste(signif(weights, 3), "for", names(weights))), "), so it is no comparison. Set means against each ",
      "other, as in (cond.a + cond.b)/2 - cond.c, and write a third as 1/3."
    )
  }
}

check_hypothesis_names <- function(hypotheses, columns) {
  taken <- intersect(hypothesis_names(hypotheses), columns)
  if (length(taken)) {
    refuse("The hypothesis ", taken[1], " has the name of a column, so their terms could not be told apart. Rename it.")
  }
}

hypotheses_about <- function(hypotheses, factor) Filter(function(hypothesis) hypothesis$factor == factor, hypotheses)

# The weights of one factor's hypotheses, with a row for each, and a column for each of its `levels`.
hypothesis_matrix <- function(hypotheses, levels) {
  names <- hypothesis_names(hypotheses)
  factor <- hypotheses[[1]]$factor
  weights <- matrix(0, length(names), length(levels), dimnames = list(names, levels))
  for (k in seq_along(hypotheses)) {
    given <- hypotheses[[k]]$weights
    unknown <- setdiff(names(given), levels)
    if (length(unknown)) {
      hint <- nearest(unknown[1], levels)
      refuse("The hypothesis ", names[k], " names '", unknown[1], "', which is no level of ", factor, ". ", hint)
    }
    check_balance(hypotheses[[k]])
    weights[k, match(names(given), levels)] <- given
  }
  if (length(names) >= length(levels)) {
    refuse(
      factor, " has ", length(levels), " levels, so one model can test at most ", length(levels) - 1, " of the ",
      length(names), " hypotheses ", listing(names), ". Test the others in a second run."
    )
  }
  check_independent(weights)
  weights
}

check_independent <- function(weights) {
  directions <- t(weights / sqrt(rowSums(weights^2)))
  for (k in seq_len(nrow(weights))[-1]) {
    earlier <- qr(directions[, seq_len(k - 1), drop = FALSE])
    if (sum(qr.resid(earlier, directions[, k])^2) > negligible_weight) next
    sources <- rownames(weights)[which(abs(qr.coef(earlier, directions[, k])) > 1e-6)]
    refuse(
      "The hypothesis ", rownames(weights)[k], " follows from ", paste(sources, collapse = " and "), ", so one model ",
      "cannot estimate them all. Test it in a second run."
    )
  }
}

# The coding ----

# The contrast matrix whose first coefficients estimate the rows of `weights`, which has a column for each level.
# Where there are too few rows, comparisons that are orthogonal to them and to each other complete it.
hypothesis_contrasts <- function(weights) {
  n_levels <- ncol(weights)
  names <- rownames(weights) %||% as.character(seq_len(nrow(weights)))
  sizes <- sqrt(rowSums(weights^2))
  # The first row makes the intercept the mean of the levels, and so the other factors' effects means over them.
  rows <- rbind(1 / n_levels, weights / sizes)
  for (level in rev(seq_len(n_levels))) {
    rest <- qr.resid(qr(t(rows)), diag(n_levels)[, level])
    if (nrow(rows) < n_levels && sum(rest^2) > 1e-6) {
      rows <- rbind(rows, rest / sum(rest[rest > 0]))
    }
  }
  n_added <- n_levels - 1 - nrow(weights)
  contrasts <- solve(rows)[, -1, drop = FALSE]
  contrasts[abs(contrasts) < 1e-13] <- 0
  contrasts <- sweep(contrasts, 2, c(sizes, rep(1, n_added)), "/")
  dimnames(contrasts) <- list(colnames(weights), make.unique(c(names, sprintf("rest%d", seq_len(n_added)))))
  contrasts
}

# For Python ----

action_check_hypotheses <- function(state, request, bytes) {
  for (hypothesis in read_hypotheses(request$texts)) check_balance(hypothesis)
  TRUE
}

# Each hypothesis with a weight for every level of its factor.
action_read_hypotheses <- function(state, request, bytes) {
  levels <- lapply(request$levels, as.character)
  hypotheses <- lapply(read_hypotheses(request$texts), with_factor, as.character(names(levels)), levels)
  check_hypothesis_names(hypotheses, c(names(levels), as.character(request$columns)))
  lapply(hypotheses, function(hypothesis) with_all_weights(hypothesis, hypotheses, levels[[hypothesis$factor]]))
}

with_all_weights <- function(hypothesis, hypotheses, levels) {
  weights <- hypothesis_matrix(hypotheses_about(hypotheses, hypothesis$factor), levels)
  list(name = hypothesis$name, factor = hypothesis$factor, weights = as.list(weights[hypothesis$name, ]))
}
