"""What each command does with the engine."""
