"""Files and bundled data in, arrays out."""
