\name{et_lmer}
\alias{et_lmer}
\title{Fit a Mixed Model}
\description{
Fits a formula with \pkg{lme4}, as \command{eyetools lmer} does, and returns the model itself. It counts the rows left
out, prints each factor's coding, and checks convergence at any number of rows. Given a data frame, it needs no Python.
}
\usage{
et_lmer(formula, data, family = "gaussian", link = NULL, reml = TRUE,
        where = NULL, factor = NULL, levels = NULL, contrast = NULL,
        reference = NULL, scale = NULL, center = NULL, against = NULL,
        folds = NULL, fold_by = "text_id", seed = 1, means = NULL,
        adjust = "tukey", optimizer = NULL, retry = TRUE, ...)
}
\arguments{
\item{formula}{An \pkg{lme4} formula, or the same as text. It may name only columns of \code{data} and common functions
such as \code{log}, \code{scale} and \code{poly}. Without a random term, \code{lm} or \code{glm} fits it.}
\item{data}{A data frame, or the name of a table's file.}
\item{family, link}{\code{"gaussian"}, \code{"binomial"}, \code{"poisson"}, \code{"gamma"} or
\code{"inverse.gaussian"}, and its link; or a family such as \code{binomial("probit")}.}
\item{reml}{Whether a linear mixed model is fitted by REML. With \code{against} it never is.}
\item{where}{Conditions that a row must meet, as text, or one as a formula: \code{~ gaze >= 80}.}
\item{factor}{Names of columns to take as labels rather than numbers.}
\item{levels}{The order of factors' levels, as in \code{list(cond = c("low", "high"))}.}
\item{contrast}{Factors' codings, as in \code{c(cond = "half")}: \code{"treatment"}, \code{"sum"}, \code{"half"} (-0.5
and +0.5), \code{"successive"} or \code{"helmert"}. Otherwise a factor keeps the contrasts it has.}
\item{reference}{Factors' baselines, as in \code{c(cond = "low")}.}
\item{scale, center}{Names of columns to standardise, or only to centre, over the rows fitted.}
\item{against, folds, fold_by, seed}{A smaller model to test against: see \code{\link{et_compare}}.}
\item{means, adjust}{Factors to give marginal means and pairwise contrasts for, as in \code{"cond"} or
\code{"cond | group"}, and the adjustment of their p values.}
\item{optimizer}{\code{"nloptwrap"}, \code{"bobyqa"}, \code{"Nelder_Mead"} or \code{"nlminbwrap"}.}
\item{retry}{Whether to try the other optimizers when a fit is singular or does not converge. The formula is never
changed, and a warning says what was tried.}
\item{...}{Nothing: an unknown option is refused, with a hint.}
}
\value{
An \code{lmerModLmerTest}, \code{glmerMod}, \code{lm} or \code{glm}, on which \code{summary}, \code{anova},
\code{predict}, \code{update} and \pkg{emmeans} work. New data for \code{predict} must be scaled as the fitted data
were. After \code{where} or any option that codes or scales, \code{update} with other \code{data} stops (\code{.used} is
not found), since it would ignore those options: call \code{et_lmer} again. \code{\link{et_summary}} gives its tables, and \code{\link{et_save}} writes them.
}
\examples{
model <- et_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy, where = ~ Days >= 2)
summary(model)
}
