"""What every app needs. Nothing here knows a patient or a hospital."""
