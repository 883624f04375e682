# Power by simulation: the design and the truth to simulate from. Both come from a model. That is a pilot's, or else one
# fitted to made-up outcomes, whose effects and SDs the user then states. power-simulate.R does the simulations.

#' Power by Simulation
#'
#' Simulates studies of several sizes, fits each, and counts how often an effect is significant. The effects and the
#' variances are those of a pilot's model, or those that you state.
#'
#' @param formula An lme4 formula, as for [et_lmer()].
#' @param data A pilot's data frame or file; or a design, which lacks the outcome; or `NULL` for a Latin square of the
#'   factors in `levels`.
#' @param ... The options below.
#' @param where Conditions that a pilot's row must meet, as for [et_lmer()].
#' @eval option_section("power")
#' @return A result that prints as a summary. `$table` has the `power` and its 95% interval for each `term` and number
#'   of `readers` and `items`, and `$parameters` the values simulated. [et_plot()] draws it, and [et_save()] writes it.
#' @examples
#' \dontrun{
#' et_power(Reaction ~ Days + (Days | Subject), lme4::sleepstudy,
#'          readers = c(10, 20, 40), effect = c(Days = 3))
#' }
#' @export
et_power <- function(formula, data = NULL, ..., where = NULL) {
  known <- if (is.character(data)) names_in_file(data) else names(data)
  known <- with_computed_names(known, list(...)[["compute"]])
  call_with_definitions("power", formula, data, ..., where = where_as_text(where, known, parent.frame()))
}

most_cells <- 64

# Which columns of a file the simulation needs, and which of those must be read as labels.
action_power_columns <- function(state, request, bytes) {
  study <- read_study(request)
  plan <- make_plan(request$settings, c(unlist(request$known), study$absent_outcome), request$label)
  units <- unlist(study$units, use.names = FALSE)
  list(
    columns = I(setdiff(c(columns_to_read(plan), units), c(study$absent_outcome, plan$sources[plan$made]))),
    labels = I(c(label_columns(plan), setdiff(units, plan$sources)))
  )
}

# Gives the `truth`, packed for action_power_simulate(), and what a report says of it.
action_power_truth <- function(state, request, bytes) {
  study <- read_study(request)
  method <- method_to_simulate(request$settings, study$formula)
  if (is.null(request$table)) {
    study$units <- utils::modifyList(list(readers = "reader_id", items = "item"), study$units)
    table <- latin_square(study, request)
  } else {
    table <- decode_table(request, bytes)
  }
  has_pilot <- !length(study$absent_outcome)
  table[study$absent_outcome] <- made_up_outcome(nrow(table), method)

  settings <- request$settings
  settings$retry <- has_pilot
  settings$usual_contrast <- usual_contrast
  if (is.null(request$table)) {
    # A factor of the Latin square may serve only to compute the formula's own.
    only_inputs <- setdiff(study$inputs, names_in(list(study$formula)))
    settings$levels <- settings$levels[!names(settings$levels) %in% only_inputs]
  }
  given <- table
  table <- with_computed_columns(given, settings, request$label)
  settings$factor <- c(settings[["factor"]], interacting_dummies(study$formula, table, request$label))
  model <- fit_model(settings, given, request$label)
  result <- et_summary(model)
  if (has_pilot && length(result$withheld)) {
    refuse("The pilot's model cannot be simulated from. ", result$messages[1])
  }

  truth <- truth_of(model, request, study$absent_outcome)
  fitted_rows <- with_distinct_ids(table, study$units, request)[rownames(stats::model.frame(model)), , drop = FALSE]
  truth <- c(truth, units_of(fitted_rows, study$units, truth$x), list(method = method))
  notes <- if (has_pilot) c(result$notes, sprintf("In the pilot's fit: %s", result$messages)) else character()
  list(
    packed = jsonlite::base64_enc(serialize(truth, NULL)), has_pilot = has_pilot, formula = result$formula,
    variables = I(result$variables), family = method$family, link = method$link, n_obs = result$n_obs,
    coding = coding_for_json(result$coding), parameters = truth$parameters, terms = I(truth$terms),
    computed = result$computed %||% list(), units = study$units, sizes = lapply(truth$strata, length), notes = I(notes)
  )
}

# The `formula`, the columns of readers and of items (`units`), the outcome's column if the table lacks it, and the
# columns that are `computed`, with their `inputs`.
read_study <- function(request) {
  formula <- read_formula(request$settings$formula)
  refuse_smooths(formula, "Power")
  groups <- names_in(roles_in(c(formula))$groups)
  known <- as.character(request$known)
  outcome <- names_in(list(formula[[2]]))
  computations <- read_computations(request$settings$compute)
  computed <- computed_names(computations)
  absent_outcome <- outcome[!fold_name(outcome) %in% fold_name(c(known, computed))]
  if (!length(known)) {
    known <- union(groups, unlist(request$units))
  }
  known <- union(known, computed)
  units <- find_units(request$units, groups, known)
  list(
    formula = formula, units = lapply(units, require_column, known, request$label), absent_outcome = absent_outcome,
    computed = computed, inputs = names_in(lapply(computations, `[[`, "code"))
  )
}

# The columns of readers and of items. Each is the one that the user `named`, or a group of the formula with a usual
# name, or else the formula's one other group. A table's own column of readers comes before that other group, which
# might be the words. Its column of items comes after, since the formula may call the items something else.
find_units <- function(named, groups, known) {
  units <- list(
    readers = utils::head(c(named$readers, named_as(groups, reader_names)), 1),
    items = utils::head(c(named$items, named_as(groups, item_names)), 1)
  )
  other_groups <- groups[!fold_name(groups) %in% fold_name(unlist(units))]
  if (!length(unlist(units)) && length(other_groups) > 1) {
    refuse(
      "Say which of ", listing(other_groups), " is the reader, with ", spell("reader_column", other_groups[1]), "."
    )
  }
  other_group <- if (length(other_groups) == 1) other_groups else character()
  units$readers <- utils::head(c(units$readers, named_as(known, reader_names), other_group), 1)
  units$items <- utils::head(c(units$items, setdiff(other_group, units$readers), named_as(known, item_names)), 1)
  Filter(length, units)
}

method_to_simulate <- function(settings, formula) {
  method <- fitting_method(settings[["family"]], settings$link, TRUE, NULL, any_mixed = TRUE, retry = "never")
  family <- families[[method$family]]
  can_simulate <- !is.null(family$simulate) && (method$linear || !family$has_dispersion)
  if (!can_simulate || function_name(formula[[2]]) == "cbind") {
    refuse("Power is simulated for linear, Poisson and yes-or-no models. For a reading time, take its log.")
  }
  method
}

# Any values will do, since only the model's design is taken from their fit.
made_up_outcome <- function(n_rows, method) {
  with_seed(1, if (method$linear) stats::runif(n_rows) else stats::rbinom(n_rows, 1, 0.5))
}

# Columns in an interaction that have two values, and are not centred. As numbers, they would make the other's effect
# that at their 0.
interacting_dummies <- function(formula, table, label) {
  terms <- lapply(attr(stats::terms(eval(fixed_side(formula))), "term.labels"), str2lang)
  interactions <- Filter(function(term) function_name(term) == ":", terms)
  is_dummy <- function(name) {
    values <- unique(stats::na.omit(table[[name]]))
    length(values) == 2 && !is_text(values) && sum(values) != 0
  }
  typed <- bare_names(gather(interactions, variables_in))
  columns <- vapply(typed, find_column, "", names(table), label, USE.NAMES = FALSE)
  Filter(is_dummy, columns[!is.na(columns)])
}

# The table with one id for each reader and item, where the user said that ids are reused.
with_distinct_ids <- function(table, units, request) {
  for (unit in names(units)) {
    between <- column_names(request$settings[[paste0("between_", unit)]], names(table))
    if (!length(between)) next
    columns <- c(units[[unit]], vapply(between, require_column, "", names(table), request$label))
    table[[units[[unit]]]] <- do.call(paste, unname(table[columns]))
  }
  table
}

# A design without a table ----

# Every reader reads every item once, in the condition that a Latin square gives.
latin_square <- function(study, request) {
  levels <- lapply(request$settings$levels, unlist)
  between <- lapply(request$between, column_names, names(levels))
  check_square(study, levels, between)
  # The column .cell gives one cell where there are no factors.
  cells_of <- function(factors) expand.grid(c(levels[factors], .cell = 1), stringsAsFactors = FALSE)
  within_cells <- cells_of(setdiff(names(levels), unlist(between)))
  reader_groups <- cells_of(between$readers)
  item_groups <- cells_of(between$items)
  n_lists <- nrow(within_cells)

  # Ids from 0: at least 12, and at least two for each list of each group.
  ids_for <- function(groups) {
    n_kinds <- n_lists * nrow(groups)
    seq_len(n_kinds * max(2, ceiling(12 / n_kinds))) - 1
  }
  trials <- expand.grid(reader = ids_for(reader_groups), item = ids_for(item_groups))
  in_turn <- function(cells, numbers) cells[numbers %% nrow(cells) + 1, names(cells) != ".cell", drop = FALSE]
  data.frame(
    stats::setNames(trials, unlist(study$units)),
    in_turn(within_cells, trials$reader + trials$item),
    in_turn(reader_groups, trials$reader %/% n_lists),
    in_turn(item_groups, trials$item %/% n_lists),
    row.names = NULL, check.names = FALSE
  )
}

check_square <- function(study, levels, between) {
  predictors <- names_in(roles_in(c(study$formula))$variables[-1])
  without_levels <- setdiff(predictors, c(unlist(study$units), names(levels), study$computed))
  if (length(without_levels)) {
    refuse(
      "Without a table, each predictor is a factor, and ", spell("levels"), " must give those of ", without_levels[1],
      ". For any other design, give it as a table, which needs no outcome."
    )
  }
  unknown <- setdiff(unlist(between), names(levels))
  if (length(unknown)) {
    refuse(unknown[1], " is no factor here. ", nearest(unknown[1], names(levels)))
  }
  if (prod(lengths(levels)) > most_cells) {
    refuse("The factors make over ", most_cells, " conditions, which is the limit.")
  }
}

# The truth ----

# What is simulated: the model's design, with its estimates or the values stated in their place. Each block gets a
# `root`, which turns independent standard normal numbers into its random effects.
truth_of <- function(model, request, absent_outcome) {
  has_pilot <- !length(absent_outcome)
  blocks <- random_blocks(model)
  if (!all(vapply(blocks, `[[`, "", "structure") %in% c("us", "diag"))) {
    refuse("Power cannot be simulated for cs() or ar1().")
  }
  if (!length(fixed_estimates(model))) {
    refuse("The formula has no fixed effect, so there is nothing to find the power for.")
  }
  named <- function(terms) with_hypothesis_names(terms, attr(model, "eyetools")$planned_terms)
  x <- fixed_design(model)
  colnames(x) <- named(colnames(x))
  for (k in seq_along(blocks)) colnames(blocks[[k]]$x) <- named(colnames(blocks[[k]]$x))
  aliases <- term_aliases(model)
  names(aliases) <- named(names(aliases))
  residual_sd <- NULL
  if (families[[et_summary(model)$family]]$has_dispersion) {
    residual_sd <- c(residual = stats::sigma(model))
  }
  random_sds <- sqrt(as.numeric(gather(blocks, function(block) diag(block$covariance))))
  fitted_sds <- c(stats::setNames(random_sds, gather(blocks, sd_names)), residual_sd)
  sd_aliases <- c(gather(blocks, sd_names, aliases), names(residual_sd))
  sds <- parameter_table("sd", fitted_sds, sd_aliases, request$sd, has_pilot)
  estimates <- stats::setNames(fixed_estimates(model), colnames(x))
  effects <- parameter_table("effect", estimates, rename(colnames(x), aliases), request$effect, has_pilot)
  if (!has_pilot) {
    check_stated(effects, sds, needs_intercept = is.null(residual_sd), absent_outcome, request)
  }

  block_of_sd <- rep(seq_along(blocks), vapply(blocks, function(block) ncol(block$x), 0))
  for (k in seq_along(blocks)) {
    blocks[[k]]$root <- covariance_root(blocks[[k]]$covariance, sds$value[which(block_of_sd == k)], has_pilot)
  }
  list(
    x = x, blocks = blocks, offset = offset_of(model), effects = effects$value,
    sigma = if (is.null(residual_sd)) NA_real_ else sds$value[nrow(sds)],
    parameters = rbind(effects, sds), terms = terms_to_test(effects)
  )
}

# A term with one coefficient may go by its own name, such as cond for condlow. These are named by the coefficients.
term_aliases <- function(model) {
  terms <- c("intercept", attr(stats::terms(model), "term.labels"))
  aliases <- stats::setNames(terms[term_numbers(model) + 1], names(fixed_estimates(model)))
  aliases[!aliases %in% aliases[duplicated(aliases)]]
}

# Such as item for the intercept, and item:cond for a slope.
sd_names <- function(block, aliases = NULL) {
  effects <- colnames(block$x)
  ifelse(effects == "(Intercept)", block$group, paste0(block$group, ":", rename(effects, aliases)))
}

# The `value` of each effect or SD, and its `source`. `kind` is the option by which the user has `stated` some.
parameter_table <- function(kind, estimates, aliases, stated, has_pilot) {
  values <- if (has_pilot) unname(estimates) else rep(0, length(estimates))
  sources <- rep(if (has_pilot) "pilot" else "not stated", length(estimates))
  for (name in names(stated)) {
    position <- c(which(names(estimates) == name), which(fold_name(aliases) == fold_name(name)))[1]
    if (is.na(position)) {
      refuse(spell(kind), " names ", name, ", which the model lacks. It has: ", listing(aliases, 30), ".")
    }
    values[position] <- stated[[name]]
    sources[position] <- "stated"
  }
  data.frame(kind = rep(kind, length(values)), name = as.character(names(estimates)), value = values, source = sources)
}

check_stated <- function(effects, sds, needs_intercept, absent_outcome, request) {
  cause <- "There is no pilot"
  if (!is.null(request$table)) {
    cause <- paste0(request$label, " has no column ", absent_outcome[1], " and is taken as a design")
  }
  unstated <- sds$name[sds$source != "stated"]
  if (length(unstated)) {
    refuse(cause, ", so state every SD with ", spell("sd"), ". These are missing: ", listing(unstated, 30), ".")
  }
  if (!"stated" %in% effects$source) {
    refuse(
      cause, ", so state the size of an effect with ", spell("effect"), ". The model has: ", listing(effects$name, 30),
      "."
    )
  }
  if (needs_intercept && any(effects$name == "(Intercept)" & effects$source != "stated")) {
    refuse(
      "Power depends on the mean here, so state the intercept with ", spell("effect"), ", on the scale of the link."
    )
  }
}

# A square root of the covariance matrix that has these SDs, and the pilot's correlations or else none.
covariance_root <- function(fitted_covariance, sds, has_pilot) {
  correlations <- diag(length(sds))
  if (has_pilot) {
    correlations <- fitted_covariance / sqrt(tcrossprod(diag(fitted_covariance)))
    correlations[!is.finite(correlations)] <- 0
    diag(correlations) <- 1
  }
  spectrum <- eigen(correlations * tcrossprod(sds), symmetric = TRUE)
  t(spectrum$vectors) * sqrt(pmax(spectrum$values, 0))
}

# The effects that the user stated, or else all. The intercept is tested only if it is alone.
terms_to_test <- function(effects) {
  if (nrow(effects) > 1) {
    effects <- effects[effects$name != "(Intercept)", ]
  }
  is_stated <- effects$source == "stated"
  if (any(is_stated)) effects$name[is_stated] else effects$name
}
