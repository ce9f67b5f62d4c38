import time

import openpyxl
import pytest
from openpyxl.styles import Font

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.formats.reading import locate, read_annotations

HEADER = ["start", "end", "label"]


@pytest.fixture
def workbook(tmp_path):
    def make(name, hidden=(), **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / name)
        return tmp_path / name

    return make


@pytest.mark.parametrize("with_files", [True, False])
def test_every_sheet_with_times_is_read(workbook, audio, with_files):
    sheets = {
        name: [HEADER + ["file"] * with_files, [0.5, 1, name] + [f"{name}.wav"] * with_files]
        for name in ("m1", "m2", "m3", "old")
    }
    path = workbook("litter.xlsx", hidden=["old"], about=[["Litter 4"]], **sheets)
    located = locate(path, [audio("m2.wav"), audio("m1.wav")])
    assert (located.segments.recording.tolist(), located.table["label"].tolist()) == ([1, 0], ["m1", "m2"])
    assert [name in note for name, note in zip(("'about'", "'old'", "m3"), located.notes, strict=True)] == [True] * 3
    assert read_annotations(path).table["file"].str.removesuffix(".wav").tolist() == ["m1", "m2", "m3"]
    assert locate(path, [audio("m2.wav")]).table["label"].tolist() == ["m2"]


def test_sheets_about_one_recording_must_agree(workbook, audio):
    recordings, ann = [audio("a.wav"), audio("b.wav")], [HEADER, [0, 1, "x"]]
    assert len(locate(workbook("a.xlsx", Ann=ann, Copy=ann, Template=[HEADER]), recordings).segments) == 1
    with pytest.raises(VocalclustError, match=r"\[Ann\] and .*\[Ben\] both annotate a\.wav, and they differ"):
        locate(workbook("a.xlsx", Ann=ann, Ben=[HEADER, [0, 1, "y"]]), recordings)
    with pytest.raises(VocalclustError, match=r"a\.xlsx \[b\], row 3: 'soon'"):
        locate(workbook("a.xlsx", a=ann, b=[HEADER, [], ["soon", 1, "y"]]), recordings)


def test_formatting_far_from_the_table_costs_little(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    for row in range(1000):
        book.active.append([row, row + 0.5, "x"])
    for row in [*range(1, 1002), 2**20]:
        book.active.cell(row, 2**14).font = Font(bold=True)
    book.save(tmp_path / "t.xlsx")
    started = time.process_time()
    table = read_annotations(tmp_path / "t.xlsx").table
    assert time.process_time() - started < 5
    assert table.shape == (1000, 5)


@pytest.mark.parametrize("cell", ["checked", "=1+1"])
def test_cells_beyond_the_columns_that_are_read_get_a_note(workbook, cell):
    rows = [HEADER, *([at, at + 1, "x"] for at in range(110))]
    rows[104] += [None] * 25 + ["the last that is read"]
    rows[105] += [None] * 26 + [" "]
    assert read_annotations(workbook("t.xlsx", calls=rows)).notes == []
    rows[106] += [None] * 26 + [cell]
    rows.append([None] * 500 + [cell])
    annotations = read_annotations(workbook("t.xlsx", calls=rows))
    assert annotations.table.shape == (110, 6)
    assert annotations.notes == [
        "t.xlsx: passed over cells to the right of column AC in sheet 'calls', row 107, 112. "
        "Give their columns a name in the header."
    ]
