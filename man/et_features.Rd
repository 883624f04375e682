\name{et_features}
\alias{et_features}
\title{Make a Table of Features and Reading Measures}
\description{One table, ready for \code{\link{et_lmer}}.}
\usage{
et_features(source, per = NULL, add = NULL, ...)
}
\arguments{
\item{source}{Anything that \code{\link{et_read_corpus}} takes.}
\item{per}{What a row is, such as \code{"word"} (the default for texts), \code{"fixation"} (the default for a corpus),
\code{"reader-word"} or \code{"reader"}.}
\item{add}{Any of \code{"length"}, \code{"frequency"}, \code{"surprisal"}, \code{"lm_entropy"}, \code{"cosine"} and
\code{"eyelm"}. All by default.}
\item{...}{Options, such as \code{lags = 2}, \code{unit = "nats"} (the default is bits), \code{lm}, \code{bert},
\code{layer}, \code{eyelm}, \code{language} and \code{device}, and those of \code{\link{et_read_corpus}}.}
}
\value{
A data frame. Your own columns keep their types, levels and missing values. The attribute \code{"eyetools"} records the
models, their revisions and the options, for the report that \code{\link{et_save}} writes.
}
\examples{
\dontrun{
et_features(c("Owls hunt mice.", "Rain fell."), add = c("length", "surprisal"))
}
}
