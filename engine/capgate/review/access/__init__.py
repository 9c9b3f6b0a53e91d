"""Who can read or write which field."""
