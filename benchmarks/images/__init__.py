"""How often real images with a known scanner difference get the right verdict."""
