//! Holds the code to the table of modules in docs/architecture.md.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Each module's row.
fn rows() -> BTreeMap<&'static str, usize> {
    let table = include_str!("../../docs/architecture.md").lines().skip_while(|line| !line.starts_with("| Module |"));
    let first_cells = table.map_while(|line| line.strip_prefix('|')?.split('|').next()).enumerate();
    first_cells.flat_map(|(row, cell)| cell.split('`').skip(1).step_by(2).map(move |name| (name, row))).collect()
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
    entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect()
}

#[test]
fn imports_point_down_the_table() {
    let (rows, source) = (rows(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let declared =
        include_str!("../../src/lib.rs").lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
    assert_eq!(declared.collect::<Vec<_>>(), Vec::from_iter(rows.keys().copied()));
    for (module, row) in &rows {
        for file in files_in(&source.join(module)) {
            for path in fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
                let used = path.split(|letter: char| !letter.is_alphanumeric()).next().unwrap();
                let is_below = rows.get(used).is_some_and(|theirs| theirs > row);
                assert!(used == *module || is_below, "{} imports `{used}`", file.display());
            }
        }
    }
}
