"""What tends to come before an event, and how soon."""
