"""The files and figures of one fitted model."""

import gzip
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..estimates import Estimates
from ..io import FIGURE_SUFFIXES, TABLE_SUFFIXES, check_output
from ..messages import InputError, require_choice, spell
from ..paths import user_path
from ..report import render
from ..report.document import Picture
from ..report.saving import Content, Folder, Forms, check_distinct, is_folder, save
from . import documents, frames
from .model import request_residuals
from .session import Session

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTS = ("coefficients", "residuals", "curves", "surfaces")
_TABLES = ("means", "pairs", "curves", "smooths", "surfaces")
# The files of a folder that can also be asked for one by one.
_MAIN_FILES = (
    "report.html",
    *(f"model.{suffix}" for suffix in ("csv", "txt", "json", "md", "tex", "docx", "rds", "R")),
)
_FORMS = Forms(
    kind="mixed model",
    suffixes=(*TABLE_SUFFIXES, *render.SUFFIXES, ".json", *FIGURE_SUFFIXES, ".rds", ".r"),
    names=(*_MAIN_FILES, "model.data.csv", *(f"{plot}.png" for plot in _PLOTS), *(f"{name}.csv" for name in _TABLES)),
)
_BRIEF_REPORTS = {".txt": documents.screen_report, ".md": documents.tables_report, ".tex": documents.floats_report}


def check_outputs(
    paths: Iterable[str | Path], residual_plot: str | Path | None = None, inputs: Sequence[str | Path] = ()
) -> None:
    """Refuse outputs that cannot be written or would replace an input. Call it before the fit."""
    paths = [user_path(path) for path in paths]
    check_output(residual_plot, inputs, FIGURE_SUFFIXES)
    files = _FORMS.check(paths, inputs)
    for script in filter(_is_script, map(Path, paths)):
        _check_script_data(script, inputs)
        files.append(_script_data(script))
    if residual_plot:
        files.append(user_path(residual_plot))
    check_distinct(files)


@dataclass(frozen=True)
class FitOutputs:
    """Draws and saves a model. `session` holds the model itself, and `as_json` gives all its results."""

    estimates: Estimates
    as_json: Callable[[], str]
    session: Session

    def residuals(self) -> pd.DataFrame:
        """`fitted` and `residual` of the rows fitted."""
        return request_residuals(self.session)

    def draw(self, kind: str) -> "Figure":
        """The plot of the `coefficients`, the `residuals`, the `curves` or the `surfaces`."""
        from . import plots  # it loads matplotlib

        require_choice("The plot", kind, _PLOTS)
        if kind == "coefficients":
            return plots.coefficient_plot(self.estimates)
        if kind == "residuals":
            return plots.residual_plot(self.estimates, self.residuals())
        if kind == "surfaces":
            if not self.estimates.surfaces:
                raise InputError("The model has no surfaces. They come from a smooth of two numbers, such as te(x, z).")
            return plots.surface_plot(self.estimates)
        if not self.estimates.curves:
            raise InputError(f"The model has no curves. Fit it with {spell('curve', 'COLUMN')}.")
        return plots.curve_plot(self.estimates)

    def save(self, paths: Sequence[str | Path], residual_plot: str | Path | None, inputs: Sequence[Path]) -> None:
        """Write each path in the form that its name asks for."""
        check_outputs(paths, residual_plot, inputs)
        targets: dict[Path, Content | Folder] = {}
        for path in map(user_path, paths):
            targets[path] = self._folder() if is_folder(path) else self._content(path)
            if _is_script(path):
                targets[_script_data(path)] = self.session.ask("script_data")
        if residual_plot:
            targets[user_path(residual_plot)] = self.draw("residuals")
        save(targets, inputs)

    @property
    def _plots(self) -> list[str]:
        """The model's plots. The first is the one that a figure's file gets."""
        fitted = [kind for kind in ("curves", "surfaces") if getattr(self.estimates, kind)]
        return [*fitted, "coefficients", "residuals"]

    def _folder(self) -> Folder:
        files = {name: self._content(Path(name)) for name in _MAIN_FILES}
        files["model.data.csv"] = self.session.ask("script_data")
        for kind in self._plots:
            files[f"{kind}.png"] = self.draw(kind)
        for name in _TABLES:
            files[f"{name}.csv"] = frames.with_troubles(frames.frame(self.estimates, name), self.estimates)
        return Folder(_FORMS.kind, files)

    def _content(self, path: Path) -> Content:
        suffix = path.suffix.lower()
        if suffix in TABLE_SUFFIXES:
            return frames.tidy(self.estimates)
        if suffix in _BRIEF_REPORTS:
            return _BRIEF_REPORTS[suffix](self.estimates)
        if suffix in render.SUFFIXES:
            return documents.full_report(self.estimates, map(self._picture, self._plots))
        if suffix in FIGURE_SUFFIXES:
            return self.draw(self._plots[0])
        if suffix == ".json":
            return self.as_json() + "\n"
        if suffix == ".rds":
            return gzip.compress(self.session.ask("rds"), 6, mtime=0)
        return self.session.ask("script", data_name=_script_data(path).name, verdict=documents.verdict(self.estimates))

    def _picture(self, kind: str) -> Picture:
        footnotes = {"curves": documents.curves_footnote, "surfaces": documents.surfaces_footnote}
        footnote = footnotes[kind](self.estimates) if kind in footnotes else ""
        return Picture(kind.title(), self.draw(kind), kind, footnote)


def _is_script(path: Path) -> bool:
    return path.suffix.lower() == ".r" and not is_folder(path)


def _script_data(script: Path) -> Path:
    return script.with_suffix(".data.csv")


def _check_script_data(script: Path, inputs: Sequence[str | Path]) -> None:
    """The user did not name the file of a script's data, so only that of an earlier script may be replaced."""
    data = _script_data(script)
    if not data.exists():
        return
    check_output(data, inputs)
    if not (script.is_file() and data.name.encode() in script.read_bytes()):
        raise InputError(
            f"The data of {script} would replace {data}, which is not from an earlier {script.name}. Choose another "
            "name, or move that file away."
        )
