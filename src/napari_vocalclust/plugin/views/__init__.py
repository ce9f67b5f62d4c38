"""Qt widgets that show the session."""
