//! A record that could not be applied, byte for byte, with headers that say where it came from and what is wrong.

use super::Origin;
use crate::codec::Record;
use crate::config::Dimension;
use crate::dimension::Fault;

pub const CODE_HEADER: &str = "dimstream.error.code";
pub const MESSAGE_HEADER: &str = "__connect.errors.exception.message";

#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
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
                .headers
                .iter()
                .map(|header| 16 + header.name.len() + header.value.map_or(0, <[u8]>::len))
                .sum::<usize>();
        let fits = size + 4096 <= limit;
        let ours = [
            ("__connect.errors.topic", origin.topic.to_owned()),
            ("__connect.errors.partition", origin.partition.to_string()),
            ("__connect.errors.offset", record.offset.to_string()),
            ("__connect.errors.connector.name", format!("dimstream-{}", dimension.name)),
            ("__connect.errors.task.id", "0".into()),
            ("__connect.errors.stage", "TASK_PUT".into()),
            ("__connect.errors.class.name", "dimstream".into()),
            ("__connect.errors.exception.class.name", fault.code.name().into()),
            (MESSAGE_HEADER, fault.message.clone()),
            (CODE_HEADER, fault.code.name().into()),
            ("dimstream.source", dimension.sources[origin.source].name.clone()),
            ("dimstream.timestamp", record.timestamp.to_string()),
            ("dimstream.applied", applied.to_string()),
            ("dimstream.whole", fits.to_string()),
        ];
        let own = record.headers.iter().filter(|_| fits);
        let own = own.map(|header| (String::from_utf8_lossy(header.name).into_owned(), header.value.map(Vec::from)));
        let headers = own.chain(ours.map(|(name, value)| (name.to_owned(), Some(value.into_bytes())))).collect();
        let kept = |bytes: Option<&[u8]>| bytes.filter(|_| fits).map(Vec::from);
        Self { key: kept(record.key), value: kept(record.value), headers }
    }
}
