"""Between a model's values and the strict JSON and raw bytes of its file."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.io.models_schema import RECORDS

_PLAIN = {"text": str, "flag": bool, "integer": int}
_DTYPES = {"bool": "?", "int32": "<i4", "int64": "<i8", "float32": "<f4", "float64": "<f8"}


def encode(value: Any, kind: str, path: str, arrays: dict[str, bytes]) -> Any:
    """`value` as JSON. The bytes of its arrays go into `arrays`, under names that start with `path`."""
    if value is None and kind.endswith("?"):
        return None
    match kind := kind.rstrip("?"):
        case "text" | "flag" | "integer":
            return _PLAIN[kind](value)
        case "number":
            return float(value) if math.isfinite(value) else str(float(value))
        case "array":
            # The layout is kept because it decides the order of a sum, and so its last bit.
            order = "F" if value.ndim > 1 and value.flags.f_contiguous else "C"
            arrays[path] = value.astype(_DTYPES[value.dtype.name], copy=False).tobytes(order)
            return {"file": path, "dtype": value.dtype.name, "shape": value.shape, "order": order}
        case "sparse":
            parts = {"data": value.data, "indices": value.indices, "indptr": value.indptr}
            return {"shape": [int(side) for side in value.shape]} | _encode_arrays(parts, path, arrays)
        case "table":
            return _encode_arrays({name: column.to_numpy() for name, column in value.items()}, path, arrays)
    return {name: encode(getattr(value, name), k, f"{path}/{name}", arrays) for name, k in RECORDS[kind].fields.items()}


def decode(saved: Any, kind: str, arrays: dict[str, bytes]) -> Any:
    """The value that `encode` wrote. Each array is used up, so a file cannot multiply its size."""
    if saved is None and kind.endswith("?"):
        return None
    match kind := kind.rstrip("?"):
        case "text" | "flag" | "integer":
            if type(saved) is not _PLAIN[kind]:
                raise TypeError(f"{saved!r} is not of the kind {kind}")
            return saved
        case "number":
            return float(saved)
        case "array":
            flat = np.frombuffer(arrays.pop(saved["file"]), _DTYPES[saved["dtype"]]).astype(saved["dtype"])
            return flat.reshape(saved["shape"], order=saved["order"])
        case "sparse":
            parts = tuple(decode(saved[name], "array", arrays) for name in ("data", "indices", "indptr"))
            matrix = sparse.csr_array(parts, shape=tuple(saved["shape"]))
            matrix.check_format(full_check=True)
            return matrix
        case "table":
            return pd.DataFrame({name: decode(column, "array", arrays) for name, column in saved.items()})
    record = RECORDS[kind]
    return record.build(**{name: decode(saved[name], k, arrays) for name, k in record.fields.items()})


def _encode_arrays(parts: dict[str, Any], path: str, arrays: dict[str, bytes]) -> dict[str, Any]:
    return {name: encode(part, "array", f"{path}/{name}", arrays) for name, part in parts.items()}


def encode_parameter(value: Any) -> Any:
    """A constructor's argument as JSON. An object such as a splitter leaves only the name of its type."""
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {"pairs": [[encode_parameter(key), encode_parameter(item)] for key, item in value.items()]}
    if isinstance(value, tuple | frozenset):
        return {"tuple": [encode_parameter(item) for item in value]}
    if isinstance(value, list | set | range):
        return [encode_parameter(item) for item in value]
    return not_saved(value)


def not_saved(value: Any) -> str:
    """What stands in for a parameter. Fitting again refuses it, rather than quietly using a default."""
    return f"<{type(value).__name__}, not saved>"


def decode_parameter(saved: Any) -> Any:
    match saved:
        case {"number": text}:
            return float(text)
        case {"pairs": pairs}:
            return {decode_parameter(key): decode_parameter(item) for key, item in pairs}
        case {"tuple": items}:
            return tuple(map(decode_parameter, items))
        case list():
            return [decode_parameter(item) for item in saved]
    return saved
