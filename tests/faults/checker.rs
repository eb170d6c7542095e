//! Predicts a workload's events with a plain fold that shares no code with the product, and compares the output.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;

use crate::support::Record;
use crate::workload::{Action, Change, Lane, READERS};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Events and dead letters.
    pub expected: usize,
    pub lost: usize,
    pub duplicated: usize,
    /// Members that have the right events in the wrong order, or in more than one partition.
    pub out_of_order: usize,
    pub repeated_keys: usize,
    /// Events that do not fit their member's timeline: an overlap, an empty version or a wrong number.
    pub overlaps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Insert,
    Expire,
    Overwrite,
}

/// What an event says: its kind, tier and phone.
type Gist = (Kind, Option<i64>, Option<i64>);

#[derive(Debug, Deserialize)]
struct Event {
    event: Kind,
    surrogate_key: i64,
    id: Option<i64>,
    tier: Option<i64>,
    phone: Option<i64>,
    version: Option<i64>,
    valid_from: Option<String>,
    valid_to: Option<String>,
    #[serde(skip)]
    partition: Option<i32>,
}

/// `read` gives the committed records of the topic `$ID.<name>`, each partition in order.
pub fn check(changes: &[Change], mut read: impl FnMut(&str) -> Vec<Record>) -> Verdict {
    let mut verdict = Verdict::default();
    for (dimension, topics) in READERS {
        let changes: Vec<_> = changes.iter().filter(|change| topics.contains(&change.lane.0)).collect();
        verdict.check_events(&changes, &read(dimension));
        verdict.check_dead_letters(&changes, &read(&format!("{dimension}.dead-letters")));
    }
    verdict
}

impl Verdict {
    pub fn is_clean(&self) -> bool {
        self.expected > 0 && *self == Self { expected: self.expected, ..Self::default() }
    }

    fn check_events(&mut self, changes: &[&Change], records: &[Record]) {
        let mut members = BTreeMap::<i64, (BTreeMap<Lane, VecDeque<Action>>, Vec<Event>)>::new();
        for change in changes.iter().filter(|change| !matches!(change.action, Action::Junk)) {
            members.entry(change.id).or_default().0.entry(change.lane).or_default().push_back(change.action);
        }
        let (mut keys, mut unknown_members) = (BTreeSet::new(), Vec::new());
        for record in records {
            let event: Event = serde_json::from_slice(record.value.as_deref().unwrap()).unwrap();
            self.repeated_keys += usize::from(event.event == Kind::Insert && !keys.insert(event.surrogate_key));
            match event.id.filter(|_| event.surrogate_key > 0) {
                Some(id) => members.entry(id).or_default().1.push(Event { partition: record.partition, ..event }),
                None => unknown_members.push(event.surrogate_key),
            }
        }
        self.compare(&[-1], &unknown_members);
        for (lanes, events) in members.into_values() {
            let found: Vec<Gist> = events.iter().map(|event| (event.event, event.tier, event.phone)).collect();
            let predicted = predict(lanes, &found);
            let is_scattered = events.iter().any(|event| event.partition != events[0].partition);
            self.out_of_order += usize::from(self.compare(&predicted, &found) && (predicted != found || is_scattered));
            self.overlaps += misfits(&events);
        }
    }

    fn check_dead_letters(&mut self, changes: &[&Change], letters: &[Record]) {
        let junk = changes.iter().filter(|change| matches!(change.action, Action::Junk));
        let predicted = junk.map(|change| format!("{} {} {}", change.lane.0, change.lane.1, change.offset));
        let origin = |letter: &Record| {
            let [topic, partition, offset] =
                ["topic", "partition", "offset"].map(|part| letter.header(&format!("__connect.errors.{part}")));
            format!("{} {partition} {offset}", topic.rsplit('.').next().unwrap())
        };
        self.compare(&predicted.collect::<Vec<_>>(), &letters.iter().map(origin).collect::<Vec<_>>());
    }

    /// Counts what is missing and what is too much. Returns whether there was neither.
    fn compare<T: Ord>(&mut self, predicted: &[T], found: &[T]) -> bool {
        let mut balance = BTreeMap::<_, isize>::new();
        predicted.iter().for_each(|item| *balance.entry(item).or_default() -= 1);
        found.iter().for_each(|item| *balance.entry(item).or_default() += 1);
        self.expected += predicted.len();
        for count in balance.values() {
            *(if *count < 0 { &mut self.lost } else { &mut self.duplicated }) += count.unsigned_abs();
        }
        balance.values().all(|count| *count == 0)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expected, lost, duplicated, out_of_order, repeated_keys, overlaps } = self;
        write!(f, "{expected} expected: {lost} lost, {duplicated} duplicated, {out_of_order} out of order, ")?;
        write!(f, "{repeated_keys} repeated surrogate keys, {overlaps} overlaps")
    }
}

/// One member's events. The output only chooses which lane goes next; each lane keeps its own order.
fn predict(mut lanes: BTreeMap<Lane, VecDeque<Action>>, found: &[Gist]) -> Vec<Gist> {
    let (mut events, mut current) = (Vec::new(), None);
    let mut inserted = found.iter().filter(|gist| gist.0 == Kind::Insert).map(|gist| gist.1);
    loop {
        lanes.retain(|_, actions| !actions.is_empty());
        let next_tier = inserted.next();
        let is_next =
            |actions: &VecDeque<_>| matches!(actions[0], Action::Set { tier, .. } if Some(Some(tier)) == next_tier);
        let lane = lanes.values().position(is_next).unwrap_or(0);
        let Some(action) = lanes.values_mut().nth(lane).and_then(VecDeque::pop_front) else { return events };
        let after = if let Action::Set { tier, phone } = action { Some((tier, phone)) } else { None };
        let gist = |kind, (tier, phone)| (kind, Some(tier), Some(phone));
        match (std::mem::replace(&mut current, after), after) {
            (before, after) if before == after => {}
            (Some(before), Some(after)) if before.0 == after.0 => events.push(gist(Kind::Overwrite, after)),
            (before, after) => {
                events.extend(before.map(|row| gist(Kind::Expire, row)));
                events.extend(after.map(|row| gist(Kind::Insert, row)));
            }
        }
    }
}

/// Counts one member's events that do not follow from the one before.
fn misfits(events: &[Event]) -> usize {
    let time = |text: &Option<String>| text.as_ref().map(|text| text.parse::<Timestamp>().unwrap());
    let fits = |before: Option<&Event>, event: &Event| {
        let (from, to) = (time(&event.valid_from), time(&event.valid_to));
        let ends_well = if event.event == Kind::Expire { to > from } else { to.is_none() };
        ends_well
            && match (before, event.event) {
                (None, kind) => kind == Kind::Insert && event.version == Some(1),
                (Some(before), Kind::Insert) => {
                    time(&before.valid_to).is_some_and(|end| Some(end) <= from)
                        && event.version == before.version.map(|version| version + 1)
                }
                (Some(before), _) => {
                    let version = |event: &Event| (event.surrogate_key, event.version, event.valid_from.clone());
                    before.valid_to.is_none() && version(before) == version(event)
                }
            }
    };
    let befores = [None].into_iter().chain(events.iter().map(Some));
    befores.zip(events).filter(|(before, event)| !fits(*before, event)).count()
}
