"""Entry points, custom tools and bundles."""
