"""The ways of reaching an agent: a Python function, a command, a URL or Codex."""
