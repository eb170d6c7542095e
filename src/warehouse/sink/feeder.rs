//! Reads the topic and makes the next batch while the database works on the last.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, TrySendError};
use std::time::{Duration, Instant};

use bumpalo::Bump;

use super::batch::{Batch, Refusal};
use super::events::EventReader;
use super::lane::Lane;
use crate::codec::Undecoded;
use crate::kafka::{self, Cluster, Delivery, KafkaError, Partition, Reader, Tail};
use crate::warehouse::SinkError;

/// How long a batch that is not full waits for the rest of a backlog.
const LINGER: Duration = Duration::from_millis(500);

pub struct Feeder<'f> {
    pub cluster: &'f Cluster,
    pub topic: &'f str,
    pub events: EventReader<'f>,
    pub lanes: Vec<Lane>,
    pub batch_rows: usize,
    /// In microseconds: how old a record is before compaction can remove it. `None` if the topic is not compacted.
    pub compaction_lag: Option<i64>,
    /// Whether several workers may write to one partition, and so into the middle of each other's changes.
    pub is_shared: bool,
}

#[derive(Debug)]
pub struct Load {
    pub batch: Batch,
    /// What the offsets are once the batch is written. `None` if the table is not fit to be seen then.
    pub offsets: Option<Vec<i64>>,
}

/// The batch in the making, and the way to the writer.
struct Handover {
    writer: SyncSender<Load>,
    batch: Batch,
    sent: Option<Vec<i64>>,
    sent_at: Instant,
}

impl Feeder<'_> {
    /// Until `done` is set.
    pub fn run(mut self, writer: SyncSender<Load>, done: &AtomicBool) -> Result<(), SinkError> {
        let reader = Reader::new(&self.cluster.settings)?;
        let starts = (0..).zip(&self.lanes).map(|(index, lane)| (Partition::new(self.topic, index), lane.next));
        reader.start(&starts.collect::<Vec<_>>())?;
        let mut out = Handover { writer, batch: Batch::default(), sent: None, sent_at: Instant::now() };
        let (mut arena, mut at_end, mut wait) = (Bump::new(), vec![false; self.lanes.len()], Duration::ZERO);
        while !done.load(Ordering::Relaxed) {
            if let Some(fetched) = reader.fetch(wait) {
                arena.reset();
                for delivery in fetched.deliveries(&arena) {
                    at_end[delivery.partition as usize] = matches!(delivery.tail, Tail::End(_));
                    self.take(&delivery, &mut out, &arena)?;
                }
            }
            let offsets = self.offsets();
            let has_news = offsets.is_some() && (!out.batch.is_empty() || offsets != out.sent);
            wait = Duration::from_millis(if has_news { 5 } else { 100 });
            if has_news && (!at_end.contains(&false) || out.sent_at.elapsed() > LINGER) {
                out.offer(offsets);
            }
        }
        Ok(())
    }

    fn offsets(&self) -> Option<Vec<i64>> {
        self.lanes.iter().map(|lane| lane.is_settled.then_some(lane.next)).collect()
    }

    fn take(&mut self, delivery: &Delivery<'_>, out: &mut Handover, arena: &Bump) -> Result<(), SinkError> {
        let index = delivery.partition as usize;
        let whole_since = self.compaction_lag.map_or(i64::MIN, |lag| crate::stream::now().saturating_sub(lag));
        for record in delivery.records {
            let is_in_sequence = !self.is_shared && record.timestamp > whole_since;
            match self.events.read(record, arena) {
                Ok(event) => self.lanes[index].take(event, record.offset, is_in_sequence, &mut out.batch),
                Err(Undecoded::Fault(fault)) => {
                    out.batch.unreadable.push(Refusal { place: Some((delivery.partition, record.offset)), fault });
                }
                Err(Undecoded::Registry(trouble)) => return Err(trouble.into()),
            }
            if out.batch.is_full(self.batch_rows) {
                out.send(self.offsets());
            }
        }
        let partition = || Partition::new(self.topic, delivery.partition);
        match &delivery.tail {
            // The end may be the start of one worker's open transaction, in the middle of another's change.
            Tail::End(end) if self.is_shared && self.cluster.extents(&[partition()])?[0].end != *end => {}
            Tail::End(end) => self.lanes[index].cut(*end, &mut out.batch),
            Tail::OutOfRange => Err(KafkaError::Passing(format!("{} was trimmed as it was read", partition())))?,
            Tail::Trouble(passing @ KafkaError::Passing(_)) => kafka::warn(passing),
            Tail::Trouble(lasting) => Err(lasting.clone())?,
            Tail::More => {}
        }
        Ok(())
    }
}

impl Handover {
    /// Waits for the writer. If that has gone, the feeder is about to be ended too.
    fn send(&mut self, offsets: Option<Vec<i64>>) {
        self.writer.send(Load { batch: std::mem::take(&mut self.batch), offsets: offsets.clone() }).ok();
        (self.sent, self.sent_at) = (offsets, Instant::now());
    }

    /// Keeps the batch if the writer is busy, so that batches grow as the database slows.
    fn offer(&mut self, offsets: Option<Vec<i64>>) {
        match self.writer.try_send(Load { batch: std::mem::take(&mut self.batch), offsets: offsets.clone() }) {
            Err(TrySendError::Full(load)) => self.batch = load.batch,
            _ => (self.sent, self.sent_at) = (offsets, Instant::now()),
        }
    }
}
