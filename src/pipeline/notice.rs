//! The inbox's short letters, which bring no rows.
//!
//! ```text
//! erase    business key, erased columns
//! missing  source, time
//! framing  framing
//! nudge
//! ```

use super::{Halt, Intake, Outbox, inbox};
use crate::dimension::SourceId;
use crate::state::bytes::{Reader, put_bytes, put_signed, put_unsigned};
use crate::state::{Erased, FORMAT};

// The kinds of other letters are below these.
const ERASE: u8 = 30;
const NUDGE: u8 = 31;
const MISSING: u8 = 32;
const FRAMING: u8 = 33;

#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// Blank these columns of the member with this business key.
    Erase(&'a [u8], Erased<'a>),
    /// Says nothing. Writing it lets the broker close an old segment.
    Nudge,
    /// A snapshot that the source took at this time has come: expire the imported members that it has not mentioned.
    Missing(SourceId, i64),
    /// How a direct source writes its Kafka keys, so that a shard with no member yet notices another way too.
    Framing(u32),
}

impl<'a> Notice<'a> {
    pub fn post(self, partitions: impl IntoIterator<Item = i32>, out: &mut Outbox) {
        inbox::post(partitions, out, |letter| self.write(letter));
    }

    pub(super) fn read(kind: u8, mut bytes: Reader<'a>) -> Option<Self> {
        Some(match kind {
            ERASE => Self::Erase(bytes.bytes()??, Erased(bytes.0)),
            NUDGE => Self::Nudge,
            MISSING => Self::Missing(SourceId(bytes.unsigned()?.try_into().ok()?), bytes.signed()?),
            FRAMING => Self::Framing(bytes.unsigned()?.try_into().ok()?),
            _ => return None,
        })
    }

    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Erase(member, erased) => {
                out.extend([FORMAT, ERASE]);
                put_bytes(Some(member), out);
                out.extend_from_slice(erased.0);
            }
            Self::Nudge => out.extend([FORMAT, NUDGE]),
            Self::Missing(source, time) => {
                out.extend([FORMAT, MISSING]);
                put_unsigned(source.0.into(), out);
                put_signed(time, out);
            }
            Self::Framing(framing) => {
                out.extend([FORMAT, FRAMING]);
                put_unsigned(framing.into(), out);
            }
        }
    }
}

impl Intake {
    pub(super) fn take_notice(&mut self, notice: Notice<'_>, now: i64, out: &mut Outbox) -> Result<(), Halt> {
        match notice {
            Notice::Erase(member, what) => self.shard.take_erasure(member, what, now, out)?,
            Notice::Nudge => {}
            Notice::Missing(source, time) => self.expire_missing(source, time, now, out)?,
            Notice::Framing(framing) => _ = self.shard.state.checkpoint.key_framing.get_or_insert(framing),
        }
        Ok(())
    }
}
