"""Table 1 of the EyeLM paper, and the Scasim of its appendix B: five folds of new readers and new sentences.

\b
    ./run python analyses/eyelm_table1.py CELER/ --model full=gpt2 --model frozen=gpt2 --model compact=gpt2

The paper's other rows are gpt2-medium, full and frozen, and lora=TinyLlama/TinyLlama-1.1B-Chat-v1.0. It used
CELER's native readers: give them with --readers L1=English. Its modes want a GPU.
"""

import click
import pandas as pd

import eyetools
from eyetools.studies.reader_variables import readers_where


@click.command(help=__doc__)
@click.argument("source")
@click.option("--model", "models", multiple=True, default=["compact=gpt2"], metavar="MODE=NAME")
@click.option("--readers", metavar="COLUMN=VALUE", help="Use only these readers.")
@click.option("--clean", help="A preset of docs/formats.md, such as the one of Eyettention and ScanDL.")
@click.option("--quick", is_flag=True, help="Only check that the script runs: one step on one fold.")
def main(source: str, models: tuple[str, ...], readers: str | None, clean: str | None, quick: bool) -> None:
    corpus = eyetools.read_corpus(source, clean=clean)
    if readers:
        fixations = corpus.require_fixations("Table 1")
        kept = fixations[fixations["reader_id"].isin(readers_where(corpus, readers))].reset_index(drop=True)
        corpus = eyetools.Corpus(corpus.words, kept, corpus.readers, corpus.record)
    rows = {}
    for model in models:
        mode, _, name = model.partition("=")
        options = {"lm": None, "max_steps": 1, "fold": 1, "samples": 2} if quick else {"lm": name}
        measures = eyetools.EyeLM.evaluate(corpus, mode=mode, **options).measures.query("model == @mode")
        rows[model] = {row.measure: f"{row.value:.3f} ± {row.std_error:.3f}" for row in measures.itertuples()}
    print(pd.DataFrame(rows).T.filter(["nll_bits", "nll_nats", "nld", "nld_greedy", "scasim"]).to_string())


if __name__ == "__main__":
    main()
