//! Checks an answer against its request.

use std::collections::BTreeMap;

use super::{Answer, Decision, Request, RequestKind};
use crate::{
    error::{Error, Result},
    prompt::Prompt,
};

impl Request {
    /// The one form of `answer` that drivers see and that a repeated answer is compared with: grants
    /// in the request's order, and options by their labels.
    pub(crate) fn canonical(&self, answer: &Answer) -> Result<Answer> {
        if crate::types::to_json(answer).len() > Prompt::MAX_TEXT_BYTES {
            return Err(Error::invalid_input("the answer is over the limit of 1 MiB"));
        }
        match (self.kind, answer) {
            (RequestKind::Permission, Answer::Action { action_id, grants, message }) => {
                let Some(action) = self.chosen(answer) else {
                    let known = list(self.actions.iter().map(|action| &action.id));
                    return Err(Error::invalid_input(format!(
                        "the request has no action {action_id:?}; it has {known}"
                    )));
                };
                let grants = self.canonical_grants(action.decision, grants.as_deref())?;
                Ok(Answer::Action { action_id: action_id.clone(), grants, message: message.clone() })
            }
            (RequestKind::Question, Answer::Answers { answers }) => {
                Ok(Answer::Answers { answers: self.canonical_answers(answers)? })
            }
            (RequestKind::Question, Answer::Decline | Answer::Allow | Answer::Deny { .. }) => Ok(Answer::Decline),
            (RequestKind::Permission, Answer::Allow) => self.allow_once().ok_or_else(|| self.lacks("allows once")),
            (RequestKind::Permission, Answer::Deny { message }) => match self.deny_once() {
                Some(Answer::Action { action_id, grants, .. }) => {
                    Ok(Answer::Action { action_id, grants, message: message.clone() })
                }
                _ => Err(self.lacks("denies once")),
            },
            (RequestKind::Permission, _) => {
                Err(Error::invalid_input("a permission request is answered with an action"))
            }
            (RequestKind::Question, _) => Err(Error::invalid_input("a question is answered or declined")),
        }
    }

    fn lacks(&self, what: &str) -> Error {
        let known = list(self.actions.iter().map(|action| &action.id));
        Error::invalid_input(format!("the request has no action that {what}; choose one of {known}"))
    }

    fn canonical_grants(&self, decision: Decision, chosen: Option<&[String]>) -> Result<Option<Vec<String>>> {
        match (self.grants.as_ref().filter(|_| decision == Decision::Allow), chosen) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(Error::invalid_input("that action takes no grants")),
            (Some(_), None) => Err(Error::invalid_input("that action needs a list of grants, if only an empty one")),
            (Some(offered), Some(chosen)) => {
                let offered = offered.iter().map(|grant| &grant.id);
                let ordered: Vec<_> = offered.clone().filter(|id| chosen.contains(id)).cloned().collect();
                if ordered.len() != chosen.len() {
                    return Err(Error::invalid_input(format!(
                        "each grant must be one of {}, and given once",
                        list(offered)
                    )));
                }
                Ok(Some(ordered))
            }
        }
    }

    fn canonical_answers(&self, answers: &BTreeMap<String, Vec<String>>) -> Result<BTreeMap<String, Vec<String>>> {
        if answers.is_empty() {
            return Err(Error::invalid_input("no question is answered; decline instead"));
        }
        let canonical = |(id, given): (&String, &Vec<String>)| {
            let Some(question) = self.questions.iter().find(|question| question.id == *id) else {
                let known = list(self.questions.iter().map(|question| &question.id));
                return Err(Error::invalid_input(format!("the request has no question {id:?}; it has {known}")));
            };
            if given.is_empty() || (given.len() > 1 && !question.multi_select) {
                let takes = if question.multi_select { "at least one answer" } else { "one answer" };
                return Err(Error::invalid_input(format!("question {id:?} takes {takes}")));
            }
            let label = |text: &String| {
                let options = || question.options.iter();
                let option = options().find(|it| it.label == *text).or_else(|| options().find(|it| it.id == *text));
                match option {
                    Some(option) => Ok(option.label.clone()),
                    None if question.options_only => {
                        let known = list(options().map(|option| &option.label));
                        Err(Error::invalid_input(format!("question {id:?} takes only {known}")))
                    }
                    None => Ok(text.clone()),
                }
            };
            Ok((id.clone(), given.iter().map(label).collect::<Result<_>>()?))
        };
        answers.iter().map(canonical).collect()
    }
}

fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}
