"""What to do next in proofreading, chosen from the labeling's state."""

from collections.abc import Callable
from typing import NamedTuple

from napari_vocalclust.plugin.controller import Controller
from napari_vocalclust.project.state import JUDGED, MACHINE
from napari_vocalclust.workflow.division import GRADED, is_graded

STAGES = GUIDE, CLUSTERS, SUSPECTS, AUDIT = "Guide", "Clusters", "Suspects", "Audit"
ENOUGH_ANSWERS = 10
"""To the guide, or to suspects, before the next stage is advised."""


class Advice(NamedTuple):
    stage: str
    """One of `STAGES`, or "" when all are done."""
    text: str
    button: str
    command: Callable[[], object]


def next_action(controller: Controller) -> Advice:
    session, review = controller.session, controller.review
    labeling, audit = session.labeling, review.audit_of_limit()
    if review.is_guiding:
        text = "Answer until about 1 % is in doubt. Stopping keeps the guesses for all the others."
        return Advice(GUIDE, text, "Stop the guide (G)", review.guide)
    if review.is_suspecting:
        text = "The likeliest errors come first. Stop when about ten in a row were right as they were."
        return Advice(SUSPECTS, text, "Go on to the audit (F3)", review.audit)
    if audit.is_started:
        return _in_audit(controller)
    if is_graded(session.project) and labeling.name == session.project.run.labeling and not labeling.history.done:
        text = f"{GRADED} Divide them evenly into shapes, or press G to teach the guide your own types."
        return Advice(GUIDE, text, "Divide evenly… (Ctrl+D)", controller.clusters.divide)
    decided = labeling.decided_by(labeling.ids())
    if (decided == JUDGED).sum() < ENOUGH_ANSWERS and not ((decided != JUDGED) & (decided != MACHINE)).any():
        text = "Name the few sounds that teach most, and the guide guesses the rest."
        return Advice(GUIDE, text, "Guide me (G)", review.guide)
    if waiting := controller.clusters.waiting():
        text = f"Look through each cluster, its oddest members first; {len(waiting):,} to go. "
        text += "To move one that does not belong, click it and press its cluster's key. "
        text += "R shows clusters that may be one type."
        return Advice(CLUSTERS, text, "Proofread, next (↵)", controller.clusters.proofread)
    cleared = session.within_limit(labeling.cleared_ids())
    is_empty = review.queue.is_ready and not any(one.is_open(labeling) for one in review.queue.waiting())
    if len(cleared) < ENOUGH_ANSWERS and not is_empty:
        text = "Decide on the likeliest errors: odd sounds, wrong edges and missed syllables."
        return Advice(SUSPECTS, text, "Suspects (O)", review.suspects)
    return Advice(AUDIT, "Check random stretches, to learn how many errors are left.", "Audit (F3)", review.audit)


def _in_audit(controller: Controller) -> Advice:
    review = controller.review
    result = review.audit_of_limit().result()
    if result.is_stale:
        text = "Labels changed outside the audit, so its figure no longer holds. Undo that, or restart it."
        return Advice(AUDIT, text, "Restart the audit", review.restart_audit)
    if review.is_auditing:
        text = "Correct what is missed, extra or misnamed between the white lines, with the usual keys."
        return Advice(AUDIT, text, "It is right now (Y)", controller.labels.accept_suggestion)
    if result.is_met:
        text = "The report cites this figure. It takes your types as given; another person may choose others."
        return Advice("", text, "Export…", controller.files.export_wanted.emit)
    return Advice(AUDIT, "The audit has not met its bound yet.", "Go on with the audit (F3)", review.audit)
