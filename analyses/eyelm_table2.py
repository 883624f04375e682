"""Table 2 of the EyeLM paper: the size of each corpus.

\b
    ./run python analyses/eyelm_table2.py CELER/ BSC/
"""

import click

import eyetools


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True)
@click.option("--quick", is_flag=True, help="Only the first corpus.")
def main(sources: tuple[str, ...], quick: bool) -> None:
    for source in sources[:1] if quick else sources:
        corpus = eyetools.read_corpus(source)
        sizes = corpus.words.groupby("text_id").size()
        fixations = corpus.require_fixations("Table 2")
        print(
            f"{source}: {len(sizes):,} texts of {sizes.mean():.1f} ± {sizes.std():.1f} words, "
            f"{fixations['reader_id'].nunique()} readers, {len(fixations):,} fixations"
        )


if __name__ == "__main__":
    main()
