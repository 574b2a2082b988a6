"""What every package needs: arrays, errors, checks of numbers, compilation and control of a run."""
