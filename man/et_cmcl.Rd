\name{et_cmcl}
\alias{et_cmcl}
\alias{et_cmcl_predict}
\alias{et_cmcl_train}
\alias{et_cmcl_score}
\alias{et_cmcl_evaluate}
\alias{et_cmcl_select}
\alias{et_cmcl_compare}
\title{Predict the Five Reading Measures of CMCL 2021}
\description{
Load a model, predict \code{nFix}, \code{FFD}, \code{GPT}, \code{TRT} and \code{fixProp} for each word (on the task's
scale of 0 to 100, not in ms), train a model, score predictions, cross-validate, select features, or compare regressors.
}
\usage{
et_cmcl(model = NULL)
et_cmcl_predict(source, ...)
et_cmcl_train(table, ...)
et_cmcl_score(predicted, gold, ...)
et_cmcl_evaluate(table, ...)
et_cmcl_select(tables, ...)
et_cmcl_compare(table, ...)
}
\arguments{
\item{model}{The folder of a trained model. By default, the one that comes with eyetools.}
\item{source}{Texts, or a table of words.}
\item{table, predicted, gold}{Data frames or files with \code{sentence_id}, \code{word_id}, \code{word} and the five
measures.}
\item{tables}{One such table, or a list of them.}
\item{...}{For predicting, \code{model}, \code{intervals = TRUE}, and \code{heatmap} (a file) with \code{measure}. For
training and evaluating, \code{recipe} (\code{"best"} or \code{"paper"}), \code{output}, \code{folds} and \code{seed}.
For those and the searches, the features: \code{add}, \code{extra}, \code{lm}, \code{bert} and \code{layer}. A misspelt
option lists the rest.}
}
\value{\code{et_cmcl} and \code{et_cmcl_train} give a model, and the others their tables as data frames.}
\examples{
\dontrun{
et_cmcl_predict(c("Owls hunt mice.", "Rain fell."))
}
}
