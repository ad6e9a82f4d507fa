"""Synthetic journals that are shaped like real ones and whose true totals are known."""
