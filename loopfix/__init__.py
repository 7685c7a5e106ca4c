"""Find and mend mistakes in TensorFlow graph loops."""

from typing import TYPE_CHECKING

__all__ = [
    "Finding",
    "FixedSource",
    "LoopfixError",
    "Result",
    "check_paths",
    "check_source",
    "fix_paths",
    "fix_source",
]

if TYPE_CHECKING:
    from loopfix.core.errors import LoopfixError
    from loopfix.core.findings import Finding
    from loopfix.core.version import __version__ as __version__
    from loopfix.frontends.api import (
        FixedSource,
        Result,
        check_paths,
        check_source,
        fix_paths,
        fix_source,
    )
else:

    def __getattr__(name: str) -> object:
        # The command imports this module too, and should not pay for the API.
        if name == "__version__":
            from loopfix.core.version import __version__

            return __version__
        if name not in __all__:
            raise AttributeError(f"module 'loopfix' has no attribute {name!r}")
        from loopfix.frontends import api

        return getattr(api, name)
