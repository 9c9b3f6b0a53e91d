"""SQL: business rows and the `capgate_*` tables. Only the per-database packages know a driver."""
