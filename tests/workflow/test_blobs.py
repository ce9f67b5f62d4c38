import pytest

from napari_vocalclust.common.errors import VocalclustError
from napari_vocalclust.workflow.blobs import accept_blob, outside_blobs


def test_a_blob_that_is_most_of_a_machine_cluster_takes_its_name(project):
    labeling = project.labeling()
    before, ids = labeling.labels(), labeling.ids_in("1")
    assert accept_blob(labeling, ids[2:], 25, 2) == "1"
    assert list(labeling.ids_in("")) == list(ids[:2]) == list(outside_blobs(labeling, ids))
    labeling.undo()
    assert labeling.labels().equals(before)


def test_a_small_blob_or_one_in_a_persons_cluster_starts_a_new_cluster(project):
    labeling = project.labeling()
    one, two, names = labeling.ids_in("1"), labeling.ids_in("2"), labeling.fresh_names(2)
    labeling.assign(two[:1], "2")
    assert [accept_blob(labeling, one[:3], 25, 2), accept_blob(labeling, two[1:], 25, 2)] == names
    assert not len(labeling.ids_in(""))
    with pytest.raises(VocalclustError, match="no segments"):
        accept_blob(labeling, [], 25, 2)
