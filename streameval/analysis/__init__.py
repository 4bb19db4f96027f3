"""The questions that are asked of counts, each written once for any groups and windows."""
