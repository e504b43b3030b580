"""Pure: which attempt is made next, by which worker, on which devices."""
