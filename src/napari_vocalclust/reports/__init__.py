"""Self-contained HTML pages on a project or a study.

`contents` fills a `page` with text, tables and `figures`.
"""
