# The solver for crossed groups. See gradient-equations.R for what it gives, and for the notation.
#
# The first group's levels share no row, so its part of S is a small block for each level, and is eliminated level by
# level. What remains is one dense matrix. Below, 1 is the first group and 2 is the rest.

dense_solver <- function(layout) {
  first <- layout$groups[[1]]
  width <- length(first$columns)
  z1 <- transposed_z(layout, first$columns)
  z2 <- transposed_z(layout, seq_len(ncol(layout$x))[-first$columns])
  z2_by_row <- Matrix::t(z2)
  rows_of_level <- sparse_columns(t(layout$positions[, width] %/% width), t(rep(1, nrow(layout$x))))
  shapes <- list(first = level_blocks(first), rest = blocks_of_groups(layout$groups[-1]))

  weigh <- function(weights) {
    x <- layout$x[, first$columns, drop = FALSE]
    s11 <- do.call(cbind, lapply(seq_len(width), function(k) dense(rows_of_level %*% (x * (x[, k] * weights)))))
    s12 <- weighted_rows(z1, weights) %*% z2_by_row
    # In a corpus, few of the readers' and the words' pairs may occur.
    if (length(s12@x) > 0.1 * prod(dim(s12))) {
      s12 <- dense(s12)
    }
    list(s11 = t(s11), s12 = s12, s22 = dense(weighted_rows(z2, weights) %*% z2_by_row))
  }
  list(weigh = weigh, factor = function(products, root) dense_factor(products, root, shapes, layout))
}

dense_factor <- function(products, root, shapes, layout) {
  first <- layout$groups[[1]]
  width <- length(first$columns)
  s12 <- products$s12
  like_s12 <- if (is.matrix(s12)) dense else identity

  # c1 is what C would be without the rest, and `reduced` is S for the rest, given the first group.
  both_sides <- self_kronecker(root[first$columns, first$columns, drop = FALSE])
  inverted <- invert_blocks(crossprod(both_sides, products$s11) + as.vector(diag(width)), width)
  c1 <- with_entries(shapes$first, both_sides %*% inverted$blocks)
  c1_s12 <- like_s12(c1 %*% s12)
  reduced <- products$s22 - dense(crossprod(s12, c1_s12))

  l2 <- with_entries(shapes$rest, repeated_root(root, layout$groups[-1]))
  triangle <- chol(plus_identity(dense(crossprod(l2, reduced %*% l2))))
  log_det <- inverted$log_det + 2 * sum(log(diag(triangle)))
  c22 <- dense(l2 %*% tcrossprod(chol2inv(triangle), l2))
  rm(triangle)

  s11 <- with_entries(shapes$first, products$s11)
  parts <- list(s11 = s11, s12 = s12, s22 = products$s22, c1 = c1, c1_s12 = c1_s12, reduced = reduced, c22 = c22)
  # What S12 would be, given the first group.
  across <- function() s12 - like_s12(s11 %*% c1_s12)
  list(
    log_det = log_det,
    times = function(values) dense_times(values, parts, first$effects),
    solve = function(values) dense_solve(values, parts, first$effects),
    precision = function() dense_precision(parts, across(), root, layout),
    whole_precision = function() whole_precision(parts, dense(across())),
    leverage = function() dense_leverage(parts, layout)
  )
}

plus_identity <- function(square) {
  on_diagonal <- seq.int(1, length(square), by = nrow(square) + 1)
  square[on_diagonal] <- square[on_diagonal] + 1
  square
}

dense_times <- function(values, parts, in_first) {
  of_first <- values[in_first, , drop = FALSE]
  of_rest <- values[-in_first, , drop = FALSE]
  rbind(
    dense(parts$s11 %*% of_first) + dense(parts$s12 %*% of_rest),
    dense(crossprod(parts$s12, of_first)) + parts$s22 %*% of_rest
  )
}

dense_solve <- function(values, parts, in_first) {
  of_first <- values[in_first, , drop = FALSE]
  of_rest <- values[-in_first, , drop = FALSE] - dense(crossprod(parts$c1_s12, of_first))
  effects2 <- parts$c22 %*% of_rest
  of_first <- of_first - dense(parts$s12 %*% effects2)
  effects1 <- dense(parts$c1 %*% of_first)
  list(
    effects = rbind(effects1, effects2),
    scores = rbind(of_first - dense(parts$s11 %*% effects1), of_rest - parts$reduced %*% effects2)
  )
}

dense_precision <- function(parts, across, root, layout) {
  width <- length(layout$groups[[1]]$columns)
  side_by_side <- matrix(parts$s11@x, width)
  of_first <- rowSums(matrix(parts$s11@x, width^2)) - side_by_side %*% dense(parts$c1 %*% t(side_by_side))
  of_rest <- lapply(layout$groups[-1], function(group) {
    rows <- group$effects - nrow(across)
    precision_of_group(parts, rows, tcrossprod(root[group$columns, , drop = FALSE]))
  })
  block_diagonal(c(list(of_first - sandwich_blocks(across, parts$c22, width)), of_rest))
}

# For one of the rest, whose effects have these `rows` of its matrices.
precision_of_group <- function(parts, rows, covariance) {
  width <- nrow(covariance)
  variances <- eigen(covariance, symmetric = TRUE, only.values = TRUE)$values
  if (min(variances) < 1e-3 * max(variances, 0.1)) {
    of_rows <- parts$reduced[rows, , drop = FALSE]
    return(diagonal_blocks(parts$reduced, rows, width) - sandwich_blocks(of_rows, parts$c22, width))
  }
  # Away from a singular fit, it follows from how much the data narrow the effects, and no large product is needed.
  narrowing <- length(rows) / width * covariance - diagonal_blocks(parts$c22, rows, width)
  solve(covariance, t(solve(covariance, narrowing)))
}

# The sum of the blocks on the diagonal of bread %*% filling %*% t(bread).
sandwich_blocks <- function(bread, filling, width) {
  if (is.matrix(bread)) {
    product <- bread %*% filling
    dim(product) <- dim(bread) <- c(width, length(bread) / width)
    return(tcrossprod(product, bread))
  }
  rows <- function(k) bread[seq(k, nrow(bread), by = width), , drop = FALSE]
  entry <- function(a, b) sum(dense(crossprod(rows(a), rows(b))) * filling)
  outer(seq_len(width), seq_len(width), Vectorize(entry))
}

whole_precision <- function(parts, across) {
  across_c22 <- across %*% parts$c22
  m11 <- dense(parts$s11 - parts$s11 %*% parts$c1 %*% parts$s11) - tcrossprod(across_c22, across)
  m12 <- across - across_c22 %*% parts$reduced
  rbind(cbind(m11, m12), cbind(t(m12), parts$reduced - parts$reduced %*% parts$c22 %*% parts$reduced))
}

# kronecker(square, square), which turns a block B, as a vector, into square %*% B %*% t(square).
self_kronecker <- function(square) {
  slow <- rep(seq_len(nrow(square)), each = nrow(square))
  fast <- rep(seq_len(nrow(square)), nrow(square))
  square[slow, slow, drop = FALSE] * square[fast, fast, drop = FALSE]
}

# Inverts many positive definite blocks at once, by the sweep operator. Each is a column of `blocks`.
invert_blocks <- function(blocks, width) {
  row <- rep(seq_len(width), width)
  column <- rep(seq_len(width), each = width)
  log_det <- 0
  for (k in seq_len(width)) {
    swept <- blocks[column == k, , drop = FALSE]
    pivots <- swept[k, ]
    divided <- swept / rep(pivots, each = width)
    blocks <- blocks - swept[row, , drop = FALSE] * divided[column, , drop = FALSE]
    divided[k, ] <- -1 / pivots
    blocks[column == k, ] <- divided
    blocks[row == k, ] <- divided
    log_det <- log_det + sum(log(pivots))
  }
  list(blocks = -blocks, log_det = log_det)
}

# A row has only a few effects, so it needs only a few entries of C.
dense_leverage <- function(parts, layout) {
  first <- layout$groups[[1]]
  width <- length(first$columns)
  c1_blocks <- matrix(parts$c1@x, width^2)
  c1_s12 <- dense(parts$c1_s12)
  c22 <- parts$c22
  minus_c12 <- dense(parts$c1_s12 %*% c22)
  n_first <- length(first$effects)
  x1 <- layout$x[, first$columns, drop = FALSE]
  x2 <- layout$x[, -first$columns, drop = FALSE]
  # As vectors, since a matrix of two columns would be taken as pairs of indices.
  at1 <- as.vector(layout$positions[, first$columns])
  at2 <- layout$positions[, -first$columns, drop = FALSE] - n_first

  leverage <- 0
  for (k in seq_len(width)) {
    kth_of_level <- rep(seq(k, n_first, by = width), each = width)
    c11 <- as.vector(c1_blocks[(k - 1) * width + seq_len(width), ]) + rowSums(minus_c12 * c1_s12[kth_of_level, ])
    leverage <- leverage + x1[, k] * rowSums(x1 * c11[at1])
  }
  for (k in seq_len(ncol(x2))) {
    earlier <- at2[, k] - 1L
    within <- rowSums(x2 * c22[as.vector(at2) + earlier * nrow(c22)])
    leverage <- leverage + x2[, k] * (within - 2 * rowSums(x1 * minus_c12[at1 + earlier * n_first]))
  }
  leverage
}
