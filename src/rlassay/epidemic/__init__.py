"""The epidemic simulator, as a Gymnasium environment."""
