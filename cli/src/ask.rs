//! Asks the person at the terminal what an agent wants to know.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    os::fd::BorrowedFd,
};

use rustix::{
    stdio,
    termios::{self, QueueSelector},
};
use supermux_core::event::{Answer, Decision, Question, Request, RequestKind};
use tokio::io::Interest;

use crate::{
    failure::Result,
    output::Output,
    platform,
    render::{Channel, requests, style},
};

/// The terminal that the user types on.
pub(crate) struct Keyboard(BorrowedFd<'static>);

impl Keyboard {
    /// Where the prompt was piped in, the terminal is read through stderr, as pagers do.
    pub(crate) fn find(prompt_took_stdin: bool) -> Option<Self> {
        match (io::stdin().is_terminal(), io::stderr().is_terminal()) {
            (true, true) => Some(Self(stdio::stdin())),
            (false, true) if prompt_took_stdin => Some(Self(stdio::stderr())),
            _ => None,
        }
    }

    /// A job in the background would be stopped for reading.
    pub(crate) fn is_ours(&self) -> bool {
        !termios::tcgetpgrp(self.0).is_ok_and(|foreground| foreground != rustix::process::getpgrp())
    }

    /// `None` if the input ends first.
    pub(crate) async fn ask(&self, output: &mut Output, request: &Request) -> Result<Option<Answer>> {
        // What was typed before the request was shown is no answer to it.
        let _ = termios::tcflush(self.0, QueueSelector::IFlush);
        let answer = match request.kind {
            RequestKind::Question => self.questions(output, &request.questions).await?,
            _ => self.permission(output, request).await?,
        };
        if answer.is_none() {
            output.note(style::PLAIN, "")?;
        }
        Ok(answer)
    }

    async fn permission(&self, output: &mut Output, request: &Request) -> Result<Option<Answer>> {
        requests::permission(output, Channel::Stderr, request)?;
        for (index, action) in request.actions.iter().enumerate() {
            requests::choice(output, Channel::Stderr, index + 1, &action.label, action.description.as_deref())?;
        }
        self.read(output, "Allow? [y/n, or a number]", |line| match line.to_ascii_lowercase().as_str() {
            "y" | "yes" => request.allow_once(),
            "n" | "no" => request.deny_once(),
            number => {
                let action = numbered(&request.actions, number)?;
                let offered = request.grants.as_ref().filter(|_| action.decision == Decision::Allow);
                let grants = offered.map(|grants| grants.iter().map(|grant| grant.id.clone()).collect());
                Some(Answer::Action { action_id: action.id.clone(), grants, message: None })
            }
        })
        .await
    }

    async fn questions(&self, output: &mut Output, questions: &[Question]) -> Result<Option<Answer>> {
        let mut answers = BTreeMap::new();
        for question in questions {
            output.note(style::NOTICE, &format!("? {}", question.question))?;
            for (index, option) in question.options.iter().enumerate() {
                requests::choice(output, Channel::Stderr, index + 1, &option.label, option.description.as_deref())?;
            }
            let numbers = match (question.options.is_empty(), question.multi_select) {
                (true, _) => "",
                (false, true) => "numbers with commas, ",
                (false, false) => "a number, ",
            };
            let words = if question.options_only { "" } else { "your own words, " };
            let invitation = format!("Answer [{numbers}{words}or Enter to skip]");
            let Some(given) = self.read(output, &invitation, |line| choose(question, line)).await? else {
                return Ok(None);
            };
            if !given.is_empty() {
                answers.insert(question.id.clone(), given);
            }
        }
        Ok(Some(if answers.is_empty() { Answer::Decline } else { Answer::Answers { answers } }))
    }

    /// Asks until `parse` takes a line.
    async fn read<T>(&self, output: &mut Output, text: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        loop {
            output.invite(text)?;
            let Some(line) = self.line().await else { return Ok(None) };
            if let Some(value) = parse(line.trim()) {
                return Ok(Some(value));
            }
        }
    }

    /// The descriptor is shared with the shell and stays blocking, so it is read only when ready.
    async fn line(&self) -> Option<String> {
        let (mut line, mut buffer) = (Vec::new(), [0; 4096]);
        while !matches!(line.last(), Some(b'\n' | b'\r')) {
            platform::watch(self.0, Interest::READABLE)?.readable().await.ok()?.retain_ready();
            let count = rustix::io::read(self.0, &mut buffer).ok().filter(|count| *count > 0)?;
            line.extend_from_slice(&buffer[..count]);
        }
        Some(String::from_utf8_lossy(&line).into_owned())
    }
}

/// The answers that a line gives, or `None` if the question does not take it.
fn choose(question: &Question, line: &str) -> Option<Vec<String>> {
    if line.is_empty() {
        return Some(Vec::new());
    }
    let label = |word: &str| {
        let named = || question.options.iter().find(|option| option.label.eq_ignore_ascii_case(word));
        numbered(&question.options, word).or_else(named).map(|option| option.label.clone())
    };
    let words = line.splitn(if question.multi_select { usize::MAX } else { 1 }, ',');
    let options: Option<Vec<_>> = words.map(|word| label(word.trim())).collect();
    options.or_else(|| (!question.options_only).then(|| vec![line.to_owned()]))
}

fn numbered<'a, T>(choices: &'a [T], number: &str) -> Option<&'a T> {
    choices.get(number.parse::<usize>().ok()?.checked_sub(1)?)
}
