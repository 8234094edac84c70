"""What a report says, as blocks that a page shows and an export writes to files."""
