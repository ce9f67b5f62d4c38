"""Self-contained HTML pages on a project or a study.

`contents` fills a `page` with tables, `figures` and the `methods` paragraph.
"""
