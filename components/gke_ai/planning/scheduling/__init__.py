"""Works out how many pods fit on a pool, and how they select it."""
