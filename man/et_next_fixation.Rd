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
et_proficiency(corpus, score, ...)
}
\arguments{
\item{corpus}{Anything with fixations that \code{\link{et_read_corpus}} takes.}
\item{score}{The names of one or more columns of the readers table.}
\item{...}{\code{output} (a folder for the tables and figures), \code{eyelm}, \code{cross_fit}, \code{unit} and
\code{seed}. For the first study, \code{predictor = "logit"}, \code{controls = TRUE}, and \code{in_sample = TRUE} to use
a model on texts that it has seen. For the second, \code{native = "l1=en"}.}
}
\value{A study, which prints as a summary. \code{$tables} is a list of data frames and \code{$figures} a list of figures;
\code{\link{et_save}} writes them to a folder.}
\examples{
\dontrun{
et_next_fixation("my-study")
et_proficiency("my-study", score = "lextale")
}
}
