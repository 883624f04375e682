"""Are EyeLM's simulated readers led down the garden path?

\b
    ./run python analyses/eyelm_garden_paths.py

They read made-up sentences of three classic kinds, each with and without the ambiguity. The region is the word that
resolves it, and the next. Sentences with a rare word or a common one show what an effect looks like in this design.
"""

import re

import click
import pandas as pd

import eyetools
from eyetools import EyeLM
from eyetools.eyelm.benchmarks import with_error

MEASURES = {"gaze": 1, "go_past": 1, "total_time": 1, "regression_out": 100}
# [hard/easy] gives the two versions, and stars surround the region.
SENTENCES = {
    "reduced relative": [
        "The tenant [/who was] sent the notice *complained to* the council that same evening.",
        "The nurse [/who was] handed the chart *noticed an* error in the second column.",
        "The pupil [/who was] taught the song *performed it* at the spring concert.",
        "The driver [/who was] offered the job *started work* early in the new year.",
        "The guest [/who was] served the soup *wanted some* bread to go with it.",
        "The farmer [/who was] sold the tractor *demanded his* money back within a week.",
        "The child [/who was] told the story *remained awake* for most of the night.",
        "The painter [/who was] paid the deposit *ordered new* brushes from the city.",
    ],
    "missing comma": [
        "While the baker [cleaned/cleaned,] the oven *started to* smoke at the back.",
        "After the guard [left/left,] the museum *remained dark* until the next morning.",
        "When the crowd [cheered/cheered,] the runner *lifted both* arms above her head.",
        "As the sailor [rowed/rowed,] the boat *drifted toward* the rocks near the pier.",
        "Before the aunt [visited/visited,] the twins *tidied their* room without being asked.",
        "While the student [read/read,] the letter *slipped off* the edge of the desk.",
        "Once the judge [signed/signed,] the papers *became public* across the whole county.",
        "Because the dog [chewed/chewed,] the slipper *needed mending* twice in one month.",
    ],
    "missing that": [
        "The coach [knew/knew that] the player *wanted more* time on the field.",
        "The editor [accepted/accepted that] the article *needed another* round of changes.",
        "The pilot [heard/heard that] the engine *required some* work before the flight.",
        "The clerk [found/found that] the parcel *belonged to* a woman next door.",
        "The mayor [understood/understood that] the plan *depended on* money from the state.",
        "The cook [forgot/forgot that] the recipe *called for* two more eggs.",
        "The lawyer [read/read that] the contract *expired at* the end of June.",
        "The keeper [noticed/noticed that] the tiger *refused its* food on cold days.",
    ],
    "rare word": [
        "They walked past the old *[kiosk/house] near* the end of the road.",
        "She poured a little *[cider/water] into* the pan and waited.",
        "He spoke to the tall *[cleric/doctor] about* the trip to the coast.",
        "We looked at the small *[gecko/child] beside* the garden wall for a while.",
        "I left the heavy *[anvil/table] behind* the shed over the winter.",
        "They listened to the quiet *[dirge/music] coming* from the room upstairs.",
        "She wrote about the long *[sojourn/journey] through* the hills of the north.",
        "He carried the broken *[abacus/camera] down* to the shop on the corner.",
    ],
}


def words_of(n_items: int) -> pd.DataFrame:
    """The words of both versions of each sentence."""
    rows = []
    for kind, sentences in SENTENCES.items():
        for item, sentence in enumerate(sentences[:n_items]):
            for version, choice in (("hard", r"\1"), ("easy", r"\2")):
                before, region, after = re.sub(r"\[(.*)/(.*)\]", choice, sentence).split("*")
                for part, name in ((before, None), (region, "critical"), (after, None)):
                    rows += [(f"{kind}/{item}/{version}", word, name) for word in part.split()]
    words = pd.DataFrame(rows, columns=["text_id", "word", "region"])
    return words.assign(word_index=words.groupby("text_id").cumcount() + 1, line=1)


@click.command(help=__doc__)
@click.option("--eyelm", default="bundled", help="The model.")
@click.option("--readers", default=500, help="How many to simulate.")
@click.option("--quick", is_flag=True, help="Only check that the script runs.")
def main(eyelm: str, readers: int, quick: bool) -> None:
    simulated = EyeLM.load(eyelm).simulate(words_of(2 if quick else 8), 4 if quick else readers)
    regions = eyetools.features(simulated, "reader-region", "none")
    means = regions.groupby("text_id")[list(MEASURES)].mean().astype("float64") * pd.Series(MEASURES)
    means.index = means.index.str.split("/", expand=True)
    differences = (means.xs("hard", level=2) - means.xs("easy", level=2)).groupby(level=0)
    sizes, errors = differences.mean(), differences.sem()
    print("Hard minus easy, in ms or points, with the standard error over sentences\n")
    print(f"| | {' | '.join(MEASURES)} |\n{'|---' * (len(MEASURES) + 1)}|")
    for kind in SENTENCES:
        cells = map(with_error, sizes.loc[kind], errors.loc[kind], [1] * len(MEASURES))
        print(f"| {kind} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
