# The plan: the user's settings, checked before any row is read.

family_links <- list(
  gaussian = c("identity", "log", "inverse"),
  binomial = c("logit", "probit", "cloglog"),
  poisson = c("log", "identity", "sqrt"),
  Gamma = c("inverse", "identity", "log"),
  inverse.gaussian = c("1/mu^2", "identity", "log", "inverse")
)
optimizers <- c("nloptwrap", "bobyqa", "Nelder_Mead", "nlminbwrap")
adjustments <- c("tukey", "holm", "bonferroni", "sidak", "fdr", "none")

make_plan <- function(settings, known, label) {
  settings <- c(Filter(Negate(is.null), settings), default_settings())
  settings <- settings[!duplicated(names(settings))]
  plan <- c(list(label = label), plan_formulas(settings), plan_coding(settings, known), plan_extras(settings, known))
  mixed <- any(vapply(formulas_of(plan), has_random_terms, TRUE))
  plan <- c(plan, fitting_method(settings[["family"]], settings$link, settings$reml, settings$optimizer, mixed))
  plan$reml <- plan$reml && is.null(plan$against)
  plan$retry <- yes_or_no(settings$retry, "retry")
  has_density <- plan$linear || plan$family == "binomial" || plan$family == "poisson" && plan$link == "log"
  if (!is.null(plan$folds) && !has_density) {
    refuse(spell("folds"), " works for linear, binomial and log-Poisson models, not for this family and link.")
  }
  roles <- roles_in(formulas_of(plan))
  limits <- read_limits(settings$limits, names_in(roles$variables))
  plan$where <- c(lapply(as_conditions(settings$where), read_condition), limits)
  plan$design <- design_columns(names_in(roles$groups), known)
  plan$usual_contrast <- settings$usual_contrast
  if (!is.null(plan$trim_sd) && !length(plan$trim_by)) plan$trim_by <- reader_column(plan, known)
  find_columns(plan, known)
}

# `rivals` are further formulas that et_compare() tests against the same smaller one, and `models` names them all.
plan_formulas <- function(settings) {
  formulas <- lapply(c(list(settings$formula), settings$rivals), read_formula)
  against <- if (!is.null(settings$against)) read_formula(settings$against, "The smaller formula")
  simplify <- yes_or_no(settings$simplify, "simplify")
  for (formula in if (!is.null(against)) formulas) {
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

formulas_of <- function(plan) c(plan$formula, plan$rivals, plan$against)

plan_coding <- function(settings, known) {
  plan <- lapply(c(levels = "levels", contrast = "contrast", reference = "reference"), named_values, settings)
  plan$contrast <- lapply(plan$contrast, one_of, names(contrast_schemes), "A contrast")
  plan$factors <- union(column_names(settings$factor, known), unlist(lapply(plan, names), use.names = FALSE))
  plan$missing <- read_codes(settings$missing)
  plan$repeated <- yes_or_no(settings$repeated, "repeated")
  c(plan, lapply(settings[c("scale", "center", "between_readers", "between_items")], column_names, known))
}

plan_extras <- function(settings, known) {
  folds <- if (!is.null(settings$folds)) whole_number(settings$folds, 2, "folds") else if (length(settings$rivals)) 10L
  if (!is.null(folds) && is.null(settings$against)) {
    refuse("Folds measure the gain over a smaller model. Give its formula with ", spell("against", "y ~ x"), ".")
  }
  if (length(settings$fold_by) > 1) refuse(spell("fold_by"), " takes one column.")
  trim_sd <- settings$trim_sd
  if (!is.null(trim_sd) && !(is.numeric(trim_sd) && isTRUE(trim_sd >= 1 & trim_sd < Inf))) {
    refuse(spell("trim_sd"), " must be a number of at least 1, such as 2.5, not ", as_code(trim_sd), ".")
  }
  if (is.null(trim_sd) && length(settings$trim_by)) refuse(spell("trim_by"), " needs ", spell("trim_sd", 2.5), ".")
  # emmeans' users write ~ cond.
  means <- settings$means
  means <- if (inherits(means, "formula")) list(means[[length(means)]]) else as.character(unlist(means))
  plan <- list(
    folds = folds, folds_by_item = is.null(settings$fold_by), reason = as_pairs(settings$reason),
    fold_by = if (!is.null(folds)) as.character(c(settings$fold_by, named_as(known, item_names), "text_id")[1]),
    seed = whole_number(settings$seed, 0, "seed"), trim_sd = trim_sd, trim_by = column_names(settings$trim_by, known),
    means = lapply(means, read_means), adjust = one_of(settings$adjust, adjustments, "The adjustment"),
    curve = column_names(settings$curve, known), labels = lapply(named_values("labels", settings), toString)
  )
  # Each option that was set, by the one without which it does nothing.
  needs <- c(fold_by = "folds", seed = "folds", adjust = "means")
  is_set <- vapply(settings[names(needs)], toString, "") != vapply(default_settings()[names(needs)], toString, "")
  plan$idle <- needs[is_set & lengths(plan[needs]) == 0]
  plan
}

reader_column <- function(plan, known) {
  groups <- names_in(roles_in(c(plan$formula))$groups)
  found <- plan$design$reader
  if (length(groups) == 1 && !length(named_as(groups, item_names))) found <- c(found, groups)
  if (!length(found)) refuse(plan$label, " has no reader_id to trim by. Name the readers with ", spell("trim_by"), ".")
  found[1]
}

# A column keeps the spelling that the formula gives it. `sources` holds the table's own name for each.
find_columns <- function(plan, known) {
  variables <- roles_in(formulas_of(plan))$variables
  in_model <- setdiff(names_in(variables), setdiff(listed_constants, known))
  used <- c(in_model, setdiff(names_in(plan$where), setdiff(listed_constants, known)), plan$fold_by, plan$trim_by)
  used <- c(used, plan$between_readers, plan$between_items)
  recoded <- c(plan$factors, plan$scale, plan$center)
  typed <- unique(c(used, recoded))
  if (length(plan$fold_by) && is.na(find_column(plan$fold_by, known, plan$label))) {
    refuse(
      plan$label, " has no column ", plan$fold_by, " to make folds by. Name one with ", spell("fold_by", "item"), "."
    )
  }
  sources <- vapply(typed, require_column, "", known, plan$label)
  for (name in recoded[!sources[match(recoded, typed)] %in% sources[match(in_model, typed)]]) {
    refuse(name, " is to be recoded or scaled, but the formula does not use it. Add it there, or leave the option out.")
  }
  plan$sources <- sources[!duplicated(sources)]
  plan$columns <- as.character(names(plan$sources))
  typed <- union(typed, c(names_in(plan$means), plan$curve))
  spellings <- plan$columns[match(vapply(typed, find_column, "", known, plan$label), plan$sources)]
  rename_in_plan(plan, stats::setNames(spellings, typed)[!is.na(spellings)])
}

rename_in_plan <- function(plan, new) {
  between <- c("between_readers", "between_items")
  for (part in c("columns", "factors", "scale", "center", "fold_by", "trim_by", "curve", between)) {
    plan[part] <- list(unique(rename(plan[[part]], new)))
  }
  for (part in c("levels", "contrast", "reference", "sources")) names(plan[[part]]) <- rename(names(plan[[part]]), new)
  rewrite_plan(plan, function(code) rename_in_code(code, new))
}

rewrite_plan <- function(plan, rewrite) {
  for (part in c("formula", "against")) plan[part] <- list(rewrite(plan[[part]]))
  for (part in c("rivals", "where", "means")) plan[[part]] <- lapply(plan[[part]], rewrite)
  plan$roles <- roles_in(formulas_of(plan))
  plan
}

planned_table <- function(plan, data) {
  table <- as.data.frame(data)
  at <- match(plan$sources, names(table))
  names(table)[at] <- plan$columns
  for (column in at) table[[column]] <- blank_is_missing(table[[column]])
  table
}

# The table's columns whose cells are labels, so that a reader of files keeps `01` and `1` apart.
label_columns <- function(plan) {
  roles <- plan$roles
  as_values <- names_in(c(list(roles$outcome), roles$predictors))
  labels <- union(plan$factors, setdiff(c(names_in(roles$groups), plan$fold_by, plan$trim_by), as_values))
  c(rename(labels, plan$sources), setdiff(columns_to_read(plan), plan$sources))
}

# The model's own columns, and those that show the table's design.
columns_to_read <- function(plan) unique(unname(c(plan$sources, unlist(plan$design))))

# Names with commas between them, unless the comma is part of a column's name.
column_names <- function(given, known) {
  names <- lapply(as.character(unlist(given)), function(text) {
    if (text %in% known) text else trimws(strsplit(text, ",")[[1]])
  })
  setdiff(as.character(unlist(names)), "")
}

named_values <- function(option, settings) {
  given <- lapply(settings[[option]], function(value) as.character(unlist(value)))
  if (length(given) && (is.null(names(given)) || !all(nzchar(names(given))) || anyDuplicated(names(given)))) {
    example <- if (context$caller == "r") "list(cond = ...)" else "{'cond': ...}"
    refuse(spell(option), " must name each column once, as in ", example, ".")
  }
  if (length(given)) given else stats::setNames(list(), character())
}

one_of <- function(value, choices, what) {
  found <- if (is.character(value) && length(value) == 1) choices[tolower(choices) == tolower(value)]
  if (!length(found)) refuse(what, " cannot be ", as_code(value), ". Choose from: ", listing(choices), ".")
  found
}

yes_or_no <- function(value, what) {
  if (!isTRUE(value) && !isFALSE(value)) refuse(spell(what), " must be true or false, not ", as_code(value), ".")
  value
}

whole_number <- function(value, minimum, what) {
  if (!is.numeric(value) || !isTRUE(value >= minimum & value <= .Machine$integer.max & value %% 1 == 0)) {
    refuse(spell(what), " must be a whole number from ", minimum, " to 2147483647, not ", as_code(value), ".")
  }
  as.integer(value)
}
