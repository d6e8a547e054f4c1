"""What every layer shares: field paths, schemas, quantities and comparison."""
