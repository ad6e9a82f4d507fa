"""Tests of files alone, and the journals that they write."""
