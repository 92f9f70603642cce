"""Native Instruments' formats. Nothing here knows about jobs."""
