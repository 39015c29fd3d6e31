//! What [`Permissions::Acp`] means, and how a person writes it.

use super::vendor::{Profile, WriteGuard};
use crate::{
    driver::Setup,
    error::{Error, ErrorCode, Result},
    event::{Decision, ToolCategory},
    prompt::Prompt,
    settings::{AcpPolicy, Approve, Permissions},
};

const POLICIES: [(&str, AcpPolicy); 3] =
    [("ask", AcpPolicy::Ask), ("auto-approve", AcpPolicy::AutoApprove), ("read-only", AcpPolicy::ReadOnly)];

/// What the policy says to a request of that category. `None` leaves it to the host.
pub(super) fn decide(permissions: Option<&Permissions>, category: ToolCategory) -> Option<Decision> {
    use ToolCategory::{Delete, Edit, Execute, Move};
    let Some(Permissions::Acp { policy, ask_kinds, .. }) = permissions else { return None };
    match policy {
        AcpPolicy::Ask => ask_kinds.as_ref().filter(|kinds| !kinds.contains(&category)).map(|_| Decision::Allow),
        AcpPolicy::AutoApprove => Some(Decision::Allow),
        AcpPolicy::ReadOnly => matches!(category, Edit | Execute | Delete | Move).then_some(Decision::Deny),
    }
}

pub(super) fn decide_host_tools(profile: &Profile, setup: &Setup) -> Option<Decision> {
    let permissions = setup.permissions.as_ref();
    let asks_nothing =
        mode(profile, permissions, setup.approve).is_some_and(|mode| profile.unasking_mode == Some(&mode));
    decide(permissions, ToolCategory::Mcp).or(asks_nothing.then_some(Decision::Allow))
}

/// A prompt may come from a lead's model, or from a script's input, and never outranks the policy.
pub(super) fn check_prompt(profile: &Profile, prompt: &Prompt, setup: &Setup) -> Result<()> {
    for name in prompt.slash_commands().filter(|_| setup.approve != Approve::All) {
        let is_in = |commands: &[&str]| commands.contains(&name.as_str());
        let why = if is_in(profile.lifting_commands) {
            "would lift the session's policy; choose that with --approve or --permissions"
        } else if is_in(profile.writing_commands) && setup.is_read_only() {
            "writes, which this session may not"
        } else {
            continue;
        };
        return Err(Error::new(ErrorCode::NotAllowed, format!("the prompt /{name:.80} {why}")));
    }
    Ok(())
}

/// The texts of a menu: the policies, and then the agent's other modes.
pub(super) fn modes(profile: &Profile) -> Vec<String> {
    let is_first_the_default = !matches!(profile.writes, WriteGuard::UnlessInMode(_));
    let of_agent = profile.modes.iter().skip(is_first_the_default.into()).map(|mode| {
        if POLICIES.iter().any(|(policy, _)| policy == mode) { format!("mode={mode}") } else { (*mode).to_owned() }
    });
    POLICIES.iter().map(|(name, _)| (*name).to_owned()).chain(of_agent).collect()
}

/// The permissions under which a new process would be in that mode. `None` for the mode that asks nothing.
pub(super) fn with_mode(profile: &Profile, permissions: Option<&Permissions>, mode: &str) -> Option<Permissions> {
    let (policy, ask_kinds) = match permissions {
        Some(Permissions::Acp { policy, ask_kinds, .. }) => (*policy, ask_kinds.clone()),
        _ => Default::default(),
    };
    (profile.unasking_mode != Some(mode)).then(|| Permissions::Acp {
        policy,
        native_mode: Some(mode.to_owned()),
        ask_kinds,
    })
}

/// The agent's mode that the permissions call for.
pub(super) fn mode(profile: &Profile, permissions: Option<&Permissions>, approve: Approve) -> Option<String> {
    match (permissions, profile.writes) {
        (Some(Permissions::Acp { native_mode: Some(mode), .. }), _) => {
            Some(built_in(profile, mode).unwrap_or(mode).to_owned())
        }
        (_, WriteGuard::UnlessInMode(mode)) => {
            let allows_edits =
                decide(permissions, ToolCategory::Edit).map_or(approve == Approve::All, |it| it == Decision::Allow);
            (!allows_edits).then(|| mode.to_owned())
        }
        _ => None,
    }
}

/// For an agent that only reads, though nobody chose that.
pub(super) fn guard_warning(profile: &Profile, setup: &Setup) -> Option<String> {
    let is_unchosen =
        matches!(setup.permissions, None | Some(Permissions::Acp { policy: AcpPolicy::Ask, native_mode: None, .. }));
    let (guard, editing) = (mode(profile, setup.permissions.as_ref(), setup.approve)?, profile.modes.first()?);
    is_unchosen.then(|| {
        format!(
            "this agent cannot ask before an edit, so it only reads, in its mode `{guard}`; \
             allow edits with --permissions {editing}"
        )
    })
}

pub(super) fn read_only(profile: &Profile) -> Option<Permissions> {
    let native_mode = match profile.writes {
        WriteGuard::Unchecked => return None,
        WriteGuard::Asked => None,
        WriteGuard::UnlessInMode(mode) => Some(mode.to_owned()),
    };
    Some(Permissions::Acp { policy: AcpPolicy::ReadOnly, native_mode, ask_kinds: None })
}

pub(super) fn check(profile: &Profile, permissions: &Permissions) -> Result<()> {
    let Permissions::Acp { native_mode, .. } = permissions else {
        return Err(Error::invalid_input("this agent takes permissions of the kind `acp`"));
    };
    match native_mode {
        Some(mode) if built_in(profile, mode).is_none() && (!profile.more_modes || mode.trim().is_empty()) => {
            Err(not_understood(profile, mode))
        }
        _ => Ok(()),
    }
}

/// Reads a policy, a mode, or both with a comma between them.
pub(super) fn parse(profile: &Profile, text: &str) -> Result<Permissions> {
    let (mut policy, mut native_mode) = (None, None);
    for word in text.split(',').map(str::trim) {
        let repeated = if let Some((_, named)) = POLICIES.into_iter().find(|(name, _)| alike(name, word)) {
            policy.replace(named).is_some()
        } else {
            let mode = match word.split_once('=') {
                Some((key, mode)) if alike(key, "mode") => built_in(profile, mode).or(Some(mode.trim())),
                _ => built_in(profile, word),
            };
            native_mode.replace(mode.ok_or_else(|| not_understood(profile, word))?.to_owned()).is_some()
        };
        if repeated {
            return Err(not_understood(profile, text));
        }
    }
    let permissions = Permissions::Acp { policy: policy.unwrap_or_default(), native_mode, ask_kinds: None };
    check(profile, &permissions).map(|()| permissions)
}

fn built_in(profile: &Profile, typed: &str) -> Option<&'static str> {
    profile.modes.iter().copied().find(|mode| alike(mode, typed))
}

fn alike(one: &str, other: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| c.is_whitespace() || c == '-' || c == '_', "");
    letters(one) == letters(other)
}

fn not_understood(profile: &Profile, text: &str) -> Error {
    let modes = profile.modes.iter().chain(profile.more_modes.then_some(&"NAME"));
    let modes: Vec<_> = modes.map(|mode| format!("mode={mode}")).collect();
    Error::invalid_input(format!(
        "{text:?} is not among this agent's permissions: give a policy (ask, auto-approve, read-only), \
         a mode ({}), or one of each with a comma between them",
        modes.join(", ")
    ))
}
