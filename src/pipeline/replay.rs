//! A dead letter's record, offered again to the shard of its member.

use bumpalo::Bump;

use super::{Halt, Intake, Origin, Outbox, Stopped};
use crate::codec::{Decoded, Mapper, Record, Undecoded};
use crate::dimension::{Arrival, Order};

/// A record with the place, offset and timestamp that it first had.
#[derive(Clone, Copy, Debug)]
pub struct Replay<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub record: Record<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Applied,
    /// It has been replayed before, or the filter turns it away.
    Needless,
    /// In log order it would undo what the source has said of its member since.
    Superseded,
    /// With the cause.
    Rejected(String),
}

impl Intake {
    /// No replay stops the dimension, since nothing could then take it out of the inbox.
    pub fn take_replay(&mut self, replay: &Replay<'_>, now: i64, out: &mut Outbox) -> Result<Verdict, Halt> {
        let (binding, arena) = (self.shard.binding.clone(), &Bump::new());
        let (Replay { topic, partition, record }, dimension) = (*replay, &binding.dimension);
        let Some(source) = dimension.source_of_topic(topic) else {
            return Ok(Verdict::Rejected(format!("topic {topic} is not a source here")));
        };
        let mapper = Mapper { rules: &dimension.rules, source: &dimension.sources[source], arena };
        match self.decoders[source].decode(&record, &mapper, record.timestamp) {
            Ok(Decoded::Change(change)) if dimension.rules.order == Order::Log => {
                let member = self.shard.state.member(dimension.rules.member_key(change.row, arena), arena)?;
                let arrival = Arrival { source: change.source, partition, offset: record.offset };
                if member.facts.changed_by == Some(arrival) {
                    return Ok(Verdict::Needless);
                }
                if member.has_changed_since(&change, arrival, mapper.source.spec.wall_clock, &dimension.rules) {
                    return Ok(Verdict::Superseded);
                }
            }
            Ok(Decoded::Change(_)) => {}
            Ok(_) => return Ok(Verdict::Needless),
            Err(Undecoded::Fault(fault)) => return Ok(Verdict::Rejected(fault.message)),
            Err(Undecoded::Registry(error)) => return Err(error.into()),
        }
        let (before, in_a_row) = ((out.tally.rejected, out.tally.replayed), std::mem::take(&mut self.rejects_in_a_row));
        let origin = Origin { source, topic, partition };
        let taken = self.take_chunk(&binding, origin, &[record], now, arena, out);
        self.rejects_in_a_row = in_a_row;
        Ok(match (taken, out.tally.faults.last()) {
            (Err(Stopped { halt: Halt::Stop(cause), .. }), _) => Verdict::Rejected(cause),
            (Err(stopped), _) => return Err(stopped.halt),
            (Ok(()), Some(code)) if out.tally.rejected > before.0 => Verdict::Rejected(code.name().into()),
            _ if out.tally.replayed > before.1 => Verdict::Needless,
            _ => Verdict::Applied,
        })
    }

    /// The sender has tried the replay on a copy of the state, so any other verdict is news.
    pub(super) fn take_sent_replay(&mut self, replay: &Replay<'_>, now: i64, out: &mut Outbox) -> Result<(), Halt> {
        let why = match self.take_replay(replay, now, out)? {
            Verdict::Applied | Verdict::Needless => return Ok(()),
            Verdict::Superseded => "it is superseded".to_owned(),
            Verdict::Rejected(cause) => cause,
        };
        let (Replay { topic, partition, record }, dimension) = (replay, &self.shard.binding.dimension.name);
        tracing::warn!(
            dimension,
            "the replay of offset {} of {topic} partition {partition} was not applied: {why}",
            record.offset
        );
        Ok(())
    }
}
