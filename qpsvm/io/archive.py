"""A ZIP archive of one JSON document and the NumPy arrays that it refers to. No pickle.

What JSON lacks is written as an object with one key that starts with "$".
"""

import json
import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from qpsvm import memory
from qpsvm.errors import InputError

DOCUMENT = "model.json"


def write(file: IO[bytes], document: Mapping[str, Any]) -> None:
    """The same document always gives the same bytes: members carry no time."""
    arrays: dict[str, Any] = {}
    text = json.dumps(_packed(document, arrays, "model"), indent=1, allow_nan=False)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _packed(value: Any, arrays: dict[str, Any], key: str) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_packed(item, arrays, key) for item in value]
    if isinstance(value, Mapping):
        if all(isinstance(name, str) and not name.startswith("$") for name in value):
            return {name: _packed(item, arrays, name) for name, item in value.items()}
        return {"$pairs": _packed(list(value.items()), arrays, key)}
    if sp.issparse(value):
        return {
            "$csr": _packed([value.data, value.indices, value.indptr, value.shape], arrays, key)
        }
    if not isinstance(value, np.ndarray):
        raise InputError(f"A model file cannot hold the {type(value).__name__} in {key}.")
    if value.dtype.kind == "O":
        return {"$objects": _packed(value.tolist(), arrays, key)}
    arrays[name := f"{len(arrays)}.npy"] = value
    return {"$array": name}


class Reader:
    """An open archive. `document` is as JSON has it, so that its version can be checked first."""

    def __init__(self, file: IO[bytes]) -> None:
        self.archive = zipfile.ZipFile(file)
        self.unread = {member.filename: member.file_size for member in self.archive.infolist()}
        self.document: Any = None
        if DOCUMENT in self.unread:
            memory.require(sum(self.unread.values()), "The model file", "")
            self.document = json.loads(self.archive.read(DOCUMENT))

    def unpacked(self, value: Any) -> Any:
        """A part of the document, with its arrays read."""
        match value:
            case list():
                return [self.unpacked(item) for item in value]
            case {"$float": text}:
                return float(text)
            case {"$pairs": pairs}:
                return dict(self.unpacked(pairs))
            case {"$objects": items}:
                return np.array(self.unpacked(items), dtype=object)
            case {"$csr": parts}:
                return _csr(*self.unpacked(parts))
            case {"$array": name}:
                del self.unread[name]  # each is read once, so the archive's size bounds the memory
                with self.archive.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # the checksum is verified only at a member's end
                        raise ValueError(f"{name} is longer than its shape says")
                return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
            case dict():
                return {name: self.unpacked(item) for name, item in value.items()}
        return value


def _csr(data: Any, indices: Any, indptr: Any, shape: Any) -> Any:
    """Compiled loops, SciPy's and ours, trust every index."""
    if indices.dtype.kind != "i" or indptr.dtype.kind != "i" or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("a sparse matrix has invalid indices")
    matrix = sp.csr_matrix((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return matrix
