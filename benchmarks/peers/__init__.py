"""The other side of each comparison. `engines` and `fastmcp_server` run in the peers' own environment."""
