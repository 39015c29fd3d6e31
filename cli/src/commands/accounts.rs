//! `supermux accounts`: adds, lists and removes logins, shows their usage, and sets the automatic switch.
//!
//! Secrets and login codes are read from stdin and never from arguments, which other users can see.

use std::time::Duration;

use anstyle::Style;
use clap::{Subcommand, ValueEnum};
use serde_json::json;
use supermux_core::{
    Error, ErrorCode, Login, LoginState,
    accounts::{Account, AccountId, AccountMethod, AccountUsage, LoginOptions, NewAccount, SwitchPolicy, UsageWindow},
};

use super::shared::{
    help,
    values::{command_words, time},
};
use crate::{
    client::Context,
    failure::{Exit, Failure, Result},
    terminal::{
        output::Output,
        secret, style,
        table::{self, name},
        text::brief,
    },
};

/// Keep several logins for an agent, and see how much of each is left
#[derive(Subcommand)]
#[command(after_help = help::examples(&[
    "supermux accounts login claude --id work",
    "supermux accounts add claude --id spare < key.txt",
    "supermux accounts auto-switch on",
]))]
pub(super) enum Command {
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

#[derive(clap::Args)]
struct AccountOptions {
    /// The agent that it signs in
    agent: String,
    /// Its id: 1 to 128 letters, digits, _ or - [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// A description
    #[arg(long)]
    label: Option<String>,
    /// Share no history with the other accounts, and take no part in the automatic switch
    #[arg(long)]
    isolated: bool,
}

#[derive(clap::Args)]
pub(super) struct AddAccount {
    #[command(flatten)]
    account: AccountOptions,
    /// What stdin holds; a subscription reads nothing, and is an empty home to sign in to
    #[arg(long, default_value = "api-key")]
    method: Method,
    /// Whose key it is; OpenCode needs that
    #[arg(long)]
    provider: Option<String>,
    /// Catches a secret that was given as an argument, so that no usage error repeats it.
    #[arg(hide = true)]
    stray: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct LogIn {
    #[command(flatten)]
    account: AccountOptions,
    /// Codex can keep the login as a token, which supermux refreshes
    #[arg(long, alias = "as", default_value = "subscription")]
    method: Method,
    /// For Claude: who must sign in
    #[arg(long)]
    email: Option<String>,
    /// Replace the agent's executable; split into words as a shell would, and run without one
    #[arg(long, value_name = "PROGRAM ARGS")]
    command: Option<String>,
    /// Give up after this long [default: 1800]
    #[arg(long, value_name = "TIME", value_parser = time)]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub(super) struct AutoSwitch {
    /// It is off at first
    setting: Option<Switch>,
    /// Whether the turn that was cut short then goes on; on at first
    #[arg(long = "continue", value_name = "SETTING")]
    continues: Option<Switch>,
    /// The prompt for that; an empty one returns to the default
    #[arg(long, value_name = "TEXT")]
    continue_prompt: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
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

pub(super) async fn run(context: &mut Context, command: Command) -> Result {
    match command {
        Command::List { agent } => {
            let all = context.connect().await?.accounts().list(agent.as_deref()).await?;
            print_list(&mut context.output, all, agent.is_some())
        }
        Command::Add(args) => add(context, args).await,
        Command::Login(args) => log_in(context, args).await,
        Command::Remove { account, delete_home } => {
            context.connect().await?.accounts().remove(&account.as_str().into(), delete_home).await?;
            context.output.done("removed", &json!({"id": account}), &format!("account {account} is removed"))
        }
        Command::Usage { only } => usage(context, only).await,
        Command::AutoSwitch(args) => auto_switch(context, args).await,
    }
}

async fn add(context: &mut Context, args: AddAccount) -> Result {
    if !args.stray.is_empty() {
        return Err(Failure::usage("the secret is read from stdin, because other users can see arguments"));
    }
    let mut new = NewAccount::new(args.account.agent, args.method.into());
    new.id = args.account.id.as_deref().map(AccountId::from);
    (new.label, new.isolated, new.provider) = (args.account.label, args.account.isolated, args.provider);
    if args.method != Method::Subscription {
        let Some(secret) = secret::read(&mut context.output)? else { return Ok(Exit::CtrlC) };
        new = new.secret(secret);
    }
    let registry = context.connect().await?.accounts();
    let account = registry.add(new).await?;
    if args.method == Method::Subscription {
        context.output.note(style::QUIET, &format!("its home is {}", registry.home(&account.id).await?.display()))?;
    }
    print_new_account(&mut context.output, &account)
}

/// The new account's id is the command's result.
fn print_new_account(output: &mut Output, account: &Account) -> Result {
    if output.is_json() { output.json("account", account) } else { output.line(style::PLAIN, account.id.as_str()) }?;
    Ok(Exit::Done)
}

async fn log_in(context: &mut Context, args: LogIn) -> Result {
    let mut options = LoginOptions::new(args.account.agent);
    options.id = args.account.id.as_deref().map(AccountId::from);
    (options.label, options.isolated) = (args.account.label, args.account.isolated);
    (options.method, options.email) = (Some(args.method.into()), args.email);
    let machine = context.paths().await?;
    options.command = args.command.as_deref().map(|line| command_words(machine, "--command", line)).transpose()?;
    options.timeout_ms = args.timeout.map(|timeout| timeout.as_millis().try_into().unwrap_or(u64::MAX));
    let registry = context.connect().await?.accounts();
    let login = context.cancel_scope.log_in(registry.login(options, None)).await?;
    match guide_login(&mut context.output, &login).await {
        Ok(()) => print_new_account(&mut context.output, &login.result().await?),
        Err(failure) => {
            let _ = login.cancel().await;
            if matches!(failure, Failure::StdoutClosed) { Ok(Exit::BrokenPipe) } else { Err(failure) }
        }
    }
}

/// Tells the user what to do, and passes codes on, until the login has ended.
async fn guide_login(output: &mut Output, login: &Login) -> Result<()> {
    let mut changes = login.watch();
    let (mut submitted, mut wants_code) = (0, false);
    let mut line = Box::pin(secret::next_line());
    loop {
        let next = async {
            tokio::select! {
                biased;
                state = changes.next() => Ok(state),
                code = &mut line, if wants_code => Err(code),
            }
        };
        match output.wait_for(next).await? {
            Ok(state) => {
                let Some(state) = state?.filter(|state: &LoginState| !state.phase.is_terminal()) else { return Ok(()) };
                wants_code =
                    state.instructions.as_ref().is_some_and(|it| it.needs_code && it.invalid_codes >= submitted);
                print_login_step(output, &state)?;
            }
            Err(None) => return Err(Failure::new(ErrorCode::LoginFailed, "stdin ended before it gave a valid code")),
            Err(Some(code)) => {
                line = Box::pin(secret::next_line());
                match login.submit_code(code).await {
                    Err(Error { code: ErrorCode::InvalidInput, message, .. }) => {
                        output.note(style::NOTICE, &message)?
                    }
                    outcome => (submitted, wants_code) = outcome.map(|()| (submitted + 1, false))?,
                }
            }
        }
    }
}

async fn usage(context: &mut Context, only: Option<String>) -> Result {
    let registry = context.connect().await?.accounts();
    let mut chosen = registry.list(None).await?;
    if let Some(name) = only.as_deref() {
        chosen.retain(|account| account.agent == name || account.id.as_str() == name);
        if chosen.is_empty() {
            chosen.push(registry.get(&name.into()).await?);
        }
    }
    let mut usages = Vec::new();
    for account in chosen {
        let usage = registry.usage(&account.id).await?;
        if only.is_some() || is_in_use(&account) || usage != Default::default() {
            usages.push((account, usage));
        }
    }
    print_usage(&mut context.output, &usages)
}

async fn auto_switch(context: &mut Context, args: AutoSwitch) -> Result {
    let registry = context.connect().await?.accounts();
    let before = registry.policy().await?;
    let mut policy = before.clone();
    policy.auto_switch = args.setting.map_or(before.auto_switch, |setting| setting == Switch::On);
    policy.continue_after_switch = args.continues.map_or(before.continue_after_switch, |it| it == Switch::On);
    policy.continue_prompt = args.continue_prompt.or(policy.continue_prompt).filter(|prompt| !prompt.is_empty());
    if policy != before {
        registry.set_policy(policy.clone()).await?;
    }
    print_policy(&mut context.output, &policy)
}

const BAR_CELLS: usize = 20;

/// False for the system account of an agent with no known login. Every agent has one, which would clutter lists.
fn is_in_use(account: &Account) -> bool {
    account.method != AccountMethod::System || account.identity.is_some()
}

fn print_list(output: &mut Output, mut accounts: Vec<Account>, all: bool) -> Result {
    accounts.retain(|account| all || output.is_json() || is_in_use(account));
    table::list(output, "account", &accounts, ["ACCOUNT", "AGENT", "METHOD", "SIGNED IN AS", "LABEL"], |account| {
        let who = account.identity.as_ref().and_then(|known| known.email.as_ref().or(known.account_id.as_ref()));
        let method = name(&account.method).replace('_', "-") + if account.isolated { ", isolated" } else { "" };
        [account.id.to_string(), account.agent.clone(), method, name(&who), name(&account.label)]
    })
}

fn print_usage(output: &mut Output, usages: &[(Account, AccountUsage)]) -> Result {
    let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64);
    let names = usages.iter().flat_map(|(_, usage)| &usage.windows).map(|window| window.name.chars().count());
    let width = names.max().unwrap_or(0);
    for (Account { id, agent, .. }, usage) in usages {
        if output.is_json() {
            let mut line = json!(usage);
            (line["account"], line["agent"]) = (json!(id), json!(agent));
            output.json("usage", &line)?;
            continue;
        }
        output.line(style::STRONG, &format!("{id} ({agent})"))?;
        if let Some(mark) = &usage.unavailable {
            let ago = span(now.saturating_sub(mark.since));
            output.line(style::BAD, &format!("  refused {ago} ago: {}", brief(&mark.reason)))?;
        } else if usage.windows.is_empty() {
            output.line(style::QUIET, "  no figures yet")?;
        }
        for window in &usage.windows {
            let (style, bar) = bar(window, now);
            output.line(style, &format!("  {:width$}  {bar}", window.name))?;
        }
    }
    if usages.is_empty() && !output.is_json() {
        output.note(style::QUIET, "no accounts")?;
    }
    Ok(Exit::Done)
}

/// Rounded down, so that only a window with nothing left looks full.
fn bar(window: &UsageWindow, now: u64) -> (Style, String) {
    let percent = window.used_percent.clamp(0.0, 100.0) as usize;
    let used = percent * BAR_CELLS / 100;
    let reset = window.resets_at.map(|at| format!("  resets in {}", span(at.saturating_sub(now)))).unwrap_or_default();
    let style = match percent {
        100 => style::BAD,
        80.. => style::NOTICE,
        _ => style::PLAIN,
    };
    (style, format!("{}{} {percent:3}%{reset}", "█".repeat(used), "░".repeat(BAR_CELLS - used)))
}

fn span(milliseconds: u64) -> String {
    match milliseconds.div_ceil(60_000) {
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..1440 => format!("{}h {}m", minutes / 60, minutes % 60),
        minutes => format!("{}d {}h", minutes / 1440, minutes % 1440 / 60),
    }
}

fn print_policy(output: &mut Output, policy: &SwitchPolicy) -> Result {
    let word = |on| if on { "on" } else { "off" };
    if output.is_json() {
        return output.json("policy", policy).map(|()| Exit::Done);
    }
    output.line(style::PLAIN, &format!("auto-switch      {}", word(policy.auto_switch)))?;
    output.line(style::PLAIN, &format!("continue         {}", word(policy.continue_after_switch)))?;
    if let Some(prompt) = &policy.continue_prompt {
        output.line(style::PLAIN, &format!("continue-prompt  {}", brief(prompt)))?;
    }
    Ok(Exit::Done)
}

fn print_login_step(output: &mut Output, state: &LoginState) -> Result<()> {
    if output.is_json() {
        return output.json("login", state);
    }
    let Some(todo) = &state.instructions else { return Ok(()) };
    if todo.invalid_codes > 0 {
        return output.prompt_for_input("That is not the whole code. Paste it again:");
    }
    output.note(style::PLAIN, &format!("Open this page and sign in:\n\n  {}\n", todo.url))?;
    if let Some(code) = &todo.code {
        output.note(style::STRONG, &format!("Enter this code there: {code}"))?;
    }
    if todo.deadline.is_some() {
        output.note(style::NOTICE, "The agent waits for one minute only.")?;
    }
    if todo.needs_code {
        output.prompt_for_input("Paste the code that it shows:")
    } else {
        output.note(style::QUIET, "waiting…")
    }
}

#[test]
fn a_bar_shows_the_share_and_the_reset() {
    let window =
        |used_percent, minutes: u64| UsageWindow { name: "w".into(), used_percent, resets_at: Some(minutes * 60_000) };
    assert_eq!(bar(&window(42.0, 133), 0).1, "████████░░░░░░░░░░░░  42%  resets in 2h 13m");
    assert_eq!(bar(&window(99.9, 1), 0).1, "███████████████████░  99%  resets in 1m");
    assert_eq!(bar(&window(250.0, 4400), 0).1, "████████████████████ 100%  resets in 3d 1h");
}
