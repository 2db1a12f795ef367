"""Where images, labels and words enter: folders, tables, manifests and pools."""
