"""Any audio file in, gapless blocks of stereo float samples out."""
