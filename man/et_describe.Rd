\name{et_describe}
\alias{et_describe}
\title{Observed Means by Condition}
\description{
Averages each measure for each reader in each cell, and then over readers. A missing value is left out, never taken as
0, and a yes-or-no measure gives a proportion.
}
\usage{
et_describe(data, by = NULL, measures = NULL, ...)
}
\arguments{
\item{data}{A data frame from \code{\link{et_features}}, or the name of a table's file.}
\item{by}{The names of the columns that make the cells.}
\item{measures}{The names of the columns to average. By default, the table's reading measures.}
\item{...}{\code{over = "item"} averages over items instead of readers.}
}
\value{
A data frame with \code{measure}, the cell, \code{mean}, the \code{std_dev} and \code{std_error} of the readers' means,
\code{n} readers and \code{n_obs} rows.
}
\examples{
\dontrun{
et_describe(regions, by = c("region", "cond"), measures = c("gaze", "skipped"))
}
}
