//! Every decision of the bridge, with no I/O: bytes and the time go in, lines come out.
//!
//! This file has the connection's life. `routing` has what happens to each message.

mod routing;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::lines::{Line, Lines};
use crate::message::{self, HOST_UNAVAILABLE, Message};
use crate::outbox::Outbox;
use crate::wire::{Hello, MAX_LINE_BYTES, MAX_MESSAGE_BYTES, Welcome};

/// How long a request waits for a host.
const HOLD: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(5);
const MAX_PAUSE_WHILE_HOLDING: Duration = Duration::from_millis(250);
/// A socket can take connections that nobody will ever serve, as when a dead host's child has it.
const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
/// The most bytes of unanswered requests, and of lines that either side has yet to read.
const MAX_HELD_BYTES: usize = 2 * MAX_LINE_BYTES;
const MAX_HELD_REQUESTS: usize = 1024;
/// The host is not read while the agent is this far behind.
const MAX_AGENT_BACKLOG: usize = 256 << 10;

pub(crate) struct Machine {
    pub(crate) to_agent: Outbox,
    pub(crate) to_host: Outbox,
    from_agent: Lines,
    from_host: Lines,
    hello: Hello,
    link: Link,
    pause: Duration,
    last_attempt: Instant,
    /// Why the last connection failed.
    trouble: String,
    /// The agent's unanswered requests, oldest first.
    requests: VecDeque<Request>,
    last_number: u64,
    /// The agent's `initialize`, once a host has accepted it.
    initialize: Option<Request>,
    initialized: Option<Rc<str>>,
    /// This connection's unanswered requests to the agent.
    questions: Vec<Question>,
    last_alias: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Link {
    Down {
        retry: Instant,
    },
    /// The hello is on its way.
    Greeting,
    /// The agent's `initialize` is on its way again.
    Replaying,
    Up,
    Refused {
        reason: String,
    },
}

struct Request {
    id: Value,
    line: Rc<str>,
    is_initialize: bool,
    /// A host may have seen it.
    sent: bool,
    /// Counts only while the link is not up.
    expires: Instant,
}

/// Each host counts its ids from the start, so the agent sees an alias that is never used again.
struct Question {
    id: Value,
    alias: Value,
}

impl Machine {
    pub(crate) fn new(hello: Hello, now: Instant) -> Self {
        Self {
            to_agent: Outbox::default(),
            to_host: Outbox::default(),
            from_agent: Lines::new(MAX_MESSAGE_BYTES),
            from_host: Lines::new(MAX_LINE_BYTES),
            hello,
            link: Link::Down { retry: now },
            pause: FIRST_PAUSE,
            last_attempt: now,
            trouble: "it has not answered".into(),
            requests: VecDeque::new(),
            last_number: 0,
            initialize: None,
            initialized: None,
            questions: Vec::new(),
            last_alias: 0,
        }
    }

    pub(crate) fn link(&self) -> &Link {
        &self.link
    }

    /// False only when the host, or the agent itself, has long stopped reading what the agent causes.
    pub(crate) fn reads_agent(&self) -> bool {
        self.to_host.bytes().max(self.to_agent.bytes()) <= MAX_HELD_BYTES
    }

    pub(crate) fn reads_host(&self) -> bool {
        self.link != Link::Up || self.to_agent.bytes() <= MAX_AGENT_BACKLOG
    }

    /// When to call [`handle_time`](Self::handle_time) next. Never, while the link is up.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let link = match self.link {
            Link::Down { retry } => retry,
            Link::Greeting | Link::Replaying => self.last_attempt + OPENING_TIMEOUT,
            Link::Up | Link::Refused { .. } => return None,
        };
        Some(self.requests.front().map_or(link, |oldest| oldest.expires.min(link)))
    }

    pub(crate) fn handle_time(&mut self, now: Instant) {
        if matches!(self.link, Link::Greeting | Link::Replaying) && now >= self.last_attempt + OPENING_TIMEOUT {
            self.handle_disconnect("it does not answer", now);
        }
        while let Some(request) = self.requests.pop_front_if(|oldest| self.link != Link::Up && oldest.expires <= now) {
            let fate = match request.sent {
                true => "It may have received this request, so the outcome is unknown",
                false => "This request was never sent, so it is safe to try again",
            };
            let text = format!("The host is unavailable ({}). {fate}.", self.trouble);
            self.tell_agent(&message::error(&request.id, HOST_UNAVAILABLE, &text));
        }
    }

    /// Whether to connect now. If that fails, call [`handle_disconnect`](Self::handle_disconnect).
    pub(crate) fn poll_connect(&mut self, now: Instant) -> bool {
        let is_due = matches!(self.link, Link::Down { retry } if retry <= now);
        if is_due {
            (self.link, self.last_attempt) = (Link::Greeting, now);
            self.hello.resumed = self.initialize.is_some();
            self.to_host.push(format!("{}\n", json!(self.hello)));
        }
        is_due
    }

    pub(crate) fn handle_disconnect(&mut self, why: &str, now: Instant) {
        let was_up = self.link == Link::Up;
        if was_up {
            self.requests.iter_mut().for_each(|request| request.expires = now + HOLD);
        }
        let retry = match (self.requests.is_empty(), was_up) {
            (true, _) => now + self.pause,
            // At once, unless the host drops each connection as soon as it has it.
            (false, true) => now.max(self.last_attempt + FIRST_PAUSE),
            (false, false) => now + self.pause.min(MAX_PAUSE_WHILE_HOLDING),
        };
        self.link = Link::Down { retry };
        self.pause = MAX_PAUSE.min(self.pause * 2);
        self.trouble = why.to_owned();
        self.to_host.clear();
        self.from_host.drop_partial();
        self.questions = Vec::new();
    }

    pub(crate) fn handle_agent(&mut self, mut bytes: &[u8], now: Instant) {
        while let Some(line) = self.from_agent.next(&mut bytes) {
            self.route_from_agent(line, now);
        }
    }

    pub(crate) fn handle_host(&mut self, mut bytes: &[u8], now: Instant) {
        while !matches!(self.link, Link::Down { .. } | Link::Refused { .. })
            && let Some(line) = self.from_host.next(&mut bytes)
        {
            match (&self.link, line) {
                (Link::Greeting, Line::Whole(line)) => self.read_welcome(&line, now),
                (Link::Replaying, Line::Whole(line)) => self.read_replay_answer(line, now),
                (_, line) => self.route_from_host(line),
            }
        }
    }

    fn read_welcome(&mut self, line: &[u8], now: Instant) {
        match (serde_json::from_slice(line), &self.initialize) {
            (Ok(Welcome::Accepted), Some(initialize)) => {
                self.to_host.push(initialize.line.clone());
                self.link = Link::Replaying;
            }
            (Ok(Welcome::Accepted), None) => self.go_up(),
            (Ok(Welcome::Retry { reason }), _) => self.handle_disconnect(&reason, now),
            (Ok(Welcome::Refused { reason }), _) => self.link = Link::Refused { reason },
            (Err(_), _) => self.handle_disconnect("it speaks another protocol", now),
        }
    }

    fn read_replay_answer(&mut self, line: Vec<u8>, now: Instant) {
        let replayed = self.initialize.as_ref().map(|request| &request.id);
        let answer = Message::parse(&line)
            .filter(|message| message.method.is_none() && message.id.map(message::id_value).as_ref() == replayed);
        match answer {
            Some(Message { error: None, .. }) => self.go_up(),
            Some(_) => self.handle_disconnect("it did not accept the handshake", now),
            None => self.route_from_host(Line::Whole(line)),
        }
    }

    fn go_up(&mut self) {
        (self.link, self.pause) = (Link::Up, FIRST_PAUSE);
        if let (Some(_), Some(initialized)) = (&self.initialize, &self.initialized) {
            self.to_host.push(initialized.clone());
        }
        for request in &mut self.requests {
            request.sent = true;
            self.to_host.push(request.line.clone());
            // An agent may say this without waiting for the answer.
            if let (true, Some(initialized)) = (request.is_initialize, &self.initialized) {
                self.to_host.push(initialized.clone());
            }
        }
    }

    fn tell_agent(&mut self, message: &str) {
        self.to_agent.push(format!("{message}\n"));
    }
}
