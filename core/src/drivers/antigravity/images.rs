//! Antigravity exits at an image block, so each image becomes a file that the prompt names.

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use crate::{
    driver::PrivateDir,
    drivers::context::utf8,
    error::{Error, Result},
    prompt::{Block, Prompt},
};

pub(super) fn stage(prompt: &Prompt, directory: &PrivateDir) -> Result<Prompt> {
    // Once they are files, the limits on images no longer apply.
    prompt.check()?;
    let attachments = directory.child("attachments")?;
    prompt.blocks().iter().try_fold(Prompt::default(), |staged, block| match block {
        Block::Text { text } => Ok(staged.with_text(text)),
        Block::Image { mime_type, data } => {
            let bytes = BASE64_STANDARD.decode(data).map_err(|error| Error::invalid_input(error.to_string()))?;
            // Named by content, so that a prompt which is sent again stays the same prompt.
            let name = format!("{}.{}", hex::encode(&Sha256::digest(&bytes)[..16]), extension(mime_type));
            attachments.write(&name, &bytes)?;
            Ok(staged.with_text(format!("[Attached image: {}]", utf8(&attachments.path().join(name))?)))
        }
    })
}

fn extension(mime_type: &str) -> String {
    let subtype = mime_type.trim_start_matches("image/").chars().take_while(char::is_ascii_alphanumeric);
    subtype.take(8).collect::<String>().to_ascii_lowercase()
}
