"""Conversion of a stored record to the `doc` value that Pyserini's clients expect."""

import json
from typing import Any

import orjson

from topicsearch.api.request_models import DocumentFormat

_ID_FIELDS = ("id", "_id", "docid")
_BODY_FIELDS = ("body", "content", "contents", "text")


def format_document(raw: str, format: DocumentFormat) -> Any:
    """Return a JSON record without its id, or its value if one field remains. Return any other record as text."""
    if not format.parse:
        return raw
    document, max_length = _parse_record(raw), format.max_doc_length
    if max_length and isinstance(document, dict):
        return {
            name: _truncate(value, max_length) if name.lower() in _BODY_FIELDS else value
            for name, value in document.items()
        }
    return _truncate(document, max_length)


def format_fields(fields: dict[str, Any]) -> Any:
    """Return `fields` as serialized JSON. orjson refuses integers over 64 bits, and nesting that records may have."""
    return orjson.Fragment(json.dumps(fields, separators=(",", ":"), allow_nan=False))


def _parse_record(raw: str) -> Any:
    if not raw.startswith("{"):
        return raw
    try:
        record = orjson.loads(raw)
        # orjson reads deeper nesting than it writes, and a response adds five levels.
        orjson.dumps([[[[[[value for value in record.values() if not isinstance(value, str)]]]]]])
    except orjson.JSONDecodeError, orjson.JSONEncodeError:
        return raw
    fields = {
        name: value if isinstance(value, dict | list) else str(value)
        for name, value in record.items()
        if name not in _ID_FIELDS
    }
    return fields.popitem()[1] if len(fields) == 1 else fields


def _truncate(value: Any, max_length: int | None) -> Any:
    return value[:max_length] if isinstance(value, str) else value
