\name{et_example_export}
\alias{et_example_export}
\title{A Simulated Export to Practise On}
\description{
Writes a fixation report and an interest-area report, as EyeLink Data Viewer would. In them, 32 simulated readers see 16
items in a Latin square. The fifth word is frequent or rare (\code{freq}), and a plausible object of the verb or not
(\code{plaus}). Rare words add 0.15 to its log gaze duration, and implausible ones 0.08.
}
\usage{
et_example_export(folder = tempfile("export"))
}
\arguments{
\item{folder}{A new or empty folder.}
}
\value{
The folder's name, for \code{\link{et_read_corpus}} or \code{\link{et_features}}.
}
\examples{
\dontrun{
et_read_corpus(et_example_export())
}
}
