"""Hashes of the package's source code, which identify cached kernels, checkpoints and worker versions."""

import hashlib
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

ROOT_PACKAGE = __name__.partition(".")[0]
# Matches an import of numba, or a use of a `jit.decorators` decorator, even one imported through a re-export.
_COMPILED_CODE_PATTERN = re.compile(
    rb"\n *(?:@(?:\w+\.)*(?:(?:\w+_)?kernel|force_inline|ir_inline)|from numba|import numba)\b"
)


@cache
def compute_source_hash(subpackage: str = "") -> str:
    """Return the SHA-256 of the Python files in `subpackage`, or by default in the whole package."""
    return _hash_sources(_read_sources(subpackage))


@cache
def compute_kernel_hash() -> str:
    """Return the SHA-256 of the package's Python files that contain compiled code."""
    return _hash_sources(filter(has_compiled_code, _read_sources("")))


def has_compiled_code(source: bytes) -> bool:
    return _COMPILED_CODE_PATTERN.search(b"\n" + source) is not None


def _read_sources(subpackage: str) -> Iterator[bytes]:
    return map(Path.read_bytes, sorted(Path(sys.modules[ROOT_PACKAGE].__path__[0], subpackage).rglob("*.py")))


def _hash_sources(sources: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(sources)).hexdigest()
