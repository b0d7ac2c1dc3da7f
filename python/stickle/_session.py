"""One stream's state, such as a conversation's cache, which each call advances."""

from typing import TYPE_CHECKING, Any

from . import _native
from ._tensors import Inputs, Outputs

if TYPE_CHECKING:
    from ._model import Model


class Session:
    """Comes from `Model.session`, and shares that model's weights and threads.

    It serves one thread at a time. A call that fails leaves it as it was.
    """

    def __init__(self, model: "Model", native: _native.Session) -> None:
        self._model = model
        self._native = native

    def run(self, inputs: Inputs) -> Outputs:
        """As `Model.run`, but from the state that the last call left."""
        return self._model._run(self._native.run, inputs)

    def reset(self) -> None:
        """Makes this a new session again."""
        self._native.reset()

    def copy(self) -> "Session":
        """Another session that goes on from here by itself."""
        return Session(self._model, self._native.copy())

    def save(self) -> bytes:
        """The state, for `restore` in any session of this model, on any machine."""
        return self._native.save()

    def restore(self, saved: bytes | bytearray | memoryview) -> None:
        """Takes up the state that `save` gave. Another model's, or damaged bytes, raise `Error`."""
        self._native.restore(saved if isinstance(saved, bytes) else bytes(memoryview(saved)))

    def __copy__(self) -> "Session":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Session":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_session, (self._model, self.save())


def restore_session(model: "Model", saved: bytes) -> Session:
    """Stored pickles call this function by its name."""
    session = model.session()
    session.restore(saved)
    return session
