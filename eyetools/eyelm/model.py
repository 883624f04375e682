"""EyeLM as its users meet it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from .. import ranks
from ..arguments import require_choice, whole_number
from ..corpus import Corpus
from ..formats import read_corpus
from ..notes import note
from ..rhost import for_caller
from ..runtime import Runtime
from ..tables import check_output_folder, with_computed
from ..wordfeatures.options import NATS_IN
from .probing import fixation_scores, score_columns
from .recipe import Recipe
from .scanpaths import scanpaths
from .simulation import simulated_corpus
from .storage import BUNDLED, CHECKPOINT_FILE, FORMAT, Saved, read_model, write_model
from .trained import Trained

if TYPE_CHECKING:
    from .report import Evaluation


class EyeLM(Trained):
    """A model of which word a reader fixates next. Get one from `EyeLM.load` or `EyeLM.train`.

    A corpus or a source is anything that `read_corpus` takes.
    """

    def __init__(self, saved: Saved, name: str = "unsaved") -> None:
        super().__init__(saved, name)
        # On a model, `evaluate` must be about that model, and not train new ones as it does on the class.
        self.evaluate = partial(EyeLM.evaluate, eyelm=self)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        about, readers = self.saved.training, len(self.config.readers)
        facts = [f"{self.config.mode}, trained on {about['fixations']:,} fixations of {about['readers']} reader(s)"]
        if "table_nll" in about:
            own = next(one["nll"] for one in about["validation"] if one["step"] == about["chosen_step"])
            bits = [f"{nats / NATS_IN['bits']:.2f}" for nats in (own, about["table_nll"])]
            facts.append("{} bits a step on its validation trials, against {} for a saccade table".format(*bits))
        facts += [f"vectors for {readers} readers"] if readers else []
        return f"<EyeLM ({self.name}): {'; '.join(facts)}>"

    @classmethod
    def load(cls, folder: "str | Path | EyeLM | None" = None) -> "EyeLM":
        """The model in a folder. Without one, or as `"bundled"`, the model that comes with eyetools."""
        if isinstance(folder, EyeLM):
            return folder
        if folder is None or (folder == "bundled" and not Path(folder).exists()):
            return cls(read_model(BUNDLED), "bundled")
        return cls(read_model(folder), str(folder))

    @classmethod
    def train(
        cls, corpus: Any, output: str | Path | None = None, *, device: str = "auto", cache: bool = True, **options: Any
    ) -> Self:
        """Train on a corpus. `options` are the fields of `Recipe`, such as `mode`, `lm`, `epochs` and `seed`.

        With `output`, the model is saved there, and a killed run resumes from there when called again.
        """
        recipe, corpus = Recipe.from_options(options), read_corpus(corpus)
        paths = scanpaths(corpus.require_fixations("Training EyeLM"))
        checkpoint = None
        if output is not None:
            check_output_folder(output)
            checkpoint = Path(output).expanduser() / CHECKPOINT_FILE
        model = cls.fit(corpus, paths, recipe, Runtime(device, cache=cache), checkpoint)
        if checkpoint and ranks.is_first_rank():
            if (checkpoint.parent / FORMAT.about_file).exists():
                note(f"This replaces the model that was in {output}.")
            model.save(checkpoint.parent)
            checkpoint.unlink(missing_ok=True)
        return model

    @staticmethod
    def evaluate(corpus: Any, *, eyelm: Any = None, **options: Any) -> "Evaluation":
        """Cross-validate new models on a corpus, beside three baselines. `evaluation.evaluate` lists the options.

        With `eyelm`, one trained model or a list of them, those are tested instead. So is the model that this is
        called on.
        """
        from .evaluation import evaluate

        given = eyelm if isinstance(eyelm, list | tuple) else [] if eyelm is None else [eyelm]
        return evaluate(read_corpus(corpus), [EyeLM.load(model) for model in given], **options)

    def save(self, folder: str | Path) -> None:
        """Write the model as a folder of JSON and safetensors."""
        write_model(self.saved, folder)
        self.name = str(folder)

    def score(
        self, corpus: Any, *, unit: str = "bits", use_readers: bool = False, device: str = "auto", cache: bool = True
    ) -> pd.DataFrame:
        """The fixations with `eyelm_predictability`, `eyelm_logit` and `eyelm_entropy`; missing when off the text."""
        corpus, nats = read_corpus(corpus), NATS_IN[require_choice("unit", unit, NATS_IN)]
        fixations, runtime = corpus.require_fixations("Scoring with EyeLM"), Runtime(device, cache=cache)
        scores = fixation_scores(self, corpus.texts(), scanpaths(fixations), len(fixations), runtime, use_readers)
        return for_caller(with_computed(fixations, score_columns(scores, nats)))

    def simulate(
        self, source: Any, readers: int = 10, *, seed: int = 0, greedy: bool = False, device: str = "auto"
    ) -> Corpus:
        """A corpus of simulated readers of the source's texts. Their scanpaths are sampled, unless `greedy`."""
        count, seed = whole_number("readers", readers, 1), whole_number("seed", seed)
        return simulated_corpus(self, read_corpus(source), count, seed, greedy, Runtime(device))

    def adapt(self, corpus: Any, *, device: str = "auto") -> Self:
        """A copy of the model that also has a vector for each reader of the corpus. A few trials each will do."""
        corpus = read_corpus(corpus)
        return self.adapted(corpus, scanpaths(corpus.require_fixations("Adapting EyeLM")), Runtime(device))
