"""The episode loop, saved policies and the recording wrapper."""
