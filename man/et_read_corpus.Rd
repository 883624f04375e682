\name{et_read_corpus}
\alias{et_read_corpus}
\alias{et_corpus}
\title{Read and Check a Corpus}
\description{
\code{et_read_corpus} reads texts, a corpus folder, a published corpus or a tracker's export. \code{et_corpus} makes a
corpus from data frames.
}
\usage{
et_read_corpus(source, ...)
et_corpus(words, fixations = NULL, readers = NULL, ...)
}
\arguments{
\item{source}{The name of a file or folder, a data frame, a corpus, or several texts. Give a single text as
\code{list("Owls hunt.")}, since one string is a file's name.}
\item{words}{A data frame with \code{text_id}, \code{word_index} (from 1) and \code{word}.}
\item{fixations}{A data frame with \code{reader_id}, \code{text_id}, \code{fixation_index}, \code{word_index} and
\code{duration} (ms).}
\item{readers}{A data frame with \code{reader_id}, and anything else about the readers.}
\item{...}{Options, such as \code{format}, \code{columns = c(reader_id = "subject")}, \code{encoding},
\code{exclude = list(type = c("practice", "filler"))}, \code{regions = c(critical = "start:end")}, \code{item_table},
\code{drop_short = 80} or \code{drop_blinks = TRUE}. No fixation is removed unless an option asks for it.}
}
\value{
A list of class \code{et_corpus}: the data frames \code{words}, \code{fixations} and \code{readers}, and a
\code{record} of what was done. You may edit the data frames; they are checked again at the next use.
}
\examples{
\dontrun{
corpus <- et_read_corpus("my-study", drop_short = 80)
head(corpus$fixations)
}
}
