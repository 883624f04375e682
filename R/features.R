# Tables of features.

#' Read and Check a Corpus
#'
#' `et_read_corpus` reads texts, a corpus folder, a published corpus or a tracker's export. `et_corpus` makes a corpus
#' from data frames. No fixation is removed unless an option asks for it.
#'
#' @param source The name of a file or folder, a data frame, a corpus, or several texts. Give a single text as
#'   `list("Owls hunt.")`, since one string is a file's name.
#' @param words A data frame with `text_id`, `word_index` (from 1) and `word`.
#' @param fixations A data frame with `reader_id`, `text_id`, `fixation_index`, `word_index` and `duration` (ms).
#' @param readers A data frame with `reader_id`, and anything else about the readers.
#' @param ... The options below. Give pairs as a named vector or list: `columns = c(reader_id = "subject")`,
#'   `exclude = list(type = c("practice", "filler"))`, `regions = c(critical = "start:end")`.
#' @eval option_section("read_corpus")
#' @return A list of class `et_corpus`: the data frames `words`, `fixations` (or `measures`) and `readers`, and a
#'   `record` of what was done. You may edit the data frames; they are checked again at the next use.
#' @examples
#' \dontrun{
#' corpus <- et_read_corpus("my-study", drop_short = 80)
#' head(corpus$fixations)
#' }
#' @export
et_read_corpus <- function(source, ...) call_python("read_corpus", source, ...)

#' @rdname et_read_corpus
#' @export
et_corpus <- function(words, fixations = NULL, readers = NULL, ...) {
  et_read_corpus(list(words = words, fixations = fixations, readers = readers), ...)
}

#' A Simulated Export to Practise On
#'
#' Writes a fixation report and an interest-area report, as EyeLink Data Viewer would. In them, 32 simulated readers see
#' 16 items in a Latin square. The fifth word is frequent or rare (`freq`), and a plausible object of the verb or not
#' (`plaus`). Rare words add 0.15 to its log gaze duration, and implausible ones 0.08.
#'
#' @param folder A new or empty folder.
#' @return The folder's name, for [et_read_corpus()] or [et_features()].
#' @examples
#' \dontrun{
#' et_read_corpus(et_example_export())
#' }
#' @export
et_example_export <- function(folder = tempfile("export")) call_python("example_export", folder)

#' Make a Table of Features and Reading Measures
#'
#' One table, ready for [et_lmer()].
#'
#' @param source Anything that [et_read_corpus()] takes.
#' @param per,add What a row is, and which features to compute: see the options below.
#' @param ... The options below, and those of [et_read_corpus()].
#' @eval option_section("features")
#' @return A data frame. Your own columns keep their types, levels and missing values. The attribute `"eyetools"`
#'   records the models, their revisions and the options, for the report that [et_save()] writes. It follows the table
#'   as you change it: see [et_table].
#' @examples
#' \dontrun{
#' et_features(c("Owls hunt mice.", "Rain fell."), add = c("length", "surprisal"))
#' }
#' @export
et_features <- function(source, per = NULL, add = NULL, ...) {
  table <- call_python("features", source, per = per, add = add, ...)
  for (frame in frames_in(source)) table <- restore_types(table, frame)
  table
}

frames_in <- function(source) {
  if (is.data.frame(source)) return(list(source))
  if (is.list(source)) Filter(is.data.frame, source) else list()
}

# Python holds ids, words and dates as text. They go back as what they were, so that joins work.
restore_types <- function(table, original) {
  text_columns <- names(Filter(is.character, table))
  for (name in intersect(text_columns, names(original))) {
    before <- original[[name]]
    if (is.character(before)) next
    returned <- table[[name]]
    keys <- if (is.numeric(before)) as_numbers(returned) else returned
    restored <- before[match(keys, plain_column(before))]
    all_found <- identical(is.na(restored), is.na(returned))
    if (all_found) table[[name]] <- restored
  }
  table
}

#' Surprisal of a Column of Words
#'
#' The negative log probability of each word, given the words before it in its text. A vector goes in and a vector comes
#' out, so it fits inside `dplyr::mutate`.
#'
#' @param word The words as displayed, with their punctuation. Every word of each text must be there.
#' @param by Each word's text: a vector, or a list of vectors. The rows of a text need not be together. By default all
#'   the words are one text.
#' @param position Each word's place in its text, counted from 1 or 0. By default, the order of the rows. Give it when
#'   the rows are shuffled, or when a text is there once for each reader.
#' @param ... Options of [et_features()], such as `lm`, `unit` or `boundary_correction`.
#' @return A numeric vector in the order of `word`, in bits unless `unit = "nats"`. With several values of `lm`,
#'   `context_words` or `lm_layer`, a data frame with a column for each, which `mutate` adds when it is given no name.
#' @examples
#' \dontrun{
#' words <- data.frame(item = c(1, 1, 2, 2), word = c("Owls", "hunt.", "Rain", "fell."))
#' dplyr::mutate(words, surprisal = et_surprisal(word, by = item))
#' }
#' @export
et_surprisal <- function(word, by = NULL, position = NULL, ...) {
  if (!length(word)) return(numeric())
  if (!is_text(word) || anyNA(word)) refuse("`word` must be text without NA, one word in each element.")
  looks_like_sentences <- length(word) == 1 || all(grepl(" ", word))
  if (is.null(by) && looks_like_sentences) {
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
  scored_row <- match(paste(rows$text_id, rows$word_index), paste(scored$text_id, scored$word_index))
  columns <- scored[startsWith(names(scored), "surprisal")]
  values <- lapply(columns, function(column) column[scored_row])
  if (length(values) == 1) values[[1]] else list2DF(values)
}

# A number for each of `n` words, which is the same for the words of one text.
text_numbers <- function(by, n) {
  if (is.null(by)) return(rep(1L, n))
  keys <- if (is.list(by)) unname(as.list(by)) else list(by)
  if (!length(keys) || any(lengths(keys) != n) || anyNA(keys, recursive = TRUE)) {
    refuse(
      "`by` must give each word's text, without NA: a column such as text_id (not in quotes), or a list of columns."
    )
  }
  codes <- group_codes(keys)
  match(codes, unique(codes))
}

word_positions <- function(position, text) {
  if (is.null(position)) return(stats::ave(text, text, FUN = seq_along))
  if (!is.numeric(position) || length(position) != length(text) || anyNA(position) || any(position %% 1 != 0)) {
    refuse("`position` must give each word's place in its text, as whole numbers without NA.")
  }
  if (min(position) == 0) position <- position + 1
  is_complete <- tapply(position, text, function(places) setequal(places, seq_len(max(places))))
  if (!all(is_complete)) {
    first_row <- match(which(!is_complete)[1], text)
    refuse(
      "Words are missing from ", count(sum(!is_complete), "text"), " (the first is in row ", first_row,
      "), so the rest would be scored in the wrong context. Score the whole texts first, and filter afterwards."
    )
  }
  as.integer(position)
}

# A table with a row for each reader and word holds each text many times over, and the repeats are easy to predict.
warn_of_repeats <- function(rows) {
  repeats <- tapply(rows$word, rows$text_id, is_periodic)
  if (any(repeats)) {
    warning(
      "In ", count(sum(repeats), "text"), " the same words repeat, and were scored as one long text. If these are ",
      "different readers, give `position`, or add the reader to `by`.",
      call. = FALSE
    )
  }
}

# Whether the words are one run of words, several times over.
is_periodic <- function(words) {
  for (period in seq_len(length(words) %/% 2)) {
    if (length(words) %% period == 0 && all(words == words[seq_len(period)])) return(TRUE)
  }
  FALSE
}
