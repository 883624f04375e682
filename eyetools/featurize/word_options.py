"""The options that change the value of a word feature."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..lm import ModelId, layer_count
from ..lm.cosine import SUBTOKENS
from ..lm.surprisal import Sweep
from ..messages import InputError, listing, name_list, require_choice, spell, whole_number
from ..options import BERT, FREQUENCIES, LANGUAGE, LM, NATS_IN, UNIT, VECTORS, option, option_group

POOLING = option(
    None,
    "A word's vector for the cosines: its first subtoken's, or their mean. By default the first for cosine, and the "
    "mean for the others.",
    choices=SUBTOKENS,
)

# As the user gives them: a number, "1,2,all", or a list of either.
Numbers = int | str | Iterable[int | str] | None


def _number_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


@option_group
class WordOptions:
    """The options that change a word feature's value."""

    lm: str | Path | Sequence[str | Path] = replace(
        LM, help=f"{LM.help} Each of several gets its own columns, such as surprisal_gpt2.", repeat=True
    )
    context_words: int | str | Sequence[int | str] | None = option(
        None,
        "Give surprisal and lm_entropy only this many words before each word. Each of several gets its own columns, "
        "such as surprisal_context2, and all stands for the whole context, which is the default.",
        "LIST",
        repeat=True,
    )
    lm_layer: int | str | Sequence[int | str] | None = option(
        None,
        "Read surprisal and lm_entropy from this layer of the causal model, or from all; 0 is the embeddings. Each of "
        "several gets its own columns, such as surprisal_layer6. By default the last.",
        "LIST",
        repeat=True,
    )
    bert: str | Path = BERT
    layer: int | str | None = option(
        None,
        "The layer that the cosines use, or all; 0 is the embeddings. By default, for cosine the CMCL paper's (1 of "
        "12, or 3 of 24), for cosine_additive 11 of 12, and for lm_cosine the last.",
        "N",
        kind=_number_or_text,
    )
    subtokens: str | None = POOLING
    unit: str = UNIT
    boundary_correction: bool = option(True, "Count the end of a word in its surprisal (Pimentel and Meister, 2024).")
    bos: bool = option(True, "Begin each text with the model's start token, so that its first word has a surprisal.")
    keep_typography: bool = option(
        False, "Give curly quotes, ligatures and loose punctuation to the models and frequency lists as typed."
    )
    language: str = replace(LANGUAGE, default="en")
    frequencies: str | Path | None = FREQUENCIES
    vectors: str | Path | None = VECTORS
    spacy: str | Path | None = option(
        None,
        "spaCy's pipeline for pos and dependency: its name, or a folder. By default the language's small one, such as "
        "en_core_web_sm.",
        "NAME",
    )

    def __post_init__(self) -> None:
        given = self.lm if isinstance(self.lm, list | tuple) else [self.lm]
        if not given or not all(isinstance(name, str | Path) for name in given):
            raise InputError(f"{spell('lm')} takes the name or the folder of a model, or several, not {self.lm!r}.")
        # From here on, `lm` is one name, or a tuple of several.
        names = tuple(dict.fromkeys(map(str, given)))
        object.__setattr__(self, "lm", names if len(names) > 1 else names[0])
        # And these are None, or tuples of whole numbers and `all`.
        object.__setattr__(self, "context_words", _numbers_or_all("context_words", self.context_words, minimum=1))
        object.__setattr__(self, "lm_layer", _numbers_or_all("lm_layer", self.lm_layer, minimum=0))
        if not isinstance(self.spacy, str | Path | None):
            raise InputError(f"{spell('spacy')} takes the name or the folder of one pipeline, not {self.spacy!r}.")
        require_choice(spell("unit"), self.unit, NATS_IN)
        if not (isinstance(self.language, str) and re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", self.language)):
            raise InputError(f"{spell('language')} takes a code such as en or de, not {self.language!r}.")
        _require_boolean("boundary_correction", self.boundary_correction)
        _require_boolean("bos", self.bos)
        _require_boolean("keep_typography", self.keep_typography)

    @property
    def lms(self) -> dict[str, str]:
        """The causal models, by the suffix of their columns' names. A single model's columns have none.

        >>> WordOptions(lm=["gpt2", "EleutherAI/pythia-70m"]).lms
        {'_gpt2': 'gpt2', '_pythia_70m': 'EleutherAI/pythia-70m'}
        """
        if not isinstance(self.lm, tuple):
            return {"": str(self.lm)}
        by_suffix = {_suffix(Path(name).name): name for name in self.lm}
        if len(by_suffix) < len(self.lm):  # the last parts of two names are the same, so use the whole names
            by_suffix = {_suffix(name): name for name in self.lm}
        if len(by_suffix) < len(self.lm):
            raise InputError(f"The models {listing(self.lm)} would give their columns the same name. Rename a folder.")
        return by_suffix

    def sweep(self, model: ModelId) -> Sweep:
        """The contexts and the layers that were asked for, checked against a causal model."""
        sizes = _numbers_or_all("context_words", self.context_words, minimum=1) or ("all",)
        contexts = tuple(size if isinstance(size, int) else None for size in sizes)
        named_layers = _numbers_or_all("lm_layer", self.lm_layer, minimum=0)
        if named_layers is None:
            return Sweep(contexts)
        n_layers = layer_count(model)
        layers = [_checked_layer(model, layer, n_layers) for layer in named_layers if isinstance(layer, int)]
        return Sweep(contexts, tuple(range(n_layers + 1) if "all" in named_layers else layers))


def _numbers_or_all(name: str, given: Numbers, minimum: int) -> tuple[int | str, ...] | None:
    """The distinct values of an option that takes a list, with the numbers in rising order and then `all`.

    >>> _numbers_or_all("context_words", ["all,5", 2.0, "5"], 1)
    (2, 5, 'all')
    """
    if given is None:
        return None
    texts = name_list(map(str, given) if isinstance(given, Iterable) and not isinstance(given, str) else str(given))
    numbers = set()
    for text in texts or [""]:
        digits = text.removesuffix(".0")
        if digits.isdecimal() and int(digits) >= minimum:
            numbers.add(int(digits))
        elif text != "all":
            raise InputError(
                f"{spell(name)} takes whole numbers from {minimum}, or all, as in {spell(name, [1, 2, 5])}, "
                f"not {text!r}."
            )
    return (*sorted(numbers), "all") if "all" in texts else tuple(sorted(numbers))


def _checked_layer(model: ModelId, layer: int, n_layers: int) -> int:
    if layer > n_layers:
        raise InputError(f"{model.name} has no layer {layer}. Choose one from 0 to {n_layers}.")
    return layer


def _require_boolean(name: str, value: object) -> None:
    if value not in (True, False):
        raise InputError(f"{spell(name)} is either true or false, not {value!r}.")


def _suffix(model_name: str) -> str:
    return "_" + "_".join(re.findall(r"[^\W_]+", model_name.lower()))


class CosineRecipe(NamedTuple):
    """Where one of the cosines takes a word's vector from: a layer's number or `all`, and one of `SUBTOKENS`."""

    layer: int | str | None
    subtokens: str


def cosine_recipe(feature: str, model: ModelId, layer: int | str | None, subtokens: str | None) -> CosineRecipe:
    """The layer and the pooling that were asked for, checked, with that cosine's defaults for what was not."""
    n_layers = layer_count(model)
    if layer is None:
        layer = _default_layer(feature, n_layers)
    elif layer != "all":
        layer = _checked_layer(model, whole_number(spell("layer"), layer), n_layers)  # type: ignore[arg-type]
    default_subtokens = "first" if feature == "cosine" else "mean"
    return CosineRecipe(layer, require_choice(spell("subtokens"), subtokens or default_subtokens, SUBTOKENS))


def _default_layer(feature: str, n_layers: int) -> int:
    # The CMCL paper's layer is the 22nd of 24. The cosine has the paper's correlation only if that is counted from
    # the top, which makes it layer 3.
    if feature == "cosine":
        return max(1, n_layers // 8)
    if feature == "cosine_additive":
        return max(1, n_layers * 11 // 12)
    return n_layers
