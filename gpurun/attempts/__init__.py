"""Pure: the runs of each case, those that are yet to be made, and what came of them."""
