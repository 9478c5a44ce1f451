"""Whether a name, and the value beside it, is a secret."""
