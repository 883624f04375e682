\name{et_compare}
\alias{et_compare}
\title{Test a Model Against a Smaller One}
\description{
Fits both models by maximum likelihood to the rows that both can use, and makes a likelihood-ratio test. Models that
are not nested get no p value.
}
\usage{
et_compare(formula, against, data, ...)
}
\arguments{
\item{formula, against}{The formulas of the larger and the smaller model.}
\item{data}{A data frame, or the name of a table's file.}
\item{...}{Options of \code{\link{et_lmer}}. \code{folds = 10} adds the gain in log-likelihood on held-out values of
\code{fold_by} (texts, by default), which \code{seed} deals into folds.}
}
\value{
A data frame of one row: \code{chisq}, \code{df}, \code{p_value}, \code{delta_log_lik}, \code{n_obs}, whether either fit
is \code{singular} and both \code{converged}; and with \code{folds}, \code{held_out_gain} in nats a row,
\code{held_out_std_error} and the one-sided \code{held_out_p_value}.
}
\examples{
et_compare(Reaction ~ Days + (1 | Subject), Reaction ~ (1 | Subject), lme4::sleepstudy,
           folds = 6, fold_by = "Subject")
}
