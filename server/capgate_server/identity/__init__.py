"""Who a bearer token belongs to: built-in tokens, and the JWTs of trusted identity providers."""
