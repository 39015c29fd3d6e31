//! Lays the boards out as rows: first the machines that are down and the pending requests, then each repository's sessions as trees.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anstyle::Style;
use supermux_core::{
    RemoteHost, RequestId, SessionSnapshot,
    event::{Request, SessionState, TaskState},
};
use unicode_width::UnicodeWidthStr;

use super::{
    board::{Board, Entry, Key},
    search::Found,
    seen::Seen,
};
use crate::{
    terminal::{
        progress, sessions, style,
        table::name,
        text::{self, brief},
    },
    tui::{widgets, wrapping},
};

const ID_COLUMNS: usize = 24;
const AGENT_COLUMNS: usize = 12;
const STATE_COLUMNS: usize = 8;

/// Identifies a row, so that the selection follows it when the list changes.
#[derive(Clone, PartialEq)]
pub(super) struct Subject {
    pub(super) session: Key,
    pub(super) request: Option<RequestId>,
}

pub(super) struct Row {
    /// A row with no subject cannot be selected. Several in a row can have the same.
    pub(super) subject: Option<Subject>,
    pub(super) cells: wrapping::Row,
}

pub(super) struct Listing<'a> {
    pub(super) boards: &'a [Board],
    pub(super) seen: &'a Seen,
    pub(super) found: Option<&'a Found>,
    pub(super) shows_closed: bool,
    /// Each session gets two rows.
    pub(super) is_tall: bool,
}

impl<'a> Listing<'a> {
    pub(super) fn entry(&self, key @ (machine, id): &Key) -> Option<&'a Entry> {
        self.boards[*machine].sessions.get(id).or_else(|| Some(&self.found?.sessions.get(key)?.0))
    }

    /// Each with its session.
    pub(super) fn requests(&self) -> impl Iterator<Item = (Key, &'a Request)> + use<'a> {
        let of_board =
            |(at, board): (usize, &'a Board)| board.requests.iter().map(move |it| ((at, it.session_id.clone()), it));
        self.boards.iter().enumerate().flat_map(of_board)
    }

    fn host(&self, machine: usize) -> Option<&'a RemoteHost> {
        self.boards[machine].machine.remote()
    }

    /// A closed session stays for as long as there is something to do about it.
    fn entries(&self) -> Vec<&'a Entry> {
        let all = self.boards.iter().flat_map(|board| board.sessions.values());
        if let Some(found) = self.found {
            let wanted = found.text.to_lowercase();
            let is_named =
                |key: &Key| key.1.as_str().to_lowercase().contains(&wanted) && !found.sessions.contains_key(key);
            let keys = found.sessions.keys().cloned().chain(all.map(Entry::key).filter(is_named));
            return keys.filter_map(|key| self.entry(&key)).collect();
        }
        let is_shown = |Entry { session, .. }: &&Entry| {
            let has_work = session.worktree.as_ref().and_then(|it| it.diffstat).is_some_and(|it| it.files > 0);
            self.shows_closed || session.state != SessionState::Closed || has_work
        };
        all.filter(is_shown).collect()
    }

    pub(super) fn rows(&self) -> Vec<Row> {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| entry.session.created_at);
        let mut below = BTreeMap::<_, Vec<_>>::new();
        let listed: BTreeSet<_> = entries.iter().map(|entry| entry.key()).collect();
        for entry in &entries {
            let parent = entry.session.parent_session_id.clone().map(|id| (entry.machine, id));
            below.entry(parent.filter(|key| listed.contains(key))).or_default().push(*entry);
        }
        let mut repositories = BTreeMap::<(usize, &Path), Vec<_>>::new();
        for entry in below.get(&None).into_iter().flatten() {
            let place = entry.session.repository.as_ref().unwrap_or(&entry.session.cwd);
            add_tree(repositories.entry((entry.machine, place)).or_default(), &below, entry, 0);
        }
        let widest = |width: fn(usize, &SessionSnapshot) -> usize| {
            repositories.values().flatten().map(|(depth, entry)| width(*depth, &entry.session)).max().unwrap_or(0)
        };
        let mut list = List {
            rows: Vec::new(),
            id: widest(|depth, session| 2 * depth + session.session_id.as_str().len()).min(ID_COLUMNS),
            agent: widest(|_, session| agent(session).len()).min(AGENT_COLUMNS),
            changes: widest(|_, session| sessions::changes(session).len()),
            cost: widest(|_, session| cost(session).len()),
        };
        self.boards.iter().for_each(|board| list.trouble(board, self.boards.len() > 1));
        if self.found.is_none() && self.requests().next().is_some() {
            list.heading(style::NOTICE.bold(), "Waiting for you");
            let name = |(machine, id): &Key| widgets::on_host(self.host(*machine), id);
            let width =
                self.requests().map(|(session, _)| name(&session).len().min(2 * ID_COLUMNS)).fold(list.id, usize::max);
            for (session, request) in self.requests() {
                let cells = [(style::STRONG, name(&session), width)];
                let subject = Subject { session, request: Some(request.id.clone()) };
                list.push(Some(subject), ' ', &cells, (style::NOTICE, &format!("? {}", brief(&request.message))));
            }
        }
        for ((machine, repository), trees) in &repositories {
            let host = self.host(*machine);
            list.heading(style::STRONG, &widgets::on_host(host, widgets::short_path(host, repository)));
            trees.iter().for_each(|(depth, entry)| list.session(self, *depth, entry));
        }
        list.rows
    }

    /// A request, a queue that is held, or a result that has not been read.
    pub(super) fn needs_user(&self, subject: &Subject) -> bool {
        let is_due = |entry: &Entry| entry.session.pause.is_some() || self.seen.is_unread(&entry.session);
        subject.request.is_some() || self.entry(&subject.session).is_some_and(is_due)
    }

    /// A name for each such thing.
    pub(super) fn waiting(&self) -> impl Iterator<Item = String> {
        let sessions =
            Self { found: None, shows_closed: false, ..*self }.entries().into_iter().map(|entry| &entry.session);
        let due = sessions.filter(|session| session.pause.is_some() || self.seen.is_unread(session));
        let names = due.map(|session| format!("{} {}", session.session_id, name(&session.newest_task_id)));
        self.requests().map(|(_, request)| request.id.to_string()).chain(names)
    }
}

fn add_tree<'a>(
    tree: &mut Vec<(usize, &'a Entry)>,
    below: &BTreeMap<Option<Key>, Vec<&'a Entry>>,
    entry: &'a Entry,
    depth: usize,
) {
    tree.push((depth, entry));
    for child in below.get(&Some(entry.key())).into_iter().flatten() {
        add_tree(tree, below, child, depth + 1);
    }
}

fn agent(session: &SessionSnapshot) -> &str {
    session.definition.as_ref().unwrap_or(&session.agent)
}

/// Its tokens, if its agent has no prices.
fn cost(session: &SessionSnapshot) -> String {
    session.usage.and_then(|usage| progress::cost(&usage).or_else(|| progress::tokens(&usage))).unwrap_or_default()
}

/// The rows so far, and the widths of the columns.
struct List {
    rows: Vec<Row>,
    id: usize,
    agent: usize,
    changes: usize,
    cost: usize,
}

impl List {
    fn heading(&mut self, style: Style, text: &str) {
        if !self.rows.is_empty() {
            self.rows.push(Row { subject: None, cells: Vec::new() });
        }
        self.rows.push(Row { subject: None, cells: vec![(style, text.to_owned())] });
    }

    fn trouble(&mut self, board: &Board, is_one_of_several: bool) {
        let name = board.machine.remote().map_or("this machine", RemoteHost::name);
        let (style, words) = match (&board.failure, &board.trouble) {
            (Some(error), _) if error.message.starts_with(name) => (style::BAD, error.message.clone()),
            (Some(error), _) => (style::BAD, format!("{name}: {}", error.message)),
            (None, Some(trouble)) => (style::NOTICE, trouble.clone()),
            (None, None) if is_one_of_several && !board.is_loaded => (style::QUIET, format!("connecting to {name}")),
            (None, None) => return,
        };
        // The first line says what has failed, and the last ones why, and what to do.
        let mut lines: Vec<_> = words.lines().collect();
        lines.drain(lines.len().min(1)..lines.len().saturating_sub(2).max(lines.len().min(1)));
        self.rows.extend(lines.into_iter().map(|line| Row { subject: None, cells: vec![(style, line.to_owned())] }));
    }

    fn session(&mut self, listing: &Listing<'_>, depth: usize, entry: &Entry) {
        let Entry { session, queued, subagents, .. } = entry;
        let id = &session.session_id;
        let subject = Some(Subject { session: entry.key(), request: None });
        let twig = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
        let (style, state) = sessions::standing(session);
        let (mark, has_failed) = (if listing.seen.is_unread(session) { '●' } else { ' ' }, style == style::BAD);
        let named = (if has_failed { style.bold() } else { style::STRONG }, format!("{twig}{id}"), self.id);
        let (state, age) = ((style, state, STATE_COLUMNS), (style::QUIET, progress::age(session.updated_at), 3));
        let excerpt = listing.found.and_then(|found| found.sessions.get(&entry.key())).map(|(_, excerpt)| excerpt);
        let title = excerpt.or(session.task.as_ref().map(|task| &task.title)).map_or("", String::as_str);
        let (changes, cost) = (sessions::changes(session), cost(session));
        let before_state = if listing.is_tall {
            let facts = [agent(session).to_owned(), changes, cost].into_iter().filter(|fact| !fact.is_empty());
            self.push(subject.clone(), mark, &[named, state, age], (style::QUIET, &Vec::from_iter(facts).join(" · ")));
            let branch = session.worktree.as_ref().map(|worktree| format!("  {}", worktree.branch)).unwrap_or_default();
            self.rows
                .push(Row { subject, cells: vec![(style::PLAIN, format!("    {title}")), (style::QUIET, branch)] });
            0
        } else {
            let agent = (style::PLAIN, agent(session).into(), self.agent);
            let figures = [(style::PLAIN, changes, self.changes), (style::QUIET, cost, self.cost)];
            self.push(subject, mark, &[&[named, agent, state, age][..], &figures].concat(), (style::PLAIN, title));
            self.agent
        };

        let subagents =
            subagents.iter().map(|it| ("subagent", name(&it.facts.description.as_ref().or(it.facts.name.as_ref()))));
        let own = session.task.as_ref().filter(|task| task.state == TaskState::Queued).map(|task| &task.task_id);
        let others = queued.iter().filter(|task| Some(&task.task_id) != own).map(|task| ("queued", task.title.clone()));
        let more = session.queued.iter().skip(queued.len()).filter(|id| Some(*id) != own).count();
        for (state, title) in subagents.chain(others).chain((more > 0).then(|| ("queued", format!("and {more} more"))))
        {
            let cells = [("", self.id), ("", before_state), (state, STATE_COLUMNS)];
            self.push(
                None,
                ' ',
                &cells.map(|(text, width)| (style::QUIET, text.into(), width)),
                (style::QUIET, &title),
            );
        }
    }

    /// The first column is left for the selection's mark, and the last cell takes what remains.
    fn push(&mut self, subject: Option<Subject>, mark: char, columns: &[(Style, String, usize)], last: (Style, &str)) {
        let mut cells = vec![(style::NOTICE, format!(" {mark}"))];
        for (style, text, width) in columns.iter().filter(|(.., width)| *width > 0) {
            let cell = text::fit(text, *width);
            cells.push((*style, format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width()) + 2))));
        }
        cells.push((last.0, last.1.to_owned()));
        self.rows.push(Row { subject, cells });
    }
}

/// Such as `2 running, 1 idle`.
pub(super) fn state_counts(boards: &[Board]) -> String {
    use SessionState::*;
    let count = |state| {
        boards.iter().flat_map(|board| board.sessions.values()).filter(|entry| entry.session.state == state).count()
    };
    let states =
        [Waiting, Paused, Failed, Starting, Running, Queued, Idle].into_iter().filter(|state| count(*state) > 0);
    states.map(|state| format!("{} {state}", count(state))).collect::<Vec<_>>().join(", ")
}
