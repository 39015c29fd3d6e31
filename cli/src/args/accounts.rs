//! The arguments of `accounts`.

use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use supermux_core::accounts::AccountMethod;

use super::seconds;

#[derive(Subcommand)]
pub(crate) enum AccountsCommand {
    /// List them, with each agent's own login
    List {
        /// Only this agent's
        agent: Option<String>,
    },
    /// Add a key or a token, which is read from stdin
    Add(AddAccount),
    /// Sign in through the agent's own login, and keep that as an account
    Login(LogIn),
    /// Remove one, with its secret
    Remove {
        /// The account's id
        account: String,
        /// Also delete a subscription's home, and with it the login
        #[arg(long)]
        delete_home: bool,
    },
    /// Show how much of each is used, and when that resets
    Usage {
        /// Only this account, or this agent's
        #[arg(value_name = "ACCOUNT|AGENT")]
        only: Option<String>,
    },
    /// Show or set whether a session moves to another account when its own runs out
    AutoSwitch(AutoSwitch),
}

#[derive(Args)]
pub(crate) struct AccountOptions {
    /// The agent that it signs in
    pub(crate) agent: String,
    /// Its id: 1 to 128 letters, digits, _ or - [default: a new one]
    #[arg(long)]
    pub(crate) id: Option<String>,
    /// A description
    #[arg(long)]
    pub(crate) label: Option<String>,
    /// Share no history with the other accounts, and take no part in the automatic switch
    #[arg(long)]
    pub(crate) isolated: bool,
}

#[derive(Args)]
pub(crate) struct AddAccount {
    #[command(flatten)]
    pub(crate) account: AccountOptions,
    /// What stdin holds; a subscription reads nothing, and is an empty home to sign in to
    #[arg(long, default_value = "api-key")]
    pub(crate) method: Method,
    /// Whose key it is; OpenCode needs that
    #[arg(long)]
    pub(crate) provider: Option<String>,
    /// Catches a secret that was given as an argument, so that no usage error repeats it.
    #[arg(hide = true)]
    pub(crate) stray: Vec<String>,
}

#[derive(Args)]
pub(crate) struct LogIn {
    #[command(flatten)]
    pub(crate) account: AccountOptions,
    /// Codex can keep the login as a token, which supermux refreshes
    #[arg(long, alias = "as", default_value = "subscription")]
    pub(crate) method: Method,
    /// For Claude: who must sign in
    #[arg(long)]
    pub(crate) email: Option<String>,
    /// Replace the agent's executable; split into words as a shell would, and run without one
    #[arg(long, value_name = "PROGRAM ARGS")]
    pub(crate) command: Option<String>,
    /// Give up after this long [default: 1800]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) timeout: Option<Duration>,
}

#[derive(Args)]
pub(crate) struct AutoSwitch {
    /// It is off at first
    pub(crate) setting: Option<Switch>,
    /// Whether the turn that was cut short then goes on; on at first
    #[arg(long = "continue", value_name = "SETTING")]
    pub(crate) continues: Option<Switch>,
    /// The prompt for that; an empty one returns to the default
    #[arg(long, value_name = "TEXT")]
    pub(crate) continue_prompt: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Method {
    #[value(alias = "api_key")]
    ApiKey,
    Token,
    Subscription,
}

impl From<Method> for AccountMethod {
    fn from(method: Method) -> Self {
        match method {
            Method::ApiKey => Self::ApiKey,
            Method::Token => Self::Token,
            Method::Subscription => Self::Subscription,
        }
    }
}
