"""What every rule stands on: linear-time search, and decoded views that keep their offsets."""
