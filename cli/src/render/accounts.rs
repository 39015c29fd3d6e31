//! Accounts, their usage, and the steps of a login.

use anstyle::Style;
use serde_json::json;
use supermux_core::{
    LoginState,
    accounts::{Account, AccountMethod, AccountUsage, SwitchPolicy, UsageWindow},
};

use super::{lists, name};
use crate::{
    failure::{Exit, Result},
    output::Output,
    style,
    text::brief,
};

const BAR_CELLS: usize = 20;

/// Every agent has a system account, and most people use few agents.
pub(crate) fn is_in_use(account: &Account) -> bool {
    account.method != AccountMethod::System || account.identity.is_some()
}

pub(crate) fn list(output: &mut Output, mut accounts: Vec<Account>, all: bool) -> Result {
    accounts.retain(|account| all || output.is_json() || is_in_use(account));
    lists::list(output, "account", &accounts, ["ACCOUNT", "AGENT", "METHOD", "SIGNED IN AS", "LABEL"], |account| {
        let who = account.identity.as_ref().and_then(|known| known.email.as_ref().or(known.account_id.as_ref()));
        let method = name(&account.method).replace('_', "-") + if account.isolated { ", isolated" } else { "" };
        [account.id.to_string(), account.agent.clone(), method, name(&who), name(&account.label)]
    })
}

pub(crate) fn usage(output: &mut Output, usages: &[(Account, AccountUsage)]) -> Result {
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

pub(crate) fn policy(output: &mut Output, policy: &SwitchPolicy) -> Result {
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

pub(crate) fn login(output: &mut Output, state: &LoginState) -> Result<()> {
    if output.is_json() {
        return output.json("login", state);
    }
    let Some(todo) = &state.instructions else { return Ok(()) };
    if todo.invalid_codes > 0 {
        return output.invite("That is not the whole code. Paste it again:");
    }
    output.note(style::PLAIN, &format!("Open this page and sign in:\n\n  {}\n", todo.url))?;
    if let Some(code) = &todo.code {
        output.note(style::STRONG, &format!("Enter this code there: {code}"))?;
    }
    if todo.deadline.is_some() {
        output.note(style::NOTICE, "The agent waits for one minute only.")?;
    }
    if todo.needs_code {
        output.invite("Paste the code that it shows:")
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
