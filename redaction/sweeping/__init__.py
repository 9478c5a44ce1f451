"""Finding the copies of a secret that was recognised elsewhere, without keeping the secret."""
