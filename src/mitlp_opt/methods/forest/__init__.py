"""The paper's CLSTC-forest."""
