//! Encodes events into an outbox, for the topics that they go to.

use super::{Binding, Destination, Message, Outbox};
use crate::dimension::{Code, Event, EventKind, Fault};

/// What Kafka adds to a record, and what an open version's event grows by when it expires.
pub(super) const HEADROOM_BYTES: usize = 256;

/// Adds all the events to the outbox or, if one is too large, none.
#[inline]
pub fn publish(binding: &Binding, events: &[Event<'_>], partition: i32, out: &mut Outbox) -> Result<(), Fault> {
    let output = &binding.dimension.output;
    let copy = output.copy.filter(|copy| *copy < binding.outputs.len());
    publish_to(binding, events, partition, |kind| output.route(kind), copy, out)
}

/// Like `publish`, where `route` gives the index of each kind's topic, and `copy` that of one more for every change.
#[inline]
pub fn publish_to(
    binding: &Binding,
    events: &[Event<'_>],
    partition: i32,
    route: impl Fn(EventKind) -> Option<usize>,
    copy: Option<usize>,
    out: &mut Outbox,
) -> Result<(), Fault> {
    let dimension = &binding.dimension;
    let before = (out.bytes.len(), out.messages.len());
    for event in events {
        let Some(index) = route(event.kind) else { continue };
        let copy = copy.filter(|_| event.kind != EventKind::Unchanged);
        let start = out.bytes.len();
        binding.encoder.write_key(event, &mut out.bytes);
        let key = start..out.bytes.len();
        if event.kind != EventKind::Remove {
            binding.encoder.write_value(&dimension.rules.table, event, &mut out.bytes);
        }
        let size = out.bytes.len() - start;
        let headroom = if event.version.to.is_none() { HEADROOM_BYTES } else { HEADROOM_BYTES / 2 };
        for index in std::iter::once(index).chain(copy) {
            let topic = binding.outputs[index];
            if size + headroom > topic.max_bytes {
                out.bytes.truncate(before.0);
                out.messages.truncate(before.1);
                return Err(too_large("its event", size, &format!("topic {}", dimension.output.topics[index])));
            }
            let (destination, value) = (Destination::Output(index), key.end..out.bytes.len());
            out.messages.push(Message {
                destination,
                partition: partition % topic.partitions,
                key: key.clone(),
                value,
            });
        }
    }
    events.iter().for_each(|event| out.tally.events[event.kind as usize] += 1);
    Ok(())
}

pub(super) fn too_large(what: &str, size: usize, topic: &str) -> Fault {
    Code::TooLarge.because(format_args!("{what} has {size} bytes, too many for the max.message.bytes of {topic}"))
}
