"""Train the EyeLM that comes with eyetools, or the nine models that each leave one of its corpora out.

\b
    ./run python analyses/train_bundled_eyelm.py "$EYETOOLS_CORPORA"
    ./run python analyses/train_bundled_eyelm.py "$EYETOOLS_CORPORA" --left-out -o left-out/
"""

from dataclasses import replace
from pathlib import Path

import click
from _eyelm import BUNDLED_RECIPE, LANGUAGES, LEFT_OUT_RECIPE, QUICK_RECIPE, read_datasets, train

from eyetools.eyelm.data import Dataset
from eyetools.eyelm.saved import BUNDLED_FOLDER


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", type=Path, help="The folder to write. By default, the bundled model's.")
@click.option("--left-out", is_flag=True, help="Write a folder for each corpus, with a model that has not seen it.")
@click.option("--only", multiple=True, type=click.Choice(list(LANGUAGES)), help="Leave out only this corpus.")
@click.option("--members", type=click.IntRange(1), help="The number of networks, instead of the recipe's.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few trials.")
def main(
    corpora: Path, output: Path | None, left_out: bool, only: tuple[str, ...], members: int | None, quick: bool
) -> None:
    if output is None and (left_out or only or members or quick):
        raise click.UsageError("Name a folder with -o, so that the bundled model is not replaced.")
    datasets, typical = read_datasets(corpora, quick)
    output = output or BUNDLED_FOLDER
    if left_out or only:
        recipe = LEFT_OUT_RECIPE
        runs = {output / unseen: [name for name in datasets if name != unseen] for unseen in only or datasets}
    else:
        recipe = BUNDLED_RECIPE
        runs = {output: list(datasets)}
    recipe = replace(recipe, members=members or recipe.members)
    for folder, names in runs.items():
        model = train(Dataset.joined([datasets[name] for name in names]), typical, QUICK_RECIPE if quick else recipe)
        folder.parent.mkdir(parents=True, exist_ok=True)
        model.save(folder)
        print(model, flush=True)


if __name__ == "__main__":
    main()
