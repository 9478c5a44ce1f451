"""Ways for an agent's own process to give evidence."""
