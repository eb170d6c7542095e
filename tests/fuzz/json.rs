//! The JSON scanner, with serde_json as the oracle, and the readers of files.

use std::io::Cursor;
use std::path::Path;

use dimstream::codec::file::{FileOptions, FileReader, RowDecoder};
use dimstream::codec::json::JsonReader;
use dimstream::dimension::Raw;
use serde_json::Value;

use super::mutator::{JSON_WORDS, fuzz};
use super::*;

#[test]
fn the_scanner_agrees_with_serde_json() {
    let columns = "columns: {id: json, text: json, inner: {type: json, from: outer.inner}}";
    let dimension = dimension(&format!("{columns}, sources: [{{matching: {{case_sensitive: true}}}}]"));
    let source = &dimension.sources[0];
    let mut reader = JsonReader::new(source);
    let seeds = [
        r#"{"id":-12.5e3,"text":"a \"b\" \\ \u00e9\ud83d\ude00 ü","outer":{"inner":[1,{"x":null}],"y":true},"z":false}"#,
        " { \"text\" : \"say \\\"so\\\"\" ,\n\t\"skipped\" : [ [ ] , { } , \"\\/\" , 0 ] , \"id\" : 1234567890123 } ",
    ];
    fuzz(&seeds, JSON_WORDS, |bytes| {
        let (arena, oracle) = (Bump::new(), serde_json::from_slice::<Value>(bytes));
        let fields = match reader.read(bytes, source.spec.envelope, source, &arena) {
            Ok(payload) => payload.unwrap().fields,
            Err(fault) => {
                let is_object = oracle.is_ok_and(|json| json.is_object());
                assert!(!is_object || matches!(fault.code, Code::AmbiguousField | Code::TooDeep), "{fault}");
                return false;
            }
        };
        // Syntax alone: serde_json's values cannot hold 1e400, or half a surrogate pair.
        serde_json::from_slice::<&serde_json::value::RawValue>(bytes).unwrap();
        for (wanted, field) in source.wanted.fields.iter().zip(fields) {
            let pointer = format!("/{}", wanted.name.replace('.', "/"));
            let Some(expected) = oracle.as_ref().ok().and_then(|json| json.pointer(&pointer)) else { continue };
            let read = match *field {
                Raw::Null => Value::Null,
                Raw::Boolean(flag) => flag.into(),
                Raw::Text(text) => text.into(),
                Raw::Number(json) | Raw::Nested(json) => serde_json::from_str(json).unwrap(),
                other => panic!("{other:?} for {expected}"),
            };
            assert_eq!(&read, expected);
        }
        true
    });
}

#[test]
fn a_file_is_cut_into_rows_or_refused() {
    let dimension = dimension("columns: {id: long, name: string}");
    let seeds =
        ["Title,,\r\nid,name,x\r\n1,\"a \"\"b\"\"\nc\",\r\n2,é,\r\n", "sep=;\nid; name\n1; a\n", "{\"id\":1}\n"];
    fuzz(&seeds, "\" \"\" , ; | sep= \u{feff} { id é \u{1a}", |bytes| {
        let is_known = |name: &str| name == "id";
        let file = FileReader::new(Path::new("-"), Cursor::new(bytes.to_vec()), &FileOptions::default(), &is_known);
        let Ok(mut file) = file else { return false };
        let (source, mut applies) = (&dimension.sources[0], false);
        let mut decoder = RowDecoder::new(file.shape(), source);
        while let Ok(Some(row)) = file.next_row() {
            let mapper = Mapper { rules: &dimension.rules, source, arena: &Bump::new() };
            let is_change = matches!(decoder.decode(row.text, &mapper, 0, 0), Ok(Decoded::Change(_)));
            assert!(decoder.key(row.text, &mapper).is_some() || !is_change, "a change has a key");
            applies |= is_change;
        }
        applies
    });
}
