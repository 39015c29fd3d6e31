//! Finds text in prompts and answers. There is no index, so there is none to migrate, and none that outlives a `forget`.

use rusqlite::{Row, params};

use super::{Reader, Span};
use crate::{error::Result, model::SearchMatch, prompt::Prompt};

/// On each side of a match.
const CONTEXT_CHARS: usize = 60;

const TEXTS: &str = "SELECT tasks.key, tasks.id, session, prompts.json, coalesce(answers.text, '')
        || coalesce((SELECT group_concat(text, '' ORDER BY key) FROM answer_pieces WHERE task = tasks.id), ''),
        (SELECT group_concat(text, char(10) ORDER BY ordinal) FROM responses WHERE task = tasks.id)
    FROM tasks JOIN prompts ON prompts.task = tasks.id LEFT JOIN answers ON answers.task = tasks.id
    WHERE tasks.key > ?1 AND tasks.key <= ?2 AND (?3 IS NULL OR ?3 = (SELECT grouped FROM sessions WHERE id = session))
    UNION ALL SELECT key, task, session, NULL, text, NULL FROM messages
    WHERE key > ?1 AND key <= ?2 AND (?3 IS NULL OR ?3 = (SELECT grouped FROM sessions WHERE id = session))
    ORDER BY 1";

impl Reader<'_> {
    /// Each task or other message that holds `text` in any letter case, under its key.
    pub(crate) fn search(&self, text: &str, group: Option<&str>, span: Span) -> Result<Vec<(u64, SearchMatch)>> {
        let (wanted, mut statement) = (folded(text), self.0.prepare_cached(TEXTS)?);
        let read = |row: &Row<'_>| -> Result<Option<(u64, SearchMatch)>> {
            let column = |index| row.get_ref(index).ok().and_then(|value| value.as_str().ok()).unwrap_or_default();
            let prompt = serde_json::from_str::<Prompt>(column(3)).unwrap_or_default().text();
            let Some(text) = [&prompt, column(4), column(5)].into_iter().find_map(|text| excerpt(text, &wanted)) else {
                return Ok(None);
            };
            let task_id = row.get::<_, Option<String>>(1)?.map(|id| id.as_str().into());
            Ok(Some((row.get(0)?, SearchMatch { session_id: column(2).parse()?, task_id, text })))
        };
        let rows = statement.query_and_then(params![span.after, span.through, group], read)?;
        rows.filter_map(Result::transpose).take(span.limit as usize).collect()
    }
}

/// One character for each, so that a place in it is a place in the text.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let fold = |letter: char| if letter == 'ς' { 'σ' } else { letter.to_lowercase().next().unwrap_or(letter) };
    text.chars().map(fold).collect()
}

fn excerpt(text: &str, wanted: &str) -> Option<String> {
    let lower = folded(text);
    let before = lower[..lower.find(wanted)?].chars().count();
    let (skipped, length) = (before.saturating_sub(CONTEXT_CHARS), wanted.chars().count() + CONTEXT_CHARS);
    let mut rest = text.chars().skip(skipped);
    let around: String = rest.by_ref().take(before - skipped + length).collect();
    let (start, end) = (if skipped > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" });
    Some(format!("{start}{}{end}", around.split_whitespace().collect::<Vec<_>>().join(" ")))
}

#[test]
fn an_excerpt_is_around_its_match_in_any_case() {
    let text = format!("{}\nİ Grüße ΟΔΟΣ {}", "é".repeat(100), "x".repeat(100));
    assert_eq!(
        excerpt(&text, &folded("GRÜßE οδος")).unwrap(),
        format!("…{} İ Grüße ΟΔΟΣ {}…", "é".repeat(57), "x".repeat(59))
    );
    assert_eq!(excerpt("100% a_b", "0% a_").unwrap(), "100% a_b");
    assert_eq!(excerpt("abc", "a_c"), None);
}

#[test]
fn retold_turns_and_corrections_of_version_1_are_found() {
    let mut db = rusqlite::Connection::open_in_memory().unwrap();
    db.execute_batch(super::schema::MIGRATIONS[0].0).unwrap();
    let rows = [
        r#"{"replay":true,"kind":"user-message","text":"kiwi asked"}"#,
        r#"{"replay":true,"kind":"assistant-message","text":"kiwi answered"}
           {"turnId":"u1","taskId":"t1","kind":"user-message","text":"kiwi prompt"}"#,
        r#"{"turnId":"u1","taskId":"t1","kind":"assistant-message","text":"kiwi answer"}
           {"turnId":"u1","taskId":"t1","kind":"user-message","text":"kiwi correction"}"#,
        r#"{"kind":"user-message","text":"kiwi damaged"#,
    ];
    for (seq, lines) in rows.into_iter().enumerate() {
        db.execute("INSERT INTO events VALUES (NULL, 's', ?1, ?1, 0, ?2, '')", params![seq, lines]).unwrap();
    }
    super::schema::migrate(&mut db, 1).unwrap();
    let store = Reader(&db);
    let span = Span { after: 0, through: store.newest_key("tasks").unwrap(), limit: 10 };
    let found = store.search("KIWI", None, span).unwrap().into_iter().map(|(_, it)| (it.text, it.task_id.is_some()));
    let expected = [("kiwi asked", false), ("kiwi answered", false), ("kiwi correction", true)];
    assert_eq!(Vec::from_iter(found), expected.map(|(text, has_task)| (text.to_owned(), has_task)));
}
