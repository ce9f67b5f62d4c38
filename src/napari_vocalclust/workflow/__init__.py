"""The jobs that both the window and the command run, one to a file.

Making clusters: `run`, `rerun` and `label`, which share `analysis`, `omissions` and `batch`.
Correcting them: `guide`, `proofread`, `regroup`, `division`, `boundaries` and `extend`.
In and out: `importing`, `export`, `relink` and `context`.
Judging and describing: `compare`, `consensus`, `study`, `validate`, `bouts` and `repertoire`.
Measuring: `measure`, from what `listening` hears.
"""
