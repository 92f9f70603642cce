"""rekordbox, through the XML that it exports and imports."""
