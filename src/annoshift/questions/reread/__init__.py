"""`reread`: draw cases for a reader, write a worksheet, read it back, and measure the gap."""
