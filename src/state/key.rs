//! A shard's whole key space.

use bumpalo::Bump;

/// The most that a business key may take.
pub const MAX_KEY_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'k> {
    /// `0`. The shard's input offsets and counters. It ends the shard's part of every transaction.
    Checkpoint,
    /// `1`, business key. The member's facts and its newest entries.
    Head(&'k [u8]),
    /// `2`, business key, page number. Older entries, from page 0 up.
    Page(&'k [u8], u32),
    /// `3`. On disk only: how much of the changelog the disk holds.
    Progress,
    /// `8`. On disk only: how many of the shard's erasures its files have been purged of.
    Purged,
}

impl<'k> Key<'k> {
    #[inline]
    pub fn encode(self, arena: &Bump) -> &[u8] {
        let (kind, member, page) = match self {
            Self::Checkpoint => (0, &[][..], None),
            Self::Head(member) => (1, member, None),
            Self::Page(member, page) => (2, member, Some(page.to_be_bytes())),
            Self::Progress => (3, &[][..], None),
            Self::Purged => (8, &[][..], None),
        };
        let page = page.as_slice().as_flattened();
        let key = arena.alloc_slice_fill_copy(1 + member.len() + page.len(), kind);
        key[1..=member.len()].copy_from_slice(member);
        key[1 + member.len()..].copy_from_slice(page);
        key
    }

    pub fn decode(key: &'k [u8]) -> Option<Self> {
        match key {
            [0] => Some(Self::Checkpoint),
            [1, member @ ..] => Some(Self::Head(member)),
            [2, member @ .., a, b, c, d] => Some(Self::Page(member, u32::from_be_bytes([*a, *b, *c, *d]))),
            [3] => Some(Self::Progress),
            [8] => Some(Self::Purged),
            _ => None,
        }
    }
}
