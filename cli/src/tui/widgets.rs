//! The pieces that both views are drawn with. All text goes through [`span`], which makes it safe.

use std::{fmt::Display, io, path::Path, sync::LazyLock};

use anstyle::{Effects, Style};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Modifier},
    text::{Line, Span},
};
use supermux_core::{Api, RemoteHost, SessionSnapshot};
use unicode_width::UnicodeWidthStr;

use super::wrapping;
use crate::{
    platform,
    terminal::{style, text},
};

static HAS_COLOUR: LazyLock<bool> = LazyLock::new(|| platform::has_colour(&io::stdout()));

/// One line of at most `width` columns.
pub(super) fn span(style: Style, text: &str, width: usize) -> Span<'static> {
    let mut look = ratatui::style::Style::new();
    if let Some(anstyle::Color::Ansi(colour)) = style.get_fg_color().filter(|_| *HAS_COLOUR) {
        look = look.fg(Color::Indexed(anstyle::Ansi256Color::from_ansi(colour).index()));
    }
    for (effect, modifier) in [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
        (Effects::ITALIC, Modifier::ITALIC),
        (Effects::UNDERLINE, Modifier::UNDERLINED),
    ] {
        if style.get_effects().contains(effect) {
            look = look.add_modifier(modifier);
        }
    }
    Span::styled(text::fit(text, width), look)
}

pub(super) fn row(frame: &mut Frame, area: Rect, style: Style, text: &str) {
    frame.render_widget(span(style, text, area.width.into()), area);
}

pub(super) fn rich_row(frame: &mut Frame, area: Rect, row: &[(Style, String)]) {
    let mut line = Line::default();
    for (style, text) in row {
        line.push_span(span(*style, text, usize::from(area.width).saturating_sub(line.width())));
    }
    frame.render_widget(line, area);
}

/// Draws the line of keys or news at the bottom of `area`, on a few rows if it needs them. Returns the space above.
pub(super) fn foot(frame: &mut Frame, area: Rect, style: Style, words: &str) -> Rect {
    let words = text::visible(words).replace('\t', "    ");
    let rows = words.lines().flat_map(|line| wrapping::wrap(&[(style, line.to_owned())], area.width.into()));
    let mut rows: Vec<_> = rows.collect();
    let most = usize::from(area.height / 3).max(1);
    if rows.len() > most {
        // The first row says what has failed, and the last ones say why.
        rows.drain(1..=rows.len() - most);
    }
    let [rest, foot] = Layout::vertical([Constraint::Fill(1), Constraint::Length(rows.len() as u16)]).areas(area);
    foot.rows().zip(&rows).for_each(|(place, row)| rich_row(frame, place, row));
    rest
}

/// A rule across the area, with words at its left, and at its right if there is room.
pub(super) fn rule(frame: &mut Frame, area: Rect, style: Style, left: &str, right: &str) {
    let width = usize::from(area.width);
    let left = span(style, &format!(" {left} "), width.saturating_sub(2));
    let right = Some(format!(" {right} ")).filter(|it| it.len() > 2 && left.width() + it.width() + 4 <= width);
    let right = span(style::QUIET, &right.unwrap_or_default(), width);
    let dashes = |count: usize| span(style::QUIET, &"─".repeat(count), count);
    let between = dashes(width.saturating_sub(left.width() + right.width() + 2));
    frame.render_widget(Line::from(vec![dashes(1), left, between, right, dashes(1)]), area);
}

/// With `~` for the home directory of its machine.
pub(super) fn short_path(host: Option<&RemoteHost>, path: &Path) -> String {
    let home = host.map(|host| host.absolute(Path::new("~"))).or_else(std::env::home_dir);
    let inside = home.and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    inside.as_deref().unwrap_or(path).components().as_path().display().to_string()
}

/// With `HOST:` before it, if it is another machine's.
pub(super) fn on_host(host: Option<&RemoteHost>, name: impl Display) -> String {
    host.map_or_else(|| name.to_string(), |host| format!("{}:{name}", host.name()))
}

/// Its id, its agent, and its branch or else its directory.
pub(super) fn title_of(api: &Api, session: &SessionSnapshot) -> String {
    let host = api.remote_host();
    let place =
        session.worktree.as_ref().map_or_else(|| short_path(host, &session.cwd), |worktree| worktree.branch.clone());
    format!("{} · {} · {place}", on_host(host, &session.session_id), session.agent)
}
