"""The database backend of an embedded installation."""
