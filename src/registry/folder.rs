//! A folder that stands in for a registry: the schema with id 7 is the file `7.avsc`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{Answer, RegistryError, SchemaId};

pub fn fetch(folder: &Path, id: SchemaId) -> Result<Answer, RegistryError> {
    let path = file(folder, id);
    match std::fs::read_to_string(&path).map(|text| Answer::parse(&[text])) {
        // A file can be mended, so its records are not given up on.
        Ok(Answer::Unusable(cause)) => Err(RegistryError::Refused(format!("{}: {cause}", path.display()))),
        Ok(found) => Ok(found),
        Err(error) if error.kind() == ErrorKind::NotFound && folder.is_dir() => Ok(Answer::Unknown),
        Err(error) => Err(refusal("read", &path, &error)),
    }
}

/// The id is a checksum of the text, so instances that do not share the folder still agree on it.
pub fn register(folder: &Path, schema: &str) -> Result<i32, RegistryError> {
    let id = (crc32fast::hash(schema.as_bytes()) >> 1) as i32;
    let path = file(folder, SchemaId::Number(id));
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut partial = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        partial.write_all(schema.as_bytes())?;
        partial.as_file().sync_all()?;
        Ok(partial.persist(&path).map(drop)?)
    };
    match std::fs::read_to_string(&path) {
        Ok(stored) if stored == schema => Ok(id),
        Ok(_) => Err(RegistryError::Refused(format!("{} holds another schema; put it back as it was", path.display()))),
        Err(_) => write().map(|()| id).map_err(|error| refusal("write", &path, &error)),
    }
}

fn file(folder: &Path, id: SchemaId) -> PathBuf {
    folder.join(format!("{id}.avsc"))
}

fn refusal(verb: &str, path: &Path, error: &io::Error) -> RegistryError {
    RegistryError::Refused(format!("cannot {verb} {}: {error}; check `schema_registry.dir`", path.display()))
}
