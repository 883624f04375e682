"""The lines of a results file of Ibex Farm or PCIbex, with a name for each cell.

Every line starts with the time when the results were received, a hash of the IP address, and five cells that name the
item. The rest depends on what wrote the line, and comments above it say what. The hashes end in this module: a `Line`
has a number in their place, and no message quotes a whole line.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ...io.ip_hashes import HASH, TELLING_DIGITS, is_hash_name
from ...messages import InputError

# The start of a result: perhaps R's row number, a time, a hash or a standard controller, and two numbers.
RESULT = re.compile(
    r"""^"?("?\d*"?[,;\t|])?[" ]*\d[\d.,eE+:/TZ\xa0 -]{6,}[" ]*[,;\t|][" ]*
    ([0-9a-f]{32}[" ]*[,;\t|][" ]*[A-Z]\w+|[^,;\t|\n]*[,;\t|][" ]*(PennController|Dashed\w+|Maze))
    ([" ]*[,;\t|][" ]*\d+(\.0)?){2}[" ]*[,;\t|]""",
    re.VERBOSE | re.MULTILINE,
)
NUMBER, WORD, TIME, SENTENCE = "Word number", "Word", "Reading time", "Sentence"
QUESTION, ANSWER, CORRECT, ANSWER_TIME = (
    "Question",
    "Answer",
    "Whether or not answer was correct",
    "Time taken to answer",
)
FIELD, FIELD_VALUE, NEWLINE, ALTERNATIVE = "Field name", "Field value", "Newline?", "Alternative"

_SHARED_CELLS, _PENN_CELLS = 7, 5
_DASHED = (NUMBER, WORD, TIME, NEWLINE, SENTENCE)
_MAZE = (NUMBER, WORD, ALTERNATIVE, "Word on", "Correct", TIME, SENTENCE, "Total time to correct answer")
_QUESTION = (QUESTION, ANSWER, CORRECT, ANSWER_TIME)
# What the standard controllers write, for a file whose comments were removed.
_USUAL = {
    "DashedSentence": (_DASHED, (SENTENCE,)),
    "DashedAcceptabilityJudgment": (_DASHED, _QUESTION, (SENTENCE,)),
    "Maze": (_MAZE, _MAZE[:-1]),
    "Question": (_QUESTION,),
    "AcceptabilityJudgment": (_QUESTION, (SENTENCE,)),
    "Form": ((FIELD, FIELD_VALUE),),
}
_KNOWN_NAMES = {
    **{re.sub("[^a-z]", "", name.lower()): name for name in (*_DASHED, *_MAZE, *_QUESTION, FIELD, FIELD_VALUE)},
    "readingtimetofirstanswer": TIME,
    "sentenceorsentencemd": SENTENCE,
    "wordonleftright": "Word on",
    "questionnullifnone": QUESTION,
    "whetherornotanswerwascorrectnullifna": CORRECT,
}
# What the cell before a line's sentence or answer time holds. It shows that a guessed layout is the right one.
_TELLING_CELLS = {
    NEWLINE: ("true", "false", "0", "1"),
    "Correct": ("yes", "no"),
    CORRECT: ("0", "1", "null", "na", ""),
}
_COLUMN = re.compile(r"#\s*(?:Col\. (\d+):|(\d+)\.) (.*)")
_DESIGN = re.compile(r"#\s*Design number was (?:non-)?random = (\d+)")
_ESCAPES = {"%2C": ",", "%2c": ",", "%0A": " ", "%0D": " ", "%09": " "}  # Ibex leaves a percent sign as it is
_ESCAPE = re.compile("|".join(_ESCAPES))
_PADDING = ("", "NA")
_RECEIVED = re.compile(r"[0-9][0-9.,:/eETZ+\s-]{6,}")
_PLACE = re.compile(r"[0-9]+(\.0)?|DYNAMIC")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_ADDRESS = re.compile(r"[0-9a-fA-F]{32}|\d+(\.\d+){3}|[0-9a-fA-F]*(:[0-9a-fA-F]*){3,}")
_NO_NAME = re.compile(r"([VX]?\d+)?")
_CONTROLLERS_COMMENT = re.compile(r"NULL|Any add\w+ parameters.*")


class Row(NamedTuple):
    """A line of a file, or a row of a sheet, cut into cells."""

    number: int
    cells: list[str]


class Sending(NamedTuple):
    """One arrival of results at the server. `address` numbers the hashes, and `heading` the comments that open one."""

    file: str
    heading: int
    received: str
    address: int
    design_number: str


@dataclass(slots=True)
class Line:
    """One result.

    Attributes
    ----------
    item, element, label, group
        Ibex's own: the item's place in the script, the element's in the item, its type or label, and its group.
    penn
        The type and the name of the element of PCIbex that wrote the line. None for a controller of Ibex itself.
    values
        What the controller or element wrote. An element such as a key has `FIELD` and `FIELD_VALUE`.
    logged
        The columns that the experimenter added.
    """

    where: str
    sending: Sending
    controller: str
    item: str
    element: str
    label: str
    group: str
    penn: tuple[str, str] | None = None
    values: dict[str, str] = field(default_factory=dict)
    logged: dict[str, str] = field(default_factory=dict)


def rows_of_text(text: str) -> Iterator[Row]:
    """A file's lines as cells, whether Ibex wrote it or a spreadsheet or R saved it again."""
    separator = _separator(text)
    # A spreadsheet that parts cells by semicolons finds some in the browsers' names, and pads every line to match.
    padded = separator == "," and text.partition("\n")[0].endswith(";")
    for number, line in enumerate(text.split("\n"), 1):
        yield Row(number, _cells(line.rstrip(";") if padded else line, separator))


def _separator(text: str) -> str:
    first = RESULT.search(text)
    return first[0][-1] if first else ","


def _cells(line: str, separator: str) -> list[str]:
    """Ibex quotes nothing, so quote marks are text unless they stand just where a writer of CSV would put them."""
    if '"' not in line:
        return line.split(separator)
    try:
        [cells] = csv.reader([line], delimiter=separator, strict=True)
    except csv.Error:
        return line.split(separator)
    if len(cells) == 1:  # the whole line was one cell of a sheet
        return cells[0].split(separator)
    needed = ['"' + cell.replace('"', '""') + '"' if '"' in cell or separator in cell else cell for cell in cells]
    all_text_quoted = '"' in separator.join(line.split(separator)[:3])
    return cells if all_text_quoted or separator.join(needed) == line else line.split(separator)


class Comments:
    """What the comments read so far say of the lines below them."""

    def __init__(self) -> None:
        self.heading, self.design_number = 0, ""
        self._layouts: list[list[str]] = []
        self._lines_read = 0

    def read(self, comment: str) -> None:
        if column := _COLUMN.match(comment):
            self._name_column(int(column[1] or column[2]), column[3].removesuffix(".").strip())
        elif design := _DESIGN.match(comment):
            self.design_number = design[1]
        elif re.match(r"#\s*Results on ", comment):
            self.heading, self.design_number = self.heading + 1, ""
        elif re.match(r"#\s*(Columns|The lines) below this comment", comment):
            self._layouts, self._lines_read = [], 0
        elif re.match(r"#\s*Line \d+:", comment):
            self._layouts.append([])
        elif re.match(r"#\s*\.\.\.First 7\.\.\.", comment):
            names = [name.strip(" .") for name in re.split(r"(?:-- )?\[\d+\] ", comment)[1:]]
            self._layouts, self._lines_read = [[""] * _SHARED_CELLS + names], 0

    def _name_column(self, number: int, name: str) -> None:
        """PCIbex names only the columns from the first that has changed, and those before it keep their names."""
        if not self._layouts:
            self._layouts.append([])
        names = self._layouts[-1]
        self._layouts[-1] = [*(names + [""] * number)[: number - 1], name]

    def next_layouts(self) -> list[list[str]]:
        """The names that the next line can have. Where several kinds of line take turns, its own come first."""
        turn = self._lines_read % max(len(self._layouts), 1)
        self._lines_read += 1
        return self._layouts[turn:] + self._layouts[:turn]


def lines_in(rows: Iterable[Row], label: str, addresses: dict[str, int], unit: str = "line") -> list[Line]:
    """A file's results. `addresses` numbers the hashes, for all the files of a study."""
    comments = Comments()
    lines: list[Line] = []
    header: list[str] = []
    for number, given in rows:
        cells = [cell.strip() for cell in given]
        where = f"{label}, {unit} {number:,}"
        if not any(cells):
            continue
        if cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0]):
            comments.read(", ".join(filter(None, cells)))
        elif (start := _first_cell(cells)) is not None:
            cells = cells[start:]
            address = addresses.setdefault(cells[1], len(addresses))
            received = _received(cells[0], where, must_be_exact=not comments.heading)
            sending = Sending(label, comments.heading, received, address, comments.design_number)
            names = header[max(len(header) - len(cells), 0) :] if start else header
            lines.append(_line(where, sending, _unescaped(cells), comments.next_layouts(), names))
        elif not lines and not _is_like_result(cells):
            if len(cells) > _SHARED_CELLS and not all(map(_NO_NAME.fullmatch, cells)):
                header = cells
        elif cells != header and not (lines and _continues_free_text(cells, lines[-1])):
            raise InputError(
                f"{where} is neither a comment nor a result, which starts with a time, a hash, a controller and two "
                "numbers. The file may be cut off or edited: download it again, or delete that line."
            )
    return lines


def _first_cell(cells: Sequence[str]) -> int | None:
    """Where a result starts, which is after R's row number if there is one. None if this is no result."""
    for start in (0, 1):
        if len(cells) > start + _SHARED_CELLS:
            received, _, controller, item, element = cells[start : start + 5]
            numbered = _PLACE.fullmatch(item) and _PLACE.fullmatch(element)
            if _RECEIVED.fullmatch(received) and controller[:1].isalpha() and numbered:
                return start
    return None


def _received(cell: str, where: str, must_be_exact: bool) -> str:
    """The time in seconds, however a spreadsheet has spelt it. A date stays as it is."""
    if power := re.fullmatch(r"(\d)[.,](\d+)[eE]\+?0?9", cell):
        if len(power[2]) < 9 and must_be_exact:
            raise InputError(
                f"{where}: a spreadsheet has rounded the time when the results were received, so the readers cannot "
                "be told apart. Give the file as it was downloaded."
            )
        return power[1] + power[2].ljust(9, "0")[:9]
    return re.sub(r"\D", "", cell) if re.fullmatch(r"\d(\D\d{3}){3}", cell) else _whole(cell)


def _whole(cell: str) -> str:
    """A number without the `.0` that pandas gives it in a column with missing values."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def _is_like_result(cells: Sequence[str]) -> bool:
    return bool(HASH.search(",".join(cells))) or any(cell in _USUAL or cell == "PennController" for cell in cells[2:4])


def _continues_free_text(cells: Sequence[str], before: Line) -> bool:
    """Whether these cells can be the rest of an answer in a form, in which somebody began a new line."""
    typed = before.penn[0] in ("TextInput", "Html") if before.penn else before.controller == "Form"
    return typed and not _is_like_result(cells) and not re.fullmatch(r"\d{9,}", cells[0])


def _unescaped(cells: list[str]) -> list[str]:
    """The cells as they were before Ibex escaped them, and without the hash wherever it occurs."""
    if HASH.fullmatch(cells[1]):
        address = cells[1].lower()
        start = address[:TELLING_DIGITS]
        cells = [_without_hash(cell, address) if start in cell.lower() else cell for cell in cells]
    return [unescape(cell) if "%" in cell else cell for cell in cells]


def _without_hash(cell: str, address: str) -> str:
    """A lab may have made ids of the hash, or of its first digits."""
    if cell.lower() == address:
        return ""
    return re.sub(f"(?i){address}|{address[:TELLING_DIGITS]}[0-9a-f]*", "", cell)


def unescape(cell: str) -> str:
    """A text as it was shown, with a space for a line break.

    >>> unescape("Sadly%2C 20% rot.")
    'Sadly, 20% rot.'
    """
    return _ESCAPE.sub(lambda sign: _ESCAPES[sign[0]], cell).strip()


def _line(where: str, sending: Sending, cells: list[str], layouts: list[list[str]], header: list[str]) -> Line:
    controller, item, element, label, group = cells[2:_SHARED_CELLS]
    group = "" if group in ("NULL", "NA") else _whole(group)
    line = Line(where, sending, controller, _whole(item), _whole(element), label, group)
    own = cells[_SHARED_CELLS:]
    described = [names[_SHARED_CELLS:] for names in layouts]
    if controller == "PennController":
        _name_penn_cells(line, own, described, header[_SHARED_CELLS:])
    else:
        _name_ibex_cells(line, own, described, header[_SHARED_CELLS:])
    for name in line.values.keys() & {NUMBER, CORRECT}:
        line.values[name] = _whole(line.values[name])
    return line


def _name_ibex_cells(line: Line, cells: list[str], described: list[list[str]], header: list[str]) -> None:
    usual = _USUAL.get(line.controller, ())
    if not usual and any(cell.lower() in ("true", "false") for cell in cells[3:4]):
        usual = (_DASHED,)  # a lab's copy of DashedSentence under another name
    possible = [*(_standard_names(tuple(names)) for names in described), *usual]
    for names in possible:
        if _fits(names, cells) and _is_telling(names, cells):
            line.values = dict(zip(names, cells, strict=False))
            return
    for names in usual if header else ():  # a table, to which the lab may have added columns
        if len(names) > 1 and len(names) <= len(cells) <= len(header) and _is_telling(names, cells):
            line.values = dict(zip(names, cells, strict=False))
            added = slice(max(len(names), len(_DASHED)), None)
            line.logged = _by_name(header[added], cells[added])
            return
    if any(map(_bears_on_results, possible)):
        raise _misfit(line)


def _name_penn_cells(line: Line, cells: list[str], described: list[list[str]], header: list[str]) -> None:
    """PCIbex writes five cells, the logged columns, a controller's cells from its third on, and a comment."""
    if len(cells) <= _PENN_CELLS:
        raise _misfit(line)
    kind, name, parameter, value = cells[:4]
    line.penn = (kind, name)
    is_controller = kind.startswith("Controller-")
    usual = _USUAL.get(kind.removeprefix("Controller-"), ()) if is_controller else ()
    names = next((names for names in described if len(names) > _PENN_CELLS and _fits(names, cells)), None)
    if names is None and described:
        if is_controller:
            raise _misfit(line)
        return  # an unescaped comma in what somebody typed
    if names is None:
        names = _penn_names_without_comments(line, cells, usual, header)
    further = list(names[_PENN_CELLS:-1])
    is_controller = is_controller or NEWLINE in _standard_names(tuple(further))
    written = _controller_names(tuple(further)) if is_controller else (FIELD, FIELD_VALUE)
    n_logged = len(further) - len(written[2:])
    line.logged = _by_name(further[:n_logged], cells[_PENN_CELLS:])
    line.values = dict(zip(written, [parameter, value, *cells[_PENN_CELLS + n_logged :]], strict=False))
    if _DASHED in usual and parameter.isdecimal() and not _bears_on_results(written):
        raise _misfit(line)
    if described or len(header) <= len(names):
        return
    widest = max(len(names), _header_width(header))
    line.logged |= _by_name(header[widest:], cells[widest:])


def _header_width(header: list[str]) -> int:
    """How many of a table's columns are PCIbex's. Any after `Comments` are the lab's."""
    return next((place for place, name in enumerate(header, 1) if name.lower() == "comments"), len(header))


def _penn_names_without_comments(
    line: Line, cells: list[str], usual: Sequence[Sequence[str]], header: list[str]
) -> list[str]:
    """A standard controller's cells are found from the end of the line, and the logged ones come before them."""
    length = min(len(cells), _header_width(header)) if header else len(cells)
    while length > _PENN_CELLS + 1 and cells[length - 1] in _PADDING:
        length -= 1
    if usual and not _CONTROLLERS_COMMENT.fullmatch(cells[length - 1]):
        length += 1  # pandas has read the comment NULL as missing
    written: Sequence[str] = ()
    for names in usual:
        start = length - 1 - len(names[2:])
        if start >= _PENN_CELLS and _is_telling(names[2:], cells[start:]):
            written = names[2:]
            break
    else:
        if usual:
            raise _misfit(line)
    n_before = length - 1 - len(written)
    # A table's header is that of its widest lines. A line that has logged fewer columns may have logged others.
    named = header[: _header_width(header) - 1]
    named = named[: len(named) - len(_controller_names(tuple(named[_PENN_CELLS:]))[2:])]
    unnamed = [f"column_{place + _SHARED_CELLS}" for place in range(1, n_before + 1)]
    return [*(named if len(named) == n_before else unnamed), *written, "Comments"]


@lru_cache(maxsize=256)
def _controller_names(further: tuple[str, ...]) -> tuple[str, ...]:
    """The names of a controller's cells, of which PCIbex gives those from the third on, after the logged columns."""
    names = _standard_names(further)
    if names[-2:] == _QUESTION[2:]:
        return _QUESTION
    if TIME in names:
        first = ALTERNATIVE if ALTERNATIVE in names and "Word on" in names else TIME
        start = max(place for place, name in enumerate(names) if name == first)
        return (NUMBER, WORD, *names[start:])
    return (FIELD, FIELD_VALUE)


@lru_cache(maxsize=256)
def _standard_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Ibex's names as this module spells them. They differ between versions, and R puts points in them."""
    return tuple(_KNOWN_NAMES.get(re.sub("[^a-z]", "", name.lower()), name) for name in names)


def _fits(names: Sequence[str], cells: Sequence[str]) -> bool:
    return len(cells) >= len(names) and all(cell in _PADDING for cell in cells[len(names) :])


def _is_telling(names: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether the cells that can hold only a few values do."""
    pairs = zip(names, cells, strict=False)
    return all(_whole(cell).lower() in _TELLING_CELLS[name] for name, cell in pairs if name in _TELLING_CELLS)


def _bears_on_results(names: Sequence[str]) -> bool:
    return TIME in names or CORRECT in names


def _by_name(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """A name that comes twice gets a number. A logged IP address or its hash is left out."""
    named: dict[str, str] = {}
    for name, cell in zip(names, cells, strict=False):
        if name and not (_ADDRESS.search(cell) and is_hash_name(name)):
            named[f"{name}_2" if name in named else name] = cell
    return named


def _misfit(line: Line) -> InputError:
    return InputError(
        f"{line.where}: the cells of this result are not those that the comments above it name, or that its controller "
        "writes. The file may be cut off or sorted, or a text may hold a comma that is not written as %2C. Give the "
        "file as it was downloaded, or mend that line."
    )
