"""The CMCL paper's feature selection: every feature, layer and pooling against ZuCo, Provo and GECO.

python analyses/cmcl_select.py CORPORA -o results/ --bert bert-large-cased --words 800
"""

from pathlib import Path
from typing import Any

import click

from eyetools import cmcl
from eyetools.io import write_table

CORPORA = ("cmcl2021", "provo", "geco")


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", default=".", type=click.Path(file_okay=False, path_type=Path), help="A folder.")
@click.option("--lm", help="The causal model.")
@click.option("--bert", help="The encoder.")
@click.option("--add", help="The features. By default, those of `cmcl select`.")
@click.option("--words", type=int, help="Sample about this many words of each corpus.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few sentences.")
def main(corpora: Path, output: Path, words: int | None, quick: bool, **options: Any) -> None:
    output.mkdir(parents=True, exist_ok=True)
    tables = [corpora / name for name in (CORPORA[:2] if quick else CORPORA)]
    table = cmcl.select(tables, sample=40 if quick else words, plot=output / "select.png", **options)
    write_table(table, output / "select.csv", table.attrs["eyetools"])
    print("Each feature and pooling at its most negative layer:")
    print(table.sort_values("mean").drop_duplicates(["feature", "subtokens"]).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
