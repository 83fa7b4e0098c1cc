"""Single sign-on through a hospital's own OpenID Connect provider."""
