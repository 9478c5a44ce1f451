"""Records an agent's model calls: passes each on unchanged, then makes a GenAI span of it."""
