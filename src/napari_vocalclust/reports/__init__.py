"""Self-contained HTML pages on a project, a study or findings.

`contents` fills a `page` with text, tables and `figures`; `findings` does so with `song_figures`.
"""
