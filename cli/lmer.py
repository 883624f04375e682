"""`eyetools lmer`."""

from typing import Any

import click

from eyetools.arguments import name_list


def _pairs(_context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for text in given:
        column, equals, value = (part.strip() for part in text.partition("="))
        if not (column and equals and value) or column in pairs:
            raise click.BadParameter(f"write {option.metavar}, once for each column, not {text!r}.")
        pairs[column] = [level.strip() for level in value.split(",")] if option.name == "levels" else value
    return pairs


def _list_option(name: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar="COLUMNS", callback=lambda *given: name_list(given[-1]), help=text)


def _pair_option(name: str, value: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar=f"COLUMN={value}", callback=_pairs, help=text)


@click.command()
@click.argument("table")
@click.option("--formula", required=True, metavar="F", help="An lme4 formula, in quotes.")
@click.option(
    "--family",
    default="gaussian",
    metavar="NAME",
    help="gaussian (default), binomial, poisson, gamma or inverse.gaussian.",
)
@click.option("--link", metavar="NAME", help="The family's link, such as log or identity.")
@click.option("--reml/--ml", default=True, help="Fit by REML (default) or by maximum likelihood.")
@click.option("--where", multiple=True, metavar="CONDITION", help='Keep these rows, as in "nfd >= 80". Repeatable.')
@_list_option("--factor", "Take these columns as labels, not numbers.")
@_pair_option("--levels", "A,B,C", "The order of a factor's levels.")
@_pair_option("--reference", "LEVEL", "A factor's baseline.")
@_pair_option("--contrast", "CODING", "treatment (default), sum, half (-0.5, +0.5), successive or helmert.")
@_list_option("--scale", "Standardise these columns over the rows fitted.")
@_list_option("--center", "Subtract the mean only.")
@click.option("--against", metavar="F0", help="Test against this smaller formula, on the same rows, by ML.")
@click.option("--folds", type=int, metavar="K", help="With --against: the gain on held-out texts, in K folds.")
@click.option("--fold-by", default="text_id", show_default=True, metavar="COLUMN", help="What is held out.")
@click.option("--seed", default=1, show_default=True, help="For the folds and the permutation test.")
@click.option(
    "--means", multiple=True, metavar="FACTORS", help='Marginal means and contrasts: "cond" or "cond | group".'
)
@click.option(
    "--adjust", default="tukey", metavar="NAME", help="tukey (default), holm, bonferroni, sidak, fdr or none."
)
@click.option("--optimizer", metavar="NAME", help="nloptwrap, bobyqa, Nelder_Mead or nlminbwrap.")
@click.option("--retry/--no-retry", default=True, help="Try the other optimizers on a troubled fit (default).")
@click.option("--encoding", metavar="NAME", help="The table's encoding, if it is not detected.")
@click.option(
    "-o",
    "--output",
    multiple=True,
    metavar="PATH",
    help="Save as .csv, .tsv, .xlsx, .parquet, .txt, .json, .md, .tex, .html (report), .png, .svg, .pdf "
    "(coefficients), .rds or .R (script). A name with no extension is a folder for every form. Repeatable.",
)
@click.option("--residual-plot", metavar="FILE", help="Save the residual plots as .png, .svg or .pdf.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def lmer(table: str, output: tuple[str, ...], residual_plot: str | None, as_json: bool, **options: Any) -> None:
    """Fit a mixed model to a table, with lme4.

    \b
    Examples:
      eyetools lmer table.csv --formula "log(nfd) ~ surprisal + (1|reader_id) + (1|text_id)"
      eyetools lmer table.csv --formula "gaze ~ cond + (cond|reader_id)" --where "gaze >= 80" \\
          --contrast cond=half --reference cond=low -o report.html -o model.tex
    """
    from eyetools import mixed

    mixed.check_outputs(output, residual_plot, [table, f"{table}.json"])
    fit = mixed.lmer(data=table, **options)
    fit.save(*output, residual_plot=residual_plot)
    click.echo(fit.to_json() if as_json else str(fit))
