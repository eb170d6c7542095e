//! A writer's schema with every name resolved, as a graph of what decides how its values are read.

use apache_avro::Schema;
use apache_avro::schema::{InnerDecimalSchema, Name, RecordSchema, UuidSchema};
use hashbrown::HashMap;
use serde_json::{Value as Json, json};

const CONNECT_NAME: &str = "connect.name";
const MILLISECOND: i32 = 1_000_000;
const MICROSECOND: i32 = 1000;

#[derive(Debug, Default)]
pub struct WriterSchema {
    pub nodes: Vec<Node>,
    pub root: usize,
    /// Whether Kafka Connect's converter wrote it.
    pub from_connect: bool,
}

/// Each number is an index into the nodes. They can form a cycle.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Leaf(Leaf),
    Enum(Vec<String>),
    Record(Vec<Member>),
    Union(Vec<usize>),
    Array(usize),
    Map(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub node: usize,
    /// The logical type that Kafka Connect knows it by.
    pub connect_name: Option<String>,
}

/// A `size` is that of a `fixed`; with none, a length comes first. A `unit` is in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaf {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    Bytes {
        size: Option<u32>,
    },
    Decimal {
        size: Option<u32>,
        precision: u16,
        scale: u16,
    },
    /// Avro's `big-decimal`: digits and a scale, inside bytes.
    BigDecimal,
    /// Debezium's record of a scale and digits.
    VariableDecimal,
    UuidText,
    UuidBytes {
        size: Option<u32>,
    },
    Date,
    Time {
        unit: i32,
    },
    Timestamp {
        unit: i32,
        zoned: bool,
    },
    Duration,
}

impl WriterSchema {
    /// The last text is the schema. Each may use the names that those before it define.
    pub fn parse(texts: &[String]) -> Result<Self, String> {
        let mut fields = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let mut json = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
            prepare(&mut json);
            fields.push(json!({"name": format!("_{index}"), "type": json}));
        }
        // As the fields of one record they share their names.
        let all = Schema::parse(json!({"type": "record", "name": "__schemas", "fields": fields}));
        let all = all.map_err(|error| format!("it is not a valid Avro schema: {error}"))?;
        let from_connect = texts.iter().any(|text| text.contains(CONNECT_NAME));
        let mut schema = Self { from_connect, ..Self::default() };
        let all = schema.add(&all, &mut HashMap::new())?;
        if let Node::Record(members) = &schema.nodes[all] {
            schema.root = members.last().map_or(all, |last| last.node);
        }
        Ok(schema)
    }

    /// What a node is where it is not null, and the place of null, if it is a union of the two.
    pub fn without_null(&self, node: usize) -> (usize, Option<u8>) {
        let is_null = |branch: usize| self.nodes[branch] == Node::Leaf(Leaf::Null);
        match &self.nodes[node] {
            Node::Union(branches) => match branches[..] {
                [null, other] if is_null(null) => (other, Some(0)),
                [other, null] if is_null(null) => (other, Some(1)),
                _ => (node, None),
            },
            _ => (node, None),
        }
    }

    fn add<'s>(&mut self, schema: &'s Schema, named: &mut HashMap<&'s Name, usize>) -> Result<usize, String> {
        if let Schema::Ref { name } = schema {
            return named.get(name).copied().ok_or_else(|| format!("it does not define `{name}`"));
        }
        let index = self.nodes.len();
        self.nodes.push(Node::Leaf(Leaf::Null));
        named.extend(schema.name().map(|name| (name, index)));
        self.nodes[index] = match schema {
            Schema::Record(record) if is_variable_decimal(record) => Node::Leaf(Leaf::VariableDecimal),
            Schema::Record(record) => {
                let members = record.fields.iter().map(|field| {
                    let connect_name = field.custom_attributes.get(CONNECT_NAME).and_then(Json::as_str).map(Into::into);
                    Ok(Member { name: field.name.clone(), node: self.add(&field.schema, named)?, connect_name })
                });
                Node::Record(members.collect::<Result<_, String>>()?)
            }
            Schema::Union(union) => {
                Node::Union(union.variants().iter().map(|branch| self.add(branch, named)).collect::<Result<_, _>>()?)
            }
            Schema::Array(array) => Node::Array(self.add(&array.items, named)?),
            Schema::Map(map) => Node::Map(self.add(&map.types, named)?),
            Schema::Enum(choice) => Node::Enum(choice.symbols.clone()),
            other => Node::Leaf(leaf(other).ok_or("a size or a precision in it is out of range")?),
        };
        Ok(index)
    }
}

fn leaf(schema: &Schema) -> Option<Leaf> {
    let timestamp = |unit, zoned| Leaf::Timestamp { unit, zoned };
    Some(match schema {
        Schema::Null => Leaf::Null,
        Schema::Boolean => Leaf::Boolean,
        Schema::Int => Leaf::Int,
        Schema::Long => Leaf::Long,
        Schema::Float => Leaf::Float,
        Schema::Double => Leaf::Double,
        Schema::String => Leaf::String,
        Schema::Bytes => Leaf::Bytes { size: None },
        Schema::Fixed(fixed) => Leaf::Bytes { size: Some(fixed.size.try_into().ok()?) },
        Schema::Decimal(decimal) => Leaf::Decimal {
            size: match &decimal.inner {
                InnerDecimalSchema::Bytes => None,
                InnerDecimalSchema::Fixed(fixed) => Some(fixed.size.try_into().ok()?),
            },
            precision: decimal.precision.get().try_into().unwrap_or(u16::MAX),
            scale: decimal.scale.try_into().ok()?,
        },
        Schema::BigDecimal => Leaf::BigDecimal,
        Schema::Uuid(UuidSchema::String) => Leaf::UuidText,
        Schema::Uuid(UuidSchema::Bytes) => Leaf::UuidBytes { size: None },
        Schema::Uuid(UuidSchema::Fixed(_)) => Leaf::UuidBytes { size: Some(16) },
        Schema::Date => Leaf::Date,
        Schema::TimeMillis => Leaf::Time { unit: MILLISECOND },
        Schema::TimeMicros => Leaf::Time { unit: MICROSECOND },
        Schema::TimestampMillis => timestamp(MILLISECOND, true),
        Schema::TimestampMicros => timestamp(MICROSECOND, true),
        Schema::TimestampNanos => timestamp(1, true),
        Schema::LocalTimestampMillis => timestamp(MILLISECOND, false),
        Schema::LocalTimestampMicros => timestamp(MICROSECOND, false),
        Schema::LocalTimestampNanos => timestamp(1, false),
        Schema::Duration(_) => Leaf::Duration,
        _ => return None,
    })
}

fn is_variable_decimal(record: &RecordSchema) -> bool {
    let layout = record.fields.iter().map(|field| leaf(&field.schema));
    record.name.name() == "VariableScaleDecimal" && layout.eq([Some(Leaf::Int), Some(Leaf::Bytes { size: None })])
}

/// The parser drops the attributes of primitive types, so Connect's name moves up to the field. Defaults go too: they
/// play no part in reading, and the parser refuses some that other writers allow.
fn prepare(schema: &mut Json) {
    match schema {
        Json::Array(parts) => parts.iter_mut().for_each(prepare),
        Json::Object(object) => {
            object.shift_remove("default");
            let name = object.get("type").and_then(|of_type| match of_type {
                Json::Array(branches) => branches.iter().find_map(|branch| branch.get(CONNECT_NAME)),
                single => single.get(CONNECT_NAME),
            });
            if let Some(name) = name.cloned() {
                object.insert(CONNECT_NAME.into(), name);
            }
            object.values_mut().for_each(prepare);
        }
        _ => {}
    }
}
