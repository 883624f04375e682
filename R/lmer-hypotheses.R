# Hypotheses in a formula of the user's. R calls a coefficient after its factor, so the model has cond.NAME, which the
# results call NAME.

# The hypotheses, each with its factor among the formula's predictors.
plan_hypotheses <- function(settings, plan, known) {
  predictors <- names_in(roles_in(formulas_of(plan))$predictors)
  hypotheses <- lapply(read_hypotheses(settings$hypothesis), with_factor, predictors)
  check_hypothesis_names(hypotheses, union(known, predictors))
  for (hypothesis in hypotheses) {
    check_balance(hypothesis)
    for (option in c("contrast", "reference")) {
      if (fold_name(hypothesis$factor) %in% fold_name(names(plan[[option]]))) {
        refuse(
          "The hypotheses about ", hypothesis$factor, " are its coding, so it cannot have a ", spell(option),
          " too. Leave out one or the other."
        )
      }
    }
  }
  hypotheses
}

hypothesis_factors <- function(hypotheses) unique(vapply(hypotheses, `[[`, "", "factor"))

# Refuses a hypothesis about a level that the table has, but the rows to be fitted lack.
check_levels_fitted <- function(hypotheses, absent) {
  for (hypothesis in hypotheses) {
    for (level in intersect(names(hypothesis$weights), absent)) {
      refuse(
        "The hypothesis ", hypothesis$name, " needs rows in which ", hypothesis$factor, " is ", level, ", and none ",
        "is left to fit. Change the hypothesis, or the choice of rows."
      )
    }
  }
}

planned_contrasts <- function(hypotheses, levels) {
  contrasts <- hypothesis_contrasts(hypothesis_matrix(hypotheses, levels))
  colnames(contrasts) <- paste0(".", colnames(contrasts))
  for (level in intersect(colnames(contrasts), levels)) {
    refuse("The term for a hypothesis would have the name of the level ", level, ". Rename one of them.")
  }
  contrasts
}

# The codings, each with the `hypotheses` that it was made from.
with_hypotheses <- function(codings, model, plan) {
  for (name in hypothesis_factors(plan$hypotheses)) {
    hypotheses <- hypotheses_about(plan$hypotheses, name)
    place <- which(vapply(codings, `[[`, "", "factor") == name)
    if (!length(place)) next
    levels <- codings[[place]]$levels
    if (length(codings[[place]]$terms) == length(levels)) {
      refuse(
        "This formula gives each level of ", name, " a coefficient of its own, so its hypotheses would not be tested. ",
        "Keep the intercept, and write ", name, " by itself or with *."
      )
    }
    codings[[place]]$hypotheses <- lapply(hypotheses, with_all_weights, hypotheses, levels)
    note_baselines(name, codings, model, plan)
  }
  codings
}

# Under the default coding of another factor, a hypothesis is tested at only one of that factor's levels.
note_baselines <- function(name, codings, model, plan) {
  layout <- attr(fixed_terms_of(model), "factors")
  if (!name %in% rownames(layout)) return()
  partners <- rownames(layout)[rowSums(layout[, layout[name, ] > 0, drop = FALSE]) > 0]
  for (coding in codings) {
    baseline <- coding$levels[rowSums(coding$matrix != 0) == 0]
    was_chosen <- coding$factor %in% c(names(plan$contrast), names(plan$reference))
    if (!coding$factor %in% partners || !length(baseline) || was_chosen) next
    note(
      "The hypotheses about ", name, " are tested where ", coding$factor, " is ", baseline[1], ", since that has ",
      "treatment coding. For the mean over its levels, give it the ", spell("contrast"), " half."
    )
  }
}

# The hypotheses' names, named by what R calls their coefficients.
hypothesis_terms <- function(hypotheses) {
  in_r <- function(hypothesis) paste0(deparse1(as.name(hypothesis$factor), backtick = TRUE), ".", hypothesis$name)
  stats::setNames(hypothesis_names(hypotheses), vapply(hypotheses, in_r, ""))
}

# The names of coefficients, with NAME and NAME:x for cond.NAME and cond.NAME:x. `new` is from hypothesis_terms().
with_hypothesis_names <- function(terms, new) {
  pieces <- function(name) paste0("(?<![^:])\\Q", name, "\\E(?![^:])")
  for (name in new) {
    if (any(grepl(pieces(name), terms, perl = TRUE))) {
      refuse("The hypothesis ", name, " has the name of another of the model's terms. Rename it.")
    }
  }
  for (old in names(new)) terms <- gsub(pieces(old), new[[old]], terms, perl = TRUE)
  terms
}

# A result, or any part of it, with those names for its terms.
in_hypothesis_names <- function(x, new) {
  if (!length(new) || !is.list(x)) return(x)
  for (k in seq_along(x)) {
    if (is.character(x[[k]]) && isTRUE(names(x)[k] %in% c("term", "terms", "with_term"))) {
      x[[k]][] <- with_hypothesis_names(x[[k]], new)
    } else if (is.list(x[[k]])) {
      x[[k]] <- in_hypothesis_names(x[[k]], new)
    }
  }
  x
}
