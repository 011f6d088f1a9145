"""The parts of `TableEncoder`: access to columns, and the encoding of one variable."""
