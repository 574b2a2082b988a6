"""Where instances come from: imports and the generator."""
