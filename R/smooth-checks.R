# Models with smooths that mgcv would fail on, or would fit as something other than what the user wrote.

check_smooths <- function(plan, work) {
  for (formula in formulas_of(plan)) {
    for (smooth in smooth_terms(formula)) check_smooth(smooth, formula, work)
    for (term in random_terms(formula)) check_independent_effects(term, work)
    check_pooled_predictors(fixed_variables(formula), plan$columns)
  }
  used_as_numbers <- names(Filter(is.numeric, table_of(work)[names_in(model_variables(plan))]))
  for (name in intersect(bare_names(all_groupings(plan)), used_as_numbers)) {
    refuse(name, " is both a number and a group, which mgcv cannot have. Group by a copy from ", spell("compute"), ".")
  }
}

check_smooth <- function(smooth, formula, work) {
  shown <- paste0("`", as_code(smooth), "`")
  numbers <- if (is_random_smooth(smooth)) smooth_predictors(smooth) else smoothed(smooth)
  for (variable in numbers) {
    values <- value_of(variable, work)
    if (!is.numeric(values) || NCOL(values) > 1) {
      refuse(
        shown, " needs a column of numbers, which ", as_code(variable), " is not. For a curve at each level of a ",
        "factor, write cond + s(x, by = cond)."
      )
    }
  }
  by <- smooth[["by"]]
  plain_terms <- labels(fixed_layout(formula, work$scope))
  if (!is.null(by) && !is.numeric(value_of(by, work))) {
    if (!is.name(by) || !is.factor(value_of(by, work))) {
      refuse("In ", shown, ", by must be a number or a factor. Make ", as_code(by), " one with ", spell("factor"), ".")
    }
    if (!as_code(by) %in% plain_terms) {
      refuse(
        "Each curve of ", shown, " has a mean of 0, so a difference between the levels would bend them. Add ",
        as_code(by), " to the formula."
      )
    }
  }
  # With `m` or `by`, or in ti(), the smooth may leave the line to another term.
  holds_line <- function_name(smooth) != "ti" && !any(c("m", "by") %in% names(smooth)) && !is_random_smooth(smooth)
  twice <- intersect(vapply(numbers, as_code, ""), plain_terms)
  if (holds_line && length(twice)) {
    refuse(
      shown, " holds the straight line of ", twice[1], " already. Take ", twice[1], " out of the formula. To test the ",
      "curve against the line, use ", spell("curve", names_in(numbers)[1]), "."
    )
  }
}

# mgcv's random effects are independent of each other, so a term that asks for more is refused and not changed.
check_independent_effects <- function(term, work) {
  bar <- bar_of(term)
  group <- as_code(bar[[3]])
  for (variable in variables_in(bar[[2]])) {
    if (!is.numeric(value_of(variable, work))) {
      refuse(
        "With smooths, a factor cannot be a random slope. To let the effect of ", as_code(variable), " vary, write ",
        "(1 | ", group, ") + (1 | ", group, ":", as_code(variable), ") in place of ", as_code(term), "."
      )
    }
    if (!is.name(variable)) {
      refuse(
        "With smooths, a random slope must be a column. Make one of ", as_code(variable), ", with ",
        spell("compute"), "."
      )
    }
  }
  is_independent <- identical(term, call("diag", bar)) || identical(term, call("(", call("||", bar[[2]], bar[[3]])))
  if (!is_independent && (function_name(term) != "(" || length(effects_in(bar)) > 1)) {
    refuse(
      "mgcv fits the smooths, and it cannot correlate random effects as ", as_code(term), " asks. Write (",
      as_code(bar[[2]]), " || ", group, "), or keep lme4 with a spline such as ns(x, 3)."
    )
  }
}
