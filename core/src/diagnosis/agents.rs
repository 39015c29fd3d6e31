//! Each agent's CLI: whether it is there, which version, and whether it is signed in.

use std::{cmp::Ordering, path::Path, time::Duration};

use futures_util::future::join_all;
use supermux_accounts::{OwnLogin, Registry};

use super::{
    Finding, Installation, Level,
    state::Survey,
    version::{self, Version},
};
use crate::{
    config::Config, driver::Agent, drivers::tested_release, model::Environment, program::find_program,
    state_dir::ACCOUNTS,
};

pub(super) async fn findings(agents: &[Agent], config: &Config, state: &Survey, patience: Duration) -> Vec<Finding> {
    let with_accounts =
        state.child(ACCOUNTS).and_then(|folder| Registry::new(folder).agents().ok()).unwrap_or_default();
    let surroundings = Surroundings { config, state, patience, with_accounts, environment: Environment::current() };
    let with_cli = agents.iter().filter(|agent| agent.description.program.is_some());
    let mut findings = join_all(with_cli.map(|agent| surroundings.examine(agent))).await;
    if findings.iter().flat_map(|finding| &finding.installation).all(|facts| facts.program.is_none()) {
        let advice = "install one; `supermux run demo hello` needs none";
        findings.push(Finding::new("agents", Level::Warning, "no agent's CLI is installed", advice));
    }
    findings
}

struct Surroundings<'a> {
    config: &'a Config,
    state: &'a Survey,
    patience: Duration,
    with_accounts: Vec<String>,
    environment: Environment,
}

/// The parts of one agent's finding.
#[derive(Default)]
struct Report {
    remarks: Vec<Finding>,
    facts: Installation,
}

impl Surroundings<'_> {
    async fn examine(&self, agent: &Agent) -> Finding {
        let mut report = Report::default();
        let release = tested_release(agent.name());
        (report.facts.package, report.facts.tested_version) =
            release.map(|(package, version)| (package.to_owned(), version.to_owned())).unzip();
        let install = release.map(|(package, version)| format!("`npm install -g {package}@{version}`"));
        let command = self.config.command(agent);
        let name = command.first().map_or("", String::as_str);
        match find_program(name, self.environment.get("PATH").map_or("".as_ref(), |path| path)) {
            Some(program) => {
                report.facts.program = Some(program.display().to_string());
                self.check_version(&mut report, &program, &command, install).await;
                self.check_login(&mut report, agent.name());
            }
            None if command != agent.command => {
                let advice = format!("correct `command` under [agents.{}] in the config file", agent.name());
                report.remark(Level::Problem, format!("there is no program {name}"), advice);
            }
            None => {
                let advice = install.map_or(format!("put `{name}` on PATH"), |install| format!("run {install}"));
                report.remark(Level::Note, "not installed", format!("to use it, {advice}"));
            }
        }
        report.into_finding(agent.name())
    }

    async fn check_version(&self, report: &mut Report, program: &Path, command: &[String], install: Option<String>) {
        let version = match version::ask(program, &command[1..], self.patience).await {
            Ok(version) => version,
            Err(why) => {
                let asked = format!("`{} --version` {why}", shell_words::join(command));
                return report.remark(Level::Warning, asked, "run that yourself to see why, and install it again");
            }
        };
        report.facts.version = Some(version.to_string());
        let Some((tested, install)) = report.facts.tested_version.as_deref().and_then(Version::find).zip(install)
        else {
            let message = format!("{version}; supermux never ran against this CLI");
            return report.remark(Level::Note, message, "try it with `supermux agents check`");
        };
        match version.cmp(&tested) {
            Ordering::Equal => report.confirm(format!("{version}, as tested")),
            Ordering::Less => {
                report.remark(
                    Level::Warning,
                    format!("{version}, older than the tested {tested}"),
                    format!("run {install}"),
                );
            }
            Ordering::Greater => {
                let message = format!("{version}, newer than the tested {tested}");
                report.remark(Level::Note, message, format!("if it misbehaves, run {install}"));
            }
        }
    }

    fn check_login(&self, report: &mut Report, agent: &str) {
        let Some(login) = OwnLogin::find(agent, &self.environment.0, &self.state.path) else { return };
        let connections = self.config.access.get(agent).map(Vec::len);
        report.facts.signed_in = Some(true);
        match login.place {
            _ if connections == Some(0) => {
                report.facts.signed_in = None;
                report.remark(Level::Note, "disabled", "to use it, remove its empty `access` from the config file");
            }
            Some(place) => report.confirm(format!("signed in by {place}")),
            None if self.with_accounts.iter().any(|name| name == agent) => report.confirm("signed in by an account"),
            None if login.may_be_hidden || connections.is_some() => {
                report.facts.signed_in = None;
                report.remark(Level::Note, "no login is in sight", format!("if it has none, {}", login.advice));
            }
            None => {
                report.facts.signed_in = Some(false);
                report.remark(Level::Warning, "not signed in", login.advice);
            }
        }
    }
}

impl Report {
    fn confirm(&mut self, message: impl Into<String>) {
        self.remarks.push(Finding::ok("", message));
    }

    fn remark(&mut self, level: Level, message: impl Into<String>, advice: impl Into<String>) {
        self.remarks.push(Finding::new("", level, message, advice));
    }

    fn into_finding(self, agent: &str) -> Finding {
        let messages: Vec<_> = self.remarks.iter().map(|remark| remark.message.as_str()).collect();
        let advice: Vec<_> = self.remarks.iter().filter_map(|remark| remark.advice.as_deref()).collect();
        Finding {
            level: self.remarks.iter().map(|remark| remark.level).max().unwrap_or(Level::Ok),
            advice: (!advice.is_empty()).then(|| advice.join("; ")),
            installation: Some(self.facts),
            ..Finding::ok(agent, messages.join("; "))
        }
    }
}
