"""The rules by which a picture is read as a mask. docs/marks.md states them in one table."""
