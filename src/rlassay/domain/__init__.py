"""The domain file, binning and the five analyses."""
