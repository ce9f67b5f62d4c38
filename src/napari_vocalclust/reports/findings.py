"""What the page of findings holds."""

from contextlib import suppress
from functools import partial
from importlib.metadata import version

import numpy as np
import pandas as pd

from napari_vocalclust.audio.spectrogram import picture
from napari_vocalclust.common.errors import AudioError
from napari_vocalclust.common.progress import Progress, silent
from napari_vocalclust.findings.changes import MOST_GROUPS
from napari_vocalclust.findings.describe import Findings
from napari_vocalclust.findings.quantities import recording_means, title
from napari_vocalclust.findings.sources import Animal
from napari_vocalclust.measuring.columns import WINDOW_PITCH
from napari_vocalclust.reports import song_figures
from napari_vocalclust.reports.page import Page

ALWAYS_DRAWN = ("pitch_hz", WINDOW_PITCH, "duration_s")
MOST_ROWS, MOST_CLUSTERS, MOST_MEASURES, MOST_BOXES = 60, 24, 5, 12
SEGMENTS_ACROSS = 36
PICTURE = 1800, 200
GROUP_COLUMNS = ("Animal", "Group", "Recordings", "Minutes", "Segments", "Bouts", "Per minute", "Entropy (bits)")


def findings_page(found: Findings, progress: Progress = silent) -> Page:
    """A page with what changed, and with figures for a paper; its `save` writes it.

    Args:
        found: What `describe` returned.
        progress: Called with the step's name, the amount done and the total.
    """
    names = found.animals[0].name if len(found.animals) == 1 else f"{len(found.animals)} animals"
    page = Page(f"{names}, by {found.by}", notes=found.notes, figure_formats=("svg", "pdf"))
    page.tables |= {"changes": found.changes, "measurements": found.measurements, "transitions": found.transitions}
    page.add("heading", text="What changed")
    page.add("paragraph", text=str(found))
    if len(changed := found.changed()):
        cut = f" The first {MOST_ROWS} are shown; changes.csv among the assets has all." * (len(changed) > MOST_ROWS)
        caption = f"The clearest first. The intervals hold for all comparisons together, with 95 % confidence.{cut}"
        page.add("table", table=_shown(changed[:MOST_ROWS]), caption=caption)
    caption = "Entropy is that of the next cluster in a bout, given the present one."
    page.add_table("groups", found.groups, caption, found.groups.set_axis(GROUP_COLUMNS, axis=1))
    for done, animal in enumerate(found.animals):
        progress("Drawing figures", done, len(found.animals))
        _add_animal(page, found, animal, changed[changed["animal"] == animal.name])
    page.add("heading", text="Methods")
    page.add("paragraph", text=_methods(found))
    return page


def _shown(changed: pd.DataFrame) -> pd.DataFrame:
    table = changed.assign(measure=changed["measure"].map(title)).drop(columns="changed")
    return table.set_axis(["Animal", "Cluster", "Measure", "From", "To", "Difference", "Low", "High", "%"], axis=1)


def _add_animal(page: Page, found: Findings, animal: Animal, changed: pd.DataFrame) -> None:
    table, groups = found.renditions[animal.name], list(animal.recordings["group"].cat.categories)
    largest = set(table["cluster"].value_counts().index[:MOST_CLUSTERS])
    order = [name for name in table["cluster"].cat.categories if name in largest]
    some = [
        groups[place] for place in np.linspace(0, len(groups) - 1, min(len(groups), MOST_GROUPS)).round().astype(int)
    ]
    page.add("heading", text=animal.name)
    if len(order) < len(table["cluster"].cat.categories):
        page.add("paragraph", text=f"The figures show the {MOST_CLUSTERS} largest clusters.")
    with suppress(AudioError):
        _add_bouts(page, animal, some, order)
    ways = found.transitions[(found.transitions["animal"] == animal.name) & found.transitions["group"].isin(some)]
    if len(ways):
        caption = "Transitions within bouts. An arrow's width is its probability; those under 0.05 are left out."
        page.add_figure(f"syntax {animal.name}", partial(song_figures.syntax_figure, ways, some, order), caption, ways)
    is_dated = animal.recordings["began"].notna().all() and not animal.readings
    own = found.measurements[found.measurements["animal"] == animal.name]
    measures = [name for name in dict.fromkeys([*ALWAYS_DRAWN, *changed["measure"]]) if name in set(own["measure"])]
    for measure in measures[:MOST_MEASURES]:
        means = pd.concat([recording_means(animal, table, cluster, measure) for cluster in order])
        if means.empty:
            continue
        page.add("subheading", text=title(measure))
        means, boxes = means.sort_values("recording", kind="stable"), own[own["measure"] == measure]
        if len(groups) <= MOST_BOXES:
            boxes = boxes[boxes["group"].isin(means["group"])]
            draw = partial(song_figures.distribution_figure, boxes, means, order, title(measure))
            caption = "Boxes are the renditions' quartiles and median. A dot is one recording's mean."
            page.add_figure(f"{measure} by group {animal.name}", draw, caption, boxes)
        draw = partial(song_figures.time_figure, means, order, title(measure), is_dated)
        caption = "A dot is one recording's mean, and the line joins the groups' means."
        page.add_figure(f"{measure} over time {animal.name}", draw, caption, means)


def _add_bouts(page: Page, animal: Animal, groups: list[str], order: list[str]) -> None:
    """Each group's bout of middle length, among those that hold most of the segments."""
    if animal.band is None:
        return
    segments, chosen = animal.segments, []
    for group in groups:
        if len(own := segments.loc[segments["group"] == group, "bout"]):
            sizes = own.map(own.value_counts()).sort_values(kind="stable")
            chosen.append(segments[segments["bout"] == own[sizes.index[len(sizes) // 2]]])
    span_s = 1.04 * max(bout["offset_s"][:SEGMENTS_ACROSS].max() - bout["onset_s"].min() for bout in chosen) + 1e-3
    bouts = []
    for bout in chosen:
        facts, first_s = animal.recordings.iloc[bout["recording"].iloc[0]], bout["onset_s"].min() - 0.02 * span_s
        start, stop = (round(second * facts["audio"].rate) for second in (first_s, first_s + span_s))
        rows = bout.loc[bout["offset_s"] <= first_s + span_s, ["group", "cluster", "onset_s", "offset_s"]]
        rows = rows.assign(file=facts["file"], from_s=rows["onset_s"] - first_s, to_s=rows["offset_s"] - first_s)
        bouts.append(
            song_figures.Bout(facts["group"], picture(facts["audio"], start, stop, *PICTURE, animal.band), rows)
        )
    draw = partial(song_figures.bout_figure, bouts, order, span_s, animal.band)
    caption = "The start of a bout of middle length from each group, on one scale."
    page.add_figure(f"bout {animal.name}", draw, caption, pd.concat(bout.segments for bout in bouts))


def _methods(found: Findings) -> str:
    several = (
        "Over animals, each gave one figure, its mean over clusters, to a paired t-test or to Welch's, with "
        "Bonferroni's correction. "
    )
    return (
        f"Recordings were grouped by {found.by}, and a bout ended at a silence of more than {found.bout_gap_s:g} s. "
        "A difference is that between two groups' means over renditions, after acoustic measurements and gaps that lay "
        "beyond every group's Tukey fences had been moved to the nearest fence. Standard errors were cluster-robust, "
        "with the recording as the unit, and were shrunk towards those of the same measure in other clusters. The "
        "critical value came from the largest t in each of 1,000 shuffles of whole "
        "recordings, or from Student's t with Bonferroni's correction where fewer than 200 groupings exist, so that "
        f"the chance of any false change is under 5 %. {several * (len(found.animals) > 1)}"
        f"Computed with napari-vocalclust {version('napari-vocalclust')}."
    )
