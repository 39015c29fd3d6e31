//! Making OpenCode ask before commands and edits, and deny all that it denied.
//!
//! The last rule that matches wins, and ours come last. So they repeat the user's, in their order,
//! with `ask` for `allow`.

use std::{fmt, time::Duration};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Map, Value, value::RawValue};

use super::context::{self, Replaced};
use crate::{
    driver::Launch,
    drivers::{context::write, query},
    error::{self, Error, ErrorCode},
};

const TIMEOUT: Duration = Duration::from_secs(60);
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const CONFIG_FILE: &str = "OPENCODE_CONFIG";
/// Under the tool's own name, our rules would be merged into the user's and not follow them.
const TOOLS: [(&str, &str); 2] = [("bash", "bas?"), ("edit", "edi?")];
/// What the built-in agents have for `edit`, which any rule of the user's or ours outranks.
const READING_AGENTS: [(&str, &[(&str, &str)]); 2] =
    [("plan", &[("*", "deny"), ("*opencode/plans/*.md", "ask")]), ("explore", &[("*", "deny")])];

/// Sets the variables for our rules and the session's context, and returns a warning if they fall short.
pub(super) fn configure(launch: &mut Launch<'_>) -> error::Result<Option<String>> {
    let printed = query::print(launch, &["debug", "config"], TIMEOUT);
    let replaced: Replaced =
        printed.as_ref().ok().and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
    let printed = printed.and_then(|json| serde_json::from_slice::<Config>(&json).map_err(|_| "printed no settings"));
    let mut warning = printed
        .as_ref()
        .err()
        .map(|why| format!("your own rules for commands and edits give way to asking: `opencode debug config` {why}"));
    let config = printed.unwrap_or_default();
    let mut for_all = config.for_all();
    let allow = |tool| Some((tool, serde_json::value::to_raw_value("allow").ok()?));
    for_all.0.extend(launch.context().trusted_tools().into_iter().filter_map(allow));
    launch.set_variable("OPENCODE_PERMISSION", to_json(&for_all));

    let context = context::settings(launch, &replaced)?;
    let is_free = |name| launch.variable(name).is_none_or(|value| value.is_empty());
    // The user's value may hold a key, so it cannot be stored as a part of ours.
    if is_free(INLINE_CONFIG) {
        launch.set_variable(INLINE_CONFIG, verbatim(&Inline { agent: config.for_agents(), context }));
        return Ok(warning);
    }
    if config.agent.0.iter().any(|(_, agent)| !agent.permission.0.is_empty()) {
        warning = Some(format!("{INLINE_CONFIG} is set, so an agent with permissions of its own may write unasked"));
    }
    if !context.is_empty() {
        if !is_free(CONFIG_FILE) {
            let message = format!("OpenCode takes a context through {INLINE_CONFIG} or {CONFIG_FILE}: unset one");
            return Err(Error::new(ErrorCode::ContextUnsupported, message));
        }
        launch.set_variable(CONFIG_FILE, write(&launch.directory()?, "opencode.json", &verbatim(&context))?);
    }
    Ok(warning)
}

/// OpenCode would expand these two before it reads the JSON, also inside a path.
fn verbatim(settings: &impl Serialize) -> String {
    to_json(settings).replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:")
}

#[derive(Serialize)]
struct Inline {
    agent: Ordered<Agent>,
    #[serde(flatten)]
    context: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    permission: Ordered<Box<RawValue>>,
    agent: Ordered<Agent>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Agent {
    permission: Ordered<Box<RawValue>>,
}

impl Config {
    /// It replaces the user's own `OPENCODE_PERMISSION`, so it holds their rules too.
    fn for_all(&self) -> Ordered<Box<RawValue>> {
        let mut all = Ordered(self.permission.0.clone());
        all.0.extend(tightened(&self.permission, |_| &[("*", "ask")]).0);
        all
    }

    fn for_agents(&self) -> Ordered<Agent> {
        let (own, none) = (&self.agent.0, Agent::default());
        let unmentioned = READING_AGENTS.iter().filter(|(name, _)| own.iter().all(|(other, _)| other != name));
        let agents = own.iter().map(|(name, agent)| (name.as_str(), agent));
        let tighten = |(name, agent): (&str, &Agent)| {
            let edit = READING_AGENTS.iter().find(|(other, _)| *other == name).map_or(&[][..], |(_, rules)| rules);
            let permission = tightened(&agent.permission, |tool| if tool == "edit" { edit } else { &[] });
            (name.to_owned(), Agent { permission })
        };
        Ordered(agents.chain(unmentioned.map(|(name, _)| (*name, &none))).map(tighten).collect())
    }
}

/// For each tool, its `first` rules and then the user's.
fn tightened<'a>(
    users: &Ordered<Box<RawValue>>,
    first: impl Fn(&str) -> &'a [(&'a str, &'a str)],
) -> Ordered<Box<RawValue>> {
    let of_tool = |(tool, key): (&str, &str)| {
        let mut rules: Vec<_> = first(tool).iter().map(|&(pattern, action)| (pattern.to_owned(), action)).collect();
        let applies = |name: &str| name == tool || name.strip_suffix('*').is_some_and(|start| tool.starts_with(start));
        for (_, rule) in users.0.iter().filter(|(name, _)| applies(name)) {
            let for_any = serde_json::from_str::<String>(rule.get()).map(|action| Ordered(vec![("*".into(), action)]));
            for (pattern, action) in for_any.or_else(|_| serde_json::from_str(rule.get())).unwrap_or_default().0 {
                rules.retain(|(earlier, _)| *earlier != pattern);
                rules.push((pattern, if action == "deny" { "deny" } else { "ask" }));
            }
        }
        let rules = Some(Ordered(rules)).filter(|rules| !rules.0.is_empty())?;
        Some((key.to_owned(), serde_json::value::to_raw_value(&rules).ok()?))
    };
    Ordered(TOOLS.into_iter().filter_map(of_tool).collect())
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A JSON object whose order matters.
struct Ordered<T>(Vec<(String, T)>);

impl<T> Default for Ordered<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Serialize> Serialize for Ordered<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Ordered<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Ordered<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denials_keep_their_order_and_nothing_is_allowed() {
        let config: Config = serde_json::from_str(
            r#"{"permission":{"*":"allow","bash":{"rm *":"deny","*":"deny","git *":"allow"},"webfetch":"deny"},
                "agent":{"build":{"permission":{"edit":"allow"}},"plan":{"model":"m"}}}"#,
        )
        .unwrap();
        let users = r#""*":"allow","bash":{"rm *":"deny","*":"deny","git *":"allow"},"webfetch":"deny""#;
        let ours = r#""bas?":{"rm *":"deny","*":"deny","git *":"ask"},"edi?":{"*":"ask"}"#;
        assert_eq!(to_json(&config.for_all()), format!("{{{users},{ours}}}"));
        let agents = concat!(
            r#"{"build":{"permission":{"edi?":{"*":"ask"}}},"#,
            r#""plan":{"permission":{"edi?":{"*":"deny","*opencode/plans/*.md":"ask"}}},"#,
            r#""explore":{"permission":{"edi?":{"*":"deny"}}}}"#
        );
        assert_eq!(to_json(&config.for_agents()), agents);
    }
}
