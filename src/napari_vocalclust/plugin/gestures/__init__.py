"""What each key and button does to the session. No Qt."""
