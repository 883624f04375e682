"""Which cell of a result is which: by the comments above it, by a header, or by what its controller usually writes."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ...io.ip_hashes import ANY_CASE_HASH, is_hash_name
from ...messages import InputError
from .lines import (
    ALTERNATIVE,
    ANSWER,
    ANSWER_TIME,
    CHOSE_RIGHT,
    CORRECT,
    FIELD,
    FIELD_VALUE,
    NEWLINE,
    NUMBER,
    QUESTION,
    SENTENCE,
    SHARED_CELLS,
    SIDE,
    TIME,
    WORD,
    Line,
    PennElement,
    without_zero_decimal,
)

_DASHED = (NUMBER, WORD, TIME, NEWLINE, SENTENCE)
_SHORT_MAZE = (NUMBER, WORD, ALTERNATIVE, SIDE, CHOSE_RIGHT, TIME, SENTENCE)
_MAZE = (*_SHORT_MAZE, "Total time to correct answer")
_QUESTION = (QUESTION, ANSWER, CORRECT, ANSWER_TIME)
_FORM = (FIELD, FIELD_VALUE)
# What the standard controllers write, for a file whose comments were removed.
_USUAL_LAYOUTS = {
    "DashedSentence": (_DASHED, (SENTENCE,)),
    "DashedAcceptabilityJudgment": (_DASHED, _QUESTION, (SENTENCE,)),
    "Maze": (_MAZE, _SHORT_MAZE),
    "Question": (_QUESTION,),
    "AcceptabilityJudgment": (_QUESTION, (SENTENCE,)),
    "Form": (_FORM,),
}
STANDARD_CONTROLLERS = (*_USUAL_LAYOUTS, "PennController")
# By the letters of a name in a file.
_KNOWN_NAMES = {
    **{re.sub("[^a-z]", "", name.lower()): name for name in (*_DASHED, *_MAZE, *_QUESTION, *_FORM)},
    "readingtimetofirstanswer": TIME,
    "sentenceorsentencemd": SENTENCE,
    "wordonleftright": SIDE,
    "questionnullifnone": QUESTION,
    "whetherornotanswerwascorrectnullifna": CORRECT,
}
# The cells that can hold only a few values. They show whether a guessed layout is the right one.
_POSSIBLE_VALUES = {
    NEWLINE: ("true", "false", "0", "1"),
    CHOSE_RIGHT: ("yes", "no"),
    CORRECT: ("0", "1", "null", "na", ""),
}
# After the shared cells, PCIbex writes an element's type and name, a parameter, a value and a time.
_PENN_CELLS = 5
# A controller's first two cells take the place of that parameter and value.
_EARLY_CELLS = 2
_PADDING = ("", "NA")
_HASH_OR_ADDRESS = re.compile(ANY_CASE_HASH + r"|\d+(\.\d+){3}|[0-9a-fA-F]*(:[0-9a-fA-F]*){3,}")
_CONTROLLERS_COMMENT = re.compile(r"NULL|Any add\w+ parameters.*")


def name_cells(line: Line, cells: list[str], layouts: list[list[str]], header: list[str]) -> None:
    """Fill in a line's `penn`, `values` and `logged` from its cells. `layouts` are those that the comments offer."""
    cells = cells[SHARED_CELLS:]
    header = header[SHARED_CELLS:]
    described = [names[SHARED_CELLS:] for names in layouts]
    if line.controller == "PennController":
        _name_penn_cells(line, cells, described, header)
    else:
        _name_ibex_cells(line, cells, described, header)
    for name in (NUMBER, CORRECT):
        if name in line.values:
            line.values[name] = without_zero_decimal(line.values[name])


def _name_ibex_cells(line: Line, cells: list[str], described: list[list[str]], header: list[str]) -> None:
    usual = _USUAL_LAYOUTS.get(line.controller, ())
    if not usual and _looks_like_dashed_sentence(cells):
        usual = (_DASHED,)
    possible = [*(_standard_names(tuple(names)) for names in described), *usual]
    for names in possible:
        if _fits(names, cells) and _has_possible_values(names, cells):
            line.values = dict(zip(names, cells, strict=False))
            return
    # In a table with a header, further cells may be columns that the lab has added.
    for names in usual:
        if 1 < len(names) <= len(cells) <= len(header) and _has_possible_values(names, cells):
            line.values = dict(zip(names, cells, strict=False))
            first_added = max(len(names), len(_DASHED))  # shorter lines are padded to the width of a word's
            line.logged = _by_name(header[first_added:], cells[first_added:])
            return
    if any(map(_bears_on_results, possible)):
        raise _misfit(line)


def _looks_like_dashed_sentence(cells: list[str]) -> bool:
    """A lab may have its own copy of DashedSentence, under another name."""
    place = _DASHED.index(NEWLINE)
    return len(cells) > place and cells[place].lower() in ("true", "false")


def _name_penn_cells(line: Line, cells: list[str], described: list[list[str]], header: list[str]) -> None:
    """PCIbex writes its five cells, the logged columns, a controller's cells from the third on, and a comment."""
    if len(cells) <= _PENN_CELLS:
        raise _misfit(line)
    kind, name, parameter, value = cells[:4]
    line.penn = PennElement(kind, name)
    is_controller = kind.startswith("Controller-")
    usual = _USUAL_LAYOUTS.get(kind.removeprefix("Controller-"), ()) if is_controller else ()
    fitting = [names for names in described if len(names) > _PENN_CELLS and _fits(names, cells)]
    if fitting:
        names = fitting[0]
    elif not described:
        names = _penn_names_without_comments(line, cells, usual, header)
    elif is_controller:
        raise _misfit(line)
    else:  # what somebody typed has an unescaped comma
        return

    further = tuple(names[_PENN_CELLS:-1])
    has_controllers_cells = is_controller or NEWLINE in _standard_names(further)
    value_names = _controller_names(further) if has_controllers_cells else _FORM
    n_logged = len(further) - len(value_names[_EARLY_CELLS:])
    line.logged = _by_name(further[:n_logged], cells[_PENN_CELLS:])
    line.values = dict(zip(value_names, [parameter, value, *cells[_PENN_CELLS + n_logged :]], strict=False))
    is_word = _DASHED in usual and parameter.isdecimal()
    if is_word and not _bears_on_results(value_names):
        raise _misfit(line)
    if not described and len(header) > len(names):
        first_added = max(len(names), _penn_width(header))
        line.logged |= _by_name(header[first_added:], cells[first_added:])


def _penn_width(header: list[str]) -> int:
    """How many of a table's columns are PCIbex's. Any after `Comments` are the lab's."""
    for number, name in enumerate(header, 1):
        if name.lower() == "comments":
            return number
    return len(header)


def _penn_names_without_comments(
    line: Line, cells: list[str], usual: Sequence[Sequence[str]], header: list[str]
) -> list[str]:
    """A standard controller's cells are found from the end of the line, and the logged ones come before them."""
    length = min(len(cells), _penn_width(header)) if header else len(cells)
    while length > _PENN_CELLS + 1 and cells[length - 1] in _PADDING:
        length -= 1
    comment_place = length - 1
    late_names: Sequence[str] = ()
    if usual:
        if not _CONTROLLERS_COMMENT.fullmatch(cells[comment_place]):
            comment_place += 1  # pandas has read the comment NULL as missing
        late_names = _names_before_comment(line, cells, usual, comment_place)
    return [*_leading_names(header, comment_place - len(late_names)), *late_names, "Comments"]


def _names_before_comment(
    line: Line, cells: list[str], usual: Sequence[Sequence[str]], comment_place: int
) -> Sequence[str]:
    """The names of a controller's cells from the third on, in the first of its usual layouts that fits."""
    for names in usual:
        late_names = names[_EARLY_CELLS:]
        start = comment_place - len(late_names)
        if start >= _PENN_CELLS and _has_possible_values(late_names, cells[start:]):
            return late_names
    raise _misfit(line)


def _leading_names(header: list[str], n_cells: int) -> list[str]:
    """The names of PCIbex's five cells and of the logged ones.

    A table's header is that of its widest lines. A line that has logged fewer columns may have logged others, so its
    columns get numbers.
    """
    names = header[: _penn_width(header) - 1]
    n_of_controller = len(_controller_names(tuple(names[_PENN_CELLS:]))[_EARLY_CELLS:])
    names = names[: len(names) - n_of_controller]
    if len(names) == n_cells:
        return names
    return [f"column_{SHARED_CELLS + number}" for number in range(1, n_cells + 1)]


@lru_cache(maxsize=256)
def _controller_names(further: tuple[str, ...]) -> tuple[str, ...]:
    """The names of a controller's cells, of which PCIbex gives those from the third on, after the logged columns."""
    names = _standard_names(further)
    if names[-2:] == (CORRECT, ANSWER_TIME):
        return _QUESTION
    if TIME in names:
        first = ALTERNATIVE if ALTERNATIVE in names and SIDE in names else TIME
        # A logged column may have the same name, and comes earlier.
        start = max(place for place, name in enumerate(names) if name == first)
        return (NUMBER, WORD, *names[start:])
    return _FORM


@lru_cache(maxsize=256)
def _standard_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Ibex's names as this package spells them. They differ between versions, and R puts points in them."""
    return tuple(_KNOWN_NAMES.get(re.sub("[^a-z]", "", name.lower()), name) for name in names)


def _fits(names: Sequence[str], cells: Sequence[str]) -> bool:
    return len(cells) >= len(names) and all(cell in _PADDING for cell in cells[len(names) :])


def _has_possible_values(names: Sequence[str], cells: Sequence[str]) -> bool:
    for name, cell in zip(names, cells, strict=False):
        if name in _POSSIBLE_VALUES and without_zero_decimal(cell).lower() not in _POSSIBLE_VALUES[name]:
            return False
    return True


def _bears_on_results(names: Sequence[str]) -> bool:
    return TIME in names or CORRECT in names


def _by_name(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """A name that comes twice gets a number. A logged IP address or its hash is left out."""
    named: dict[str, str] = {}
    for name, cell in zip(names, cells, strict=False):
        if name and not (_HASH_OR_ADDRESS.search(cell) and is_hash_name(name)):
            named[f"{name}_2" if name in named else name] = cell
    return named


def _misfit(line: Line) -> InputError:
    return InputError(
        f"{line.where}: the cells of this result are not those that the comments above it name, or that its controller "
        "writes. The file may be cut off or sorted, or a text may hold a comma that is not written as %2C. Give the "
        "file as it was downloaded, or mend that line."
    )
