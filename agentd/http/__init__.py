"""The HTTP front door. Its modules, but for `settings`, are imported only if `http.listen` is set."""
