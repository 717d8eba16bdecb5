"""The wire formats. Each reads a body into a neutral request, and words the neutral events."""
