"""The default cosine against the five measures, on the whole CMCL training set. The paper reports -0.62.

python analyses/cmcl_cosine.py CORPORA --bert bert-large-cased
"""

from pathlib import Path

import click

from eyetools import cmcl
from eyetools.cmcl.data import read_words
from eyetools.cmcl.paper import sentence_features
from eyetools.compute.runtime import Runtime
from eyetools.featurize.word_options import WordOptions


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--bert", default="bert-base-cased", help="The encoder.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few sentences.")
def main(corpora: Path, bert: str, quick: bool) -> None:
    words = read_words(corpora / "cmcl2021" / "training_data.csv").sample(100 if quick else None)
    runtime = Runtime()
    cosines = {}
    for name, subtokens in {"default": None, "mean_of_subtokens": "mean"}.items():
        features = sentence_features(words.sentences, ["cosine"], WordOptions(bert=bert, subtokens=subtokens), runtime)
        cosines[name] = features.table["cosine"].to_numpy()
    table = words.table.iloc[words.rows].assign(**cosines)
    ranked = cmcl.select({"zuco": table}, "none", extra=list(cosines))
    print(ranked.drop(columns=["layer", "subtokens"]).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
