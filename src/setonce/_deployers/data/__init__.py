"""Work out what data is lost when an object is deleted."""
