"""Pictures. Importing a module here imports matplotlib."""
