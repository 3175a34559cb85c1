"""The commands that are known to do nothing but read, or write the files that they name."""
