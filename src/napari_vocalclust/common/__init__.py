"""What every other package may use, and that knows nothing of sound.

`errors` and their wording, `progress` and threads, a `worker` process, `files` written whole, `interrupts`, `arrays`,
and `tags`.
"""
