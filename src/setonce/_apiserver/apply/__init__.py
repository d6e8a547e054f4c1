"""The three ways in which a manifest meets the stored object."""
