//! After an import, expires the members that the connector's snapshot lacks.

use super::{Binding, Decide, Halt, Intake, Outbox, Shard, Workspace};
use crate::codec::{Decoder, Mapper, Record};
use crate::config::Source;
use crate::dimension::{Action, Change, Role, SourceId, is_inferred};

impl Intake {
    /// A snapshot's row gives its member a mark, as does any change, so one with none is as it was imported.
    pub(super) fn expire_missing(
        &mut self,
        source: SourceId,
        time: i64,
        now: i64,
        out: &mut Outbox,
    ) -> Result<(), Halt> {
        let binding = self.shard.binding.clone();
        let rules = &binding.dimension.rules;
        let decide: Decide<'_> = &|member| {
            let newest = member.newest().filter(|_| member.is_live())?;
            let stays = member.mark_of(source).is_some() || is_inferred(rules, newest.row);
            (!stays).then(|| Change::delete(newest.row, source, time.max(newest.time + 1)))
        };
        self.sweep(decide, now, out)
    }
}

impl Shard {
    /// A record that is rejected still shows that an imported member is there. The manifest cannot say whether that still
    /// matters: it stops awaiting the snapshot once the letter is posted, which may be before this shard takes the rows.
    #[cold]
    pub(super) fn count_as_present<'a>(
        &mut self,
        binding: &'a Binding,
        (source, decoder): (&'a Source, &mut Decoder),
        record: &Record<'a>,
        work: &mut Workspace<'a>,
    ) {
        let mapper = Mapper { rules: &binding.dimension.rules, source, arena: work.arena };
        let mut masters = mapper.rules.sources.iter().filter(|source| source.role == Role::Master);
        if self.state.checkpoint.cutover.is_some()
            && masters.all(|master| master.id == source.rule.id)
            && let Ok(Some(key)) = decoder.key(record, &mapper)
            && let Ok(member) = self.state.member(mapper.rules.member_key(key.row, work.arena), work.arena)
            && member.mark_of(source.rule.id).is_none()
        {
            drop(member);
            let seen = Change { action: Action::Seen, ..Change::delete(key.row, source.rule.id, work.now) };
            self.apply_one(binding, &seen, work, &mut Outbox::default()).ok();
        }
    }
}
