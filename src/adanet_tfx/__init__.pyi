from .errors import InputError as InputError
from .features import Feature as Feature

__version__: str
