# Power by simulation. A model gives the design and the truth: either a pilot's, or one fitted to made-up outcomes whose
# effects and SDs the user then states. Each simulated study copies the design's readers and items, gives them new
# random effects, and is fitted as et_lmer() would fit it.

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
#' et_power(Reaction ~ Days + (Days | Subject), lme4::sleepstudy, readers = c(10, 20, 40), effect = c(Days = 3))
#' }
#' @export
et_power <- function(formula, data = NULL, ..., where = NULL) {
  known <- if (is.character(data)) call_python(python("mixed.lmer")$read_for_r, data, list()) else names(data)
  call_python("power", formula, data, ..., where = where_as_text(where, unlist(known), parent.frame()))
}

most_cells <- 64
most_simulated_rows <- 2e6

# The columns of readers and of items, and whether the table lacks the outcome.
plan_power <- function(request) {
  known <- as.character(request$known)
  formula <- read_formula(request$settings$formula)
  groups <- names_in(roles_in(c(formula))$groups)
  if (!length(known)) known <- union(groups, unlist(request$units))
  usual <- list(readers = reader_names, items = item_names)
  units <- sapply(names(usual), simplify = FALSE, function(unit) {
    utils::head(c(request$units[[unit]], named_as(groups, usual[[unit]])), 1)
  })
  others <- groups[!fold_name(groups) %in% fold_name(unlist(units))]
  if (!length(unlist(units)) && length(others) > 1) {
    refuse("Say which of ", listing(others), " is the reader, with ", spell("reader_column", others[1]), ".")
  }
  for (unit in names(units)[!lengths(units)]) {
    units[[unit]] <- if (length(others) == 1) others else utils::head(named_as(known, usual[[unit]]), 1)
    others <- NULL
  }
  outcomes <- names_in(list(formula[[2]]))
  list(
    formula = formula, units = lapply(Filter(length, units), require_column, known, request$label),
    lacking = outcomes[!fold_name(outcomes) %in% fold_name(request$known)]
  )
}

action_power_columns <- function(state, request, bytes) {
  power <- plan_power(request)
  plan <- make_plan(request$settings, c(unlist(request$known), power$lacking), request$label)
  units <- unlist(power$units, use.names = FALSE)
  list(
    columns = I(setdiff(c(columns_to_read(plan), units), power$lacking)),
    labels = I(c(label_columns(plan), setdiff(units, plan$sources)))
  )
}

action_power_start <- function(state, request, bytes) {
  power <- plan_power(request)
  method <- fitting_method(c(request$settings[["family"]], "gaussian")[1], request$settings$link, TRUE, NULL, TRUE)
  if (!method$linear && !method$family %in% c("binomial", "poisson") || function_name(power$formula[[2]]) == "cbind") {
    refuse("Power is simulated for linear, Poisson and yes-or-no models. For a reading time, take its log.")
  }
  if (is.null(request$table)) {
    power$units <- utils::modifyList(list(readers = "reader_id", items = "item"), power$units)
    table <- latin_square(power, request)
  } else {
    table <- decode_table(request, bytes)
  }
  stated <- length(power$lacking) > 0
  table[power$lacking] <- with_seed(
    1, if (method$linear) stats::runif(nrow(table)) else stats::rbinom(nrow(table), 1, 0.5)
  )
  settings <- c(request$settings, retry = !stated, usual_contrast = usual_contrast)
  settings$factor <- c(settings$factor, interacting_dummies(power$formula, table))
  model <- fit_model(settings, table, request$label)
  for (unit in names(power$units)) {
    between <- column_names(settings[[paste0("between_", unit)]], names(table))
    columns <- c(power$units[[unit]], vapply(between, require_column, "", names(table), request$label))
    if (length(between)) table[[columns[1]]] <- do.call(paste, unname(table[columns]))
  }
  result <- et_summary(model)
  if (!stated && length(result$withheld)) refuse("The pilot's model cannot be simulated from. ", result$messages[1])
  truth <- c(method, truth_of(model, request, power$lacking))
  state$power <- c(truth, units_of(table[rownames(stats::model.frame(model)), , drop = FALSE], power$units, truth$x))
  state$about <- list(
    formula = result$formula, variables = I(result$variables), family = method$family, link = method$link,
    stated = stated,
    coding = coding_for_json(result$coding), parameters = truth$parameters, terms = I(truth$terms), units = power$units,
    n_obs = result$n_obs, sizes = lapply(state$power$strata, length),
    notes = I(if (stated) character() else c(result$notes, sprintf("In the pilot's fit: %s", result$messages)))
  )
  NULL
}

action_power_about <- function(state, request, bytes) state$about

# Columns in an interaction that have two values, and are not centred. As numbers, they would make the other's effect
# that at their 0.
interacting_dummies <- function(formula, table) {
  labels <- attr(stats::terms(eval(with_random_terms(formula, NULL)[-2])), "term.labels")
  crossed <- Filter(function(term) function_name(term) == ":", lapply(labels, str2lang))
  names <- intersect(bare_names(unlist(lapply(crossed, variables_in))), names(table))
  is_dummy <- function(values) length(values) == 2 && !is_text(values) && sum(values) != 0
  Filter(function(name) is_dummy(unique(stats::na.omit(table[[name]]))), names)
}

# Every reader reads every item once, in the condition that a Latin square gives.
latin_square <- function(power, request) {
  levels <- lapply(request$settings$levels, unlist)
  for (name in setdiff(names_in(roles_in(c(power$formula))$variables[-1]), c(unlist(power$units), names(levels)))) {
    refuse(
      "Without a table, each predictor is a factor, and ", spell("levels"), " must give those of ", name, ". For any ",
      "other design, give it as a table, which needs no outcome."
    )
  }
  between <- lapply(request$between, function(names) column_names(names, names(levels)))
  for (name in setdiff(unlist(between), names(levels))) {
    refuse(name, " is no factor here. ", nearest(name, names(levels)))
  }
  if (prod(lengths(levels)) > most_cells) {
    refuse("The factors make over ", most_cells, " conditions, which is the limit.")
  }
  cells <- function(names) expand.grid(c(levels[names], .cell = 1), stringsAsFactors = FALSE)
  within <- cells(setdiff(names(levels), unlist(between)))
  by_reader <- cells(between$readers)
  by_item <- cells(between$items)
  numbers <- function(own) seq_len(nrow(within) * nrow(own) * max(2, ceiling(12 / nrow(within) / nrow(own)))) - 1
  pairs <- stats::setNames(expand.grid(numbers(by_reader), numbers(by_item)), unlist(power$units))
  row_of <- function(table, number) table[number %% nrow(table) + 1, setdiff(names(table), ".cell"), drop = FALSE]
  data.frame(
    pairs, row_of(within, pairs[[1]] + pairs[[2]]), row_of(by_reader, pairs[[1]] %/% nrow(within)),
    row_of(by_item, pairs[[2]] %/% nrow(within)),
    row.names = NULL, check.names = FALSE
  )
}

# What is simulated: the model's design, with its estimates or the values stated in their place.
truth_of <- function(model, request, lacking) {
  x <- fixed_design(model)
  blocks <- random_blocks(model)
  if (!all(vapply(blocks, `[[`, "", "structure") %in% c("us", "diag"))) {
    refuse("Power cannot be simulated for cs() or ar1().")
  }
  # A term of one column may go by its own name: cond for condlow.
  term_of <- attr(whole_design(model), "assign")[match(colnames(x), colnames(whole_design(model)))]
  short <- stats::setNames(c("intercept", attr(stats::terms(model), "term.labels"))[term_of + 1], colnames(x))
  short <- short[!short %in% short[duplicated(short)]]
  sd_names <- function(terms) {
    unlist(lapply(blocks, function(block) {
      ifelse(
        colnames(block$x) == "(Intercept)", block$group, paste0(block$group, ":", rename(colnames(block$x), terms))
      )
    }))
  }
  residual <- if (et_summary(model)$family == "gaussian") c(residual = stats::sigma(model))
  variances <- unlist(lapply(blocks, function(block) diag(block$covariance)))
  sds <- c(stats::setNames(sqrt(as.numeric(variances)), sd_names(NULL)), residual)
  sds <- with_stated(sds, c(sd_names(short), names(residual)), request$sd, "sd", lacking)
  effects <- with_stated(fixed_estimates(model), rename(colnames(x), short), request$effect, "effect", lacking)
  if (length(lacking)) check_stated(effects, sds, needs_intercept = is.null(residual), lacking, request)
  block_of <- rep(seq_along(blocks), vapply(blocks, function(block) ncol(block$x), 0))
  for (k in seq_along(blocks)) {
    correlations <- blocks[[k]]$covariance / sqrt(tcrossprod(variances[block_of == k]))
    correlations[!is.finite(correlations) | length(lacking) > 0] <- 0
    diag(correlations) <- 1
    spectrum <- eigen(correlations * tcrossprod(sds$value[which(block_of == k)]), symmetric = TRUE)
    blocks[[k]]$root <- t(spectrum$vectors) * sqrt(pmax(spectrum$values, 0))
  }
  tested <- effects[effects$name != "(Intercept)" | nrow(effects) == 1, ]
  list(
    x = x, blocks = blocks, offset = offset_of(model), effects = effects$value, sigma = sds$value[nrow(sds)],
    parameters = rbind(effects, sds), terms = tested$name[tested$source == "stated" | !"stated" %in% tested$source]
  )
}

with_stated <- function(values, short_names, stated, option, lacking) {
  source <- rep(if (length(lacking)) "not stated" else "pilot", length(values))
  if (length(lacking)) values[] <- 0
  for (name in names(stated)) {
    at <- c(which(names(values) == name), which(fold_name(short_names) == fold_name(name)))[1]
    if (is.na(at)) {
      refuse(spell(option), " names ", name, ", which the model lacks. It has: ", listing(short_names, 30), ".")
    }
    values[at] <- stated[[name]]
    source[at] <- "stated"
  }
  data.frame(kind = rep(option, length(values)), name = as.character(names(values)), value = unname(values), source)
}

check_stated <- function(effects, sds, needs_intercept, lacking, request) {
  cause <- "There is no pilot"
  if (!is.null(request$table)) {
    cause <- paste0(request$label, " has no column ", lacking[1], " and is taken as a design")
  }
  if (length(unstated <- sds$name[sds$source != "stated"])) {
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

# Each row's reader and item, the rows of each pair, and the strata in which readers and items are drawn.
units_of <- function(table, columns, x) {
  for (name in names(Filter(anyNA, table[unlist(columns)]))) refuse(name, " is missing in some rows. Leave those out.")
  number <- function(unit, default) {
    if (is.null(columns[[unit]])) return(default)
    labels <- as.character(table[[columns[[unit]]]])
    match(labels, sorted_levels(labels))
  }
  readers <- number("readers", seq_len(nrow(x)))
  items <- number("items", rep(1L, nrow(x)))
  codes <- Filter(function(column) length(unique(column)) <= 8, as.data.frame(x))
  # Readers are alike if they are in the same group, and have the commonest item in the same condition. So are items.
  strata_of <- function(own, other) {
    between <- Filter(function(column) all(column == column[match(own, own)]), codes)
    cell <- function(columns) do.call(paste, c(unname(columns), list(character(nrow(x)))))
    common <- which(other == which.max(tabulate(other)))
    paste(cell(between)[match(seq_len(max(own)), own)], cell(codes)[common[match(seq_len(max(own)), own[common])]])
  }
  pair <- factor(readers + max(readers) * (items - 1L), seq_len(max(readers) * max(items)))
  list(
    readers = readers, items = items, rows = unname(split(seq_len(nrow(x)), pair)),
    strata = list(readers = strata_of(readers, items), items = strata_of(items, readers))
  )
}

# Which of the design's units `n` new ones copy: all of them in turn, in a random order that keeps the strata even.
draw_units <- function(n, strata) {
  places <- stats::ave(stats::runif(length(strata)), strata, FUN = function(u) (rank(u) - stats::runif(1)) / length(u))
  rep_len(order(places), n)
}

# One study, with plain columns: y, x1, x2 and so on, and for each block a group g1 and its columns z1_1, z1_2.
simulate_study <- function(power, n_readers, n_items) {
  copied <- Map(draw_units, c(n_readers, n_items), power$strata)
  pairs <- expand.grid(readers = seq_len(n_readers), items = seq_len(n_items))
  chunks <- power$rows[copied[[1]][pairs$readers] + length(power$strata$readers) * (copied[[2]][pairs$items] - 1)]
  rows <- unlist(chunks)
  if (!length(rows)) refuse("So few readers and items have no rows in common. Ask for more.")
  new <- lapply(pairs, rep, lengths(chunks))
  plain <- function(x, prefix) stats::setNames(as.data.frame(x[rows, , drop = FALSE]), paste0(prefix, seq_len(ncol(x))))
  data <- plain(power$x, "x")
  terms <- c(0, lapply(names(data), as.name), if (any(power$offset != 0)) quote(offset(o)))
  data$o <- power$offset[rows]
  mean <- drop(power$x %*% power$effects)[rows] + data$o
  for (k in seq_along(power$blocks)) {
    block <- power$blocks[[k]]
    # A group that lies within a reader or an item is new with each copy of it. Any other, such as a word, stays.
    group <- as.integer(block$levels)
    within <- Filter(
      function(unit) max(power[[unit]]) > 1 && all(power[[unit]] == power[[unit]][match(group, group)]), names(new)
    )
    group <- Reduce(function(key, unit) key * (max(unit) + 1) + unit, new[within], as.numeric(group[rows]))
    group <- match(group, unique(group))
    modes <- matrix(stats::rnorm(max(group) * ncol(block$x)), max(group)) %*% block$root
    columns <- plain(block$x, paste0("z", k, "_"))
    mean <- mean + rowSums(as.matrix(columns) * modes[group, , drop = FALSE])
    data[c(names(columns), paste0("g", k))] <- c(columns, list(factor(group)))
    parts <- if (block$structure == "us") list(names(columns)) else as.list(names(columns))
    bar <- function(names) call("(", call("|", add_up(c(0, lapply(names, as.name))), as.name(paste0("g", k))))
    terms <- c(terms, lapply(parts, bar))
  }
  expected <- stats::make.link(power$link)$linkinv(mean)
  data$y <- switch(power$family,
    gaussian = stats::rnorm(length(rows), expected, power$sigma),
    binomial = stats::rbinom(length(rows), 1, expected),
    poisson = stats::rpois(length(rows), expected)
  )
  list(formula = call("~", quote(y), add_up(terms)), data = data)
}

# The p values of some of the simulations of one size. Each has its own seed, so the number of processes cannot matter.
action_power_simulate <- function(state, request, bytes) {
  power <- state$power
  if (request$readers * as.numeric(request$items) * max(1, mean(lengths(power$rows))) > most_simulated_rows) {
    refuse("A simulated study can have at most ", count(most_simulated_rows), ". Ask for fewer readers or items.")
  }
  tested <- paste0("x", match(power$terms, colnames(power$x)))
  lapply(request$seeds, function(seed) {
    study <- with_seed(seed, suppressWarnings(simulate_study(power, request$readers, request$items)))
    fit <- fit_formula(study$formula, study$data, power$family, power$link, retry = FALSE)
    fixed <- if (!is.null(fit$model)) fixed_effects(fit$model)
    p_values <- as.numeric(fixed$p_value)[match(tested, fixed$term)]
    list(
      p_values = I(replace(p_values, tested %in% fit$separation$terms, NA)), n_obs = nrow(study$data),
      singular = fit$singular, converged = fit$converged, error = fit$error
    )
  })
}
