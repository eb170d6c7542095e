//! Checks that a new member has come to the shard where it belongs.

use super::halt::place;
use super::{Halt, Intake, Notice, Origin, Outbox};
use crate::codec::{Mapper, Record, Undecoded};
use crate::config::spec::Format;
use crate::dimension::{Code, Fault};
use crate::state::Placement;

impl Intake {
    /// In a direct source a member stays in one partition only while its Kafka key is its business key, spelled one way.
    /// A fault is the record's own.
    pub(super) fn check_placement<'a>(
        &mut self,
        record: &Record<'a>,
        head_key: &[u8],
        origin: Origin<'_>,
        mapper: &Mapper<'a>,
        out: &mut Outbox,
    ) -> Result<Option<Fault>, Halt> {
        let manifest = &self.shard.binding.manifest;
        if manifest.placement == Placement::ByKey {
            // The router sends what it cannot read to the home shard, and the registry may have learnt the schema since.
            let strayed = mapper.source.spec.format == Format::Avro
                && manifest.partition_of(&head_key[1..]) != self.shard.partition;
            let cause = "the registry did not have its schema when it was routed; replay it";
            return Ok(strayed.then(|| Code::UnknownSchema.because(cause)));
        }
        self.has_new_members = true;
        let key = match self.decoders[origin.source].key(record, mapper) {
            Ok(key) => key,
            Err(Undecoded::Fault(fault)) => return Ok(Some(fault)),
            Err(Undecoded::Registry(error)) => return Err(error.into()),
        };
        let framing = self.shard.state.checkpoint.key_framing.or(self.shard.binding.manifest.key_framing);
        let cause = match key.filter(|key| *mapper.rules.member_key(key.row, mapper.arena) == head_key[1..]) {
            None => "has a Kafka key that is not its business key",
            Some(key) if framing.is_none_or(|framing| framing == key.framing) => {
                self.shard.state.checkpoint.key_framing = Some(key.framing);
                if framing.is_none() {
                    Notice::Framing(key.framing).post(0..self.shard.binding.manifest.partitions, out);
                }
                return Ok(None);
            }
            Some(_) => "has its Kafka key written in another way than the records before it",
        };
        Err(Halt::Stop(format!(
            "{} {cause}, so a member could turn up in two partitions. Set `keyed: false` on the source and run \
             `dimstream reshard`",
            place(origin, record)
        )))
    }
}
