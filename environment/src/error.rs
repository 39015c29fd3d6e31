use std::io;
use std::path::{Path, PathBuf};

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something that we would not have put there is in the way. It was left untouched.
    #[error("{path:?} is not safe to use: {reason}")]
    Unsafe {
        /// Where it is.
        path: PathBuf,
        /// What is wrong with it, such as "it is a symbolic link".
        reason: &'static str,
    },
    /// An MCP server cannot be configured as given. Nothing was written.
    #[error("the MCP server {name:?} is invalid: {reason}")]
    McpServer {
        /// Its name.
        name: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The system refused, or a name was not a single path component.
    #[error("{path:?}: {source}")]
    Io {
        /// What was being used.
        path: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
}

pub(crate) fn invalid(path: &Path, kind: io::ErrorKind, problem: impl Into<String>) -> Error {
    Error::Io { path: path.to_owned(), source: io::Error::new(kind, problem.into()) }
}

/// Names the path that a system error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}
