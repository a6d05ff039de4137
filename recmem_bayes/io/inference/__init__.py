"""The second step of reading: working out a table's `Meaning`. Every guess is made here, or refused."""
