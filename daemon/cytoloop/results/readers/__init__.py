"""One module for each kind of source. Each gives the tracks table in parts."""
