\name{et_summary}
\alias{et_summary}
\alias{et_methods}
\title{A Model's Tables and Methods Paragraph}
\description{The results that \command{eyetools lmer --json} prints, and a paragraph for a paper's methods section.}
\usage{
et_summary(model)
et_methods(model)
}
\arguments{
\item{model}{A model from \code{\link{et_lmer}}.}
}
\value{
\code{et_summary} gives a list. It holds the data frames \code{fixed}, \code{random}, \code{vif}, \code{excluded} and
\code{dropped}; \code{n_obs}, \code{log_lik}, \code{aic}, \code{r_squared}, \code{singular}, \code{converged} and
\code{messages}; and where they were asked for, \code{comparison}, \code{held_out}, \code{means} and \code{pairs}.
\code{et_methods} gives a string, and needs Python.
}
\examples{
et_summary(et_lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy))$fixed
}
