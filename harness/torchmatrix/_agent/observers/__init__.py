"""Device checks and measurements around each test."""
