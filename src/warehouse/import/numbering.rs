//! The table's surrogate keys and member numbers: that each is unique, and where the next ones start.

use super::checks::Finding;
use super::staging::Draft;
use super::{Import, ImportError, Problem, Report};
use crate::config::Dimension;
use crate::dimension::{Facts, Fault, Issued, KEYS_PER_MEMBER, KeyIssuer, KeyStrategy, SurrogateKeys};
use crate::pipeline::load::Sorter;

const KEY: u8 = 0;
const MEMBER: u8 = 1;

/// Every key and number in the table, with its row.
pub struct KeyIndex<'i> {
    dimension: &'i Dimension,
    sorter: Sorter,
}

/// Keeps the keys and numbers that the table has, and gives out those that it lacks.
#[derive(Debug)]
pub struct Numbering {
    keys: SurrogateKeys,
    issuer: KeyIssuer,
}

impl<'i> KeyIndex<'i> {
    pub fn new(import: &Import<'i>) -> Self {
        Self { dimension: import.dimension, sorter: Sorter::new(import.scratch, import.memory / 8) }
    }

    /// Takes one member's rows.
    pub fn add(&mut self, drafts: &[Draft<'_>]) -> std::io::Result<Option<Finding>> {
        let keys = &self.dimension.rules.surrogate_keys;
        let number = member_number(keys, &drafts[0]);
        let entries =
            drafts.iter().map(|draft| (KEY, draft.key, draft.place)).chain([(MEMBER, number, drafts[0].place)]);
        for (kind, value, place) in entries {
            let Some(value) = value.filter(|value| *value > 0) else { continue };
            self.sorter.push(&[&[kind][..], &value.to_be_bytes()].concat(), |out| out.extend(place.to_be_bytes()))?;
        }
        let agree =
            number.is_none_or(|number| number > 0) && drafts.iter().all(|draft| member_number(keys, draft) == number);
        let cause = match keys.strategy {
            KeyStrategy::Versioned => "the member's keys are not one number × 1000 + a count, as `versioned` needs",
            KeyStrategy::Sequence => "the member's durable key is not one positive number",
        };
        Ok((!agree).then(|| ("bad_key", drafts.iter().map(|draft| draft.place).collect(), cause)))
    }

    pub fn finish(self, report: Report<'_>) -> Result<Numbering, ImportError> {
        let mut sorted = self.sorter.finish()?;
        // The highest so far of each kind with its row, and the greatest step that every key is on.
        let (mut highest, mut step) = ([None::<(i64, u64)>; 2], 0);
        while let Some((key, place)) = sorted.current() {
            let value = i64::from_be_bytes(key[1..].as_chunks().0[0]);
            let (kind, place) = (key[0], u64::from_be_bytes(place.as_chunks().0[0]));
            match highest[usize::from(kind)].replace((value, place)) {
                Some((before, first)) if before == value => {
                    let what =
                        if kind == KEY { "two rows have the surrogate key" } else { "two members have the number" };
                    let (rows, cause) = (vec![first, place], format!("{what} {value}"));
                    report(Problem { problem: "repeated_key", key: Default::default(), rows, cause })?;
                }
                Some((before, _)) if kind == KEY => step = common_divisor(step, value - before),
                _ => {}
            }
            sorted.advance()?;
        }
        let [key, member] = highest.map(|highest| highest.map(|(value, _)| value));
        let (keys, spec) = (self.dimension.rules.surrogate_keys, &self.dimension.spec.surrogate_keys);
        // How many of a sequence's numbers are not above the highest.
        let used = |highest: i64, start: i64, increment: i64| ((highest - start).div_euclid(increment) + 1).max(0);
        let mut issued = Issued::default();
        if keys.strategy == KeyStrategy::Versioned {
            issued.member_base = member.map_or(0, |member| used(member, keys.start, keys.increment));
        } else if let Some(key) = key {
            if spec.increment.is_none() && step > 1 && key >= keys.start {
                issued.adopted = Some((key, step));
            }
            let (start, increment) = issued.adopted.unwrap_or((keys.start, keys.increment));
            (issued.key_base, issued.member_base) = (used(key, start, increment), member.unwrap_or(0));
            let next = i128::from(start) + i128::from(increment) * i128::from(issued.key_base);
            tracing::info!(
                "the highest surrogate key is {key}; new ones start at {next}, with an increment of {increment}"
            );
        } else {
            issued.member_base = member.unwrap_or(0);
        }
        Ok(Numbering { keys, issuer: KeyIssuer { partition: 0, partitions: 1, issued } })
    }
}

impl Numbering {
    /// Gives each of a member's rows a key, unless they have theirs.
    pub fn number(&mut self, drafts: &mut [Draft<'_>]) -> Result<Facts, Fault> {
        let mut facts = Facts { number: member_number(&self.keys, &drafts[0]).unwrap_or(0), ..Facts::default() };
        for draft in drafts {
            match (draft.key, self.keys.strategy) {
                (None, _) => draft.key = Some(self.issuer.next_key(&self.keys, &mut facts)?),
                (Some(key), KeyStrategy::Versioned) => facts.keys_had = facts.keys_had.max(key % KEYS_PER_MEMBER + 1),
                (Some(_), KeyStrategy::Sequence) => facts.keys_had += 1,
            }
        }
        if facts.number == 0 {
            self.issuer.issued.members += 1;
            facts.number = self.issuer.issued.members;
        }
        Ok(facts)
    }

    /// What each partition starts from.
    pub fn issued(&self) -> Issued {
        Issued::above(&[self.issuer.issued])
    }
}

fn member_number(keys: &SurrogateKeys, draft: &Draft<'_>) -> Option<i64> {
    let versioned = draft.key.filter(|_| keys.strategy == KeyStrategy::Versioned);
    versioned.map(|key| key / KEYS_PER_MEMBER).or(draft.durable)
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
