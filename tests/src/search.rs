//! Looks for a text in files.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use rusqlite::{Connection, OpenFlags};

/// The files below `folder` that hold `text`, the store's compressed events included. Links are not followed.
pub fn files_holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    let search = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_holding(&entry.path(), text),
        Ok(kind) if kind.is_file() && String::from_utf8_lossy(&contents(&entry.path())).contains(text) => {
            vec![entry.path()]
        }
        _ => Vec::new(),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(search).collect()
}

fn contents(file: &Path) -> Vec<u8> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if !name.starts_with("store.db") {
        return fs::read(file).unwrap_or_default();
    }
    // Closing a database's file would drop the locks that a core in this process holds on it.
    let mut bytes = Command::new("cat").arg(file).output().expect("cat runs").stdout;
    if name == "store.db" {
        bytes.extend(compressed_events(file).expect("the store can be read"));
    }
    bytes
}

fn compressed_events(store: &Path) -> rusqlite::Result<Vec<u8>> {
    let db = Connection::open_with_flags(store, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut blobs = db.prepare(
        "SELECT lines FROM events WHERE typeof(lines) = 'blob'
         UNION ALL SELECT natives FROM events WHERE typeof(natives) = 'blob'",
    )?;
    let blobs: Vec<Vec<u8>> = blobs.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    Ok(blobs.iter().flat_map(|blob| lz4_flex::decompress_size_prepended(blob).expect("it is LZ4")).collect())
}
