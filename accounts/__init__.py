"""Users, sign-in, passwords, second factors, API tokens and mail."""
