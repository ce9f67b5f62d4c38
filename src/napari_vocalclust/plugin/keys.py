"""The one table of commands. Shortcuts, the menu, buttons, tooltips and docs/keys.md all follow it."""

from collections.abc import Callable
from typing import NamedTuple

from napari_vocalclust.plugin.controller import Controller


class Command(NamedTuple):
    run: Callable[[], object]
    key: str
    text: str
    help: str
    is_on: Callable[[], bool] | None = None
    """For a switch, its state."""


def command_table(controller: Controller) -> dict[str, list[Command]]:
    """By the heading that each group has in the menu and the manual."""
    labels, clusters, segments = controller.labels, controller.clusters, controller.segments
    review, blobs, page = controller.review, controller.blobs, controller.page
    return {
        "Select and look": [
            Command(
                controller.use_lasso,
                "L",
                "Lasso",
                "Drag to lasso points; Shift adds and Ctrl takes away",
                lambda: controller.is_lassoing,
            ),
            Command(controller.use_pan, "Z", "Pan", "Drag to move the embedding", lambda: controller.is_panning),
            Command(controller.fit, "Home", "Fit", "Show the whole embedding"),
            Command(
                clusters.look_inside,
                "I",
                "Look inside",
                "Draw an embedding of the selection alone, or come back",
                lambda: clusters.is_inside,
            ),
            Command(
                controller.bouts.toggle,
                "Ctrl+B",
                "Bouts",
                "Show the bouts and their transitions in place of the embedding, or go back",
                lambda: controller.bouts.is_open,
            ),
            Command(controller.gallery.enlarge, "]", "Larger pictures", "In the gallery; so does the wheel with Ctrl"),
            Command(controller.gallery.shrink, "[", "Smaller pictures", "In the gallery"),
            Command(labels.select_all, "Ctrl+A", "Select all", "Select everything in the gallery"),
            Command(labels.clear, "Esc", "Deselect", "Select nothing, stop being asked, and show all clusters"),
            Command(clusters.previous, "Up", "Previous cluster", "Show the previous cluster"),
            Command(clusters.next, "Down", "Next cluster", "Show the next cluster"),
            Command(review.previous_segment, "Left", "Previous", "The previous segment in the recording"),
            Command(
                review.next_segment,
                "Right",
                "Next",
                "The next segment in the recording; a cluster's key then labels it and moves on",
            ),
            Command(segments.play, "Space", "Play", "Play the segment, slowed if it is ultrasound"),
            Command(segments.play_page, "Shift+Space", "Play page", "Play the visible stretch"),
        ],
        "Label the selection": [
            Command(labels.new_cluster, "N", "New cluster", "Put it in a new cluster"),
            Command(labels.assign_by_name, "A", "Put in…", "Put it in a cluster, old or new, by name"),
            Command(labels.unassign, "U", "Unassign", "Take it out of its cluster"),
            Command(labels.reject, "X", "Reject", "Mark it as not a vocalization, or restore it"),
            Command(
                labels.tag_beginning, "B", "Truncated start", "Tag it as truncated at the beginning, or remove the tag"
            ),
            Command(labels.tag_end, "E", "Truncated end", "Tag it as truncated at the end, or remove the tag"),
            Command(
                labels.tag_uncertain,
                "Q",
                "Uncertain…",
                "Tag it as uncertain, with its candidate clusters, or remove the tag",
            ),
            Command(labels.tag_freely, "T", "Tag…", "Add or remove any tag"),
            Command(labels.undo, "Ctrl+Z", "Undo", "Take back the last edit, also after reopening"),
            Command(labels.redo, "Ctrl+Shift+Z", "Redo", "Make the undone edit again"),
        ],
        "Change the selection's clusters": [
            Command(
                clusters.proofread,
                "Return",
                "Proofread, next",
                "Mark the gallery's cluster as proofread, and show the next",
            ),
            Command(clusters.rename, "F2", "Rename…", "Rename the cluster"),
            Command(
                clusters.name_in_song_order,
                "Shift+F2",
                "Name a, b, c…",
                "Name all clusters in song order; names that are words stay",
            ),
            Command(clusters.choose_color, "C", "Colour…", "Choose the cluster's colour"),
            Command(clusters.merge, "M", "Merge", "Merge the clusters; each segment keeps its former one as a tag"),
            Command(
                clusters.split, "S", "Split", "Split the selection off its cluster; a whole cluster is clustered again"
            ),
            Command(
                clusters.divide, "Ctrl+D", "Divide evenly…", "Sort graded sounds into shapes; your own labels stay"
            ),
            Command(clusters.dissolve, "D", "Dissolve", "Leave the clusters' segments unassigned"),
            Command(clusters.hide, "H", "Hide", "Hide the clusters in the embedding, or show them"),
        ],
        "Be asked": [
            Command(
                review.guide,
                "G",
                "Guide me",
                "Answer the questions that teach most; stopping keeps the guesses",
                lambda: review.is_guiding,
            ),
            Command(
                review.sort,
                "W",
                "Sort by hand",
                "Sort the unassigned segments one at a time",
                lambda: review.is_sorting,
            ),
            Command(
                review.review_merges,
                "R",
                "Review similar pairs",
                "Step through the most similar clusters",
                lambda: review.is_reviewing,
            ),
            Command(
                review.suspects,
                "O",
                "Suspects",
                "Go through the likely errors, each with a fix",
                lambda: review.is_suspecting,
            ),
            Command(
                review.audit,
                "F3",
                "Audit",
                "Check random stretches, to measure the errors that are left",
                lambda: review.is_auditing,
            ),
            Command(
                review.restart_audit, "Shift+F3", "Restart audit", "Begin again with other stretches; corrections stay"
            ),
            Command(
                labels.accept_suggestion,
                "Y",
                "Agree",
                "Accept the guess, the fix or the offered corrections; confirm the audit's stretch",
            ),
            Command(clusters.keep, "K", "Keep", "Keep the suspect as it is, or the two clusters apart"),
            Command(review.skip, ".", "Skip", "Leave this question unanswered"),
        ],
        "Blobs": [
            Command(blobs.accept, "P", "Accept blob", "Make the clicked blob a cluster"),
            Command(blobs.grow, "Ctrl+Up", "Grow blob", "Grow the clicked blob until just before it touches another"),
            Command(blobs.accept_all, "Ctrl+Return", "Accept all", "Make every blob a cluster"),
        ],
        "Spectrogram": [
            Command(
                segments.toggle_editing,
                "V",
                "Edit edges",
                "Drag an edge to resize a segment, or elsewhere to draw one",
                lambda: segments.is_editing,
            ),
            Command(
                segments.split, "/", "Cut", "Cut the segment at the mouse in two, or else each selected one at its dip"
            ),
            Command(segments.join, "J", "Join", "Join selected neighbours, or else each selected segment to the next"),
            Command(controller.offers.show, ",", "Others", "Show the sounds that need the same correction as the last"),
            Command(segments.delete, "Ctrl+X", "Delete", "Delete the selected segments' rectangles"),
            Command(
                segments.toggle_checked,
                "F",
                "Checked",
                "This recording's boundaries are right: learn from it, and never change it",
                lambda: segments.is_checked,
            ),
            Command(page.back, "PgUp", "Page back", "The page before"),
            Command(page.forward, "PgDown", "Page on", "The page after"),
            Command(page.previous_recording, "Ctrl+PgUp", "Previous recording", "The recording before"),
            Command(page.next_recording, "Ctrl+PgDown", "Next recording", "The recording after"),
            Command(page.zoom_in, "+", "Zoom in", "Show less time; so does the wheel with Ctrl"),
            Command(page.zoom_out, "-", "Zoom out", "Show more time"),
            Command(page.narrow_band, "Shift+Up", "Fewer frequencies", "Zoom in on the low frequencies"),
            Command(page.widen_band, "Shift+Down", "More frequencies", "Zoom out in frequency"),
            Command(page.lengthen_window, "Shift+Right", "Longer window", "Sharper in frequency"),
            Command(page.shorten_window, "Shift+Left", "Shorter window", "Sharper in time"),
        ],
    }
