"""`api`: affinity-based popularity inference (Hsieh et al.)."""
