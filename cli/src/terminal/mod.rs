//! Line-by-line input and output: all that a command prints, and all that it asks the user.
//!
//! | Modules | Job |
//! |---|---|
//! | `output`, `writer`, `pager` | Stdout and stderr, for people or as JSON lines |
//! | `text`, `style` | Escaping an agent's text, and colours |
//! | `waiting`, `progress` | The progress line |
//! | `table`, `sessions`, `tasks`, `requests`, `patch`, `transcript` | Rendering that several commands and views share |
//! | `ask`, `dialogue`, `secret` | Reading the user's answers |
//! | `interrupt` | Ctrl-C |

pub(crate) mod ask;
pub(crate) mod dialogue;
pub(crate) mod interrupt;
pub(crate) mod output;
pub(crate) mod pager;
pub(crate) mod patch;
pub(crate) mod progress;
pub(crate) mod requests;
pub(crate) mod secret;
pub(crate) mod sessions;
pub(crate) mod style;
pub(crate) mod table;
pub(crate) mod tasks;
pub(crate) mod text;
pub(crate) mod transcript;
pub(crate) mod waiting;
pub(crate) mod writer;
