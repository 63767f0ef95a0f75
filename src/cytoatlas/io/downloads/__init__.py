"""Public data, downloaded once into the user's cache folder."""
