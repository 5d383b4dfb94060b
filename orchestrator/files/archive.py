"""Named arrays as the bytes of an npz archive, which is how networks and models are stored."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from trainers.arrays import Array


class Damaged(Exception):
    """The bytes are not those that were packed."""


def pack(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(packed: bytes) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            # A member is read whole, because zipfile tests its checksum only at the end.
            members = {name: io.BytesIO(archive.read(name)) for name in archive.namelist()}
            if any(member.comment for member in archive.infolist()):
                raise zipfile.BadZipFile("a wrong length hides the members after this one")
        return {
            name.removesuffix(".npy"): np.load(member, allow_pickle=False)
            for name, member in members.items()
        }
    except MemoryError:
        raise
    except Exception as error:  # what a changed byte raises depends on where it lies
        raise Damaged(str(error)) from error
