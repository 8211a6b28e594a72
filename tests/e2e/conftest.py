from live_support import lab  # noqa: F401  (a fixture)
