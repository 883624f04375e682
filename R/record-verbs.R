# The methods by which a table of features keeps its record. Each lets R or dplyr do the work, and then has record.R
# say what still holds. dplyr's are registered only if dplyr is loaded.

#' A Table That Keeps Its Record
#'
#' A table from [et_features()] is a data frame with the class `et_table` in front. Its attribute `"eyetools"` records
#' the cleaning and the models, for [et_methods()] and [et_save()]. The record follows the table through `[`, `subset`,
#' `transform`, `within`, `merge`, `rbind`, `cbind`, dplyr's verbs, `as_tibble`, `pivot_longer`, `separate`, `unite`
#' and `saveRDS`.
#'
#' @section What the methods then say:
#' * After rows are left out: how many, with a gap for your rule.
#' * After a column is renamed: the same, under its new name.
#' * After a column's values are changed: a gap for how it was computed. Setting values to `NA` is no change. To
#'   standardise a predictor and keep its credit, use `scale` in [et_lmer()].
#' * After a reading measure is changed, or a new column is made: nothing. For the methods to report that, use `limits`
#'   or `compute` in [et_lmer()].
#' * After a join that repeats or adds rows, or `summarise`: no count of rows, and a gap in which to say what you did.
#' * After a join of two such tables: the cleaning of the one that has a row for each reader, and the models of both if
#'   they were computed with the same options. Otherwise, a gap.
#' * After `rbind` or `bind_rows` of different tables: only a gap, for their cleaning and their models. `bind_rows`
#'   knows the parts of one table by their features and reading times, so these must be unchanged.
#'
#' @section Where it is lost:
#' R chooses a method by the first table, so give this one first in `merge`, `cbind` and a join. `data.frame`,
#' `aggregate`, `pivot_wider`, `complete` and `unnest` make new tables. [et_lmer()] says when a table has lost its
#' record. You can copy it, as in `attr(new, "eyetools") <- attr(old, "eyetools")`, and must then check the methods
#' yourself.
#'
#' `as.data.frame` gives a plain data frame, which has the record but does not follow it further.
#' @name et_table
NULL

# Base R ----

#' @export
`[.et_table` <- function(x, i, ...) {
  chooses_rows <- !missing(i) && ...length() > "drop" %in% ...names()
  after_slicing(NextMethod(), x, if (chooses_rows) i)
}

#' @export
`[<-.et_table` <- function(x, ..., value) after_assignment(NextMethod(), x)

#' @export
`[[<-.et_table` <- function(x, ..., value) after_assignment(NextMethod(), x)

#' @export
`$<-.et_table` <- function(x, name, value) after_assignment(NextMethod(), x) # nolint: object_name_linter.

#' @export
`names<-.et_table` <- function(x, value) after_renaming(NextMethod(), x)

#' @export
transform.et_table <- function(`_data`, ...) after_assignment(NextMethod(), `_data`) # nolint: object_name_linter.

#' @export
as.data.frame.et_table <- function(x, ...) {
  plain <- keeping_record(NextMethod(), x)
  class(plain) <- setdiff(class(plain), "et_table")
  plain
}

# The record would add hundreds of lines.
#' @exportS3Method utils::str
str.et_table <- function(object, ...) utils::str(without_record(object), ...)

#' @export
merge.et_table <- function(x, y, ...) {
  tables <- list(x, y)
  x <- marked_for_join(x, "x")
  y <- marked_for_join(y, "y")
  after_join(merge(x, y, ...), tables[[1]], tables[[2]])
}

#' @export
rbind.et_table <- function(...) {
  parts <- list(...)
  new <- do.call(rbind, lapply(parts, plain_if_table))
  # Such as stringsAsFactors, which is no part.
  is_option <- (names(parts) %||% character(length(parts))) %in% names(formals(rbind.data.frame))
  parts <- Filter(NROW, parts[!is_option])
  first <- Find(is_et_table, parts)
  if (is.null(first)) new else keeping_record(new, first, bound_record(new, parts))
}

#' @export
cbind.et_table <- function(...) {
  new <- cbind.data.frame(...)
  recycled <- function(table) list(table = table, rows = rep_len(seq_len(nrow(table)), nrow(new)))
  side_by_side(new, lapply(Filter(is_et_table, list(...)), recycled))
}

is_et_table <- function(x) inherits(x, "et_table") && !is.null(record_of(x))

plain_if_table <- function(x) if (is.data.frame(x)) without_record(x) else x

# dplyr, tibble and tidyr ----
# nolint start: object_name_linter. lintr knows only the generics of packages that are imported.

#' @exportS3Method dplyr::dplyr_row_slice
dplyr_row_slice.et_table <- function(data, i, ...) {
  after_slicing(dplyr::dplyr_row_slice(without_record(data), i, ...), data, i)
}

#' @exportS3Method dplyr::dplyr_col_modify
dplyr_col_modify.et_table <- function(data, cols) {
  after_assignment(dplyr::dplyr_col_modify(without_record(data), cols), data)
}

# For what has no generic of its own, such as bind_rows().
#' @exportS3Method dplyr::dplyr_reconstruct
dplyr_reconstruct.et_table <- function(data, template) {
  new <- dplyr::dplyr_reconstruct(data, without_record(template))
  has_grown <- nrow(new) > nrow(template)
  record <- if (has_grown) stacked_record(new, template) else checked_record(new, template, among_values)
  keeping_record(new, template, record)
}

# group_by() can compute a column, as mutate() does.
#' @exportS3Method dplyr::group_by
group_by.et_table <- function(.data, ...) after_assignment(NextMethod(), .data)

#' @exportS3Method dplyr::ungroup
ungroup.et_table <- function(x, ...) keeping_record(NextMethod(), x)

#' @exportS3Method dplyr::rowwise
rowwise.et_table <- function(data, ...) keeping_record(NextMethod(), data)

#' @exportS3Method tibble::as_tibble
as_tibble.et_table <- function(x, ...) after_assignment(tibble::as_tibble(without_record(x), ...), x)

#' @exportS3Method dplyr::summarise
summarise.et_table <- function(.data, ...) after_summary(NextMethod(), .data)

#' @exportS3Method dplyr::reframe
reframe.et_table <- function(.data, ...) after_summary(NextMethod(), .data)

#' @exportS3Method dplyr::count
count.et_table <- function(x, ...) after_summary(NextMethod(), x)

#' @exportS3Method dplyr::group_modify
group_modify.et_table <- function(.data, ...) after_summary(NextMethod(), .data)

#' @exportS3Method tidyr::pivot_longer
pivot_longer.et_table <- function(data, ...) {
  new <- NextMethod()
  keeping_record(new, data, reshaped_record(checked_record(new, data, among_values), "repeated"))
}

#' @exportS3Method tidyr::separate
separate.et_table <- function(data, ...) after_assignment(NextMethod(), data)

#' @exportS3Method tidyr::unite
unite.et_table <- separate.et_table

# NextMethod() passes the marked tables on. dplyr warns of a many-to-many join only if it is called in this way.
#' @exportS3Method dplyr::left_join
left_join.et_table <- function(x, y, ...) {
  tables <- list(x, y)
  x <- marked_for_join(x, "x")
  y <- marked_for_join(y, "y")
  after_join(NextMethod(), tables[[1]], tables[[2]])
}

#' @exportS3Method dplyr::inner_join
inner_join.et_table <- left_join.et_table

#' @exportS3Method dplyr::right_join
right_join.et_table <- left_join.et_table

#' @exportS3Method dplyr::full_join
full_join.et_table <- left_join.et_table

#' @exportS3Method dplyr::cross_join
cross_join.et_table <- left_join.et_table
# nolint end
