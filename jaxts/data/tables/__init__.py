"""From the cells of a table, in whichever format it came, to feature rows."""
