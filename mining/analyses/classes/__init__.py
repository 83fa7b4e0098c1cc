"""Latent classes of patients: finding them, naming them, and telling which one a patient resembles."""
