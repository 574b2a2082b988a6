"""The paper's baselines, and controls, which predict where facilities stand."""
