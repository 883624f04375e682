# The solver for a single group, and for many nested ones, by a sparse Cholesky factor. See gradient-equations.R for
# what it gives, and for the notation.

sparse_solver <- function(layout) {
  z <- transposed_z(layout)
  z_by_row <- Matrix::t(z)
  shape <- blocks_of_groups(layout$groups)
  # The order of elimination depends only on which entries can be other than 0, so it is found once.
  ones <- function(sparse) with_entries(sparse, rep(1, length(sparse@x)))
  analysed <- Matrix::Cholesky(Matrix::tcrossprod(ones(z)), LDL = FALSE, super = FALSE, Imult = 1)

  factor <- function(products, root) {
    l <- with_entries(shape, repeated_root(root, layout$groups))
    sparse_factor(products, l, analysed, z, layout)
  }
  list(
    weigh = function(weights) weighted_rows(z, weights) %*% z_by_row, factor = factor,
    operations = sum(as.numeric(analysed@colcount)^2)
  )
}

sparse_factor <- function(products, l, analysed, z, layout) {
  cholesky <- Matrix::update(analysed, Matrix::forceSymmetric(crossprod(l, products %*% l), "L"), mult = 1)
  triangle <- methods::as(cholesky, "CsparseMatrix")
  # C is crossprod(half).
  delayedAssign("half", Matrix::solve(triangle, Matrix::t(l)[cholesky@perm + 1L, ]))

  times <- function(values) dense(products %*% values)
  solve <- function(values) {
    effects <- dense(l %*% Matrix::solve(cholesky, crossprod(l, values)))
    list(effects = effects, scores = values - times(effects))
  }
  precision <- function() {
    block_diagonal(lapply(layout$groups, function(group) {
      width <- length(group$columns)
      by_level <- matrix(group$effects, width)
      halves <- lapply(seq_len(width), function(k) half %*% products[, by_level[k, ], drop = FALSE])
      entry <- function(a, b) inner_product(halves[[a]], halves[[b]])
      diagonal_blocks(products, group$effects, width) - outer(seq_len(width), seq_len(width), Vectorize(entry))
    }))
  }
  leverage <- function() {
    # The whole product could take gigabytes.
    parts <- split(seq_len(ncol(z)), seq_len(ncol(z)) %/% 10000)
    unlist(lapply(parts, function(rows) Matrix::colSums((half %*% z[, rows, drop = FALSE])^2)), use.names = FALSE)
  }
  list(
    log_det = 2 * sum(log(Matrix::diag(triangle))),
    times = times, solve = solve, precision = precision, leverage = leverage
  )
}

inner_product <- function(first, second) {
  has_same_pattern <- identical(first@p, second@p) && identical(first@i, second@i)
  if (has_same_pattern) sum(first@x * second@x) else sum(first * second)
}
