"""Reading a shell line into the commands that it runs and the files that it redirects. No I/O."""
