//! Schema ids must not put a member in two partitions, nor an output topic in two formats.

use std::sync::Arc;

use dimstream::pipeline::{Binding, Halt, Intake, Origin, Outbox, Shard};
use dimstream::state::{Manifest, MemoryDisk, Placement};

use super::double::Double;
use super::*;

const KEY: &str = r#"{"type":"record","name":"K","fields":[{"name":"id","type":"long"}]}"#;

/// Offers one of two shards the customers 0, 1 and so on, each with its key under the given schema id.
fn take(placement: Placement, partition: i32, key_schemas: &[u32]) -> (Outbox, Option<Halt>) {
    let double = Double::start();
    [(1, CUSTOMER), (2, KEY), (3, KEY)].into_iter().for_each(|(id, schema)| double.hold(id, schema));
    let mut probe = Probe::of_customers(&double.config(""));
    let records =
        key_schemas.iter().zip(0..).map(|(schema, id)| (framed(*schema, &[2 * id as u8]), customer(1, id, "gold")));
    let records: Vec<_> = records.collect();
    // An intake does not wait for the registry, so the answers are fetched first.
    records.iter().for_each(|(key, value)| _ = (probe.decode(Some(key), None, &[]), probe.value(value)));
    let records = records.iter().zip(0..).map(|((key, value), offset)| codec::Record {
        offset,
        key: Some(key),
        value: Some(value),
        ..Default::default()
    });

    let dimension = &probe.plan.dimensions[0];
    let binding = Binding::local(dimension.clone(), Manifest::new(dimension, 1, 2, placement));
    let mut intake = Intake::new(Shard::open(Arc::new(binding), partition, Arc::new(MemoryDisk::default())).unwrap());
    let (origin, mut out) = (Origin { source: 0, topic: "t", partition }, Outbox::default());
    let taken = intake.take(origin, &records.collect::<Vec<_>>(), 0, &mut Bump::new(), &mut out);
    (out, taken.err().map(|stopped| stopped.halt))
}

#[test]
fn a_direct_source_rejects_a_key_with_an_unknown_id_and_stops_at_a_new_one() {
    let (out, halt) = take(Placement::Direct { topic: "t".into() }, 0, &[2, 9, 2, 3]);
    assert_eq!((out.tally.changed, out.tally.faults), (2, vec![Code::UnknownSchema]));
    assert!(matches!(&halt, Some(Halt::Stop(reason)) if reason.contains("reshard")), "{halt:?}");
}

/// A router sends a record with an unknown id to its home shard, which may find the id known by then.
#[test]
fn a_record_that_was_routed_unread_is_applied_only_in_its_own_shard() {
    let [first, second] = [0, 1].map(|partition| take(Placement::ByKey, partition, &[2; 20]).0.tally);
    assert!(first.changed > 0 && second.changed > 0);
    assert_eq!((first.changed, first.rejected), (second.rejected, second.changed));
    assert_eq!(first.changed + second.changed, 20);
}

#[test]
fn the_output_changes_its_format_only_while_its_topic_is_empty() {
    let config = |output: &str| {
        format!(
            "{SHORT_SESSION}schema_registry: {{dir: schemas}}
dimensions: {{d: {{key: id, columns: {{id: long}}, sources: [{{topic: $ID.in}}], output: {{topic: $ID.out, {output}}}}}}}"
        )
    };
    let project = Project::with_input(&config("format: avro"), 1);
    project.catch_up();
    project.configure(&config(""));
    project.send([Record::unkeyed(json!({"id": 1}))]);
    project.catch_up();
    project.configure(&config("connect_schema: true"));
    project
        .run(&["run", "--until-caught-up"])
        .exits(2)
        .says("holds JSON, and cannot also hold JSON with a Connect schema");
}
