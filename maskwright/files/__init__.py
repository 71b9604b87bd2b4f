"""Photos, masks and exports on disk: the only code that knows file formats."""
