-- Format version 2. docs/project-format.md explains each table.
CREATE TABLE note (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE run (
    id TEXT NOT NULL,
    labeling TEXT NOT NULL,
    settings TEXT NOT NULL,
    scale TEXT NOT NULL,
    boundaries TEXT NOT NULL,
    versions TEXT NOT NULL
);

CREATE TABLE fitted (step TEXT, name TEXT, npy BLOB NOT NULL, PRIMARY KEY (step, name));

CREATE TABLE recording (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    last_seen TEXT NOT NULL,
    channel INTEGER NOT NULL,
    rate INTEGER NOT NULL,
    frames INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    stamp TEXT NOT NULL,
    expansion REAL NOT NULL DEFAULT 1
);
CREATE TABLE segment (
    id INTEGER PRIMARY KEY,
    recording INTEGER NOT NULL REFERENCES recording,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    origin INTEGER NOT NULL DEFAULT 0,
    low_hz REAL,
    high_hz REAL
);
CREATE TABLE feature (segment INTEGER PRIMARY KEY REFERENCES segment, vector BLOB NOT NULL);
CREATE TABLE point (segment INTEGER PRIMARY KEY REFERENCES segment, x REAL NOT NULL, y REAL NOT NULL);

CREATE TABLE labeling (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    working_seconds REAL NOT NULL DEFAULT 0,
    recency INTEGER NOT NULL,
    next_cluster INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE member (
    labeling INTEGER REFERENCES labeling ON DELETE CASCADE,
    id INTEGER REFERENCES segment,
    cluster INTEGER NOT NULL,
    decided_by INTEGER NOT NULL,
    locked INTEGER NOT NULL,
    confidence REAL NOT NULL,
    rejected INTEGER NOT NULL,
    vetted INTEGER NOT NULL,
    tags TEXT NOT NULL,
    extra TEXT NOT NULL,
    PRIMARY KEY (labeling, id)
) WITHOUT ROWID;
CREATE TABLE cluster (
    labeling INTEGER REFERENCES labeling ON DELETE CASCADE,
    id INTEGER,
    name TEXT NOT NULL,
    color TEXT NOT NULL,
    proofread INTEGER NOT NULL,
    hidden INTEGER NOT NULL,
    blob_radius REAL,
    blob_threshold REAL,
    blob_embedding TEXT,
    PRIMARY KEY (labeling, id)
);
CREATE TABLE mark (
    labeling INTEGER REFERENCES labeling ON DELETE CASCADE,
    id TEXT,
    PRIMARY KEY (labeling, id)
);
CREATE TABLE edit (
    labeling INTEGER REFERENCES labeling ON DELETE CASCADE,
    number INTEGER,
    undone INTEGER NOT NULL,
    description TEXT NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    PRIMARY KEY (labeling, number)
);
