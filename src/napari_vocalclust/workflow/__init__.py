"""The jobs that both the window and the command run, one to a file.

Making clusters: `run`, `rerun` and `label`, which share `segmenting`, `analysis`, `omissions` and `batch`.
Correcting them: `guide` (with its `proposals`), `proofread`, `suspects`, `regroup`, `division`, `blobs`, `boundaries`,
`corrections` and `extend`, within a `scope`.
In and out: `importing`, `export`, `relink` and `context`.
Judging and describing: `audit`, `compare`, `consensus`, `study`, `validate`, `bouts` and `repertoire`.
Measuring: `measure`, from what `listening` hears.
"""
