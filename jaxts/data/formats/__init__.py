"""Files and bundled data in, checked `Dataset`s out."""
