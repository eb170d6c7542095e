//! A record that could not be applied, byte for byte, with headers that say where it came from and what is wrong.

use super::{Origin, Replay};
use crate::codec::Record;
use crate::config::Dimension;
use crate::dimension::Fault;

pub const CODE_HEADER: &str = "dimstream.error.code";
pub const MESSAGE_HEADER: &str = "__connect.errors.exception.message";
pub(super) const FILE_HEADER: &str = "dimstream.file";
/// The first of our headers, which follow the record's own.
pub const TOPIC_HEADER: &str = "__connect.errors.topic";
pub const PARTITION_HEADER: &str = "__connect.errors.partition";
pub const OFFSET_HEADER: &str = "__connect.errors.offset";
const SOURCE_HEADER: &str = "dimstream.source";
const TIMESTAMP_HEADER: &str = "dimstream.timestamp";
const APPLIED_HEADER: &str = "dimstream.applied";
const WHOLE_HEADER: &str = "dimstream.whole";

#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

/// A dead letter, read back.
#[derive(Clone, Copy, Debug)]
pub struct Rejection<'a> {
    pub replay: Replay<'a>,
    pub source: &'a str,
    pub code: &'a str,
    pub message: &'a str,
    pub applied: bool,
    /// Why it cannot be replayed under any config.
    pub obstacle: Option<&'static str>,
}

impl DeadLetter {
    /// `applied` says that the rest of the record took effect. Where it would not fit in `limit` bytes, only the
    /// headers that say where to find it are kept.
    pub fn new(
        record: &Record<'_>,
        origin: Origin<'_>,
        dimension: &Dimension,
        fault: &Fault,
        applied: bool,
        limit: usize,
    ) -> Self {
        let size = [record.key, record.value].into_iter().flatten().map(<[u8]>::len).sum::<usize>()
            + record
                .headers()
                .iter()
                .map(|header| 16 + header.name.len() + header.value.map_or(0, <[u8]>::len))
                .sum::<usize>();
        let fits = size + 4096 <= limit;
        let ours = [
            (TOPIC_HEADER, origin.topic.to_owned()),
            (PARTITION_HEADER, origin.partition.to_string()),
            (OFFSET_HEADER, record.offset.to_string()),
            ("__connect.errors.connector.name", format!("dimstream-{}", dimension.name)),
            ("__connect.errors.task.id", "0".into()),
            ("__connect.errors.stage", "TASK_PUT".into()),
            ("__connect.errors.class.name", "dimstream".into()),
            ("__connect.errors.exception.class.name", fault.code.name().into()),
            (MESSAGE_HEADER, fault.message.clone()),
            (CODE_HEADER, fault.code.name().into()),
            (SOURCE_HEADER, dimension.sources[origin.source].name.clone()),
            (TIMESTAMP_HEADER, record.timestamp.to_string()),
            (APPLIED_HEADER, applied.to_string()),
            (WHOLE_HEADER, fits.to_string()),
        ];
        let own = record.headers().iter().filter(|_| fits);
        let own = own.map(|header| (String::from_utf8_lossy(header.name).into_owned(), header.value.map(Vec::from)));
        let headers = own.chain(ours.map(|(name, value)| (name.to_owned(), Some(value.into_bytes())))).collect();
        let kept = |bytes: Option<&[u8]>| bytes.filter(|_| fits).map(Vec::from);
        Self { key: kept(record.key), value: kept(record.value), headers }
    }

    /// The text of one of our headers. The record's own come first, and may have the same names.
    pub fn header(&self, name: &str) -> String {
        let found = self.headers.iter().rfind(|(own, _)| own == name);
        String::from_utf8_lossy(found.and_then(|(_, value)| value.as_deref()).unwrap_or_default()).into_owned()
    }
}

impl<'a> Rejection<'a> {
    /// `None` for a record that is no dead letter of ours.
    pub fn read(letter: &Record<'a>) -> Option<Self> {
        let first_of_ours = letter.headers().iter().rposition(|header| header.name == TOPIC_HEADER.as_bytes())?;
        let (own, ours) = letter.headers().split_at(first_of_ours);
        let text = |name: &str| str::from_utf8(ours.iter().find(|header| header.name == name.as_bytes())?.value?).ok();
        let (offset, timestamp) = (text(OFFSET_HEADER)?.parse().ok()?, text(TIMESTAMP_HEADER)?.parse().ok()?);
        let record = Record { offset, timestamp, headers: own.into(), ..*letter };
        let obstacle = if text(WHOLE_HEADER)? != "true" {
            Some("it was too large to keep; send it again from its source")
        } else {
            let is_row = own.iter().any(|header| header.name == FILE_HEADER.as_bytes());
            is_row.then_some("it is a row of a file; mend the file and publish it again")
        };
        Some(Self {
            replay: Replay {
                topic: text(TOPIC_HEADER)?,
                partition: text(PARTITION_HEADER)?.parse::<u16>().ok()?.into(),
                record,
            },
            source: text(SOURCE_HEADER)?,
            code: text(CODE_HEADER)?,
            message: text(MESSAGE_HEADER)?,
            applied: text(APPLIED_HEADER)? == "true",
            obstacle,
        })
    }
}
