# Power by simulation: the studies. Each copies the design's readers and items, gives them new random effects, and is
# fitted as et_lmer() would fit it. power.R makes the `truth` that they are drawn from.

most_simulated_rows <- 2e6

# The p values of some of the simulations of one size. Each has its own seed, so the number of processes cannot matter.
action_power_simulate <- function(state, request, bytes) {
  truth <- unserialize(bytes)
  rows_per_trial <- max(1, mean(lengths(truth$rows_of_trial)))
  if (request$readers * as.numeric(request$items) * rows_per_trial > most_simulated_rows) {
    refuse("A simulated study can have at most ", count(most_simulated_rows), ". Ask for fewer readers or items.")
  }
  lapply(request$seeds, function(seed) {
    study <- with_seed(seed, suppressWarnings(simulate_study(truth, request$readers, request$items)))
    test_study(study, truth)
  })
}

test_study <- function(study, truth) {
  fit <- best_fit(study$formula, truth$method, new_scope(study$data), true_start(truth))
  tested <- paste0("x", match(truth$terms, colnames(truth$x)))
  p_values <- rep(NA_real_, length(tested))
  if (!is.null(fit$model)) {
    fixed <- fixed_effects(fit$model)
    p_values <- fixed$p_value[match(tested, fixed$term)]
    p_values[tested %in% fit$separation$terms] <- NA
  }
  list(
    p_values = I(p_values), n_obs = nrow(study$data), singular = fit$singular, converged = fit$converged,
    error = fit$error
  )
}

# The search starts from the truth, under the names that simulate_study() gives. See start_of().
true_start <- function(truth) {
  effects <- lapply(seq_along(truth$blocks), function(k) {
    effect_keys(paste0("g", k), paste0("z", k, "_", seq_len(ncol(truth$blocks[[k]]$x))))
  })
  roots <- lapply(truth$blocks, `[[`, "root")
  unit <- if (is.na(truth$sigma)) 1 else truth$sigma
  list(
    effects = unlist(effects), covariance = crossprod(block_diagonal(roots)) / unit^2,
    terms = paste0("x", seq_along(truth$effects)), fixed = truth$effects
  )
}

# The design's readers and items ----

# The number of each row's reader and item, the rows of each trial, and the strata in which readers and items are drawn.
# Without a column of readers each row is a reader, and without one of items there is one item.
units_of <- function(table, columns, x) {
  incomplete <- names(Filter(anyNA, table[unlist(columns)]))
  if (length(incomplete)) {
    refuse(incomplete[1], " is missing in some rows. Leave those out.")
  }
  readers <- if (is.null(columns$readers)) seq_len(nrow(x)) else unit_numbers(table[[columns$readers]])
  items <- if (is.null(columns$items)) rep(1L, nrow(x)) else unit_numbers(table[[columns$items]])
  trials <- factor(trial_number(readers, items, max(readers)), seq_len(max(readers) * max(items)))
  # The columns of the model matrix that code conditions, as opposed to covariates.
  codes <- Filter(function(column) n_distinct(column) <= 8, as.data.frame(x))
  list(
    readers = readers, items = items, rows_of_trial = unname(split(seq_len(nrow(x)), trials)),
    strata = list(readers = strata_of(readers, items, codes), items = strata_of(items, readers, codes))
  )
}

unit_numbers <- function(ids) {
  labels <- as.character(ids)
  match(labels, sorted_levels(labels))
}

trial_number <- function(reader, item, n_readers) reader + n_readers * (item - 1L)

# A label for each reader. Readers are alike if they are in the same group and the same list, which is to say that they
# had the commonest item in the same condition. With the arguments swapped, the same holds for items.
strata_of <- function(units, other_units, codes) {
  cell_of_row <- function(columns) do.call(paste, c(unname(columns), list(character(length(units)))))
  numbers <- seq_len(max(units))
  between_codes <- Filter(function(column) all(column == column[match(units, units)]), codes)
  group <- cell_of_row(between_codes)[match(numbers, units)]
  commonest_rows <- which(other_units == which.max(tabulate(other_units)))
  condition <- cell_of_row(codes)[commonest_rows[match(numbers, units[commonest_rows])]]
  paste(group, condition)
}

# Which of the design's units `n` new ones copy: all of them in turn, in a random order that keeps the strata even.
draw_units <- function(n, strata) {
  # Each stratum's units are shuffled, and spread evenly between 0 and 1.
  spread <- function(draws) (rank(draws) - stats::runif(1)) / length(draws)
  rep_len(order(stats::ave(stats::runif(length(strata)), strata, FUN = spread)), n)
}

# One study ----

# Its `formula` and `data`, with plain columns: y, o for the offset, and x1, x2 and so on. Each block of random effects
# has a group, such as g1, and its columns, such as z1_1 and z1_2.
simulate_study <- function(truth, n_readers, n_items) {
  design <- copy_design(truth, n_readers, n_items)
  rows <- design$rows
  data <- numbered_columns(truth$x[rows, , drop = FALSE], "x")
  terms <- c(0, lapply(names(data), as.name))
  if (any(truth$offset != 0)) {
    terms <- c(terms, quote(offset(o)))
  }
  data$o <- truth$offset[rows]
  linear_predictor <- drop(truth$x %*% truth$effects)[rows] + data$o

  for (k in seq_along(truth$blocks)) {
    block <- truth$blocks[[k]]
    group <- new_groups(block, truth, design)
    effects <- matrix(stats::rnorm(max(group) * ncol(block$x)), max(group)) %*% block$root
    columns <- numbered_columns(block$x[rows, , drop = FALSE], paste0("z", k, "_"))
    linear_predictor <- linear_predictor + rowSums(as.matrix(columns) * effects[group, , drop = FALSE])
    data[names(columns)] <- columns
    data[[paste0("g", k)]] <- factor(group)
    terms <- c(terms, block_terms(names(columns), paste0("g", k), correlated = block$structure == "us"))
  }

  means <- stats::make.link(truth$method$link)$linkinv(linear_predictor)
  data$y <- families[[truth$method$family]]$simulate(means, truth$sigma)
  list(formula = call("~", quote(y), add_up(terms)), data = data)
}

# For each row of the new study: the design's row that it copies, and its new reader and item.
copy_design <- function(truth, n_readers, n_items) {
  copied_readers <- draw_units(n_readers, truth$strata$readers)
  copied_items <- draw_units(n_items, truth$strata$items)
  trials <- expand.grid(reader = seq_len(n_readers), item = seq_len(n_items))
  copied_trials <- trial_number(copied_readers[trials$reader], copied_items[trials$item], length(truth$strata$readers))
  rows <- truth$rows_of_trial[copied_trials]
  if (!length(unlist(rows))) {
    refuse("So few readers and items have no rows in common. Ask for more.")
  }
  list(rows = unlist(rows), readers = rep(trials$reader, lengths(rows)), items = rep(trials$item, lengths(rows)))
}

# The number of each new row's group. A group that lies within a reader or an item is new with each copy of it. Any
# other, such as a word that many items have, stays the same.
new_groups <- function(block, truth, design) {
  old_groups <- as.integer(block$levels)
  key <- as.numeric(old_groups[design$rows])
  for (unit in c("readers", "items")) {
    old_units <- truth[[unit]]
    lies_within <- max(old_units) > 1 && all(old_units == old_units[match(old_groups, old_groups)])
    if (lies_within) {
      key <- key * (max(design[[unit]]) + 1) + design[[unit]]
    }
  }
  match(key, unique(key))
}

numbered_columns <- function(matrix, prefix) {
  stats::setNames(as.data.frame(matrix), paste0(prefix, seq_len(ncol(matrix))))
}

# One random term for all the columns if they are correlated, and otherwise one for each.
block_terms <- function(columns, group, correlated) {
  column_sets <- if (correlated) list(columns) else as.list(columns)
  lapply(column_sets, function(names) call("(", call("|", add_up(c(0, lapply(names, as.name))), as.name(group))))
}
