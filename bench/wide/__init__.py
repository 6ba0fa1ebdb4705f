"""Times training on shapes that a seeded generator draws."""
