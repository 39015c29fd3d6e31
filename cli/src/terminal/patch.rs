//! A Git patch for people: with colours, and without the encoded contents of binary files.

use anstyle::Style;

use super::style;

pub(crate) fn lines(patch: &str) -> impl Iterator<Item = (Style, &str)> {
    let (mut is_header, mut is_binary) = (false, false);
    patch.lines().filter_map(move |line| {
        let begins_file = line.starts_with("diff --git ");
        is_header = begins_file || (is_header && !line.starts_with("@@"));
        let is_shown = begins_file || !is_binary;
        is_binary = !is_shown || (is_header && line == "GIT binary patch");
        let style = match line.bytes().next() {
            _ if begins_file => style::STRONG,
            _ if is_header => style::QUIET,
            Some(b'@') => style::ACTIVITY,
            Some(b' ') => style::PLAIN,
            _ => style::of_diff(line),
        };
        is_shown.then_some((style, line))
    })
}
