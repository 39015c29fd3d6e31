//! Prepares a launch, and looks for what would make a running agent differ from a new one.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    os::unix::fs::MetadataExt,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
    time::Duration,
};

use secrecy::SecretString;
use supermux_accounts::Occasion;

use super::{
    Launcher,
    context::{resolve_context, watches_servers},
    credentials,
    workdir::check_workdir,
};
use crate::{
    driver::{AccountSecret, AgentContext, EnvValue, Launch, Workdir},
    error::{Error, ErrorCode, Result},
    event::Body,
    model::Environment,
    program::find_program,
    session::{
        binding::{overridden, overrides},
        machine::{Checkpoint, Machine, Prepared, Surroundings},
        records::{SessionRecord, Start},
        refusals::driver_panicked,
    },
    store::blocking,
    trust::Verdict,
    worktree::CHECKOUT_VARIABLES,
};

/// Codex waits 10 s for the token that it has asked for.
const REFRESH_PATIENCE: Duration = Duration::from_secs(8);

pub(super) fn prepare(
    launcher: Arc<Launcher>,
    machine: &Machine,
    environment: &Environment,
) -> impl Future<Output = Result<Prepared>> + use<> {
    let (mut record, mut setup, binding) =
        (machine.record().clone(), machine.setup().clone(), machine.binding().clone());
    let (held, mut login) = (environment.clone(), machine.login().clone());
    blocking(move || {
        let cwd = check_workdir(&setup.cwd, launcher.state.path(), record.allow_state_in_cwd)
            .map_err(|error| advise_moving(error, &record))?;
        let mut command = record.command.clone().unwrap_or_else(|| binding.agent.command.clone());
        if command.is_empty() && binding.agent.link.is_none() {
            return Err(Error::invalid_input(format!("the agent {} needs a command", binding.agent.name())));
        }
        keep_program_on_path(&mut login, &held, command.first());
        login.retain(|name, _| !overrides(&binding, &[]).contains_key(OsStr::new(name)));
        let mut environment = overridden(&binding, &held.with_changes(&login).0);
        let trust = launcher.judge_workdir(&binding, &cwd, &environment, record.trusted_folder.as_deref())?;
        trust.check(binding.agent.name())?;
        setup.trusted = trust.trusted;
        let (account, variables) = credentials::for_launch(&launcher, &record, &mut environment)?;
        let login = login.into_iter().map(|(name, value)| (name, value.map_or(EnvValue::Unset, EnvValue::Text)));
        // They would lead the agent's Git out of its worktree, and into the caller's checkout.
        let untied = record.worktree.iter().flat_map(|_| CHECKOUT_VARIABLES).map(|name| (name.into(), EnvValue::Unset));
        let variables = login.chain(variables).chain(untied).collect();
        let (context, dropped) = resolve_context(&launcher, &record, &binding, &environment)?;
        let mut launch = Launch {
            setup: &setup,
            context: &context,
            conversation: &mut record.conversation,
            command: &command,
            environment: &environment,
            directory: &|| launcher.state.session_files(&record.session_id),
            state_directory: launcher.state.path(),
            sign_in: account.sign_in.as_ref(),
            args: Vec::new(),
            variables,
        };
        let prepare = AssertUnwindSafe(|| binding.agent.driver.clone().prepare(&mut launch));
        let driver = catch_unwind(prepare).map_err(|_| driver_panicked())??;
        let Launch { args, variables, .. } = launch;
        let watches_servers = watches_servers(&launcher, &binding);
        command.extend(
            args.into_iter().chain(account.args).chain(binding.profile.into_iter().flat_map(|profile| profile.args)),
        );
        let servers = context.mcp_servers.iter().map(|server| server.name.clone()).collect();
        let surroundings =
            Surroundings { directory: identity(&cwd), servers, watches_servers, warnings: account.warnings };
        let start = Start { command, cwd, variables: variables.into_iter().collect() };
        let (conversation, renew_at) = (record.conversation, account.renew_at);
        Ok(Prepared { driver, conversation, start, dropped, trust, renew_at, surroundings })
    })
}

fn advise_moving(error: Error, record: &SessionRecord) -> Error {
    if record.cwd.exists() {
        return error;
    }
    let id = &record.session_id;
    Error::new(error.code, format!("{error}; if it was moved, run `supermux resume {id} --cwd DIR`"))
}

/// A caller such as cron has a short `PATH`. Where that lacks the agent's program, the old one follows it.
fn keep_program_on_path(login: &mut BTreeMap<String, Option<String>>, held: &Environment, program: Option<&String>) {
    if let (Some(Some(path)), Some(program), Some(old)) = (login.get_mut("PATH"), program, held.get("PATH"))
        && !program.contains('/')
        && find_program(program, OsStr::new(path)).is_none()
    {
        *path = format!("{path}:{}", old.to_string_lossy());
    }
}

fn identity(directory: &Path) -> Option<(u64, u64)> {
    directory.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// What has changed on the disk since the checkpoint: whether the working directory is another or gone,
/// and the turns that were taken outside the session.
pub(super) fn changes_since(
    checkpoint: Checkpoint,
    machine: &Machine,
    environment: &Environment,
) -> impl Future<Output = Result<(bool, Vec<Body>)>> + use<> {
    let archive = machine.binding().agent.description.archive.filter(|_| checkpoint.was_lent);
    let (driver, cwd) = (machine.binding().agent.driver.clone(), machine.setup().cwd.clone());
    let environment = overridden(machine.binding(), &environment.0);
    blocking(move || {
        let workdir = Workdir { path: &cwd, environment: &environment };
        let read = |(id, since): &(String, u64)| match archive {
            Some(archive) => Ok((archive.turns_since)(&workdir, id, *since)),
            None => catch_unwind(AssertUnwindSafe(|| driver.turns_since(&workdir, id, *since))),
        };
        let turns = checkpoint.conversation.iter().flat_map(|it| read(it).unwrap_or_default()).collect();
        Ok((checkpoint.directory.is_some_and(|old| identity(&cwd) != Some(old)), turns))
    })
}

/// What a launch would make of the session's working directory now.
pub(super) fn judge_workdir(
    launcher: Arc<Launcher>,
    machine: &Machine,
    environment: &Environment,
) -> impl Future<Output = Result<Verdict>> + use<> {
    let (binding, environment) = (machine.binding().clone(), environment.0.clone());
    let (cwd, trusted_folder) = (machine.setup().cwd.clone(), machine.record().trusted_folder.clone());
    blocking(move || launcher.judge_workdir(&binding, &cwd, &environment, trusted_folder.as_deref()))
}

/// Brings a running agent's files in line with its session's context.
pub(super) fn stage_context(
    launcher: Arc<Launcher>,
    machine: &Machine,
    environment: &Environment,
) -> impl Future<Output = Result<AgentContext>> + use<> {
    let (record, binding) = (machine.record().clone(), machine.binding().clone());
    let environment = overridden(&binding, &environment.clone().with_changes(machine.login()).0);
    blocking(move || {
        let (context, _) = resolve_context(&launcher, &record, &binding, &environment)?;
        binding.agent.driver.stage_context(&context, &launcher.state.session_files(&record.session_id)?)?;
        Ok(context)
    })
}

/// Fetches an account's secret as its effect is sent. This may refresh a token.
pub(super) fn reveal(
    launcher: Arc<Launcher>,
    machine: &Machine,
    environment: Option<&Environment>,
    secret: AccountSecret,
) -> impl Future<Output = Result<SecretString>> + use<> {
    let environment = overridden(machine.binding(), environment.map_or(&[], |environment| &environment.0));
    let cwd = machine.setup().cwd.clone();
    let patience = if matches!(secret.occasion, Occasion::Refused { .. }) { REFRESH_PATIENCE } else { Duration::MAX };
    let message = format!("{} could not be refreshed within {REFRESH_PATIENCE:?}; try again", secret.account);
    // The refresh itself goes on, since its reply holds the only copy of the next token.
    let revealed = blocking(move || credentials::reveal(&launcher, &secret, &environment, &cwd));
    async move {
        let late = || Err(Error::new(ErrorCode::AccountRefreshFailed, message));
        tokio::time::timeout(patience, revealed).await.unwrap_or_else(|_| late())
    }
}
