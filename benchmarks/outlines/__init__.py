"""Masks and boxes: on shared images, between sites, re-read, and at scale."""
