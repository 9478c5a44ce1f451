"""Runs in the forms that judges take in. Each form says in visible text what the evidence lacks."""
