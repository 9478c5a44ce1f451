"""What the terminal, the pages and the comparison all show of a run. Nothing here knows HTML or a terminal."""
