//! How a file is written, where that cannot be told from the file.

use clap::Args;
use encoding_rs::Encoding;

use crate::codec::file::FileOptions;

#[derive(Debug, Args)]
pub struct FileFlags {
    /// The encoding of files with no byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// The separator of CSV, or `tab` [default: whichever of , ; | and tab the header has]
    #[arg(long, value_name = "CHARACTER", value_parser = separator)]
    separator: Option<u8>,
}

impl FileFlags {
    pub fn options(&self) -> FileOptions {
        FileOptions { encoding: self.encoding, separator: self.separator, no_header: false }
    }
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    let known = Encoding::for_label_no_replacement(name.as_bytes());
    known.ok_or("it is no encoding such as utf-8, utf-16le, windows-1252, latin1 or shift_jis")
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [character] if !b"\"\r\n".contains(character) => Ok(*character),
        _ => Err("it must be one ASCII character other than a quote, or `tab`"),
    }
}
