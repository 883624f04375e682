# A table as et_features() would give it: 4 readers of 2 texts of 3 words, with one step of cleaning.
made_table <- function(lm = "gpt2", per = "reader-word", unit = "bits", seed = 1) {
  withr::local_seed(seed)
  table <- data.frame(text_id = rep(c("a", "b"), each = 3), word_index = 1:3, surprisal = stats::runif(6, 2, 20))
  table$eyelm_entropy <- stats::runif(6)
  if (per == "reader-word") {
    table <- data.frame(reader_id = rep(1:4, each = 6), table, gaze = 150 + sample(200, 24))
  }
  with_new_record(table, list(
    columns = list(
      surprisal = list(feature = "surprisal", model = "lm", lag = 0L, sketch = ""),
      eyelm_entropy = list(feature = "eyelm_entropy", model = "eyelm", lag = 0L, sketch = "")
    ),
    n_rows = nrow(table), models = list(lm = list(name = lm), eyelm = list(name = "mine", in_sample = TRUE)),
    unit = unit, options = list(per = per), corpus = list(cleaning = if (per == "reader-word") list("a step"))
  ))
}

table <- made_table()
record <- attr(table, "eyetools")
plain <- without_record(table)
ages <- data.frame(reader_id = 1:4, age = c(20, 31, 25, 40))

# The name of the language model that a column is credited to, or NULL.
credit <- function(table, column = "surprisal") {
  record <- record_of(table)
  record_entry(record, "models", record_entry(record, "columns", column, "model") %||% "none", "name")
}

verbs <- alist(
  x[x$word_index > 1, ], x[c("gaze", "surprisal")], x[-1, 2:5, drop = FALSE], subset(x, gaze > 200, -text_id),
  head(x), x[order(x$gaze), ], unique(x), na.omit(x), split(x, x$text_id)$b, droplevels(x),
  transform(x, z = log(gaze), gaze = gaze / 2), within(x, z <- 1), merge(x, ages), cbind(x, z = 1), cbind(z = 1, x),
  rbind(x[1:3, ], x[10:12, ]), do.call(rbind, split(x, x$reader_id)), stats::setNames(x, names(x)),
  dplyr::filter(x, gaze > 200), dplyr::arrange(x, gaze), dplyr::select(x, gaze, surprisal), dplyr::slice(x, 2:3),
  dplyr::mutate(x, z = gaze - mean(gaze), .by = reader_id), dplyr::relocate(x, gaze), dplyr::rename(x, gd = gaze),
  dplyr::distinct(x, surprisal), dplyr::add_count(x, text_id), dplyr::as_tibble(x)[1:2, ],
  dplyr::left_join(x, ages, "reader_id"), dplyr::inner_join(x, ages[1:2, ], "reader_id"),
  dplyr::semi_join(x, ages[1, ], "reader_id"), dplyr::anti_join(x, ages[1, ], "reader_id"),
  tidyr::unite(x, id, text_id, word_index), tidyr::separate(x, text_id, c("a", NA), sep = 1),
  dplyr::bind_cols(x, z = 1), dplyr::bind_rows(x[1:3, ], x[10:12, ]), dplyr::mutate(dplyr::rowwise(x), z = 1),
  dplyr::group_by(x, reader_id) |> dplyr::filter(gaze > mean(gaze)) |> dplyr::mutate(z = 1) |> dplyr::ungroup(),
  dplyr::group_by(x, reader_id) |> dplyr::select(reader_id, surprisal) |> dplyr::left_join(ages, "reader_id"),
  dplyr::group_by(x, reader_id) |> dplyr::mutate(reader_id = -reader_id) |> dplyr::slice_max(gaze) |> subset(gaze > 0)
)

test_that("each verb keeps the record, and gives what it gives for a plain data frame", {
  for (verb in verbs) {
    result <- eval(verb, list(x = table))
    expected <- eval(verb, list(x = plain))
    expect_identical(record_of(result), record, label = as_code(verb))
    expect_s3_class(result, "et_table")
    expect_identical(without_record(result), expected, label = as_code(verb))
  }
  expect_identical(capture.output(table), capture.output(plain))
  expect_identical(capture.output(str(table)), capture.output(str(plain)))
  expect_identical(capture.output(dplyr::group_by(table, text_id)), capture.output(dplyr::group_by(plain, text_id)))
  expect_identical(table[, "gaze"], plain$gaze)
  expect_identical(unserialize(serialize(table, NULL)), table)
  expect_identical(class(as.data.frame(dplyr::group_by(table, text_id))), "data.frame")
})

test_that("a column that was changed loses its credit, and one that was renamed keeps it", {
  changes <- alist(
    transform(x, surprisal = surprisal * 2), within(x, surprisal <- scale(surprisal)), `$<-`(x, "surprisal", 1),
    `[[<-`(x, "surprisal", value = rev(x$surprisal)), `[<-`(x, 1, "surprisal", 0), cbind(surprisal = 1, x),
    dplyr::mutate(x, surprisal = dplyr::lag(surprisal)), dplyr::group_by(x, surprisal = round(surprisal)),
    dplyr::mutate(dplyr::group_by(x, text_id), surprisal = surprisal - mean(surprisal)),
    dplyr::select(x, reader_id, surprisal = gaze), merge(x["reader_id"], transform(ages, surprisal = age)),
    dplyr::summarise(x, surprisal = mean(surprisal), .by = text_id),
    dplyr::rows_update(x, data.frame(reader_id = 1L, surprisal = 0), "reader_id")
  )
  for (change in changes) {
    changed <- eval(change, list(x = table))
    expect_null(credit(changed), label = as_code(change))
    expect_identical(record_of(changed)$corpus, record$corpus)
  }
  expect_identical(credit(transform(table, surprisal = ifelse(word_index == 1, NA, surprisal))), "gpt2")
  swapped <- dplyr::rename(table, gaze = surprisal, surprisal = gaze)
  expect_identical(list(credit(swapped, "gaze"), credit(swapped)), list("gpt2", NULL))
})

test_that("rows that were repeated, added or summarised have no count", {
  twice <- rbind(ages, ages)
  reshapings <- alist(
    repeated = x[c(1, 1), ], repeated = rbind(x[1:2, ], x[1:2, ]), repeated = dplyr::bind_rows(x[1:2, ], x[1:2, ]),
    repeated = merge(x[1:2, ], twice), repeated = dplyr::full_join(x[1:2, ], ages, "reader_id"),
    repeated = dplyr::slice(x, c(1, 1)), repeated = tidyr::pivot_longer(x[1:2, ], c(gaze, eyelm_entropy)),
    summarised = dplyr::count(x, surprisal),
    summarised = dplyr::group_by(x, surprisal) |> dplyr::summarise(gaze = mean(gaze))
  )
  for (k in seq_along(reshapings)) {
    reshaped <- eval(reshapings[[k]], list(x = table))
    expect_identical(record_of(reshaped)[c("n_rows", "reshaped")], list(n_rows = NULL, reshaped = names(reshapings)[k]))
    expect_identical(credit(reshaped), "gpt2")
  }
  expect_identical(record_of(dplyr::count(table, surprisal)[c(1, 1), ])$reshaped, "summarised")
  expect_warning(evalq(dplyr::left_join(x, twice, "reader_id"), list(x = table, twice = twice), globalenv()), "many")
})

test_that("the rows of another table are never described by this one's record", {
  other <- made_table("pythia", seed = 2)[13:15, ]
  first <- table[1:3, ]
  bindings <- list(
    rbind(first, other), rbind(first, without_record(other)), dplyr::bind_rows(first, other),
    dplyr::bind_rows(as.data.frame(first), other), dplyr::union(first, other), `[<-`(first, 4, , other[1, ])
  )
  for (bound in bindings) {
    expect_identical(record_of(bound)$reshaped, "mixed")
    expect_null(credit(bound))
    expect_null(record_of(bound)$corpus$cleaning)
  }
  expect_null(credit(rbind(first, transform(table[4:6, ], surprisal = 0))))
})

test_that("after a join of two tables, each column has its own model, and the cleaning is that of the measures", {
  keys <- c("text_id", "word_index")
  words <- made_table("pythia", per = "word", seed = 2)
  for (joined in list(merge(words, table, by = keys), dplyr::left_join(words, table, keys))) {
    expect_identical(c(credit(joined, "surprisal.x"), credit(joined, "surprisal.y")), c("pythia", "gpt2"))
    expect_identical(record_of(joined)[c("n_rows", "corpus")], record[c("n_rows", "corpus")])
  }
  in_nats <- made_table("pythia", per = "word", unit = "nats", seed = 2)
  expect_null(credit(merge(table[c(keys, "gaze")], in_nats)))

  # Only a table with parses names spaCy, and means go with their cleaning.
  attr(table, "eyetools")$versions <- list(torch = "2")
  words <- transform(words, mean_gaze = 201:206)
  attr(words, "eyetools")$versions <- list(torch = "2", spacy = "3")
  attr(words, "eyetools")$columns$mean_gaze <- list(feature = "mean", lag = 0L, sketch = "", mean_of = "gaze")
  attr(words, "eyetools")$means <- list(gaze = list(n_values = 24))
  joined <- merge(words, table[1:6, ], by = keys)
  expect_identical(c(credit(joined, "surprisal.x"), record_of(joined)$versions$spacy), c("pythia", "3"))
  expect_identical(record_of(joined)$corpus, record$corpus)
  expect_identical(record_of(joined)$columns$mean_gaze$feature, "unknown")
  attr(words, "eyetools")$corpus <- record$corpus
  expect_identical(record_of(merge(words, table, by = keys))$means$gaze$n_values, 24)

  other <- table
  attr(other, "eyetools")$corpus$cleaning <- list("another step")
  expect_identical(record_of(merge(table, other, by = c("reader_id", keys)))$reshaped, "mixed")
})

test_that("a rescaled EyeLM score is still in-sample", {
  rescaled <- transform(table, eyelm_entropy = 2 * eyelm_entropy)
  expect_warning(suppressMessages(et_lmer(gaze ~ eyelm_entropy, rescaled)), "in-sample")
})

test_that("the methods say what holds after each kind of change", {
  skip_without_python()
  methods_of <- function(data, formula = gaze ~ surprisal) et_methods(quietly(et_lmer(formula, data)))
  attr(table, "eyetools")$corpus$cleaning <- NULL
  expect_match(methods_of(subset(table, reader_id < 4)), "came from gpt2.* Of the 24 rows computed, 6 had been removed")
  expect_no_match(methods_of(transform(table, eyelm_entropy = gaze %% 7), gaze ~ eyelm_entropy), "EyeLM scores")
  expect_match(methods_of(transform(table, surprisal = surprisal / 2)), "To complete: the values of surprisal were")
  in_nats <- made_table("pythia", per = "word", unit = "nats", seed = 2)
  joined <- methods_of(merge(table, in_nats, by = c("text_id", "word_index")), gaze ~ surprisal.x + surprisal.y)
  expect_match(joined, "came from gpt2.*To complete: the values of surprisal.y were changed, or joined")
  means <- dplyr::summarise(table, gaze = mean(gaze), .by = c(text_id, word_index, surprisal))
  expect_match(methods_of(means), "came from gpt2.*To complete: the table was summarised")
  expect_no_match(methods_of(means), "had been removed")
  bound <- methods_of(dplyr::bind_rows(table[1:6, ], made_table("pythia", seed = 2)[7:12, ]))
  expect_match(bound, "rows that its record does not describe")
  expect_no_match(bound, "gpt2|had been removed|the values of")
})
