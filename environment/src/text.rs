//! The user's own text files.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use rustix::fs::{Mode, OFlags};

/// Reads a regular file of UTF-8, without its byte order mark. One over `max_bytes` is refused unread.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    // Without NONBLOCK, opening a FIFO would wait for ever.
    let file = File::from(rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > max_bytes {
        return Err(io::Error::other(format!("it is not a file of at most {} MiB", max_bytes >> 20)));
    }
    let text = io::read_to_string(file.take(max_bytes)).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => io::Error::new(error.kind(), "it is not UTF-8; save it as UTF-8"),
        _ => error,
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
