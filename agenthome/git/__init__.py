"""The one git runner, and small typed questions to ask it."""
