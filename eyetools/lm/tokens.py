"""Which tokens make up which word."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..text import Text


@dataclass(frozen=True)
class Tokens:
    """A text's tokens, without special ones. Word i is `ids[edges[i]:edges[i + 1]]`; the context comes before."""

    ids: tuple[int, ...]
    edges: np.ndarray

    def word_sums(self, values: np.ndarray) -> np.ndarray:
        """Add up a value per token within each word."""
        totals = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
        return np.diff(totals[self.edges])

    def unknown(self, tokenizer: Any) -> np.ndarray:
        """Which words the tokenizer cannot spell."""
        return (self.word_sums(np.array(self.ids) == tokenizer.unk_token_id) > 0) | (np.diff(self.edges) == 0)


def tokenize(tokenizer: Any, text: Text) -> Tokens:
    """Tokenize a text as the model would meet it. Text that looks like a special token is ordinary characters."""
    pieces = [text.context, *text.words] if text.context else list(text.words)
    ids, edges = _spaced(tokenizer, pieces) if text.spaced else _unspaced(tokenizer, pieces)
    return Tokens(tuple(ids), edges[1:] if text.context else edges)


def start_token(tokenizer: Any) -> int | None:
    """The token that the model takes to come before a text."""
    candidates = (tokenizer.bos_token_id, tokenizer.cls_token_id, tokenizer.eos_token_id)
    return next((token for token in candidates if token is not None), None)


def space_marker(tokenizer: Any) -> str | None:
    """The character that begins the tokens that begin words (Ġ or ▁), if the tokenizer has one."""
    tokens = tokenizer.convert_ids_to_tokens(_encode(tokenizer, "a a")["input_ids"])
    return next((token[0] for token in tokens[1:] if token[0] in "Ġ▁ "), None)


def _encode(tokenizer: Any, string: str) -> Any:
    return tokenizer(
        string, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
    )


def _spaced(tokenizer: Any, pieces: list[str]) -> tuple[list[int], np.ndarray]:
    encoded = _encode(tokenizer, " ".join(pieces))
    starts, stops = np.array(encoded["offset_mapping"], dtype=np.int64).reshape(-1, 2).T
    # A piece owns the space before it. Byte tokens share offsets, so each token is placed by its start alone.
    ends = np.cumsum([len(piece) + 1 for piece in pieces]) - 1
    owners = np.minimum(np.searchsorted(ends, starts, side="right"), len(pieces) - 1)
    if (crossing := stops > ends[owners] + 1).any():
        raise InputError(
            f"The tokenizer joins {pieces[owners[crossing][0]]!r} and the next word into one token, "
            "so the two cannot be scored apart. Use another model."
        )
    return encoded["input_ids"], np.searchsorted(owners, np.arange(len(pieces) + 1))


def _unspaced(tokenizer: Any, pieces: list[str]) -> tuple[list[int], np.ndarray]:
    """Word by word, since no space keeps a token from running over two words."""
    ids: list[int] = []
    edges = [0]
    for piece in pieces:
        # The line break takes the space that some tokenizers put before their input.
        lead = "\n" if ids else ""
        encoded = _encode(tokenizer, lead + piece)
        spans = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        ids += [token for token, (_, stop) in spans if not lead or stop > len(lead)]
        edges.append(len(ids))
    return ids, np.array(edges)
