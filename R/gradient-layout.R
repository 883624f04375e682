# The random effects of a model that lme4 has parsed, laid out for the gradient search (see gradient-fit.R).
#
# All the columns of the random terms stand side by side, a grouping factor's together. So one square matrix,
# `covariance`, holds every variance and covariance, relative to the residual variance. A `root` is any matrix for which
# covariance = root %*% t(root). lme4's parameters, `theta`, are the entries of a lower triangular root.
#
# The columns are whitened: each has a mean square of 1, and those that may be correlated are orthogonal. The model is
# the same, but the search no longer depends on a predictor's unit, or on where its 0 lies.

# Whether every term has either all its correlations or none. That leaves out cs(), ar1() and diag(hom = TRUE).
has_plain_covariances <- function(random_terms) {
  is_plain <- function(covariance) {
    inherits(covariance, "Covariance.us") || (inherits(covariance, "Covariance.diag") && !covariance@hom)
  }
  all(vapply(random_terms$reCovs, is_plain, TRUE))
}

# `random_terms` is lme4's `reTrms`. The layout has:
#
# groups     For each grouping factor, the one with most effects first: its `n_levels`, its `columns`, and the
#            positions of its `effects` among all, which go level by level.
# x          The whitened columns, in each row.
# positions  For each entry of `x`, the position of the effect that it multiplies.
# whitening  The lower triangular matrix by which the columns were multiplied.
# names      Each column's name, such as "reader_id (Intercept)".
# places     For each entry of lme4's theta, its place in a root.
# basis      A column for each variance and covariance: a symmetric matrix of length 1, as a vector.
effects_layout <- function(random_terms) {
  factor_of_term <- attr(random_terms$flist, "assign")
  n_levels <- vapply(random_terms$flist, nlevels, 0L)
  widths <- lengths(random_terms$cnms)
  factors <- order(-n_levels * rowsum(widths, factor_of_term))
  terms <- lapply(order(match(factor_of_term, factors)), term_layout, random_terms)
  factor_of_column <- unlist(lapply(terms, function(term) rep(term$factor, ncol(term$x))))

  groups <- list()
  positions <- list()
  n_effects <- 0L
  for (factor in factors) {
    columns <- which(factor_of_column == factor)
    effects <- n_effects + seq_len(n_levels[[factor]] * length(columns))
    groups <- c(groups, list(list(n_levels = n_levels[[factor]], columns = columns, effects = effects)))
    before_level <- n_effects + (as.integer(random_terms$flist[[factor]]) - 1L) * length(columns)
    positions <- c(positions, lapply(seq_along(columns), `+`, before_level))
    n_effects <- max(effects)
  }

  theta_numbers <- block_diagonal(lapply(terms, `[[`, "theta_numbers"))
  places <- match(seq_along(random_terms$theta), theta_numbers)
  list(
    groups = groups,
    x = do.call(cbind, lapply(terms, `[[`, "x")),
    positions = do.call(cbind, positions),
    whitening = block_diagonal(lapply(terms, `[[`, "whitening")),
    names = unlist(lapply(terms, `[[`, "names")),
    places = places,
    basis = symmetric_basis(places, nrow(theta_numbers))
  )
}

term_layout <- function(number, random_terms) {
  effects <- random_terms$cnms[[number]]
  width <- length(effects)
  transposed <- random_terms$Ztlist[[number]]
  x <- matrix(0, ncol(transposed), width)
  x[cbind(rep(seq_len(nrow(x)), diff(transposed@p)), transposed@i %% width + 1L)] <- transposed@x

  # Lambdat repeats the transposed root for each level, and Lind says which theta each of its entries is.
  pattern <- random_terms$Lambdat
  theta_numbers <- matrix(0, width, width)
  for (row in seq_len(width)) {
    column <- random_terms$Gp[number] + row
    entries <- (pattern@p[column] + 1L):pattern@p[column + 1L]
    theta_numbers[row, pattern@i[entries] + 1L - random_terms$Gp[number]] <- random_terms$Lind[entries]
  }
  whitening <- whitening_of(x, correlated = all(theta_numbers[, 1] > 0))
  list(
    factor = attr(random_terms$flist, "assign")[number], x = x %*% whitening, whitening = whitening,
    theta_numbers = theta_numbers, names = effect_keys(names(random_terms$cnms)[number], effects)
  )
}

# What identifies a random effect in another model.
effect_keys <- function(group, effects) paste(group, with_sorted_interactions(effects))

# It is lower triangular, so that it turns a triangular root into a triangular root.
whitening_of <- function(x, correlated) {
  backwards <- rev(seq_len(ncol(x)))
  decomposition <- qr(x[, backwards, drop = FALSE] / sqrt(nrow(x)))
  if (correlated && decomposition$rank == ncol(x)) {
    triangle <- qr.R(decomposition)
    return(backsolve(triangle * sign(diag(triangle)), diag(ncol(x)))[backwards, backwards, drop = FALSE])
  }
  sizes <- sqrt(colMeans(x^2))
  diag(1 / replace(sizes, sizes == 0, 1), ncol(x))
}

block_diagonal <- function(blocks) {
  block_of_row <- rep(seq_along(blocks), vapply(blocks, nrow, 0L))
  whole <- matrix(0, length(block_of_row), length(block_of_row))
  for (k in seq_along(blocks)) {
    whole[block_of_row == k, block_of_row == k] <- blocks[[k]]
  }
  whole
}

symmetric_basis <- function(places, size) {
  matrix(nrow = size^2, vapply(places, function(place) {
    unit <- replace(matrix(0, size, size), place, 1)
    both <- unit + t(unit)
    both / sqrt(sum(both^2))
  }, numeric(size^2)))
}

# The weight of each column of the basis in a symmetric matrix, and the matrix that has such weights.
as_weights <- function(symmetric, layout) drop(crossprod(layout$basis, as.vector(symmetric)))
as_symmetric <- function(weights, layout) matrix(layout$basis %*% weights, ncol(layout$x))

# The matrix with 0 for the covariances that the model lacks.
in_model <- function(symmetric, layout) as_symmetric(as_weights(symmetric, layout), layout)

# A root that has these entries where lme4's has theta.
as_triangle <- function(entries, layout) replace(0 * layout$whitening, layout$places, entries)

# The lower triangular root of the same covariance matrix, with no negative number on its diagonal.
triangular_root <- function(root) {
  # With tol = 0, qr() keeps the order of the columns even if they are dependent.
  upper <- qr.R(qr(t(root), tol = 0))
  lower <- t(upper * ifelse(diag(upper) < 0, -1, 1))
  replace(lower, abs(lower) < 1e-10, 0)
}

# The matrix of a linear function of a triangular root: a column for each of the root's entries.
by_entry <- function(layout, linear) {
  entries <- seq_along(layout$places)
  do.call(cbind, lapply(entries, function(k) linear(as_triangle(entries == k, layout))))
}

# The matrix that turns the entries of a whitened triangular root into theta.
theta_map <- function(layout) by_entry(layout, function(root) (layout$whitening %*% root)[layout$places])

# The transposed model matrix of the random effects, or that of some of its `columns`, which must be whole groups.
transposed_z <- function(layout, columns = seq_len(ncol(layout$x))) {
  positions <- t(layout$positions[, columns, drop = FALSE])
  sparse_columns(positions - min(positions) + 1L, t(layout$x[, columns, drop = FALSE]))
}

# A sparse matrix that has as many entries in each column. `rows` and `values` have a column for each of its own.
sparse_columns <- function(rows, values) {
  # Slots are set one by one, because new() would spend longer on checking them than most steps of a search take.
  sparse <- methods::new(methods::getClass("dgCMatrix", where = asNamespace("Matrix")))
  sparse@Dim <- c(max(rows), ncol(rows))
  sparse@i <- as.vector(rows) - 1L
  sparse@p <- nrow(rows) * 0:ncol(rows)
  sparse@x <- as.numeric(values)
  sparse
}

# A sparse matrix with a block for each of a group's levels, to be filled by with_entries().
level_blocks <- function(group) {
  width <- length(group$columns)
  rows <- outer(seq_len(width), rep(seq_len(group$n_levels) - 1L, each = width) * width, `+`)
  sparse_columns(rows, 0 * rows)
}

# as.matrix(), without the dispatch that would take a quarter of a small model's time.
dense <- function(values) if (isS4(values)) Matrix::.M2m(values) else values

with_entries <- function(sparse, entries) {
  sparse@x <- as.numeric(entries)
  sparse
}

# For two matrices with a row for each effect: the blocks on the diagonal of first %*% t(second), summed over the levels
# of each group.
level_sums <- function(first, second, layout) {
  block_diagonal(lapply(layout$groups, function(group) {
    by_column <- function(values) matrix(values[group$effects, ], length(group$columns))
    tcrossprod(by_column(first), by_column(second))
  }))
}

# A column for each matrix of the basis: that matrix times each level's `scores`.
basis_times <- function(scores, layout) {
  size <- ncol(layout$x)
  matrices <- array(layout$basis, c(size, size, ncol(layout$basis)))
  do.call(rbind, lapply(layout$groups, function(group) {
    width <- length(group$columns)
    products <- crossprod(matrix(matrices[group$columns, group$columns, ], width), matrix(scores[group$effects], width))
    by_level <- aperm(array(products, c(width, ncol(layout$basis), group$n_levels)), c(1, 3, 2))
    matrix(by_level, length(group$effects))
  }))
}
