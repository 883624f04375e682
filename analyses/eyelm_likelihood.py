"""How many bits a step does EyeLM save on each corpus's own saccade table?

\b
    ./run python analyses/eyelm_likelihood.py "$EYETOOLS_CORPORA"
    ./run python analyses/eyelm_likelihood.py "$EYETOOLS_CORPORA" --left-out left-out/

The test trials are every fifth reader's readings of every fifth item. The table is counted on the other readers'
readings of the other items. By default, a model like the bundled one is trained on those trials of all six
corpora. With --left-out, the models of train_bundled_eyelm.py --left-out are tested instead.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from _eyelm import BUNDLED_RECIPE, QUICK_RECIPE, read_datasets, train

from eyetools import EyeLM
from eyetools.compute.runtime import Runtime
from eyetools.eyelm.data import Dataset
from eyetools.eyelm.folds import TrialSplit, cross_validation
from eyetools.eyelm.metrics import LOG_PROBABILITY, SaccadeTable
from eyetools.eyelm.score import score_steps
from eyetools.eyelm.stimuli import stimuli_of


def gain(model: EyeLM, data: Dataset, split: TrialSplit, lines: bool = True, lm: bool = True) -> float:
    """The bits a step that the model saves on the test trials, with or without their lines and its language model."""
    runtime, test = Runtime("cpu"), data.only(split.held_out)
    if not lines:
        test = replace(test, texts={key: text.without_lines for key, text in test.texts.items()})
    config = model.config if lm else replace(model.config, lm=None)
    scores = score_steps(model.network(runtime), stimuli_of(test, config, runtime), test.paths)
    table = SaccadeTable(split.training, data.texts)
    of_model = np.concatenate(scores)[:, LOG_PROBABILITY]
    of_table = np.concatenate([table.log_probabilities(path) for path in test.paths])
    return float((of_model - of_table).mean() / np.log(2))


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--left-out", type=click.Path(exists=True, path_type=Path), help="The folder of left-out models.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few trials.")
def main(corpora: Path, left_out: Path | None, quick: bool) -> None:
    datasets, typical = read_datasets(corpora, quick)
    splits = {name: cross_validation(data.paths, data.families, "both", 5)[0] for name, data in datasets.items()}
    if left_out:
        models = {name: EyeLM.load(left_out / name) for name in datasets}
    else:
        training = Dataset.joined([data.only(splits[name].training) for name, data in datasets.items()])
        models = dict.fromkeys(datasets, train(training, typical, QUICK_RECIPE if quick else BUNDLED_RECIPE))
    rows = {}
    for name, data in datasets.items():
        model, split = models[name], splits[name]
        rows[name] = {
            "EyeLM": gain(model, data, split),
            "without lines": gain(model, data, split, lines=False),
            "without GPT-2": gain(model, data, split, lm=False),
        }
    table = pd.DataFrame(rows)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    main()
