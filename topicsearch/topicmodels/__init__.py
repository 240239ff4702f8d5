"""Topic models on count matrices: counts in, theta and phi out."""
