"""AdaNet on TensorFlow 2.

The public names, listed in `__init__.pyi`, are imported on first use, so that the command line
does not wait for TensorFlow.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
