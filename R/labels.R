# Readable names for a figure's columns, levels and coefficients. They are those of eyetools/report/labels.py and
# coefficients.py, worked out here so that a model is drawn without Python. A test holds the two equal.
# `labels` is a list of the user's own texts, by column, level or term.

# One variable of a term's name. A colon ends it, unless that is inside backticks or brackets, or is one of a pair.
variable_pattern <- "(?:`[^`]*`|::|\\((?:[^()]|\\([^()]*\\))*\\)|[^:])+"

# The groups of a pattern in a text, or none if it does not match.
groups_matched <- function(pattern, text) regmatches(text, regexec(pattern, text, perl = TRUE))[[1]][-1]

# A capital first letter, unless the first word already has one, as in pH.
capital <- function(text) {
  first_word <- sub(" .*", "", text)
  if (first_word != tolower(first_word)) text else paste0(toupper(substr(text, 1, 1)), substring(text, 2))
}

# Texts as a figure shows them, in lines. pdf() would warn of a true minus or apostrophe, and draws - as a minus anyway.
wrapped <- function(texts, width) {
  texts <- gsub("\u2019", "'", gsub("\u2212", "-", texts))
  vapply(texts, function(text) paste(strwrap(text, width + 1), collapse = "\n"), "", USE.NAMES = FALSE)
}

column_label <- function(name, labels) {
  if (name %in% names(labels)) return(labels[[name]])
  lagged <- groups_matched("^(.+)_lag(\\d+)$", name)
  if (length(lagged)) return(paste0(column_label(lagged[1], labels), ", lag ", lagged[2]))
  if (name %in% names(column_labels)) return(column_labels[[name]])
  over_readers <- groups_matched("^(mean|n_readers)_(.+)$", name)
  if (isTRUE(over_readers[2] %in% c(time_measures, measures_with_real_zero))) {
    opening <- if (over_readers[1] == "mean") "mean" else "number of readers with a value of"
    return(paste(opening, column_label(over_readers[2], labels)))
  }
  swept <- groups_matched("^(surprisal|lm_entropy)(?:_context(\\d+))?(?:_layer(\\d+))?(_\\w+)?$", name)
  if (length(swept) && any(nzchar(swept[2:3]))) {
    choices <- c(paste0(swept[2], "-word context"), paste("layer", swept[3]))[nzchar(swept[2:3])]
    return(toString(c(column_label(paste0(swept[1], swept[4]), labels), choices)))
  }
  is_identifier <- grepl("^[\\p{L}_][\\p{L}\\p{N}_]*$", name, perl = TRUE)
  if (is_identifier) chartr("_", " ", gsub("eyelm_", "EyeLM_", name, fixed = TRUE)) else name
}

level_label <- function(level, column, labels) labels[[paste0(column, ".", level)]] %||% labels[[level]] %||% level

level_labels <- function(levels, column, labels) vapply(levels, level_label, "", column, labels, USE.NAMES = FALSE)

# A level's name, after its factor's if alone it would say little, as in "delay 120".
condition_label <- function(level, column, labels) {
  text <- level_label(level, column, labels)
  says_little <- grepl("^([-+0-9.]+|.|true|false|yes|no)$", text, ignore.case = TRUE)
  if (says_little) paste(column_label(column, labels), text) else text
}

# A variable of a formula, such as log(gaze).
variable_label <- function(text, labels) {
  if (text %in% names(labels)) return(labels[[text]])
  call <- groups_matched("^(log|log2|log10|scale)\\(([\\p{L}\\p{N}_]+|`[^`]+`)\\)$", text)
  if (length(call)) return(paste(if (call[1] == "scale") "standardised" else call[1], variable_label(call[2], labels)))
  column_label(sub("^`([^`]+)`$", "\\1", text), labels)
}

# A measure's name on an axis, with its unit if it is a time and its `means` are of that size.
measure_label <- function(name, means, labels) {
  heading <- capital(column_label(name, labels))
  says_time <- grepl(" (time|duration)$", heading)
  spellings <- c(fold_name(name), sub(time_ending, "", fold_name(name)))
  is_our_time <- any(spellings %in% c(time_measures, aliases_never_zero)) && !name %in% names(labels)
  largest <- max(means, 0, na.rm = TRUE)
  if ((says_time || is_our_time) && largest > 20 && largest < 60000) paste(heading, "(ms)") else heading
}

# Coefficients ----

# A label for each of R's names of a model's fixed effects. `codings` are those of et_summary().
coefficient_labels <- function(terms, codings, labels) {
  names(codings) <- vapply(codings, `[[`, "", "factor")
  pieces_of <- lapply(terms, term_pieces, factor_pieces(codings))
  label_of <- function(pieces) {
    siblings <- Filter(function(other) identical(other$variable, pieces$variable), pieces_of)
    texts <- vapply(seq_len(nrow(pieces)), piece_label, "", pieces, siblings, codings, labels)
    baselines <- baselines_held(pieces, pieces_of, codings, labels)
    capital(paste0(paste(texts, collapse = " \u00d7 "), if (length(baselines)) paste(" where", in_series(baselines))))
  }
  found <- vapply(pieces_of, label_of, "")
  is_given <- terms %in% names(labels)
  given <- as.character(labels[terms[is_given]])
  found[is_given] <- given
  # Two rows with one label would mislead more than R's own names do.
  if (anyDuplicated(found)) replace(terms, is_given, given) else found
}

in_series <- function(items) {
  n <- length(items)
  if (n <= 2) paste(items, collapse = " and ") else paste0(toString(items[-n]), ", and ", items[n])
}

# What R puts after a factor's name for each column of its coding.
coding_suffixes <- function(coding) {
  quoted <- paste0("`", coding$factor, "`")
  suffixes <- substring(coding$terms, 1 + ifelse(startsWith(coding$terms, quoted), nchar(quoted), nchar(coding$factor)))
  replace(suffixes, seq_along(coding$hypotheses), sprintf(".%s", hypothesis_names(coding$hypotheses)))
}

# Each `text` by which a factor can stand in a coefficient's name, the longest first, with its `variable` and `suffix`.
factor_pieces <- function(codings) {
  pieces <- data.frame(text = character(), variable = character(), suffix = character())
  for (coding in codings) {
    suffixes <- c(coding$levels, coding_suffixes(coding))
    planned <- hypothesis_names(coding$hypotheses)
    pieces <- rbind(pieces, data.frame(
      text = c(paste0(coding$factor, suffixes), paste0("`", coding$factor, "`", suffixes), planned),
      variable = coding$factor, suffix = c(suffixes, suffixes, sprintf(".%s", planned))
    ))
  }
  pieces[order(-nchar(pieces$text)), ]
}

# A row for each variable of a coefficient's name. A level may hold a colon, so the factors' pieces are tried first.
term_pieces <- function(term, of_factors) {
  pieces <- of_factors[0, ]
  while (nzchar(term)) {
    piece <- of_factors[startsWith(paste0(term, ":"), sprintf("%s:", of_factors$text)), ]
    if (!nrow(piece)) {
      text <- c(regmatches(term, regexpr(paste0("^", variable_pattern), term, perl = TRUE)), term)[1]
      piece <- data.frame(text, variable = text, suffix = NA_character_)
    }
    pieces <- rbind(pieces, piece[1, ])
    term <- substring(term, nchar(piece$text[1]) + 2)
  }
  pieces
}

# The label of one of a coefficient's pieces. `siblings` are the pieces of all the coefficients of its term.
piece_label <- function(place, pieces, siblings, codings, labels) {
  variable <- pieces$variable[place]
  suffix <- pieces$suffix[place]
  name <- variable_label(variable, labels)
  if (is.na(suffix)) return(name)
  coding <- codings[[variable]]
  contrasts <- coding_suffixes(coding)
  # Where a term lacks its main effect, R gives a coefficient to each level and not to each contrast.
  if (!all(vapply(siblings, function(sibling) sibling$suffix[place], "") %in% contrasts)) {
    return(paste0(name, " (", level_label(suffix, variable, labels), ")"))
  }
  column <- match(suffix, contrasts)
  is_planned <- column <= length(coding$hypotheses)
  if (is_planned) {
    name <- labels[[substring(suffix, 2)]] %||% substring(suffix, 2)
  }
  if (nrow(pieces) > 1 && (length(contrasts) == 1 || is_planned)) return(name)
  paste0(name, " (", contrast_label(coding, column, labels), ")")
}

# What the coefficient of one column of a factor's coding estimates, such as "low - high".
contrast_label <- function(coding, column, labels) {
  levels <- level_labels(coding$levels, coding$factor, labels)
  if (length(coding$terms) == length(levels)) return(levels[column])
  # A coding's generalised inverse holds the weights that each coefficient gives to the levels' means.
  design <- cbind(1, coding$matrix)
  weights <- qr.coef(qr(design), diag(length(levels)))[column + 1, ]
  if (anyNA(weights)) return(paste("contrast", column))
  if (length(coding$hypotheses)) return(weights_in_words(weights, levels, column_label(coding$factor, labels)))
  is_highest <- seq_along(levels) == which.max(weights)
  is_lowest <- seq_along(levels) == which.min(weights)
  if (all(abs(weights - is_highest + is_lowest) < 1e-8)) return(minus(levels[is_highest], levels[is_lowest]))
  if (all(abs(weights - is_highest + 1 / length(levels)) < 1e-8)) return(minus(levels[is_highest], "mean"))
  term <- coding$terms[column]
  polynomials <- list(.L = "linear", .Q = "quadratic", .C = "cubic")
  polynomials[[substring(term, nchar(term) - 1)]] %||% paste("contrast", column)
}

minus <- function(...) paste(c(...), collapse = " \u2212 ")

# A weighted sum of levels, such as "(low + mid) / 2 - high".
weights_in_words <- function(weights, levels, factor) {
  added <- weights > 1e-9
  subtracted <- weights < -1e-9
  # As levels, 20 - 0 would read as a subtraction.
  if (!all(grepl("^\\p{L}", levels[added | subtracted], perl = TRUE))) {
    levels <- paste(factor, levels)
  }
  is_mean <- function(side) all(abs(abs(weights[side]) - 1 / sum(side)) < 1e-9)
  mean_of <- function(side) {
    if (sum(side) == 1) levels[side] else paste0("(", paste(levels[side], collapse = " + "), ") / ", sum(side))
  }
  if (is_mean(added) && is_mean(subtracted)) return(minus(mean_of(added), mean_of(subtracted)))
  products <- paste0(vapply(abs(weights), weight_as_factor, ""), levels)
  minus(paste(products[added], collapse = " + "), products[subtracted])
}

# A weight as it stands before its level: nothing for 1, and a fraction where decimals would not be exact.
weight_as_factor <- function(weight) {
  if (abs(weight - 1) < 1e-9) return("")
  denominator <- Position(function(n) abs(weight * n - round(weight * n)) < 1e-9, 1:100)
  needs_fraction <- !is.na(denominator) && abs(weight - round(weight, 3)) > 1e-9
  paste(if (needs_fraction) paste0(round(weight * denominator), "/", denominator) else signif(weight, 6), "\u00d7 ")
}

# Where a term interacts with a factor in treatment coding, its coefficient holds only at that one's baseline.
baselines_held <- function(pieces, every_term, codings, labels) {
  larger <- Filter(function(other) all(pieces$variable %in% other$variable), every_term)
  partners <- intersect(setdiff(gather(larger, `[[`, "variable"), pieces$variable), names(codings))
  gather(codings[partners], function(coding) {
    baselines <- coding$levels[rowSums(coding$matrix != 0) == 0]
    sprintf("%s is %s", variable_label(coding$factor, labels), level_labels(baselines, coding$factor, labels))
  })
}
