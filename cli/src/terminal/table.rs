//! Prints lists and records: as aligned columns for people, or as one JSON line for each entry.

use serde::Serialize;
use serde_json::Value;

use super::{output::Output, style, text};
use crate::failure::{Exit, Result};

/// A column with an empty heading is left out.
pub(crate) fn list<T: Serialize, const COLUMNS: usize>(
    output: &mut Output,
    kind: &str,
    entries: &[T],
    headings: [&str; COLUMNS],
    cells: impl Fn(&T) -> [String; COLUMNS],
) -> Result {
    list_within(usize::MAX, output, kind, entries, headings, cells)
}

/// The same, with each line cut to `max_width` columns.
pub(crate) fn list_within<T: Serialize, const COLUMNS: usize>(
    max_width: usize,
    output: &mut Output,
    kind: &str,
    entries: &[T],
    headings: [&str; COLUMNS],
    cells: impl Fn(&T) -> [String; COLUMNS],
) -> Result {
    if output.is_json() {
        entries.iter().try_for_each(|entry| output.json(kind, entry))?;
    } else if entries.is_empty() {
        output.note(style::QUIET, &format!("no {kind}s"))?;
    } else {
        let cell =
            |cell: String| if cell.is_empty() { "-".into() } else { text::visible(&cell).replace(['\n', '\t'], " ") };
        let mut rows = vec![headings.map(str::to_owned)];
        rows.extend(entries.iter().map(|entry| cells(entry).map(cell)));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(130);
        let widths: [usize; COLUMNS] = std::array::from_fn(width);
        for (index, row) in rows.iter().enumerate() {
            let shown = row.iter().zip(widths).zip(headings).filter(|(_, heading)| !heading.is_empty());
            let line: String = shown.map(|((cell, width), _)| format!("{cell:width$}  ")).collect();
            output
                .line(if index == 0 { style::STRONG } else { style::PLAIN }, &text::fit(line.trim_end(), max_width))?;
        }
    }
    Ok(Exit::Done)
}

/// Prints one labelled value a line, and skips the empty values.
pub(crate) fn fields(output: &mut Output, fields: impl IntoIterator<Item = (&'static str, String)>) -> Result<()> {
    let mut known = fields.into_iter().filter(|(_, value)| !value.is_empty());
    known.try_for_each(|(label, value)| output.line(style::PLAIN, &format!("{label:14} {value}")))
}

/// A value as plain text, with the names that it has in JSON.
pub(crate) fn name(value: &impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{key}={}", name(value)));
            fields.collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}
