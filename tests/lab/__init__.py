"""The test harness: scratch homes, sandboxes, terminals and real agents on a scripted model."""
