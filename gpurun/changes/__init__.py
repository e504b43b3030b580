"""Selection by change: saves what each case reached as a map, and holds a later checkout against it."""
