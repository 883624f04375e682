"""`eyetools lmer` and `eyetools compare`."""

import re
from pathlib import Path
from typing import Any

import click

import eyetools
from eyetools.messages import flag

from .command import Command, check_table_output, output_table, show_table

# The options that the shell takes as NAME=VALUE, and the library as a dict.
_NAMED = ("levels", "contrast", "reference", "labels", "effect", "sd")
# NAME=FORMULA. An equals sign after a ~, a bracket or a backtick is part of the formula, and so is ==.
_NAMED_FORMULA = re.compile(r"([^~=(`]+)=(?!=)(.*)", re.DOTALL)


def with_pairs(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with each list of NAME=VALUE texts made into a dict."""
    return options | {name: _pairs(name, options[name]) for name in _NAMED if name in options}


def _pairs(option: str, given: tuple[str, ...]) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for text in given:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value) or name in pairs:
            raise eyetools.InputError(f"{flag(option)} takes NAME=VALUE, once for each name, not {text!r}.")
        pairs[name] = [level.strip() for level in value.split(",")] if option == "levels" else value
    return pairs


@click.command(cls=Command, options=lambda: eyetools.lmer)
@click.argument("table")
@click.option("--formula", required=True, metavar="F", help="An lme4 formula, in quotes.")
@click.option("--reml/--ml", default=True, help="Fit by REML (the default) or by maximum likelihood.")
@click.option(
    "-o",
    "--output",
    multiple=True,
    metavar="PATH",
    help="Save as .csv, .tsv, .xlsx, .parquet, .txt, .json, .md, .tex, .html or .docx (report), .png, .svg, .pdf "
    "(figure), .rds or .R (script). A name with no extension is a folder for every form. Can be repeated.",
)
@click.option("--residual-plot", metavar="FILE", help="Save the residual plots as .png, .svg or .pdf.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def lmer(table: str, output: tuple[str, ...], residual_plot: str | None, as_json: bool, **options: Any) -> None:
    """Fit a mixed model to a table, with lme4, or with mgcv if it has smooths.

    \b
    Examples:
      eyetools lmer table.csv --formula "log(nfd) ~ surprisal + (1|reader_id) + (1|text_id/word_index)"
      eyetools lmer table.csv --formula "gaze ~ cond + (cond|reader_id)" --where "gaze >= 80" \\
          --contrast cond=half --reference cond=low --simplify -o report.docx
      eyetools lmer words.csv --formula "mean_gaze ~ s(surprisal) + te(length, frequency)" -o results
    """
    from eyetools import mixed
    from eyetools.io import record_path

    mixed.check_outputs(output, residual_plot, [table, record_path(table)])
    fit = mixed.lmer(data=table, **with_pairs(options))
    fit.save(*output, residual_plot=residual_plot)
    click.echo(fit.to_json() if as_json else str(fit))


@click.command(
    cls=Command,
    options=lambda: eyetools.compare,
    without=("reml", "means", "adjust", "curve", "labels"),
    short_help="Compare several formulas with one baseline.",
)
@click.argument("table")
@click.option(
    "--formula",
    required=True,
    multiple=True,
    metavar="[NAME=]F",
    help="An lme4 formula, in quotes, with a name if you like. Can be repeated.",
)
@click.option("--against", required=True, metavar="F0", help="The baseline's formula.")
@output_table
def compare(table: str, formula: tuple[str, ...], against: str, output: str | None, **options: Any) -> None:
    """Compare formulas with one baseline and with each other, on the same rows and the same held-out items.

    \b
    Example:
      eyetools compare words.csv --against "gaze ~ length * frequency" --plot gains.png \\
          --formula "GPT-2=gaze ~ length * frequency + surprisal_gpt2" \\
          --formula "DistilGPT-2=gaze ~ length * frequency + surprisal_distilgpt2"
    """
    from eyetools.io import record_path
    from eyetools.report.saving import check_distinct

    check_table_output(output, [table, record_path(table)])
    check_distinct([Path(path) for path in (output, options.get("per_row")) if path])
    show_table(eyetools.compare(_formulas(formula), against, table, **with_pairs(options)), output)


def _formulas(texts: tuple[str, ...]) -> list[str] | dict[str, str]:
    """The formulas as they are, or by name if the user named any."""
    if not any(_NAMED_FORMULA.fullmatch(text) for text in texts):
        return list(texts)
    formulas = {}
    for number, text in enumerate(texts, 1):
        named = _NAMED_FORMULA.fullmatch(text)
        name, formula = (named[1].strip(), named[2]) if named else ("", text)
        formulas[name or f"model {number}"] = formula
    if len(formulas) < len(texts):
        raise eyetools.InputError("Each model needs a name of its own.")
    return formulas
