"""What is saved of a trained EyeLM: a folder with eyelm.json and weights.safetensors."""

from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from ..io.model_folder import ModelFormat, relocated
from ..messages import InputError
from ..options import NATS_IN
from ..paths import user_path
from .config import FORMAT_VERSION, Config

ABOUT_FILE = "eyelm.json"
CHECKPOINT_FILE = "checkpoint.safetensors"
BUNDLED_FOLDER = Path(__file__).parents[1] / "data" / "eyelm"
FORMAT = ModelFormat("eyelm train", ABOUT_FILE, version=FORMAT_VERSION)


@dataclass(frozen=True)
class Saved:
    """A trained model's settings, its weights, the fingerprints of the texts it has seen, and how it was trained.

    `training` is kept as the JSON that it was read from, because its keys differ between the formats.
    """

    config: Config
    weights: bytes = field(repr=False)
    texts: frozenset[str]
    training: dict[str, Any]

    @property
    def corpora(self) -> list[dict[str, Any]]:
        """The name and format of each corpus that it learnt from, before any fine-tuning too. Format 1 has none."""
        return self.training.get("corpora", [])

    @property
    def longest_text(self) -> int:
        """The number of words in its longest training text, or 0 if that is not known."""
        return self.training.get("longest_text", 0)

    @property
    def validation_nll(self) -> float:
        """Nats a step on the validation trials, with the weights that were kept."""
        by_step = {scores["step"]: scores["nll"] for scores in self.training["validation"]}
        return by_step[self.training["chosen_step"]]

    def summary(self) -> str:
        """The model in a line."""
        verb = "fine-tuned" if self.training.get("start") else "trained"
        data = f"{self.training['fixations']:,} fixations of {self.training['readers']} reader(s)"
        facts = [f"{self.config.network_name}, {verb} on {data}"]
        if "table_nll" in self.training:
            bits = self.validation_nll / NATS_IN["bits"]
            table_bits = self.training["table_nll"] / NATS_IN["bits"]
            facts.append(
                f"{bits:.2f} bits a step on its validation trials, against {table_bits:.2f} for a saccade table"
            )
        if self.config.readers:
            facts.append(f"vectors for {len(self.config.readers)} readers")
        return "; ".join(facts)

    def write(self, folder: str | Path) -> None:
        """Write the folder, or replace the model in it."""
        about = {"config": asdict(self.config), "training": self.training, "texts": sorted(self.texts)}
        FORMAT.write(folder, about, self.weights)

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        """The model in a folder."""
        folder = user_path(folder)
        if (folder / CHECKPOINT_FILE).is_file() and not (folder / ABOUT_FILE).is_file():
            raise InputError(f"The training in {folder} did not finish. Run the same training again to resume it.")
        return FORMAT.read(folder, partial(cls._parse, folder))

    @classmethod
    def _parse(cls, folder: Path, about: dict[str, Any], weights: bytes) -> Self:
        config = Config.from_json(about["config"])
        if config.lm:
            config = replace(config, lm=relocated(config.lm, folder))
        saved = cls(config, weights, frozenset(about["texts"]), about["training"])
        if not isinstance(about["texts"], list):
            raise ValueError("texts is not a list")
        if not isinstance(saved.corpora, list):
            raise ValueError("corpora is not a list")
        names = [*saved.texts, *(corpus["name"] for corpus in saved.corpora)]
        if not all(isinstance(name, str) for name in names) or not isinstance(saved.longest_text, int):
            raise ValueError("a value is of the wrong type")
        saved.summary()  # this reads the rest of the training record, so that a damaged one is refused on loading
        return saved
