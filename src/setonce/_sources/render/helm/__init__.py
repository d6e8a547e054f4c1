"""Render a chart, and trace its output back to its templates."""
