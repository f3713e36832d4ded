"""Text handling that every engine shares: normalising, splitting, protecting and checking."""
