//! Input past a stated limit is refused without the memory that it asks for, and sound input needs none.

use dimstream::codec::MAX_RECORD_BYTES;
use dimstream::pipeline::inbox::Letter;
use dimstream::state::StoredPast;
use dimstream::state::bytes::put_signed;

use super::allocator::watch;
use super::*;

const HUGE: i64 = 1 << 40;

fn longs(numbers: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|number| put_signed(*number, &mut bytes));
    bytes
}

#[track_caller]
fn assert_refused(dimension: &Dimension, value: &[u8], code: Code) {
    let mut decoder = Decoder::new(&dimension.sources[0]);
    let (decoded, allocations) = watch(|| decode(&mut decoder, dimension, &with_value(value)));
    assert_eq!(decoded, Err(code));
    assert!(allocations.largest < 16 << 10, "{allocations:?}");
}

fn avro_with(of_type: &str, column: &str) -> Arc<Dimension> {
    let schema = format!(r#"{{"type":"record","name":"R","fields":[{{"name":"v","type":{of_type}}}]}}"#);
    avro::reading(&schema, &format!("columns: {{id: long, {column}: json}}"))
}

#[test]
fn json_that_is_too_large_or_too_deep() {
    let dimension = dimension("columns: {id: long, wanted: json}");
    assert_refused(&dimension, &vec![b' '; MAX_RECORD_BYTES + 1], Code::TooLarge);
    for (name, opening) in [("wanted", "["), ("other", "["), ("schema", "{\"fields\":[")] {
        assert_refused(&dimension, format!("{{\"{name}\":{}", opening.repeat(100_000)).as_bytes(), Code::TooDeep);
    }
}

#[test]
fn avro_lengths_counts_and_depths_whether_the_field_is_wanted_or_not() {
    let doubling = (0..18).fold(r#"{"type":"record","name":"N0","fields":[]}"#.to_owned(), |inner, level| {
        let fields = format!(r#"[{{"name":"a","type":{inner}}},{{"name":"b","type":"N{level}"}}]"#);
        format!(r#"{{"type":"record","name":"N{}","fields":{fields}}}"#, level + 1)
    });
    let empties = format!(r#"{{"type":"array","items":{doubling}}}"#);
    for (of_type, data, code) in [
        (r#""string""#, longs(&[HUGE]), Code::Malformed),
        (r#""bytes""#, longs(&[i64::MIN]), Code::Malformed),
        (r#"{"type":"fixed","name":"F","size":4000000000}"#, longs(&[0]), Code::Malformed),
        (r#"{"type":"array","items":"null"}"#, longs(&[HUGE, 0]), Code::TooLarge),
        (r#"{"type":"map","values":"long"}"#, longs(&[i64::MIN, HUGE]), Code::TooLarge),
        (r#"{"type":"array","items":"long"}"#, longs(&[1_000_000, 1, 2]), Code::Malformed),
        (r#"["null","R"]"#, vec![2; 100_000], Code::TooDeep),
        (r#""R""#, vec![0], Code::TooDeep),
    ] {
        ["v", "other"].into_iter().for_each(|column| assert_refused(&avro_with(of_type, column), &data, code));
    }
    assert_refused(&avro_with(&empties, "other"), &longs(&[1000, 0]), Code::TooLarge);
}

#[test]
fn avro_that_would_swell_as_json_stops_at_the_limit() {
    let symbol = "a".repeat(10_000);
    let dimension =
        avro_with(&format!(r#"{{"type":"array","items":{{"type":"enum","name":"E","symbols":["{symbol}"]}}}}"#), "v");
    let value = [longs(&[100_000]), vec![0; 100_001]].concat();
    let (decoded, allocations) =
        watch(|| decode(&mut Decoder::new(&dimension.sources[0]), &dimension, &with_value(&value)));
    assert_eq!(decoded, Err(Code::TooLarge));
    assert!(allocations.largest <= 17 << 20, "{allocations:?}");
}

#[test]
fn stored_counts_are_not_believed() {
    let (shard, arena) = (stored::empty_shard(), Bump::new());
    let head = [&[1, 0, 0, 0, 0, 0][..], &longs(&[HUGE])].concat();
    let letter = [&[1, 1, 2, b't', 0, 0, 0, 0, 0, 0, 0][..], &longs(&[HUGE])].concat();
    let (refused, allocations) = watch(|| {
        [StoredPast::member(&shard.state, b"k", &head, &arena).is_err(), Letter::decode(&letter, &arena).is_err()]
    });
    assert!(refused == [true; 2] && allocations.largest < 4096, "{allocations:?}");
}

#[test]
fn a_sound_avro_record_is_decoded_with_no_allocation() {
    let fields = [
        ("long", r#""long""#, &b"\x02"[..]),
        ("long", r#""int""#, b"\x02"),
        ("string", r#"["null","string"]"#, b"\x02\x02a"),
        ("string", r#"{"type":"enum","name":"E","symbols":["a"]}"#, b"\x00"),
        ("boolean", r#""boolean""#, b"\x01"),
        ("float", r#""float""#, b"abcd"),
        ("double", r#""double""#, b"abcdefgh"),
        ("'decimal(9,2)'", r#"{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}"#, b"\x02a"),
        ("date", r#"{"type":"int","connect.name":"io.debezium.time.Date"}"#, b"\x02"),
        ("timestamp", r#"{"type":"long","logicalType":"timestamp-millis"}"#, b"\x02"),
        ("uuid", r#"{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}"#, &[1; 16]),
    ];
    let names = std::iter::once("id".to_owned()).chain((1..).map(|index| format!("f{index}")));
    let (columns, members): (Vec<_>, Vec<_>) = names
        .zip(fields)
        .map(|(name, (column, avro, _))| (format!("{name}: {column}"), format!(r#"{{"name":"{name}","type":{avro}}}"#)))
        .unzip();
    let schema = format!(r#"{{"type":"record","name":"R","fields":[{}]}}"#, members.join(","));
    let dimension = avro::reading(&schema, &format!("columns: {{{}}}", columns.join(", ")));
    let (value, arena) = (fields.map(|(_, _, data)| data).concat(), Bump::with_capacity(1 << 16));
    let mapper = Mapper { rules: &dimension.rules, source: &dimension.sources[0], arena: &arena };
    let mut decoder = Decoder::new(mapper.source);
    let mut decode = || assert!(matches!(decoder.decode(&with_value(&value), &mapper, 0), Ok(Decoded::Change(_))));
    decode();
    assert_eq!(watch(decode).1.count, 0);
}
