"""A check is a pure function, from what was observed to the causes of one kind of finding."""
