"""The waveforms, with the ruler, grid, cues and loop that are drawn on them."""
