\name{et_save}
\alias{et_save}
\alias{et_plot}
\title{Save or Plot a Result}
\description{\code{et_save} writes a result, whole or not at all. \code{et_plot} draws one.}
\usage{
et_save(x, ...)
et_plot(x, ...)
}
\arguments{
\item{x}{For \code{et_save}: a model, a table, a corpus, a figure or a study. For \code{et_plot}: a model from
\code{\link{et_lmer}}, or anything that \code{\link{et_read_corpus}} takes.}
\item{...}{For \code{et_save}, the name of the file or folder. For \code{et_plot}, the kind of plot:
\code{"coefficients"} or \code{"residuals"} of a model; EyeLM's \code{"scanpath"}, \code{"field"} or
\code{"eccentricity"} of a corpus, with the options \code{text}, \code{reader} and \code{eyelm}.}
}
\details{
A model can be saved under several names at once, and each extension picks a form: \file{.csv}, \file{.tsv},
\file{.xlsx} and \file{.parquet} for the tidy table; \file{.txt}, \file{.md}, \file{.tex} and \file{.json} for all the
tables; \file{.html} for the report; \file{.png}, \file{.svg} and \file{.pdf} for the coefficient plot; \file{.rds} for
the model; \file{.R} for a script that repeats the fit without eyetools. A name with no extension is a folder that gets
every form.
}
\value{\code{et_save} returns \code{x} invisibly. \code{et_plot} returns a figure, which is drawn when printed.}
\examples{
\dontrun{
model <- et_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
et_save(model, "report.html", "model.tex")
et_plot(model, "residuals")
}
}
