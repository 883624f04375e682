"""From words as displayed to the running text that a model knows, and which of its tokens make up which word."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..compute.cache import Arrays
from ..corpus import Text
from ..messages import InputError, listing, note

if TYPE_CHECKING:
    from transformers import BatchEncoding, PreTrainedTokenizerBase

_PLAIN = str.maketrans(
    {
        **dict.fromkeys("‘’‚‛", "'"),
        **dict.fromkeys("“”„‟", '"'),
        **dict.fromkeys("\u2010\u2011", "-"),
        **dict.fromkeys("\u00a0\u2009\u202f", " "),
        # Soft hyphens, and marks of no width. The two joiners stay: they are spelling in Persian and Hindi.
        **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", ""),
        **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"},
    }
)
_ACCENT_AS_APOSTROPHE = re.compile("(?<=[A-Za-z])[\u00b4`\u02bc\u2032](?=[A-Za-z])")
# Words that attach to the word before: punctuation other than an ellipsis, and English clitics.
_CLOSING = re.compile(r"(?!\.\.)[,.;:!?)\]}।،؛؟][,.;:!?)\]}\"']*|n't\W*|'(s|re|ve|ll|d|m)\W*", re.IGNORECASE)
# Words that attach to the word after.
_OPENING = re.compile(r"[(\[{¿¡]+")
# The token between documents in the training of GPT-2 and its heirs, whatever a chat version calls its start and end.
END_OF_TEXT = "<|endoftext|>"


def straight(word: str) -> str:
    """A word in the plain characters that models and frequency lists mostly know.

    >>> straight("“Didn’t"), straight("ﬁsh")
    ('"Didn\\'t', 'fish')
    """
    return _ACCENT_AS_APOSTROPHE.sub("'", word).translate(_PLAIN) or word


def attachments(words: Sequence[str], language: str = "en") -> list[bool]:
    """For each word, whether running text would have no space before it, because punctuation stands alone.

    >>> attachments(["Go", ",", '"', "now", '"', "(", "please"])
    [False, True, False, True, True, False, True]
    """
    attached = []
    in_quotes = follows_opening = False
    for position, word in enumerate(map(straight, words)):
        if word == '"':
            is_opening, is_closing = not in_quotes, in_quotes
        else:
            is_opening, is_closing = bool(_OPENING.fullmatch(word)), bool(_CLOSING.fullmatch(word))
        if language == "fr" and word[:1] in ";:!?":  # French puts a space before these
            is_closing = False
        attached.append(position > 0 and (follows_opening or is_closing))
        follows_opening = is_opening
        if word.count('"') % 2 == 1:
            in_quotes = not in_quotes
    return attached


def running_text(words: Sequence[str], spaced: bool, language: str, as_typed: bool) -> tuple[list[str], list[bool]]:
    """The words as pieces of the running text, each with any space before it, and which attach to the word before.

    >>> running_text(["Don’t", "go", "!"], True, "en", as_typed=False)
    (["Don't", ' go', '!'], [False, False, True])
    """
    if not as_typed:
        words = [straight(word) for word in words]
    if not spaced:
        attached = [position > 0 for position in range(len(words))]
    elif as_typed:
        attached = [False] * len(words)
    else:
        attached = attachments(words, language)
    pieces = [word if position == 0 or attached[position] else f" {word}" for position, word in enumerate(words)]
    return pieces, attached


@dataclass(frozen=True)
class Tokens:
    """A text's tokens, without special ones. Word i is `ids[edges[i]:edges[i + 1]]`; the context comes before.

    `attached` is true at each edge that has no space. A word is `absorbed` if it is loose punctuation that has no
    token of its own, because it shares one with what comes before it, as in `."`.
    """

    ids: tuple[int, ...]
    edges: np.ndarray
    attached: np.ndarray
    absorbed: np.ndarray

    def word_sums(self, values: np.ndarray) -> np.ndarray:
        """Add up a value per token within each word."""
        totals = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
        return np.diff(totals[self.edges])

    def unknown(self, tokenizer: PreTrainedTokenizerBase) -> np.ndarray:
        """Which words the tokenizer cannot spell."""
        dropped = (np.diff(self.edges) == 0) & ~self.absorbed
        n_unknown_tokens = self.word_sums(np.array(self.ids) == tokenizer.unk_token_id)
        return dropped | (n_unknown_tokens > 0)


def tokenize(tokenizer: PreTrainedTokenizerBase, text: Text) -> Tokens:
    """Tokenize a text as the model would meet it. Text that looks like a special token is ordinary characters."""
    model = tokenizer.model_id
    spaced = text.spaced
    # The context is handled as one more word, which comes first.
    words = [text.context, *text.words] if text.context else list(text.words)
    pieces, attached = running_text(words, spaced, model.language, model.keep_typography)

    if model.legacy and not spaced:  # each word is tokenized alone
        ids_by_piece = []
        for position, piece in enumerate(pieces):
            ids_by_piece += _ids_by_piece(tokenizer, [piece], lead="\n" if position else "")
    else:
        ids_by_piece = _ids_by_piece(tokenizer, pieces, cut=not spaced)

    first_word = 1 if text.context else 0
    edges = np.cumsum([0, *map(len, ids_by_piece)])[first_word:]
    attached_edges = np.array([*attached, False])[first_word:]
    absorbed = attached_edges[:-1] & (np.diff(edges) == 0) & spaced
    return Tokens(tuple(chain(*ids_by_piece)), edges, attached_edges, absorbed)


def word_starts(tokenizer: PreTrainedTokenizerBase, text: Text, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """The token at which each word of the running text begins, the context's too, and which of those each word is in.

    Punctuation that stands alone in a text is no word of its own there, but a part of the word that it attaches to.
    """
    context = text.context if tokenizer.model_id.keep_typography else straight(text.context)
    pieces = re.findall(r"\s*\S+", context)
    sizes = [len(ids) for ids in _ids_by_piece(tokenizer, pieces, cut=False)] if pieces else []
    in_context = np.minimum(np.cumsum([0, *sizes])[:-1], tokens.edges[0])
    begins_word = ~tokens.attached[:-1] if text.spaced else np.ones(len(text.words), dtype=bool)
    starts = np.concatenate([in_context, tokens.edges[:-1][begins_word]])
    return starts, len(in_context) + np.cumsum(begins_word) - 1


def _ids_by_piece(
    tokenizer: PreTrainedTokenizerBase, pieces: list[str], lead: str = "", cut: bool = True
) -> list[list[int]]:
    """Each piece's tokens in the running text.

    Where a token would span two pieces, the text is cut between them; without `cut`, the token goes to the first.
    `lead` is put first and then dropped, to take the space that some tokenizers add before their input.
    """
    encoded = _encode(tokenizer, lead + "".join(pieces))
    ids = np.array(encoded["input_ids"], dtype=np.int64)
    offsets = np.array(encoded["offset_mapping"], dtype=np.int64).reshape(-1, 2) - len(lead)
    if lead:
        after_lead = offsets[:, 1] > 0
        ids, offsets = ids[after_lead], offsets[after_lead]
    token_starts, token_stops = offsets.T

    # Byte tokens share offsets, so a token belongs to the piece in which it starts.
    piece_stops = np.cumsum([len(piece) for piece in pieces])
    owners = np.minimum(np.searchsorted(piece_stops, token_starts, side="right"), len(pieces) - 1)
    # A token may take the space after its piece. One that reaches further spans two pieces.
    has_space = np.array([piece.startswith(" ") for piece in pieces] + [False])
    spans_two = token_stops > piece_stops[owners] + has_space[owners + 1]
    cuts = np.unique(owners[spans_two] + 1)
    cuts_at_spaces = cuts[has_space[cuts]]
    if len(cuts_at_spaces):
        word = pieces[cuts_at_spaces[0] - 1].strip()
        raise InputError(
            f"The tokenizer joins {word!r} and the next word into one token, "
            "so the two cannot be scored apart. Use another model."
        )
    if not cut or len(cuts) == 0:
        first_tokens = np.searchsorted(owners, np.arange(1, len(pieces)))
        return [part.tolist() for part in np.split(ids, first_tokens)]

    separator = _separator(tokenizer)
    ids_by_piece = []
    for start, stop in pairwise([0, *cuts, len(pieces)]):
        ids_by_piece += _ids_by_piece(tokenizer, pieces[start:stop], lead=separator if start else lead)
    return ids_by_piece


def _separator(tokenizer: PreTrainedTokenizerBase) -> str:
    """A character that this tokenizer does not read as a space."""
    line_break_is_space = _encode(tokenizer, "a\nb")["input_ids"] == _encode(tokenizer, "a b")["input_ids"]
    return "\ue000" if line_break_is_space else "\n"  # SentencePiece never reads a private-use character as one


def start_token(tokenizer: PreTrainedTokenizerBase) -> int | None:
    """The token that the model takes to come before a text, if it has an embedding for one.

    That is the token that the tokenizer itself puts first, or else the one that separated documents in training.
    """
    model = tokenizer.model_id
    config = model.config()
    candidates = []
    if not model.legacy:
        candidates.append(_added_first_token(tokenizer))
        # BLOOM has a start token that it never saw in training.
        is_bloom = config.get("model_type") == "bloom"
        candidates.append(tokenizer.eos_token_id if is_bloom else end_of_text(tokenizer))
    candidates += [tokenizer.bos_token_id, tokenizer.cls_token_id, tokenizer.eos_token_id]
    start = next((token for token in candidates if token is not None), None)
    if start is not None and "vocab_size" in config and start >= config["vocab_size"]:
        return None
    return start


def _added_first_token(tokenizer: PreTrainedTokenizerBase) -> int | None:
    """The special token that the tokenizer puts before a text, if it puts one."""
    first = tokenizer("a")["input_ids"][0]
    return None if first == _encode(tokenizer, "a")["input_ids"][0] else first


def end_of_text(tokenizer: PreTrainedTokenizerBase) -> int | None:
    """The id of `END_OF_TEXT`, if the tokenizer has it."""
    return tokenizer.backend_tokenizer.token_to_id(END_OF_TEXT)


def space_marker(tokenizer: PreTrainedTokenizerBase) -> str | None:
    """The character that begins the tokens that begin words (Ġ or ▁), if the tokenizer has one."""
    tokens = tokenizer.convert_ids_to_tokens(_encode(tokenizer, "a a")["input_ids"])
    for token in tokens[1:]:
        if token[0] in "Ġ▁ ":
            return token[0]
    return None


def _encode(tokenizer: PreTrainedTokenizerBase, string: str) -> BatchEncoding:
    return tokenizer(
        string, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
    )


def word_count(text: Text) -> int:
    """A text's size, as progress bars count it."""
    return len(text.words)


def note_unknown_words(model_name: str, texts: Sequence[Text], results: Sequence[Arrays]) -> None:
    """Say which words a model saw as its unknown token or not at all, which a text's result marks in `unknown`."""
    unknown = []
    for text, result in zip(texts, results, strict=True):
        unknown += [text.words[position] for position in np.flatnonzero(result["unknown"])]
    if unknown:
        note(
            f"{model_name} cannot spell {len(unknown)} of the words ({listing(dict.fromkeys(unknown))}), so its values "
            "for them mean little. If the texts are in another language, choose a model for that language."
        )
