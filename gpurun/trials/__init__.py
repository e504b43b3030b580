"""Pure: the runs of cases with something changed, which show what a pass, a skip or a failure rests on."""
