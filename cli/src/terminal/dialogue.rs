//! The steps of answering one request: what to show next, and what a typed line means.
//!
//! It reads no input itself, so the line-based commands and the full-screen views both use it.

use std::collections::BTreeMap;

use supermux_core::event::{Answer, Decision, Grant, Question, Request, RequestKind};

use super::{
    requests, style,
    writer::{Channel, TextWriter},
};
use crate::failure::Result;

pub(crate) struct Dialogue {
    request: Request,
    /// The allowing action whose grants are being chosen.
    action_id: Option<String>,
    /// How many questions are answered or skipped.
    asked: usize,
    answers: BTreeMap<String, Vec<String>>,
}

/// The outcome of one typed line.
pub(crate) enum Step {
    /// The line is not a valid answer, so the same thing is asked again.
    Again,
    /// There is more to ask.
    Next,
    Done(Answer),
}

impl Dialogue {
    pub(crate) fn new(request: Request) -> Self {
        Self { request, action_id: None, asked: 0, answers: BTreeMap::new() }
    }

    pub(crate) fn request(&self) -> &Request {
        &self.request
    }

    /// Shows what is asked now, with its choices.
    pub(crate) fn show(&self, writer: &mut impl TextWriter) -> Result<()> {
        let choices: Vec<(&String, Option<&str>)> = if let Some(question) = self.question() {
            requests::question(writer, Channel::Stderr, &question.question)?;
            question.options.iter().map(|option| (&option.label, option.description.as_deref())).collect()
        } else if self.action_id.is_some() {
            writer.put(Channel::Stderr, style::NOTICE, "? Which of these do you grant?")?;
            self.grants().iter().map(|grant| (&grant.label, None)).collect()
        } else {
            requests::permission(writer, Channel::Stderr, &self.request)?;
            self.request.actions.iter().map(|action| (&action.label, action.description.as_deref())).collect()
        };
        let mut numbered = (1..).zip(choices);
        numbered.try_for_each(|(number, (label, more))| requests::choice(writer, Channel::Stderr, number, label, more))
    }

    /// The prompt in front of the user's answer.
    pub(crate) fn input_prompt(&self) -> String {
        let Some(question) = self.question() else {
            return match self.action_id {
                Some(_) => "Grant [numbers with commas, all or none]".into(),
                None => "Allow? [y/n, n REASON, or a number]".into(),
            };
        };
        let numbers = match (question.options.is_empty(), question.multi_select) {
            (true, _) => "",
            (false, true) => "numbers with commas, ",
            (false, false) => "a number, ",
        };
        let words = if question.options_only { "" } else { "your own words, " };
        format!("Answer [{numbers}{words}or Enter to skip]")
    }

    pub(crate) fn take(&mut self, line: &str) -> Step {
        let line = line.trim();
        let step = match (self.request.kind, self.action_id.clone()) {
            (RequestKind::Question, _) => self.take_answer(line),
            (_, Some(action_id)) => self.take_grants(action_id, &line.to_ascii_lowercase()),
            (_, None) => self.take_reason(line).or_else(|| self.take_action(&line.to_ascii_lowercase())),
        };
        step.unwrap_or(Step::Again)
    }

    /// Such as `no, use the staging database`.
    fn take_reason(&self, line: &str) -> Option<Step> {
        // Not "no " alone, which would turn "no need to test" into its opposite.
        let is_lead = |lead: &&str| line.get(..lead.len()).is_some_and(|start| start.eq_ignore_ascii_case(lead));
        let reason = &line[["n ", "n,", "no,", "no:"].into_iter().find(is_lead)?.len()..];
        self.request.deny_once()?;
        Some(Step::Done(Answer::Deny { message: Some(reason.trim().to_owned()) }))
    }

    fn take_action(&mut self, line: &str) -> Option<Step> {
        let action = match line {
            "y" | "yes" => return self.request.allow_once().map(Step::Done),
            "n" | "no" => return self.request.deny_once().map(Step::Done),
            number => numbered(&self.request.actions, number)?,
        };
        if action.decision == Decision::Allow && self.grants().len() > 1 {
            self.action_id = Some(action.id.clone());
            return Some(Step::Next);
        }
        with_all_grants(&self.request, &action.id).map(Step::Done)
    }

    fn take_grants(&self, action_id: String, line: &str) -> Option<Step> {
        let chosen: Vec<_> = match line {
            "all" => self.grants().iter().collect(),
            "none" => Vec::new(),
            _ => line.split(',').map(|number| numbered(self.grants(), number.trim())).collect::<Option<_>>()?,
        };
        let grants = self.grants().iter().filter(|grant| chosen.contains(grant)).map(|grant| grant.id.clone());
        Some(Step::Done(Answer::Action { action_id, grants: Some(grants.collect()), message: None }))
    }

    fn take_answer(&mut self, line: &str) -> Option<Step> {
        if let Some(question) = self.question().filter(|_| !line.is_empty()) {
            self.answers.insert(question.id.clone(), choose(question, line)?);
        }
        self.asked += 1;
        Some(match self.question() {
            Some(_) => Step::Next,
            None => Step::Done(answer_of(std::mem::take(&mut self.answers))),
        })
    }

    fn question(&self) -> Option<&Question> {
        self.request.questions.get(self.asked)
    }

    fn grants(&self) -> &[Grant] {
        self.request.grants.as_deref().unwrap_or_default()
    }
}

/// The answer that takes this action. An allowing action gets all the grants that the request offers.
pub(crate) fn with_all_grants(request: &Request, action_id: &str) -> Option<Answer> {
    let action = request.actions.iter().find(|action| action.id == action_id)?;
    let offered = request.grants.as_ref().filter(|_| action.decision == Decision::Allow);
    let grants = offered.map(|grants| grants.iter().map(|grant| grant.id.clone()).collect());
    Some(Answer::Action { action_id: action.id.clone(), grants, message: None })
}

/// Skipping every question declines them.
pub(crate) fn answer_of(answers: BTreeMap<String, Vec<String>>) -> Answer {
    if answers.is_empty() { Answer::Decline } else { Answer::Answers { answers } }
}

/// The answers that a line gives, or `None` if the question does not take it.
fn choose(question: &Question, line: &str) -> Option<Vec<String>> {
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
