"""What PostgreSQL and MySQL share: columns with real types, and pooled connections to a server."""
