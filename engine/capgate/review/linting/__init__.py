"""What `capgate lint` finds beyond the compiler's diagnostics. Each check adds to the project's report."""
