//! The flags that several commands share.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use encoding_rs::Encoding;

use crate::codec::file::FileOptions;
use crate::config::{ConfigError, Dimension, Plan};

#[derive(Debug, Args)]
pub struct ConfigFile {
    /// The config
    #[arg(long, short, global = true, value_name = "FILE", env = "DIMSTREAM_CONFIG", default_value = "dimstream.yaml")]
    pub config: PathBuf,
}

#[derive(Debug, Args)]
pub struct ChosenDimension {
    #[command(flatten)]
    config: ConfigFile,
    /// The dimension, if the config has several
    #[arg(long, value_name = "NAME")]
    dimension: Option<String>,
}

#[derive(Debug, Args)]
pub struct FileFlags {
    /// The encoding of files with no byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// The separator of CSV, or `tab` [default: whichever of , ; | and tab the header has]
    #[arg(long, value_name = "CHARACTER", value_parser = separator)]
    separator: Option<u8>,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Plan, ConfigError> {
        Plan::load(&self.config)
    }
}

impl ChosenDimension {
    pub fn load(&self) -> Result<(Plan, Arc<Dimension>), ConfigError> {
        let plan = self.config.load()?;
        let dimension = plan.dimension(self.dimension.as_deref())?.clone();
        Ok((plan, dimension))
    }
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
