//! What happens to each message.

use std::rc::Rc;
use std::time::Instant;

use serde_json::Value;

use super::{HOLD, Link, MAX_HELD_BYTES, MAX_HELD_REQUESTS, Machine, Question, Request};
use crate::lines::Line;
use crate::message::{self, Message, Outline, id_value};
use crate::wire::MAX_LINE_BYTES;

const ALIAS_PREFIX: &str = "supermux-";

impl Machine {
    pub(super) fn route_from_agent(&mut self, line: Line, now: Instant) {
        let line = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => return,
            Line::Whole(line) => line,
            Line::TooLong { head, tail } => return self.refuse_from_agent(&Outline::of(&head, &tail)),
        };
        let Some(message) = Message::parse(&line) else {
            let text = "Expected one JSON-RPC object on each line.";
            return self.tell_agent(&message::error(&Value::Null, message::PARSE_ERROR, text));
        };
        match (message.method.as_deref(), message.id) {
            (Some(method), Some(id)) => self.hold(id_value(id), method == message::INITIALIZE, message.text, now),
            (Some(method), None) => {
                if method == message::INITIALIZED {
                    self.initialized = Some(numbered(0, message.text));
                } else if let Some(id) = message.cancelled_id() {
                    self.take_request(&id_value(id));
                }
                self.tell_host(message.text);
            }
            (None, Some(alias)) => {
                if let Some(question) = self.take_question(|question| question.alias == id_value(alias)) {
                    self.to_host.push(numbered(0, &message.replacing(alias, &question.id)));
                }
            }
            (None, None) => {}
        }
    }

    pub(super) fn route_from_host(&mut self, line: Line) {
        let line = match line {
            Line::Whole(line) => line,
            Line::TooLong { head, tail } => return self.refuse_from_host(&Outline::of(&head, &tail)),
        };
        let Some(message) = Message::parse(&line) else { return };
        match (&message.method, message.id, message.cancelled_id()) {
            (Some(_), Some(id), _) => {
                self.last_alias += 1;
                let alias = format!("{ALIAS_PREFIX}{}", self.last_alias).into();
                self.tell_agent(&message.replacing(id, &alias));
                self.questions.push(Question { id: id_value(id), alias });
            }
            (Some(_), None, Some(id)) => {
                if let Some(question) = self.take_question(|question| question.id == id_value(id)) {
                    self.tell_agent(&message.replacing(id, &question.alias));
                }
            }
            (None, Some(id), _) => {
                // Without a request that waits for it, this would be a second answer or a late one.
                let Some(request) = self.take_request(&id_value(id)) else { return };
                self.tell_agent(message.text);
                if request.is_initialize && message.error.is_none() {
                    self.initialize = Some(request);
                }
            }
            (_, None, _) => self.tell_agent(message.text),
        }
    }

    fn hold(&mut self, id: Value, is_initialize: bool, text: &str, now: Instant) {
        let held: usize = self.requests.iter().map(|request| request.line.len()).sum();
        if self.requests.len() >= MAX_HELD_REQUESTS || held + text.len() > MAX_HELD_BYTES {
            let text = "Too much is waiting for the host already. This request was never sent.";
            return self.tell_agent(&message::error(&id, message::HOST_UNAVAILABLE, text));
        }
        self.last_number += 1;
        let line = numbered(self.last_number, text);
        match &mut self.link {
            Link::Up => self.to_host.push(line.clone()),
            Link::Down { retry } => *retry = now,
            _ => {}
        }
        let sent = self.link == Link::Up;
        self.requests.push_back(Request { id, line, is_initialize, sent, expires: now + HOLD });
    }

    fn refuse_from_agent(&mut self, outline: &Outline) {
        let is_reply = outline.id.as_str().is_some_and(|id| id.starts_with(ALIAS_PREFIX)) && !outline.has_method;
        if !is_reply {
            self.tell_agent(&too_long(&outline.id, message::INVALID_REQUEST, "request"));
        } else if let Some(question) = self.take_question(|question| question.alias == outline.id) {
            self.tell_host(&too_long(&question.id, message::INTERNAL_ERROR, "answer"));
        }
    }

    fn refuse_from_host(&mut self, outline: &Outline) {
        if outline.has_method && !outline.id.is_null() {
            self.tell_host(&too_long(&outline.id, message::INVALID_REQUEST, "request"));
        } else if let Some(request) = self.take_request(&outline.id) {
            self.tell_agent(&too_long(&request.id, message::INTERNAL_ERROR, "answer"));
        }
    }

    /// Sends what is not a request. That means nothing to a later host, so it is never held.
    fn tell_host(&mut self, message: &str) {
        if self.link == Link::Up {
            self.to_host.push(numbered(0, message));
        }
    }

    fn take_request(&mut self, id: &Value) -> Option<Request> {
        self.requests.remove(self.requests.iter().position(|request| request.id == *id)?)
    }

    fn take_question(&mut self, is_wanted: impl Fn(&Question) -> bool) -> Option<Question> {
        Some(self.questions.swap_remove(self.questions.iter().position(is_wanted)?))
    }
}

fn numbered(number: u64, message: &str) -> Rc<str> {
    format!("{number} {message}\n").into()
}

fn too_long(id: &Value, code: i32, what: &str) -> String {
    message::error(id, code, &format!("The {what} is longer than the limit of {} MiB.", MAX_LINE_BYTES >> 20))
}
