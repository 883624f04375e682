# The plan: the user's settings, checked before any row is read. `known` is always the names of the table's columns.
#
# The plan is a list. It has the parts of fitting_method(), most of et_lmer()'s options under their own names, and:
#
# columns            The columns that the model uses, as the formula spells them.
# sources            The table's own name for each of those.
# roles              The outcome, the predictors and the groups of the formulas: see roles_in().
# design             The table's columns of readers, items and words: see design_columns().
# factors            The columns that the user called factors, or gave levels, a contrast or a reference.
# compute            The computations of new columns: see compute.R. Those columns count as `known`.
# made               Those of the `columns` that are computed, and not read from the table.
# hypotheses         The planned comparisons: see hypotheses.R.
# where              The conditions, with one for each of the `limits`.
# folds_by_item      Whether the folds go by the items because the user named no column.
# idle               The options that were set but do nothing.
# label              What messages call the table.
# usual_contrast     For power, the coding of a factor that was given none.
# factorial          For an experiment, the parts that its columns play: see lmer-factorial.R.
# planned            For an experiment, the weights of each factor's planned comparisons, with a row for each.
# start              For an experiment, where the search may start: the start_of() a similar model.

adjustments <- c("tukey", "holm", "bonferroni", "sidak", "fdr", "none")

make_plan <- function(settings, known, label) {
  settings <- with_defaults(settings)
  computations <- with_table_spellings(read_computations(settings$compute), known, label)
  known <- c(known, setdiff(computed_names(computations), known))
  plan <- c(
    list(label = label, compute = computations, made = made_columns(computations)), plan_formulas(settings),
    plan_coding(settings, known), plan_folds(settings, known), plan_trimming(settings, known),
    plan_reporting(settings, known), list(weights = plan_weights(settings))
  )
  plan$hypotheses <- plan_hypotheses(settings, plan, known)
  plan$factors <- union(plan$factors, hypothesis_factors(plan$hypotheses))
  plan$idle <- idle_options(settings, plan)
  plan <- c(plan, plan_method(settings, plan))

  roles <- roles_in(formulas_of(plan), plan$weights)
  conditions <- lapply(as_conditions(settings$where), read_condition)
  plan$where <- c(conditions, read_limits(settings$limits, names_in(roles$variables)))
  plan$design <- design_columns(names_in(roles$groups), known)
  if (!is.null(plan$trim_sd) && !length(plan$trim_by)) {
    plan$trim_by <- default_trim_by(plan, known)
  }
  if (!is.null(settings$factorial)) {
    plan$factorial <- lapply(settings$factorial, as.character)
    plan$planned <- lapply(settings$planned, function(rows) do.call(rbind, lapply(rows, unlist)))
    plan$start <- settings$start
  }
  find_columns(plan, known)
}

with_defaults <- function(settings) {
  given <- Filter(Negate(is.null), settings)
  defaults <- default_settings()
  c(given, defaults[setdiff(names(defaults), names(given))])
}

# `rivals` are further formulas that et_compare() tests against the same smaller one, and `models` names them all.
plan_formulas <- function(settings) {
  # An experiment's formula is made of its columns' names, whatever they are.
  dot_is_column <- !is.null(settings$factorial)
  formulas <- lapply(c(list(settings$formula), settings$rivals), read_formula, dot_is_column = dot_is_column)
  simplify <- yes_or_no(settings$simplify, "simplify")
  against <- NULL
  if (!is.null(settings$against)) {
    against <- read_formula(settings$against, "The smaller formula")
    for (formula in formulas) check_comparable(formula, against, simplify)
  }
  if (simplify && any(vapply(c(formulas, against), has_smooths, TRUE))) {
    refuse(spell("simplify"), " is for lme4's models. With smooths, a variance near 0 does no harm: leave it out.")
  }
  if (simplify && length(formulas) > 1) {
    refuse(
      spell("simplify"), " could give each formula other random terms. Simplify the baseline first, and use its terms."
    )
  }
  list(
    formula = formulas[[1]], rivals = unname(formulas[-1]), models = as.character(unlist(settings$models)),
    against = against, simplify = simplify
  )
}

check_comparable <- function(formula, against, simplify) {
  if (!identical(formula[[2]], against[[2]])) {
    refuse(
      "The models have different outcomes, ", as_code(formula[[2]]), " and ", as_code(against[[2]]),
      ", so their likelihoods cannot be compared. Give both the same."
    )
  }
  if (simplify && !setequal(random_terms(formula), random_terms(against))) {
    refuse(spell("simplify"), " gives both models the same random terms, so their formulas must start with the same.")
  }
}

formulas_of <- function(plan) c(plan$formula, plan$rivals, plan$against)

plan_method <- function(settings, plan) {
  any_mixed <- any(vapply(formulas_of(plan), has_random_terms, TRUE))
  retry <- if (yes_or_no(settings$retry, "retry")) "unsound" else "never"
  method <- fitting_method(settings[["family"]], settings$link, settings$reml, settings$optimizer, any_mixed, retry)
  method$any_smooth <- any(vapply(formulas_of(plan), has_smooths, TRUE))
  # Likelihoods by REML cannot be compared.
  method$reml <- method$reml && is.null(plan$against)
  is_log_poisson <- method$family == "poisson" && method$link == "log"
  if (!is.null(plan$folds) && !(method$linear || method$family == "binomial" || is_log_poisson)) {
    refuse(spell("folds"), " works for linear, binomial and log-Poisson models, not for this family and link.")
  }
  method
}

plan_coding <- function(settings, known) {
  levels <- named_values("levels", settings)
  contrast <- lapply(named_values("contrast", settings), one_of, names(contrast_schemes), "A contrast")
  reference <- named_values("reference", settings)
  list(
    levels = levels, contrast = contrast, reference = reference,
    usual_contrast = settings$usual_contrast,
    factors = union(column_names(settings[["factor"]], known), c(names(levels), names(contrast), names(reference))),
    missing = read_codes(settings$missing),
    repeated = yes_or_no(settings$repeated, "repeated"),
    scale = column_names(settings$scale, known),
    center = column_names(settings$center, known),
    between_readers = column_names(settings$between_readers, known),
    between_items = column_names(settings$between_items, known)
  )
}

plan_folds <- function(settings, known) {
  folds <- NULL
  if (!is.null(settings$folds)) {
    folds <- whole_number(settings$folds, 2, "folds")
  } else if (length(settings$rivals) || isTRUE(settings$needs_folds)) {
    folds <- 10L
  }
  if (!is.null(folds) && is.null(settings$against)) {
    refuse("Folds measure the gain over a smaller model. Give its formula with ", spell("against", "y ~ x"), ".")
  }
  if (length(settings$fold_by) > 1) {
    refuse(spell("fold_by"), " takes one column.")
  }
  fold_by <- NULL
  if (!is.null(folds)) {
    # The user's column, or else that of the items, or else that of the texts.
    fold_by <- as.character(c(settings$fold_by, named_as(known, item_names), "text_id")[1])
  }
  list(
    folds = folds, fold_by = fold_by, folds_by_item = is.null(settings$fold_by),
    seed = whole_number(settings$seed, 0, "seed")
  )
}

plan_trimming <- function(settings, known) {
  trim_sd <- settings$trim_sd
  if (!is.null(trim_sd) && !(is.numeric(trim_sd) && isTRUE(trim_sd >= 1 & trim_sd < Inf))) {
    refuse(spell("trim_sd"), " must be a number of at least 1, such as 2.5, not ", as_code(trim_sd), ".")
  }
  if (is.null(trim_sd) && length(settings$trim_by)) {
    refuse(spell("trim_by"), " needs ", spell("trim_sd", 2.5), ".")
  }
  list(trim_sd = trim_sd, trim_by = column_names(settings$trim_by, known))
}

plan_reporting <- function(settings, known) {
  means <- settings$means
  # Those who know emmeans write ~ cond.
  means <- if (inherits(means, "formula")) list(means[[length(means)]]) else as.character(unlist(means))
  list(
    means = lapply(means, read_means),
    adjust = one_of(settings$adjust, adjustments, "The adjustment"),
    curve = column_names(settings$curve, known),
    labels = lapply(named_values("labels", settings), toString),
    reason = as_pairs(settings$reason)
  )
}

# The options that were set but do nothing. The names are those options, and the values the option that each lacks.
idle_options <- function(settings, plan) {
  needs <- c(fold_by = "folds", seed = "folds", adjust = "means")
  is_set <- vapply(settings[names(needs)], toString, "") != vapply(default_settings()[names(needs)], toString, "")
  needs[is_set & lengths(plan[needs]) == 0]
}

# The column to trim within: the table's readers, or else the formula's only group, unless that is the items.
default_trim_by <- function(plan, known) {
  if (length(plan$design$reader)) {
    return(plan$design$reader)
  }
  groups <- names_in(roles_in(c(plan$formula))$groups)
  if (length(groups) != 1 || length(named_as(groups, item_names))) {
    refuse(plan$label, " has no reader_id to trim by. Name the readers with ", spell("trim_by"), ".")
  }
  groups
}

# The names in some code that stand for columns. pi, T and F do only if the table has such a column.
columns_in <- function(codes, known) setdiff(names_in(codes), setdiff(listed_constants, known))

# The plan with its `columns` and `sources`. A column may be typed in several ways, such as Gaze and gaze, and the first
# spelling then replaces the others.
find_columns <- function(plan, known) {
  if (length(plan$fold_by) && is.na(find_column(plan$fold_by, known, plan$label))) {
    refuse(
      plan$label, " has no column ", plan$fold_by, " to make folds by. Name one with ", spell("fold_by", "item"), "."
    )
  }
  in_model <- columns_in(roles_in(formulas_of(plan), plan$weights)$variables, known)
  recoded <- c(plan$factors, plan$scale, plan$center)
  typed <- unique(c(
    in_model, columns_in(plan$where, known), plan$fold_by, plan$trim_by, plan$between_readers, plan$between_items,
    recoded, computed_inputs(plan$compute), computed_names(plan$compute)
  ))
  sources <- vapply(typed, require_column, "", known, plan$label)
  unused <- recoded[!sources[recoded] %in% sources[in_model]]
  # An experiment codes all of its factors, also those that one model has to leave out.
  if (length(unused) && is.null(plan$factorial)) {
    refuse(
      unused[1], " is to be recoded or scaled, but the formula does not use it. Add it there, or leave the option out."
    )
  }
  plan$sources <- sources[!duplicated(sources)]
  plan$columns <- as.character(names(plan$sources))

  typed <- union(typed, c(names_in(plan$means), plan$curve))
  first_spellings <- plan$columns[match(vapply(typed, find_column, "", known, plan$label), plan$sources)]
  rename_in_plan(plan, stats::setNames(first_spellings, typed)[!is.na(first_spellings)])
}

# `new` is a vector of new names, named by the old ones.
rename_in_plan <- function(plan, new) {
  lists_of_columns <- c(
    "columns", "factors", "scale", "center", "fold_by", "trim_by", "curve", "between_readers", "between_items", "made",
    "weights"
  )
  # Assigning list(value) keeps an element whose value is NULL.
  for (part in lists_of_columns) plan[part] <- list(unique(rename(plan[[part]], new)))
  for (part in c("levels", "contrast", "reference", "sources")) names(plan[[part]]) <- rename(names(plan[[part]]), new)
  if (!is.null(plan$factorial)) {
    plan$factorial <- lapply(plan$factorial, rename, new)
    names(plan$planned) <- rename(names(plan$planned), new)
  }
  plan$hypotheses <- lapply(plan$hypotheses, function(hypothesis) {
    replace(hypothesis, "factor", rename(hypothesis$factor, new))
  })
  plan$compute <- lapply(plan$compute, rename_in_computation, new)
  rewrite_plan(plan, function(code) rename_in_code(code, new))
}

# The plan with a function applied to each formula and condition in it.
rewrite_plan <- function(plan, rewrite) {
  for (part in c("formula", "against")) plan[part] <- list(rewrite(plan[[part]]))
  for (part in c("rivals", "where", "means")) plan[[part]] <- lapply(plan[[part]], rewrite)
  plan$roles <- roles_in(formulas_of(plan), plan$weights)
  plan
}

# The table, with the model's columns named as the formula spells them.
planned_table <- function(plan, data) {
  table <- as.data.frame(data)
  for (source in plan$sources[plan$made]) table[[source]] <- rep(NA, nrow(table))
  positions <- match(plan$sources, names(table))
  names(table)[positions] <- plan$columns
  for (position in positions) table[[position]] <- blank_is_missing(table[[position]])
  table
}

# The model's own columns, and those that show the table's design.
columns_to_read <- function(plan) setdiff(c(plan$sources, unlist(plan$design)), plan$sources[plan$made])

# The table's columns whose cells are labels, so that a reader of files keeps `01` and `1` apart.
label_columns <- function(plan) {
  used_as_values <- c(names_in(model_variables(plan)), plan$weights)
  used_as_ids <- c(names_in(plan$roles$groups), plan$fold_by, plan$trim_by)
  used_as_text <- gather(plan$compute, function(computation) text_inputs(computation$code))
  used_as_text <- c(used_as_text, Filter(is_id_name, computed_inputs(plan$compute)))
  labels <- setdiff(union(plan$factors, setdiff(c(used_as_ids, used_as_text), used_as_values)), plan$made)
  c(rename(labels, plan$sources), setdiff(columns_to_read(plan), plan$sources))
}

# Checks of single options ----

# Names with commas between them, unless the comma is part of a column's name.
column_names <- function(given, known) {
  names <- lapply(as.character(unlist(given)), function(text) {
    if (text %in% known) text else trimws(strsplit(text, ",")[[1]])
  })
  setdiff(as.character(unlist(names)), "")
}

# An option that gives values for columns, as a named list of character vectors.
named_values <- function(option, settings) {
  given <- lapply(settings[[option]], function(value) as.character(unlist(value)))
  if (!length(given)) {
    return(stats::setNames(list(), character()))
  }
  if (is.null(names(given)) || !all(nzchar(names(given))) || anyDuplicated(names(given))) {
    example <- if (context$caller == "r") "list(cond = ...)" else "{'cond': ...}"
    refuse(spell(option), " must name each column once, as in ", example, ".")
  }
  given
}

# The one of `choices` that `value` is, in any case.
one_of <- function(value, choices, what) {
  is_one_string <- is.character(value) && length(value) == 1
  if (!is_one_string || !tolower(value) %in% tolower(choices)) {
    refuse(what, " cannot be ", as_code(value), ". Choose from: ", listing(choices), ".")
  }
  choices[tolower(choices) == tolower(value)]
}

yes_or_no <- function(value, what) {
  if (!isTRUE(value) && !isFALSE(value)) {
    refuse(spell(what), " must be true or false, not ", as_code(value), ".")
  }
  value
}

whole_number <- function(value, minimum, what) {
  if (!is.numeric(value) || !isTRUE(value >= minimum & value <= .Machine$integer.max & value %% 1 == 0)) {
    refuse(spell(what), " must be a whole number from ", minimum, " to 2147483647, not ", as_code(value), ".")
  }
  as.integer(value)
}
