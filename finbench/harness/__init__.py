"""Planning cases, and running each one: inputs, launches, validation and timing."""
