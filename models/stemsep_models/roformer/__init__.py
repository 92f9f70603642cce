"""Mel-Band RoFormer and BS-RoFormer, as MSST trains and runs them."""
