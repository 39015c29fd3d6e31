//! Reads a prompt and its images from the arguments, a file or stdin, within the limits that the host sets.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::Args;
use supermux_core::Prompt;

use crate::{
    failure::{Failure, Result},
    terminal::waiting::Waiting,
};

#[derive(Args)]
pub(crate) struct PromptSource {
    /// The prompt, or - to read it from stdin
    #[arg(value_name = "PROMPT", group = "source")]
    text: Option<String>,
    /// The prompt, even if it begins with a dash
    #[arg(long, value_name = "TEXT", group = "source", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Read the prompt from a UTF-8 file
    #[arg(long, value_name = "FILE", group = "source")]
    prompt_file: Option<PathBuf>,
    /// Attach a PNG, JPEG, GIF or WebP image; may be repeated
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,
}

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Line ends may shrink a file to half, so one that is longer than this cannot fit.
const MAX_FILE_BYTES: usize = 2 * Prompt::MAX_TEXT_BYTES + BYTE_ORDER_MARK.len();

const MAX_IMAGE_BYTES: usize = Prompt::MAX_IMAGE_BYTES / 4 * 3;

impl PromptSource {
    pub(crate) fn is_stdin(&self) -> bool {
        self.text.as_deref() == Some("-") || self.prompt_file.as_deref() == Some(Path::new("-"))
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.text.is_none() && self.prompt.is_none() && self.prompt_file.is_none() && self.image.is_empty()
    }

    pub(crate) fn read(&self) -> Result<Prompt> {
        if self.is_absent() {
            return Err(Failure::usage("a <PROMPT> is required: an argument, --prompt-file FILE, or - for stdin"));
        }
        let text = match &self.prompt_file {
            _ if self.is_stdin() => {
                let _waiting = Waiting::on_input("the prompt on stdin");
                read_text("the prompt on stdin", Ok(io::stdin()))?
            }
            Some(path) => read_text(&format!("the prompt file {}", path.display()), File::open(path))?,
            None => self.text.clone().or_else(|| self.prompt.clone()).unwrap_or_default(),
        };
        let mut prompt = match text.trim().is_empty() {
            true if self.image.is_empty() => return Err(Failure::usage("the prompt is empty")),
            true => Prompt::default(),
            false => Prompt::from(text),
        };
        let mut room = MAX_IMAGE_BYTES;
        for path in &self.image {
            let name = format!("the image {}", path.display());
            let bytes = read_within(&name, File::open(path), room)?
                .ok_or_else(|| Failure::usage(format!("{name} takes the images over the limit of 15 MiB")))?;
            let kind =
                image_type(&bytes).ok_or_else(|| Failure::usage(format!("{name} is not PNG, JPEG, GIF or WebP")))?;
            room -= bytes.len();
            prompt = prompt.with_image(kind, &bytes);
        }
        Ok(prompt)
    }
}

/// The text as a clean file would hold it: no byte order mark, and LF for CRLF.
pub(crate) fn read_text(name: &str, source: io::Result<impl Read>) -> Result<String> {
    let too_long = || Failure::usage(format!("{name} is over the limit of 1 MiB; let the agent read it as a file"));
    let bytes = read_within(name, source, MAX_FILE_BYTES)?.ok_or_else(too_long)?;
    let refuse = |why: &str| Failure::usage(format!("{name} {why}; save it as UTF-8"));
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(refuse("is UTF-16"));
    }
    if bytes.contains(&0) {
        return Err(refuse("has zero bytes, so it is UTF-16 or not text"));
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        refuse(&format!("is not UTF-8 in line {line}"))
    })?;
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).replace("\r\n", "\n");
    if text.len() > Prompt::MAX_TEXT_BYTES { Err(too_long()) } else { Ok(text) }
}

/// `None` as soon as there is more than `limit`.
fn read_within(name: &str, source: io::Result<impl Read>, limit: usize) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(count) => Ok((count <= limit).then_some(bytes)),
        Err(error) => Err(Failure::usage(format!("{name} cannot be read: {error}"))),
    }
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
