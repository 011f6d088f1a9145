"""The role of each column of a table, and its parsed values."""
