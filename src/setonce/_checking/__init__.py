"""The check job: pair old and new objects, ask the model, and blame the edit."""
