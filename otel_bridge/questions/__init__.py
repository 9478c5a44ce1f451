"""What a judge asks of a run. It gives facts and never a score, and a gap never reads as "no"."""
