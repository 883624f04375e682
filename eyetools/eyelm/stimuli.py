"""What a network is given about the words of a text."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..compute.runtime import Runtime
from ..corpus import Text, bare
from ..lm import ModelId, locate, word_scores
from ..lm.lexical import language_code, other_language, zipf
from ..messages import InputError, note, spell
from .config import LM_INPUTS, Config
from .data import Dataset

_SENTENCE_ENDS = tuple(".!?…。！？؟।")
_CLOSING_MARKS = "\"'”’»«“)]}」』）"
_UNSPACED_LANGUAGES = {"zh", "ja", "th"}
_LONGEST_LINE = 200  # in letters
_HIGHEST_ZIPF = 7.5
_WIDEST_WORD = 20  # in letters
_WIDE_CHARACTER = 3  # in letters: a saccade covers about a third as many Chinese characters as Latin letters
_DEVANAGARI = range(0x900, 0x980)
_DEVANAGARI_LETTER = 1.5  # in letters: by wordfreq's lists, the mean word has 4.35 in English and 2.92 in Hindi
_MOST_UNLISTED_WORDS = 0.25  # the share of words without a frequency above which the language is in doubt


@dataclass(frozen=True, eq=False)
class Stimulus:
    """A text with its lines, each word's width on the screen in letters, and words x `Config.inputs`.

    An input that is not known is missing. `last_word` is the position of the word at which reading is expected to end.
    """

    text: Text
    widths: np.ndarray
    inputs: np.ndarray
    last_word: int

    def __len__(self) -> int:
        return len(self.text.words)


def area_widths(text: Text) -> np.ndarray:
    """Each word's characters, with the space before it. Landing positions are in these units.

    >>> area_widths(Text(("Owls", "hunt."))).tolist()
    [4.0, 6.0]
    """
    return _with_spaces(text, [len(word) for word in text.words])


def display_widths(text: Text) -> np.ndarray:
    """As `area_widths`, but a mark above or below a letter takes no room, and a Chinese character takes more.

    >>> display_widths(Text(("में", "Owls"))).tolist(), display_widths(Text(("猫头鹰",))).tolist()
    ([1.0, 5.0], [9.0])
    """
    return _with_spaces(text, [sum(map(_character_width, word)) for word in text.words])


def script_widths(text: Text) -> np.ndarray:
    """As `display_widths`, but a letter of Devanagari, which stands for a syllable, takes more room too.

    >>> script_widths(Text(("भारत", "Owls"))).tolist()
    [6.0, 5.0]
    """
    extra = [sum(_character_width(letter) for letter in word if ord(letter) in _DEVANAGARI) for word in text.words]
    return display_widths(text) + (_DEVANAGARI_LETTER - 1) * np.array(extra, dtype=np.float32)


def _with_spaces(text: Text, letters: list[int]) -> np.ndarray:
    widths = np.array(letters, dtype=np.float32).clip(min=1)
    if text.spaced:
        widths[1:] += 1
    return widths


@cache
def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0
    return _WIDE_CHARACTER if unicodedata.east_asian_width(character) in ("W", "F") else 1


def has_several_lines(text: Text) -> bool:
    """Whether a text is known to have been shown on several lines."""
    return max(text.lines or [1]) > 1


def lacks_lines(text: Text) -> bool:
    """Whether a text must have been shown on several lines, which are not known."""
    return text.lines is None and display_widths(text).sum() > _LONGEST_LINE


def language_model(config: Config, language: str | None = None) -> ModelId:
    """The language model that the network was trained with, at that revision and with that handling of texts."""
    assert config.lm is not None
    if config.has_local_lm:
        if not Path(config.lm).is_dir():
            raise InputError(
                f"This EyeLM needs the language model in {config.lm}. Copy that folder beside the EyeLM's."
            )
        model = locate(config.lm, legacy=config.is_format_1)
        if model.revision != config.lm_revision:
            note(f"The files of {config.lm} were changed or copied after this EyeLM was trained on it.")
    else:
        model = locate(f"{config.lm}@{config.lm_revision}", legacy=config.is_format_1)
    if config.is_format_1:
        return model
    return model.reading(language_code(language or config.language))


def language_for(config: Config, language: str | None) -> str:
    """The language in which a network reads texts that are stated to be in `language`.

    Only a network that was trained to do without its inputs can take a language that it has not seen.
    """
    if language and (language_code(language) in config.languages or config.sees_layout):
        return language
    return config.language


def uses_lm(config: Config, language: str | None) -> bool:
    """Whether a network reads texts of this language with its language model."""
    if config.lm is None:
        return False
    return not config.sees_layout or language_code(language_for(config, language)) in config.lm_languages


def stimuli_of(data: Dataset, config: Config, runtime: Runtime) -> dict[str, Stimulus]:
    """The stimulus of each text of a dataset, in the text's own language."""
    stimuli: dict[str, Stimulus] = {}
    for language in data.distinct_languages:
        texts = {key: text for key, text in data.texts.items() if data.languages[key] == language}
        stimuli |= stimuli_in_language(texts, config, runtime, language)
    return stimuli


def stimuli_in_language(
    texts: Mapping[str, Text], config: Config, runtime: Runtime, language: str | None = None
) -> dict[str, Stimulus]:
    """The stimulus of each of some texts of one language."""
    language = language_for(config, language)
    distinct = list(dict.fromkeys(text.without_lines for text in texts.values()))
    widths = {text: _widths(text, config) for text in distinct}
    columns = _input_columns(distinct, np.concatenate(list(widths.values())), config, runtime, language)
    all_inputs = np.stack([columns[name] for name in config.inputs], axis=1).astype(np.float32)
    text_starts = np.cumsum([len(text.words) for text in distinct])[:-1]
    inputs = dict(zip(distinct, np.split(all_inputs, text_starts), strict=True))
    return {
        key: Stimulus(text, widths[text.without_lines], inputs[text.without_lines], _last_word(text, config))
        for key, text in texts.items()
    }


def _widths(text: Text, config: Config) -> np.ndarray:
    """The words' widths, measured as they were when the network was trained."""
    if config.is_format_1:
        return area_widths(text)
    return script_widths(text) if config.is_latest_compact else display_widths(text)


def _last_word(text: Text, config: Config) -> int:
    """The position of the last word. A full stop that stands alone is none: readers stop before it."""
    last = len(text.words) - 1
    while config.is_latest_compact and last > 0 and not bare(text.words[last]):
        last -= 1
    return last


def _input_columns(
    texts: Sequence[Text], widths: np.ndarray, config: Config, runtime: Runtime, language: str
) -> dict[str, np.ndarray]:
    """Each input by its name, for the words of all the texts in a row."""
    words = [word for text in texts for word in text.words]
    columns = {
        "width": np.minimum(widths, _WIDEST_WORD),
        "inverse_width": 1 / widths,
        "punctuation": np.array([not word.endswith(bare(word)) for word in words]),
        "capital": np.array([bare(word)[:1].isupper() for word in words]),
        "sentence_end": np.array([word.rstrip(_CLOSING_MARKS).endswith(_SENTENCE_ENDS) for word in words]),
    }
    if "frequency" in config.inputs:
        columns["frequency"] = _frequencies(words, language, config)
        if config.sees_layout:
            _note_other_language(texts, language)
    if config.is_latest_compact:
        _attach_marks(texts, columns)
    if "surprisal" in config.inputs and uses_lm(config, language):
        scores = word_scores(language_model(config, language), texts, runtime, boundary_correction=False)
        surprisal, entropy, n_tokens = (np.concatenate(column) for column in zip(*scores, strict=True))
        columns.update(surprisal=np.log1p(surprisal), lm_entropy=entropy, n_tokens=np.log1p(n_tokens))
    else:
        columns.update(dict.fromkeys(LM_INPUTS, np.full(len(words), np.nan)))
    return columns


def _attach_marks(texts: Sequence[Text], columns: dict[str, np.ndarray]) -> None:
    """Let punctuation that stands alone count for the word before it, and be as easy as the commonest word."""
    is_mark = np.array([not bare(word) for text in texts for word in text.words])
    is_first = np.concatenate([np.arange(len(text.words)) == 0 for text in texts])
    following = np.flatnonzero(is_mark & ~is_first)
    columns["punctuation"][following - 1] = True
    columns["sentence_end"][following - 1] |= columns["sentence_end"][following]
    if "frequency" in columns:
        columns["frequency"][is_mark & np.isfinite(columns["frequency"])] = _HIGHEST_ZIPF


def _frequencies(words: list[str], language: str, config: Config) -> np.ndarray:
    unknown = np.full(len(words), np.nan)
    if language == "none":
        return unknown
    try:
        values = zipf(words, language, legacy=config.is_format_1)
    except InputError:
        if not config.sees_layout:
            raise
        note(f"wordfreq has no list for the language {language!r}, so EyeLM reads these texts without word frequency.")
        return unknown
    unlisted = np.mean(values == 0)
    if unlisted > _MOST_UNLISTED_WORDS:
        remedy = "name it" if config.sees_layout else "use the bundled model or train one, and name the language"
        note(
            f"EyeLM reads word frequency, and {unlisted:.0%} of the words are not in the list for {language}. "
            f"If they are in another language, {remedy}, as in {spell('language', 'de')}."
        )
    return values


def _note_other_language(texts: Sequence[Text], language: str) -> None:
    found = other_language(texts, language)
    if found:
        other, count = found
        note(
            f"EyeLM reads these texts as the language {language}, but {count} of {len(texts)} look like "
            f"{other}. If they are, give {spell('language', other)}."
        )


def note_unlike(model: str, config: Config, longest: int, data: Dataset) -> None:
    """Say how these texts differ from those that a model was trained on, of which the `longest` had so many words."""
    trained_on = list(dict.fromkeys(map(language_code, config.languages or [config.language])))
    for language in data.distinct_languages:
        if language and language_code(language) not in trained_on:
            _note_new_language(model, config, trained_on, language)

    texts = data.texts.values()
    knows_only_spaced = "en" in trained_on and _UNSPACED_LANGUAGES.isdisjoint(trained_on)
    if knows_only_spaced and not all(text.spaced for text in texts):
        note(f"{model} has not seen a script without spaces. One trained on readers of this script will fit it better.")
    if longest and any(len(text.words) > 3 * longest for text in texts):
        note(
            f"{model} was trained on texts of at most {longest} words, and some of these are far longer. "
            "One trained on such texts will fit them better."
        )
    if config.has_lines and any(map(lacks_lines, texts)):
        note(
            "Some texts are too long for one line, and their lines are unknown, so EyeLM cannot foresee return sweeps. "
            f"A column line in the words, or {spell('line_width')}, gives it the lines."
        )


def _note_new_language(model: str, config: Config, trained_on: list[str], language: str) -> None:
    if config.sees_layout:
        if language != "none":
            note(f"{model} learnt from {', '.join(trained_on)}. It reads {language!r} without a language model.")
    elif trained_on != ["none"]:
        remedy = f"Leave EyeLM out, or use the bundled model with {spell('language', language)}."
        note(f"{model} is for the language {config.language}, not {language}. {remedy}")
