"""Areas as experiments define them: in Data Viewer's messages and .ias files, or as letters or words' boundaries."""

import csv
import math
import re
import statistics
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ...messages import InputError, note, spell
from ..source import Source
from .events import NUMBER, SAME_MOMENT_MS, Message, as_number, unquoted

_BOX = r"\s+".join([f"({NUMBER})"] * 4)
_COORDINATE = r"[-+]?\d+(?:\.\d*)?"
_POINT = rf"{_COORDINATE} *, *{_COORDINATE}"
# Numbers before the shape say when the area comes and goes.
_SHAPE = re.compile(
    rf"(?P<times>(?:{NUMBER}\s+){{0,2}})(?P<shape>[A-Za-z]+)\s+(?P<id>-?\d+)(?:\.0)?\s+(?P<rest>.*)", re.DOTALL
)
_CORNERS = re.compile(rf"{_BOX}(?:\s+(.*))?", re.DOTALL)
_POLYGON = re.compile(rf'(?P<points>(?:"?{_POINT}"?(?:\s+|$)){{3,}})(?P<label>.*)', re.DOTALL)
_QUOTED_SHAPE = re.compile(r'"(RECTANGLE|ELLIPSE|FREEHAND)"\s')
_IAREA = re.compile(r"!V\s+IAREA\b\s*")
_FILE = re.compile(r"!V\s+IAREA\s+FILE\s+(.*)")
_LETTER = re.compile(rf"REGION CHAR\s+(\d+)\s+\d+\s(?:(.*?)\s)?{_BOX}\s*$", re.DOTALL)
_BOUNDED_WORD = re.compile(rf"TRIAL \S+ ITEM \S+ WORD (\d+) (.+) RIGHT_BOUNDARY ({NUMBER})")
_DEFINITION = re.compile(r"!V\s+IAREA\b|REGION CHAR\s|TRIAL \S+ ITEM \S+ WORD \d+ ")


class Area(NamedTuple):
    """An area's box in pixels. An ellipse or a polygon has the box around it."""

    id: int
    label: str
    left: float
    right: float
    top: float
    bottom: float


class _BoundedWord(NamedTuple):
    """A word of which only the right edge is known."""

    id: int
    label: str
    right: float


def defines_areas(message: Message) -> bool:
    return bool(_DEFINITION.match(message.text))


def is_shape(message: Message) -> bool:
    """Whether a message is Data Viewer's. Its ids may be any numbers, and the other forms count along the text."""
    return bool(_IAREA.match(message.text))


def names_file(message: Message) -> bool:
    return bool(_FILE.match(message.text))


def areas_in_messages(path: Path, messages: list[Message]) -> list[Area]:
    """The areas that messages define one by one. Beside Data Viewer's areas, other forms are passed over."""
    shapes = [message for message in messages if is_shape(message)]
    if shapes:
        return _shapes(path, [(message.line, _IAREA.sub("", message.text, count=1)) for message in shapes])
    letters, words = [], []
    for message in messages:
        if found := _LETTER.match(message.text):
            left, top, right, bottom = map(as_number, found.groups()[2:])
            letters.append(_area(found[1], found[2] or "", [left, right], [top, bottom]))
        elif found := _BOUNDED_WORD.match(message.text):
            words.append(_BoundedWord(int(found[1]), found[2], as_number(found[3])))
        else:
            raise _unreadable(path, message.line, message.text, "a number, a label and its box or its right boundary")
    return letters or _between_boundaries(words)


class AreaFiles:
    """Finds and reads the .ias files that messages name, each once."""

    def __init__(self, source: Source, several_sessions: bool) -> None:
        self.source = source
        self.several_sessions = several_sessions
        self._known: dict[tuple[Path, str], list[Area]] = {}

    def named_by(self, path: Path, message: Message) -> list[Area]:
        """The areas of the file that a message of the ASC file `path` names."""
        name = _FILE.sub(r"\1", message.text, count=1).strip('" ')
        if (path, name) not in self._known:
            self._known[path, name] = self._read(self._find(path, message.line, name))
        return self._known[path, name]

    def _find(self, path: Path, line: int, name: str) -> Path:
        # The name is a path on the lab's computer. Look for it near the ASC file, dropping its leading folders in turn.
        parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".", "..") and ":" not in part]
        # Each session has its own IA_1.ias, so the session's folder must be in the path, unless there is one session.
        fewest_parts = min(3, len(parts)) if self.several_sessions else 1
        folder = path.absolute().parent
        for n_dropped in range(len(parts) - fewest_parts + 1):
            for place in (folder, *folder.parents[:2]):
                file = place.joinpath(*parts[n_dropped:])
                if file.suffix.lower() == ".ias" and file.is_file():
                    return file
        raise InputError(
            f"{path}, line {line:,}: the areas are in {name}, which is not there. Put the experiment's folder runtime "
            f"beside the file, or give a table of words with their boxes as {spell('words')}."
        )

    def _read(self, file: Path) -> list[Area]:
        numbered = enumerate((line.strip() for line in self.source.text(file).split("\n")), 1)
        lines = [(number, line) for number, line in numbered if line and not re.match('"?#', line)]
        if lines and _QUOTED_SHAPE.search(lines[0][1]):  # as R's write.table() saves it
            return _shapes(file, [(number, _without_quotes(line)) for number, line in lines])
        return _without_added_quotes(file, _shapes(file, lines))


def _shapes(path: Path, lines: list[tuple[int, str]]) -> list[Area]:
    """The areas of lines such as `RECTANGLE 1 100 360 148 408 The`. A line that cannot be read is refused."""
    areas = []
    first_times = None
    for number, line in lines:
        parts = _SHAPE.fullmatch(line)
        area = _shape(parts["shape"].upper(), parts["id"], parts["rest"]) if parts else None
        if parts is None or area is None:
            form = "RECTANGLE or ELLIPSE, an id, left, top, right, bottom and the label; or FREEHAND, an id, x,y points"
            raise _unreadable(path, number, line, f"{form} and the label")
        times = [as_number(time) for time in parts["times"].split()]
        if first_times is None:
            first_times = times
        if any(abs(time - first) > SAME_MOMENT_MS for time, first in zip(times, first_times, strict=False)):
            raise InputError(
                f"{path}, line {number:,}: this area comes or goes at another time than the first, and eyetools reads "
                f"only texts that stand still. If this one does, give its words with their boxes as {spell('words')}."
            )
        areas.append(area)
    return areas


def _shape(shape: str, area_id: str, rest: str) -> Area | None:
    if shape in ("RECTANGLE", "ELLIPSE") and (corners := _CORNERS.fullmatch(rest)):
        left, top, right, bottom = map(as_number, corners.groups()[:4])
        return _area(area_id, corners[5] or "", [left, right], [top, bottom])
    if shape == "FREEHAND" and (polygon := _POLYGON.fullmatch(rest)):
        return _polygon(area_id, re.findall(_POINT, polygon["points"]), polygon["label"])
    return None


def _polygon(area_id: str, points: list[str], label: str) -> Area:
    xs = [float(point.split(",")[0]) for point in points]
    ys = [float(point.split(",")[1]) for point in points]
    # A label such as 1,000 looks like one more point, which would lie far to the left of the others.
    may_be_label = not label and re.fullmatch(r"\d{1,3},\d{3}", points[-1])
    if may_be_label and xs[-1] < min(xs[:-1]) / 2:
        return _area(area_id, points[-1], xs[:-1], ys[:-1])
    return _area(area_id, label, xs, ys)


def _area(area_id: str, label: str, xs: list[float], ys: list[float]) -> Area:
    return Area(int(area_id), label.replace("\n", " ").strip(), min(xs), max(xs), min(ys), max(ys))


def _unreadable(path: Path, line: int, text: str, form: str) -> InputError:
    return InputError(
        f"{path}, line {line:,}: the area {text[:70]!r} cannot be read. It needs {form}. Correct it, or give a table "
        f"of words with their boxes as {spell('words')}."
    )


def _without_quotes(line: str) -> str:
    return "\t".join(next(csv.reader([line], delimiter="\t" if "\t" in line else " ")))


def _without_added_quotes(path: Path, areas: list[Area]) -> list[Area]:
    """Remove the quote marks that a spreadsheet added to the labels.

    A spreadsheet quotes every label that has a comma or a quote mark. If any such label is not quoted, the quote marks
    are part of the text. The same holds if the boxes are wide enough to have shown them.
    """
    to_quote = [area.label for area in areas if re.search('[,"]', area.label)]
    if not to_quote or not all(map(unquoted, to_quote)):
        return areas
    has_doubled_quotes = any('""' in label for label in to_quote)  # only a spreadsheet writes those
    if not has_doubled_quotes:
        if _have_room_for_labels(areas):
            return areas
        note(f"{path}: the quotes around {to_quote[0]} are taken to be a spreadsheet's, and not part of the text.")
    return [area._replace(label=unquoted(area.label) or area.label) for area in areas]


def _have_room_for_labels(areas: list[Area]) -> bool:
    """Whether the boxes fit their labels, quote marks included, in a font of fixed width, with or without a space."""
    if len({len(area.label) for area in areas}) < 3:  # too few lengths to show that the font's width is fixed
        return False
    for n_spaces in (0, 1):
        letter_widths = [(area.right - area.left) / max(len(area.label) + n_spaces, 1) for area in areas]
        usual = statistics.median(letter_widths)
        if not usual:
            continue
        errors = [abs(width / usual - 1) for width in letter_widths]
        errors_of_quoted = [error for area, error in zip(areas, errors, strict=True) if area.label.startswith('"')]
        if statistics.median(errors) < 0.01 and max(errors_of_quoted) < 0.15:
            return True
    return False


def _between_boundaries(words: list[_BoundedWord]) -> list[Area]:
    """One line's words, from their right edges. The first one's left edge follows from the others' widths."""
    if len(words) < 2:
        return []
    letter_widths = [(word.right - before.right) / (len(word.label) + 1) for before, word in pairwise(words)]
    left = words[0].right - statistics.median(letter_widths) * len(words[0].label)
    areas = []
    for word in words:
        areas.append(Area(word.id, word.label, left, word.right, math.nan, math.nan))
        left = word.right
    return areas
