"""Pairing predictions with true labels from elsewhere."""
