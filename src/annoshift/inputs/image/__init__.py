"""Inputs that are images or volumes."""
