"""The tutorial's eighteen models from the maximal structure: `analyze experiment` against a plain loop in R.

The command starts from the export and writes every document. The loop is given the finished table, follows the same
rule of simplification with lme4 and lmerTest, and writes only the coefficients.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pandas as pd

import eyetools

REGIONS = ("before=target-2:target-1", "target=target", "spillover=target+1:target+2")
LOOP = """
suppressMessages(library(lmerTest))
table <- read.csv("results/observations.csv")
table$freq <- ifelse(table$freq == "low", 0.5, -0.5)
table$plaus <- ifelse(table$plaus == "plausible", 0.5, -0.5)
found <- NULL
for (region in unique(table$region)) for (measure in names(table)[-(1:5)]) {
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
  found <- rbind(found, data.frame(region, measure, term = rownames(fixed), by_loop = fixed[, 1], se = fixed[, 2]))
}
write.csv(found, "loop.csv")
"""


def timed(command: list[str], folder: str) -> str:
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    wall, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return f"{wall:6.1f} s on the clock, {cpu:6.1f} s of CPU"


@click.command(help=__doc__)
@click.option("--cores", default=2, show_default=True)
@click.option("--quick", is_flag=True, help="One model.")
def main(cores: int, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        eyetools.example_export(Path(folder, "export"))
        Path(folder, "loop.R").write_text(LOOP)
        command = [sys.executable, "-m", "eyetools", "analyze", "experiment", "export", "--factors", "freq,plaus"]
        command += [f"--region={region}" for region in (REGIONS[1:2] if quick else REGIONS)]
        command += ["--merge-short=80", "--drop-short=80", "--drop-long=1200", "-o", "results"]
        command += ["--measures=gaze", "--cores=1"] if quick else [f"--cores={cores}"]
        click.echo(f"eyetools  {timed(command, folder)}")
        click.echo(f"R loop    {timed(['Rscript', 'loop.R'], folder)}")
        both = pd.read_csv(Path(folder, "results", "effects.csv")).merge(pd.read_csv(Path(folder, "loop.csv")))
    gaps = (both["estimate"] - both["by_loop"]).abs() / both["se"]
    click.echo(f"{len(both)} coefficients differ by a median of {gaps.median():.4f} SE, and at most {gaps.max():.3f}.")


if __name__ == "__main__":
    main()
