"""The report and the labelling page: each one self-contained file, from a folder's records."""
