//! What dimstream writes for itself: heads, pages and inbox letters. Damage must be told, and never followed.

use dimstream::codec::Header;
use dimstream::codec::file::Shape;
use dimstream::codec::json::JsonWriter;
use dimstream::pipeline::inbox::{self, Letter, Parcel};
use dimstream::pipeline::{FileLabel, Intake, LocalStore, Origin, Outbox, SentRow, Shard};
use dimstream::state::{Key, MemoryDisk, StoredPast};

use super::mutator::fuzz;
use super::*;

type Stored = Vec<(Vec<u8>, Vec<u8>)>;

pub fn empty_shard() -> Shard {
    let dimension = dimension(
        "columns: {id: long, tier: string, price: 'decimal(9,2)', born: date, seen: timestamp, opens: time},
         system_columns: {updated_at: true, previous_surrogate_key: true},
         sources: [{topic: t, time_column: at, sequence_column: n, time_format: epoch_seconds, delete_when: {n: 7}}]",
    );
    LocalStore::on(Arc::new(MemoryDisk::default())).shard(&dimension).unwrap()
}

/// The head and the pages of a member with a long history.
fn stored_member() -> Stored {
    let mut intake = Intake::new(empty_shard());
    for n in 0..30 {
        let row = serde_json::json!({
            "id": 1, "tier": n / 2, "price": "1.25", "born": "1990-02-03", "seen": n / 4, "opens": "09:30", "at": n, "n": n,
        });
        let (row, origin) = (row.to_string(), Origin { source: 0, topic: "t", partition: 0 });
        let record = Record { offset: n, ..with_value(row.as_bytes()) };
        intake.take(origin, &[record], 1, &mut Bump::new(), &mut Outbox::default()).unwrap();
    }
    intake.shard.state.uncommitted().map(|(key, value)| (key.to_vec(), value.to_vec())).collect()
}

/// Fuzzes the first stored record that `is_target` picks, and reads the member as `export` does.
fn fuzz_stored(is_target: fn(Key<'_>) -> bool) {
    let (stored, mut shard) = (stored_member(), empty_shard());
    let find = |picks: fn(Key<'_>) -> bool| stored.iter().find(|(key, _)| picks(Key::decode(key).unwrap())).unwrap();
    let ((target, seed), (head, _)) = (find(is_target), find(|key| matches!(key, Key::Head(_))));
    let binding = shard.binding.clone();
    let (table, writer) = (&binding.dimension.rules.table, JsonWriter::new(&binding.dimension.rules.table));
    fuzz(&[seed], "", |bytes| {
        shard.state.clear().unwrap();
        let records = stored.iter().map(|(key, value)| (&key[..], if key == target { bytes } else { value }));
        shard.state.replay(records).unwrap();
        let arena = Bump::new();
        let Ok(member) = shard.state.member(&head[1..], &arena).and_then(StoredPast::whole) else { return false };
        member.versions().for_each(|version| writer.write_row(table, &version, &mut Vec::new()));
        true
    });
}

#[test]
fn heads() {
    fuzz_stored(|key| matches!(key, Key::Head(_)));
}

#[test]
fn pages() {
    fuzz_stored(|key| matches!(key, Key::Page(..)));
}

fn parcel_letter(parcel: &Parcel<'_>, records: &[Record<'_>]) -> Vec<u8> {
    let mut letter = Vec::new();
    parcel.write(&mut letter);
    records.iter().for_each(|record| inbox::write_record(record, &mut letter));
    letter
}

#[test]
fn letters() {
    let row = br#"{"id":1,"at":5,"n":1}"#;
    let record =
        Record { key: Some(b"1"), headers: [Header { name: b"h", value: None }][..].into(), ..with_value(row) };
    let parcel = Parcel { topic: "t", partition: 0, from: 0, to: 2 };
    let label = FileLabel {
        source: "t".into(),
        name: "f".into(),
        shape: Shape::JsonLines,
        time: 9,
        is_dated: true,
        snapshot: 1,
    };
    let mut rows = inbox::rows_opening(&label);
    SentRow { line: 1, repeats: None, text: row }.write(&mut rows);
    let seeds = [
        parcel_letter(&parcel, &[record, Record { offset: 1, value: None, ..record }]),
        rows,
        inbox::snapshot_end(&label),
    ];
    let binding = empty_shard().binding;
    fuzz(&seeds, "", |bytes| {
        let arena = Bump::new();
        let Ok(letter) = Letter::decode(bytes, &arena) else { return false };
        if let Letter::Parcel(parcel, records) = letter {
            let again = parcel_letter(&parcel, &records);
            let same = |a: &Parcel, b: &[Record]| *a == parcel && format!("{b:?}") == format!("{records:?}");
            assert!(matches!(Letter::decode(&again, &arena), Ok(Letter::Parcel(a, b)) if same(&a, &b)));
        }
        let mut intake = Intake::new(Shard::open(binding.clone(), 0, Arc::new(MemoryDisk::default())).unwrap());
        _ = intake.take_letter(bytes, 1, &mut Bump::new(), &mut Outbox::default());
        true
    });
}
