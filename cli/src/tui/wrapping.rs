//! Lines of several styles, and breaking them to a width.

use std::ops::Range;

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub(super) type Row = Vec<(Style, String)>;

pub(super) fn width_of(row: &[(Style, String)]) -> usize {
    row.iter().map(|(_, text)| text.width()).sum()
}

/// There is always at least one row.
pub(super) fn wrap(line: &[(Style, String)], width: usize) -> Vec<Row> {
    let whole: String = line.iter().map(|(_, text)| text.as_str()).collect();
    let (mut spans, mut start) = (line, 0);
    let row = |range: Range<usize>| {
        while let [(_, text), rest @ ..] = spans
            && start + text.len() <= range.start
        {
            (spans, start) = (rest, start + text.len());
        }
        let places =
            spans.iter().scan(start, |at, (style, text)| Some((*style, std::mem::replace(at, *at + text.len())..*at)));
        let inside = places.take_while(|(_, place)| place.start < range.end);
        inside
            .map(|(style, place)| (style, whole[place.start.max(range.start)..place.end.min(range.end)].to_owned()))
            .collect()
    };
    breaks(&whole, width).into_iter().map(row).collect()
}

/// Breaks after spaces where it can.
fn breaks(line: &str, width: usize) -> Vec<Range<usize>> {
    let trimmed = |start: usize, end: usize| start..start + line[start..end].trim_end_matches(' ').len();
    let (mut rows, mut start, mut used, mut after_space) = (Vec::new(), 0, 0, 0);
    for (at, grapheme) in line.grapheme_indices(true) {
        while used + grapheme.width() > width && at > start && grapheme != " " {
            let end = if after_space > start { after_space } else { at };
            rows.push(trimmed(start, end));
            (start, used) = (end, line[end..at].width());
        }
        used += grapheme.width();
        if grapheme == " " {
            after_space = at + 1;
        }
    }
    rows.push(trimmed(start, line.len()));
    rows
}

#[test]
fn rows_break_after_words_and_between_wide_characters() {
    let rows = |parts: &[&str], width| -> Vec<String> {
        let line: Row = parts.iter().map(|part| (Style::new(), (*part).to_owned())).collect();
        wrap(&line, width).iter().map(|row| Vec::from_iter(row.iter().map(|(_, text)| &**text)).join("|")).collect()
    };
    assert_eq!(rows(&["one t", "wo th", "ree"], 7), ["one t|wo", "th|ree"]);
    assert_eq!(rows(&["a abcdefgh"], 4), ["a", "abcd", "efgh"]);
    assert_eq!(rows(&["中文字"], 5), ["中文", "字"]);
    assert_eq!(rows(&["中"], 0), ["中"]);
    assert_eq!(rows(&[""], 4), [""]);
}
