//! Lays Markdown out as rows. A link is its text and its address, so a terminal is never asked to open anything.

mod highlight;
mod table;

use anstyle::{Effects, Style};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use self::table::Table;
use super::wrapping::{Row, wrap};
use crate::terminal::{style, text};

pub(super) fn rows(source: &str, width: usize) -> Vec<Row> {
    let mut page = Page { width, ..Page::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    let mut events = Parser::new_ext(source, options).into_offset_iter();
    for (event, place) in events.by_ref() {
        let own = &source[place.clone()];
        match event {
            _ if page.literal_depth > 0 => page.pass_over(&event),
            Event::Start(tag) if is_literal(&tag, &source[..place.start], own) => {
                page.write(page.style(), own);
                page.literal_depth = 1;
            }
            event => page.take(event, own),
        }
    }
    page.end_block();
    let mut definitions = Vec::from_iter(events.reference_definitions().iter().map(|(_, it)| it.span.clone()));
    definitions.sort_by_key(|place| place.start);
    definitions.into_iter().for_each(|place| page.write(style::QUIET, &format!("{}\n", &source[place])));
    page.rows
}

/// Whether rendering it would lose something: `a*b*c`, `list[0](x)` and `__init__` are code far more often than not,
/// and a table drops the cells that its head has no column for.
fn is_literal(tag: &Tag<'_>, before: &str, source: &str) -> bool {
    let is_in_word = before.ends_with(|letter: char| letter.is_ascii_alphanumeric());
    let cells = |row: &str| row.trim().trim_matches('|').replace("\\|", "").split('|').count();
    match tag {
        Tag::Strong => is_in_word || source.starts_with('_'),
        Tag::Emphasis | Tag::Link { .. } => is_in_word,
        Tag::Table(columns) => source.lines().any(|row| cells(row) > columns.len()),
        _ => false,
    }
}

#[derive(Default)]
struct Page {
    width: usize,
    rows: Vec<Row>,
    line: Row,
    /// Those of the open inline tags.
    styles: Vec<Style>,
    /// What begins each row, for each open quote or list item. A bullet turns to spaces once it is used.
    margins: Vec<String>,
    open_lists: usize,
    /// How many tags are open of one that was written as it stands.
    literal_depth: usize,
    links: Vec<String>,
    /// The language and the text of the open code block.
    code: Option<(String, String)>,
    table: Option<Table>,
    owes_gap: bool,
}

impl Page {
    fn take(&mut self, event: Event<'_>, source: &str) {
        match event {
            Event::Start(tag) => self.start(tag, source),
            Event::End(tag) => self.end(tag),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => match &mut self.code {
                Some((_, code)) => code.push_str(&words),
                None => self.write(self.style(), &words),
            },
            Event::Code(code) => self.write(style::CODE.effects(self.style().get_effects()), &code),
            // Agents break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(style::QUIET, if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.write(style::QUIET, &"─".repeat(self.room().min(40)));
                self.end_block();
            }
            _ => {}
        }
    }

    fn pass_over(&mut self, event: &Event<'_>) {
        match event {
            Event::Start(_) => self.literal_depth += 1,
            Event::End(_) => self.literal_depth -= 1,
            _ => {}
        }
        self.owes_gap |= *event == Event::End(TagEnd::Table);
    }

    fn start(&mut self, tag: Tag<'_>, source: &str) {
        match tag {
            Tag::Heading { level: HeadingLevel::H1, .. } => self.emphasize(Effects::BOLD | Effects::UNDERLINE),
            Tag::Heading { .. } | Tag::Strong => self.emphasize(Effects::BOLD),
            Tag::Emphasis => self.emphasize(Effects::ITALIC),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.emphasize(Effects::UNDERLINE);
                self.links.push(dest_url.into_string());
            }
            Tag::BlockQuote(_) => self.indent("│ ".into()),
            Tag::List(_) => self.open_lists += 1,
            // Its own sign or number, which may be that of a diff or of a step.
            Tag::Item => {
                self.indent(format!("{:.10} ", source.split_whitespace().next().unwrap_or("-")).replace('*', "•"))
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let language = if let CodeBlockKind::Fenced(info) = kind { info.into_string() } else { String::new() };
                self.code = Some((language, String::new()));
            }
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            Tag::TableHead => self.emphasize(Effects::BOLD),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::TableHead => _ = self.styles.pop(),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let address =
                    self.links.pop().filter(|address| self.line.last().is_none_or(|(_, shown)| shown != address));
                address.iter().for_each(|address| self.write(style::QUIET, &format!(" ({address})")));
            }
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.open_lists -= 1;
                self.owes_gap |= self.open_lists == 0;
            }
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                self.indent("  ".into());
                highlight::lines(&language, &safe(&code)).iter().for_each(|line| self.add(wrap(line, self.room())));
                self.margins.pop();
                self.owes_gap = true;
            }
            TagEnd::TableCell => self.table.iter_mut().for_each(|table| table.add_cell(std::mem::take(&mut self.line))),
            TagEnd::Table => {
                let rows = self.table.take().map(|table| table.rows(self.room()));
                self.add(rows.unwrap_or_default());
                self.owes_gap = true;
            }
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn emphasize(&mut self, effects: Effects) {
        self.styles.push(self.style() | effects);
    }

    fn indent(&mut self, margin: String) {
        self.end_line();
        self.add_gap();
        self.margins.push(margin);
    }

    /// Margins never take more than half of a row.
    fn shown_margins(&self) -> &[String] {
        &self.margins[..self.margins.len().min(self.width / 8)]
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(self.shown_margins().iter().map(|margin| margin.width()).sum()).max(1)
    }

    fn write(&mut self, style: Style, words: &str) {
        for piece in safe(words).split_inclusive('\n') {
            self.line.push((style, piece.trim_end_matches('\n').to_owned()));
            if piece.ends_with('\n') && self.table.is_none() {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_empty() {
            self.add(wrap(&line, self.room()));
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.owes_gap = true;
    }

    fn add_gap(&mut self) {
        if std::mem::take(&mut self.owes_gap) {
            self.rows.push(Row::new());
        }
    }

    fn add(&mut self, rows: Vec<Row>) {
        self.add_gap();
        for row in rows {
            self.rows.push([(style::QUIET, self.shown_margins().concat())].into_iter().chain(row).collect());
            let shown = self.shown_margins().len();
            let bullets = self.margins[..shown].iter_mut().filter(|margin| !margin.starts_with('│'));
            bullets.for_each(|margin| *margin = " ".repeat(margin.width()));
        }
    }
}

/// Also after parsing, since `&#27;` is an escape.
fn safe(words: &str) -> String {
    text::visible(words).replace('\t', "    ")
}

/// Where a long text can be cut in two that are laid out apart, and what the second must then begin with.
pub(super) fn cut(source: &str) -> Option<(usize, String)> {
    let (mut at, mut fence, mut paragraph, mut line_end) = (0, None::<&str>, None, None);
    for line in source.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        at += line.len();
        let mark = ["```", "~~~"].into_iter().find(|mark| line.trim_start().starts_with(mark));
        match (fence, mark) {
            (None, Some(_)) => fence = Some(line),
            (Some(open), Some(mark)) if open.trim_start().starts_with(mark) => fence = None,
            (None, None) if line.trim().is_empty() => paragraph = Some((at, String::new())),
            _ => line_end = Some((at, fence.filter(|open| open.len() < 100).unwrap_or_default().to_owned())),
        }
    }
    paragraph.or(line_end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(source: &str, width: usize) -> String {
        let text = |row: &Row| row.iter().map(|(_, text)| &**text).collect::<String>().trim_end().to_owned();
        Vec::from_iter(rows(source, width).iter().map(text)).join("\n")
    }

    #[test]
    fn blocks_are_laid_out() {
        let source = "# Plan\n\nSee [the *docs*](https://example.com) in `__init__`, __init__.py\n\n1. one two three four five six\n   - inner\n2. [x] done\n\n> said\n\n```rust\nlet a = 1;";
        let expected = "Plan\n\nSee the docs\n(https://example.com) in\n__init__, __init__.py\n\n1. one two three four\n   five six\n   - inner\n2. [x] done\n\n│ said\n\n  let a = 1;";
        assert_eq!(plain(source, 24), expected);
    }

    #[test]
    fn a_table_is_aligned_and_fits() {
        let source = "| Name | Count |\n|---|--:|\n| 中文 | 1 |\n| a longer name | 200 |";
        assert_eq!(
            plain(source, 40),
            "Name          │ Count\n──────────────┼──────\n中文          │     1\na longer name │   200"
        );
        assert_eq!(
            plain(source, 16),
            "Name     │ Count\n─────────┼──────\n中文     │     1\na longer │   200\nname     │"
        );
    }

    #[test]
    fn nothing_that_was_said_is_lost() {
        for source in
            ["- old\n+ new", "~~not~~ a*b*c list[0](x)", "5. five\n7. seven", "|a|b|\n|-|-|\n|1|2|3|", "[r]: http://x"]
        {
            assert_eq!(plain(source, 80).replace("\n\n", "\n").trim(), source);
        }
    }

    #[test]
    fn an_entity_or_an_address_holds_no_escape() {
        assert_eq!(plain("&#27;[2J [a](x&#27;]8;;&#7; \"&#27;\")", 80), "^[[2J a (x^[]8;;^G)");
    }

    #[test]
    fn every_prefix_and_deep_nesting_are_laid_out_at_any_width() {
        let source = format!("|a|b|\n|-|-|\n|中|\n\n{}x\n\n***a** `b` ![c](d)*\n```py\n'é\\", "> - ".repeat(50));
        for (end, _) in source.char_indices() {
            for width in [0, 1, 9, 80] {
                assert!(rows(&source[..end], width).len() <= 2 * end + 1);
            }
        }
    }
}
