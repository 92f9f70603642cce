"""Native Instruments' Stem file: an MP4 with a master and four stems."""
