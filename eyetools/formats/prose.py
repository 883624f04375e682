"""Whether a text file is prose, so that nothing else is scored as if its lines were sentences.

A file is prose if nearly all its lines are made of words, and if they do not fall into columns. The test knows no
language: it goes by the shape of a line, in which every letter is `a` or `A`, and every digit `0`.
"""

import re
import unicodedata
from itertools import pairwise

from ..io import markup_of
from ..messages import InputError, spell
from .table import use_column

_SAMPLE_LINES = 2_000
_OTHER_LINES_SHARE = 0.2
_MANY_LINES = 10
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_FULL_STOPS = "。！？…।॥؟۔։።"

# Patterns for shapes. Signs that labs mark regions with may stand wherever punctuation does.
_MARKERS = r"|^/*#@~_"
_OPENING = rf"[-\"'`(\[{{.{_MARKERS}]*+"
_CLOSING = rf"[-\"')\]}}.,;:?!{_MARKERS}\\]*+"
_JOINT = rf"(?:[-'`\".:&{_MARKERS}]++|[,;?!][-\"'{_MARKERS}]++)"
_WORD = re.compile(rf"{_OPENING}[aA]++(?:{_JOINT}[aA]++)*+(?:\(a{{1,3}}\))?{_CLOSING}")
_FIGURE = re.compile(rf"{_OPENING}[$+]?[aA0]++(?:(?:{_JOINT}|,(?=0))[aA0]++)*+[%+$]?{_CLOSING}|aaaaa?://\S+")
_PUNCTUATION = re.compile(rf"[-\"'`()\[\].,;:?!&%$+{_MARKERS}\\]+")
_SENTENCE_END = re.compile(rf"[.?!][-\"')\]}}{_MARKERS} ]*$")
# Made of words, and yet no prose: a comment, a setting, or cells. In prose a space follows a comma.
_COMMENT_OR_SETTING = re.compile(r"#+ |// |(- )?a[aA0_.-]*:( |$)|\S+: +\S*[^\s.?!\"']$|\[\S+\]$")
_CELLS = re.compile(r"[aA\".?!][,;]+\"?0|[0\"][,;]+\"?[aAc]|[aAc.?!][,;]\"[aAc]|[.?!][,;][Ac]|\",$")


def refuse_other_than_prose(content: str, label: str, marker: str | None = None) -> None:
    """Stop unless each line can be a text. No message quotes the file, which may hold personal data."""
    override = f"use {spell('format', 'text')} if each line is a text"
    if markup := markup_of(content[:5000]):
        raise InputError(f"{label} looks like {markup}, not like prose. Give a text file or a table, or {override}.")
    lines = _sample(content, marker)
    shapes = {number: _shape(line) for number, line in lines.items()}
    if _in_columns(list(shapes.values())) or _are_numbered(list(lines.values())):
        raise InputError(
            f"{label} looks like a table, but has no column word or text. Name that column in a first row, or with "
            f"{use_column('word')} or {use_column('text')}; or {override}."
        )
    if len(lines) > 1 and _is_column_name(*list(lines.values())[:2]):
        raise InputError(
            f"{label} begins with a column's name, and not with a text. Delete that line, or save it as .csv; or "
            f"{override}."
        )
    others = [number for number, shape in shapes.items() if not _is_prose(shape)]
    # A list of words may have a number among them.
    numbers = [number for number in others if _FIGURE.fullmatch(shapes[number]) and len(shapes[number]) < 12]
    if len(others) - len(numbers) > _OTHER_LINES_SHARE * len(lines) or 2 * len(others) >= len(lines) > 0:
        first = min(set(others) - set(numbers) or others)
        raise InputError(
            f"{label} does not look like prose: {len(others) / len(lines):.0%} of its lines are not made of words, "
            f"such as line {first}. Give a text file with a sentence or passage on each line, or a table with a "
            f"column word or text; or {override}."
        )


def _sample(content: str, marker: str | None) -> dict[int, str]:
    """Lines by their numbers, without the regions' marker. Of a long file, the start and the end."""
    lines = [(number, line) for number, line in enumerate(content.split("\n"), 1) if line.strip()]
    sample = dict(lines[: _SAMPLE_LINES // 2] + lines[-_SAMPLE_LINES // 2 :])
    blanks = str.maketrans(dict.fromkeys(marker if isinstance(marker, str) else "", " "))
    return {number: line.translate(blanks).strip() for number, line in sample.items()}


def _shape(line: str) -> str:
    """A line with each character replaced by its kind. `c` is a letter of a script that has no spaces.

    >>> _shape("«Zoë» saw 12 猫。")
    '-Aaa- aaa 00 c.'
    """
    return line.translate({ord(character): _kind(character) for character in set(line)}).strip()


def _kind(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace():
        return "\t" if character == "\t" else " "
    if category == "Cf":  # such as a soft hyphen, or a mark of direction
        return ""
    if category[0] in "LM" and unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
        return "c"
    if category[0] in "LM":
        return "A" if character.isupper() else "a"
    if category[0] == "N":
        return "0"
    if character in _FULL_STOPS:
        return "."
    return character if character.isascii() else "-"


def _is_prose(shape: str) -> bool:
    """Whether a line is words, with no more numbers and signs among them than sentences have."""
    shape = re.sub("<A+>$", "", shape)  # some corpora end each text with <EOS>
    if _CELLS.search(shape) or _COMMENT_OR_SETTING.match(shape):
        return False
    tokens = [token for token in re.sub("c+", " a ", shape).split() if not _PUNCTUATION.fullmatch(token)]
    words = sum(bool(_WORD.fullmatch(token)) for token in tokens)
    foreign = [not (_WORD.fullmatch(token) or _FIGURE.fullmatch(token)) for token in tokens]
    if not words or foreign[0] or foreign[-1]:
        return False
    if _SENTENCE_END.search(shape):
        return words > sum(foreign)
    return "\t" not in shape and 2 * words > len(tokens) and words > 3 * sum(foreign)


def _in_columns(shapes: list[str]) -> bool:
    """Whether tabs part most lines, or another sign parts them all, into cells that prose would not have."""
    if 2 * sum("\t" in shape for shape in shapes) > len(shapes):
        return True
    if len(shapes) > 1 and all(re.search("[aA.?!][,;][aA]", shape) for shape in shapes):
        return True
    for separator in (",", ";", "|", None):
        rows = [[cell.strip() for cell in shape.split(separator)] for shape in shapes]
        if len(rows) < 3 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
            continue
        names, body = rows[0], rows[1:]
        sentences = sum(bool(_SENTENCE_END.search(shape)) for shape in shapes[1:])
        figures = [all(re.fullmatch(r"-?0+(\.0+)?", cell) for cell in column) for column in zip(*body, strict=True)]
        named = all(re.fullmatch(r"[aAc][aAc0_.]*(?<!\.)", name) for name in names)
        if separator is None:
            # Sentences of one pattern, such as `Tom has 3 cats`, have a number in the same place too.
            found = any(figures) and (named or figures[-1]) and not sentences
        else:
            found = any(figures) or (named and sentences == len(body))
        if found:
            return True
    return False


def _are_numbered(lines: list[str]) -> bool:
    """Whether each line begins with a label, such as `1.`, `2a`, `S03` or a time, which is no word of its text."""
    labels = [re.match(r"\W*[A-Za-z_]*(\d{1,18})\S*?[\s.,;:|)、]+[^\s\d]", line) for line in lines]
    if len(labels) > 2 and not labels[0]:  # a title, or a row of names
        labels = labels[1:]
    numbers = [int(label[1]) for label in labels if label]
    if len(numbers) < len(labels):
        return False
    counting = all(after - before in (0, 1) for before, after in pairwise(numbers))
    return len(numbers) >= _MANY_LINES or numbers == [1, 2] or (counting and len(numbers) > 2)


def _is_column_name(first: str, second: str) -> bool:
    """In a list of words, `text` is a word."""
    return first.strip('"').casefold() in ("text", "sentence") and len(second.split()) > 1
