"""A stand-in for an object or dict whose members compiled code reads."""

from types import ModuleType
from typing import Any


class Namespace(ModuleType):
    """It is a module because Numba takes a module's attributes for constants."""

    @staticmethod
    def item(key: object) -> str:
        """The attribute that holds this key's value."""
        return f"[{key!r}]"

    def __getitem__(self, key: object) -> Any:
        return getattr(self, self.item(key))

    def __reduce__(self) -> tuple[Any, ...]:
        return Namespace, (self.__name__,), vars(self)
