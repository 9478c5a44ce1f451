"""For the program that evaluates: a client of a Target, and a pytest fixture."""
