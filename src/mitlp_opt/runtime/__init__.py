"""Compiled kernels, threads, time limits, progress and memory."""
