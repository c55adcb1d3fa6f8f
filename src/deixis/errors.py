"""The errors that a user can put right. Each message is one line: what arrived, and what would work."""


class DeixisError(Exception):
    """Base of every error that deixis raises on purpose."""


class InputError(DeixisError, ValueError):
    """A picture, phrase, box, option or data file cannot be used."""


class ModelError(DeixisError):
    """A model cannot be fetched, loaded or trained."""


class UnsupportedError(ModelError):
    """The model is sound, but this job is not one of its jobs. The message names the models that do it."""
