"""Image files to pixels, and folders and manifests to rows."""
