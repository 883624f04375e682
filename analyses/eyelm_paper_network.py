"""Does freezing the language model cost anything? The paper's network with the paper's schedule, on fold 1 of UCL.

\b
    ./run python analyses/eyelm_paper_network.py "$EYETOOLS_CORPORA" -o paper-network/

The test trials have new readers and new sentences. The folder keeps the models, and a stopped run resumes.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from _eyelm import ratio_error, read

from eyetools import EyeLM
from eyetools.compute.runtime import Runtime
from eyetools.eyelm.config import TrainingOptions
from eyetools.eyelm.data import Dataset, Scanpath
from eyetools.eyelm.folds import cross_validation
from eyetools.eyelm.metrics import LOG_PROBABILITY, SaccadeTable
from eyetools.eyelm.saved import ABOUT_FILE, CHECKPOINT_FILE
from eyetools.eyelm.score import score_steps
from eyetools.eyelm.stimuli import stimuli_of


def load_or_train(folder: Path, data: Dataset, options: TrainingOptions, runtime: Runtime) -> EyeLM:
    """The model in a folder, which is trained first unless an earlier run finished it."""
    if not (folder / ABOUT_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        EyeLM.fit(data, options, runtime, folder / CHECKPOINT_FILE).save(folder)
        (folder / CHECKPOINT_FILE).unlink()
    return EyeLM.load(folder)


def comparison(nats: dict[str, list[float]], test: list[Scanpath], reference: str) -> pd.DataFrame:
    """Each model's bits a step, and its difference from the reference with a standard error over the texts."""
    trials = pd.DataFrame(nats).div(np.log(2)).assign(steps=[len(path) + 1 for path in test])
    bits = trials.groupby([path.text_id for path in test]).sum()
    steps = bits.pop("steps")
    extra_bits = bits.sub(bits[reference], axis=0)
    difference = extra_bits.sum() / steps.sum()
    error = extra_bits.apply(ratio_error, denominators=steps)
    return pd.DataFrame(
        {"bits a step": bits.sum() / steps.sum(), f"minus {reference}": difference, "SE over texts": error}
    )


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", required=True, type=Path, help="The folder for the models.")
@click.option("--lm", default="distilbert/distilgpt2", show_default=True, help="The decoder.")
@click.option("--mode", "modes", multiple=True, default=("full", "frozen", "compact"), help="By default, all three.")
@click.option("--epochs", type=int, help="Of the paper's network. By default, the paper's ten.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few trials.")
def main(corpora: Path, output: Path, lm: str, modes: tuple[str, ...], epochs: int | None, quick: bool) -> None:
    name, split, folds = ("devs2", "sentence", 2) if quick else ("ucl", "both", 5)
    data, runtime = Dataset.of(read(corpora, name, quick)).with_trials(), Runtime()
    training, test = cross_validation(data.paths, data.families, split, folds)[0]
    table = SaccadeTable(training, data.texts)
    nats = {"saccade table": [-table.log_probabilities(path).sum() for path in test]}
    if quick:
        training = training[:4]
    for mode in modes:
        mode_epochs = None if mode == "compact" else epochs
        options = TrainingOptions(mode=mode, lm=lm, epochs=mode_epochs, max_steps=1 if quick else None)
        model = load_or_train(output / mode, data.only(training), options, runtime)
        scores = score_steps(model.network(runtime), stimuli_of(data.only(test), model.config, runtime), test)
        nats[mode] = [-steps[:, LOG_PROBABILITY].sum() for steps in scores]
        run = model.saved.training
        print(f"{mode}: {run['steps']:,} steps, of which step {run['chosen_step']:,} did best on validation")
    print(comparison(nats, test, reference=modes[0]).round(3).to_string())


if __name__ == "__main__":
    main()
