"""How many bits a step does EyeLM save on each corpus's own saccade table?

\b
    ./run python analyses/eyelm_likelihood.py "$EYETOOLS_CORPORA" --left-out left-out/
    ./run python analyses/eyelm_likelihood.py "$EYETOOLS_CORPORA"
    ./run python analyses/eyelm_likelihood.py "$EYETOOLS_CORPORA" --unseen bundled

The test trials are every fifth reader's readings of every fifth item. The table is counted on the other readers'
readings of the other items. With --left-out, the models of train_bundled_eyelm.py --left-out are tested. Without it,
one like those is trained on the table's trials of all the corpora. With --unseen, a model is tested on the corpora that
are never trained on. A corpus that is too small for this has every trial tested, with the table of the other items.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from _eyelm import LEFT_OUT_RECIPE, QUICK_RECIPE, ratio_error, read_datasets, train

import eyetools
from eyetools import EyeLM
from eyetools.compute.runtime import Runtime
from eyetools.eyelm.data import Dataset
from eyetools.eyelm.folds import TrialSplit, cross_validation
from eyetools.eyelm.metrics import LOG_PROBABILITY, SaccadeTable
from eyetools.eyelm.score import score_steps
from eyetools.eyelm.stimuli import stimuli_of

UNSEEN = {"bsc-central": "zh", "meco-l2": "en"}
SMALL = ("meco-ru", "drift-italian", *UNSEEN)


def splits_of(name: str, data: Dataset) -> list[TrialSplit]:
    """The folds on which a corpus is tested."""
    if name in SMALL:
        return cross_validation(data.paths, data.families, "sentence", 5)
    return cross_validation(data.paths, data.families, "both", 5)[:1]


def gains(model: EyeLM, name: str, data: Dataset, lines: bool = True, lm: bool = True) -> pd.DataFrame:
    """The bits that the model saves on each test trial, with or without its lines and its language model."""
    runtime, config = Runtime("cpu"), model.config if lm else replace(model.config, lm=None)
    rows = []
    for split in splits_of(name, data):
        test, table = data.only(split.held_out), SaccadeTable(split.training, data.texts)
        if not lines:
            test = replace(test, texts={key: text.without_lines for key, text in test.texts.items()})
        scores = score_steps(model.network(runtime), stimuli_of(test, config, runtime), test.paths)
        for path, steps in zip(test.paths, scores, strict=True):
            nats = (steps[:, LOG_PROBABILITY] - table.log_probabilities(path)).sum()
            rows.append((path.reader_id, path.text_id, nats / np.log(2), len(steps)))
    return pd.DataFrame(rows, columns=["reader_id", "text_id", "bits", "steps"])


def per_step(trials: pd.DataFrame) -> float:
    """The mean gain over all steps."""
    return float(trials["bits"].sum() / trials["steps"].sum())


def standard_error(trials: pd.DataFrame) -> float:
    """The error of `per_step` over readers or over texts, whichever is larger."""
    clusters = [trials.groupby(name) for name in ("reader_id", "text_id")]
    return max(ratio_error(each["bits"].sum(), each["steps"].sum()) for each in clusters if each.ngroups > 1)


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--left-out", type=click.Path(exists=True, path_type=Path), help="The folder of left-out models.")
@click.option("--unseen", metavar="MODEL", help="Test this model, a folder or bundled, on Chinese and on learners.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few trials.")
def main(corpora: Path, left_out: Path | None, unseen: str | None, quick: bool) -> None:
    if unseen:
        datasets = {name: Dataset.of(eyetools.read_corpus(corpora / name), code) for name, code in UNSEEN.items()}
        models = dict.fromkeys(datasets, EyeLM.load(unseen))
    elif left_out:
        datasets, _ = read_datasets(corpora, quick)
        models = {name: EyeLM.load(left_out / name) for name in datasets if (left_out / name).exists()}
    else:
        datasets, typical = read_datasets(corpora, quick)
        # A small corpus is tested on every trial, so the model can learn from none of them.
        large = {name: data for name, data in datasets.items() if name not in SMALL}
        training = Dataset.joined([data.only(splits_of(name, data)[0].training) for name, data in large.items()])
        models = dict.fromkeys(large, train(training, typical, QUICK_RECIPE if quick else LEFT_OUT_RECIPE))
    rows = {}
    for name, model in models.items():
        trials = gains(model, name, datasets[name])
        rows[name] = {
            "EyeLM": per_step(trials),
            "its standard error": standard_error(trials),
            "without lines": per_step(gains(model, name, datasets[name], lines=False)),
            "without GPT-2": per_step(gains(model, name, datasets[name], lm=False)),
        }
    print(pd.DataFrame(rows).round(3).to_string())


if __name__ == "__main__":
    main()
