"""The local page on which to mark, review and correct a photo set."""
