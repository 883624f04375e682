# Random terms for mgcv. The user writes them in lme4's way, and each effect becomes a smooth with bs = "re".

# mgcv keeps dense matrices with a row and a column for each random effect, so its time grows with their cube.
slow_random_effects <- 1000
most_random_effects <- 8000

# The effects of a bar: "(Intercept)", and each slope.
effects_in <- function(bar) {
  layout <- stats::terms(eval(call("~", bar[[2]])))
  c(if (attr(layout, "intercept") == 1) "(Intercept)", labels(layout))
}

# A list for each random effect of a formula, with its `effect` and `grouping`, and the `smooth` that stands for it.
random_effects_in <- function(formula) {
  found <- list()
  for (bar in bars_in(formula)) {
    for (grouping in groupings_in(bar[[3]])) {
      for (effect in effects_in(bar)) {
        slopes <- if (effect == "(Intercept)") list() else variables_in(str2lang(effect))
        smooth <- as.call(c(quote(s), slopes, as.name(group_column(grouping)), bs = "re"))
        found[[as_code(smooth)]] <- list(effect = effect, grouping = grouping, smooth = smooth)
      }
    }
  }
  unname(found)
}

# The column that holds a grouping as one factor. No column of the user's begins with a point: see is_plain_name().
group_column <- function(grouping) {
  if (is.name(grouping)) as.character(grouping) else paste0(".", paste(all.vars(grouping), collapse = "."))
}

groupings_of <- function(formula) {
  unique(c(lapply(random_effects_in(formula), `[[`, "grouping"), smooth_groups(formula)))
}

all_groupings <- function(plan) unique(gather(formulas_of(plan), groupings_of))

# The code of a grouping's factor.
group_factor <- function(grouping) {
  if (is.name(grouping)) return(call("factor", grouping))
  call("factor", as.call(c(quote(paste), variables_in(grouping), sep = ":")))
}

# Gives the table those factors, and sets `work$n_random_effects` to the most that a formula has.
make_group_columns <- function(plan, work) {
  for (grouping in all_groupings(plan)) {
    name <- group_column(grouping)
    if (!is.factor(table_of(work)[[name]])) {
      set_column(work, name, call("with", quote(model_data), group_factor(grouping)))
    }
  }
  rows <- used_rows(work)
  work$n_random_effects <- max(vapply(formulas_of(plan), count_random_effects, 0, rows))
  if (work$n_random_effects > most_random_effects) {
    refuse(
      "The model has ", count(work$n_random_effects, "random effect"), ", and with smooths the limit is ",
      count(most_random_effects, "random effect"), ". Fit the words' means over readers, or use a spline such as ",
      "ns(x, 3), which lme4 fits."
    )
  }
  if (work$n_random_effects > slow_random_effects) {
    # This is a message, since a note would be shown only after the fit.
    message(
      "Note: With ", count(work$n_random_effects, "random effect"), ", each fit of mgcv's may take minutes. ",
      "The words' means over readers are far quicker, and so is a spline such as ns(x, 3)."
    )
  }
}

count_random_effects <- function(formula, rows) {
  n_levels <- function(grouping) n_distinct(rows[[group_column(grouping)]])
  of_bars <- vapply(random_effects_in(formula), function(effect) n_levels(effect$grouping), 0)
  of_curves <- vapply(Filter(is_random_smooth, smooth_terms(formula)), function(smooth) {
    n_levels(smoothed(smooth)[[2]]) * eval(smooth[["k"]] %||% 10, baseenv())[1]
  }, 0)
  sum(of_bars, of_curves)
}

mgcv_formula <- function(formula) with_random_terms(formula, lapply(random_effects_in(formula), `[[`, "smooth"))

# New rows with what mgcv's model needs of them: its stand-in names, and the factors of its groupings.
rows_for_mgcv <- function(model, rows) {
  stand_ins <- attr(model, "eyetools")$stand_ins
  names(rows) <- rename(names(rows), stand_ins)
  for (grouping in groupings_of(model$lme4_formula)) {
    if (all(all.vars(grouping) %in% names(rows))) {
      rows[[group_column(grouping)]] <- eval(group_factor(grouping), rows, environment(model$formula))
    }
  }
  rows
}
