"""Estimators for logged decisions."""
