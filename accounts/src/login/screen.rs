//! Reads a login command's output. Its sentences change between versions; URLs and codes do not.

const ESCAPE: char = '\u{1b}';

/// The text without a terminal's control sequences. One that is cut off is left out.
pub(crate) fn plain(output: &[u8]) -> String {
    let (raw, mut text) = (String::from_utf8_lossy(output), String::new());
    let mut characters = raw.chars();
    while let Some(character) = characters.next() {
        match (character, (character == ESCAPE).then(|| characters.next()).flatten()) {
            (_, Some('[')) => {
                // Moving the cursor stands for blank space, and a colour does not.
                if characters.find(|last| ('@'..='~').contains(last)).is_some_and(|last| "BCEGH".contains(last)) {
                    text.push(' ');
                }
            }
            (_, Some(']')) => {
                if characters.find(|end| matches!(*end, '\u{7}' | ESCAPE)) == Some(ESCAPE) {
                    characters.next();
                }
            }
            (_, Some('(' | ')')) => _ = characters.next(),
            (ESCAPE, _) => {}
            (other, _) if other.is_control() => text.push(' '),
            (other, _) => text.push(other),
        }
    }
    text
}

/// The last URL before the code, or with no code wanted the first, and that code. A read can end
/// in the middle of either, so each counts only once something follows it.
pub(crate) fn instructions<'a>(text: &'a str, start: &str, with_code: bool) -> Option<(&'a str, Option<&'a str>)> {
    let ends_word = |character: char| character.is_whitespace() || "\"'<>".contains(character);
    let mut url = None;
    for word in text[..text.rfind(ends_word)?].split(ends_word) {
        if let Some(found) = word.find(start).map(|at| &word[at..]).filter(|found| is_url(found)) {
            if !with_code {
                return Some((found, None));
            }
            url = Some(found);
        } else if let Some((url, code)) = url.zip(device_code(word)) {
            return Some((url, Some(code)));
        }
    }
    None
}

fn is_url(word: &str) -> bool {
    word.len() <= 8192 && (word.starts_with("https://") || word.starts_with("http://"))
}

fn device_code(word: &str) -> Option<&str> {
    let code = word.trim_matches(|character: char| !character.is_alphanumeric());
    let is_group = |group: &str| {
        (3..=16).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
    };
    code.split_once('-').filter(|(left, right)| is_group(left) && is_group(right)).map(|_| code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_prefix_of_the_output_gives_half_a_url_or_half_a_code() {
        let device = "See https://help.example/ first.\n1. Open\n \x1b[94mhttps://a.example/device\x1b[0m\n\
            2. Enter this ONE-time code \x1b[90m(expires)\x1b[0m\n \x1b[94mAB12-CD345\x1b[0m\n";
        let link = "visit: \x1b]8;;https://c.example/?a=1\x1b\\https://c.example/?a=1\x1b]8;;\x07\r\nPaste > ";
        let cases = [
            (device, true, ("https://a.example/device", Some("AB12-CD345"))),
            (link, false, ("https://c.example/?a=1", None)),
            ("é\x1b[2Ghttps://d.example/x\x1b[1B", false, ("https://d.example/x", None)),
        ];
        for (output, with_code, expected) in cases {
            for end in 0..output.len() {
                let text = plain(&output.as_bytes()[..end]);
                assert!(instructions(&text, "https://", with_code).is_none_or(|found| found == expected), "{text:?}");
            }
            assert_eq!(instructions(&plain(output.as_bytes()), "https://", with_code), Some(expected));
        }
    }
}
