"""The error that every kind of bad input raises."""


class InputError(ValueError):
    """An instance, option or file cannot be used. The message says where and why."""
