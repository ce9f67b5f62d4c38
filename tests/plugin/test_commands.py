"""Every gesture, on a viewer with no window."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
from napari.utils.triangulation_backend import TriangulationBackend, get_backend, set_backend

import napari_vocalclust as vc
from napari_vocalclust.audio.synthetic import write_synthetic_bird
from napari_vocalclust.plugin.commands import segments
from napari_vocalclust.plugin.session import assign_keys
from napari_vocalclust.project.state import Cluster
from napari_vocalclust.workflow.proofread import ORDERS


def tags_of(labeling, ids):
    return set(labeling.tags_of(ids))


def test_labelling_is_saved_at_once_and_each_gesture_is_one_step(controller, session, labeling, answer):
    before, ids = labeling.labels(), labeling.ids_in("1")[:3]
    session.select(ids)
    controller.labels.assign_by_key("2")
    with vc.Project.open(session.project.path) as other:
        assert set(other.labeling().labels()[ids]) == {"2"}
    controller.labels.assign_by_key("Q")
    assert list(labeling.ids_in("q")) == list(ids)
    controller.labels.new_cluster()
    assert not labeling.labels()[ids].isin(before).any()
    controller.labels.unassign()
    assert list(labeling.ids_in("")) == list(ids)
    controller.labels.reject()
    assert len(controller.embedding.points.data) == len(before) - 3
    controller.labels.reject()
    assert len(controller.embedding.points.data) == len(before)
    for _ in range(6):
        controller.labels.undo()
    pd.testing.assert_series_equal(labeling.labels(), before)
    controller.labels.redo()
    assert set(labeling.labels()[ids]) == {"2"}


def test_a_gesture_with_nothing_selected_says_so(controller, session, labeling):
    labels = controller.labels
    for command in (
        labels.new_cluster,
        labels.undo,
        controller.clusters.merge,
        controller.segments.join,
        controller.review.skip,
        controller.blobs.accept,
    ):
        session.messages.say("")
        controller.do(command)
        assert session.messages.is_error, command
    assert not labeling.can_undo


def test_tags_toggle_and_filter(controller, session, labeling, answer):
    session.select([4, 5])
    controller.labels.tag_beginning()
    controller.labels.tag_end()
    controller.labels.tag_beginning()
    controller.labels.tag_uncertain()
    answer("1, 2")
    assert tags_of(labeling, [4, 5]) == {"truncated_end;uncertain;candidate:1;candidate:2"}
    controller.labels.tag_uncertain()
    controller.labels.tag_freely()
    answer("wing")
    assert tags_of(labeling, [4, 5]) == {"truncated_end;wing"}
    controller.labels.filter("wing")
    assert list(controller.embedding.ids[controller.embedding.points.shown]) == list(controller.gallery.ids) == [4, 5]


def test_cluster_commands(controller, session, labeling, answer):
    one, two = labeling.ids_in("1"), labeling.ids_in("2")
    colors = {cluster.name: cluster.color for cluster in labeling.clusters.values()}
    controller.clusters.show(["1", "2"])
    controller.clusters.merge()
    assert len(labeling.ids_in("1")) == len(one) + len(two)
    assert tags_of(labeling, two) == {"former:2"}
    controller.clusters.split()
    assert len(set(labeling.labels()[np.concatenate([one, two])])) > 1
    session.select(labeling.ids_in("3")[:2])
    controller.clusters.split()
    assert tags_of(labeling, session.selection) == {"former:3"}

    controller.clusters.show(["4"])
    controller.clusters.rename()
    answer("trill")
    controller.clusters.hide()
    hidden = controller.embedding.ids[~controller.embedding.points.shown]
    assert list(hidden) == list(labeling.ids_in("trill"))
    controller.embedding.lasso.add_rectangles([[[-9, -9], [1009, 1009]]])
    assert len(session.selection) == len(labeling.ids()) - len(hidden)
    controller.clusters.show(["trill"])
    controller.clusters.merge()
    answer("5")
    controller.clusters.dissolve()
    assert set(hidden) < set(labeling.ids_in(""))
    assert labeling.clusters[labeling.cluster_id("3")].color == colors["3"]


def test_proofreading_goes_through_every_cluster(controller, labeling):
    for _ in range(len(labeling.clusters) + 1):
        controller.clusters.proofread()
    assert all(cluster.proofread for cluster in labeling.clusters.values())
    assert controller.session.messages.last == "Every cluster is proofread."


def test_a_planted_mistake_comes_first_in_the_papers_outlier_order(controller, labeling):
    stray = labeling.ids_in("3")[5]
    labeling.assign([stray], "1")
    controller.clusters.show(["1"])
    controller.gallery.sort("outlier rank")
    assert controller.gallery.ids[0] == stray


def test_merge_review_finds_a_cluster_that_was_split_at_random(controller, session, labeling):
    whole = labeling.ids_in("1")
    labeling.assign(whole[::2], "half")
    controller.review.review_merges()
    assert set(controller.review.mode.pair) == {"1", "half"}
    controller.clusters.merge()
    assert list(labeling.ids_in("half")) == list(whole)
    pair = controller.review.mode.pair
    controller.clusters.keep()
    controller.review.review_merges()
    controller.review.review_merges()
    assert controller.review.mode.pair != pair


def test_reading_along_labels_and_moves_on(controller, session, labeling):
    first, second, third = controller.page.ids()[:3]
    controller.review.next_segment()
    assert session.current == first
    controller.review.next_segment()
    controller.labels.assign_by_key("K")
    assert (labeling.labels()[second], session.current) == ("k", third)
    controller.labels.undo()
    assert session.current == second
    controller.review.previous_segment()
    assert session.current == first


def test_reading_along_follows_any_label_but_no_tag(controller, session, labeling):
    first, second, third = controller.page.ids()[:3]
    labeling.assign([second], "k")
    controller.review.next_segment()
    controller.labels.tag_end()
    assert session.current == first
    labeling.assign([first], labeling.labels()[first])  # from Python, agreeing with the machine
    assert session.current == second
    controller.labels.assign("k")  # no edit, as a person has said so already
    assert session.current == third
    labeling.undo()
    assert session.current == first


def test_the_last_answer_ends_sorting_and_says_so(controller, session, labeling):
    labeling.assign([7], "")
    controller.review.sort()
    controller.labels.assign("1")
    assert (controller.review.mode, session.messages.last) == (None, "That was the last one.")


def test_manual_sorting_and_extending(controller, session, labeling, answer):
    truth = labeling.labels()
    controller.labels.blank_labeling()
    answer("me")
    controller.review.sort()
    skipped = session.current
    controller.review.skip()
    for _ in range(70):
        controller.labels.assign(truth[session.current])
    assert session.labeling.labels()[skipped] == ""
    assert len(session.labeling.ids_in("")) == len(truth) - 70
    controller.labels.clear()
    controller.labels.extend("best")
    assert (session.labeling.labels() == truth).mean() > 0.9
    pd.testing.assert_series_equal(labeling.labels(), truth)


def test_the_guide_takes_a_lasso_as_an_answer_and_writes_guesses_only_at_the_end(controller, session, labeling):
    ids = labeling.ids_in("1")
    session.use(session.project.new_labeling("me"))
    controller.review.guide()
    session.select(ids[:5])
    controller.labels.assign("a")
    assert len(session.labeling.ids_in("a")) == 5
    assert set(session.shown_clusters(ids)) == {session.labeling.cluster_id("a")}
    controller.labels.accept_suggestion()
    controller.review.guide()
    assert set(ids) <= set(session.labeling.ids_in("a"))


@pytest.mark.parametrize("command", ["next", "proofread"])
def test_going_on_from_the_guide_passes_over_a_cluster_that_its_guesses_empty(controller, session, labeling, command):
    one = labeling.ids_in("1")
    controller.review.guide()
    session.select(one[::2])
    controller.labels.assign("a")
    getattr(controller.clusters, command)()
    assert set(one) <= set(labeling.ids_in("a"))
    assert controller.gallery.title == "Cluster 2"


def test_blobs(controller, session):
    session.use(labeling := session.project.new_labeling("me"))
    blobs = controller.blobs
    blobs.show()
    place = session.points[session.project.labeling("auto").ids_in("1")[3]]
    blobs.set_radius(25)
    blobs.set_threshold(2)
    expected = vc.find_blobs(session.points, 25, 2)
    blobs.pick_at(place)
    assert len(set(expected[session.selection])) == 1
    assert len(controller.gallery.ids) == min(16, len(session.selection))
    picked = session.selection
    blobs.grow()
    assert blobs.threshold <= 2 and set(picked) <= set(session.selection)
    density = blobs.layers[0].data > 0
    blobs.accept()
    assert set(picked) <= set(labeling.ids_in("1"))
    assert (blobs.layers[0].data > 0).sum() < density.sum()
    blobs.set_radius(30)
    blobs.accept_all()
    assert [cluster.blob_radius for cluster in labeling.clusters.values()][:2] == [25, 30]
    labeling.undo()
    assert len(labeling.clusters) == 1


def test_looking_inside_and_coming_back(controller, session, labeling):
    points = controller.embedding.points.data.copy()
    controller.clusters.show(["1", "2"])
    ids = session.selection
    controller.clusters.look_inside()
    assert list(controller.embedding.ids) == list(ids)
    controller.embedding.lasso.add_ellipses([[[500, 500], [900, 900]]])
    assert list(session.selection) == list(ids)
    controller.clusters.look_inside()
    np.testing.assert_array_equal(controller.embedding.points.data, points)


def test_the_gallery_sorts(controller, session, labeling):
    controller.clusters.show(["1"])
    ids = session.selection
    session.select(ids[[7]])
    for order in ORDERS:
        controller.gallery.sort(order)
        assert sorted(controller.gallery.ids) == list(ids)
    controller.gallery.sort("similarity")
    assert controller.gallery.ids[0] == ids[7]
    controller.gallery.sort("duration")
    assert (np.diff(session.project.all_segments[controller.gallery.ids].duration_s) >= 0).all()


def test_colourings(controller, session):
    def distinct():
        return len(np.unique(controller.embedding.points.face_color, axis=0))

    for name, count in {"recording": 6, "subfolder": 1, "tag": 1}.items():
        session.set_coloring(name)
        assert distinct() == count
    session.set_coloring("duration")
    assert distinct() > 50 and controller.embedding.legend[0][0].endswith("ms")
    session.set_coloring("mine", pd.Series(["x", "y"], [0, 1]))
    assert distinct() == 3


def test_boundaries_change_in_one_labeling_and_move_no_point(controller, session, labeling):
    other, points = session.project.new_labeling("other", copy_of="auto"), session.points.copy()
    id = controller.page.ids()[3]
    whole = session.project.segments(np.array([id])).iloc[0]
    session.select([id])
    controller.segments.split()
    halves = session.project.segments(session.selection)
    assert (halves["onset_s"].min(), halves["offset_s"].max()) == (whole["onset_s"], whole["offset_s"])
    assert np.isfinite(session.points[session.selection]).all()
    np.testing.assert_array_equal(session.points[: len(points)], points)
    assert len(labeling.ids()) == len(other.ids()) + 1
    controller.segments.join()
    assert list(session.selection) == [id]
    session.select(labeling.ids()[-1:])
    with pytest.raises(vc.VocalclustError, match="follow each other"):
        controller.segments.join()
    session.select(labeling.ids())
    with pytest.raises(vc.VocalclustError, match="visible"):
        controller.segments.delete()


def test_paging_crosses_recordings(controller):
    page = controller.page
    while page.index == 0:
        page.forward()
    page.go(0)
    page.back()
    assert (page.index, page.stop) == (0, page.recording.frames)
    for _ in range(30):
        page.zoom_in()
    controller.spectrogram.draw()
    assert np.isfinite(controller.spectrogram.image.data).all()


def test_napari_s_own_editing_and_removing_a_layer_lose_nothing(controller, session, labeling):
    viewer, points, before = controller.viewer, controller.embedding.points, labeling.labels()
    points.selected_data = {0, 1, 2}
    assert list(session.selection) == [0, 1, 2]
    points.remove_selected()
    points.add([[1, 1]])
    np.testing.assert_array_equal(points.data, session.points)
    assert list(points.features["label"]) == list(before)
    viewer.layers.remove(points)
    viewer.layers.remove("lasso")
    controller.use_lasso()
    assert points in viewer.layers and controller.is_lassoing
    path = session.project.path
    viewer.layers.clear()
    with vc.Project.open(path) as project:
        project.database.claim()  # the viewer has let go
        pd.testing.assert_series_equal(project.labeling().labels(), before)


def test_running_again_keeps_the_work_and_checked_recordings(controller, session, labeling):
    controller.do(controller.files.learn)
    assert "Checked" in session.messages.last
    session.select(controller.page.ids()[:1])
    controller.segments.delete()
    controller.segments.toggle_checked()
    kept = session.project.segments(labeling.ids()).query("file == 'synthetic_01.wav'")
    controller.files.learn()
    assert session.labeling.name == "auto 2" and labeling.can_undo
    pd.testing.assert_frame_equal(
        session.project.segments(session.labeling.ids()).query("file == 'synthetic_01.wav'"), kept
    )
    controller.files.cluster()
    assert session.project.labeling_names == ["auto", "auto 2"]
    np.testing.assert_array_equal(controller.embedding.points.data, session.points[session.labeling.ids()])


def test_a_dropped_folder_is_added_on_request(controller, session, tmp_path):
    points = session.points.copy()
    controller.files.drop(write_synthetic_bird(tmp_path / "more", files=1, seed=5).parent)
    session.messages.notices["dropped"].action()
    assert len(session.recordings) == 7 and len(controller.embedding.ids) > len(points)
    np.testing.assert_array_equal(session.points[: len(points)], points)


def test_moved_audio_is_offered_and_found(empty_controller, project_path, tmp_path):
    controller = empty_controller
    shutil.move(tmp_path / "bird", tmp_path / "elsewhere")
    with vc.Project.open(project_path) as project:  # forget where the audio was first made
        project.database.write("UPDATE recording SET last_seen = path")
    controller.files.open(project_path)
    controller.spectrogram.draw()
    assert "missing" in controller.spectrogram.problem
    assert controller.session.messages.notices["audio"].button == "Find audio…"
    assert len(controller.embedding.points.data)
    controller.files.find_audio(tmp_path / "elsewhere")
    controller.spectrogram.draw()
    assert not controller.spectrogram.problem and "audio" not in controller.session.messages.notices


def test_run_uses_found_annotations_and_never_overwrites(empty_controller, project_path):
    controller, folder = empty_controller, project_path.parent / "bird"
    shutil.copy(project_path, folder)
    (folder / "broken.wav").touch()
    controller.files.open(folder)
    notices = controller.session.messages.notices
    assert "broken.wav" in notices["notes"].text and "bird.vocalclust" in notices["project"].text
    notices["annotations"].action()
    controller.files.run()
    assert controller.session.project.path.name == "bird 2.vocalclust"
    assert controller.session.labeling.name == "imported"
    assert len(controller.session.labeling.ids()) == len(pd.read_csv(folder / "truth.csv"))


def test_one_short_ultrasonic_call_is_shown(empty_controller, tmp_path):
    wave = np.sin(np.arange(500) * 1.3) / 2
    soundfile.write(tmp_path / "call.wav", wave, 250_000)
    empty_controller.session.set_options(segmenter="clips")
    empty_controller.files.open(tmp_path / "call.wav")
    empty_controller.files.run()
    empty_controller.clusters.next()
    empty_controller.spectrogram.draw()
    assert len(empty_controller.spectrogram.boxes.layer.data) == len(empty_controller.embedding.points.data) == 1


def test_playing(controller, session, monkeypatch):
    played = []
    device = SimpleNamespace(
        query_devices=lambda kind: {"default_samplerate": 48_000.0},
        play=lambda wave, rate: played.append(len(wave) / rate - segments.TAIL_S),
        PortAudioError=LookupError,
    )
    monkeypatch.setitem(sys.modules, "sounddevice", device)
    session.select([3])
    controller.segments.play()
    segments.play(np.ones(640, np.float32), 320_000)
    assert played == pytest.approx([session.project.all_segments.duration_s[3], 0.02], abs=1e-3)
    device.query_devices = lambda kind: {}
    controller.do(controller.segments.play_page)
    assert "no sound device" in session.messages.last


def test_cluster_keys_follow_names_and_do_not_shift():
    clusters = {id: Cluster(name, "#000000") for id, name in enumerate(["intro", "1", "b", "trill"])}
    keys = assign_keys(clusters, {})
    assert keys == {0: "2", 1: "1", 2: "B", 3: "3"}
    del clusters[0]
    assert assign_keys(clusters, keys)[3] == "3"


@pytest.mark.parametrize("leaving", ["close", "save", "switch"])
def test_the_guides_guesses_are_kept_however_one_leaves(controller, answer, tmp_path, leaving):
    controller.do(controller.labels.blank_labeling)
    answer("me")
    controller.do(controller.review.guide)
    for name in "abc":
        controller.do(controller.labels.assign, name)
    path, shown = controller.session.project.path, controller.review.mode.guide.labels()
    if leaving == "save":
        [path] = controller.viewer.layers.save(str(tmp_path / "copy.vocalclust"))
    elif leaving == "switch":
        controller.do(controller.labels.use_labeling, "auto")
    else:
        controller.close()
    with vc.Project.open(path) as project:
        assert project.labeling("me").labels().tolist() == shown.tolist()


@pytest.mark.parametrize("opener", ["panel", "napari"])
def test_reopening_the_project_during_the_guide_keeps_the_guesses_and_can_edit(controller, session, opener):
    session.use(session.project.new_labeling("me"))
    controller.review.guide()
    for name in "abc":
        controller.labels.assign(name)
    path, shown = session.project.path, controller.review.mode.guide.labels().tolist()
    if opener == "panel":
        controller.files.open(path)
    else:
        controller.viewer.open(path, plugin="napari-vocalclust")
    assert not session.read_only
    assert session.labeling.labels().tolist() == list(controller.viewer.layers["embedding"].features["label"]) == shown
    controller.labels.undo()
    assert session.messages.last == "Undone: Keep guesses."


def test_napari_s_triangulation_is_left_alone(empty_controller, project_path, request):
    before = set_backend(TriangulationBackend.fastest_available)
    request.addfinalizer(lambda: set_backend(before))
    empty_controller.viewer.open(project_path, plugin="napari-vocalclust")
    assert get_backend() == TriangulationBackend.fastest_available


def test_run_reads_only_the_annotation_files_that_were_chosen(empty_controller, bird, tmp_path):
    shutil.copytree(bird, tmp_path / "bird", ignore=shutil.ignore_patterns("*.csv"))
    files = [tmp_path / "bird" / f"synthetic_0{number}.txt" for number in (1, 2, 3)]
    for file in files:
        file.write_bytes("0.3\t0.5\tпесня\n".encode("cp1251"))
    empty_controller.session.messages.asked.connect(lambda question: question.then("cp1251"))
    empty_controller.do(empty_controller.files.open, tmp_path / "bird")
    empty_controller.do(empty_controller.files.import_labels, files[:2])
    empty_controller.do(empty_controller.files.run)
    assert empty_controller.session.labeling.labels().tolist() == ["песня"] * 2
