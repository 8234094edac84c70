"""Arguments in, one API call, an exit code out."""
