"""Table 2 of the EyeLM paper: the size of each corpus.

./run python analyses/eyelm_table2.py CELER/ BSC/
"""

import sys

import eyetools


def main(*sources: str) -> None:
    for source in sources:
        corpus = eyetools.read_corpus(source)
        sizes, fixations = corpus.words.groupby("text_id").size(), corpus.require_fixations("Table 2")
        print(
            f"{source}: {len(sizes):,} texts of {sizes.mean():.1f} ± {sizes.std():.1f} words, "
            f"{fixations['reader_id'].nunique()} readers, {len(fixations):,} fixations"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
