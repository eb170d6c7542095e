//! Records that the connectors in the end-to-end tests do not write, or not on demand.

use bumpalo::Bump;
use serde_json::{Value as Json, json};

use crate::codec::{Decoded, Decoder, Header, Mapper, Record};
use crate::config::Plan;
use crate::dimension::{Action, Change, Mark, Position};

/// A record's value, and its headers.
type Sent<'s> = (Json, &'s [(&'s str, &'s str)]);

/// Gives each of one member's records to `visit`, as a change or as none.
fn decode(source: &str, records: &[Sent<'_>], mut visit: impl FnMut(Option<&Change<'_>>)) {
    let yaml = format!(
        "dimensions: {{d: {{key: [id], columns: {{id: int, n: int}}, sources: [{{envelope: debezium, {source}}}]}}}}"
    );
    let plan = Plan::parse("test", &yaml).unwrap();
    let (rules, source) = (&plan.dimensions[0].rules, &*plan.dimensions[0].sources[0]);
    let mut decoder = Decoder::new(source);
    for (value, headers) in records {
        let (arena, value) = (Bump::new(), (!value.is_null()).then(|| value.to_string()));
        let headers: Vec<_> = headers
            .iter()
            .map(|(name, value)| Header { name: name.as_bytes(), value: Some(value.as_bytes()) })
            .collect();
        let value = value.as_deref().map(str::as_bytes);
        let record = Record { key: Some(br#"{"id":1}"#), value, headers: headers[..].into(), ..Record::default() };
        match decoder.decode(&record, &Mapper { rules, source, arena: &arena }, 0).unwrap() {
            Decoded::Change(change) => visit(Some(&change)),
            _ => visit(None),
        }
    }
}

/// A letter for each record: an upsert, a delete, one that was resent, or `-` for no change.
fn fates(records: &[Sent<'_>]) -> String {
    fates_after(Mark::default(), records)
}

fn fates_after(mut mark: Mark, records: &[Sent<'_>]) -> String {
    let mut fates = String::new();
    decode("", records, |change| {
        fates.push(match change {
            None => '-',
            Some(change) if mark.has_seen(change) => 'r',
            Some(change) => {
                mark.advance(change);
                if change.action == Action::Delete { 'd' } else { 'u' }
            }
        });
    });
    fates
}

/// In one and the same millisecond, unless `source` says otherwise.
fn update(n: usize, source: &Json) -> Sent<'static> {
    let mut source = source.clone();
    source.as_object_mut().unwrap().entry("ts_ms").or_insert(json!(1000));
    (json!({"after": {"id": 1, "n": n}, "source": source, "op": "u"}), &[])
}

/// Updates with these `source`s, each to a value of its own.
fn updates(sources: &[&Json]) -> String {
    fates(&sources.iter().enumerate().map(|(n, source)| update(n, source)).collect::<Vec<_>>())
}

fn binlog(file: &str, pos: u32, row: u32) -> Json {
    json!({"file": format!("my.bin.{file}"), "pos": pos, "row": row})
}

#[test]
fn a_binary_log_orders_by_the_files_number_and_then_the_event() {
    let (a, b, c) = (binlog("999999", 800, 5), binlog("999999", 900, 0), binlog("1000000", 4, 0));
    let failed_over = json!({"file": "other.000001", "pos": 4, "row": 0, "ts_ms": 2000});
    assert_eq!(updates(&[&a, &b, &a, &c, &b, &failed_over]), "uururu");
}

#[test]
fn at_a_shared_position_only_the_last_change_again_is_resent() {
    let at = |n, row| update(n, &binlog("2", 4, row));
    assert_eq!(fates(&[at(1, 3), at(2, 0), at(1, 0), at(1, 0)]), "uuur");
    let delete = (json!({"before": {"id": 1}, "source": at(0, 0).0["source"], "op": "d"}), &[][..]);
    assert_eq!(fates(&[at(1, 3), delete.clone(), delete, at(1, 3)]), "udru");
}

#[test]
fn a_stored_position_with_a_rows_number_drops_nothing_of_its_event() {
    for stored in [[2, 4, 3, 0, 0, Position::SHARED], [2, 4, 3, 1, 0, 0]] {
        let mark = Mark { position: Position(stored), committed: 1_000_000, ..Mark::default() };
        assert_eq!(fates_after(mark, &[update(1, &binlog("2", 3, 9)), update(2, &binlog("2", 4, 0))]), "ru");
    }
}

#[test]
fn sql_server_orders_by_the_commit_then_the_change_and_the_serial_number() {
    let at = |commit: &str, change: &str, serial: Option<u32>| {
        let lsn = |end: &str| format!("00000027:{end}");
        json!({"commit_lsn": lsn(commit), "change_lsn": lsn(change), "event_serial_no": serial})
    };
    let (a, b) = (at("00000758:0009", "00000758:0003", Some(1)), at("00000758:0009", "00000758:0003", Some(2)));
    let began_earlier = at("00000ac0:0001", "00000100:000f", Some(1));
    assert_eq!(updates(&[&a, &b, &a, &b, &began_earlier, &b]), "uurrur");
    let uncounted = at("00000758:0009", "00000758:0003", None);
    assert_eq!(updates(&[&uncounted, &uncounted]), "uu");
}

#[test]
fn oracle_orders_by_the_commit_and_drops_nothing_that_shares_a_number() {
    let at = |commit: &str, own: &str| json!({"commit_scn": commit, "scn": own});
    let (a, b, began_earlier) = (at("99", "90"), at("99", "91"), at("100", "80"));
    assert_eq!(updates(&[&a, &a, &b, &a, &began_earlier, &b]), "uuurur");
}

#[test]
fn what_cannot_be_ordered_is_never_dropped() {
    let db2 = "00000000:0000033f:000000000003e5a2";
    for source in [json!({"scn": "5"}), json!({"lsn": 5}), json!({"commit_lsn": db2, "change_lsn": db2})] {
        assert_eq!(updates(&[&source, &source]), "uu");
    }
}

#[test]
fn a_tombstone_deletes_only_where_nothing_else_does() {
    let tombstone = || -> Sent<'_> { (Json::Null, &[]) };
    assert_eq!(fates(&[(json!({"after": {"id": 1}, "op": "c"}), &[]), tombstone()]), "u-");
    assert_eq!(fates(&[(json!({"id": 1, "__deleted": "true"}), &[]), tombstone()]), "d-");
    assert_eq!(fates(&[(json!({"id": 1}), &[]), (json!({"ts_ms": 5}), &[]), tombstone()]), "u-d");
}

#[test]
fn flattened_rows_are_known_as_resent_only_if_their_deletes_are_too() {
    let rewritten = |deleted: &str, lsn: u32| -> Sent<'_> {
        let sequence = format!("[1,{lsn}]");
        (json!({"id": 1, "__deleted": deleted, "__op": "u", "__sequence": sequence, "__source_ts_ms": 5}), &[])
    };
    assert_eq!(fates(&[rewritten("true", 2), rewritten("false", 3), rewritten("true", 2)]), "dur");

    let headers = |op, sequence| [("__op", op), ("__source_sequence", sequence), ("__source_ts_ms", "5")];
    let (delete, insert) = (headers("d", "[1,2]"), headers("c", "[1,3]"));
    let round: [Sent<'_>; 3] = [(Json::Null, &delete), (json!({"id": 1}), &insert), (Json::Null, &[("__op", "d")])];
    assert_eq!(fates(&[round.clone(), round].concat()), "du-rr-");

    let insert = json!({"id": 1, "__op": "c", "__sequence": "[1,3]", "__source_ts_ms": 5});
    assert_eq!(fates(&[(insert.clone(), &[]), (Json::Null, &[]), (insert, &[])]), "udu");
}

#[test]
fn in_time_order_a_delete_comes_at_its_commit_or_else_just_after_its_row() {
    let delete =
        |at: Json| -> Sent<'_> { (json!({"before": {"id": 1, "at": at}, "source": {"ts_ms": 7000}, "op": "d"}), &[]) };
    let (records, mut times) = ([delete(Json::Null), delete(json!(0)), delete(json!(7250))], Vec::new());
    decode("time_column: at, time_format: epoch_millis", &records, |change| times.push(change.unwrap().time));
    assert_eq!(times, [7_000_000, 7_000_000, 7_250_001]);
}
