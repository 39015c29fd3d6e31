//! A TOML file of the user's, whose every fault names its line.

use std::{
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::de::{DeserializeOwned, IntoDeserializer};
use supermux_environment::read_text;
use toml::{Spanned, de::DeValue};

use crate::error::{Error, ErrorCode, Result};

const MAX_BYTES: u64 = 1 << 20;

pub(crate) struct File<'a> {
    path: &'a Path,
    text: String,
    folders: Folders<'a>,
    code: ErrorCode,
}

/// Where the paths in a file start.
#[derive(Clone, Copy)]
pub(crate) struct Folders<'a> {
    pub(crate) base: &'a Path,
    pub(crate) home: Option<&'a Path>,
}

impl<'a> File<'a> {
    /// Its faults have that `code`.
    pub(crate) fn read(path: &'a Path, folders: Folders<'a>, code: ErrorCode) -> Result<Self> {
        let text = read_text(path, MAX_BYTES).map_err(|why| Error::new(code, format!("{}: {why}", path.display())))?;
        Ok(Self { path, text: text.replace("\r\n", "\n"), folders, code })
    }

    pub(crate) fn parse(&self) -> Result<Value<'_>> {
        let table = toml::de::DeTable::parse(&self.text).map_err(|error| self.syntax_fault(&error))?;
        Ok(Value { file: self, key: Spanned::new(0..0, String::new()), value: DeValue::Table(table.into_inner()) })
    }

    fn syntax_fault(&self, error: &toml::de::Error) -> Error {
        let span = error.span().unwrap_or(0..0);
        // Text that was copied from a page looks right, so the parser's words alone would puzzle.
        let line = self.text.lines().nth(self.line_at(&span) - 1).unwrap_or_default();
        let hint = if line.contains(['\u{a0}', '“', '”', '‘', '’']) {
            "; the line has a no-break space or a curly quote"
        } else {
            ""
        };
        self.fault(span, format!("{}{hint}", error.message()))
    }

    fn line_at(&self, span: &Range<usize>) -> usize {
        1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
    }

    fn fault(&self, span: Range<usize>, what: impl Display) -> Error {
        let line = self.line_at(&span);
        Error::new(self.code, format!("{}:{line}: {:.1000}", self.path.display(), what.to_string()))
    }
}

/// A value under its key.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    file: &'a File<'a>,
    key: Spanned<String>,
    value: DeValue<'a>,
}

/// The entries of a table whose keys are ours.
pub(crate) struct Fields<'a>(Vec<(&'static str, Value<'a>)>);

impl<'a> Value<'a> {
    pub(crate) fn key(&self) -> &str {
        self.key.get_ref()
    }

    pub(crate) fn fault(&self, what: impl Display) -> Error {
        self.file.fault(self.key.span(), what)
    }

    /// Puts this value's line before an error.
    pub(crate) fn blame<T>(&self, outcome: Result<T, impl Display>) -> Result<T> {
        outcome.map_err(|error| self.fault(error))
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(Spanned::new(self.key.span(), self.value.clone()).into_deserializer())
            .map_err(|error| self.file.fault(error.span().unwrap_or(self.key.span()), error.message()))
    }

    pub(crate) fn text(&self) -> Result<&str> {
        self.value.as_str().ok_or_else(|| self.mismatch("a string, in quotes"))
    }

    /// One of an enum's names, in any case.
    pub(crate) fn choice<T: DeserializeOwned>(&self) -> Result<T> {
        self.blame(serde_json::from_value(self.text()?.to_lowercase().into()))
    }

    pub(crate) fn path(&self) -> Result<PathBuf> {
        self.resolve(self.text()?)
    }

    /// A program with its arguments, as a shell splits them.
    pub(crate) fn command(&self) -> Result<Vec<String>> {
        let split = shell_words::split(self.text()?);
        let mut words =
            split.map_err(|error| self.fault(format!("the command cannot be split into words: {error}")))?;
        match words.first_mut() {
            Some(program) if program.contains('/') => *program = self.resolve(program)?.to_string_lossy().into(),
            Some(program) if !program.is_empty() => {}
            _ => return Err(self.fault("the command names no program")),
        }
        Ok(words)
    }

    /// The elements of an array, or else the value itself, as for a flag that may be repeated.
    pub(crate) fn each(&self) -> Vec<Self> {
        let element = |value: &Spanned<DeValue<'a>>| self.child(value.span(), self.key(), value);
        self.value.as_array().map_or_else(|| vec![self.clone()], |array| array.iter().map(element).collect())
    }

    /// The entries of a table whose keys are the user's, in the order of the file.
    pub(crate) fn entries(&self) -> Result<Vec<Self>> {
        let table = self.value.as_table().ok_or_else(|| self.mismatch("a table"))?;
        let mut entries: Vec<_> =
            table.iter().map(|(key, value)| self.child(key.span(), key.get_ref(), value)).collect();
        entries.sort_by_key(|entry| entry.key.span().start);
        Ok(entries)
    }

    /// Refuses a key that is not `known`. Letter case, `-` and `_` make no difference.
    pub(crate) fn fields(&self, known: &[&'static str]) -> Result<Fields<'a>> {
        let plain = |key: &str| key.replace(['-', '_'], "").to_lowercase();
        let mut fields = Fields(Vec::new());
        for entry in self.entries()? {
            let Some(name) = known.iter().find(|name| plain(name) == plain(entry.key())) else {
                let key = entry.key().escape_debug().to_string();
                return Err(entry.fault(format!("unknown key `{key:.140}`; here there are: {}", known.join(", "))));
            };
            if fields.get(name).is_some() {
                return Err(entry.fault(format!("`{name}` is given twice")));
            }
            fields.0.push((name, entry));
        }
        Ok(fields)
    }

    pub(crate) fn mismatch(&self, wanted: &str) -> Error {
        self.fault(format!("`{:.140}` takes {wanted}", self.key().escape_debug().to_string()))
    }

    fn child(&self, span: Range<usize>, key: &str, value: &Spanned<DeValue<'a>>) -> Self {
        Self { file: self.file, key: Spanned::new(span, key.to_owned()), value: value.get_ref().clone() }
    }

    fn resolve(&self, path: &str) -> Result<PathBuf> {
        let Folders { base, home } = self.file.folders;
        let whole = match Path::new(path).strip_prefix("~") {
            Ok(rest) => home.ok_or_else(|| self.fault("there is no HOME for `~` to stand for"))?.join(rest),
            Err(_) => base.join(path),
        };
        Ok(whole.components().collect())
    }
}

impl<'a> Fields<'a> {
    pub(crate) fn get(&self, name: &str) -> Option<&Value<'a>> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub(crate) fn read<T>(&self, name: &str, read: impl FnOnce(&Value<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(name).map(read).transpose()
    }

    /// Reads [each](Value::each) value of a key.
    pub(crate) fn each<T>(&self, name: &str, read: impl FnMut(&Value<'a>) -> Result<T>) -> Result<Vec<T>> {
        self.get(name).map(Value::each).unwrap_or_default().iter().map(read).collect()
    }

    /// The [entries](Value::entries) of the table under a key.
    pub(crate) fn entries(&self, name: &str) -> Result<Vec<Value<'a>>> {
        Ok(self.read(name, Value::entries)?.unwrap_or_default())
    }
}
