//! Which of a member's columns are erased, as its head and the letter that asks for it both say.

/// One bit for each slot. With no bytes it is every column, also those that are added later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Erased<'a>(pub &'a [u8]);

impl Erased<'_> {
    /// The bytes for these slots or, with none, for everything.
    pub fn bits_of(slots: impl IntoIterator<Item = usize>) -> Vec<u8> {
        let mut bits = Vec::new();
        for slot in slots {
            bits.resize(bits.len().max(slot / 8 + 1), 0);
            bits[slot / 8] |= 1 << (slot % 8);
        }
        bits
    }

    pub fn covers(self, slot: usize) -> bool {
        self.0.is_empty() || self.0.get(slot / 8).is_some_and(|byte| byte & 1 << (slot % 8) != 0)
    }

    /// The bytes for what either covers.
    pub fn joined(self, other: Erased<'_>) -> Vec<u8> {
        if self.0.is_empty() || other.0.is_empty() {
            return Vec::new();
        }
        let slots = 0..8 * self.0.len().max(other.0.len());
        Self::bits_of(slots.filter(|slot| self.covers(*slot) || other.covers(*slot)))
    }
}
