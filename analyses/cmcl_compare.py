"""The paper's Table 2, and its search for fixProp.

Run: EYETOOLS_CORPORA=DIR ./run python analyses/cmcl_compare.py OUT_DIR RUN [WORDS], where WORDS asks for a sample.
"""

import os
import sys
from pathlib import Path
from typing import Any

from eyetools import cmcl
from eyetools.tables import write_table

RUNS: dict[str, dict[str, Any]] = {
    "table2": {},
    "without-bert": {"add": "surprisal,lm_cosine"},
    "fixprop": {"fixprop": True},
}


def main(output: str, run: str, words: str | None = None) -> None:
    data, folder = Path(os.environ["EYETOOLS_CORPORA"]) / "cmcl2021" / "training_data.csv", Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    table = cmcl.compare(data, bert="bert-large-cased", sample=int(words) if words else None, **RUNS[run])
    write_table(table, folder / f"compare-{run}.csv", table.attrs["eyetools"])
    published = table.filter(like="paper").notna().any(axis=1)
    print("The best five, and those in the paper:")
    print(table[published | (table.index < 5)].round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main(*sys.argv[1:])
