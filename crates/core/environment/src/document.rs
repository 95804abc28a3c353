//! Reads TOML manifests leniently: a key that is missing or of another type is as good as empty.

use toml::{Table, Value};

use crate::tree::Reader;

/// A value in a TOML file, or the place of one that is not there.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(Option<&'a Value>);

pub(crate) struct Document(Value);

impl Document {
    /// Empty if there is no such file, or if it is not TOML, which is a problem.
    pub(crate) fn read(tree: &Reader, path: &str, problems: &mut Vec<String>) -> Self {
        let text = tree.text(path).unwrap_or_default();
        let table = text.parse::<Table>().unwrap_or_else(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let cause = error.message().replace('\n', ", ");
            problems.push(format!("{path} is not valid TOML at line {line}: {cause}."));
            Table::new()
        });
        Self(Value::Table(table))
    }

    /// The value at a dotted key, such as `tool.uv.workspace`.
    pub(crate) fn at(&self, keys: &str) -> Node<'_> {
        Node(Some(&self.0)).at(keys)
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node(Some(&self.0))
    }
}

impl<'a> Node<'a> {
    pub(crate) fn at(self, keys: &str) -> Self {
        Self(self.0.and_then(|value| keys.split('.').try_fold(value, |value, key| value.get(key))))
    }

    pub(crate) fn exists(self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        self.0?.as_str()
    }

    pub(crate) fn flag(self) -> Option<bool> {
        self.0?.as_bool()
    }

    /// An array's items. Any other value is its own only item.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let items = self.0.map_or(&[][..], |value| match value {
            Value::Array(items) => items,
            other => std::slice::from_ref(other),
        });
        items.iter().map(|item| Self(Some(item)))
    }

    pub(crate) fn texts(self) -> impl Iterator<Item = &'a str> {
        self.items().filter_map(Self::text)
    }

    pub(crate) fn strings(self) -> Vec<String> {
        self.texts().map(str::to_owned).collect()
    }

    pub(crate) fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.0.and_then(Value::as_table).into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), Self(Some(value))))
    }
}
