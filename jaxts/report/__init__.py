"""`report.html`: one self-contained page, made from a folder's records alone."""
