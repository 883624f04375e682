# The equations of the random effects, which are nearly all the work of a gradient search.
#
# Z is the model matrix of the random effects, W the rows' weights, S = Z'WZ, and L a root repeated for each level.
# Given the outcome, the effects have the covariance C = L (I + L'SL)^-1 L'. The outcome's own is V = W^-1 + ZLL'Z'.
#
# A solver has `weigh(weights)`, which works out S, and `factor(products, root)`, which takes that S and gives:
#
# log_det           The log determinant of I + L'SL.
# times(B)          SB.
# solve(B)          CB as `effects`, and B - SCB as `scores`. If B is Z'Wy, the scores are Z'V^-1 y.
# precision()       The blocks on the diagonal of Z'V^-1 Z, summed over the levels of each group.
# whole_precision() All of Z'V^-1 Z. Only the dense solver has it.
# leverage()        The diagonal of ZCZ'.

# Beside the largest group, so few effects are always quickest as a dense matrix.
few_effects <- 600
most_dense_entries <- 3e7

solver_for <- function(layout) {
  sizes <- vapply(layout$groups, function(group) length(group$effects), 0)
  n_rest <- sum(sizes[-1])
  if (n_rest == 0 || sizes[1] * n_rest > most_dense_entries) {
    return(sparse_solver(layout))
  }
  if (n_rest <= few_effects) {
    return(dense_solver(layout))
  }
  # Crossed groups fill the factor in, and nested ones do not. An operation on a dense matrix is many times as quick.
  sparse <- sparse_solver(layout)
  if (n_rest^3 < 10 * sparse$operations) dense_solver(layout) else sparse
}

weighted_rows <- function(transposed, weights) {
  with_entries(transposed, transposed@x * rep(weights, each = transposed@p[2]))
}

# The root's block for each level of these groups, as the entries of a sparse matrix.
repeated_root <- function(root, groups) {
  unlist(lapply(groups, function(group) rep(root[group$columns, group$columns], group$n_levels)))
}

blocks_of_groups <- function(groups) {
  if (length(groups) == 1) level_blocks(groups[[1]]) else Matrix::bdiag(lapply(groups, level_blocks))
}

# The sum of the blocks on the diagonal of a matrix, in these `rows`.
diagonal_blocks <- function(square, rows, width) {
  by_level <- matrix(rows, width)
  places <- cbind(as.vector(by_level[rep(seq_len(width), width), ]), rep(rows, each = width))
  matrix(rowSums(matrix(square[places], width^2)), width)
}
