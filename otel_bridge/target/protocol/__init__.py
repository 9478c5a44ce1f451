"""What an invocation holds, with no transport."""
