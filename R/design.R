# A formula held against its table's design: the readers, items and words, what each predictor varies within, and the
# folds. et_lmer() must run without Python, so these are design.py's questions, put in R. The names are in vocabulary.R.

most_condition_codes <- 12

# The columns that have one of the `usual` names, the best name first.
named_as <- function(columns, usual) columns[order(match(fold_name(columns), usual), na.last = NA)]

# The table's own name for each column of the design that it has. One that the formula groups by comes first.
design_columns <- function(groups, known) {
  first <- function(usual, among = known) utils::head(named_as(among, usual), 1)
  grouped <- union(intersect(groups, known), known[fold_name(known) %in% fold_name(groups)])
  Filter(length, list(
    reader = utils::head(c(first(reader_names, grouped), first(reader_names)), 1),
    item = utils::head(c(first(item_names, grouped), first(item_names)), 1),
    text = first("text_id"), region = first(region_names), position = first(position_names),
    spelling = first(spelling_names), fixation = first(fixation_names)
  ))
}

# What the plan calls a column of the table.
planned_name <- function(source, plan) c(names(plan$sources)[plan$sources == source], source)[1]

# Each row's group, as the number of its first row. A missing value is a group too.
group_codes <- function(columns) {
  keys <- do.call(paste, lapply(unname(columns), function(column) match(column, column)))
  match(keys, keys)
}

n_groups <- function(columns) length(unique(group_codes(columns)))

constant_within <- function(values, groups) n_groups(list(groups, values)) == n_groups(list(groups))

varies_within <- function(values, groups) mean(tapply(values, groups, function(own) length(unique(own)) > 1)) > 0.5

# Ids that are reused across the levels of some columns get those levels added.
tell_ids_apart <- function(plan, work) {
  for (unit in c("reader", "item")) {
    option <- paste0("between_", unit, "s")
    if (!length(plan[[option]])) next
    name <- if (!is.null(plan$design[[unit]])) planned_name(plan$design[[unit]], plan)
    if (!isTRUE(name %in% names_in(plan$roles$groups))) {
      refuse(spell(option), " needs a random term for a column such as ", unit, "_id. Add one, or rename that column.")
    }
    parts <- lapply(c(name, plan[[option]]), column_code)
    set_column(work, name, bquote(ifelse(is.na(.(parts[[1]])), NA, paste(..(parts), sep = "_")), splice = TRUE))
  }
}

check_units <- function(plan, work, outcome) {
  rows <- used_rows(work)
  units <- lapply(plan$design, function(source) rows[[planned_name(source, plan)]])
  fixed <- unlist(lapply(formulas_of(plan), function(formula) variables_in(formula[[3]], random = FALSE)))
  predictors <- Filter(function(values) length(unique(values)) > 1, rows[intersect(names_in(fixed), names(rows))])
  if (!plan$repeated && !is.null(units$reader)) {
    check_copies(c(units, predictors), outcome, rownames(rows))
    if (!is.null(units$item)) check_reused_ids(plan, units, predictors)
  }
  for (name in setdiff(intersect(bare_names(fixed), names(predictors)), c(plan$scale, plan$center, plan$curve))) {
    check_codes(predictors[[name]], name, units)
  }
  check_lacking_terms(plan, rows, units, predictors)
}

# As when a reader's file was added twice.
check_copies <- function(columns, outcome, row_names) {
  if (is.matrix(outcome)) return()
  rows <- group_codes(c(columns, list(outcome)))
  copied <- stats::ave(rows %in% rows[duplicated(rows)], group_codes(columns["reader"]), FUN = all)
  varied <- stats::ave(rows, group_codes(columns["reader"]), FUN = function(own) length(unique(outcome[own]))) > 3
  if (!length(later <- which(copied & varied & duplicated(rows)))) return()
  refuse(
    "Row ", row_names[later[1]], " repeats row ", row_names[rows[later[1]]], ", and would count as new evidence. So ",
    "it is with every row of reader ", as.character(columns$reader[later[1]]), ". Delete the ", count(length(later)),
    " that repeat an earlier one: ", listing(row_names[later], 5), ". If they are real, say ",
    spell("repeated", TRUE), "."
  )
}

# Whether the formula lets a predictor's effect differ between the levels of a column, by a slope or by a grouping.
has_slope <- function(plan, predictor, group) {
  any(vapply(plan$roles$bars, function(bar) {
    group %in% names_in(list(bar[[3]])) && predictor %in% names_in(arguments(bar))
  }, TRUE))
}

check_reused_ids <- function(plan, units, predictors) {
  groups <- vapply(plan$design[c("reader", "item")], planned_name, "", plan)
  if (!all(groups %in% names_in(plan$roles$groups))) return()
  keys <- group_codes(units[names(units) != "text"])
  again <- keys %in% keys[duplicated(keys)]
  trials <- group_codes(units[c("reader", "item")])
  twice <- (stats::ave(as.numeric(again), trials) > 0.75)[!duplicated(trials)]
  is_widespread <- function(unit) {
    own <- group_codes(list(unit))[!duplicated(trials)]
    any(tapply(twice, own, sum) >= 2 & tapply(twice, own, mean) > most_repeated)
  }
  if (!is_widespread(units$reader) && !is_widespread(units$item)) return()
  few_levels <- Filter(function(values) length(unique(values)) <= most_condition_codes, predictors)
  parting <- Filter(function(values) varies_within(values[again], keys[again]), few_levels)
  if (!length(parting) || n_groups(c(list(keys), parting)) < 0.9 * length(keys)) return()
  # With both slopes, the test is right whichever the truth is.
  has_both_slopes <- function(name) has_slope(plan, name, groups[1]) && has_slope(plan, name, groups[2])
  unsettled <- Filter(Negate(has_both_slopes), names(parting))
  by_grouping <- intersect(unsettled, names_in(plan$roles$groups))
  if (!length(name <- utils::head(setdiff(unsettled, by_grouping), 1))) return()
  refuse(
    "Readers have the same item once for each ", name, ". If readers were numbered anew in each group or list, name ",
    "that column, as in ", spell("between_readers", name), ". If items were, say ", spell("between_items", name),
    ". If the same people read the same items again, say ", spell("repeated", TRUE), ". If the rows are words or ",
    "regions, call their column word_index or region."
  )
}

# Numbers from 0 or 1 up may be conditions, and a single slope through them would be no test of those.
check_codes <- function(values, name, units) {
  known_number <- fold_name(name) %in% c(count_columns, position_names) || grepl("_lag[0-9]+$", name)
  if (!is.numeric(values) || is.matrix(values) || known_number) return()
  distinct <- sort(unique(values))
  are_few <- length(distinct) %in% 3:most_condition_codes && distinct[1] >= 0 && all(distinct %% 1 == 0)
  count_up <- distinct[1] %in% 0:1 && all(diff(distinct) == 1)
  if (are_few && (count_up && rotates(values, units) || grepl("^(cond|condition|group|list|type)$", fold_name(name)))) {
    refuse(
      name, " holds ", listing(distinct), ", which look like the codes of conditions, and as a number it would get ",
      "one slope. If they are conditions, say ", spell("factor", name), ". If it is a quantity, write as.numeric(",
      name, ") in the formula."
    )
  }
  is_contrast <- all(distinct %in% 0:1) || identical(as.numeric(distinct), c(-1, 1))
  if (!length(distinct) %in% 2:8 || any(distinct %% 1 != 0) || is_contrast) return()
  note(
    name, " holds only ", listing(distinct), " and was taken as a number, with one slope. If these stand for ",
    "conditions, make it a factor with ", spell("factor", name), "."
  )
}

# Conditions belong to whole trials, are about equally common, and come several times for a reader and for an item.
rotates <- function(values, units) {
  if (is.null(units$reader)) return(FALSE)
  crossed <- lapply(units[intersect(c("reader", "item"), names(units))], function(unit) group_codes(list(unit)))
  trials <- if (is.null(units$item)) seq_along(values) else group_codes(crossed)
  sizes <- table(values)
  max(sizes) <= 3 * min(sizes) && constant_within(values, trials) &&
    all(vapply(crossed, function(unit) varies_within(values, unit), TRUE)) &&
    length(unique(trials)) >= 1.5 * n_groups(list(crossed$reader, values))
}

# A predictor that belongs to the word has only as many independent values as there are words, however many read them.
check_lacking_terms <- function(plan, rows, units, predictors) {
  groupings <- unlist(lapply(bars_in(plan$formula), function(bar) groupings_in(bar[[3]])))
  grouped_by <- lapply(groupings, function(grouping) intersect(names_in(list(grouping)), names(rows)))
  of_word <- intersect(c("position", "spelling"), names(units))
  of_text <- intersect(c("item", "text"), names(units))
  parts <- list(reader = intersect("reader", names(units)), item = utils::head(of_text, 1))
  if (length(of_word) && length(of_text)) parts$word <- c(of_text, of_word)
  told <- character()
  for (unit in names(Filter(length, parts))) {
    codes <- group_codes(units[parts[[unit]]])
    telling <- vapply(plan$design[if (unit == "word") of_word else parts[[unit]]], planned_name, "", plan)
    if (nrow(rows) < 1.5 * length(unique(codes)) || any(telling %in% unlist(grouped_by))) next
    is_covered <- function(values) {
      any(vapply(Filter(length, grouped_by), function(names) constant_within(values, group_codes(rows[names])), TRUE))
    }
    own <- Filter(function(values) constant_within(values, codes) && !is_covered(values), predictors)
    if (unit == "word") own <- Filter(function(values) !constant_within(values, group_codes(units[of_text])), own)
    if (!length(lacking <- setdiff(names(own), told))) next
    told <- c(told, lacking)
    columns <- unlist(plan$design[if (unit == "word") c(of_text[1], of_word[1]) else parts[[unit]]])
    caution(
      "The formula has no intercept for each ", unit, ", though each ", unit, " has one value of ", listing(lacking),
      ". Its rows then count as independent, and the p values are too small. Add (1 | ",
      as_code(term_code(columns)), ")."
    )
  }
}

# Each fitted row's unit, that unit's fold, and the column `by` which they were made. An item's versions stay together.
deal_folds <- function(plan, work) {
  by <- plan$fold_by
  units <- as.character(used_rows(work)[[by]])
  if (plan$folds_by_item && !is.null(plan$design$text)) {
    text <- planned_name(plan$design$text, plan)
    texts <- as.character(used_rows(work)[[text]])
    # A column such as sentence_id may count the sentences within each passage, and a filler may have no item.
    if (!constant_within(units, texts)) by <- text
    units <- if (by == text) texts else ifelse(is.na(units), paste("text", texts), units)
  }
  if (plan$folds_by_item && !is.null(plan$design$reader) && !anyNA(units)) {
    units <- joined_versions(units, used_rows(work)[[planned_name(plan$design$reader, plan)]])
  }
  if (anyNA(units)) refuse(by, " is missing in ", count(sum(is.na(units))), ", which then have no fold. Fill it in.")
  unit <- match(units, sorted_levels(units))
  if (max(unit) < plan$folds) {
    refuse("There are only ", max(unit), " values of ", by, " for ", plan$folds, " folds. Lower ", spell("folds"), ".")
  }
  list(unit = unit, by = by, fold = with_seed(plan$seed, sample(rep_len(seq_len(plan$folds), max(unit))))[unit])
}

# Ids such as 1a and 1b, or high1 and low1, are one item if no reader has two of them.
joined_versions <- function(ids, readers) {
  numbers <- sub("^(\\D*\\d+)[^[:alnum:]]*[[:alpha:]]\\w*$|^[[:alpha:]]+[^[:alnum:]]*(\\d+)$", "\\1\\2", ids)
  once_each <- n_groups(list(readers, numbers)) == n_groups(list(readers, ids))
  if (once_each && 1.5 * length(unique(numbers)) <= length(unique(ids))) numbers else ids
}
