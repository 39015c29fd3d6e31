//! How much of each account is left, and which one to use next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    account::{Account, AccountId, AccountMethod, is_short_line},
    error::{ErrorKind, Result},
    lock, now_ms,
    records::{Records, write_json},
    registry::Registry,
    vendor::Vendor,
};

const FILE: &str = "usage.json";
const HOUR_MS: u64 = 3_600_000;
const MAX_WINDOWS: usize = 32;

/// One period over which an account's usage is limited.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct UsageWindow {
    /// Such as `five_hour` or `300m`.
    pub name: String,
    /// From 0 to 100.
    pub used_percent: f64,
    /// When it starts anew, in Unix milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<u64>,
}

impl UsageWindow {
    /// Whether nothing is left of it at that time, in Unix milliseconds.
    pub fn is_full(&self, now: u64) -> bool {
        self.used_percent >= 100.0 && self.resets_at.is_none_or(|reset| reset > now)
    }

    /// What can be spent in an hour without reaching the limit before it resets.
    fn headroom(&self, now: u64) -> f64 {
        let hours = self.resets_at.map_or(1.0, |reset| reset.saturating_sub(now) as f64 / HOUR_MS as f64);
        (100.0 - self.used_percent) / hours.max(1.0 / 60.0)
    }
}

/// What the agents last said of an account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AccountUsage {
    /// Its windows. One that has reset since shows as unused.
    pub windows: Vec<UsageWindow>,
    /// Set from a refusal until a turn completes on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unavailable: Option<Unavailable>,
}

/// The agent's service refused an account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Unavailable {
    /// What it said.
    pub reason: String,
    /// When, in Unix milliseconds.
    pub since: u64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    windows: BTreeMap<String, Sighting>,
    unavailable: Option<Unavailable>,
    cleared_at: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Sighting {
    at: u64,
    window: UsageWindow,
}

impl Entry {
    fn as_of(&self, now: u64) -> AccountUsage {
        let current = |Sighting { at, window }: &Sighting| match window.resets_at.unwrap_or(at.saturating_add(HOUR_MS))
        {
            reset if reset > now => window.clone(),
            _ => UsageWindow { name: window.name.clone(), ..UsageWindow::default() },
        };
        AccountUsage { windows: self.windows.values().map(current).collect(), unavailable: self.unavailable.clone() }
    }
}

/// Every report carries the time of what it reports, so it can be repeated, or come late.
impl Registry {
    /// What is known of an account now.
    pub fn usage(&self, id: &AccountId) -> Result<AccountUsage> {
        self.find(id)?;
        Ok(self.entries().get(id).map(|entry| entry.as_of(now_ms())).unwrap_or_default())
    }

    /// Notes the windows that an agent reported at that time.
    pub fn report_usage(&self, id: &AccountId, windows: &[UsageWindow], at: u64) -> Result<()> {
        self.change_entry(id, |entry| {
            for window in windows.iter().filter(|window| is_short_line(&window.name) && window.used_percent.is_finite())
            {
                let is_news = match entry.windows.get(&window.name) {
                    Some(known) => known.at <= at && (known.window != *window || window.resets_at.is_none()),
                    None => entry.windows.len() < MAX_WINDOWS,
                };
                if is_news {
                    entry.windows.insert(window.name.clone(), Sighting { at, window: window.clone() });
                }
            }
        })
    }

    /// Notes that the account was refused at that time. Returns whether this is what marked it.
    pub fn report_refusal(&self, id: &AccountId, reason: &str, at: u64) -> Result<bool> {
        let mark = Unavailable { reason: reason[..reason.floor_char_boundary(500)].to_owned(), since: at };
        self.change_entry(id, |entry| {
            entry.cleared_at.is_none_or(|cleared| cleared <= at)
                && *entry.unavailable.get_or_insert(mark.clone()) == mark
        })
    }

    /// Notes that a turn completed on the account at that time. Returns whether this is what cleared its mark.
    pub fn report_success(&self, id: &AccountId, at: u64) -> Result<bool> {
        self.change_entry(id, |entry| {
            if entry.unavailable.take_if(|mark| mark.since <= at).is_some() {
                entry.cleared_at = Some(at);
            }
            entry.cleared_at == Some(at)
        })
    }

    /// The agent's account with the most headroom in its tightest window. Those with no figures come
    /// after, in the order of [`Registry::list`]. Full, refused and fixed accounts are passed over.
    pub fn pick(&self, agent: &str, exclude: &[AccountId]) -> Result<Option<Account>> {
        let (entries, now) = (self.entries(), now_ms());
        let candidates = self.list(agent)?.into_iter().filter(|it| !it.is_fixed() && !exclude.contains(&it.id));
        let ranked = candidates.filter_map(|account| {
            let usage = entries.get(&account.id).map(|entry| entry.as_of(now)).unwrap_or_default();
            let usable = usage.unavailable.is_none() && !usage.windows.iter().any(|window| window.is_full(now));
            let score = usage.windows.iter().map(|window| window.headroom(now)).reduce(f64::min);
            usable.then_some((score.unwrap_or(-1.0), account))
        });
        Ok(ranked.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, account)| account))
    }

    pub(crate) fn forget_usage(&self, id: &AccountId) -> Result<()> {
        self.change_entry(id, |entry| *entry = Entry::default())
    }

    /// The file is a cache: what cannot be read is not known.
    fn entries(&self) -> BTreeMap<AccountId, Entry> {
        let bytes = self.directory.read(FILE).ok().flatten();
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Most reports change nothing, and those take no lock.
    fn change_entry<T>(&self, id: &AccountId, change: impl Fn(&mut Entry) -> T) -> Result<T> {
        let before = self.entries().remove(id).unwrap_or_default();
        let mut after = before.clone();
        let outcome = change(&mut after);
        if after == before {
            return Ok(outcome);
        }
        let _lock = lock::wait_for(&self.directory, "usage.lock", ErrorKind::StorageFailed)?;
        if id.built_in().is_none() {
            // An agent may still run on an account that has been removed.
            Records::read(&self.directory)?.find(id)?;
        }
        let mut entries = self.entries();
        let outcome = change(entries.entry(id.clone()).or_default());
        entries.retain(|_, entry| *entry != Entry::default());
        write_json(&self.directory, FILE, &entries)?;
        Ok(outcome)
    }
}

impl Account {
    /// Whether sessions move to it and from it only when they are told to. That is so for an isolated
    /// account, for a connection, and for Cursor, whose conversations belong to one login.
    pub fn is_fixed(&self) -> bool {
        self.isolated || self.method == AccountMethod::Connection || Vendor::of(&self.agent) == Some(Vendor::Cursor)
    }
}
