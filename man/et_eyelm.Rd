\name{et_eyelm}
\alias{et_eyelm}
\alias{et_eyelm_train}
\alias{et_eyelm_adapt}
\alias{et_eyelm_score}
\alias{et_eyelm_simulate}
\alias{et_eyelm_evaluate}
\title{EyeLM, a Model of Which Word a Reader Fixates Next}
\description{
Load a model, train one, adapt one to new readers, score a corpus's fixations, simulate readers of new texts, or
cross-validate against baselines.
}
\usage{
et_eyelm(model = NULL)
et_eyelm_train(corpus, ...)
et_eyelm_adapt(corpus, ..., model = NULL)
et_eyelm_score(corpus, ..., model = NULL)
et_eyelm_simulate(source, ..., model = NULL)
et_eyelm_evaluate(corpus, ..., model = NULL)
}
\arguments{
\item{model}{An EyeLM, or the folder of one. By default, the one that comes with eyetools, but
\code{et_eyelm_evaluate} then trains new ones on folds; it also takes a list of models, and \code{"bundled"}.}
\item{corpus, source}{Anything that \code{\link{et_read_corpus}} takes. A corpus must have fixations.}
\item{...}{Options, such as \code{output}, \code{mode}, \code{lm}, \code{epochs} and \code{seed} for training,
\code{unit} for scoring, and \code{readers} for simulating.}
}
\value{
\code{et_eyelm}, \code{et_eyelm_train} and \code{et_eyelm_adapt} give an EyeLM, which \code{\link{et_save}} keeps and
\code{\link{et_features}} takes as \code{eyelm}. \code{et_eyelm_score} gives the fixations with
\code{eyelm_predictability}, \code{eyelm_logit} and \code{eyelm_entropy}. \code{et_eyelm_simulate} gives a corpus, and
\code{et_eyelm_evaluate} a result that prints as a table.
}
\examples{
\dontrun{
simulated <- et_eyelm_simulate(c("Owls hunt mice at night.", "Rain fell all day."), readers = 5)
head(simulated$fixations)
}
}
