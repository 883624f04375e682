\name{et_next_fixation}
\alias{et_next_fixation}
\alias{et_proficiency}
\title{The Two Studies of the EyeLM Paper, on Any Corpus}
\description{
\code{et_next_fixation} relates the duration, landing position and next saccade of each fixation to EyeLM's scores.
\code{et_proficiency} relates EyeLM's entropy to readers' proficiency scores.
}
\usage{
et_next_fixation(corpus, ...)
et_proficiency(corpus, ...)
}
\arguments{
\item{corpus}{Anything with fixations that \code{\link{et_read_corpus}} takes.}
\item{...}{The options of \command{eyetools analyze}, such as \code{score = "lextale"} for \code{et_proficiency}.}
}
\value{A result that prints as a summary. \code{names()} lists its parts, and \code{$} gives each.}
\examples{
\dontrun{
et_next_fixation("my-study")
et_proficiency("my-study", score = "lextale")
}
}
