"""Stage 6: send the requests for one object to the model of the API server."""
