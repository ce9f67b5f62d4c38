"""Upgrading a project from format version 1 to 2. It reads no audio, so it gives the same result anywhere."""

import io
import json
import re
import sqlite3
from dataclasses import asdict, replace
from statistics import median_low
from typing import Any

import numpy as np

from napari_vocalclust.audio.band import AUDIBLE, BAND_RATIO, BAT, SPECIES, Scale
from napari_vocalclust.common.arrays import NO_IDS, Array
from napari_vocalclust.project.state import ACCEPTED, DRAWN, FOUND, GIVEN, JUDGED, MACHINE, UNASSIGNED
from napari_vocalclust.settings import RunSettings

_NEW_COLUMNS = """
UPDATE recording SET fingerprint = 'file:' || fingerprint;
ALTER TABLE segment ADD origin INTEGER NOT NULL DEFAULT 0;
ALTER TABLE segment ADD low_hz REAL;
ALTER TABLE segment ADD high_hz REAL;
ALTER TABLE recording ADD expansion REAL NOT NULL DEFAULT 1;
ALTER TABLE labeling ADD next_cluster INTEGER NOT NULL DEFAULT 0;
DROP TABLE member;
CREATE TABLE member (
    labeling INTEGER REFERENCES labeling ON DELETE CASCADE, id INTEGER REFERENCES segment, cluster INTEGER NOT NULL,
    decided_by INTEGER NOT NULL, locked INTEGER NOT NULL, confidence REAL NOT NULL, rejected INTEGER NOT NULL,
    vetted INTEGER NOT NULL, tags TEXT NOT NULL, extra TEXT NOT NULL, PRIMARY KEY (labeling, id)
) WITHOUT ROWID;
CREATE TABLE run (
    id TEXT NOT NULL, labeling TEXT NOT NULL, settings TEXT NOT NULL, scale TEXT NOT NULL, boundaries TEXT NOT NULL,
    versions TEXT NOT NULL
);
PRAGMA user_version = 2
"""
_SCALES = SPECIES | {
    "zebra_finch": Scale(300, 10_000, 2, 16, 4),
    "bengalese_finch": Scale(300, 10_000, 2, 12, 4),
    "canary": Scale(500, 10_000, 2, 6, 4),
    "mouse": Scale(35_000, 125_000, 0.5, 5, 10),
}
_MEMBERS = "SELECT member.id FROM member JOIN labeling ON labeling = labeling.id WHERE"
_REDRAWING = re.compile(r"(Draw|Resize|Split|Join|Delete|Change) segments?")
_LABELLING = re.compile(r"Assign|Split$")
_ACCEPTING = re.compile(r"Mark .* as proofread$|Accept ", re.DOTALL)
_NOT_LABELLING = re.compile(r"Merge |Reject$|Restore$")


def upgrade(connection: sqlite3.Connection) -> None:
    members = connection.execute("SELECT * FROM member").fetchall()
    for statement in _NEW_COLUMNS.split(";"):  # one by one, as a script would commit
        connection.execute(statement)
    added, imported = list[int](), list[int]()
    for labeling, kind in connection.execute("SELECT id, kind FROM labeling").fetchall():
        rows = [row[1:] for row in members if row[0] == labeling]
        its_added, edited = _upgrade_labeling(connection, labeling, rows)
        added += its_added
        if kind == "manual" and any(row[3] and row[0] not in edited for row in rows):  # it did not begin blank
            imported += [row[0] for row in rows]
    _upgrade_run(connection, np.array(added, np.int64), imported)


def _upgrade_labeling(connection: sqlite3.Connection, labeling: int, members: list[Any]) -> tuple[list[int], set[int]]:
    """Returns the segments of added recordings, and those that a person labelled in a step of its history.

    Version 1 had one flag for "a person had a hand in this". What they did is read from the steps of the history.
    """
    where = f"WHERE labeling = {labeling}"
    who: dict[int, int] = {}
    who_now: dict[int, int] | None = None
    labelled: set[int] = set()
    added, cluster_ids = list[int](), [id for (id,) in connection.execute(f"SELECT id FROM cluster {where}")]
    steps = connection.execute(f"SELECT number, undone, description, before, after FROM edit {where} ORDER BY number")
    for number, undone, description, *texts in steps.fetchall():
        before, after = map(json.loads, texts)
        if undone and who_now is None:
            who_now = dict(who)
        before["member"] = [_member(row, who) for row in before["member"]]
        earlier = {row[0]: row for row in before["member"]}
        labelled |= {row[0] for row in after["member"] if not (row[0] in earlier and earlier[row[0]][3])}
        stayed = any(row[0] in earlier and earlier[row[0]][1] == row[1] for row in after["member"])
        kind = "Split by machine" if description == "Split" and stayed else description  # one part keeps the name
        redrawn = next(iter(earlier.values()), None) if _REDRAWING.fullmatch(description) else None
        who |= {row[0]: _decider(kind, earlier.get(row[0], redrawn), row) for row in after["member"]}
        after["member"] = [_member(row, who) for row in after["member"]]
        cluster_ids += [row[0] for row in (*before["cluster"], *after["cluster"])]
        ids = {row[0] for row in after["member"]}
        if description == "Add recordings":
            added += ids
        elif _REDRAWING.fullmatch(description):
            connection.executemany(f"UPDATE segment SET origin = {DRAWN} WHERE id = ?", zip(ids - earlier.keys()))
            after["mark"] += (removed := [(f"removed {id}",) for id in earlier.keys() - ids])
            connection.executemany(f"REPLACE INTO mark VALUES ({labeling}, ?)", [] if undone else removed)
        row = json.dumps(before), json.dumps(after), number
        connection.execute(f"UPDATE edit SET before = ?, after = ? {where} AND number = ?", row)
    rows = (_member(row, who if who_now is None else who_now) for row in members)
    connection.executemany(f"INSERT INTO member VALUES ({labeling}{', ?' * 9})", rows)
    connection.execute(
        "UPDATE labeling SET next_cluster = ? WHERE id = ?", (max(cluster_ids, default=-1) + 1, labeling)
    )
    return added, labelled


def _decider(description: str, earlier: Any, row: Any) -> int:
    """`earlier` is upgraded already, and `row` is not."""
    if not row[3]:
        return MACHINE
    if earlier is None or _LABELLING.match(description):
        return JUDGED
    if description == "Split by machine":
        return earlier[2] if earlier[1] == row[1] else MACHINE
    if _ACCEPTING.match(description):
        return max(earlier[2], ACCEPTED) if earlier[1] == row[1] else ACCEPTED
    unchanged = earlier[1] == row[1] and (earlier[3] or earlier[6])
    return earlier[2] if unchanged or _NOT_LABELLING.match(description) else JUDGED


def _member(row: Any, who: dict[int, int]) -> tuple[Any, ...]:
    id, cluster, rejected, by_person, confidence, tags, extra = row
    locked = bool(by_person) and cluster != UNASSIGNED
    decided_by = who.get(id, JUDGED) if locked else MACHINE
    return id, cluster, decided_by, locked, confidence, bool(rejected), bool(rejected and by_person), tags, extra


def _upgrade_run(connection: sqlite3.Connection, added: Array, imported: list[int]) -> None:
    notes = {key: json.loads(value) for key, value in connection.execute("SELECT * FROM note")}
    connection.execute("DELETE FROM note WHERE key != 'context'")
    if "settings" not in notes:
        return
    notes["settings"]["time_expansion"] = 1.0  # whatever the files' metadata says
    settings, given = RunSettings.from_options(**notes["settings"]), bool(notes.get("segments_given"))
    clustered, rejected = (_array(connection, "run", name) for name in ("segments", "rejected"))
    recording, origin = np.array(connection.execute("SELECT recording, origin FROM segment ORDER BY id").fetchall()).T
    added = added[~np.isin(recording[added], recording[clustered])]
    machines = [id for (id,) in connection.execute(f"{_MEMBERS} kind != 'manual'")]
    given_ids = np.setdiff1d(np.array(imported, np.int64), [*clustered, *machines])
    if not notes["settings"].get("folder_labels"):  # a run's own annotations are its first labeling
        given_ids = np.append(
            given_ids, [id for (id,) in connection.execute(f"{_MEMBERS} kind = 'manual' AND labeling = 1")]
        )
    given_ids = np.setdiff1d(given_ids, [*added, *np.flatnonzero(origin == DRAWN)]).astype(np.int64)
    origin[given_ids] = GIVEN
    connection.executemany(f"UPDATE segment SET origin = {GIVEN} WHERE id = ?", zip(given_ids.tolist()))
    connection.execute("UPDATE fitted SET name = 'clustered' WHERE step = 'run' AND name = 'segments'")
    connection.execute("DELETE FROM fitted WHERE step = 'run' AND name = 'rejected'")
    by_segmenter = np.union1d(clustered[(origin[clustered] == FOUND) & (not given)], added)
    for name, ids in {"others": np.union1d(rejected, added), "found": by_segmenter}.items():
        np.save(npy := io.BytesIO(), ids)
        connection.execute("INSERT INTO fitted VALUES ('run', ?, ?)", (name, npy.getvalue()))
    found, annotations, person = np.bincount(origin[clustered], minlength=3).tolist()
    boundaries = {"segmenter": found * (not given), "annotations": annotations + found * given, "person": person}

    rates = [rate for (rate,) in connection.execute("SELECT rate FROM recording")]
    band = _array(connection, "features", "band")
    audible = len(_array(connection, "segmenter", "only_audible")) or (
        given and len(band) and band[1] < 2 * AUDIBLE.high_hz
    )
    scale = _scale(notes["settings"], rates, not audible, band[1] if given and len(band) else None)
    connection.execute("DELETE FROM fitted WHERE name = 'only_audible'")
    used = settings.libraries(segmented=boundaries["segmenter"] > 0)
    versions = {name: number for name, number in notes["versions"].items() if name in used}
    facts = map(json.dumps, (notes["settings"], asdict(scale), boundaries, versions))
    connection.execute("INSERT INTO run VALUES (?, ?, ?, ?, ?, ?)", (notes["embedding"], notes["result"], *facts))


def _scale(settings: dict[str, Any], rates: list[int], ultrasound: bool, filled_hz: float | None) -> Scale:
    """Version 1 chose by the species or the sample rate. Segments that were given filled a band up to `filled_hz`."""
    scale, rate = _SCALES.get(settings["species"], AUDIBLE), median_low(rates)
    if settings["species"] == "auto" and ultrasound and rate > 96_000:
        scale = Scale(18_000, 150_000, 0.5, 1, 3) if rate <= 300_000 else BAT
    elif settings["species"] == "auto" and filled_hz is not None:
        low_hz = filled_hz / BAND_RATIO if filled_hz < 4 * scale.low_hz else scale.low_hz
        scale = replace(scale, low_hz=low_hz, high_hz=max(scale.high_hz, filled_hz))
    scale = replace(scale, **{name: settings[name] for name in asdict(scale) if settings.get(name) is not None})
    return replace(scale, high_hz=min(scale.high_hz, max(rates) / 2))


def _array(connection: sqlite3.Connection, step: str, name: str) -> Array:
    row = connection.execute("SELECT npy FROM fitted WHERE step = ? AND name = ?", (step, name)).fetchone()
    return np.atleast_1d(np.lib.format.read_array(io.BytesIO(row[0]), allow_pickle=False)) if row else NO_IDS
