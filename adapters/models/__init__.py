"""The model port over HTTP, in four dialects. `router.ModelRouter` is the way in."""
