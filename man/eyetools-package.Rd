\name{eyetools-package}
\alias{eyetools-package}
\alias{eyetools}
\title{From Texts and an Eye Tracker's Export to a Mixed-Model Table}
\description{
Run \code{\link{et_setup}} once. Then \code{\link{et_features}} makes a table, \code{\link{et_lmer}} fits it and
\code{\link{et_save}} writes the results. \code{\link{et_example_export}} gives data to practise on, and
\code{vignette("eyetools")}, if it was built, goes through them.
}
\section{Python}{
Everything but the fitting itself is done by the Python package, which starts on first use. Its notes arrive as
messages, and its errors as conditions of class \code{eyetools_error}.

A flag of the command line is an argument here: \code{--cross-fit 3} is \code{cross_fit = 3}, and \code{--no-bos} is
\code{bos = FALSE}.

A result that is no table, corpus or lme4 model has class \code{et_object}. It prints, \code{names()} lists its parts,
and \code{$} gives each as an R value. It lasts for one R session: keep it with \code{\link{et_save}}, not
\code{saveRDS}.
}
\keyword{package}
