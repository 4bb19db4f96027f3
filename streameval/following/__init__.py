"""Following logs and topics that are still being written. `follow.py` is the way in."""
