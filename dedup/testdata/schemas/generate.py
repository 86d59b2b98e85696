"""Writes fixtures.json: records from Apache Avro's, Google's and Confluent's serializers, and the registry's answers.

pip install avro grpcio-tools 'confluent-kafka[avro,protobuf]' && python generate.py
"""

import io
import itertools
import json
import tempfile
import uuid
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any
from unittest import mock

import avro.io
import avro.schema
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.schema_registry._sync.mock_schema_registry_client import MockSchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, timestamp_pb2, wrappers_pb2
from google.protobuf.message import Message
from google.type import date_pb2, latlng_pb2
from grpc_tools import protoc

Json = dict[str, Any]

HERE = Path(__file__).parent
ID = "3f2b8c1e-9a4d-4e7b-b1c2-5d6e7f8a9b0c"
AT = datetime(2026, 1, 2, 3, 4, 5, 678000, timezone.utc)
EVENT: Json = {
    "type": "order.created",
    "time": "2026-01-02T03:04:05.678Z",
    "user": {"id": 48213, "name": "Alexandra Smith", "email": "alexandra@example.com", "tier": "gold"},
    "items": [{"sku": "A-10293", "qty": 2, "price": 19.99}, {"sku": "B-55812", "qty": 1, "price": 249.5}],
    "context": {
        "ip": "203.0.113.57",
        "locale": "en-GB",
        "page": "https://shop.example.com/checkout/confirm?step=3",
        "agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36",
    },
    "paid": True,
    "coupon": None,
    "total": 289.48,
}

registry = MockSchemaRegistryClient({"url": "mock://"})
records: dict[str, dict[str, str]] = {}


def framed(subject: str, schema: Schema, payload: bytes) -> bytes:
    return b"\0" + registry.register_schema(subject, schema).to_bytes(4, "big") + payload


def add_confluent(name: str, serializer: AvroSerializer | ProtobufSerializer, event: Any) -> None:
    headers: list[tuple[str, Any]] = []
    value = serializer(event, SerializationContext(name, MessageField.VALUE, headers))
    assert value is not None
    records[name] = {"value": value.hex()} | {key: header.hex() for key, header in headers}


def record(name: str, /, **types: Any) -> Json:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": value} for key, value in types.items()]}


def add_avro(name: str, schema: Json, event: Json) -> None:
    payload, text = io.BytesIO(), json.dumps(schema)
    avro.io.DatumWriter(avro.schema.parse(text)).write(event, avro.io.BinaryEncoder(payload))
    records[name] = {"value": framed(name, Schema(text, "AVRO"), payload.getvalue()).hex()}


def write_avro() -> None:
    meta = record("Meta", trace="string", attempt="int") | {"namespace": "shop.common"}
    v1 = record(
        "Order",
        id={"type": "string", "logicalType": "uuid"},
        seq="int",
        state={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
        meta=meta,
        at={"type": "long", "logicalType": "timestamp-millis"},
        codes={"type": "array", "items": "int"},
        ref="string",
        total={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        weight="float",
    )
    order: Json = {"id": ID, "seq": -17, "state": "PAID", "meta": {"trace": "t-1", "attempt": 0}, "at": AT, "codes": [7, 0, 300]}
    add_avro("avro v1", v1, order | {"ref": "r/1", "total": Decimal("-12.50"), "weight": 0.25})

    v2: Json = record(
        "Order",
        tags={"type": "map", "values": ["null", "string"]},
        note=["null", "string"],
        blank="string",
        weight="double",
        total={"type": "fixed", "name": "Total", "size": 16, "logicalType": "decimal", "precision": 38, "scale": 4},
        reference=["null", "bytes"],
        codes={"type": "array", "items": "long"},
        at={"type": "long", "logicalType": "timestamp-micros"},
        meta=["null", meta],
        history={"type": "array", "items": "shop.common.Meta"},
        parent=["null", record("Link", id="long", parent=["null", "Link"])],
        state={"type": "enum", "name": "State", "symbols": ["PAID", "SENT", "NEW"]},
        seq=["null", "long"],
        id={"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"},
    ) | {"namespace": "shop"}
    v2["fields"][5]["aliases"] = ["ref"]
    more: Json = {
        "id": uuid.UUID(ID).bytes, "reference": b"r/1", "total": Decimal("-12.5000"), "weight": 0.25, "note": None, "blank": "",
        "tags": {"a.b": "c", "none": None}, "history": [{"trace": "h-0", "attempt": 1}, {"trace": "h-1", "attempt": 2}],
        "parent": {"id": 1, "parent": {"id": 2, "parent": None}},
    }
    add_avro("avro v2", v2, order | more)
    add_avro("avro other", record("Order", id="string"), {"id": "other"})

    registry.register_schema("common/meta", Schema(json.dumps(meta), "AVRO"))
    references = [SchemaReference("shop.common.Meta", "common/meta", 1)]
    referring = Schema(json.dumps(record("Order", meta="shop.common.Meta", id="string", seq="long")), "AVRO", references)
    add_confluent("avro confluent", AvroSerializer(registry, referring), order)
    add_confluent("avro header", AvroSerializer(registry, referring, conf={"schema.id.serializer": header_schema_id_serializer}), order)

    rest: Json = {
        "type": "string",
        "time": "string",
        "user": record("User", id="long", name="string", email="string", tier="string"),
        "items": {"type": "array", "items": record("Item", sku="string", qty="long", price="double")},
        "context": record("Context", ip="string", locale="string", page="string", agent="string"),
        "paid": "boolean",
        "coupon": ["null", "string"],
        "total": "double",
    }
    add_avro("avro first", record("Event", first="string", **rest), EVENT | {"first": ID})
    add_avro("avro last", record("Event", **rest, last="string"), EVENT | {"last": ID})


def compile_protos() -> None:
    """Adds this directory's files to the default pool, which has the built-in ones already."""
    built_in = descriptor_pb2.FileDescriptorSet()
    for module in descriptor_pb2, timestamp_pb2, wrappers_pb2, date_pb2, latlng_pb2, meta_pb2, decimal_pb2:
        module.DESCRIPTOR.CopyToProto(built_in.file.add())
    with tempfile.TemporaryDirectory() as scratch:
        given, made = Path(scratch, "given"), Path(scratch, "made")
        given.write_bytes(built_in.SerializeToString())
        sources = sorted(path.name for path in HERE.glob("*.proto"))
        assert protoc.main(["protoc", f"-I{HERE}", f"--descriptor_set_in={given}", f"-o{made}", *sources]) == 0
        for file in descriptor_pb2.FileDescriptorSet.FromString(made.read_bytes()).file:
            descriptor_pool.Default().Add(file)


def message(name: str, fields: Json) -> Message:
    return json_format.ParseDict(fields, message_factory.GetMessageClass(descriptor_pool.Default().FindMessageTypeByName(name))())


def add_proto(name: str, event: Message, indexes: bytes = b"\0") -> None:
    file = event.DESCRIPTOR.file
    references = [SchemaReference(used.name, used.name, 1) for used in file.dependencies if used.name == "meta.proto"]
    schema = Schema((HERE / file.name).read_text(), "PROTOBUF", references)
    records[name] = {"value": framed(file.name, schema, indexes + event.SerializeToString(deterministic=True)).hex()}


def write_proto() -> None:
    compile_protos()
    registry.register_schema("meta.proto", Schema((HERE / "meta.proto").read_text(), "PROTOBUF"))
    order: Json = {"id": ID, "seq": -17, "state": 2, "meta": {"trace": "t-1"}, "at": AT.isoformat(), "codes": [7, 0, 300], "ref": "r/1"}
    v1 = message("shop.v1.Order", order)
    v2: Any = message("shop.v2.Envelope.Order", order | {
        "id": None, "retries": 0, "discount": 0, "account": -5, "tags": {"a.b": "c", "blank": ""}, "hops": {"0": {"trace": "h"}},
        "history": [{"trace": "h-0"}, {"trace": "h-1"}], "day": {"year": 2026}, "place": {"latitude": 1}, "big": str(2**64 - 1), "zero": 0,
    })
    v2.id, v2.total.value, v2.total.scale = ID.encode(), (-1250).to_bytes(2, "big", signed=True), 2
    add_proto("proto v1", v1)
    add_proto("proto v2", v2, indexes=b"\x04\x02\x00")
    add_proto("proto other", message("shop.v1.Order", {"id": "other"}))
    add_confluent("proto confluent", ProtobufSerializer(type(v1), registry), v1)
    del v2.tags["a.b"]  # this serializer writes a map in random order
    add_confluent("proto header", ProtobufSerializer(type(v2), registry, {"schema.id.serializer": header_schema_id_serializer}), v2)
    for place in "first", "last":
        add_proto(f"proto {place}", message("shop.bench.Event", EVENT | {place: ID}))


def answers() -> dict[str, Json]:
    """Returns what a registry answers, by path."""
    found: dict[str, Json] = {}
    for entry in registry._store.schema_id_index.values():
        answer: Json = {"schema": entry.schema.schema_str, "references": [used.to_dict() for used in entry.schema.references or []]}
        if entry.schema.schema_type != "AVRO":
            answer["schemaType"] = entry.schema.schema_type
        found[f"/schemas/ids/{entry.schema_id}"] = answer
        if entry.subject.endswith(" header-value"):
            found[f"/schemas/guids/{entry.guid}"] = answer
        if "meta" in entry.subject:
            found[f"/subjects/{entry.subject}/versions/{entry.version}"] = answer
    return found


def main() -> None:
    with mock.patch("uuid.uuid4", side_effect=(uuid.uuid5(uuid.NAMESPACE_OID, str(n)) for n in itertools.count())):
        write_avro()
        write_proto()
    (HERE / "fixtures.json").write_text(json.dumps({"records": records, "registry": answers()}, indent=1) + "\n")


if __name__ == "__main__":
    main()
