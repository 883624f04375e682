"""The paper's feature selection.

Run: EYETOOLS_CORPORA=DIR ./run python analyses/cmcl_select.py OUT_DIR RUN [WORDS], where WORDS asks for a sample.
"""

import os
import sys
from pathlib import Path
from typing import Any

from eyetools import cmcl
from eyetools.tables import write_table

RUNS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "zuco": (["cmcl2021"], {"bert": "bert-large-cased", "add": "surprisal,cosine,cosine_additive,lm_cosine"}),
    "three": (["cmcl2021", "provo", "geco"], {"bert": "bert-base-cased"}),
}


def main(output: str, run: str, words: str | None = None) -> None:
    data, folder = Path(os.environ["EYETOOLS_CORPORA"]), Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    corpora, options = RUNS[run]
    tables, sample = [data / name for name in corpora], int(words) if words else None
    table = cmcl.select(tables, sample=sample, plot=folder / f"select-{run}.png", **options)
    write_table(table, folder / f"select-{run}.csv", table.attrs["eyetools"])
    print("Each feature at its best layer:")
    print(table.drop_duplicates("feature").round(3).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
