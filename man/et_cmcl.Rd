\name{et_cmcl}
\alias{et_cmcl}
\alias{et_cmcl_predict}
\alias{et_cmcl_train}
\alias{et_cmcl_score}
\alias{et_cmcl_select}
\alias{et_cmcl_compare}
\title{Predict the Five Reading Measures of CMCL 2021}
\description{
Predict \code{nFix}, \code{FFD}, \code{GPT}, \code{TRT} and \code{fixProp} for each word, train such a model, score
predictions, select features, or compare learners. \code{et_cmcl} is short for \code{et_cmcl_predict}.
}
\usage{
et_cmcl(source, ...)
et_cmcl_predict(source, ...)
et_cmcl_train(table, ...)
et_cmcl_score(predicted, gold, ...)
et_cmcl_select(...)
et_cmcl_compare(...)
}
\arguments{
\item{source}{Texts, or a table of words.}
\item{table, predicted, gold}{Data frames or files with \code{sentence_id}, \code{word_id}, \code{word} and the five
measures.}
\item{...}{The arguments and options of \command{eyetools cmcl}.}
}
\value{What the Python function of that name returns, with its tables as data frames.}
\examples{
\dontrun{
et_cmcl_predict(c("Owls hunt mice.", "Rain fell."))
}
}
