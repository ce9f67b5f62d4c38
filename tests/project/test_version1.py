"""A project saved in format version 1, from the synthetic bird. Never regenerate it: every release must open it."""

import shutil
from pathlib import Path

import numpy as np

import napari_vocalclust as vc
from napari_vocalclust.project.table import to_table
from napari_vocalclust.workflow.analysing.analysis import project_features, stored_settings


def test_version_1_opens_whole(tmp_path):
    with vc.Project.open(shutil.copy(Path(__file__).parents[1] / "data" / "version1.vocalclust", tmp_path)) as project:
        assert project.labeling_names == ["imported", "auto", "me"]
        assert project.segments().loc[0].tolist() == ["synthetic_01.wav", 0.3, 17006 / 32000]
        assert project_features(project).shape == (6, 7)
        assert np.isfinite(project.results.points).all()
        assert stored_settings(project).features.features == "shape"
        assert to_table(project.labeling("imported")).loc[0, ["label", "note"]].tolist() == ["call", "x"]

        mine = project.labeling()
        assert mine.labels().tolist() == ["01", "Zwitscher-ä", "Zwitscher-ä", "01", "blob"]
        assert to_table(mine)["tags"].tolist() == ["former:01", "truncated_end", "", "former:=1+1", ""]
        assert mine.ids(with_rejected=True).tolist() == [0, 1, 2, 3, 4, 5]
        assert mine.clusters[mine.cluster_id("01")].color == "#123456"
        assert mine.clusters[mine.cluster_id("blob")].blob_radius == 20
        assert mine.are_kept_apart("01", "blob")
        assert mine.redo() == "Hide blob"
        assert sum(1 for _ in iter(mine.undo, None)) == 8
        assert mine.labels().tolist() == [""] * 6
