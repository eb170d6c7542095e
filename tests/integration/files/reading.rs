//! Files as people save them.

use serde_json::json;

use super::*;

#[track_caller]
fn read(name: &str, contents: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
    let project = customers(&[]);
    project.write(name, contents);
    project.run(&[&["apply", name], flags].concat())
}

fn rows(outcome: Outcome) -> Value {
    pick(&outcome.json_lines(), &["id", "tier", "phone"])
}

#[test]
fn one_table_reads_the_same_however_it_was_saved() {
    let plain = "id,tier,phone\n1,Émail,007\n2,NA,\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let texts = [
        plain.to_owned(),
        plain.trim_end().to_owned(),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace(',', ";"),
        plain.replace(',', "\t"),
        plain.replace(',', "|"),
        plain.replace(',', ", "),
        plain.replace('\n', ",\n"),
        plain.replace('\n', "\n\n,,\n"),
        plain.replace("id,tier,phone", "ID, Tier ,PHONE"),
        plain.replace("2,", "\u{feff}id,tier,phone\n2,"),
        format!("\u{feff}{plain}"),
        format!("{plain}\x1a"),
        format!("sep=;\n{}", plain.replace(',', ";")),
        format!("Customers; by tier,,\nAs of March, 2024\n\n{plain}"),
        "\"phone\",\"note\",\"id\",\"tier\"\n\"007\",\"a, \"\"b\"\"\nc\",\"1\",\"Émail\"\n\"\",\"\",\"2\",\"NA\"\n"
            .to_owned(),
        "\u{feff}\n{\"id\":1,\"tier\":\"Émail\",\"phone\":\"007\"}\r\n\r\n{\"ID\":\"2\",\"tier\":\"NA\"}".to_owned(),
    ];
    let expected = json!([[1, "Émail", "007"], [2, "NA", null]]);
    for bytes in texts.into_iter().map(String::into_bytes).chain([utf16(&format!("\u{feff}{plain}"))]) {
        assert_eq!(rows(read("in.txt", &bytes, &[]).exits(0)), expected, "{:?}", String::from_utf8_lossy(&bytes));
    }
    assert_eq!(rows(read("in.csv", plain.replace(',', "~"), &["--separator", "~"]).exits(0)), expected);
    assert_eq!(rows(read("in.csv", utf16(plain), &["--encoding", "utf-16le"]).exits(0)), expected);
    read("in.csv", utf16(plain), &[]).exits(1).says("--encoding utf-16le");
}

#[test]
fn another_encoding_is_refused_until_it_is_named() {
    let latin = b"id,tier,phone\n1,gold,\n2,\xc9mail,\n";
    assert_eq!(read("in.csv", latin, &[]).exits(1).says("line 3").says("--encoding").stdout, "");
    assert_eq!(rows(read("in.csv", latin, &["--encoding", "latin1"]).exits(0))[1][1], "Émail");
    read("in.csv", latin, &["--encoding", "klingon"]).exits(2);
}

#[test]
fn quoted_cells_keep_their_text_and_lines_are_counted_through_them() {
    let text = "Title\r\nid,tier,phone\r\n1,\"a,\"\"b\"\"\nc\",5\" disk\r\n\r\nx,gold,\r\n3,\"a\"b,\r\n";
    let outcome = read("in.csv", text, &[]).exits(3).says("line 6: column `id`").says("line 7: a cell goes on");
    assert_eq!(rows(outcome), json!([[1, "a,\"b\"\nc", "5\" disk"]]));
}

#[test]
fn rows_that_cross_the_reads_of_a_file_are_whole() {
    let body: String = (0..20_000).map(|id| format!("{id},\"é\r\n\"\"{id}\",5\r\n")).collect();
    let outcome = read("in.csv", format!("id,tier,phone\r\n{body}x,,\r\n"), &[]).exits(3).says("line 40002:");
    assert_eq!(rows(outcome), (0..20_000).map(|id| json!([id, format!("é\r\n\"{id}"), "5"])).collect::<Value>());
}

#[test]
fn a_quote_that_swallows_rows_refuses_the_file() {
    for rest in ["3,gold,555\n", "3,gold,\"555\"\n"] {
        let outcome = read("in.csv", format!("id,tier,phone\n1,gold,\n2,gold,\"555\n{rest}"), &[]);
        assert_eq!(outcome.exits(1).says("line 3: a quote is not closed").stdout, "");
    }
}

#[test]
fn a_header_that_lacks_a_column_is_an_error_that_names_the_nearest_field() {
    let outcome = read("in.csv", "id,teir,phone,city\n1,gold,,Oslo\n", &[]).exits(1);
    assert_eq!(outcome.says("no field `tier` for column `tier`; did you mean `teir`?").stdout, "");
}

#[test]
fn a_header_with_one_name_twice_is_refused() {
    read("in.csv", "id,tier,phone,Tier\n1,a,,b\n", &[]).exits(1).says("`tier` and `Tier`");
}

#[test]
fn what_is_neither_format_gets_a_quick_refusal() {
    read("in.json", "[{\"id\":1}]", &[]).exits(1).says("JSON array");
    read("in.json", "{\n  \"id\": 1\n}\n", &[]).exits(1).says("span lines");
    read("in.xlsx", b"PK\x03\x04\xff", &[]).exits(1).says("workbook");
    read("in.csv", csv(&[format!("1,{}", "x".repeat(5 << 20))]), &[]).exits(1).says("line 2: the row has more than");
    customers(&[]).run(&["apply", "absent.csv"]).exits(1).says("cannot read absent.csv");
}

#[test]
fn cells_can_be_matched_by_position_with_or_without_a_header() {
    let project = Project::new(&config("[{matching: {by_position: true}}]", &[]));
    let headed = project.run_with_stdin(&["apply", "-"], "Export;;\na;b;c\n1;gold;5\n2;tin;6\n").exits(0);
    assert_eq!(rows(headed), json!([[1, "gold", "5"], [2, "tin", "6"]]));
    let bare = project.run_with_stdin(&["apply", "--no-header", "-"], "3,,\n4,tin,6\n").exits(0);
    assert_eq!(rows(bare), json!([[3, null, null], [4, "tin", "6"]]));
    read("in.csv", "1,gold,\n", &["--no-header"]).exits(2).says("by_position");
}

#[test]
fn negative_numbers_are_read_as_spreadsheets_show_them() {
    let outcome = read("in.csv", csv(&["\u{2212}1,a", "(2),a", "3-,a", "(-4),a"]), &[]).exits(3).says("line 5");
    assert_eq!(pick(&outcome.json_lines(), &["id"]), json!([[-1], [-2], [-3]]));
}
