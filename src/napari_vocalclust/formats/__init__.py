"""Reading and writing other tools' annotation files."""
