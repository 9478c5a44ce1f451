"""Every tuned number of redaction, with its reason.

After changing one, run `benchmarks/redaction_quality.py`, which scores both what goes and what stays.
"""

# What is learned, and how its copies are found

# A shorter value occurs by chance. The longest bounds what one candidate costs to hash.
SHORTEST_SWEPT, LONGEST_SWEPT = 8, 4096
# What the operator vouches for is masked from this length, and all else is tied from it. A PIN has four digits.
SHORTEST_FOLLOWED = 4
# How many first characters are kept of a secret of at least each length. Each makes the search sixty times more
# selective, and guessing as much easier for whoever holds the store's key. So seven or more always stay unknown,
# unless the secret was too short to resist guessing anyway.
KEPT_CHARACTERS = ((16, 4), (10, 3), (0, 2))
# What is left of a copy beside another secret's placeholder can't be checked by its hash. Less would match by chance.
SHORTEST_REMNANT = 3
# The characters that a sweep may hash for one text: some for the text, and more for each of its own characters. Only
# text that is full of a prefix which secrets of many lengths share gets there.
HASHED_PER_TEXT, HASHED_PER_CHARACTER, COST_OF_A_HASH = 2_000_000, 100, 250
