"""Field values. Every scalar has a normalized text, from which its type and its sort key are parsed."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Literal

from topicsearch.indexing.analysis.config import normalize_text

FieldType = Literal["text", "keyword", "number", "date", "boolean"]
Scalar = str | int | float | bool

FIELD_TYPES: tuple[FieldType, ...] = ("text", "keyword", "number", "date", "boolean")
PARSED_TYPES: tuple[FieldType, ...] = ("boolean", "number", "date")  # Inference takes the first that fits.

_MISSING_KEYWORDS = ("", "NaN")  # A set would hash each long text.
_MISSING_TEXTS = frozenset((*_MISSING_KEYWORDS, "nan", "NaT", "NA", "N/A", "null", "NULL"))
_MAX_EXACT_INTEGER = 2**53
_SECONDS_PER_DAY = 86_400
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_BOOLEAN_KEYS = {"false": 0.0, "true": 1.0}
_NUMBER_PATTERN = re.compile(r"[-+]?(?:\d++(\.\d*+)?|(\.\d++))([eE][-+]?\d++)?", re.ASCII)
_IDENTIFIER_PREFIX_PATTERN = re.compile(r"\+|-?0\d")  # As in telephone numbers and postal codes.
_DATE_PATTERN = re.compile(
    r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(\.\d{1,9})?(?:Z|[-+]\d\d(?::?\d\d)?)?)?)?)?", re.ASCII
)


def normalize_value(value: Scalar) -> str:
    """Return the text by which `value` is stored and compared. 7, 7.0 and " 7" give "7"."""
    if isinstance(value, str):
        return normalize_text(value).strip()
    if isinstance(value, float) and value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
        return str(int(value))
    return str(value).lower()


def is_missing(text: str, field_type: FieldType) -> bool:
    return text in (_MISSING_TEXTS if field_type in PARSED_TYPES else _MISSING_KEYWORDS)


def parse_number(text: str) -> float:
    """Return NaN unless `text` is a finite decimal number. An integer must be exact as a float64."""
    if not (match := _NUMBER_PATTERN.fullmatch(text)) or math.isinf(number := float(text)):
        return math.nan
    if match.lastindex is None and abs(number) >= _MAX_EXACT_INTEGER:
        return math.nan
    return number


def parse_period(text: str) -> tuple[float, float]:
    """Return the half-open range of Unix times that an ISO 8601 year, month, day or time covers, or two NaNs.

    A time without an offset is in UTC.
    """
    if not (match := _DATE_PATTERN.fullmatch(text)):
        return math.nan, math.nan
    year, month, day, time, second, fraction = match.groups()
    try:
        if time:
            instant = datetime.fromisoformat(text)
            start = instant.replace(tzinfo=instant.tzinfo or UTC).timestamp()
            return start, math.nextafter(start, math.inf) if fraction else start + (1 if second else 60)
        first_day = date(int(year), int(month or 1), int(day or 1))
    except ValueError:
        return math.nan, math.nan
    if day:
        stop_ordinal = first_day.toordinal() + 1
    elif month and month != "12":
        stop_ordinal = first_day.replace(month=first_day.month + 1).toordinal()
    else:
        stop_ordinal = first_day.replace(month=12, day=31).toordinal() + 1
    return (
        (first_day.toordinal() - _EPOCH_ORDINAL) * _SECONDS_PER_DAY,
        (stop_ordinal - _EPOCH_ORDINAL) * _SECONDS_PER_DAY,
    )


_KEY_PARSERS: dict[FieldType, Callable[[str], float]] = {
    "boolean": lambda text: _BOOLEAN_KEYS.get(text.lower(), math.nan),
    "number": parse_number,
    "date": lambda text: parse_period(text)[0],
}


def parse_key(text: str, field_type: FieldType) -> float:
    """Return the sort key of `text`, or NaN if it is missing or not of `field_type`. All keywords have the key 0."""
    if field_type in PARSED_TYPES:
        return _KEY_PARSERS[field_type](text)
    return math.nan if text in _MISSING_KEYWORDS else 0.0


def is_valid_value(text: str, field_type: FieldType) -> bool:
    """Whether a field that is declared as `field_type` accepts `text`."""
    return is_missing(text, field_type) or not math.isnan(parse_key(text, field_type))


def is_inferable_value(text: str, field_type: FieldType) -> bool:
    """Whether `text` lets inference choose `field_type`. Unlike `is_valid_value`, it rejects 007 and +44 as numbers."""
    return is_valid_value(text, field_type) and not (field_type == "number" and _IDENTIFIER_PREFIX_PATTERN.match(text))


def convert_value(value: Scalar, field_type: FieldType) -> Scalar | None:
    """Return `value` as the Python type of `field_type`, or None if it is missing. Dates stay ISO 8601 strings."""
    if field_type == "text" and isinstance(value, str):
        return None if value in _MISSING_KEYWORDS else value
    if is_missing(text := normalize_value(value), field_type):
        return None
    if field_type not in ("number", "boolean"):
        return value if isinstance(value, str) else text
    return value if math.isnan(key := parse_key(text, field_type)) else convert_key(key, field_type)


def convert_key(key: float, field_type: FieldType) -> Scalar:
    """Return the value of a number or boolean field's sort key. A whole number is an int."""
    if field_type == "boolean":
        return bool(key)
    return int(key) if key.is_integer() and abs(key) < _MAX_EXACT_INTEGER else key
