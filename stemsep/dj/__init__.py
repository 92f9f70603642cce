"""DJ programs' libraries. Nothing here knows about jobs."""
