"""The check job: pair old and new objects, send them to the model, and explain the results."""
