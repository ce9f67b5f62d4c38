import numpy as np
import pytest
import soundfile

from napari_vocalclust.audio.recording import Recording, other_channel_with_sound

RANDOM = np.random.default_rng(0)
TIME = np.arange(64_000)
SONG = 0.3 * np.sin(TIME / 2) * (TIME // 3200 % 5 == 1)
STEP = 2**-15


def hiss():
    return RANDOM.normal(0, 0.002, len(TIME))


def opened(tmp_path, *channels, channel=None, subtype="PCM_16"):
    soundfile.write(tmp_path / "a.wav", np.column_stack(channels), 32_000, subtype)
    return Recording.open(tmp_path / "a.wav", channel)


@pytest.mark.parametrize(
    "dead", [0 * SONG, 0 * SONG + 0.05, RANDOM.integers(-2, 3, len(TIME)) * STEP], ids=["zero", "constant", "flicker"]
)
def test_a_dead_channel_gives_way_to_the_first_live_one(tmp_path, dead):
    recording = opened(tmp_path, dead, dead, SONG / 2, SONG)
    assert (recording.channel, recording.note) == (3, "its channel 1 is silent, so channel 3 was used")
    chosen = Recording.open(recording.path, 1)
    assert (chosen.channel, chosen.note) == (1, "")


@pytest.mark.parametrize(
    ("first", "second", "subtype"),
    [
        (SONG / 500, SONG, "PCM_16"),
        (SONG / 5000, SONG, "PCM_24"),
        (hiss(), SONG, "PCM_16"),
        (0 * SONG, 0 * SONG, "PCM_16"),
        (np.r_[np.zeros(2**20), SONG], np.r_[SONG, np.zeros(2**20)], "PCM_16"),
    ],
    ids=["quiet", "quieter", "resting", "all dead", "late"],
)
def test_channel_1_is_kept_while_it_may_be_the_animals(tmp_path, first, second, subtype):
    recording = opened(tmp_path, first, second, subtype=subtype)
    assert (recording.channel, recording.note) == (1, "")


def test_another_channel_is_named_only_if_it_has_more_than_this_one(tmp_path):
    assert other_channel_with_sound(opened(tmp_path, hiss(), hiss(), hiss() + SONG)) == 3
    assert other_channel_with_sound(opened(tmp_path, SONG, hiss(), channel=2)) == 1
    assert other_channel_with_sound(opened(tmp_path, hiss(), hiss(), 0 * SONG + 0.5)) is None
    assert other_channel_with_sound(opened(tmp_path, hiss())) is None
