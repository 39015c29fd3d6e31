//! Guided login: runs an agent's own login command in a throwaway home, and keeps what it saves.

mod attempt;
mod process;
mod recipe;
pub(crate) mod screen;
mod staging;

use std::{
    ffi::OsString,
    sync::mpsc::{self, Sender},
    thread::{self, JoinHandle},
};

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use self::attempt::{Attempt, Event};
use crate::{
    account::{Account, AccountId, AccountMethod},
    error::{Error, ErrorKind, Result},
    registry::Registry,
    secret,
};

/// What a terminal takes in one line on macOS.
const MAX_CODE_BYTES: usize = 1000;

/// The account that a login is to add.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct LoginOptions {
    /// Claude, Codex, Grok, Cursor or Antigravity, by its usual name.
    pub agent: String,
    /// `Subscription`, the default, or for Codex `Token`, which moves the login into the vault.
    pub method: Option<AccountMethod>,
    /// By default the agent's name and eight hex digits.
    pub id: Option<AccountId>,
    /// See [`Account::label`].
    pub label: Option<String>,
    /// For Claude: who must sign in.
    pub email: Option<String>,
    /// See [`Account::isolated`].
    #[serde(default)]
    pub isolated: bool,
    /// Replaces the executable with a program and leading arguments.
    pub command: Option<Vec<String>>,
    /// How long the user has; 30 minutes by default.
    pub timeout_ms: Option<u64>,
}

impl LoginOptions {
    /// A subscription of that agent.
    pub fn new(agent: impl Into<String>) -> Self {
        let (method, id, label, email, command, timeout_ms) = Default::default();
        Self { agent: agent.into(), method, id, label, email, isolated: false, command, timeout_ms }
    }
}

/// How far a login has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The user has something to do.
    AwaitingUser(Instructions),
    /// The command has ended, and what it saved is being checked. It is too late to cancel.
    Verifying,
    /// The last report. No process and no temporary file is left.
    Ended(Result<Account, Error>),
}

/// What the user has to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Instructions {
    /// The page to open.
    pub url: String,
    /// The code to enter there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The page ends with a code, which must be submitted here.
    pub needs_code: bool,
    /// How many submitted codes the agent called invalid. It waits for another.
    #[serde(default)]
    pub invalid_codes: usize,
    /// When the agent gives up by itself, in Unix milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<u64>,
}

/// A login under way. Dropping it cancels the login, and waits until nothing of it is left.
#[derive(Debug)]
pub struct Login {
    events: Sender<Event>,
    takes_code: bool,
    thread: Option<JoinHandle<()>>,
}

impl Registry {
    /// Starts a login with the user's `environment`. `report` is called on another thread, and
    /// must not drop the [`Login`]. If this process dies, the command dies with it.
    pub fn login(
        &self,
        options: LoginOptions,
        environment: &[(OsString, OsString)],
        mut report: impl FnMut(Progress) + Send + 'static,
    ) -> Result<Login> {
        let (events, inbox) = mpsc::channel();
        let attempt = Attempt::start(self.clone(), options, environment, &events)?;
        let takes_code = attempt.takes_code();
        let thread = spawn_thread(move || {
            let outcome = attempt.run(&inbox, &mut report);
            report(Progress::Ended(outcome));
        })?;
        Ok(Login { events, takes_code, thread: Some(thread) })
    }
}

impl Login {
    /// Types the code that the page gave the user, as soon as the agent is ready for it.
    pub fn submit_code(&self, code: &SecretString) -> Result<()> {
        if !self.takes_code {
            return Err(Error::invalid_input("this login takes no code: finish it in the browser"));
        }
        let code = secret::one_word(code.expose_secret()).ok().filter(|it| it.expose_secret().len() <= MAX_CODE_BYTES);
        let code = code.ok_or_else(|| Error::invalid_input("a code is one word of at most 1,000 ASCII characters"))?;
        self.events.send(Event::Code(code)).map_err(|_| Error::invalid_input("the login has ended"))
    }

    /// Ends the login with [`ErrorKind::LoginCancelled`], unless it is being verified or has ended.
    pub fn cancel(&self) {
        _ = self.events.send(Event::Cancel);
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        self.cancel();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn spawn_thread(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new().name("login".into()).spawn(work).map_err(cannot_start)
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::new(ErrorKind::LoginFailed, format!("the login could not be started: {error}"))
}
