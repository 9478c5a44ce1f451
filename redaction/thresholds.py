"""Every tuned number of redaction, with its reason.

They trade secrets found against wrong masks. `tests/redaction/test_carriers.py` holds cases of both.
"""

# What is learned, and how its copies are found

# A shorter value occurs by chance. The longest bounds what one candidate costs to hash.
SHORTEST_SWEPT, LONGEST_SWEPT = 8, 4096
# The start by which a cut copy is known. Providers' fixed prefixes are shorter, so it holds a part of the secret.
SHORTEST_HEAD = 16
# What the operator vouches for is masked from this length, and all else is tied from it. A PIN has four digits.
SHORTEST_FOLLOWED = 4
# Two first characters are kept of a secret, and one more from each of these lengths. Each makes the search sixty times
# more selective, and guessing as much easier for whoever holds the store's key, so only a longer secret gives more.
FEWEST_KEPT, LENGTHS_THAT_KEEP_MORE = 2, (10, 16)
# What is left of a copy beside another secret's placeholder can't be checked by its hash. Less would match by chance.
SHORTEST_REMNANT = 3
# The characters that a sweep may hash for one text: some for the text, and more for each of its own characters. Only
# text that is full of a prefix which secrets of many lengths share gets there.
HASHED_PER_TEXT, HASHED_PER_CHARACTER, COST_OF_A_HASH = 2_000_000, 100, 250
# Decoding a place costs about so many times as much as hashing it.
COST_OF_DECODING = 6

# Words or random characters

# How many sightings of a pair of letters it takes to outweigh the statistics of single letters, and so on up.
# It is high, so that a rare or foreign word is not taken for a random one.
SMOOTHING = 100
# This much of a value settles it.
SPELLED_BYTES = 48
# About the logarithm of the vocabulary's size.
BITS_OF_A_COMMON_WORD = 12
# A number or an abbreviation pays for its start and end, and then for each symbol.
BITS_OF_A_BREAK, BITS_OF_AN_INITIAL = 7, 5.2
# A value is random past this many odd bits, and more for each character. Over 99 in 100 names in real code stay below,
# and as many generated secrets of 16 characters lie above.
ODD_BITS, ODD_BITS_PER_CHARACTER = 5, 0.4
# What is written as one plain word may be Finnish or Polish, and so must be much odder.
ODD_BITS_PER_LETTER = 1.2

# Judging a value

# Only so much of a value is looked at, which bounds the cost of each verdict.
JUDGED_BYTES = 200
# Anything shorter is as likely a word or a number, whatever its characters.
SHORTEST_MIXED = 6
# Providers' keys are no shorter, while many ids are.
SHORTEST_KEY = 16
# The usual least length of a password. A generated one is usually longer.
SHORTEST_PASSWORD, SHORTEST_GENERATED = 8, 12
# Names in code are made of the words that programs use, and passwords of others.
COMMON_SHARE_OF_A_NAME = 0.7
# A passphrase is short and has at most one small word such as "the". Anything more is a sentence.
LONGEST_PASSPHRASE, WORDS_OF_A_PASSPHRASE = 80, 8
# A flag that takes a password is sought among so many words of a command.
MOST_ARGUMENTS = 24

# A weak cue

# A secret is sought up to so many words after a cue. Numbers, rulings and markup are no words, but count as bytes.
WORDS_AFTER_A_CUE, BYTES_AFTER_A_CUE = 8, 480
# A word whose look is striking may be farther from the cue, or come before it by about a line.
WORDS_BEFORE_A_STRIKING_WORD = 20
BYTES_BEFORE_A_CUE = 120
# Within so many words a weak cue is firm enough to learn from.
WORDS_AFTER_A_FIRM_CUE = 3
# A guess must stand out. With so many unmasked words of its look before the cue, the text is a list of such words.
LOOK_ALIKES_OF_A_CROWD = 3

# Floods

# Looking at one place where a rule may apply is one unit of work, about 15 microseconds, and a mask costs some more.
# A text gets enough for over a thousand secrets, and more for its length: about half a second for each megabyte.
WORK_OF_A_MASK, WORK_PER_TEXT, BYTES_PER_WORK = 10, 16_000, 32
# A place this close to the one before costs more, since their values overlap and each is read to its end.
CROWDED_BYTES, WORK_IN_A_CROWD = 8, 2
# A unit of work also reads so many bytes word by word, or so many members of a JSON text.
BYTES_READ_PER_WORK, MEMBERS_PER_WORK = 48, 2
# Once the work is spent, each further place costs one coarse pass over a block of this size.
FLOOD_BLOCK = 1024
