"""Runs the same Debezium changes through the service as JSON and as Avro, and prints the CPU time that each takes.

    "$(scripts/fetch-python)" benches/formats/json_and_avro.py BINARY BROKERS [RECORDS]

Each member has ten columns and changes four times. The topics that it makes are left behind, so use a scratch broker.
"""

import io
import json
import resource
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka import Producer

ROUNDS = 3
COLUMNS = (
    "{id: long, name: string, email: string, phone: string, city: string, tier: string, visits: int, "
    "active: boolean, born: date, seen: timestamp}"
)


def change(number: int, member: int) -> dict[str, Any]:
    millis, lsn = 1_700_000_000_000 + number, 24_000_000 + number * 200
    after = {
        "id": member,
        "name": f"Customer {member}",
        "email": f"customer{member}@example.com",
        "phone": f"555-{member:06}",
        "city": f"City {member % 97}",
        "tier": f"tier {member % 3}",
        "visits": number,
        "active": member % 2 == 0,
        "born": member % 10_000,
        "seen": "2024-03-05T09:30:00.250000Z",
    }
    source = {"version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "db": "shop", "table": "customers"}
    position = {"ts_ms": millis, "ts_us": millis * 1000, "sequence": f'["{lsn - 100}","{lsn}"]', "lsn": lsn}
    return {"before": None, "after": after, "source": source | position, "op": "u", "ts_ms": millis}


def schema_of(name: str, value: object) -> Any:
    """As Connect's converter would have it, with every field optional."""
    if isinstance(value, dict):
        fields = [{"name": field, "type": ["null", schema_of(field, inner)]} for field, inner in value.items()]
        return {"type": "record", "name": name, "fields": fields}
    if name == "born":
        return {"type": "int", "connect.name": "io.debezium.time.Date"}
    return "boolean" if isinstance(value, bool) else "long" if isinstance(value, int) else "string"


def avro_writer(folder: Path) -> Callable[[Any], bytes]:
    schema = schema_of("Envelope", change(0, 0))
    (folder / "1.avsc").write_text(json.dumps(schema))
    parsed = fastavro.parse_schema(schema)

    def write(value: Any) -> bytes:
        data = io.BytesIO()
        fastavro.schemaless_writer(data, parsed, value)
        return b"\0\0\0\0\1" + data.getvalue()

    return write


def cpu_seconds(binary: str, brokers: str, folder: Path, topic: str, encoding: str) -> float:
    """Of one run from empty state, with the input and the output in this encoding."""
    group = uuid.uuid4().hex
    (folder / "dimstream.yaml").write_text(f"""
kafka: {{brokers: "{brokers}", group: g{group}}}
schema_registry: {{dir: .}}
state: {{dir: state-{group}}}
dimensions:
  customer:
    key: id
    columns: {COLUMNS}
    on_error: fail
    sources: [{{topic: {topic}, format: {encoding}, envelope: debezium}}]
    output: {{topic: g{group}.out, format: {encoding}}}
""")
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([Path(binary).resolve(), "run", "--until-caught-up"], cwd=folder, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(binary: str, brokers: str, records: str = "500000") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, count, prefix = Path(name), int(records), uuid.uuid4().hex
        writers: dict[str, Callable[[Any], bytes]] = {
            "json": lambda value: json.dumps(value, separators=(",", ":")).encode(),
            "avro": avro_writer(folder),
        }
        producer = Producer(
            {"bootstrap.servers": brokers, "compression.type": "lz4", "queue.buffering.max.messages": 0}
        )
        for number in range(count):
            member = number % (count // 4)
            value = change(number, member)
            for encoding, write in writers.items():
                producer.produce(f"t{prefix}.{encoding}", write(value), str(member))
            producer.poll(0)
        producer.flush()
        for encoding in [*writers] * ROUNDS:
            seconds = cpu_seconds(binary, brokers, folder, f"t{prefix}.{encoding}", encoding)
            print(f"{encoding}: {seconds * 1e6 / count:.2f} CPU seconds for a million records")


if __name__ == "__main__":
    main(*sys.argv[1:])
