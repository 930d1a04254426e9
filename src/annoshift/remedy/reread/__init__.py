"""Second opinions: draw cases, write a worksheet, read it back, and estimate the gap."""
