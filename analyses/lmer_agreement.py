"""How far `eyetools lmer` is from lmerTest run by hand in a separate R, on any table.

./run python analyses/lmer_agreement.py TABLE.csv FORMULA
"""

import json
import subprocess
import sys

import numpy as np

import eyetools

BY_HAND = """
arguments <- commandArgs(TRUE)
model <- lmerTest::lmer(as.formula(arguments[2]), read.csv(arguments[1]))
cat(jsonlite::toJSON(list(n = nobs(model), table = unname(coef(summary(model)))), digits = I(17)))
"""


def main(table: str, formula: str) -> None:
    fit = eyetools.lmer(formula, table)
    done = subprocess.run(
        ["Rscript", "-", table, formula], input=BY_HAND, stdout=subprocess.PIPE, text=True, check=True
    )
    by_hand = json.loads(done.stdout)
    print(f"rows fitted: {fit.n_obs:,} and {by_hand['n'][0]:,}")
    ours = fit.fixed[["estimate", "std_error", "df", "statistic", "p_value"]]
    for name, difference in (ours - np.array(by_hand["table"])).abs().max().items():
        print(f"largest difference in {name}: {difference:.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
