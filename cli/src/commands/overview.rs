//! Helps a person find the right command: the groups of `--help`, and what a word from another tool means here.

use clap::{
    Command,
    error::{ContextKind, ContextValue, ErrorKind},
};

const GROUPS: &[(&str, &[&str])] = &[
    ("Every day", &["run", "send", "attach", "dashboard", "ls", "wait", "respond", "cancel", "close"]),
    ("Worktrees", &["diff", "merge", "rewind", "discard"]),
    ("Look closer", &["status", "requests", "events", "search", "export", "history", "usage", "subagents"]),
    ("Change a session", &["resume", "retry", "queue", "fork", "adopt", "open", "configure", "permissions", "context"]),
    ("Set up", &["doctor", "agents", "trust", "accounts", "acp", "service", "completions", "man"]),
    ("Upkeep", &["forget", "prune", "backup", "coordinator", "proxy"]),
];

pub(super) fn grouped(root: Command) -> Command {
    let row = |name: &&str| {
        let about = root.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
        format!("  {name:12} {}\n", about.unwrap_or_default())
    };
    let heading = root.get_styles().get_header();
    let group = |(title, names): &(&str, &[&str])| {
        format!("{heading}{title}:{heading:#}\n{}\n", names.iter().map(row).collect::<String>())
    };
    let groups: String = GROUPS.iter().map(group).collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    root.help_template(template)
}

/// For a first word that is no command of ours. Nothing is run on a guess.
pub(super) fn what_was_meant(error: &clap::Error) -> Option<String> {
    let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidSubcommand) else { return None };
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let at = words.iter().position(|given| given == word).filter(|_| error.kind() == ErrorKind::InvalidSubcommand)?;
    if words[..at].iter().any(|earlier| GROUPS.iter().any(|(_, names)| names.contains(&&**earlier))) {
        return None;
    }
    let rest = &words[at + 1..];
    let session = if rest.is_empty() { "SESSION".into() } else { shell_words::join(rest) };
    let advice = match &*word.to_lowercase() {
        "ps" | "list" | "sessions" => "`supermux ls` lists the sessions".to_owned(),
        "stop" | "kill" => {
            format!(
                "`supermux cancel {session}` stops its task, and `supermux close {session} --shutdown` ends its agent"
            )
        }
        "rm" | "remove" | "delete" => {
            format!(
                "`supermux forget {session}` deletes a closed session, and `supermux discard {session}` its worktree"
            )
        }
        "new" | "start" => "`supermux run AGENT PROMPT` starts a session".to_owned(),
        name if crate::agents::all().is_ok_and(|agents| agents.iter().any(|agent| agent.name() == name)) => {
            format!("`supermux run {}` starts that agent", shell_words::join([name.to_owned()].iter().chain(rest)))
        }
        _ if word.contains(char::is_whitespace) => return Some(needs_agent(word)),
        _ => return None,
    };
    Some(format!("there is no command {word:?}; {advice}"))
}

/// For a prompt that stands where the agent should.
pub(super) fn needs_agent(prompt: &str) -> String {
    format!(
        "a prompt needs an agent, as in `supermux run claude {}`; `supermux agents` lists them",
        shell_words::quote(prompt)
    )
}

#[test]
fn every_command_is_in_one_group() {
    let (root, mut grouped) = (super::grammar(), Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| *names).copied()));
    let mut all: Vec<_> = root.get_subcommands().map(Command::get_name).collect();
    all.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(all, grouped);
}
