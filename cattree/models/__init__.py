"""Item banks and the mathematics of items, response times and integration."""
