"""How far the Bayes factors of `analyze experiment` are from those of brms with bridge sampling.

CORPORA has papers/accessibility, and _bayes_cases.py makes the data sets. OUTPUT gets a folder for each, so a run that
was stopped resumes. brms fits the maximal random terms, whatever the analysis reduced them to.
"""

import subprocess
from pathlib import Path

import click
import numpy as np
import pandas as pd
from _bayes_cases import Case, real_cases, simulated_cases

import eyetools
from eyetools.experiments.bayes.evidence import FEWEST_UNITS, LARGEST_EXACT, THRESHOLD
from eyetools.experiments.bayes.likelihood import log_bayes_factor
from eyetools.messages import collect_notes, progress

# The priors on log times, and what they are multiplied by on the other scales.
PRIORS = [(0, 0.05), (0, 0.2), (0, 1), (-0.06, 0.018)]
SCALES = {"binomial": 2, "gamma": 300, "inverse": 3}
# brms's value under a prior is used only if it rests on this many effective draws.
FEWEST_DRAWS = 100


def approximate(case: Case, folder: Path) -> pd.DataFrame:
    """A row for each prior, with the log Bayes factor even where it is withheld, and that of a normal likelihood."""
    scale = SCALES.get(case.transform, 1)
    priors = [(round(mean * scale, 6), round(sd * scale, 6)) for mean, sd in PRIORS]
    rows = case.rows()
    with collect_notes(quiet=True):
        results = eyetools.experiment(
            rows, "cond", measures="y", transform={"y": case.transform}, prior=priors, cores=1
        )
        assert not isinstance(results, str)
        if not (folder / "brms.R").exists():
            results.save(folder)
    table = results.tables["bayes_factors"]
    values = []
    for row in table.to_dict("records"):
        sizes, prior = (row["estimate"], row["std_error"]), (row["prior_mean"], row["prior_sd"])
        values.append([log_bayes_factor(*sizes, df, *prior) for df in (row["df"], None)])
    table[["log_ours", "log_normal"]] = values
    n_units = min(rows["reader_id"].nunique(), rows["item"].nunique())
    return table.assign(case=case.name, transform=case.transform, n_units=n_units, given=table["bf10"].notna())


def sample(rscript: str, output: Path, folders: list[Path]) -> None:
    """Have brms fit the cases that it has not."""
    left = [folder for folder in folders if not (folder / "sampled.csv").exists()]
    if left:
        script = Path(__file__).with_suffix(".R")
        subprocess.run([rscript, script, output / "programs.rds", *left], check=True)


def side(log_values: pd.Series) -> pd.Series:
    return np.sign(log_values) * (log_values.abs() > np.log(THRESHOLD))


def agreement(name: str, rows: pd.DataFrame, column: str = "log_ours") -> str:
    """A line of the table. Values are compared as the report gives them, so none is beyond its bound."""
    bound = np.log(LARGEST_EXACT)
    ours, theirs = rows[column].clip(-bound, bound), rows["log_brms"].clip(-bound, bound)
    errors = ours - theirs
    unfounded = (side(ours) != 0) & (side(ours) != side(theirs))
    cells = [
        *(name, rows["case"].nunique(), len(rows), f"{np.exp(errors.abs().median()):.2f}"),
        *(f"{np.exp(errors.min()):.2f} to {np.exp(errors.max()):.2f}", unfounded.sum()),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def report(compared: pd.DataFrame) -> None:
    given = compared[compared["given"]]
    click.echo("| | data sets | values | median factor off | ours over brms's | evidence that brms lacks |")
    click.echo("|---|---|---|---|---|---|")
    is_linear = compared["transform"].isin(["log", "inverse"])
    is_logistic = compared["transform"] == "binomial"
    is_real = compared["case"].str.startswith("real")
    has_enough = compared["n_units"] >= FEWEST_UNITS
    groups = {
        "all that are given": given,
        "given, with 10 readers or items": given[given["n_units"] == 10],
        "linear, real": compared[has_enough & is_linear & is_real],
        "linear, simulated": compared[has_enough & is_linear & ~is_real],
        "logistic": compared[has_enough & is_logistic],
        "gamma and Poisson, the withheld too": compared[has_enough & ~is_linear & ~is_logistic],
    }
    for n_units, rows in compared[~has_enough].groupby("n_units"):
        groups[f"withheld: {n_units} readers or items"] = rows
    for name, rows in groups.items():
        if len(rows):
            click.echo(agreement(name, rows))
    click.echo(agreement("given, had the likelihood been normal", given, "log_normal"))
    runs = compared.drop_duplicates("case")
    click.echo(
        f"\nbrms {runs['brms'].iloc[0]}. Bridge sampling's own error: median {runs['error'].median():.0%}, at most "
        f"{runs['error'].max():.0%}. R-hat: at most {runs['rhat'].max():.3f}. "
        f"Divergent draws: at most {runs['divergent'].max()} in a data set's two fits."
    )


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--rscript", default="Rscript", show_default=True, help="An Rscript that has brms and bridgesampling.")
@click.option("--quick", is_flag=True, help="One simulated data set, without brms.")
def main(corpora: Path, output: Path, rscript: str, quick: bool) -> None:
    cases = [*real_cases(corpora), *simulated_cases()]
    if quick:
        cases = cases[-1:]
    output.mkdir(parents=True, exist_ok=True)
    ours = pd.concat([approximate(case, output / case.name) for case in progress("Data sets", cases)])
    if quick:
        click.echo("Simulated data, without brms.")
        click.echo(ours[["case", "prior_mean", "prior_sd", "log_ours", "log_normal"]].to_string(index=False))
        return

    sample(rscript, output, [output / case.name for case in cases])
    theirs = pd.concat(pd.read_csv(output / case.name / "sampled.csv").assign(case=case.name) for case in cases)
    compared = ours.merge(theirs, on=["case", "prior_mean", "prior_sd"], validate="one_to_one")
    compared.to_csv(output / "compared.csv", index=False)
    report(compared[compared["effective"] >= FEWEST_DRAWS])


if __name__ == "__main__":
    main()
