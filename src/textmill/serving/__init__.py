"""`textmill serve`: the registry's models over HTTP."""
