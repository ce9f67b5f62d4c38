"""The columns of measurements in our tables, each with its title."""

from collections.abc import Collection

SPECTRUM = {
    "loudness_dbfs": "Loudness (dBFS)",
    "peak_frequency_hz": "Peak frequency (Hz)",
    "mean_frequency_hz": "Mean frequency (Hz)",
    "bandwidth_hz": "Bandwidth (Hz)",
    "wiener_entropy": "Wiener entropy",
}
PITCH = {
    "pitch_hz": "Pitch (Hz)",
    "pitch_start_hz": "Pitch at the start (Hz)",
    "pitch_end_hz": "Pitch at the end (Hz)",
    "pitch_lowest_hz": "Lowest pitch (Hz)",
    "pitch_highest_hz": "Highest pitch (Hz)",
    "pitch_slope_hz_per_s": "Pitch slope (Hz/s)",
    "pitch_modulation_hz_per_s": "Pitch modulation (Hz/s)",
}
WINDOW_PITCH = "window_pitch_hz"
SOUND = {"duration_s": "Duration (s)"} | SPECTRUM | PITCH | {WINDOW_PITCH: "Pitch in the window (Hz)"}
SEQUENCE = {"bout": "Bout", "place_in_bout": "Place in the bout", "gap_before_s": "Gap before (s)"}
MEASURES = SOUND | SEQUENCE
"""Those that hold numbers about a segment."""
COLUMNS = (*MEASURES, "recorded_on", "clock_time", "file_duration_s")
BASIC = ("duration_s", *SPECTRUM, "pitch_hz")
"""Those that every version has written."""

DECIMALS = {name: 6 if name.endswith("_s") and "_hz" not in name else 2 for name in COLUMNS} | {"wiener_entropy": 3}


def measured_by_us(columns: Collection[str]) -> list[str]:
    """Those of a table's columns that an export wrote, and that the next one measures anew."""
    return [name for name in COLUMNS if name in columns] if set(BASIC) <= set(columns) else []
