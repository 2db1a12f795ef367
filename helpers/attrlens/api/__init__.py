"""The public functions. Each command of the same name is a thin wrapper over one of them."""
