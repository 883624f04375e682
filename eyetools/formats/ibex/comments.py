"""The comments of a results file, which open each reader's results and name the cells of the lines below them."""

import re

from .lines import SHARED_CELLS

_COLUMN = re.compile(r"#\s*(?:Col\. (\d+):|(\d+)\.) (.*)")
_DESIGN = re.compile(r"#\s*Design number was (?:non-)?random = (\d+)")


class Comments:
    """What the comments read so far say of the lines below them. A layout is the names of a line's cells.

    Attributes
    ----------
    heading
        How many comments have opened a reader's results.
    design_number
        The counter that picked the present reader's list.
    """

    def __init__(self) -> None:
        self.heading = 0
        self.design_number = ""
        self._layouts: list[list[str]] = []
        self._n_lines_read = 0

    def read(self, comment: str) -> None:
        if column := _COLUMN.match(comment):
            self._name_column(int(column[1] or column[2]), column[3].removesuffix(".").strip())
        elif design := _DESIGN.match(comment):
            self.design_number = design[1]
        elif re.match(r"#\s*Results on ", comment):
            self.heading += 1
            self.design_number = ""
        elif re.match(r"#\s*(Columns|The lines) below this comment", comment):
            self._forget_layouts()
        elif re.match(r"#\s*Line \d+:", comment):
            self._layouts.append([])
        elif re.match(r"#\s*\.\.\.First 7\.\.\.", comment):
            _, *names = re.split(r"(?:-- )?\[\d+\] ", comment)
            self._forget_layouts()
            self._layouts.append([""] * SHARED_CELLS + [name.strip(" .") for name in names])

    def _forget_layouts(self) -> None:
        self._layouts = []
        self._n_lines_read = 0

    def _name_column(self, number: int, name: str) -> None:
        """PCIbex names only the columns from the first that has changed, and those before it keep their names."""
        if not self._layouts:
            self._layouts.append([])
        padded = self._layouts[-1] + [""] * number
        self._layouts[-1] = [*padded[: number - 1], name]

    def next_layouts(self) -> list[list[str]]:
        """The layouts that the next line can have. Where several take turns, the one whose turn it is comes first."""
        turn = self._n_lines_read % max(len(self._layouts), 1)
        self._n_lines_read += 1
        return self._layouts[turn:] + self._layouts[:turn]
