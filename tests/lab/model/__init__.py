"""The scripted model: what it replies, and how each API words that reply."""
