"""Where each species' calls lie, in frequency and in time."""

from napari_vocalclust.audio.scale import Scale

AUDIBLE = Scale(300, 12_000, 2, 6, 4)
SPECIES = {
    "zebra_finch": Scale(300, 10_000, 2, 16, 4),
    "bengalese_finch": Scale(300, 10_000, 2, 12, 4),
    "canary": Scale(500, 10_000, 2, 6, 4),
    "marmoset": Scale(3_000, 20_000, 4, 20, 20),
    "meerkat": Scale(200, 4_000, 3, 20, 6),
    "mouse": Scale(35_000, 125_000, 0.5, 5, 10),
    "bat": Scale(15_000, 200_000, 0.25, 0.75, 0.5, echolocates=True),
    "other_audible": AUDIBLE,
}
ULTRASONIC = Scale(18_000, 150_000, 0.5, 1, 3)
HIGHEST_AUDIBLE_RATE = 96_000
HIGHEST_RODENT_RATE = 300_000
