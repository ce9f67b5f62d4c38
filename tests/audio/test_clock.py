import struct
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import soundfile

from napari_vocalclust.audio.clock import Start, read_clock

MORNING = 8 * 3600 + 15 * 60


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("20230312_081530", Start(date(2023, 3, 12), MORNING + 30)),
        ("S4A_20230312$081530", Start(date(2023, 3, 12), MORNING + 30)),
        ("llb3_0310_2018_04_24_08_15_30", Start(date(2018, 4, 24), MORNING + 30)),
        ("G402_43362.29574145_9_19_8_15_30", Start(date(2018, 9, 19), MORNING + 30)),
        ("b 2023-03-12 take 4", Start(date(2023, 3, 12))),
        ("b_23.03.2012", Start(date(2012, 3, 23))),
        ("b_990312_0815.7", Start(date(1999, 3, 12), MORNING)),
        ("b_000001", Start()),
    ],
)
def test_names(name, start):
    assert read_clock([Path(f"{name}.wav")]).starts == [start]


def test_an_ambiguous_date_is_never_guessed():
    paths = [Path(f"g_{day}_0815.1.wav") for day in ("310312", "010412")]
    clock = read_clock(paths)
    assert clock.readings == {"dmy": "31 March 2012 to 01 April 2012", "ymd": "12 April 2001 to 12 March 2031"}
    assert [start.day_name for start in clock.starts] == ["310312", "010412"]
    told = read_clock(paths, "ymd")
    assert ([start.day_name for start in told.starts], told.readings) == (["2031-03-12", "2001-04-12"], {})
    assert read_clock([*paths, Path("g_010499.wav"), Path("g_300499.wav")]).starts[0].day_name == "2012-03-31"


@pytest.mark.parametrize("name", ["call", "call_120323"])
@pytest.mark.parametrize(
    ("chunk", "comment"),
    [
        ((b"guan", b"GUANO|Version: 1.0\nTimestamp: 2023-03-12T08:15:30.250+01:00\n"), ""),
        ((b"bext", bytes(320) + b"2023:03:1208-15-30" + bytes(264)), ""),
        ((b"junk", b""), "Recorded at 08:15:30 12/03/2023 (UTC+1) by AudioMoth 24F3190361DA5A52 at medium gain"),
    ],
)
def test_metadata(tmp_path, name, chunk, comment):
    with soundfile.SoundFile(path := tmp_path / f"{name}.wav", "w", 8000, 1) as file:
        file.comment = comment or "none"
        file.write(np.zeros(800))
    data = path.read_bytes() + chunk[0] + struct.pack("<I", len(chunk[1])) + chunk[1] + bytes(len(chunk[1]) % 2)
    path.write_bytes(data[:4] + struct.pack("<I", len(data) - 8) + data[8:])
    assert read_clock([path]).starts == [Start(date(2023, 3, 12), MORNING + 30)]
