"""Where a search trains: on one device, on replicas, or dealt out among devices and workers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
