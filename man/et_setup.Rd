\name{et_setup}
\alias{et_setup}
\title{Install the Python Half of eyetools}
\description{
Installs the Python package and what it needs into the virtual environment \code{r-eyetools}, where later sessions find
it. Run it once, and again after an update. It downloads several gigabytes.
}
\usage{
et_setup(from = NULL, python = NULL, ...)
}
\arguments{
\item{from}{A folder that holds eyetools' source, or its git address. By default, wherever \pkg{remotes} or \pkg{pak}
installed the R package from. On PyPI the name \code{eyetools} belongs to another project, so it is never used.}
\item{python}{The Python (3.11 or later) to make the environment from. By default one is looked for, and installed if
there is none.}
\item{...}{Passed to \code{\link[reticulate]{virtualenv_install}}, such as \code{pip_options}.}
}
\details{
To use a Python that has eyetools already, set the environment variable \env{RETICULATE_PYTHON} to it instead.
}
\value{The path of the environment's Python, invisibly.}
\examples{
\dontrun{
et_setup("~/Downloads/eyetools")
}
}
