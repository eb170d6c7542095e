"""Confluent's Avro serializers, as a filter over JSON Lines.

    confluent.py write REGISTRY TOPIC    {key, value, key_schema, value_schema} in, {key, value} in base64 out
    confluent.py read REGISTRY TOPIC     {key, value} in base64 in, {key, value} out

Values are spelled as in dimstream's JSON: decimals and times are strings, and bytes are base64.
"""

import json
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

PARTS = {"key": MessageField.KEY, "value": MessageField.VALUE}

PARSERS: dict[str, Callable[[str], object]] = {
    "bytes": b64decode,
    "fixed": b64decode,
    "decimal": Decimal,
    "uuid": UUID,
    "date": date.fromisoformat,
    "time-millis": time.fromisoformat,
    "time-micros": time.fromisoformat,
    "timestamp-millis": datetime.fromisoformat,
    "timestamp-micros": datetime.fromisoformat,
    "local-timestamp-millis": datetime.fromisoformat,
    "local-timestamp-micros": datetime.fromisoformat,
}


def from_json(value: Any, schema: Any, records: dict[str, Any]) -> object:
    """The Python value that a serializer takes for this schema. `records` collects the named ones."""
    if value is None:
        return None
    if isinstance(schema, list):
        return from_json(value, next(branch for branch in schema if branch != "null"), records)
    if isinstance(schema, str):
        schema = records.get(schema, {"type": schema})
    if schema["type"] == "record":
        return {field["name"]: from_json(value[field["name"]], field["type"], records) for field in schema["fields"]}
    parse = PARSERS.get(schema.get("logicalType", schema["type"]))
    return parse(value) if parse and isinstance(value, str) else value


def named_records(schema: Any) -> dict[str, Any]:
    if isinstance(schema, list):
        return {name: record for branch in schema for name, record in named_records(branch).items()}
    if isinstance(schema, dict) and schema["type"] == "record":
        return {schema["name"]: schema} | named_records([field["type"] for field in schema["fields"]])
    return {}


def to_json(value: object) -> str:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat().replace("+00:00", "Z")
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def write(client: SchemaRegistryClient, context: SerializationContext, value: Any, schema: Any) -> object:
    return AvroSerializer(client, json.dumps(schema))(from_json(value, schema, named_records(schema)), context)


def main(command: str, registry: str, topic: str) -> None:
    client = SchemaRegistryClient({"url": registry})
    read = AvroDeserializer(client)
    for line in sys.stdin:
        record = json.loads(line)
        result: dict[str, object] = {}
        for part, field in PARTS.items():
            context = SerializationContext(topic, field)
            if record[part] is None:
                result[part] = None
            elif command == "write":
                result[part] = write(client, context, record[part], record[f"{part}_schema"])
            else:
                result[part] = read(b64decode(record[part]), context)
        print(json.dumps(result, default=to_json))


if __name__ == "__main__":
    main(*sys.argv[1:])
