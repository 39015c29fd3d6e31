//! `accounts`.

use serde_json::json;
use supermux_core::{
    Error, ErrorCode, Login, LoginState,
    accounts::{Account, AccountId, LoginOptions, NewAccount},
};

use super::sessions::command_words;
use crate::{
    args::{AccountsCommand, AddAccount, AutoSwitch, LogIn, Method, Switch},
    context::Context,
    failure::{Exit, Failure, Result},
    output::Output,
    render::accounts,
    secret, style,
};

pub(super) async fn run(context: &mut Context, command: AccountsCommand) -> Result {
    match command {
        AccountsCommand::List { agent } => {
            let all = context.connect().await?.accounts().list(agent.as_deref()).await?;
            accounts::list(&mut context.output, all, agent.is_some())
        }
        AccountsCommand::Add(args) => add(context, args).await,
        AccountsCommand::Login(args) => log_in(context, args).await,
        AccountsCommand::Remove { account, delete_home } => {
            context.connect().await?.accounts().remove(&account.as_str().into(), delete_home).await?;
            context.output.done("removed", &json!({"id": account}), &format!("account {account} is removed"))
        }
        AccountsCommand::Usage { only } => usage(context, only).await,
        AccountsCommand::AutoSwitch(args) => auto_switch(context, args).await,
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
    announce(&mut context.output, &account)
}

/// The new account's id is the command's result.
fn announce(output: &mut Output, account: &Account) -> Result {
    if output.is_json() { output.json("account", account) } else { output.line(style::PLAIN, account.id.as_str()) }?;
    Ok(Exit::Done)
}

async fn log_in(context: &mut Context, args: LogIn) -> Result {
    let mut options = LoginOptions::new(args.account.agent);
    options.id = args.account.id.as_deref().map(AccountId::from);
    (options.label, options.isolated) = (args.account.label, args.account.isolated);
    (options.method, options.email) = (Some(args.method.into()), args.email);
    options.command = args.command.as_deref().map(|line| command_words("--command", line)).transpose()?;
    options.timeout_ms = args.timeout.map(|timeout| timeout.as_millis().try_into().unwrap_or(u64::MAX));
    let registry = context.connect().await?.accounts();
    let login = context.stake.log_in(registry.login(options, None)).await?;
    match guide(&mut context.output, &login).await {
        Ok(()) => announce(&mut context.output, &login.result().await?),
        Err(failure) => {
            let _ = login.cancel().await;
            if matches!(failure, Failure::ReaderLeft) { Ok(Exit::Unheard) } else { Err(failure) }
        }
    }
}

/// Tells the user what to do, and passes codes on, until the login has ended.
async fn guide(output: &mut Output, login: &Login) -> Result<()> {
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
                accounts::login(output, &state)?;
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
        if only.is_some() || accounts::is_in_use(&account) || usage != Default::default() {
            usages.push((account, usage));
        }
    }
    accounts::usage(&mut context.output, &usages)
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
    accounts::policy(&mut context.output, &policy)
}
