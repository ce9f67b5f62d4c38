"""A page as a list of blocks, and how it is saved."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.image import imsave

from napari_vocalclust.common.arrays import Array
from napari_vocalclust.common.errors import VocalclustError, first_free
from napari_vocalclust.common.files import check_replaceable, check_writable, write_folder, writing, written_whole
from napari_vocalclust.common.interrupts import last_step
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.formats.cells import table_bytes
from napari_vocalclust.reports.figures import (
    GALLERY_COLUMNS,
    SPECTROGRAM,
    GalleryRow,
    gallery_figure,
    matrix_figure,
    render,
    strip_image,
)
from napari_vocalclust.settings import FIGURE_FORMATS

LONGEST_FILE_NAME = 60
MOST_SHOWN = 40
"""Rows and columns of a matrix on the page; its CSV has more."""


@dataclass(eq=False)
class Page:
    """A report that is ready to `save`."""

    title: str
    blocks: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    """The name of a macro in page.html, and its arguments."""
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Both by file name. Figures are drawn only when they are saved."""
    notes: list[str] = field(default_factory=list)
    figure_formats: tuple[str, ...] = FIGURE_FORMATS[:1]
    """Unless `save` is given one."""

    def add(self, kind: str, **arguments: Any) -> None:
        self.blocks.append((kind, arguments))

    def add_figure(
        self, name: str, draw: Callable[[], Figure], caption: str, table: pd.DataFrame | None = None
    ) -> None:
        """The `table` of what it shows is saved under the same name."""
        self.figures[name := self._file_name(name)] = draw
        if table is not None:
            self.tables[name] = table
        self.add("figure", source=_data_address(render(draw, "svg"), "svg+xml"), caption=caption)

    def add_table(self, name: str, table: pd.DataFrame, caption: str, shown: pd.DataFrame | None = None) -> None:
        """`shown` stands for the table on the page."""
        self.tables[self._file_name(name)] = table
        self.add("table", table=table if shown is None else shown, caption=caption)

    def add_matrix(self, name: str, counts: pd.DataFrame, rows: str, columns: str, caption: str) -> None:
        name, shown = self._file_name(name), counts.iloc[:MOST_SHOWN, :MOST_SHOWN]
        self.tables[name] = counts.rename_axis(index=rows, columns=None).reset_index(allow_duplicates=True)
        self.figures[name] = lambda: matrix_figure(shown, rows, columns)
        cut = f" Only the first {MOST_SHOWN} are shown." * (shown.shape != counts.shape)
        self.add("matrix", counts=shown, caption=f"Rows: {rows}. Columns: {columns}. {caption}{cut}")

    def add_gallery(self, name: str, rows: Sequence[GalleryRow], caption: str) -> None:
        self.figures[self._file_name(name)] = lambda: gallery_figure(rows)
        self.add("gallery", columns=GALLERY_COLUMNS, rows=rows, caption=caption)

    def save(
        self,
        output: Path | str,
        assets: Path | str | None = None,
        figure_format: str | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> None:
        """Write the page as one HTML file.

        Args:
            output: That file.
            assets: A folder that also gets each figure and each table as a file of its own.
            figure_format: Of those figures: "svg", "pdf", "png". By default SVG, and for findings PDF too.
            overwrite: Whether to replace what is there.
            progress: Called with the step's name, the amount done and the total.
        """
        if Path(output).suffix.lower() not in (".html", ".htm"):
            raise VocalclustError(f"{output} would be a web page. Give it a name that ends in .html.")
        check_writable(Path(output), overwrite)
        files = {} if assets is None else self._assets(Path(assets), figure_format, overwrite, progress)
        loader = PackageLoader("napari_vocalclust.reports", "")
        environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.filters |= {"cell": _cell, "strip_address": _strip_address}
        text = environment.get_template("page.html").render(page=self)
        with last_step(), written_whole(Path(output), overwrite=overwrite) as partial:
            partial.write_text(text, "utf-8", errors="replace")
            if assets is not None:
                write_folder(Path(assets), files.items(), overwrite)

    def _assets(self, folder: Path, figure_format: str | None, overwrite: bool, progress: Progress) -> dict[str, bytes]:
        if figure_format not in (None, *FIGURE_FORMATS):
            raise VocalclustError(f"Figures cannot be {figure_format!r}; choose one of: {', '.join(FIGURE_FORMATS)}.")
        formats = (figure_format,) if figure_format else self.figure_formats
        figures = {f"{name}.{format}": draw for name, draw in self.figures.items() for format in formats}
        files = {f"{name}.csv": table_bytes(table) for name, table in self.tables.items()}
        with writing(folder):
            for name in (*figures, *files):
                check_replaceable(folder / name, overwrite)
        for done, (name, draw) in enumerate(figures.items()):
            progress("Saving figures", done, len(figures))
            files[name] = render(draw, name.rpartition(".")[2])
        return files

    def _file_name(self, name: str) -> str:
        """Safe on any system whatever a labeling is called, and not used yet."""
        stem = re.sub(r"\W+", "-", name.lower())[:LONGEST_FILE_NAME].strip("-")
        return first_free(stem, self.figures.keys() | self.tables.keys(), "-")


def _strip_address(tiles: Array) -> str:
    buffer = io.BytesIO()
    imsave(buffer, strip_image(tiles), format="jpeg", pil_kwargs={"quality": 90}, **SPECTROGRAM)
    return _data_address(buffer.getvalue(), "jpeg")


def _data_address(image: bytes, subtype: str) -> str:
    return f"data:image/{subtype};base64,{base64.b64encode(image).decode()}"


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value or "(none)"
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if isinstance(value, int | np.integer) or abs(value) >= 100 else f"{value:.3g}"
