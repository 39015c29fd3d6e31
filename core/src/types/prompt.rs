//! What a host says to an agent.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const TITLE_CHARS: usize = 120;
const MAX_BLOCKS: usize = 1024;
const MAX_TYPE_BYTES: usize = 255;

/// Its first line that is not blank, without control characters.
pub(crate) fn title_of(prompt: &str) -> String {
    let line = prompt.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let words = line.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    words.flat_map(str::chars).filter(|character| !character.is_control()).take(TITLE_CHARS).collect()
}

/// Text and images for one turn. A string converts into one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Prompt {
    blocks: Vec<Block>,
}

/// One part of a [`Prompt`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Block {
    /// Plain text.
    Text {
        /// The text.
        text: String,
    },
    /// An image.
    Image {
        /// Such as `image/png`.
        mime_type: String,
        /// The image's bytes in standard base64.
        data: String,
    },
}

impl Prompt {
    /// The most text that a prompt may hold, in bytes.
    pub const MAX_TEXT_BYTES: usize = 1 << 20;
    /// The most image data that a prompt may hold, in bytes of base64.
    pub const MAX_IMAGE_BYTES: usize = 20 << 20;

    /// Appends text.
    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        self.blocks.push(Block::Text { text: text.into() });
        self
    }

    /// Appends an image.
    pub fn with_image(mut self, mime_type: impl Into<String>, bytes: &[u8]) -> Self {
        self.blocks.push(Block::Image { mime_type: mime_type.into(), data: BASE64_STANDARD.encode(bytes) });
        self
    }

    /// Adds a paragraph to its last text. As a part of its own, that would hide a slash command from some agents.
    pub(crate) fn with_paragraph(mut self, paragraph: &str) -> Self {
        let Some(Block::Text { text }) = self.blocks.last_mut() else { return self.with_text(paragraph) };
        text.extend(["\n\n", paragraph]);
        self
    }

    pub(crate) fn followed_by(mut self, more: Self) -> Self {
        self.blocks.extend(more.blocks);
        self
    }

    /// The parts, in order.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The text parts, a line break between each two.
    pub fn text(&self) -> String {
        self.texts().collect::<Vec<_>>().join("\n")
    }

    /// The names, in lower case, of what an agent may take for a command: a `/word` that begins a text part.
    pub(crate) fn slash_commands(&self) -> impl Iterator<Item = String> {
        let is_blank = |letter: char| letter.is_whitespace() || letter == '\u{feff}';
        let rests = self.texts().filter_map(move |text| text.trim_start_matches(is_blank).strip_prefix('/'));
        rests.filter_map(move |rest| rest.split(is_blank).find(|word| !word.is_empty())).map(str::to_lowercase)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Text { text } => Some(text.as_str()),
            Block::Image { .. } => None,
        })
    }

    /// Each image's type and base64.
    pub(crate) fn images(&self) -> impl Iterator<Item = (&str, &str)> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Image { mime_type, data } => Some((mime_type.as_str(), data.as_str())),
            Block::Text { .. } => None,
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.blocks.len() > MAX_BLOCKS {
            return Err(Error::invalid_input("the prompt is over the limit of 1,024 parts"));
        }
        if self.texts().map(str::len).sum::<usize>() > Self::MAX_TEXT_BYTES {
            return Err(Error::invalid_input("the prompt's text is over the limit of 1 MiB"));
        }
        if self.images().map(|(_, data)| data.len()).sum::<usize>() > Self::MAX_IMAGE_BYTES {
            return Err(Error::invalid_input("the prompt's images are over the limit of 20 MiB in base64"));
        }
        if self.images().next().is_none() && self.texts().all(|text| text.trim().is_empty()) {
            return Err(Error::invalid_input("the prompt is empty"));
        }
        for (mime_type, data) in self.images() {
            let is_image = mime_type.starts_with("image/") && mime_type.len() <= MAX_TYPE_BYTES;
            if !is_image || data.is_empty() || BASE64_STANDARD.decode(data).is_err() {
                return Err(Error::invalid_input(
                    "an image needs an `image/…` type of at most 255 bytes, and data in base64",
                ));
            }
        }
        Ok(())
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self::default().with_text(text)
    }
}

impl From<&str> for Prompt {
    fn from(text: &str) -> Self {
        Self::default().with_text(text)
    }
}
