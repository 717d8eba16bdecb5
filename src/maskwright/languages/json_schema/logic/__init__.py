"""The boolean keywords, as an algebra over shapes."""
