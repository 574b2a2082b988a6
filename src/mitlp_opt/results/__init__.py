"""Results, and the files and pages that show them."""
