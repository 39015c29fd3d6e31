//! The mode, the model and the effort: what the agent reports, and changing them one after another.

use std::{collections::VecDeque, mem};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    client::{Call, Client, METHOD_NOT_FOUND},
    failure, policy,
    wire::Outcome,
};
use crate::{
    driver::{OperationId, Reply},
    drivers::json::Lenient,
    error::{Error, ErrorCode, Result},
    event::{Body, Model},
    settings::{AcpPolicy, Applied, Configuration, Permissions},
};

const MAX_CHOICES: usize = 128;
const MAX_MODELS: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub(super) mode: Selector,
    pub(super) model: Selector,
    effort: Selector,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Selector {
    /// How it is changed. `None` if the agent does not have it.
    pub(super) method: Option<Method>,
    pub(super) current: Option<String>,
    /// What it returns to when the host clears it.
    pub(super) default: Option<String>,
    /// Values and their names. Models can be hundreds, so they are mostly left for the agent to check.
    choices: Vec<(String, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Method {
    /// `session/set_config_option` with this id.
    ConfigOption(String),
    /// `session/set_mode` or `session/set_model`.
    Dedicated,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Setting {
    Mode,
    Model,
    Effort,
}

/// Changes that succeed or fail together.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ChangeSet {
    /// Absent during the handshake.
    operation: Option<OperationId>,
    /// The first is the one under way.
    changes: VecDeque<(Setting, String)>,
    undo: VecDeque<(Setting, String)>,
    /// Why the changes are being undone.
    failure: Option<Error>,
}

impl Client<'_, '_> {
    /// Reads the settings in a result or an update.
    pub(super) fn learn_settings(&mut self, report: &Value) {
        let (options, mut new_models) = (report["configOptions"].list(), None);
        for (setting, id, category) in [
            (Setting::Mode, "mode", "mode"),
            (Setting::Model, "model", "model"),
            (Setting::Effort, "effort", "thought_level"),
        ] {
            // By id first, because fx puts its provider in the model's category.
            let option = (options.iter().find(|option| option["id"] == id))
                .or_else(|| options.iter().find(|option| option["category"] == category));
            let listed = match setting {
                Setting::Mode => Some((&report["modes"], "currentModeId", "availableModes")),
                Setting::Model if option.is_none() => Some((&report["models"], "currentModelId", "availableModels")),
                _ => None,
            };
            let (method, current, choices) = match (listed, option) {
                (Some((list, current, all)), _) if list.is_object() => (Method::Dedicated, &list[current], &list[all]),
                (_, Some(option)) => {
                    let id = option["id"].name().unwrap_or(id).to_owned();
                    (Method::ConfigOption(id), &option["currentValue"], &option["options"])
                }
                _ => continue,
            };
            let keeps_choices = setting != Setting::Model || self.profile.models_by_name;
            if setting == Setting::Model && self.state.settings.model.method.is_none() {
                new_models = Some(read_choices(choices, MAX_MODELS));
            }
            let selector = self.selector(setting);
            selector.method.get_or_insert(method);
            selector.choices = if keeps_choices { read_choices(choices, MAX_CHOICES) } else { Vec::new() };
            if let Some(current) = current.name() {
                self.note_setting(setting, current);
            }
        }
        new_models.into_iter().for_each(|models| self.report_models(models));
    }

    /// The protocol lists the efforts of the current model only.
    fn report_models(&mut self, models: Vec<(String, String)>) {
        let Settings { model, effort, .. } = &self.state.settings;
        let with_efforts = |(id, name): (String, String)| {
            let efforts = effort.choices.iter().filter(|_| model.current.as_ref() == Some(&id));
            Model { efforts: efforts.map(|(value, _)| value.clone()).collect(), id, name }
        };
        self.step.emit(None, Body::ModelsUpdate { models: models.into_iter().map(with_efforts).collect() });
    }

    /// Records the value that the agent has now.
    pub(super) fn note_setting(&mut self, setting: Setting, value: &str) {
        if self.selector(setting).current.replace(value.to_owned()).as_deref() == Some(value) {
            return;
        }
        match setting {
            Setting::Mode => self.step.emit(None, Body::ModeUpdate { mode: short_name(value).to_owned() }),
            Setting::Model => self.step.emit(None, Body::SessionInfo { title: None, model: Some(value.to_owned()) }),
            Setting::Effort => {}
        }
    }

    /// Takes the agent's word that it is in that mode now.
    pub(super) fn follow_mode(&mut self, mode: &str) {
        let before = self.state.settings.mode.current.clone();
        self.note_setting(Setting::Mode, mode);
        self.keep_mode(before);
    }

    /// A mode that came of a turn, as when a plan was approved, holds for the next process too.
    pub(super) fn keep_mode(&mut self, before: Option<String>) {
        let is_its_own = self.state.turn.is_some() && !self.is_changing_settings();
        let now =
            self.state.settings.mode.current.as_deref().filter(|now| is_its_own && before.as_deref() != Some(now));
        let permissions = self.step.setup().permissions.as_ref();
        if let Some(permissions) = now.and_then(|now| policy::with_mode(self.profile, permissions, short_name(now))) {
            self.step.keep_permissions(permissions);
        }
    }

    /// The last part of the handshake.
    pub(super) fn apply_setup(&mut self) {
        let (setup, restored) = (self.step.setup().clone(), self.state.restored);
        let Configuration { model, reasoning_effort: effort, .. } = setup.configuration;
        let mut changes = VecDeque::new();
        if !self.profile.configured_at_launch {
            for (setting, wanted) in [(Setting::Model, model), (Setting::Effort, effort)] {
                let selector = self.selector(setting);
                let is_ours = restored && wanted.as_ref().and_then(|name| selector.find(name)) == selector.current;
                if selector.default.is_none() && !is_ours {
                    selector.default.clone_from(&selector.current);
                }
                changes.extend(wanted.map(|value| (setting, value)));
            }
            let Settings { model, effort, .. } = &self.state.settings;
            self.state.offer.capabilities.configure = model.method.is_some() || effort.method.is_some();
        }
        // A mode of the user's own stays; of the built-in ones, only the first is sure to ask.
        let built_in = self.profile.modes;
        let mode = &mut self.state.settings.mode;
        let is_custom = |mode: &String| !built_in.contains(&short_name(mode)) && self.profile.more_modes;
        mode.default = mode.current.clone().filter(is_custom).or(built_in.first().map(|&mode| mode.to_owned()));
        let fallback = mode.default.clone().filter(|_| mode.method.is_some());
        let wanted = policy::mode(self.profile, setup.permissions.as_ref(), setup.approve).or(fallback);
        if let Some(warning) = policy::guard_warning(self.profile, self.step.setup()) {
            self.step.warn(warning);
        }
        changes.extend(wanted.map(|mode| (Setting::Mode, mode)));
        self.advance(ChangeSet { changes, ..ChangeSet::default() });
    }

    pub(super) fn configure(&mut self, operation: OperationId, new: &Configuration) {
        if self.profile.configured_at_launch {
            return self.step.reply(operation, Ok(Reply::Relaunch));
        }
        let old = self.step.setup().configuration.clone();
        let mut changes = VecDeque::new();
        for (setting, old, new) in
            [(Setting::Model, old.model, &new.model), (Setting::Effort, old.reasoning_effort, &new.reasoning_effort)]
        {
            match new.as_ref().or(self.selector(setting).default.as_ref()) {
                _ if old.is_none() && new.is_none() => {}
                Some(value) => changes.push_back((setting, value.clone())),
                None => {
                    let what = format!("tell its default {} in a resumed conversation: name one", setting.name());
                    return self.step.reply(operation, Err(Error::unsupported(what)));
                }
            }
        }
        self.advance(ChangeSet { operation: Some(operation), changes, ..ChangeSet::default() });
    }

    pub(super) fn set_permissions(&mut self, operation: OperationId, permissions: &Permissions) {
        // What the agent was told never to ask again, no policy of ours would get to see.
        if self.state.granted && matches!(permissions, Permissions::Acp { policy: AcpPolicy::ReadOnly, .. }) {
            return self.step.reply(operation, Ok(Reply::Relaunch));
        }
        let mode = &self.state.settings.mode;
        let fallback = mode.default.clone().filter(|_| mode.method.is_some());
        let wanted = policy::mode(self.profile, Some(permissions), self.step.setup().approve).or(fallback);
        let changes = wanted.map(|mode| (Setting::Mode, mode));
        self.advance(ChangeSet {
            operation: Some(operation),
            changes: changes.into_iter().collect(),
            ..ChangeSet::default()
        });
    }

    /// Sends the job's next change, or ends it.
    fn advance(&mut self, mut job: ChangeSet) {
        while let Some((setting, name)) = job.changes.pop_front() {
            let selector = self.selector(setting);
            let (method, value) = match selector.resolve(setting, &name) {
                Ok(change) => change,
                Err(error) => return self.undo(job, error),
            };
            if selector.current.as_ref() == Some(&value) {
                continue;
            }
            let session = &self.state.session;
            let (method, params) = match (method, setting) {
                (Method::ConfigOption(id), _) => {
                    ("session/set_config_option", json!({"sessionId": session, "configId": id, "value": value}))
                }
                (Method::Dedicated, Setting::Mode) => {
                    ("session/set_mode", json!({"sessionId": session, "modeId": value}))
                }
                (Method::Dedicated, _) => ("session/set_model", json!({"sessionId": session, "modelId": value})),
            };
            let previous = self.selector(setting).current.clone();
            job.undo.extend(previous.map(|value| (setting, value)));
            job.changes.push_front((setting, value));
            return self.call(Call::Set(job), method, params);
        }
        match (job.operation, job.failure) {
            (operation, Some(error)) => self.give_up(operation, error),
            (Some(operation), None) => self.step.reply(operation, Ok(Reply::Applied(Applied::Now))),
            (None, None) => self.become_ready(),
        }
    }

    pub(super) fn setting_changed(&mut self, mut job: ChangeSet, outcome: Outcome<'_>) {
        let Some((setting, value)) = job.changes.pop_front() else { return };
        match outcome {
            Ok(result) => {
                self.note_setting(setting, &value);
                self.learn_settings(result);
                // Each model brings an effort of its own, and may be the first to have one.
                if setting == Setting::Model && self.step.setup().configuration.reasoning_effort.is_none() {
                    let effort = &mut self.state.settings.effort;
                    effort.default.clone_from(&effort.current);
                }
                self.advance(job);
            }
            Err(error) => {
                let unknown = error["code"] == METHOD_NOT_FOUND;
                let code = if unknown { ErrorCode::UnsupportedOperation } else { ErrorCode::InvalidInput };
                let message =
                    format!("the agent refused the {} {value:?}: {}", setting.name(), failure::describe(error));
                self.undo(job, Error::new(code, message));
            }
        }
    }

    fn undo(&mut self, mut job: ChangeSet, error: Error) {
        if job.operation.is_none() || job.failure.is_some() {
            return self.give_up(job.operation, job.failure.unwrap_or(error));
        }
        (job.changes, job.failure) = (mem::take(&mut job.undo), Some(error));
        self.advance(job);
    }

    fn selector(&mut self, setting: Setting) -> &mut Selector {
        match setting {
            Setting::Mode => &mut self.state.settings.mode,
            Setting::Model => &mut self.state.settings.model,
            Setting::Effort => &mut self.state.settings.effort,
        }
    }
}

impl Selector {
    fn resolve(&self, setting: Setting, name: &str) -> Result<(Method, String)> {
        let what = setting.name();
        let method = self.method.clone().ok_or_else(|| Error::unsupported(format!("change its {what}")))?;
        let value = self.find(name).ok_or_else(|| {
            let values: Vec<_> = self.choices.iter().map(|(value, _)| short_name(value)).collect();
            Error::invalid_input(format!("the agent has no {what} {name:?}; it has {}", values.join(", ")))
        })?;
        Ok((method, value))
    }

    /// The agent's value for what a person typed.
    fn find(&self, typed: &str) -> Option<String> {
        if self.choices.iter().any(|(value, _)| value == typed) {
            return Some(typed.to_owned());
        }
        let alike = |(value, name): &&(String, String)| {
            short_name(value).eq_ignore_ascii_case(typed) || name.eq_ignore_ascii_case(typed)
        };
        let unchecked = self.choices.is_empty() || self.choices.len() == MAX_CHOICES;
        self.choices.iter().find(alike).map(|(value, _)| value.clone()).or_else(|| unchecked.then(|| typed.to_owned()))
    }
}

impl Setting {
    fn name(self) -> &'static str {
        match self {
            Self::Mode => "mode",
            Self::Model => "model",
            Self::Effort => "reasoning effort",
        }
    }
}

fn read_choices(list: &Value, limit: usize) -> Vec<(String, String)> {
    let grouped = list.list().iter().flat_map(|entry| [entry].into_iter().chain(entry["options"].list()));
    let choice = |choice: &Value| {
        let value = ["value", "id", "modelId"].into_iter().find_map(|key| choice[key].name())?;
        Some((value.to_owned(), choice["name"].name().unwrap_or(value).to_owned()))
    };
    grouped.filter_map(choice).take(limit).collect()
}

/// The protocol's well-known modes are URLs that end in their names.
fn short_name(value: &str) -> &str {
    value.rsplit_once('#').map_or(value, |(_, name)| name)
}
