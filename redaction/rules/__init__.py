"""The rules, by what gives a secret away."""
