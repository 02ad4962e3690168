"""The one page for the plant, which `softgauge up` serves."""
