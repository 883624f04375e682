"""The tutorial's eighteen models from the maximal structure: `analyze experiment` against a plain loop in R.

The command starts from the export and writes every document. The loop is given the finished table, follows the same
rule of simplification with lme4 and lmerTest on as many cores, and writes only the coefficients.
"""

import sys
import tempfile
from pathlib import Path

import click
import pandas as pd
from _timing import timed

import eyetools

REGIONS = ("before=target-2:target-1", "target=target", "spillover=target+1:target+2")
LOOP = """
suppressMessages(library(lmerTest))
table <- read.csv("results/observations.csv")
table$freq <- ifelse(table$freq == "low", 0.5, -0.5)
table$plaus <- ifelse(table$plaus == "plausible", 0.5, -0.5)
fit_one <- function(region, measure) {
  rows <- table[table$region == region, ]
  binary <- measure %in% c("skipped", "regression_out")
  left <- list(reader_id = c("1", "freq", "plaus", "freq:plaus"), item = c("1", "freq", "plaus", "freq:plaus"))
  bar <- "|"
  repeat {
    bars <- ifelse(lengths(left) > 1, bar, "|")
    random <- sprintf("(0 + %s %s %s)", sapply(left, paste, collapse = " + "), bars, names(left))
    formula <- reformulate(c("freq * plaus", random), if (binary) measure else sprintf("log(%s)", measure))
    model <- suppressMessages(suppressWarnings(
      if (binary) glmer(formula, rows, binomial, glmerControl("bobyqa")) else lmer(formula, rows)
    ))
    if (!isSingular(model) && !length(model@optinfo$conv$lme4$messages) || length(unlist(left)) == 1) break
    if (bar == "|") { bar <- "||"; next }
    sds <- subset(as.data.frame(VarCorr(model)), grp != "Residual")
    sds <- transform(sds, grp = sub("[.][0-9]+$", "", grp), var1 = sub("(Intercept)", "1", var1, fixed = TRUE))
    sds <- sds[order(sds$var1 == "1", !grepl(":", sds$var1), sds$sdcor), ]
    weak <- if (isSingular(model)) sds[sds$sdcor < 1e-4 * sigma(model), ] else sds[1, ]
    for (k in seq_len(nrow(weak))) {
      if (length(unlist(left)) > 1) left[[weak$grp[k]]] <- setdiff(left[[weak$grp[k]]], weak$var1[k])
      left <- Filter(length, left)
    }
  }
  fixed <- coef(summary(model))
  data.frame(region, measure, term = rownames(fixed), by_loop = fixed[, 1], se = fixed[, 2])
}
models <- expand.grid(measure = names(table)[-(1:5)], region = unique(table$region), stringsAsFactors = FALSE)
# The models differ much in their time, so a core takes the next one when it is free.
found <- parallel::mcmapply(
  fit_one, models$region, models$measure,
  SIMPLIFY = FALSE, mc.preschedule = FALSE, mc.cores = as.integer(commandArgs(TRUE))
)
# An error in a worker comes back as its value.
stopifnot(sapply(found, is.data.frame))
write.csv(do.call(rbind, found), "loop.csv")
"""


@click.command(help=__doc__)
@click.option("--cores", default=2, show_default=True, help="For the command, and for the loop.")
@click.option("--quick", is_flag=True, help="One model, on one core.")
def main(cores: int, quick: bool) -> None:
    if quick:
        cores = 1
    with tempfile.TemporaryDirectory() as folder:
        eyetools.example_export(Path(folder, "export"))
        Path(folder, "loop.R").write_text(LOOP)
        command = [sys.executable, "-m", "eyetools", "analyze", "experiment", "export", "--factors", "freq,plaus"]
        command += [f"--region={region}" for region in (REGIONS[1:2] if quick else REGIONS)]
        command += ["--merge-short=80", "--drop-short=80", "--drop-long=1200", "-o", "results"]
        command += ["--measures=gaze"] if quick else []
        ours = timed([*command, f"--cores={cores}"], folder)
        click.echo(f"eyetools {ours}")
        loop = timed(["Rscript", "loop.R", cores], folder)
        click.echo(f"R loop   {loop}")
        click.echo(f"On {cores} core(s), eyetools is {loop.wall / ours.wall:.2f} x as fast.")
        both = pd.read_csv(Path(folder, "results", "effects.csv")).merge(pd.read_csv(Path(folder, "loop.csv")))
    gaps = (both["estimate"] - both["by_loop"]).abs() / both["se"]
    click.echo(f"{len(both)} coefficients differ by a median of {gaps.median():.4f} SE, and at most {gaps.max():.3f}.")


if __name__ == "__main__":
    main()
