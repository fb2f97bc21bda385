"""What codegen refuses. Every message names the cause and the cure."""


class CodegenError(Exception):
    """Bad input: the message is ready to show to the user."""


class ModelError(CodegenError):
    """The model file is missing, damaged, too large or uses something unsupported."""


class ConfigError(CodegenError):
    """A Config is malformed, or illegal for this model."""


class NoFitError(Exception):
    """The input is sound, but no Config meets the limits."""
