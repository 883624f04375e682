"""Fits xgboost in a process of its own, from pickled tasks on standard input to predictions on standard output.

On macOS, pip's xgboost and torch each bring an OpenMP library, and a process that loads both crashes. So no module
of eyetools imports xgboost, and this script imports nothing of eyetools.
"""

import pickle
import sys


def main() -> None:
    from xgboost import XGBRegressor, set_config

    set_config(verbosity=0)  # it would print to standard output
    tasks, parameters = pickle.load(sys.stdin.buffer)
    predictions = []
    for features, targets, new_tables in tasks:
        model = XGBRegressor(**parameters).fit(features, targets)
        predictions.append([model.predict(table) for table in new_tables])
    pickle.dump(predictions, sys.stdout.buffer)


if __name__ == "__main__":
    main()
