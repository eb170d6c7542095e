//! Surrogate keys that are unique across partitions with no coordination.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, Facts, Fault};

pub const KEYS_PER_MEMBER: i64 = 1000;

/// How surrogate keys are made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyStrategy {
    /// The next number of a sequence.
    #[default]
    Sequence,
    /// The member's number × 1000 + the count of keys that the member has had before.
    Versioned,
}

/// Under the versioned strategy `start` and `increment` number the members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SurrogateKeys {
    pub strategy: KeyStrategy,
    pub start: i64,
    pub increment: i64,
}

/// How many numbers one partition has given out, above the bases that an import or a reshard left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Issued {
    pub key_base: i64,
    pub keys: i64,
    pub member_base: i64,
    pub members: i64,
    /// The start and increment that carry on an imported table's keys, in place of the config's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted: Option<(i64, i64)>,
}

/// Partition p of n takes the p-th of every n numbers.
#[derive(Clone, Copy, Debug)]
pub struct KeyIssuer {
    pub partition: i32,
    pub partitions: i32,
    pub issued: Issued,
}

impl Issued {
    /// What any number of partitions can start from, and give out nothing that these have.
    pub fn above(partitions: &[Self]) -> Self {
        let highest = |end: fn(&Self) -> (i64, i64)| {
            let ends = partitions.iter().map(end);
            ends.map(|(base, count)| count.saturating_mul(partitions.len() as i64).saturating_add(base)).max()
        };
        Self {
            key_base: highest(|issued| (issued.key_base, issued.keys)).unwrap_or(0),
            member_base: highest(|issued| (issued.member_base, issued.members)).unwrap_or(0),
            adopted: partitions.iter().find_map(|issued| issued.adopted),
            ..Self::default()
        }
    }
}

impl KeyIssuer {
    /// The next key for a member, which gets its number along with its first.
    pub fn next_key(&mut self, keys: &SurrogateKeys, member: &mut Facts) -> Result<i64, Fault> {
        let exhausted = || Code::KeysExhausted.because("the surrogate keys no longer fit in 64 bits");
        let versioned = keys.strategy == KeyStrategy::Versioned;
        if member.number == 0 {
            let (start, increment) = if versioned { (keys.start, keys.increment) } else { (1, 1) };
            let number = self.nth(start, increment, self.issued.member_base, self.issued.members);
            member.number = number.ok_or_else(exhausted)?;
            self.issued.members += 1;
        }
        let key = if !versioned {
            self.issued.keys += 1;
            let (start, increment) = self.issued.adopted.unwrap_or((keys.start, keys.increment));
            self.nth(start, increment, self.issued.key_base, self.issued.keys - 1)
        } else if member.keys_had < KEYS_PER_MEMBER {
            member.number.checked_mul(KEYS_PER_MEMBER).and_then(|first| first.checked_add(member.keys_had))
        } else {
            return Err(Code::KeysExhausted.because("the member has had all 1,000 keys of the versioned strategy"));
        };
        member.keys_had += 1;
        key.ok_or_else(exhausted)
    }

    fn nth(&self, start: i64, increment: i64, base: i64, n: i64) -> Option<i64> {
        let ordinal = n.checked_mul(self.partitions.into())?.checked_add(base)?.checked_add(self.partition.into())?;
        ordinal.checked_mul(increment)?.checked_add(start)
    }
}
