"""Networks that are built when first needed, one at a time.

While `transformers` builds one, it may patch torch for every thread, and so spoil any other being built.
"""

import threading
from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")

LOADING = threading.RLock()


class lazy(cached_property[Value]):  # noqa: N801 - a decorator, like its base
    """A `cached_property` that is worked out once, under the lock."""

    def __get__(self, instance: object, owner: type[Any] | None = None) -> Any:
        with LOADING:  # later reads find the value in the instance, and never come here
            return super().__get__(instance, owner)
