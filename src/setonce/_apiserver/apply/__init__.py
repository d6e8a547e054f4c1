"""Merge a manifest with the stored object: client-side apply, server-side apply or replace."""
