"""Estimators and measurements over embeddings."""
