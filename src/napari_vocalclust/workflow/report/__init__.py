"""Self-contained HTML pages on a project or a study, and their figures and tables as files."""
