//! One definition in TOML.

use std::{
    collections::BTreeMap,
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use supermux_accounts::AccountId;
use supermux_environment::read_text;
use toml::Spanned;

use super::invalid;
use crate::{
    context::{Context, McpServer, check_server_name},
    error::{Error, Result},
    id::is_plain_name,
    model::{Member, NewSession},
    session::Services,
    settings::Configuration,
};

const MAX_BYTES: u64 = 1 << 20;

type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Keys {
    harness: Text,
    #[serde(default)]
    description: String,
    model: Option<String>,
    effort: Option<String>,
    tier: Option<String>,
    command: Option<Text>,
    cwd: Option<PathBuf>,
    #[serde(default, alias = "allow_state_in_cwd")]
    allow_state_in_cwd: bool,
    group: Option<String>,
    account: Option<AccountId>,
    approve: Option<Text>,
    permissions: Option<Text>,
    #[serde(default)]
    instructions: Texts,
    #[serde(default)]
    skills: Texts,
    #[serde(default, alias = "plugins")]
    plugin: Texts,
    #[serde(default)]
    mcp: BTreeMap<String, Text>,
    #[serde(alias = "context_policy")]
    context_policy: Option<Text>,
    #[serde(default)]
    subagents: BTreeMap<String, Text>,
}

/// What is a repeatable flag on the command line.
#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "expected a string, or an array of strings")]
enum Texts {
    #[default]
    #[serde(skip)]
    None,
    One(String),
    Many(Vec<String>),
}

impl Texts {
    fn into_vec(self) -> Vec<String> {
        match self {
            Self::None => Vec::new(),
            Self::One(text) => vec![text],
            Self::Many(texts) => texts,
        }
    }
}

/// `qualify` finds the definition that a subagent's reference names.
pub(super) fn read(
    path: &Path,
    base: &Path,
    services: &Services,
    qualify: impl Fn(&str) -> Result<String>,
) -> Result<Member> {
    let text = read_text(path, MAX_BYTES).map_err(|why| invalid(format!("{}: {why}", path.display())))?;
    let source = Source { path, text: text.replace("\r\n", "\n") };
    let keys: Keys =
        toml::from_str(&source.text).map_err(|error| source.fault(error.span().unwrap_or(0..0), error.message()))?;
    let agent =
        source.convert(&keys.harness, |name| services.agent(name).or_else(|_| services.agent(&name.to_lowercase())))?;
    let folders = |texts: Texts| texts.into_vec().iter().map(|folder| base.join(folder)).collect();
    let server = |(name, command): (&String, &Text)| {
        source
            .convert(command, |line| check_server_name(name).and_then(|()| Ok(McpServer::external(name, words(line)?))))
    };
    let subagent = |(key, reference): (&String, &Text)| {
        if !is_plain_name(key, 64) {
            return Err(source.fault(reference.span(), "a subagent's key has 1 to 64 letters, digits, `_` or `-`"));
        }
        Ok((key.clone(), source.convert(reference, &qualify)?))
    };
    let session = NewSession {
        command: keys.command.map(|line| source.convert(&line, words)).transpose()?,
        configuration: Configuration { model: keys.model, reasoning_effort: keys.effort, service_tier: keys.tier },
        permissions: keys
            .permissions
            .map(|text| source.convert(&text, |text| agent.driver.parse_permissions(text)))
            .transpose()?,
        context: Context {
            instructions: keys.instructions.into_vec(),
            skills: folders(keys.skills),
            plugins: folders(keys.plugin),
            mcp_servers: keys.mcp.iter().map(server).collect::<Result<_>>()?,
        },
        context_policy: keys.context_policy.map(|text| source.convert(&text, choice)).transpose()?,
        approve: keys.approve.map(|text| source.convert(&text, choice)).transpose()?,
        group: keys.group,
        account: keys.account,
        allow_state_in_cwd: keys.allow_state_in_cwd,
        ..NewSession::new(agent.name(), keys.cwd.map(|cwd| base.join(cwd)).unwrap_or_default())
    };
    Ok(Member {
        description: keys.description,
        session,
        subagents: keys.subagents.iter().map(subagent).collect::<Result<_>>()?,
    })
}

struct Source<'a> {
    path: &'a Path,
    text: String,
}

impl Source<'_> {
    fn fault(&self, span: Range<usize>, what: impl Display) -> Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        invalid(format!("{}:{line}: {what}", self.path.display()))
    }

    fn convert<T>(&self, value: &Text, convert: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        convert(value.get_ref()).map_err(|error| self.fault(value.span(), error))
    }
}

fn words(line: &str) -> Result<Vec<String>> {
    shell_words::split(line).map_err(|error| invalid(format!("the command cannot be split into words: {error}")))
}

fn choice<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|error| invalid(error.to_string()))
}
