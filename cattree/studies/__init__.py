"""The questions that users ask, each answered by running the engine."""
