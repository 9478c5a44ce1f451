"""From records, in any dialect, to raw steps."""
