"""What a change does to access. Whatever cannot be proved to give no more counts as a widening."""
