//! Shows users' values on a terminal without letting them drive it.

use comfy_table::presets::UTF8_FULL_CONDENSED;

pub fn table<'h>(header: impl IntoIterator<Item = &'h str>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(UTF8_FULL_CONDENSED).set_header(header.into_iter().map(inert));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| inert(&cell))));
    format!("{table}\n")
}

/// Spells out control characters, and those that break a line or turn the direction of the text after them.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
