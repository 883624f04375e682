# What follows up an experiment's interactions: simple effects, and the cells' fitted means along each moderator.
#
# `basis` is from wald_basis(), and `contrasts` has each factor's matrix, with a row for each level.

# Moderators come standardised, so these are the mean and 1 SD either side.
moderator_values <- c("mean - 1 SD" = -1, "mean" = 0, "mean + 1 SD" = 1)

# For each interaction of two or three columns, the rest of it at each level of one column, `by`. Any further column
# stays where its coding is 0, as it does for a main effect.
simple_effects <- function(basis, contrasts) {
  effects <- list()
  for (parts in Filter(function(parts) nrow(parts) %in% 1:2, basis$parts)) {
    for (by in partners_of(parts$column, basis)) {
      codes <- contrasts[[by]] %||% as.matrix(moderator_values)
      for (level in rownames(codes)) {
        weights <- simple_weights(parts, by, codes[level, ], basis)
        if (is.null(weights)) next
        effects <- c(effects, list(c(list(parts = parts, by = by, at = level), test_of_sum(weights, basis))))
      }
    }
  }
  effects
}

# The columns with which a term interacts in the model.
partners_of <- function(term, basis) {
  terms <- lapply(basis$parts, `[[`, "column")
  larger <- Filter(function(other) length(other) == length(term) + 1 && all(term %in% other), terms)
  setdiff(unlist(larger), term)
}

# The weights of the coefficients in the effect `parts` where `by` has these codes. NULL if one is absent or infinite.
simple_weights <- function(parts, by, codes, basis) {
  with_contrast <- function(number) rbind(parts, data.frame(column = by, contrast = number))
  needed <- c(list(parts), lapply(seq_along(codes), with_contrast))
  positions <- match(vapply(needed, key_of_parts, ""), vapply(basis$parts, key_of_parts, ""))
  if (anyNA(positions)) {
    return(NULL)
  }
  weights <- replace(numeric(length(basis$parts)), positions, c(1, codes))
  if (any(basis$is_infinite[weights != 0])) NULL else weights
}

key_of_parts <- function(parts) paste(sort(paste(parts$column, parts$contrast)), collapse = ":")

# The mean of each cell of the factors on the model's scale, with the other predictors at their means.
fitted_cells <- function(basis, plan, work) {
  lapply(which(!duplicated(work$cells)), function(row) {
    list(levels = levels_in_row(work, row), mean = sum(cell_weights(row, basis, plan, work) * basis$estimates))
  })
}

levels_in_row <- function(work, row) lapply(work$cells[row, , drop = FALSE], as.character)

# The weights of the coefficients in the mean of a row's cell. Moderators are at 0, but for those in the list `at`.
cell_weights <- function(row, basis, plan, work, at = list()) {
  design <- fixed_design(basis$model)
  weight_of <- function(parts, column) {
    if (!all(parts$column %in% c(plan$factorial$factors, plan$factorial$moderators))) {
      return(mean(design[, column]))
    }
    code_of <- function(name, number) {
      if (name %in% plan$factorial$moderators) {
        return(at[[name]] %||% 0)
      }
      work$contrasts[[name]][as.integer(work$cells[[name]][row]), number]
    }
    prod(unlist(Map(code_of, parts$column, parts$contrast)))
  }
  unlist(Map(weight_of, basis$parts, seq_along(basis$parts)), use.names = FALSE)
}

# Each cell's straight line along each moderator, with the covariance of its `mean` (at 0) and its `slope`.
fitted_lines <- function(basis, plan, work) {
  lines <- list()
  if (any(basis$is_infinite)) {
    return(lines)
  }
  for (moderator in plan$factorial$moderators) {
    for (row in which(!duplicated(work$cells))) {
      at_zero <- cell_weights(row, basis, plan, work)
      at_one <- cell_weights(row, basis, plan, work, stats::setNames(list(1), moderator))
      weights <- rbind(at_zero, at_one - at_zero, deparse.level = 0)
      estimates <- drop(weights %*% basis$estimates)
      line <- list(
        moderator = moderator, levels = levels_in_row(work, row), mean = estimates[1], slope = estimates[2],
        covariance = weights %*% basis$covariance %*% t(weights)
      )
      lines <- c(lines, list(line))
    }
  }
  lines
}
