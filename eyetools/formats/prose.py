"""Whether a text file is prose, so that nothing else is scored as if its lines were sentences.

Prose has no cells, no row of names and no numbered lines, and nearly all its lines are made of words.
"""

import re

from ..io import markup_of
from ..messages import InputError, spell
from .table import use_column

_SAMPLE_LINES = 1_000  # from each end of the file
_CJK = "[\u3040-\u9fff]"  # Chinese and Japanese, which are written without spaces
# A stop in one of many scripts, and then only quote marks, brackets and the like. `etc.,` ends no sentence.
_SENTENCE_END = re.compile(r"[.?!…。？！।؟۔։።][^\w,;>}]*$")
_CELL_BORDER = re.compile(r'[,;]"?\w|" "')  # in prose, a space follows a comma
_COMMA_IN_PROSE = re.compile(rf"\d,\d|{_CJK}[,;]{_CJK}")
_COLUMN_NAME = re.compile(r'(?i)"?(sentences?|texts?|stimul(us|i)|items?|passages?|x|v1)"?')
_NUMBER_LABEL = re.compile(r"\W*[A-Za-z_]*\d[A-Za-z_\d]*\W+\w")  # 1.  (2)  3a  item4
_OTHER_LABEL = re.compile(r"\(?[a-z][.)] |[a-z] [A-Z]|[#?%] ")  # b.  and the signs of comments and questions
_NOT_IN_WORDS = re.compile(r"[\d=<>{}]|\w\(|\w\.\w")  # 12  x=y  <p>  print(x)  owl.png
_CODE = re.compile(r"\w\(.*\);?$|<-.*[)\d]$|^<.*>$|^\w+: \S+$")  # print(x)  x <- 1  <p>  key: value
_BEGINS_WITH_QUANTITY = re.compile(r"(?!1 )\d+ [a-z].*[.?!]")  # 3 men came.
_TAB_IN_SENTENCE = re.compile(r"^[^\t]*[a-z]\t[a-z][^\t]*$")
_SETTING_OR_LOG = re.compile(r"^\w\w+: +\S*\w$|^\W?(DEBUG|INFO|WARNING|ERROR)\b|\d:\d\d:\d\d")


def ends_sentence(text: str) -> bool:
    """Whether a word or a line ends as a sentence does.

    >>> [ends_sentence(word) for word in ("slept.", "„Nein!“", "捕食。", "etc.,", "т.е", "owls")]
    [True, True, True, False, False, False]
    """
    return bool(_SENTENCE_END.search(text))


def refuse_other_than_prose(content: str, label: str, marker: str | None = None) -> None:
    """Stop unless each line can be a text. No message quotes the file, which may hold personal data."""
    override = f"use {spell('format', 'text')} if each line is a text"
    if markup := markup_of(content[:5000]):
        raise InputError(f"{label} looks like {markup}, not like prose. Give a text file or a table, or {override}.")
    sample = _sample(content, marker)
    lines = list(sample.values())
    if _have_cells(lines) or _have_header(lines) or _are_numbered(lines):
        raise InputError(
            f"{label} looks like a table or a numbered list, but has no column word or text. Leave only the texts; or "
            f"save it as .csv, and name that column in a first row or with {use_column('word')} or "
            f"{use_column('text')}; or {override}."
        )
    odd_lines = [number for number, line in sample.items() if not _is_made_of_words(line)]
    # One line of numbers or signs is too little to judge by, unless it is code or the file has no word at all.
    if len(odd_lines) == 1:
        is_code = _CODE.search(sample[odd_lines[0]])
        if not is_code and any(map(_words, lines)):
            return
    if len(odd_lines) > len(lines) / 5:
        raise InputError(
            f"{label} does not look like prose: {len(odd_lines) / len(lines):.0%} of its lines are not made of words, "
            f"such as line {odd_lines[0]}. Give a text file with a sentence or passage on each line, or a table with a "
            f"column word or text; or {override}."
        )


def _sample(content: str, marker: str | None) -> dict[int, str]:
    """The first and last lines that are not blank, by their numbers and without the regions' marker."""
    lines = [(number, line) for number, line in enumerate(content.split("\n"), 1) if line.strip()]
    marker_characters = marker if isinstance(marker, str) else ""
    marker_to_spaces = str.maketrans(dict.fromkeys(marker_characters, " "))
    sample = lines[:_SAMPLE_LINES] + lines[-_SAMPLE_LINES:]
    return {number: line.translate(marker_to_spaces).strip() for number, line in sample}


def _have_cells(lines: list[str]) -> bool:
    """Whether most lines are split as in a CSV file, or any by a tab. One stray tab within a sentence is allowed."""
    with_tabs = [line for line in lines if "\t" in line]
    if len(with_tabs) > 1 or any(not _TAB_IN_SENTENCE.search(line) for line in with_tabs):
        return True
    with_cells = [line for line in lines if _CELL_BORDER.search(_COMMA_IN_PROSE.sub(" ", line))]
    return len(with_cells) > max(1, len(lines) / 2)


def _have_header(lines: list[str]) -> bool:
    """Whether the first line is only names, such as `sentence` or `cond, stimulus`, and most others are longer."""
    if not lines:
        return False
    first, *rest = lines
    cells = re.split("[,;|]", first)
    if ends_sentence(first) or any(len(cell.split()) > 1 for cell in cells):
        return False
    if len(cells) == 1 and not _COLUMN_NAME.fullmatch(first):
        return False
    longer = [line for line in rest if ends_sentence(line) or len(line.split()) > len(first.split())]
    return len(longer) > len(rest) / 2


def _are_numbered(lines: list[str]) -> bool:
    """Whether over a tenth of the lines begin with a label. Titles and questions may stand between them."""
    labelled = [line for line in lines if _NUMBER_LABEL.match(line) or _OTHER_LABEL.match(line)]
    # A few sentences may simply begin with a number.
    if len(labelled) < 10 and all(_BEGINS_WITH_QUANTITY.fullmatch(line) for line in labelled):
        return False
    return len(labelled) > max(1, len(lines) / 10)


def _tokens(line: str) -> list[str]:
    """A line split at white space. Each Chinese or Japanese character counts as a word."""
    return re.sub(_CJK, " a ", line).split()


def _words(line: str) -> list[str]:
    return [token for token in _tokens(line) if _is_word(token)]


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token)) and not _NOT_IN_WORDS.search(token)


def _is_made_of_words(line: str) -> bool:
    """Half of a sentence must be words. Any other line must end in a word, and be nine tenths words."""
    tokens, words = _tokens(line), _words(line)
    non_words = [token for token in tokens if _NOT_IN_WORDS.search(token)]
    if not words or _SETTING_OR_LOG.search(line):
        return False
    if ends_sentence(line):
        return len(words) >= len(non_words)
    return tokens[-1] not in non_words and len(words) >= 9 * len(non_words)
