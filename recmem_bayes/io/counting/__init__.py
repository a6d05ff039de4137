"""The third step of reading: counting a table under its `Meaning`. A cell that has none is an error."""
