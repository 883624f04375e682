"""Train the EyeLM that comes with eyetools, on the native readers of the UCL corpus.

./run python analyses/train_bundled_eyelm.py "$EYETOOLS_CORPORA/ucl"
"""

import click

import eyetools
from eyetools.eyelm.storage import BUNDLED


@click.command(help=__doc__)
@click.argument("ucl")
@click.option("-o", "--output", default=BUNDLED, help="The model's folder.  [default: inside the package]")
def main(ucl: str, output: str) -> None:
    corpus = eyetools.read_corpus(ucl, format="ucl")
    assert corpus.readers is not None and corpus.fixations is not None
    natives = corpus.readers[corpus.readers["age_en"] == 0]
    fixations = corpus.fixations[corpus.fixations["reader_id"].isin(natives["reader_id"])].reset_index(drop=True)
    print(
        eyetools.EyeLM.train(
            eyetools.Corpus(corpus.words, fixations, natives, corpus.record), output, members=2, device="cpu"
        )
    )


if __name__ == "__main__":
    main()
