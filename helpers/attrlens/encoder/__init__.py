"""The only part of the package that touches the CLIP model, and its cache."""
