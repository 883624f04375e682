# The user's settings, checked and made into a plan, before any row is read.

family_links <- list(
  gaussian = c("identity", "log", "inverse"),
  binomial = c("logit", "probit", "cloglog"),
  poisson = c("log", "identity", "sqrt"),
  Gamma = c("inverse", "identity", "log"),
  inverse.gaussian = c("1/mu^2", "identity", "log", "inverse")
)
optimizers <- c("nloptwrap", "bobyqa", "Nelder_Mead", "nlminbwrap")
adjustments <- c("tukey", "holm", "bonferroni", "sidak", "fdr", "none")

# With `known` NULL the table is not read yet, and the plan only says which columns it will need.
make_plan <- function(settings, known, label) {
  plan <- c(list(label = label), plan_model(settings), plan_coding(settings), plan_extras(settings))
  plan$roles <- roles_in(c(plan$formula, plan$against))
  where <- if (is.language(settings$where)) list(settings$where) else settings$where
  plan$where <- lapply(unname(where), read_condition)
  in_model <- setdiff(names_in(plan$roles$variables), setdiff(listed_constants, known))
  plan$columns <- unique(c(in_model, setdiff(names_in(plan$where), setdiff(listed_constants, known)), plan$fold_by))
  if (!is.null(known)) check_columns(plan, known, in_model)
  plan
}

plan_model <- function(settings) {
  if (is.function(settings$family)) settings$family <- settings$family()
  if (inherits(settings$family, "family")) settings[c("family", "link")] <- settings$family[c("family", "link")]
  family <- one_of(settings$family, names(family_links), "The family")
  links <- family_links[[family]]
  link <- one_of(c(settings$link, links)[1], links, paste("The link of a", family, "model"))
  formula <- read_formula(settings$formula)
  against <- if (!is.null(settings$against)) read_formula(settings$against, "The smaller formula")
  if (!is.null(against) && !identical(formula[[2]], against[[2]])) {
    refuse(
      "The models have different outcomes, ", as_code(formula[[2]]), " and ", as_code(against[[2]]),
      ", so their likelihoods cannot be compared. Give both the same."
    )
  }
  list(
    formula = formula, against = against, family = family, link = link,
    linear = family == "gaussian" && link == "identity",
    reml = yes_or_no(settings$reml, "reml") && is.null(against),
    optimizer = if (!is.null(settings$optimizer)) one_of(settings$optimizer, optimizers, "The optimizer"),
    retry = yes_or_no(settings$retry, "retry")
  )
}

plan_coding <- function(settings) {
  plan <- lapply(c(levels = "levels", contrast = "contrast", reference = "reference"), function(option) {
    given <- lapply(settings[[option]], function(value) as.character(unlist(value)))
    if (length(given) && (is.null(names(given)) || !all(nzchar(names(given))) || anyDuplicated(names(given)))) {
      refuse("`", option, "` must name each column once, as in list(cond = ...) in R, or {'cond': ...} in Python.")
    }
    given
  })
  plan$contrast <- lapply(plan$contrast, one_of, names(contrast_schemes), "A contrast")
  plan$factors <- unique(c(as.character(unlist(settings$factor)), unlist(lapply(plan, names), use.names = FALSE)))
  c(plan, list(scale = unique(as.character(unlist(settings$scale))), center = as.character(unlist(settings$center))))
}

plan_extras <- function(settings) {
  folds <- if (!is.null(settings$folds)) whole_number(settings$folds, 2, "folds")
  if (!is.null(folds) && is.null(settings$against)) {
    refuse("Folds measure the gain over a smaller model. Give its formula with ", how("against", "y ~ x"), ".")
  }
  list(
    folds = folds,
    fold_by = if (!is.null(folds)) as.character(settings$fold_by)[1],
    seed = whole_number(settings$seed, 0, "seed"),
    means = lapply(means_requests(settings$means), read_means),
    adjust = one_of(settings$adjust, adjustments, "The adjustment")
  )
}

# emmeans' users write ~ cond.
means_requests <- function(means) {
  if (inherits(means, "formula")) as_code(means[[length(means)]]) else as.character(unlist(means))
}

check_columns <- function(plan, known, in_model) {
  recoded <- c(plan$factors, plan$scale, plan$center)
  for (name in setdiff(c(plan$columns, recoded), known)) {
    if (identical(name, plan$fold_by)) {
      refuse(plan$label, " has no column ", name, " to make folds by. Name one with ", how("fold_by", "item"), ".")
    }
    refuse(plan$label, " has no column ", name, ". ", nearest(name, known))
  }
  for (name in intersect(plan$columns, known[duplicated(known)])) {
    refuse(plan$label, " has two columns called ", name, ". Rename one.")
  }
  for (name in setdiff(recoded, in_model)) {
    refuse(name, " is to be recoded or scaled, but the formula does not use it. Add it there, or leave the option out.")
  }
}

# Columns whose cells are labels, so that a reader of files keeps `01` and `1` apart.
label_columns <- function(plan) {
  roles <- plan$roles
  as_values <- names_in(c(list(roles$outcome), roles$predictors))
  unique(c(plan$factors, setdiff(c(names_in(roles$groups), plan$fold_by), as_values)))
}

one_of <- function(value, choices, what) {
  found <- if (is.character(value) && length(value) == 1) choices[tolower(choices) == tolower(value)]
  if (!length(found)) refuse(what, " cannot be ", as_code(value), ". Choose from: ", listing(choices), ".")
  found
}

yes_or_no <- function(value, what) {
  if (!isTRUE(value) && !isFALSE(value)) refuse("`", what, "` must be true or false, not ", as_code(value), ".")
  value
}

whole_number <- function(value, minimum, what) {
  if (!is.numeric(value) || !isTRUE(value >= minimum & value <= .Machine$integer.max & value %% 1 == 0)) {
    refuse("`", what, "` must be a whole number of at least ", minimum, ", not ", as_code(value), ".")
  }
  as.integer(value)
}
