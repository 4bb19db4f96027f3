"""What an accumulator holds: its description, its counts, and their saved form."""
