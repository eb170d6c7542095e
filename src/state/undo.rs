//! Makes many writes to a RocksDB count as one, also across a crash.
//!
//! Before the first, the database is copied by hard links to a folder beside it. While that copy exists it is the truth,
//! and opening the database puts it back.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Rocks, StateError};

#[derive(Debug)]
pub struct Undoable {
    pub rocks: Arc<Rocks>,
    folder: PathBuf,
}

impl Undoable {
    /// Undoes what was prepared for and not kept.
    pub fn open(folder: &Path, memory: u64) -> Result<Self, StateError> {
        let open =
            || Ok::<_, StateError>(Self { rocks: Arc::new(Rocks::open(folder, memory)?), folder: folder.into() });
        let parent = parent_of(folder);
        let around = fs::create_dir_all(parent).and_then(|()| File::open(parent));
        let around = around.map_err(|error| StateError::Disk(format!("{}: {error}", parent.display())))?;
        // Keeps others out while the database is closed to be replaced.
        around.lock()?;
        // Opening it shows that the copy's owner has ended.
        let opened = open()?;
        let undo = opened.undo();
        if !undo.exists() {
            return Ok(opened);
        }
        drop(opened);
        discard(folder)?;
        fs::rename(undo, folder)?;
        around.sync_all()?;
        open()
    }

    /// From now until `keep`, writes are provisional.
    pub fn prepare(&self) -> Result<(), StateError> {
        if !self.is_provisional() {
            self.rocks.copy_to(&self.undo())?;
            File::open(parent_of(&self.folder))?.sync_all()?;
        }
        Ok(())
    }

    pub fn keep(&self) -> Result<(), StateError> {
        if self.is_provisional() { discard(&self.undo()) } else { Ok(()) }
    }

    pub fn is_provisional(&self) -> bool {
        self.undo().exists()
    }

    fn undo(&self) -> PathBuf {
        self.folder.with_extension("undo")
    }
}

/// Removes a folder in one step, as far as anyone can see.
fn discard(folder: &Path) -> Result<(), StateError> {
    let discarded = folder.with_extension("discarded");
    if discarded.exists() {
        fs::remove_dir_all(&discarded)?;
    }
    fs::rename(folder, &discarded)?;
    File::open(parent_of(folder))?.sync_all()?;
    Ok(fs::remove_dir_all(discarded)?)
}

fn parent_of(folder: &Path) -> &Path {
    folder.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}
