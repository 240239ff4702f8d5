"""Parsing of the `raw` string that an index stores for each document."""

import io
from collections.abc import Iterable
from typing import Any

from topicsearch.readers.documents import SourceDocument
from topicsearch.readers.field_selection import (
    create_field_roles,
    find_id_field,
    flatten_nested_fields,
    join_field_text,
    parse_field_names,
    resolve_field_name,
)
from topicsearch.readers.formats import FORMATS
from topicsearch.readers.json_records import parse_json_record
from topicsearch.readers.markup.html_text import strip_html_values
from topicsearch.readers.records import Record
from topicsearch.readers.text_source import Format, TextSource, detect_format

_VERBATIM_FORMATS = {name: FORMATS[name] for name in ("trec", "ohsumed", "smart")}  # The others store JSON or text.


def parse_stored_fields(raw: str) -> dict[str, Any]:
    """Return a stored record's fields, under every name that the `fields` parameter accepts.

    Names are lowercase. SMART's `.T` is both `t` and `title`, nested JSON objects add dotted names such as
    `metadata.url`, and a text file has the single field `text`. Values are strings, or any JSON value.
    """
    format, fields = _parse_raw_record(raw)
    return flatten_nested_fields(fields) | {
        alias: fields[name] for alias, name in format.aliases.items() if name in fields
    }


def extract_indexed_text(raw: str, fields: str | Iterable[str] | None = None) -> str:
    """Reconstruct the indexed text of a stored record that was indexed with `fields`."""
    return restore_document("", "", raw, None, fields).text


def restore_document(
    docid: str, title: str, raw: str, id_field: str | None = None, fields: str | Iterable[str] | None = None
) -> SourceDocument:
    """Reconstruct the document of a stored record that was indexed with `id_field` and `fields`."""
    format, record_fields = _parse_document(docid, raw)
    flattened = flatten_nested_fields(record_fields)
    id_field = find_id_field(flattened, format, next(iter(parse_field_names([id_field or ""])), None))
    if requested_fields := parse_field_names(fields):
        searched: Iterable[str] = filter(
            None, (resolve_field_name(name, flattened, format) for name in requested_fields)
        )
    else:
        searched = format.select_fields([name for name in record_fields if name != id_field])
    roles = create_field_roles(flattened, format, id_field, searched)
    text = join_field_text(roles.rename_fields(flattened), roles.searched_fields)
    return SourceDocument(docid, text, title, raw, "", roles.rename_fields(record_fields), roles)


def restore_fields(docid: str, raw: str) -> dict[str, Any]:
    """Return the `fields` of `restore_document`, without selecting and joining the searched ones."""
    format, fields = _parse_document(docid, raw)
    return create_field_roles(fields, format, None, ()).rename_fields(fields) if format.aliases else fields


def _parse_document(docid: str, raw: str) -> tuple[Format, dict[str, Any]]:
    format, fields = _parse_raw_record(raw)
    return format, {"id": docid} | fields if format is FORMATS["text"] else fields


def _parse_raw_record(raw: str) -> tuple[Format, dict[str, Any]]:
    if raw.startswith("{"):
        format_name, records = "json", [parse_json_record(1, raw)]
    else:
        source = TextSource(io.StringIO(raw), head=raw)
        format_name = detect_format(source, _VERBATIM_FORMATS) or "text"
        records = [] if format_name == "text" else list(FORMATS[format_name].parse(source))
    if len(records) == 1 and isinstance(records[0], Record):
        return FORMATS[format_name], strip_html_values(records[0].fields, raw)
    return FORMATS["text"], {"text": raw.strip()}
