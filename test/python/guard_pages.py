"""Arrays that cannot be overrun unnoticed."""

import ctypes
import mmap

import numpy as np

PROT_NONE = 0


def against_guard_page(array, side):
    """A copy whose first or last byte borders on an unreadable page."""
    page = mmap.PAGESIZE
    inner = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in (0, page + inner):
        address = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), PROT_NONE) == 0
    start = page if side == "before" else page + inner - array.nbytes
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
