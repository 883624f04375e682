"""The CMCL paper's Table 2, or with --fixprop its search for a regressor of fixProp.

python analyses/cmcl_compare.py CORPORA -o results/
"""

from pathlib import Path
from typing import Any

import click

from eyetools import cmcl
from eyetools.io import write_table


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", default=".", type=click.Path(file_okay=False, path_type=Path), help="A folder.")
@click.option("--lm", help="The causal model.")
@click.option("--bert", default="bert-large-cased", help="The encoder.")
@click.option("--layer", type=int, help="The encoder's layer. By default, the paper's.")
@click.option("--subtokens", help="first or mean. By default, each cosine's own.")
@click.option("--regressors", help="By default, all ten.")
@click.option("--fixprop", is_flag=True, help="Run the second search.")
@click.option("--words", "sample", type=int, help="Sample about this many words.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few sentences.")
def main(corpora: Path, output: Path, quick: bool, **options: Any) -> None:
    output.mkdir(parents=True, exist_ok=True)
    if quick:
        options.update(sample=150, regressors="linear")
    table = cmcl.compare(corpora / "cmcl2021" / "training_data.csv", **options)
    write_table(table, output / "compare.csv", table.attrs["eyetools"])
    is_in_paper = table.filter(like="paper").notna().any(axis=1)
    print("The best five, and those in the paper:")
    print(table[is_in_paper | (table.index < 5)].round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
