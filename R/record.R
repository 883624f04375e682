# A table's record, and what of it stays true when the table is changed. eyetools/record.py gives its parts, and
# record-verbs.R has the methods that call these functions.
#
# Beside the record, the attribute "et_rows" has `n`, the number of rows when one of those methods last saw the table,
# and the `checksums` of the rows as they were made, over the `columns` named.

# The table as it comes from Python. Only a table of features follows its record.
with_new_record <- function(table, record) {
  attr(table, "eyetools") <- record
  if (is.null(record[["n_rows"]])) return(table)
  numbers <- names(Filter(is.numeric, table))
  columns <- intersect(c("word_index", "duration", times_never_zero, names(record$columns)), numbers)
  attr(table, "et_rows") <- list(columns = columns, checksums = row_checksums(table, columns))
  keeping_record(table, table, record)
}

# The record as it holds now. A function that has no method here may have added rows, and copied the attribute.
record_of <- function(table) {
  record <- attr(table, "eyetools", exact = TRUE)
  has_grown <- isTRUE(nrow(table) > attr(table, "et_rows")$n)
  if (has_grown && !is.null(record)) mixed_record(record) else record
}

# `new`, which was made from the table `old`, with a record. Anything but a table is left as it is.
keeping_record <- function(new, old, record = record_of(old)) {
  if (!is.data.frame(new)) return(new)
  if (is.null(record)) return(without_record(new))
  rows <- attr(old, "et_rows")
  rows$n <- nrow(new)
  attr(new, "eyetools") <- record
  attr(new, "et_rows") <- rows
  class(new) <- union("et_table", class(new))
  new
}

without_record <- function(table) {
  class(table) <- setdiff(class(table), "et_table")
  attr(table, "eyetools") <- NULL
  attr(table, "et_rows") <- NULL
  table
}

# Columns ----

# The origin of a column whose values the record cannot vouch for. The methods ask the author about it.
unknown_origin <- list(feature = "unknown", lag = 0L, sketch = "")

# The record without credit for these columns.
without_credit <- function(record, columns) {
  for (name in intersect(columns, names(record$columns))) {
    # A rescaled score is still in-sample, and must be warned of.
    is_of_eyelm <- identical(record$columns[[name]]$model, "eyelm")
    record$columns[[name]] <- c(unknown_origin, if (is_of_eyelm) list(model = "eyelm"))
  }
  record
}

# The record for `new`, with credit only for the columns that still hold the values of `old`. `holds` compares two.
checked_record <- function(new, old, holds, record = record_of(old)) {
  is_kept <- function(name) name %in% names(old) && holds(.subset2(new, name), .subset2(old, name))
  without_credit(record, Filter(Negate(is_kept), intersect(names(record$columns), names(new))))
}

# Whether each row has the value that it had, or none.
same_values <- function(new, old) {
  if (identical(new, old)) return(TRUE)
  is.atomic(new) && length(new) == length(old) && isTRUE(all(is.na(new) | as.vector(new) == as.vector(old)))
}

# Whether each value is one of the old ones, for rows that cannot be matched up. The mean of equal values may be
# rounded otherwise than they are.
among_values <- function(new, old) {
  if (identical(new, old)) return(TRUE)
  if (!is.atomic(new)) return(FALSE)
  others <- new[!is.na(new) & !new %in% old]
  !length(others) || (is.numeric(new) && is.numeric(old) && all(signif(others, 10) %in% signif(old, 10)))
}

# For a table whose columns were assigned to.
after_assignment <- function(new, old) {
  if (!is.data.frame(new)) return(new)
  has_grown <- nrow(new) > nrow(old)
  keeping_record(new, old, if (has_grown) stacked_record(new, old) else checked_record(new, old, same_values))
}

after_renaming <- function(new, old) {
  record <- record_of(old)
  changed <- which(names(new) != names(old))
  moved <- changed[names(old)[changed] %in% names(record$columns)]
  origins <- record$columns[names(old)[moved]]
  record <- without_credit(record, names(new)[changed])
  if (length(moved)) {
    record$columns[names(origins)] <- NULL
    record$columns[names(new)[moved]] <- origins
  }
  keeping_record(new, old, record)
}

# Rows ----

reshapings <- c("repeated", "summarised", "mixed")

# The record of a table whose rows are no longer some of those made, so that their counts cannot be compared. `how` is
# one of `reshapings`, and never takes the place of one that comes later there.
reshaped_record <- function(record, how) {
  if (is.null(record)) return(NULL)
  record["n_rows"] <- list(NULL)
  record$reshaped <- utils::tail(intersect(reshapings, c(record$reshaped, how)), 1)
  record
}

# Of rows from elsewhere, nothing is known: not their cleaning, and not what made their columns.
mixed_record <- function(record) {
  if (is.null(record)) return(NULL)
  record$corpus$cleaning <- NULL
  record$means <- NULL
  reshaped_record(without_credit(record, names(record$columns)), "mixed")
}

# For the rows of `old` that the index `rows` chose.
after_slicing <- function(new, old, rows) {
  if (is.numeric(rows)) {
    rows <- rows[which(rows > 0)]
  }
  has_repeats <- !is.logical(rows) && anyDuplicated(rows) > 0
  record <- record_of(old)
  keeping_record(new, old, if (has_repeats) reshaped_record(record, "repeated") else record)
}

after_summary <- function(new, old) {
  keeping_record(new, old, reshaped_record(checked_record(new, old, among_values), "summarised"))
}

# The record of a table that has more rows than `old`, from tables that cannot be seen, as after dplyr::bind_rows().
# It holds only if every row is one of those that were made.
stacked_record <- function(new, old) {
  made <- attr(old, "et_rows")
  # Any two corpora share their word_index.
  is_comparable <- any(made$columns != "word_index") && all(made$columns %in% names(Filter(is.numeric, as.list(new))))
  if (!is_comparable || !all(row_checksums(new, made$columns) %in% made$checksums)) {
    return(mixed_record(record_of(old)))
  }
  record <- record_of(old)
  noting_repeats(without_credit(record, setdiff(names(new), names(old))), new)
}

# The record of `new`, which is the `parts` one below another.
bound_record <- function(new, parts) {
  records <- lapply(parts, record_of)
  record <- Find(Negate(is.null), records)
  checksums <- lapply(parts, function(part) attr(part, "et_rows")$checksums)
  of_the_corpus <- lapply(records, function(one) one[!names(one) %in% c("columns", "n_rows", "reshaped")])
  if (length(unique(checksums)) > 1 || length(unique(of_the_corpus)) > 1) {
    record <- mixed_record(record)
    if (any(vapply(records, is_simulated, TRUE))) {
      record$corpus$simulated <- TRUE
    }
    return(record)
  }
  for (other in records) {
    differs <- function(name) !identical(other$columns[[name]], record$columns[[name]])
    record <- without_credit(record, Filter(differs, names(record$columns)))
    if (!is.null(other$reshaped)) {
      record <- reshaped_record(record, other$reshaped)
    }
  }
  noting_repeats(record, new)
}

is_simulated <- function(record) isTRUE(record_entry(record, "corpus", "simulated"))

noting_repeats <- function(record, table) {
  ids <- intersect(c("reader_id", "text_id", "word_index", "region", "fixation_index"), names(table))
  are_distinct <- length(ids) > 0 && !anyDuplicated(group_codes(as.list(table)[ids]))
  if (are_distinct) record else reshaped_record(record, "repeated")
}

# A number for each row. The weights are irrational, so that rows with other values get another sum.
row_checksums <- function(table, columns) {
  sums <- numeric(nrow(table))
  for (k in seq_along(columns)) {
    values <- as.numeric(.subset2(table, columns[k]))
    sums <- sums + exp(k / 10) * replace(values, !is.finite(values), -pi)
  }
  sums
}

# Joins ----

# The columns by which a join's rows are traced to those of its two tables.
row_marks <- c(x = ".eyetools_row_x", y = ".eyetools_row_y")

# A table as it goes into a join. One without a record goes as it is.
marked_for_join <- function(table, side) {
  if (!is.data.frame(table) || is.null(record_of(table)$columns)) return(table)
  table <- without_record(table)
  table[[row_marks[[side]]]] <- seq_len(nrow(table))
  table
}

# `new` is the join of the marked tables `x` and `y`.
after_join <- function(new, x, y) {
  sides <- list(list(table = x, rows = new[[row_marks[["x"]]]]), list(table = y, rows = new[[row_marks[["y"]]]]))
  new[intersect(row_marks, names(new))] <- NULL
  side_by_side(new, Filter(function(side) !is.null(side$rows), sides))
}

# `new` with the record of the tables that stand side by side in it. Each side has its `table`, and the row of that
# table for each of `new`.
side_by_side <- function(new, sides) {
  if (!length(sides)) return(new)
  is_whole <- vapply(sides, function(side) !anyNA(side$rows) && !anyDuplicated(side$rows), TRUE)
  records <- lapply(sides, function(side) record_of(side$table))
  has_readers <- vapply(records, function(record) grepl("reader|fixation", toString(record$options$per)), TRUE)
  has_means <- vapply(records, function(record) length(record$means) > 0, TRUE)
  # Where the words' features are joined to each reader's measures, the rows and the cleaning are those of the measures.
  first <- order(!has_readers, !has_means, !is_whole)[1]
  main <- sides[[first]]
  origins <- origins_in(new, main)
  record <- without_credit(records[[first]], setdiff(names(new), names(origins)))
  record$columns[names(origins)] <- origins
  for (other in sides[-first]) {
    record <- with_origins_of(record, record_of(other$table), origins_in(new, other), taken = names(origins))
  }
  if (length(unique(lapply(records[has_readers], record_entry, "corpus", "cleaning"))) > 1) {
    record <- mixed_record(record)
  }
  keeping_record(new, main$table, if (is_whole[first]) record else reshaped_record(record, "repeated"))
}

# The origins of one side's columns, under their names in `new`, where a join may have given them a suffix.
origins_in <- function(new, side) {
  origins <- record_of(side$table)$columns
  found <- list()
  for (name in intersect(names(origins), names(side$table))) {
    values <- .subset2(side$table, name)[side$rows]
    with_suffix <- setdiff(names(new)[startsWith(names(new), name)], names(side$table))
    for (candidate in intersect(c(name, with_suffix), names(new))) {
      if (identical(as.vector(.subset2(new, candidate)), as.vector(values))) {
        found[[candidate]] <- origins[[name]]
      }
    }
  }
  found
}

# The options that the methods do not go by, since each column's origin or model says as much.
own_options <- c("per", "add", "lags", "lm", "bert", "vectors", "context_words", "lm_layer")

# The record with the `origins` of another table's columns, and their models. A record has only one unit, one set of
# options and one EyeLM, so a column that differs in those stays without credit.
with_origins_of <- function(record, other, origins, taken) {
  libraries <- intersect(names(record$versions), names(other$versions))
  shared_facts <- function(one) {
    options <- one$options[!names(one$options) %in% own_options]
    list(one$unit, one$versions[libraries], options, grepl("region", toString(one$options$per)))
  }
  added <- setdiff(names(origins), taken)
  record$columns[added] <- list(unknown_origin)
  if (!identical(shared_facts(record), shared_facts(other))) return(record)
  record$versions <- c(record$versions, other$versions[setdiff(names(other$versions), libraries)])
  for (name in added) {
    origin <- origins[[name]]
    if (!is.null(origin$mean_of)) {
      facts <- other$means[[origin$mean_of]]
      # A mean over readers depends on its table's cleaning and limits.
      if (!identical(record$corpus, other$corpus) || !identical(record$means[[origin$mean_of]] %||% facts, facts)) next
      record$means[[origin$mean_of]] <- facts
    }
    if (!is.null(origin$model)) {
      model <- other$models[[origin$model]]
      role <- free_role(record$models, origin$model, model)
      if (origin$model == "eyelm" && role != "eyelm") next
      record$models[[role]] <- model
      origin$model <- role
    }
    record$columns[[name]] <- origin
  }
  record
}

# A key of `models` that is free, or has this model already.
free_role <- function(models, role, model) {
  while (!is.null(models[[role]]) && !identical(models[[role]], model)) role <- paste0(role, "_joined")
  role
}
