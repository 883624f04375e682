"""Whether `et_lmer` finds what lmerTest and glmer (with bobyqa) find by hand, on real and simulated data.

./run python analyses/gradient_agreement.py FOLDER

lme4's fits are kept with their data in FOLDER/cases, and used again. eyetools' fits are made anew in every run, and
FOLDER/fits.csv gets a row for each. The cases need lme4 2.0 or later.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from _timing import ONE_THREAD

from eyetools.mixed.requests import SCRIPTS

SAME_OPTIMUM = 0.01  # in log-likelihood
# For each column of gaps: its label, and the most that counts as agreement at the same optimum.
LIMITS = {"estimate_gap": ("estimates, in SEs", 0.01), "se_gap": ("SEs, in %", 1), "df_gap": ("df, in %", 2)}
QUICK_CASES = "^(sleepstudy-slope-reml|cbpp-herd-binomial_logit|simulated-nested-plain-)"
FIT_DEFAULTS = {"log_lik": np.nan, "n_obs": np.nan, "singular": False, "converged": False, "error": ""}


def fit_cases(folder: Path, corpora: Path, pattern: str, with_product: bool) -> list[dict[str, Any]]:
    command = ["Rscript", "gradient_agreement.R", str(folder.resolve()), str(corpora.resolve()), pattern]
    if with_product:
        command.append(SCRIPTS)
    done = subprocess.run(
        command, cwd=Path(__file__).parent, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, text=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def largest_gap(ours: pd.Series, theirs: pd.Series, unit: pd.Series) -> float:
    """A figure that only one of the fits gives is infinitely far off, so that it cannot pass unseen."""
    gaps = ((ours - theirs) / unit).abs()
    return gaps.mask(ours.isna() != theirs.isna(), np.inf).max()


def gaps_between(product: dict[str, Any], reference: dict[str, Any]) -> dict[str, float]:
    if "error" in product or "error" in reference:
        return dict.fromkeys(LIMITS, np.nan)
    tables = (pd.DataFrame(fit["fixed"]).set_index("term").astype(float) for fit in (product, reference))
    ours, theirs = next(tables).align(next(tables))
    return {
        "estimate_gap": largest_gap(ours["estimate"], theirs["estimate"], theirs["std_error"]),
        "se_gap": largest_gap(ours["std_error"], theirs["std_error"], theirs["std_error"] / 100),
        "df_gap": largest_gap(ours["df"], theirs["df"], theirs["df"] / 100),
    }


def row_for(case: dict[str, Any]) -> dict[str, Any]:
    row = {name: case[name] for name in ("name", "origin", "formula", "family", "link", "reml")}
    row["kind"] = "linear" if case["family"] == "gaussian" else "generalised"
    for prefix, fit in (("lme4_", case["reference"]), ("", case["product"])):
        for name in (*FIT_DEFAULTS, "seconds", "warnings"):
            row[prefix + name] = fit.get(name, FIT_DEFAULTS.get(name))
    row["optimizer"] = case["product"].get("optimizer", "")
    return row | gaps_between(case["product"], case["reference"])


def table_of_fits(cases: list[dict[str, Any]]) -> pd.DataFrame:
    fits = pd.DataFrame(map(row_for, cases)).set_index("name")
    fits["gain"] = fits["log_lik"].astype(float) - fits["lme4_log_lik"].astype(float)
    return fits


def comparable_gaps(fits: pd.DataFrame, column: str) -> pd.Series:
    """The gaps at the same optimum. At a singular fit the df depend on where the search stopped."""
    comparable = fits["gain"].abs() <= SAME_OPTIMUM
    if column == "df_gap":
        comparable &= ~fits["singular"] & ~fits["lme4_singular"]
    return fits.loc[comparable, column].dropna()


def fell_back(fits: pd.DataFrame) -> pd.Series:
    return (fits["error"] == "") & (fits["optimizer"] != "gradient")


def summary_of(fits: pd.DataFrame) -> pd.Series:
    figures = {
        "fits": len(fits),
        "singular in lme4": fits["lme4_singular"].sum(),
        "singular in eyetools": fits["singular"].sum(),
        "lme4 stopped": (fits["lme4_error"] != "").sum(),
        "eyetools stopped": (fits["error"] != "").sum(),
        "eyetools did not converge": (~fits["converged"]).sum(),
        "fell back to lme4": fell_back(fits).sum(),
        "log-likelihood: largest shortfall": fits["gain"].clip(upper=0).abs().max(),
        f"  below by over {SAME_OPTIMUM}": (fits["gain"] < -SAME_OPTIMUM).sum(),
        f"  better by over {SAME_OPTIMUM}": (fits["gain"] > SAME_OPTIMUM).sum(),
        "  the same optimum": (fits["gain"].abs() <= SAME_OPTIMUM).sum(),
    }
    for column, (label, limit) in LIMITS.items():
        gaps = comparable_gaps(fits, column)
        figures[f"{label}: largest gap"] = gaps.max()
        figures[f"  over {limit}"] = (gaps > limit).sum()
    figures["seconds in lme4"] = fits["lme4_seconds"].sum()
    figures["seconds in eyetools"] = fits["seconds"].sum()
    return pd.Series(figures, dtype=float)


def offenders(fits: pd.DataFrame) -> dict[str, pd.Series]:
    """For each way of disagreeing, what to show beside the names of its cases."""
    found = {
        "lme4 stopped": fits.loc[fits["lme4_error"] != "", "lme4_error"],
        "eyetools stopped": fits.loc[fits["error"] != "", "error"],
        "Other rows were fitted": fits.loc[(fits["n_obs"] - fits["lme4_n_obs"]).abs() > 0, "n_obs"],
        "Log-likelihood below lme4's": fits.loc[fits["gain"] < -SAME_OPTIMUM, "gain"].sort_values(),
    }
    for column, (label, limit) in LIMITS.items():
        gaps = comparable_gaps(fits, column)
        found[f"Gap of {label}, over {limit}"] = gaps[gaps > limit].sort_values(ascending=False)
    found["Fell back to lme4"] = fits.loc[fell_back(fits), "optimizer"]
    return {title: cases for title, cases in found.items() if len(cases)}


def report(title: str, fits: pd.DataFrame) -> None:
    click.echo(f"\n{title}: {len(fits)}")
    if fits.empty:
        return
    summary = pd.DataFrame({kind: summary_of(rows) for kind, rows in fits.groupby(["kind", "origin"])})
    summary["all", ""] = summary_of(fits)
    click.echo(summary.to_string(float_format="{:.4g}".format, na_rep="-"))
    for heading, cases in offenders(fits).items():
        click.echo(f"{heading}:")
        for name, value in cases.items():
            click.echo(f"  {name}: {value:.4g}" if isinstance(value, float) else f"  {name}: {value}")


@click.command(help=__doc__)
@click.argument("output", metavar="FOLDER", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--corpora", envvar="EYETOOLS_CORPORA", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--only", default=".", metavar="PATTERN", help="Only the cases whose names match this regex.")
@click.option("--references-only", is_flag=True, help="Only make the fits by lme4 that FOLDER lacks.")
@click.option("--quick", is_flag=True, help="Only show that the script runs.")
def main(output: Path, corpora: Path, only: str, references_only: bool, quick: bool) -> None:
    cases = fit_cases(output, corpora, QUICK_CASES if quick else only, with_product=not references_only)
    if not cases:
        raise click.ClickException(f"No case's name matches {only}. The names are those in {output / 'cases'}.")
    if references_only:
        click.echo(f"lme4's {len(cases)} fits took {sum(case['reference']['seconds'] for case in cases):.0f} s.")
        return
    fits = table_of_fits(cases)
    # A run of a few cases must not replace the table of a whole one.
    fits.to_csv(output / ("fits.csv" if only == "." and not quick else "some-fits.csv"))
    report("Fits that lme4 reports as converged", fits[fits["lme4_converged"]])
    report("Fits that lme4 does not report as converged", fits[~fits["lme4_converged"]])
    exact = [case | {"reference": case["exact"]} for case in cases if "exact" in case]
    if exact:
        fits = table_of_fits(exact)
        report("Generalised fits that glmer with tolPwrss = 1e-12 reports as converged", fits[fits["lme4_converged"]])
        report("And those that it does not", fits[~fits["lme4_converged"]])


if __name__ == "__main__":
    main()
