"""What is saved of a trained EyeLM: a folder with eyelm.json and weights.safetensors."""

from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from ..io.model_folder import ModelFormat, relocated
from ..messages import InputError
from ..options import NATS_IN
from ..paths import user_path
from .config import Config, mode_of

ABOUT_FILE, CHECKPOINT_FILE = "eyelm.json", "checkpoint.safetensors"
_DATA = Path(__file__).parents[1] / "data"
BUNDLED = {"bundled": _DATA / "eyelm", "bundled-1": _DATA / "eyelm-1"}
FORMAT = ModelFormat("eyelm train", ABOUT_FILE, version=2)


@dataclass(frozen=True)
class Saved:
    """A trained model's settings, its weights, the fingerprints of the texts it has seen, and how it was trained."""

    config: Config
    weights: bytes = field(repr=False)
    texts: frozenset[str]
    training: dict[str, Any]

    @property
    def corpora(self) -> list[dict[str, Any]]:
        """The name and size of each corpus that it learnt from, before any fine-tuning too. Format 1 has none."""
        return self.training.get("corpora", [])

    def summary(self) -> str:
        """The model in a line."""
        about, readers = self.training, len(self.config.readers)
        verb = "fine-tuned" if about.get("start") else "trained"
        facts = [f"{mode_of(self.config)}, {verb} on {about['fixations']:,} fixations of {about['readers']} reader(s)"]
        if "table_nll" in about:
            own = {one["step"]: one["nll"] for one in about["validation"]}[about["chosen_step"]]
            bits = [f"{nats / NATS_IN['bits']:.2f}" for nats in (own, about["table_nll"])]
            facts.append("{} bits a step on its validation trials, against {} for a saccade table".format(*bits))
        return "; ".join(facts + [f"vectors for {readers} readers"] * bool(readers))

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
        config = replace(config, lm=config.lm and relocated(config.lm, folder))
        saved = cls(config, weights, frozenset(about["texts"]), about["training"])
        lists = {"texts": about["texts"], "corpora": saved.corpora}
        if wrong := [name for name, value in lists.items() if not isinstance(value, list)]:
            raise ValueError(f"{wrong[0]} is not a list")
        names = [*about["texts"], *(one["name"] for one in saved.corpora)]
        if not all(isinstance(name, str) for name in names) or not isinstance(
            saved.training.get("longest_text", 0), int
        ):
            raise ValueError("a value is of the wrong type")
        saved.summary()  # it reads the rest of the training's record, so a fault in that shows now
        return saved
