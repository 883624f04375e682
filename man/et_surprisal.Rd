\name{et_surprisal}
\alias{et_surprisal}
\title{Surprisal of a Column of Words}
\description{
The negative log probability of each word, given the words before it in its text. A vector goes in and a vector comes
out, so it fits inside \code{dplyr::mutate}.
}
\usage{
et_surprisal(word, by = NULL, position = NULL, ...)
}
\arguments{
\item{word}{The words as displayed, with their punctuation. Every word of each text must be there.}
\item{by}{Each word's text: a vector, or a list of vectors. The rows of a text need not be together. By default all the
words are one text.}
\item{position}{Each word's place in its text, counted from 1 or 0. By default, the order of the rows. Give it when the
rows are shuffled, or when a text is there once for each reader.}
\item{...}{Options of \code{\link{et_features}}, such as \code{lm}, \code{unit} or \code{boundary_correction}.}
}
\value{A numeric vector in the order of \code{word}, in bits unless \code{unit = "nats"}.}
\examples{
\dontrun{
words <- data.frame(item = c(1, 1, 2, 2), word = c("Owls", "hunt.", "Rain", "fell."))
dplyr::mutate(words, surprisal = et_surprisal(word, by = item))
}
}
