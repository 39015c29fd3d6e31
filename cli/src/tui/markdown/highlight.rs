//! Colours comments, strings, numbers and keywords, a line at a time. Real grammars would add megabytes to the program.

use anstyle::Style;

use crate::{terminal::style, tui::wrapping::Row};

const KEYWORDS: &str = "as async await break case catch class const continue def default defer do done elif else enum esac \
    except export extends false False fi finally fn for from func function if impl import in interface lambda let loop \
    match mod mut new nil None null package private pub public raise return self static struct switch then this throw \
    trait true True try type use var void where while with yield SELECT FROM WHERE JOIN INSERT UPDATE DELETE CREATE";

pub(super) fn lines(language: &str, code: &str) -> Vec<Row> {
    let language = language.split([' ', ',']).next().unwrap_or_default().to_ascii_lowercase();
    let comment = match &*language {
        "sh" | "bash" | "zsh" | "shell" | "py" | "python" | "rb" | "ruby" | "toml" | "yaml" | "yml" | "dockerfile" => {
            "#"
        }
        "sql" | "lua" | "haskell" => "--",
        _ => "//",
    };
    // In Rust a single quote more often begins a lifetime.
    let quotes: &[char] = if matches!(&*language, "rs" | "rust") { &['"'] } else { &['"', '\'', '`'] };
    let line = |line: &str| match &*language {
        "" | "text" | "txt" | "console" | "md" | "markdown" => vec![(style::PLAIN, line.to_owned())],
        "diff" | "patch" => vec![(style::of_diff(line), line.to_owned())],
        _ => tokens(line, comment, quotes),
    };
    code.lines().map(line).collect()
}

fn tokens(mut rest: &str, comment: &str, quotes: &[char]) -> Row {
    let mut row = Row::new();
    while let Some(first) = rest.chars().next() {
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let begins_word = row.last().is_none_or(|(_, before)| before.ends_with([' ', ';']));
        let (style, length): (Style, _) = match first {
            _ if begins_word && rest.starts_with(comment) => (style::QUIET, rest.len()),
            _ if quotes.contains(&first) => (style::GOOD, string_length(rest, first)),
            _ if is_word(first) => {
                let word = rest.split(|letter| !is_word(letter)).next().unwrap_or(rest);
                let is_keyword = KEYWORDS.split_ascii_whitespace().any(|keyword| keyword == word);
                let other = if first.is_ascii_digit() { style::NOTICE } else { style::PLAIN };
                (if is_keyword { style::KEYWORD } else { other }, word.len())
            }
            _ => (style::PLAIN, first.len_utf8()),
        };
        let (token, after) = rest.split_at(length);
        match row.last_mut().filter(|(last, _)| *last == style) {
            Some((_, text)) => text.push_str(token),
            None => row.push((style, token.to_owned())),
        }
        rest = after;
    }
    row
}

fn string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let closes = |(_, letter): &(usize, char)| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && *letter == '\\';
        !was_escaped && *letter == quote
    };
    text.char_indices().skip(1).find(closes).map_or(text.len(), |(at, _)| at + 1)
}
