"""Field types: their limits, their wire form and their schemas."""
