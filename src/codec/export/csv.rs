//! CSV in which null is an empty cell and the empty string is `""`, as PostgreSQL's `COPY` has them. The csv crate
//! cannot tell the two apart.

use crate::dimension::{Table, Value};

pub struct CsvWriter {
    pub guarded: u64,
    exact: bool,
    text: Vec<u8>,
}

impl CsvWriter {
    /// Writes the header.
    pub fn start(table: &Table, exact: bool, out: &mut Vec<u8>) -> Self {
        let mut writer = Self { guarded: 0, exact, text: Vec::new() };
        writer.write_row(table.fields.iter().map(|field| Value::Text(field.name.as_bytes())), out);
        writer
    }

    pub fn write_row<'v>(&mut self, values: impl Iterator<Item = Value<'v>>, out: &mut Vec<u8>) {
        for (index, value) in values.enumerate() {
            out.extend((index > 0).then_some(b','));
            match value {
                Value::Text(_) | Value::Json(_) | Value::Bytes(_) => self.write_free_text(value, out),
                _ => value.write_text(out),
            }
        }
        out.push(b'\n');
    }

    fn write_free_text(&mut self, value: Value<'_>, out: &mut Vec<u8>) {
        self.text.clear();
        value.write_text(&mut self.text);
        if !self.exact && is_formula(&self.text) {
            self.text.insert(0, b'\'');
            self.guarded += 1;
        }
        // Some spreadsheets split at semicolons and tabs too.
        let is_special = |byte: &u8| matches!(byte, b'"' | b',' | b';' | b'\t' | b'\r' | b'\n');
        if !self.text.is_empty() && !self.text.iter().any(is_special) {
            return out.extend_from_slice(&self.text);
        }
        out.push(b'"');
        for byte in &self.text {
            out.extend((*byte == b'"').then_some(b'"'));
            out.push(*byte);
        }
        out.push(b'"');
    }
}

/// Whether the text gets an apostrophe in front, which `import` takes off again.
pub fn is_formula(text: &[u8]) -> bool {
    // Text that looks guarded is guarded too, or it would lose an apostrophe of its own.
    let text = &text[text.iter().take_while(|byte| **byte == b'\'').count()..];
    match text.trim_ascii_start() {
        _ if matches!(text, [b'\t' | b'\r', ..]) => true,
        // A negative number, or a dash alone, is only shown.
        [b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        visible => matches!(visible, [b'=' | b'+' | b'@', ..]),
    }
}
