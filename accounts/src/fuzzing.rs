//! What the target in `fuzz/` runs. It panics where a property does not hold.

use std::time::Duration;

use crate::{login::screen, secret, tokens::Tokens};

/// Reads the input as a login command's output, and as a pasted token.
pub fn login(input: &[u8]) {
    let text = screen::plain(input);
    assert!(!text.contains(char::is_control), "{text:?}");
    for with_code in [false, true] {
        if let Some((url, code)) = screen::instructions(&text, "http", with_code) {
            assert!(url.starts_with("http") && !url.contains(char::is_whitespace) && code.is_some() == with_code);
        }
    }

    let pasted = String::from_utf8_lossy(input);
    let _ = secret::one_word(&pasted);
    if let Ok(tokens) = Tokens::parse(&pasted.as_ref().into()) {
        let _ = (tokens.identity(), tokens.due_at(Duration::from_secs(60)));
        assert_eq!(Tokens::parse(&tokens.to_secret()).unwrap().access_token(), tokens.access_token());
    }
}
