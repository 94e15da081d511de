"""Le 14, for two to four players."""
