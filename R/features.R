# Tables of features.

et_read_corpus <- function(source, ...) call_python("read_corpus", source, ...)

et_corpus <- function(words, fixations = NULL, readers = NULL, ...) {
  et_read_corpus(list(words = words, fixations = fixations, readers = readers), ...)
}

et_example_export <- function(folder = tempfile("export")) call_python("example_export", folder)

et_features <- function(source, per = NULL, add = NULL, ...) {
  table <- call_python("features", source, per = per, add = add, ...)
  given <- if (is.data.frame(source)) list(source) else if (is.list(source)) Filter(is.data.frame, source)
  for (frame in given) table <- restore_types(table, frame)
  table
}

# Python holds ids, words and dates as text. They go back as what they were, so that joins work.
restore_types <- function(table, original) {
  for (name in intersect(names(Filter(is.character, table)), names(original))) {
    before <- original[[name]]
    if (is.character(before)) next
    rows <- match(if (is.numeric(before)) as_numbers(table[[name]]) else table[[name]], plain_column(before))
    if (identical(is.na(before[rows]), is.na(table[[name]]))) table[[name]] <- before[rows]
  }
  table
}

et_surprisal <- function(word, by = NULL, position = NULL, ...) {
  if (!length(word)) return(numeric())
  if (!is_text(word) || anyNA(word)) refuse("`word` must be text without NA, one word in each element.")
  if (is.null(by) && (length(word) == 1 || all(grepl(" ", word)))) {
    warning("`word` takes a word in each element, and all are scored as one text. For sentences, use et_features().",
      call. = FALSE
    )
  }
  text <- text_numbers(by, length(word))
  rows <- data.frame(text_id = text, word_index = word_positions(position, text), word = as.character(word))
  words <- unique(rows)
  clash <- anyDuplicated(words[c("text_id", "word_index")])
  if (clash) {
    refuse(
      "Two different words, one of them '", words$word[clash], "', share a text and a position. Add a column to `by`."
    )
  }
  if (is.null(position)) warn_of_repeats(rows)
  scored <- et_features(words, per = "word", add = "surprisal", ...)
  scored$surprisal[match(paste(rows$text_id, rows$word_index), paste(scored$text_id, scored$word_index))]
}

text_numbers <- function(by, n) {
  keys <- if (is.null(by)) list(integer(n)) else if (is.list(by)) unname(as.list(by)) else list(by)
  if (!length(keys) || any(lengths(keys) != n) || anyNA(keys, recursive = TRUE)) {
    refuse(
      "`by` must give each word's text, without NA: a column such as text_id (not in quotes), or a list of columns."
    )
  }
  combined <- do.call(paste, lapply(keys, function(key) match(key, key)))
  match(combined, unique(combined))
}

word_positions <- function(position, text) {
  if (is.null(position)) return(stats::ave(text, text, FUN = seq_along))
  if (!is.numeric(position) || length(position) != length(text) || anyNA(position) || any(position %% 1 != 0)) {
    refuse("`position` must give each word's place in its text, as whole numbers without NA.")
  }
  position <- position + (min(position) == 0)
  whole <- tapply(position, text, function(places) setequal(places, seq_len(max(places))))
  if (!all(whole)) {
    refuse(
      "Words are missing from ", count(sum(!whole), "text"), " (the first is in row ", match(which(!whole)[1], text),
      "), so the rest would be scored in the wrong context. Score the whole texts first, and filter afterwards."
    )
  }
  as.integer(position)
}

# A table with a row for each reader and word holds each text many times over, and the repeats are easy to predict.
warn_of_repeats <- function(rows) {
  repeats <- tapply(rows$word, rows$text_id, function(words) {
    periods <- Filter(function(k) length(words) %% k == 0, seq_len(length(words) %/% 2))
    any(vapply(periods, function(k) all(words == words[seq_len(k)]), TRUE))
  })
  if (any(repeats)) {
    warning(
      "In ", count(sum(repeats), "text"), " the same words repeat, and were scored as one long text. If these are ",
      "different readers, give `position`, or add the reader to `by`.",
      call. = FALSE
    )
  }
}
