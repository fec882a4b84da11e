"""Records in, a choice and a verdict out. Nothing here opens a file or reads the oracle."""
