# A formula checked against its table's design: the readers, items and words, and what each predictor varies within.
# et_lmer() must run without Python, so this asks in R what design.py asks in Python. The names are in vocabulary.R.

most_condition_codes <- 12

# eyetools' own columns of small whole numbers, which nobody takes for the codes of conditions.
count_columns <- c(
  "length", "word_index", "fixation_index", "sentence_index", "n_fixations", "nscd", "nlp", "landing", "first_landing",
  "line", "line_change_in", "line_change_out", "saccade_amplitude", "sentence_position", "dependency", "n_readers"
)

# The columns that have one of the `usual` names, the best name first.
named_as <- function(columns, usual) columns[order(match(fold_name(columns), usual), na.last = NA)]

# A list with the table's name for its reader, item, text, region, position, spelling and fixation, if it has them.
# For readers and items, a column that the formula `groups` by is preferred.
design_columns <- function(groups, known) {
  grouped <- union(intersect(groups, known), known[fold_name(known) %in% fold_name(groups)])
  candidates <- list(
    reader = c(named_as(grouped, reader_names), named_as(known, reader_names)),
    item = c(named_as(grouped, item_names), named_as(known, item_names)),
    text = named_as(known, "text_id"),
    region = named_as(known, region_names),
    position = named_as(known, position_names),
    spelling = named_as(known, spelling_names),
    fixation = named_as(known, fixation_names)
  )
  lapply(Filter(length, candidates), utils::head, 1)
}

# What the plan calls a column of the table.
planned_name <- function(source, plan) {
  renamed <- names(plan$sources)[plan$sources == source]
  if (length(renamed)) renamed[1] else source
}

# Each row's group by a list of columns, as the number of the group's first row. A missing value is a group too.
group_codes <- function(columns) {
  codes <- lapply(unname(columns), first_rows)
  as.integer(Reduce(pair_codes, codes))
}

first_rows <- function(column) {
  # match() would turn a factor into text.
  if (is.factor(column)) column <- as.integer(column)
  match(column, column)
}

# By sorting, since pasting or hashing the codes of a corpus takes longer than fitting its model.
pair_codes <- function(left, right) {
  sorted <- order(left, right, method = "radix")
  starts_group <- c(TRUE, diff(left[sorted]) != 0L | diff(right[sorted]) != 0L)[seq_along(sorted)]
  replace(left, sorted, sorted[starts_group][cumsum(starts_group)])
}

n_distinct <- function(values) length(unique(values))

n_groups <- function(columns) {
  codes <- group_codes(columns)
  sum(codes == seq_along(codes))
}

constant_within <- function(values, groups) {
  codes <- group_codes(list(values))
  all(codes == codes[group_codes(list(groups))])
}

# Whether most groups have more than one value.
varies_within <- function(values, groups) mean(tapply(values, groups, n_distinct) > 1) > 0.5

# Adds to each reader's or item's id the levels of the columns across which ids are reused.
tell_ids_apart <- function(plan, work) {
  for (unit in c("reader", "item")) {
    option <- paste0("between_", unit, "s")
    if (!length(plan[[option]])) next
    source <- plan$design[[unit]]
    if (is.null(source) || !planned_name(source, plan) %in% names_in(plan$roles$groups)) {
      refuse(spell(option), " needs a random term for a column such as ", unit, "_id. Add one, or rename that column.")
    }
    name <- planned_name(source, plan)
    parts <- lapply(c(name, plan[[option]]), column_code)
    new_ids <- bquote(ifelse(is.na(.(column_code(name))), NA, paste(..(parts), sep = "_")), splice = TRUE)
    set_column(work, name, new_ids)
  }
}

# Runs the checks of this file. Each gets `units`, the values of the design's columns in the rows to be fitted.
check_units <- function(plan, work, outcome) {
  rows <- used_rows(work)
  units <- lapply(plan$design, function(source) rows[[planned_name(source, plan)]])
  fixed <- unlist(lapply(formulas_of(plan), fixed_variables))
  predictors <- rows[intersect(names_in(fixed), names(rows))]
  predictors <- Filter(function(values) n_distinct(values) > 1, predictors)

  # Most tables have one row for each reader and word, and then neither check can find anything.
  keys <- if (is.null(units$item)) units else units[names(units) != "text"]
  if (!plan$repeated && !is.null(units$reader) && n_groups(keys) < nrow(rows)) {
    check_copied_rows(c(units, predictors), outcome, rownames(rows))
    if (!is.null(units$item)) {
      check_reused_ids(plan, units, predictors)
    }
  }
  # A column that the user scales, smooths or draws a curve for is known to be a quantity.
  smooths <- gather(formulas_of(plan), smooth_terms)
  quantities <- c(plan$scale, plan$center, plan$curve, names_in(gather(smooths, smoothed)))
  for (name in setdiff(intersect(bare_names(fixed), names(predictors)), quantities)) {
    check_condition_codes(predictors[[name]], name, units)
  }
  check_lacking_intercepts(plan, rows, units, predictors)
}

# Refuses a reader whose every row is there twice, as when a file was added twice.
check_copied_rows <- function(columns, outcome, row_names) {
  if (is.matrix(outcome)) return()
  original <- group_codes(c(columns, list(outcome)))
  reader <- group_codes(columns["reader"])
  has_copy <- original %in% original[duplicated(original)]
  reader_is_copied <- stats::ave(has_copy, reader, FUN = all)
  # Rows with only a few different outcomes can agree by chance.
  n_outcomes <- stats::ave(original, reader, FUN = function(rows) n_distinct(outcome[rows]))
  copies <- which(reader_is_copied & n_outcomes > 3 & duplicated(original))
  if (!length(copies)) return()
  first <- copies[1]
  refuse(
    "Row ", row_names[first], " repeats row ", row_names[original[first]], ", and would count as new evidence. So ",
    "it is with every row of reader ", as.character(columns$reader[first]), ". Delete the ", count(length(copies)),
    " that repeat an earlier one: ", listing(row_names[copies], 5), ". If they are real, say ",
    spell("repeated", TRUE), "."
  )
}

# Whether the formula lets a predictor's effect differ between the levels of a column, by a slope or by a grouping.
has_slope <- function(plan, predictor, group) {
  for (bar in plan$roles$bars) {
    if (group %in% names_in(list(bar[[3]])) && predictor %in% names_in(arguments(bar))) return(TRUE)
  }
  FALSE
}

# Refuses a table in which readers have an item once for each level of a predictor. The ids may have been numbered
# anew in each group, and the model would then take different people or items for the same.
check_reused_ids <- function(plan, units, predictors) {
  id_names <- vapply(plan$design[c("reader", "item")], planned_name, "", plan)
  groups <- names_in(plan$roles$groups)
  if (!all(id_names %in% groups)) return()
  keys <- group_codes(units[names(units) != "text"])
  is_repeated <- tabulate(keys, length(keys))[keys] > 1
  if (!repeats_are_widespread(is_repeated, units)) return()

  # The predictors that differ between the repeats must account for nearly all of them.
  few_levels <- Filter(function(values) n_distinct(values) <= most_condition_codes, predictors)
  differing <- Filter(function(values) varies_within(values[is_repeated], keys[is_repeated]), few_levels)
  if (!length(differing) || n_groups(c(list(keys), differing)) < 0.9 * length(keys)) return()

  for (name in setdiff(names(differing), groups)) {
    # With both slopes, the test is right whether or not the ids are reused.
    if (has_slope(plan, name, id_names[1]) && has_slope(plan, name, id_names[2])) next
    refuse(
      "Readers have the same item once for each ", name, ". If readers were numbered anew in each group or list, name ",
      "that column, as in ", spell("between_readers", name), ". If items were, say ", spell("between_items", name),
      ". If the same people read the same items again, say ", spell("repeated", TRUE), ". If the rows are words or ",
      "regions, call their column word_index or region."
    )
  }
}

# Whether some reader or item has much of its trials twice. `is_repeated` says so of each row.
repeats_are_widespread <- function(is_repeated, units) {
  trial <- group_codes(units[c("reader", "item")])
  starts_trial <- !duplicated(trial)
  share_repeated <- stats::ave(as.numeric(is_repeated), trial)
  trial_is_repeated <- share_repeated[starts_trial] > 0.75
  for (unit in c("reader", "item")) {
    owner <- group_codes(units[unit])[starts_trial]
    n_repeated <- tapply(trial_is_repeated, owner, sum)
    share <- tapply(trial_is_repeated, owner, mean)
    if (any(n_repeated >= 2 & share > most_repeated)) return(TRUE)
  }
  FALSE
}

# A few whole numbers may stand for conditions, and a single slope through them would be no test of those.
check_condition_codes <- function(values, name, units) {
  is_known_number <- fold_name(name) %in% c(count_columns, position_names) || grepl("_lag[0-9]+$", name)
  if (!is.numeric(values) || is.matrix(values) || is_known_number) return()
  distinct <- sort(unique(values))
  if (any(distinct %% 1 != 0)) return()

  if (length(distinct) %in% 3:most_condition_codes && distinct[1] >= 0) {
    has_condition_name <- fold_name(name) %in% c("cond", "condition", "group", "list", "type")
    counts_up <- distinct[1] %in% 0:1 && all(diff(distinct) == 1)
    if (has_condition_name || (counts_up && rotates_like_conditions(values, units))) {
      refuse(
        name, " holds ", listing(distinct), ", which look like the codes of conditions, and as a number it would get ",
        "one slope. If they are conditions, say ", spell("factor", name), ". If it is a quantity, write as.numeric(",
        name, ") in the formula."
      )
    }
  }
  is_contrast <- all(distinct %in% 0:1) || identical(as.numeric(distinct), c(-1, 1))
  if (length(distinct) %in% 2:8 && !is_contrast) {
    note(
      name, " holds only ", listing(distinct), " and was taken as a number, with one slope. If these stand for ",
      "conditions, make it a factor with ", spell("factor", name), "."
    )
  }
}

# Conditions are about equally common, belong to whole trials, vary within readers and items, and recur for a reader.
rotates_like_conditions <- function(values, units) {
  if (is.null(units$reader)) return(FALSE)
  sizes <- table(values)
  if (max(sizes) > 3 * min(sizes)) return(FALSE)
  reader <- group_codes(units["reader"])
  if (!varies_within(values, reader)) return(FALSE)
  trial <- seq_along(values)
  if (!is.null(units$item)) {
    if (!varies_within(values, group_codes(units["item"]))) return(FALSE)
    trial <- group_codes(units[c("reader", "item")])
  }
  constant_within(values, trial) && n_distinct(trial) >= 1.5 * n_groups(list(reader, values))
}

# The units that can have an intercept: reader, item and word, as far as the design's columns (`present`) show them.
# Each has the columns that identify it (`key`), those of which any in a random term will do (`enough`), and those
# that a message recommends (`advised`).
intercept_units <- function(present) {
  text_columns <- intersect(c("item", "text"), present)
  word_columns <- intersect(c("position", "spelling"), present)
  units <- list()
  if ("reader" %in% present) {
    units$reader <- list(key = "reader", enough = "reader", advised = "reader")
  }
  if (length(text_columns)) {
    item <- text_columns[1]
    units$item <- list(key = item, enough = item, advised = item)
    if (length(word_columns)) {
      key <- c(text_columns, word_columns)
      units$word <- list(key = key, enough = word_columns, advised = c(item, word_columns[1]))
    }
  }
  units
}

# A predictor that belongs to the word has only as many independent values as there are words, however many read them.
# So the formula needs an intercept for each word, and likewise for readers and items.
check_lacking_intercepts <- function(plan, rows, units, predictors) {
  groupings <- unlist(lapply(bars_in(plan$formula), function(bar) groupings_in(bar[[3]])))
  groupings <- c(groupings, smooth_groups(plan$formula))
  grouped_by <- lapply(groupings, function(grouping) intersect(names_in(list(grouping)), names(rows)))
  groups <- lapply(Filter(length, grouped_by), function(columns) group_codes(rows[columns]))
  has_intercept <- function(values) any(vapply(groups, constant_within, TRUE, values = values))

  reported <- character()
  candidates <- intercept_units(names(units))
  for (unit in names(candidates)) {
    columns <- candidates[[unit]]
    is_in_formula <- any(vapply(plan$design[columns$enough], planned_name, "", plan) %in% unlist(grouped_by))
    if (is_in_formula) next
    codes <- group_codes(units[columns$key])
    has_several_rows <- nrow(rows) >= 1.5 * n_distinct(codes)
    if (!has_several_rows) next

    of_unit <- Filter(function(values) constant_within(values, codes) && !has_intercept(values), predictors)
    if (unit == "word") {
      # What is the same for all of a text's words belongs to the item.
      texts <- group_codes(units[setdiff(columns$key, columns$enough)])
      of_unit <- Filter(function(values) !constant_within(values, texts), of_unit)
    }
    lacking <- setdiff(names(of_unit), reported)
    if (!length(lacking)) next
    reported <- c(reported, lacking)
    caution(
      "The formula has no intercept for each ", unit, ", though each ", unit, " has one value of ", listing(lacking),
      ". Its rows then count as independent, and the p values are too small. Add (1 | ",
      as_code(term_code(unlist(plan$design[columns$advised]))), ")."
    )
  }
}
